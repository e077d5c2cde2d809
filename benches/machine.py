"""Benchmarks of the probe and of hierarchy inference.

python3 benches/machine.py DIRECTORY [cluster] [simulated] [matrix] [reading]

`matrix` reads its graphs from DIRECTORY/mapping/graphs or DIRECTORY/bench/mapping/graphs.
"""

import math
import random
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from common import (
    BINARY_DIRECTORY,
    GAMAP_OPT,
    GAMAP_PROBE,
    TESTBED_DIRECTORY,
    print_header,
    print_row,
    read_json,
    run_benchmarks,
    run_best_of,
    run_command,
)
from mapping_graphs import (
    compute_qap_cost,
    create_distance_function,
    generate_stencil,
    parse_shape_sizes,
    read_metis,
    write_metis,
)
from mapping_peers import run_gamap_opt

SWITCH_OF_HOST = [0, 1, 1, 0, 1, 0, 0, 1]
HOST_ORDER = [5, 0, 2, 7, 3, 1, 4, 6]
SHAPE_OF_2048_UNITS = "tree:16x2x16x4:1,3,10,30"


def format_range(values: Sequence[float]) -> str:
    """Formats the minimum and maximum, or one number if they round to the same."""
    return " to ".join(dict.fromkeys(f"{value:.3g}" for value in (min(values), max(values))))


def extract_number(label: str, output: str) -> float:
    """Returns the number that follows `label` in `output`."""
    match = re.search(rf"{label} ([\d.]*\d)", output)
    if match is None:
        raise ValueError(f"expected `{label} NUMBER` in the probe's output:\n{output}")
    return float(match[1])


def benchmark_cluster(directory: Path) -> None:
    """Probes eight hosts under two switches: ten times by default, and once with `--all-pairs`. Requires root."""
    print_header(["Probe", "Correct", "Seconds", "Pairs", "Rounds", "Measured uplink, MB/s"])
    cluster = [TESTBED_DIRECTORY / "cluster", "--switches", ",".join(map(str, SWITCH_OF_HOST))]
    # The timer runs inside the cluster, to exclude the cluster's setup.
    timer = ["bash", "-c", 'TIMEFORMAT="wall %R"; { time "$@"; } 2>&1', "bash"]
    mpirun = ["mpirun", "-H", ",".join(f"n{host}:2" for host in HOST_ORDER)]
    expected_groups = [[SWITCH_OF_HOST[host] for host in HOST_ORDER], [0, 0]]
    for label, options, run_count in [("default", [], 10), ("`--all-pairs`", ["--all-pairs"], 1)]:
        correct_count, outputs, bandwidths = 0, [], []
        for _ in range(run_count):
            outputs.append(run_command([*cluster, *timer, *mpirun, GAMAP_PROBE, *options], cwd=directory).stdout)
            levels = read_json(directory / "dumps/machine.json")["levels"]
            switch_levels = [level for level in levels if level["kind"] == "switch"]
            correct_count += [level["groups"] for level in switch_levels] == expected_groups
            bandwidths += [uplink["bandwidth"] / 1e6 for uplink in switch_levels[0].get("uplinks", [])]
        # machine.json has neither the pair count nor the round count.
        columns = [[extract_number(key, output) for output in outputs] for key in ("wall", "pairs timed:", "rounds:")]
        print_row([label, f"{correct_count} of {run_count}", *map(format_range, [*columns, bandwidths])])


def benchmark_simulated(_directory: Path) -> None:
    """Probes simulated irregular trees. Requires `cargo build --release -p gamap-probe --example simulate`."""
    print_header(["Nodes", "Nominal fan-outs", "Correct", "Max. pairs", "Fraction of all pairs", "Max. rounds"])
    # The arguments are the seed count, the node count and the fan-outs. The example prints a table row.
    for arguments in ["100 30 4 3", "100 200 4 4", "100 1024 16 8", "20 1024 24", "10 10000 24 16", "10 10000 16 8 8"]:
        print(run_command([BINARY_DIRECTORY / "examples/simulate", *arguments.split()]).stdout, end="", flush=True)


def write_noisy_matrix(file: Path, shape: str) -> list[int]:
    """Writes the shuffled distance matrix of `shape`, and returns the unit of `shape` that each row stands for.

    Every distance has 15% Gaussian noise, and 1% of the pairs are outliers by a factor of 5 to 50 either way.
    """
    unit_count, get_distance = math.prod(parse_shape_sizes(shape)), create_distance_function(shape)
    rng = random.Random(unit_count)
    units = rng.sample(range(unit_count), unit_count)
    rows = [["0"] * unit_count for _ in units]
    for a in range(unit_count):
        for b in range(a):
            outlier_factor = rng.uniform(5, 50) ** rng.choice([1, -1]) if rng.random() < 0.01 else 1
            distance = get_distance(units[a], units[b]) * abs(rng.gauss(1, 0.15)) * outlier_factor
            rows[a][b] = rows[b][a] = f"{distance:.4g}"
    file.write_text("".join(",".join(row) + "\n" for row in rows))
    return units


def write_natural_stencil(file: Path, grid: Sequence[int]) -> Path:
    return write_metis(generate_stencil(grid, weight=100, is_shuffled=False), file)


def benchmark_matrix(input_directory: Path, directory: Path) -> None:
    """Computes placements from a tree's shape and from its noisy matrix, and evaluates both on the true tree."""
    print_header(["Graph", "Tree", "Default", "From the shape", "From the matrix", "Ratio"])
    graph_directory = input_directory / "mapping/graphs"
    if not graph_directory.is_dir():
        graph_directory = input_directory / "bench/mapping/graphs"
    cases = [
        (graph_directory / "mesh256.graph", "tree:16x2x8:1,3,10"),
        (graph_directory / "turbo256.graph", "tree:16x2x8:1,3,10"),
        (graph_directory / "mesh720.graph", "tree:12x2x10x3:1,3,10,30"),
        (graph_directory / "mesh1024.graph", "tree:16x2x16x2:1,3,10,30"),
        (graph_directory / "propeller1536.graph", "tree:24x2x8x4:1,3,10,30"),
        (write_natural_stencil(directory / "stencil2048.graph", [16, 16, 8]), SHAPE_OF_2048_UNITS),
    ]
    matrix_file = directory / "distances.csv"
    for graph_file, shape in cases:
        true_units = write_noisy_matrix(matrix_file, shape)
        arguments = [graph_file, "--objective", "sum", "--time", 2, "--machine"]
        from_shape = run_gamap_opt(directory, *arguments, shape).units
        from_matrix = [true_units[row] for row in run_gamap_opt(directory, *arguments, matrix_file).units]
        graph = read_metis(graph_file)
        costs = [compute_qap_cost(graph, shape, units) for units in (true_units, from_shape, from_matrix)]
        print_row([graph_file.stem, f"`{shape}`", *(f"{cost:,}" for cost in costs), f"{costs[2] / costs[1]:.3f}"])


def benchmark_reading(directory: Path) -> None:
    """Times gamap-opt on eight ranks, where building the machine dominates."""
    print_header(["Machine", "Units", "Seconds"])
    hwloc_file, topology_file, matrix_file = (directory / name for name in ("node.xml", "topology.conf", "h.csv"))
    run_command(["lstopo-no-graphics", "-f", "-i", "pack:2 group:4 [numa] l3:2 core:8 pu:2", hwloc_file])
    leaf_switches = "".join(f"SwitchName=s{leaf} Nodes=n[{32 * leaf}-{32 * leaf + 31}]\n" for leaf in range(256))
    topology_file.write_text(f"{leaf_switches}SwitchName=top Switches=s[0-255]\n")
    write_noisy_matrix(matrix_file, SHAPE_OF_2048_UNITS)
    cluster_options: list[object] = ["--hwloc", hwloc_file, "--topology", topology_file, "--nodes", "n[0-8191]"]
    cases: list[tuple[str, int, list[object]]] = [
        ("`tree:64x2x32x256`", 1 << 20, ["--machine", "tree:64x2x32x256"]),
        ("hwloc XML and a topology.conf of 8,192 nodes", 1 << 20, cluster_options),
        ("A noisy matrix in CSV, including hierarchy inference", 2048, ["--machine", matrix_file]),
    ]
    graph_file = write_natural_stencil(directory / "small.graph", [2, 2, 2])
    for label, unit_count, options in cases:
        result = run_best_of(3, [GAMAP_OPT, graph_file, *options, "--generations", 0, "-o", "/dev/null"])
        print_row([label, f"{unit_count:,}", f"{result.seconds:.2f}"])


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    benchmarks: dict[str, Callable[[Path], None]] = {
        "cluster": benchmark_cluster,
        "simulated": benchmark_simulated,
        "matrix": partial(benchmark_matrix, Path(sys.argv[1]).resolve()),
        "reading": benchmark_reading,
    }
    run_benchmarks(benchmarks, sys.argv[2:], __doc__)


if __name__ == "__main__":
    main()
