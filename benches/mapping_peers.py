"""Runs gamap-opt and Scotch on one case, timed end to end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from common import GAMAP_OPT, read_json, run_best_of, run_command
from mapping_graphs import create_distance_function, parse_shape_distances, parse_shape_sizes


@dataclass(frozen=True)
class MapperResult:
    """The unit of each rank, and the wall time of the mapper."""

    units: list[int]
    seconds: float
    mapping: dict[str, Any] = field(default_factory=dict)
    """The content of mapping.json. Empty for other mappers."""


def run_gamap_opt(
    scratch_directory: Path, *arguments: object, repeat_count: int = 1, command_prefix: Sequence[object] = ()
) -> MapperResult:
    mapping_file = scratch_directory / "mapping.json"
    result = run_best_of(repeat_count, [*command_prefix, GAMAP_OPT, *arguments, "-o", mapping_file])
    mapping = read_json(mapping_file)
    return MapperResult(mapping["units"], result.seconds, mapping)


def format_scotch_target(shape: str) -> str:
    """Converts a `tree:` or `torus:` shape to a Scotch target architecture."""
    sizes = parse_shape_sizes(shape)
    if shape.startswith("torus"):
        return f"torus{len(sizes)}D {' '.join(map(str, sizes))}\n"
    # A `tleaf` lists its levels outermost first, and the costs of its levels are cumulative.
    distances = [0, *parse_shape_distances(shape)]
    levels = [f"{size} {distances[level + 1] - distances[level]}" for level, size in enumerate(sizes)]
    return f"tleaf {len(sizes)} {' '.join(reversed(levels))}\n"


def resolve_collisions(units: list[int], shape: str) -> None:
    """Moves each rank whose unit has a lower rank on it to the nearest free unit."""
    get_distance = create_distance_function(shape)
    free_units = set(range(math.prod(parse_shape_sizes(shape)))) - set(units)
    occupied_units = set()
    for rank, unit in enumerate(units):
        if unit in occupied_units:
            _, units[rank] = min((get_distance(unit, candidate), candidate) for candidate in free_units)
            free_units.remove(units[rank])
        occupied_units.add(units[rank])


def run_scotch(scratch_directory: Path, metis_file: Path, shape: str, repeat_count: int = 1) -> MapperResult:
    """Runs Scotch's default strategy on one thread. The time excludes file conversion and `resolve_collisions`."""
    graph_file, target_file, map_file = (scratch_directory / f"scotch.{suffix}" for suffix in ("grf", "tgt", "map"))
    target_file.write_text(format_scotch_target(shape))
    run_command(["gcv", "-ic", metis_file, graph_file])
    command = ["scotch_gmap", "-Cd", graph_file, target_file, map_file]
    result = run_best_of(repeat_count, command, {"SCOTCH_PTHREAD_NUMBER": "1"})
    assignments = sorted(tuple(map(int, line.split())) for line in map_file.read_text().splitlines()[1:])
    units = [unit for _, unit in assignments]
    resolve_collisions(units, shape)
    return MapperResult(units, result.seconds)
