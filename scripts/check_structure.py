#!/usr/bin/env python3
"""Checks the two structural rules of docs/architecture.md, for the Rust files under the given path prefixes.

No files of one crate import each other in a cycle, and at most one function in ten has a one-word name.

    scripts/check_structure.py [--list] [PREFIX...]
"""

import argparse
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ModulePath = tuple[str, ...]

MAX_ONE_WORD_FRACTION = 0.1
# Rust's own conventions, and the function names of the released library interface.
EXEMPT_NAMES = {"main", "new", "len", "iter", "get", "push", "pop", "insert", "remove", "contains", "clear"}
EXEMPT_NAMES |= {"place", "schedule", "verdict", "parse", "preset", "makespan"}
USE_DECLARATION = re.compile(r"^\s*(pub(?:\([^)]*\))? )?use ([^;]*);", re.MULTILINE)
TRAIT_IMPLEMENTATION = re.compile(r"^( *)(?:unsafe )?impl\b[^{;]* for [^{;]*\{$.*?^\1\}", re.MULTILINE | re.DOTALL)


def read_code(file: Path) -> str:
    """Returns the source without comments."""
    return re.sub(r"(^|\s)//.*", "", file.read_text())


def expand_use_tree(tree: str, prefix: ModulePath = ()) -> Iterator[ModulePath]:
    """Yields each path of a `use` tree such as `a::{b, c::{d, e}}`."""
    head, brace, body = tree.strip().partition("{")
    path = prefix + tuple(re.findall(r"\w+", head.split(" as ")[0]))
    if not brace:
        yield from [path] if head else []
        return
    depth = start = 0
    for index, character in enumerate(body):
        depth += (character == "{") - (character == "}")
        if depth < 0 or (depth == 0 and character == ","):
            yield from expand_use_tree(body[start:index], path)
            start = index + 1


def load_modules(file: Path, path: ModulePath = ()) -> dict[ModulePath, Path]:
    """Returns the file of each module below and including the one in `file`."""
    directory = file.parent if not path or file.name == "mod.rs" else file.with_suffix("")
    modules = {path: file}
    for name in re.findall(r"^(?:pub\S* )?mod (\w+);", read_code(file), re.MULTILINE):
        for child in filter(Path.exists, [directory / f"{name}.rs", directory / name / "mod.rs"]):
            modules |= load_modules(child, (*path, name))
    return modules


def find_import_cycle(root: Path) -> list[Path]:
    """Returns one cycle of the crate at `root`, or an empty list. A re-exported item belongs to its defining file."""
    modules = load_modules(root)
    code = {module: read_code(file).split("#[cfg(test)]\nmod tests {")[0] for module, file in modules.items()}
    imports = {
        module: [
            (bool(public), path) for public, tree in USE_DECLARATION.findall(text) for path in expand_use_tree(tree)
        ]
        for module, text in code.items()
    }

    def resolve_path(module: ModulePath, path: ModulePath) -> ModulePath | None:
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in modules:
            return None
        for segment in path:
            if segment in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[segment]
            elif (*module, segment) in modules:
                module = (*module, segment)
            else:
                source = next((source for _, source in imports[module] if source[-1] == segment), None)
                # A macro may import an item from the module that defines both.
                return module if source in (None, path) else resolve_path(module, source)
        return module

    graph: dict[ModulePath, set[ModulePath]] = {}
    for module, text in code.items():
        body = USE_DECLARATION.sub("", text)
        paths = [path for public, path in imports[module] if not public or re.search(rf"\b{path[-1]}\b(?!;)", body)]
        paths += [tuple(path.split("::")) for path in re.findall(r"(?<![:\w])\w+(?:::\w+)+", body)]
        targets = (resolve_path(module, path) for path in paths)
        graph[module] = {target for target in targets if target is not None and target != module}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return [modules[module] for module in reversed(error.args[1])]
    return []


def list_function_names(file: Path) -> list[str]:
    """Returns the names that the project chose: trait implementations repeat names chosen elsewhere."""
    names = re.findall(r"\bfn (\w+)", TRAIT_IMPLEMENTATION.sub("", read_code(file)))
    return [name for name in names if name not in EXEMPT_NAMES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", action="store_true", help="print each one-word function name")
    parser.add_argument("prefixes", nargs="*", default=[""])
    arguments = parser.parse_args()
    directories = ["crates", "interpose", "launcher", "optimizer", "packaging", "src", "tests"]
    files = [file for directory in directories for file in sorted(Path(directory).rglob("*.rs"))]
    files = [file for file in files if str(file).startswith(tuple(arguments.prefixes))]

    cycles = [cycle for file in files if file.name in ("lib.rs", "main.rs") and (cycle := find_import_cycle(file))]
    for cycle in cycles:
        print("import cycle:", " -> ".join(map(str, cycle)))
    names = [(file, name) for file in files for name in list_function_names(file)]
    one_word_names = [(file, name) for file, name in names if "_" not in name]
    for file, name in one_word_names if arguments.list else []:
        print(f"{file}: {name}")
    print(f"{len(one_word_names)} of {len(names)} function names are one word (limit {MAX_ONE_WORD_FRACTION:.0%})")
    sys.exit(bool(cycles) or len(one_word_names) > MAX_ONE_WORD_FRACTION * len(names))


if __name__ == "__main__":
    main()
