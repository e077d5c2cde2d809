"""Benchmarks of gamap-opt for the cost Z. Except in `ablation`, Z is recomputed here from the placement.

python3 benches/mapping.py DIRECTORY BENCHMARK [--only REGEX] [--time SECONDS]
"""

import argparse
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean, median

from common import (
    MPIRUN_TWO_RANKS,
    build_peak_memory_prefix,
    create_scratch_directory,
    print_header,
    print_row,
    read_case_table,
    read_peak_mb,
)
from mapping_graphs import (
    Graph,
    check_placement,
    compute_qap_cost,
    generate_complete_graph,
    generate_mesh,
    generate_stencil,
    read_metis,
    write_metis,
)
from mapping_peers import MapperResult, run_gamap_opt, run_scotch

ABLATION_CONFIGS = {
    "Classic": "preset = 'classic'",
    "Construction only": "[engine]\ncrossover_probability = 0\nmutation_probability = 1\n[operators]\nlocal_search = false",
    "Construction and local search": "[engine]\ncrossover_probability = 0",
    "Default": "",
}


@dataclass(frozen=True)
class Case:
    """A graph and a machine shape."""

    name: str
    graph_file: Path
    graph: Graph
    shape: str
    recorded: dict[str, str]
    """Its row of cases.tsv, which has the results of other mappers."""

    def run_search(
        self, *options: object, repeat_count: int = 1, command_prefix: Sequence[object] = ()
    ) -> tuple[int, MapperResult]:
        """Runs `gamap-opt --objective sum`, and returns Z after checking it against the reported cost."""
        arguments = (self.graph_file, "--machine", self.shape, "--objective", "sum", *options)
        with create_scratch_directory() as directory:
            result = run_gamap_opt(directory, *arguments, repeat_count=repeat_count, command_prefix=command_prefix)
        cost = compute_qap_cost(self.graph, self.shape, result.units)
        if cost != result.mapping["cost"]:
            raise ValueError(f"{self.name}: gamap-opt reports cost {result.mapping['cost']}; expected Z = {cost}")
        return cost, result


@dataclass(frozen=True)
class Settings:
    """The command line, and a scratch directory."""

    input_directory: Path
    name_pattern: str
    time_limit: float
    scratch_directory: Path

    def select_rows(self, subdirectory: str, pattern: str = "") -> list[dict[str, str]]:
        """Returns the rows of cases.tsv whose case names match both `pattern` and `--only`."""
        rows = read_case_table(self.input_directory / subdirectory)
        return [row for row in rows if re.search(pattern, row["case"]) and re.search(self.name_pattern, row["case"])]

    def load_cases(self, pattern: str = "") -> list[Case]:
        cases = []
        for row in self.select_rows("mapping", pattern):
            graph_file = self.input_directory / "mapping" / row["graph"]
            cases.append(Case(row["case"], graph_file, read_metis(graph_file), row["machine"], row))
        return cases

    def get_qaplib_file(self, name: str) -> Path:
        return self.input_directory / "qaplib" / f"{name}.dat"


def benchmark_initial_placement(settings: Settings) -> None:
    """Compares `--generations 0` with Scotch, on the cases with at least 720 ranks."""
    print_header(["Case", "Default Z", "Scotch Z", "gamap Z", "Scotch ms", "gamap ms"])
    cost_ratios, time_ratios = [], []
    for case in settings.load_cases():
        if len(case.graph) < 720:
            continue
        repeat_count = 5 if len(case.graph) <= 4096 else 1
        scotch = run_scotch(settings.scratch_directory, case.graph_file, case.shape, repeat_count)
        scotch_cost = compute_qap_cost(case.graph, case.shape, scotch.units)
        gamap_cost, gamap = case.run_search("--generations", 0, "--threads", 1, repeat_count=repeat_count)
        cost_ratios.append(gamap_cost / scotch_cost)
        time_ratios.append(gamap.seconds / scotch.seconds)
        milliseconds = [f"{1000 * result.seconds:.1f}" for result in (scotch, gamap)]
        print_row([case.name, case.recorded["default"], scotch_cost, gamap_cost, *milliseconds])
    cost_ratio, time_ratio = geometric_mean(cost_ratios), geometric_mean(time_ratios)
    print(f"\nGeometric means, gamap / Scotch: Z {cost_ratio:.3f}, time {time_ratio:.3f}")


def benchmark_time_to_target(settings: Settings) -> None:
    """Measures the time to reach the best peer's Z, where that peer took at least 0.5 s: the median of three seeds."""
    print_header(["Case", "Best peer", "Peer seconds", "gamap seconds", "Ratio"])
    for case in settings.load_cases():
        target_cost, peer_seconds = int(case.recorded["best_peer"]), float(case.recorded["best_peer_s"])
        if peer_seconds < 0.5:
            continue
        options = ("--target", target_cost, "--time", 10, "--threads", 1)
        runs = [case.run_search(*options, "--seed", seed) for seed in range(3)]
        seconds = median(result.seconds if cost <= target_cost else math.inf for cost, result in runs)
        peer_name = case.recorded["best_peer_name"]
        print_row([case.name, peer_name, peer_seconds, f"{seconds:.3f}", f"{seconds / peer_seconds:.3f}"])


def benchmark_quality(settings: Settings) -> None:
    """Measures Z after the time limit, on two threads."""
    print_header(
        ["Case", "Default", "Scotch", "Best peer", "Best known", "gamap", "/ best peer", "/ best known", "Seconds"]
    )
    ratios_by_topology: defaultdict[str, list[float]] = defaultdict(list)
    for case in settings.load_cases():
        cost, result = case.run_search("--time", settings.time_limit, "--threads", 2)
        references = {column: int(case.recorded[column]) for column in ("default", "scotch", "best_peer", "best_seen")}
        peer_ratio, best_ratio = cost / references["best_peer"], cost / references["best_seen"]
        ratios_by_topology[case.name.split("@")[1]].append(peer_ratio)
        cells = [f"{peer_ratio:.4f}", f"{best_ratio:.4f}", f"{result.seconds:.2f}"]
        print_row([case.name, *references.values(), cost, *cells])
    means = (f"{topology} {geometric_mean(ratios):.4f}" for topology, ratios in ratios_by_topology.items())
    print("\nGeometric means of Z / best peer:", *means)


def compute_qaplib_cost(file: Path, size: int, units: Sequence[int]) -> int:
    """Validates the permutation `units`, and returns its cost for the QAPLIB instance in `file`."""
    check_placement(units, size, size)
    entries = [int(token) for token in file.read_text().split()][-2 * size * size :]
    flows, distances = entries[: size * size], entries[size * size :]
    return sum(flows[a * size + b] * distances[units[a] * size + units[b]] for a in range(size) for b in range(size))


def benchmark_qaplib(settings: Settings) -> None:
    """Measures the gap to the best known cost after the time limit, on one thread, two cases at a time."""

    def measure_gap_percent(row: dict[str, str]) -> float:
        file = settings.get_qaplib_file(row["case"])
        with create_scratch_directory() as directory:
            units = run_gamap_opt(directory, file, "--time", settings.time_limit, "--threads", 1).units
        return 100 * (compute_qaplib_cost(file, int(row["size"]), units) / int(row["best_known"]) - 1)

    rows = settings.select_rows("qaplib")
    print_header(["Case", "Best peer's gap, %", "gamap's gap, %"])
    gaps = []
    with ThreadPoolExecutor(2) as executor:
        for row, gap in zip(rows, executor.map(measure_gap_percent, rows), strict=True):
            print_row([row["case"], row["best_peer_gap_percent"], f"{gap:.3f}"])
            if not row["case"].startswith("dre"):
                gaps.append(gap)
    print(f"\nMean gap without the dre cases: {mean(gaps):.3f}%")


def benchmark_scale(settings: Settings) -> None:
    """Maps generated graphs with shuffled ranks, under the default stop condition."""
    inputs: list[tuple[str, int, Callable[[], Graph]]] = [
        ("mesh", 256, lambda: generate_mesh([8, 8, 4])),
        ("mesh", 4096, lambda: generate_mesh([16, 16, 16])),
        ("all-to-all", 4096, lambda: generate_complete_graph(4096)),
        ("stencil", 1 << 18, lambda: generate_stencil([64, 64, 64])),
        ("mesh", 1 << 18, lambda: generate_mesh([64, 64, 64])),
        ("stencil", 1 << 20, lambda: generate_stencil([128, 128, 64])),
        ("mesh", 1 << 20, lambda: generate_mesh([128, 128, 64])),
    ]
    graph_file, peak_file = settings.scratch_directory / "generated.graph", settings.scratch_directory / "peak"
    print_header(["Input", "Ranks", "Default Z", "gamap Z", "Seconds", "Peak MB"])
    for name, rank_count, generate_graph in inputs:
        if not re.search(settings.name_pattern, f"{name}{rank_count}"):
            continue
        shape = f"tree:16x2x{min(16, rank_count // 32)}x{max(1, rank_count // 512)}:1,3,10,30"
        case = Case(name, graph_file, generate_graph(), shape, {})
        write_metis(case.graph, graph_file)
        cost, result = case.run_search(command_prefix=build_peak_memory_prefix(peak_file))
        usage = [f"{result.seconds:.1f}", f"{read_peak_mb(peak_file):.0f}"]
        print_row([name, rank_count, result.mapping["default_cost"], cost, *usage])


def benchmark_parallelism(settings: Settings) -> None:
    """Measures the mean time over six seeds to a target Z: the worse result of two single-threaded runs."""
    print_header(["Case", "Target Z", "One thread, s", "Speedup, two threads", "Speedup, two islands"])
    speedups = []
    for case in settings.load_cases("mesh720@tree|turbo1024|plaw1024|mesh4096@tree|mesh1024@torus"):
        calibration_options = ("--time", settings.time_limit, "--threads", 1)
        target_cost = max(case.run_search(*calibration_options, "--seed", seed)[0] for seed in (100, 101))
        mean_times = []
        for thread_count, command_prefix in [(1, ()), (2, ()), (1, MPIRUN_TWO_RANKS)]:
            options = ("--target", target_cost, "--time", 3 * settings.time_limit, "--threads", thread_count)
            runs = [case.run_search(*options, "--seed", seed, command_prefix=command_prefix) for seed in range(6)]
            mean_times.append(mean(result.seconds for _, result in runs))
        serial_time, *parallel_times = mean_times
        speedups.append([serial_time / seconds for seconds in parallel_times])
        print_row([case.name, target_cost, f"{serial_time:.2f}", *(f"{speedup:.2f}" for speedup in speedups[-1])])
    print_row(["Geometric mean", "", "", *(f"{geometric_mean(column):.2f}" for column in zip(*speedups, strict=True))])


def measure_config_cost(arguments: Sequence[object], config: str, seed: int) -> float:
    """Returns the cost that gamap-opt reports, with `config` as the content of its configuration file."""
    with create_scratch_directory() as directory:
        (directory / "ga.toml").write_text(config)
        options = ("--objective", "sum", "--config", directory / "ga.toml", "--seed", seed)
        return float(run_gamap_opt(directory, *arguments, *options).mapping["cost"])


def benchmark_ablation(settings: Settings) -> None:
    """Measures Z relative to the best peer's for each of `ABLATION_CONFIGS` at equal time: the mean of two seeds."""
    inputs: list[tuple[str, list[object], int]] = []
    for case in settings.load_cases("mesh720@tree|turbo1024|plaw1024|propeller1536@torus|mesh4096@tree|turbo4096"):
        inputs.append((case.name, [case.graph_file, "--machine", case.shape], int(case.recorded["best_peer"])))
    for row in settings.select_rows("qaplib", "^(tai100a|tho150|tai150b)$"):
        inputs.append((row["case"], [settings.get_qaplib_file(row["case"])], int(row["best_peer"])))

    for thread_count, time_limit in [(1, settings.time_limit), (2, settings.time_limit / 4)]:
        print(f"\n{thread_count} thread(s), {time_limit} s:\n")
        print_header(["Case", *ABLATION_CONFIGS])
        rows = []
        with ThreadPoolExecutor(2 // thread_count) as executor:
            for name, input_arguments, peer_cost in inputs:
                arguments = [*input_arguments, "--time", time_limit, "--threads", thread_count]
                searches = [partial(measure_config_cost, arguments, config) for config in ABLATION_CONFIGS.values()]
                rows.append([mean(executor.map(search, range(2))) / peer_cost for search in searches])
                print_row([name, *(f"{ratio:.4f}" for ratio in rows[-1])])
        print_row(["Geometric mean", *(f"{geometric_mean(column):.4f}" for column in zip(*rows, strict=True))])


def main() -> None:
    benchmarks = {
        "first": benchmark_initial_placement,
        "peer": benchmark_time_to_target,
        "quality": benchmark_quality,
        "dense": benchmark_qaplib,
        "scale": benchmark_scale,
        "parallel": benchmark_parallelism,
        "ablation": benchmark_ablation,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY", help="contains mapping/ and qaplib/")
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--only", default="", help="a regular expression for case names")
    parser.add_argument("--time", type=float, default=10, help="the time limit per search, in seconds")
    arguments = parser.parse_args()
    with create_scratch_directory() as scratch_directory:
        settings = Settings(arguments.directory, arguments.only, arguments.time, scratch_directory)
        benchmarks[arguments.benchmark](settings)


if __name__ == "__main__":
    main()
