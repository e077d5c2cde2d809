"""Benchmarks of gamap-dag. The validator in dag_graphs.py checks the schedules.

python3 benches/dag.py cases DIRECTORY --objective makespan --time 5 --only cg24
python3 benches/dag.py ring DIRECTORY
python3 benches/dag.py speed DIRECTORY
python3 benches/dag.py readers
python3 benches/dag.py paper DIRECTORY --plots docs/plots

DIRECTORY contains cases.tsv, the machine files, and graphs/.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from common import (
    GAMAP_DAG,
    call_in_subprocess,
    create_scratch_directory,
    get_size_mb,
    print_header,
    print_row,
    read_case_table,
    run_best_of,
    run_command,
)
from dag_graphs import (
    ScheduleCosts,
    TaskGraph,
    create_square_torus,
    generate_layered_graph,
    generate_ring_graph,
    read_dot,
    read_machine,
    validate_schedule,
)
from dag_paper import reproduce_experiment

OBJECTIVES = ("makespan", "layered")


def run_validated_search(
    graph: TaskGraph, graph_file: Path, machine_file: Path, options: Sequence[object], scratch_directory: Path
) -> ScheduleCosts:
    """Runs gamap-dag on two threads. `graph` is the content of `graph_file`, after any scaling by `options`."""
    schedule_file = scratch_directory / "schedule.json"
    run_command([GAMAP_DAG, graph_file, "--machine", machine_file, *options, "--threads", 2, "-o", schedule_file])
    return validate_schedule(graph, read_machine(machine_file), schedule_file)


def benchmark_cases(arguments: argparse.Namespace, scratch_directory: Path) -> None:
    """Compares J, or the makespan relative to HEFT's, with the best known value and the lower bound of each case."""
    objective = arguments.objective
    rows_by_ccr: defaultdict[str, list[list[float]]] = defaultdict(list)
    print_header(["Graph", "ccr", "Machine", "gamap", "Best known", "Lower bound"])
    for case in read_case_table(arguments.directory):
        if not re.search(arguments.only, f"{case['graph']}-{case['ccr']}-{case['machine']}"):
            continue
        graph_file = arguments.directory / "graphs" / f"{case['graph']}.dot"
        machine_file = arguments.directory / f"{case['machine']}.toml"
        graph = read_dot(graph_file).scale_volumes(float(case["ccr"]))
        options = ["--objective", objective, "--ccr", case["ccr"], "--time", arguments.time]
        costs = run_validated_search(graph, graph_file, machine_file, options, scratch_directory)
        references = [float(case[f"best_{objective}"]), float(case[f"{objective}_bound"])]
        if objective == "makespan":
            row = [value / float(case["heft"]) for value in (costs.makespan, *references)]
        else:
            row = [costs.layered_cost, *references]
        rows_by_ccr[case["ccr"]].append(row)
        print_row([case["graph"], case["ccr"], case["machine"], *(f"{value:.5f}" for value in row)])
    for ccr, rows in rows_by_ccr.items():
        means = (f"{geometric_mean(column):.5f}" for column in zip(*rows, strict=True))
        print_row([f"Geometric mean of {len(rows)}", ccr, "", *means])


def benchmark_rings(arguments: argparse.Namespace, scratch_directory: Path) -> None:
    """Schedules ring graphs, whose optima are proved, on eight identical processors."""
    machine_file = arguments.directory / "eq8.toml"
    print_header(["Width", "Layers", "Tasks", "Makespan", "Optimum", "J x tasks", "Optimum"])
    for width, layer_count in [(120, 13), (128, 5), (160, 40), (240, 20), (480, 30), (1000, 20)]:
        if (width, layer_count) == (120, 13):
            graph_file = arguments.directory / "graphs" / "ring1563.dot"
        else:
            graph_file = generate_ring_graph(width, layer_count).write_dot(scratch_directory / "ring.dot")
        graph, costs = read_dot(graph_file), {}
        for objective in OBJECTIVES:
            options = ["--objective", objective, "--time", arguments.time]
            costs[objective] = run_validated_search(graph, graph_file, machine_file, options, scratch_directory)
        task_count, block_size = len(graph.work), width // 8
        makespan_cells = [f"{costs['makespan'].makespan:g}", layer_count * block_size + 3]
        layered_optimum = (layer_count - 1) * (block_size + 16) + block_size + 3
        layered_cells = [f"{costs['layered'].layered_cost * task_count:g}", layered_optimum]
        print_row([width, layer_count, task_count, *makespan_cells, *layered_cells])


def write_large_graph(file: Path) -> Path:
    return generate_layered_graph(100_000, 2000).write_dot(file)


def benchmark_speed(arguments: argparse.Namespace, scratch_directory: Path) -> None:
    """Times `--generations 0` end to end, including input and output."""
    mesh_file = arguments.directory / "mesh16.toml"
    large_graph_file = call_in_subprocess(write_large_graph, scratch_directory / "large.dot")
    cases = [
        (arguments.directory / "graphs" / "cg24.dot", mesh_file, read_machine(mesh_file), 5),
        (large_graph_file, "torus:32x32", create_square_torus(32), 1),
    ]
    runs = []
    for graph_file, machine_option, machine, repeat_count in cases:
        for objective in OBJECTIVES:
            schedule_file = scratch_directory / f"{graph_file.stem}-{objective}.json"
            options = ["--objective", objective, "--generations", 0, "--threads", 2, "-o", schedule_file]
            result = run_best_of(repeat_count, [GAMAP_DAG, graph_file, "--machine", machine_option, *options])
            runs.append((graph_file, machine, objective, schedule_file, result))
    # Validation comes last: reading the large graph raises the peak memory that later commands would inherit.
    print_header(["Tasks", "Processors", "Objective", "Seconds", "Peak MB", "Makespan", "J"])
    for graph_file, machine, objective, schedule_file, result in runs:
        graph = read_dot(graph_file)
        costs = [f"{cost:g}" for cost in validate_schedule(graph, machine, schedule_file)]
        usage = [f"{result.seconds:.3f}", f"{result.peak_mb:.0f}"]
        print_row([len(graph.work), len(machine.speeds), objective, *usage, *costs])


def format_stg(graph: TaskGraph) -> str:
    """Formats `graph` as a Standard Task Graph, with the format's dummy entry and exit tasks."""
    indices, predecessors = graph.assign_task_indices(), graph.list_predecessors()
    rows = [[len(indices)], [0, 0, 0]]
    for name, work in graph.work.items():
        rows.append([indices[name], int(work), len(predecessors[name]), *(indices[p] for p in predecessors[name])])
    rows.append([len(indices) + 1, 0, 0])
    return "".join("".join(f"{field:>11}" for field in row) + "\n" for row in rows)


def format_matrix_market(graph: TaskGraph) -> str:
    """Formats `graph` as a lower triangular matrix. Dividing by 7 gives the values long decimal expansions."""
    indices = graph.assign_task_indices()
    header = f"%%MatrixMarket matrix coordinate real general\n{len(indices)} {len(indices)} {len(graph.edges)}\n"
    entries = (f"{indices[target]} {indices[source]} {volume / 7}\n" for source, target, volume in graph.edges)
    return header + "".join(entries)


def format_wfformat(graph: TaskGraph) -> str:
    """Formats `graph` as a WfFormat workflow in which each task writes one file."""
    tasks = [
        {"id": name, "parents": parents, "inputFiles": parents, "outputFiles": [name]}
        for name, parents in graph.list_predecessors().items()
    ]
    specification = {"tasks": tasks, "files": [{"id": name, "sizeInBytes": 1000} for name in graph.work]}
    execution = {"tasks": [{"id": name, "runtimeInSeconds": work} for name, work in graph.work.items()]}
    return json.dumps({"workflow": {"specification": specification, "execution": execution}}, indent=2)


def benchmark_readers(_arguments: argparse.Namespace, scratch_directory: Path) -> None:
    """Times each reader at two sizes. An invalid machine file stops the command as soon as the graph is built."""
    machine_file = scratch_directory / "invalid.toml"
    machine_file.write_text("speeds = []\n")
    # An error in the graph would name the graph's file instead, and fail the grep.
    script = '"$0" "$1" --machine "$2" 2>&1 | grep -qF "$2"'
    formatters = {
        ".dot": TaskGraph.format_dot,
        ".json": format_wfformat,
        ".mtx": format_matrix_market,
        ".stg": format_stg,
    }
    print_header(["Format", "Tasks", "MB", "Seconds", "MB/s"])
    for task_count in (30_000, 300_000):
        graph = generate_layered_graph(task_count, 2000)
        for suffix, format_graph in formatters.items():
            graph_file = scratch_directory / f"graph{suffix}"
            graph_file.write_text(format_graph(graph))
            seconds = run_best_of(3, ["sh", "-c", script, GAMAP_DAG, graph_file, machine_file]).seconds
            size_mb = get_size_mb(graph_file)
            print_row([suffix, task_count, f"{size_mb:.1f}", f"{seconds:.3f}", f"{size_mb / seconds:.0f}"])


def main() -> None:
    benchmarks = {
        "cases": benchmark_cases,
        "ring": benchmark_rings,
        "speed": benchmark_speed,
        "readers": benchmark_readers,
        "paper": reproduce_experiment,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("directory", type=Path, nargs="?", metavar="DIRECTORY")
    parser.add_argument("--objective", choices=OBJECTIVES, default="makespan", help="cases: the objective")
    parser.add_argument("--only", default="", help="a regular expression for GRAPH-CCR-MACHINE, or for plot names")
    parser.add_argument("--time", type=float, default=5, help="cases, ring: the time limit per search, in seconds")
    parser.add_argument("--runs", type=int, default=100, help="paper: the number of runs per data point")
    parser.add_argument("--children", type=int, default=3200, help="paper: the number of offspring per run")
    parser.add_argument("--plots", type=Path, metavar="DIRECTORY", help="paper: the output directory for plots")
    arguments = parser.parse_args()
    if arguments.directory is None and arguments.benchmark != "readers":
        parser.error(f"benchmark `{arguments.benchmark}` requires DIRECTORY")
    with create_scratch_directory() as scratch_directory:
        benchmarks[arguments.benchmark](arguments, scratch_directory)


if __name__ == "__main__":
    main()
