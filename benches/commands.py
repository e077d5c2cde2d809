"""Times every command end to end, on generated inputs of each format from small to large. Requires GNU time.

python3 benches/commands.py [start-up] [traffic] [dumps] [searches] [graphs]
"""

import math
import sys
from collections.abc import Sequence
from pathlib import Path

from common import (
    GAMAP_DAG,
    GAMAP_LAUNCH,
    GAMAP_OPT,
    GAMAP_PROBE,
    GAMAP_REPORT,
    MPIRUN_TWO_RANKS,
    build_peak_memory_prefix,
    create_scratch_directory,
    get_size_mb,
    print_header,
    print_row,
    read_peak_mb,
    run_benchmarks,
    run_best_of,
    run_command,
)
from dag_graphs import generate_layered_graph
from mapping_graphs import generate_mesh, write_metis
from workloads import generate_dumps

CORES_PER_NODE = 24
NODES_PER_SWITCH = 20
MESH_GRIDS = [(6, 4, 3), (24, 20, 15), (60, 40, 30)]
EXPORT_OPTIONS = {"graph": "--metis", "grf": "--scotch", "mtx": "--mtx", "csv": "--csv", "dat": "--qaplib"}
MAX_DENSE_RANKS = 1000
SHORT_COMMAND_SECONDS = 0.3


def measure_command(*command: object) -> str:
    """Returns a table cell with milliseconds and peak MB. The time of a short command is the best of three runs."""
    with create_scratch_directory() as directory:
        seconds = run_command([*build_peak_memory_prefix(directory / "peak"), *command]).seconds
        peak_mb = read_peak_mb(directory / "peak")
    if seconds < SHORT_COMMAND_SECONDS:
        seconds = min(seconds, run_best_of(2, command).seconds)
    return f"{1000 * seconds:,.0f} / {peak_mb:,.0f}"


def build_machine_options(rank_count: int) -> list[str]:
    """Describes two-socket nodes: on leaf switches if those divide the node count, otherwise on one switch."""
    node_count = rank_count // CORES_PER_NODE
    if node_count % NODES_PER_SWITCH:
        return ["--machine", f"tree:12x2x{node_count}:1,3,10"]
    return ["--machine", f"tree:12x2x{NODES_PER_SWITCH}x{node_count // NODES_PER_SWITCH}:1,3,10,30"]


def write_mesh(directory: Path, grid: Sequence[int]) -> tuple[int, Path]:
    """Writes an irregular mesh as a METIS graph, and returns its rank count and file."""
    return math.prod(grid), write_metis(generate_mesh(grid), directory / "mesh.graph")


def measure_pipeline(traffic: Path, machine_options: Sequence[str], directory: Path) -> list[str]:
    """Measures reading, the initial placement and the report. Leaves mapping.json in `directory`."""
    mapping_file = directory / "mapping.json"
    return [
        measure_command(GAMAP_REPORT, traffic, "--check"),
        measure_command(GAMAP_OPT, traffic, *machine_options, "--generations", 0, "-o", mapping_file),
        measure_command(GAMAP_REPORT, traffic, "--mapping", mapping_file, "-o", directory / "report.html"),
    ]


def benchmark_startup(directory: Path) -> None:
    """Measures the fixed overhead of each command, and the smallest MPI jobs."""
    print_header(["Command", "ms / MB"])
    for program in (GAMAP_PROBE, GAMAP_OPT, GAMAP_LAUNCH, GAMAP_REPORT, GAMAP_DAG):
        print_row([f"`{program.name} --version`", measure_command(program, "--version")])
    rank_count, graph_file = write_mesh(directory, MESH_GRIDS[0])
    search_options = [*build_machine_options(rank_count), "--generations", 0, "-o", directory / "mapping.json"]
    jobs: dict[str, list[object]] = {
        "`mpirun -n 2 true`": ["true"],
        "`mpirun -n 2 gamap-probe`": [GAMAP_PROBE, "-o", directory / "machine.json"],
        f"`mpirun -n 2 gamap-opt --generations 0`, {rank_count} ranks": [GAMAP_OPT, graph_file, *search_options],
    }
    for label, command in jobs.items():
        print_row([label, measure_command(*MPIRUN_TWO_RANKS, *command)])


def benchmark_traffic(directory: Path) -> None:
    """Exports each mesh from its METIS file to each format, and runs the pipeline on the export."""
    print_header(["Ranks", "Format", "File, MB", "Write", "Read", "Initial placement", "Report"])
    for grid in sorted([*MESH_GRIDS, (12, 10, 8)]):
        rank_count, graph_file = write_mesh(directory, grid)
        machine_options = build_machine_options(rank_count)
        for extension, export_option in EXPORT_OPTIONS.items():
            # A QAPLIB file is dense, and includes the machine's distances.
            is_qaplib = extension == "dat"
            if is_qaplib and rank_count > MAX_DENSE_RANKS:
                continue
            write_options, read_options = (machine_options, []) if is_qaplib else ([], machine_options)
            file = directory / f"traffic.{extension}"
            write_cell = measure_command(GAMAP_REPORT, graph_file, export_option, file, *write_options)
            pipeline_cells = measure_pipeline(file, read_options, directory)
            print_row([f"{rank_count:,}", f"`.{extension}`", f"{get_size_mb(file):.2f}", write_cell, *pipeline_cells])


def benchmark_dumps(directory: Path) -> None:
    """Measures the steps between tracing and launching, on the machine that the dumps describe."""
    print_header(["Ranks", "Dumps, MB", "Read", "Initial placement", "Report"])
    for rank_count in (256, 4096, 40_960):
        dump_directory = directory / f"dumps{rank_count}"
        generate_dumps(dump_directory, rank_count)
        size_mb = get_size_mb(dump_directory)
        pipeline_cells = measure_pipeline(dump_directory, [], directory)
        print_row([f"{rank_count:,}", f"{size_mb:.2f}", *pipeline_cells])


def benchmark_searches(directory: Path) -> None:
    """Measures a search with the default stop condition."""
    print_header(["Ranks", "Search on a tree"])
    for grid in MESH_GRIDS:
        rank_count, graph_file = write_mesh(directory, grid)
        options = [*build_machine_options(rank_count), "-o", directory / "mapping.json"]
        print_row([f"{rank_count:,}", measure_command(GAMAP_OPT, graph_file, *options)])


def benchmark_task_graphs(directory: Path) -> None:
    """Schedules layered random graphs on 24 processors."""
    print_header(["Tasks", "File, MB", "Initial schedule", "With CSV and Gantt chart", "Initial layered partition"])
    export_options = ["--csv", directory / "schedule.csv", "--report", directory / "schedule.html"]
    for task_count, width in ((90, 9), (9000, 90), (90_000, 900)):
        file = generate_layered_graph(task_count, width).write_dot(directory / "graph.dot")
        command = [GAMAP_DAG, file, "--machine", "tree:6x4:1,4", "--generations", 0, "-o", directory / "schedule.json"]
        cells = [
            measure_command(*command),
            measure_command(*command, *export_options),
            measure_command(*command, "--objective", "layered"),
        ]
        print_row([f"{task_count:,}", f"{get_size_mb(file):.2f}", *cells])


def main() -> None:
    benchmarks = {
        "start-up": benchmark_startup,
        "traffic": benchmark_traffic,
        "dumps": benchmark_dumps,
        "searches": benchmark_searches,
        "graphs": benchmark_task_graphs,
    }
    run_benchmarks(benchmarks, sys.argv[1:], __doc__)


if __name__ == "__main__":
    main()
