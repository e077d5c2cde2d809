"""Times each traffic reader and the report end to end, on generated traffic.

python3 benches/formats.py [readers] [report]
"""

import math
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from common import (
    GAMAP_OPT,
    GAMAP_REPORT,
    call_in_subprocess,
    get_size_mb,
    print_header,
    print_row,
    run_benchmarks,
    run_best_of,
    run_command,
)

MATRIX_MARKET_BANNER = "%%MatrixMarket matrix coordinate"
REFERENCE_READERS = {"METIS": "graphchk", "Scotch": "gtst-int64"}

Stencil = list[list[tuple[int, int]]]
"""For each rank, its six neighbors and the bytes that it sends to each."""


def generate_periodic_stencil(x: int, y: int, z: int) -> Stencil:
    """Returns a periodic seven-point stencil with shuffled ranks."""
    cell_count = x * y * z
    rank_of_cell = list(range(cell_count))
    random.Random(1).shuffle(rank_of_cell)
    stencil: Stencil = [[] for _ in range(cell_count)]
    for cell in range(cell_count):
        for stride, length in ((1, x), (x, y), (x * y, z)):
            is_last_on_axis = cell // stride % length == length - 1
            neighbor = cell + stride * (1 - length if is_last_on_axis else 1)
            byte_count = 100_000 + (cell * 7919 + stride) % 900_000
            stencil[rank_of_cell[cell]].append((rank_of_cell[neighbor], byte_count))
            stencil[rank_of_cell[neighbor]].append((rank_of_cell[cell], byte_count))
    return stencil


def iter_flows(stencil: Stencil) -> Iterator[tuple[int, int, int]]:
    """Yields the sender, receiver and byte count of each flow."""
    return ((sender, receiver, size) for sender, row in enumerate(stencil) for receiver, size in row)


def format_metis(stencil: Stencil) -> Iterator[str]:
    yield f"{len(stencil)} {3 * len(stencil)} 001"
    yield from (" ".join(f"{neighbor + 1} {size}" for neighbor, size in row) for row in stencil)


def format_scotch(stencil: Stencil) -> Iterator[str]:
    yield f"0\n{len(stencil)} {6 * len(stencil)}\n0 010"
    yield from ("6 " + " ".join(f"{size} {neighbor}" for neighbor, size in row) for row in stencil)


def format_general_matrix_market(stencil: Stencil) -> Iterator[str]:
    yield f"{MATRIX_MARKET_BANNER} integer general\n{len(stencil)} {len(stencil)} {6 * len(stencil)}"
    yield from (f"{sender + 1} {receiver + 1} {size}" for sender, receiver, size in iter_flows(stencil))


def format_symmetric_matrix_market(stencil: Stencil) -> Iterator[str]:
    """Yields the lower triangle in column-major order, with real values."""
    yield f"{MATRIX_MARKET_BANNER} real symmetric\n{len(stencil)} {len(stencil)} {3 * len(stencil)}"
    yield from (f"{row + 1} {column + 1} {size / 7:.15e}" for column, row, size in iter_flows(stencil) if column < row)


def format_csv_list(stencil: Stencil) -> Iterator[str]:
    """Yields the format of `gamap-report --csv`."""
    yield "sender,receiver,kind,bytes,messages"
    yield from (f"{sender},{receiver},p2p,{size},{size // 999}" for sender, receiver, size in iter_flows(stencil))


def format_dense_matrix(size: int, separator: str) -> Iterator[str]:
    """Yields the rows of a Hankel matrix of random integers."""
    values = [str(value) for value in random.Random(2).choices(range(1, 1_000_000), k=2 * size)]
    return (separator.join(values[row : row + size]) for row in range(size))


def format_qaplib(size: int) -> Iterator[str]:
    yield str(size)
    yield from format_dense_matrix(size, " ")
    yield from format_dense_matrix(size, " ")


def write_lines(file: Path, lines: Iterator[str]) -> Path:
    """Writes `lines`, and returns `file`."""
    with file.open("w") as stream:
        stream.writelines(line + "\n" for line in lines)
    return file


def write_monitoring_profiles(directory: Path, stencil: Stencil) -> Path:
    """Writes Open MPI monitoring files, each of which lists all ranks of MPI_COMM_WORLD, and returns `directory`."""
    directory.mkdir()
    world_ranks, size_histogram = ",".join(map(str, range(len(stencil)))), ",".join("0" * 66)
    footer = f"# OSC\n# COLLECTIVES\nD\tMPI_COMM_WORLD\tprocs: {world_ranks}\n"
    for rank, row in enumerate(stencil):
        sends = "".join(f"E\t{rank}\t{peer}\t{size} bytes\t9 msgs sent\t{size_histogram}\n" for peer, size in row)
        (directory / f"p.{rank}.prof").write_text(f"# POINT TO POINT\n{sends}{footer}")
    return directory


def write_reader_inputs(directory: Path) -> list[tuple[str, int, Path]]:
    """Writes each format at two sizes about a factor of ten apart. Returns each input's format, ranks and path."""
    stencils = [generate_periodic_stencil(50, 50, 40), generate_periodic_stencil(100, 100, 100)]
    sparse_formats: dict[str, tuple[str, Callable[[Stencil], Iterator[str]]]] = {
        "METIS": ("graph", format_metis),
        "Scotch": ("grf", format_scotch),
        "Matrix Market, integer": ("general.mtx", format_general_matrix_market),
        "Matrix Market, real symmetric": ("symmetric.mtx", format_symmetric_matrix_market),
        "CSV list": ("csv", format_csv_list),
    }
    inputs = []
    for name, (suffix, format_lines) in sparse_formats.items():
        for stencil in stencils:
            file = write_lines(directory / f"{len(stencil)}.{suffix}", format_lines(stencil))
            inputs.append((name, len(stencil), file))
    for size in (1000, 3162):
        inputs.append(("CSV matrix", size, write_lines(directory / f"{size}.csv", format_dense_matrix(size, ","))))
    for size in (700, 2214):
        inputs.append(("QAPLIB", size, write_lines(directory / f"{size}.dat", format_qaplib(size))))
    for stencil in (generate_periodic_stencil(12, 12, 10), generate_periodic_stencil(20, 16, 16)):
        inputs.append(("Monitoring", len(stencil), write_monitoring_profiles(directory / str(len(stencil)), stencil)))
    return inputs


def write_report_input(file: Path, grid: tuple[int, int, int]) -> None:
    write_lines(file, format_csv_list(generate_periodic_stencil(*grid)))


def benchmark_readers(directory: Path) -> None:
    """Times `--check`, which only reads the traffic, and METIS's and Scotch's own checkers on the same files."""
    print_header(["Format", "Ranks", "MB", "Seconds", "MB/s", "Peak MB", "Reference reader, s"])
    for name, rank_count, path in call_in_subprocess(write_reader_inputs, directory):
        size_mb = get_size_mb(path)
        result = run_best_of(3, [GAMAP_REPORT, path, "--check"])
        reader = REFERENCE_READERS.get(name)
        reference_cell = f"{run_best_of(2, [reader, path]).seconds:.3f} (`{reader}`)" if reader else ""
        cells = [f"{size_mb:.0f}", f"{result.seconds:.3f}", f"{size_mb / result.seconds:.0f}", f"{result.peak_mb:.0f}"]
        print_row([name, f"{rank_count:,}", *cells, reference_cell])


def benchmark_report(directory: Path) -> None:
    """Times the generation of the page, with a mapping."""
    print_header(["Ranks", "Machine", "Seconds", "Page MB", "Peak MB"])
    traffic_file, mapping_file, page_file = (directory / name for name in ("traffic.csv", "mapping.json", "page.html"))
    for grid, shape in [
        ((16, 8, 8), "tree:16x2x8x4:1,3,10,30"),
        ((64, 32, 32), "tree:32x2x32x32:1,3,10,30"),
        ((64, 32, 32), "torus:64x32x32"),
    ]:
        call_in_subprocess(write_report_input, traffic_file, grid)
        run_command([GAMAP_OPT, traffic_file, "--machine", shape, "--generations", 0, "-o", mapping_file])
        result = run_best_of(3, [GAMAP_REPORT, traffic_file, "--mapping", mapping_file, "-o", page_file])
        cells = [f"{result.seconds:.2f}", f"{get_size_mb(page_file):.2f}", f"{result.peak_mb:.0f}"]
        print_row([f"{math.prod(grid):,}", f"`{shape}`", *cells])


def main() -> None:
    run_benchmarks({"readers": benchmark_readers, "report": benchmark_report}, sys.argv[1:], __doc__)


if __name__ == "__main__":
    main()
