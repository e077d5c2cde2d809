"""Traffic graphs for the mapping benchmarks, and an evaluation of Z that shares no code with gamap."""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

Graph = list[dict[int, int]]
"""For each rank, the weight of the edge to each of its neighbors."""

FACE_OFFSETS = [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
DIAGONAL_OFFSETS = [(1, 1, 0), (0, 1, -1), (1, 0, 1), (1, -1, 1)]


def read_metis(file: Path) -> Graph:
    """Reads a METIS file that has edge weights and no comments."""
    rows = ([int(token) for token in line.split()] for line in file.read_text().splitlines()[1:])
    return [{neighbor - 1: weight for neighbor, weight in zip(row[::2], row[1::2], strict=True)} for row in rows]


def write_metis(graph: Graph, file: Path) -> Path:
    """Writes a METIS file with edge weights, and returns `file`."""
    with file.open("w") as stream:
        print(len(graph), sum(map(len, graph)) // 2, "001", file=stream)
        for row in graph:
            print(" ".join(f"{neighbor + 1} {weight}" for neighbor, weight in row.items()), file=stream)
    return file


def generate_numbering(rank_count: int, is_shuffled: bool) -> Sequence[int]:
    """Returns the identity permutation, or a fixed random one if `is_shuffled`."""
    return random.Random(1).sample(range(rank_count), rank_count) if is_shuffled else range(rank_count)


def build_graph(rank_count: int, edges: Iterable[tuple[int, int, int]], is_shuffled: bool) -> Graph:
    """Builds a graph from undirected (rank, rank, weight) edges."""
    numbering = generate_numbering(rank_count, is_shuffled)
    graph: Graph = [{} for _ in range(rank_count)]
    for a, b, weight in edges:
        graph[numbering[a]][numbering[b]] = graph[numbering[b]][numbering[a]] = weight
    return graph


def compute_strides(sizes: Sequence[int]) -> list[int]:
    """Returns the index stride of each axis, where the first axis varies fastest."""
    return [math.prod(sizes[:axis]) for axis in range(len(sizes))]


def iter_cell_pairs(grid: Sequence[int], offset: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yields each pair of cells of a non-periodic `grid` whose coordinates differ by `offset`."""
    axes = list(zip(grid, offset, compute_strides(grid), strict=True))
    index_offset = sum(step * stride for _, step, stride in axes)
    ranges = [range(max(0, -step) * stride, (size - max(0, step)) * stride, stride) for size, step, stride in axes]
    return ((cell, cell + index_offset) for cell in map(sum, itertools.product(*reversed(ranges))))


def generate_stencil(grid: Sequence[int], weight: int = 1, is_shuffled: bool = True) -> Graph:
    """Returns a non-periodic seven-point stencil in which every edge has `weight`."""
    edges = ((a, b, weight) for offset in FACE_OFFSETS for a, b in iter_cell_pairs(grid, offset))
    return build_graph(math.prod(grid), edges, is_shuffled)


def generate_mesh(grid: Sequence[int], is_shuffled: bool = True) -> Graph:
    """Returns an irregular mesh of mean degree about ten: a random subset of faces and diagonals, randomly weighted."""
    rng = random.Random(2)
    edges = (
        (a, b, 1 + int(100 * probability * rng.random()))
        for offsets, probability in [(FACE_OFFSETS, 0.9), (DIAGONAL_OFFSETS, 0.6)]
        for offset in offsets
        for a, b in iter_cell_pairs(grid, offset)
        if rng.random() < probability
    )
    return build_graph(math.prod(grid), edges, is_shuffled)


def generate_complete_graph(rank_count: int) -> Graph:
    """Returns all-to-all traffic with random weights."""
    rng = random.Random(3)
    edges = ((a, b, 50 + int(50 * rng.random())) for a in range(rank_count) for b in range(a))
    return build_graph(rank_count, edges, is_shuffled=False)


def parse_shape_sizes(shape: str) -> list[int]:
    """Returns the sizes of a shape such as `tree:8x2x4:1,3,10`, innermost first."""
    return [int(size) for size in shape.split(":")[1].split("x")]


def parse_shape_distances(shape: str) -> list[int]:
    """Returns the distance of each level of a `tree:` shape, innermost first."""
    return [int(distance) for distance in shape.split(":")[2].split(",")]


def create_distance_function(shape: str) -> Callable[[int, int], int]:
    """Returns the distance function over the units of a `tree:` or `torus:` shape."""
    sizes = parse_shape_sizes(shape)
    strides = compute_strides(sizes)
    if shape.startswith("torus"):
        axes = list(zip(sizes, strides, strict=True))

        def count_hops(a: int, b: int) -> int:
            offsets = ((a // stride - b // stride, size) for size, stride in axes)
            return sum(min(offset % size, -offset % size) for offset, size in offsets)

        return count_hops
    outermost_first = list(zip(strides, parse_shape_distances(shape), strict=True))[::-1]
    return lambda a, b: next((distance for stride, distance in outermost_first if a // stride != b // stride), 0)


def check_placement(units: Sequence[int], rank_count: int, unit_count: int) -> None:
    """Raises ValueError unless `units` assigns each rank a distinct unit below `unit_count`."""
    if not (len(units) == len(set(units)) == rank_count and 0 <= min(units) <= max(units) < unit_count):
        raise ValueError(
            f"the placement has {len(units)} ranks on {len(set(units))} distinct units from {min(units)} to "
            f"{max(units)}; expected {rank_count} ranks on distinct units from 0 to {unit_count - 1}"
        )


def compute_qap_cost(graph: Graph, shape: str, units: Sequence[int]) -> int:
    """Validates the placement `units`, and returns its cost Z."""
    check_placement(units, len(graph), math.prod(parse_shape_sizes(shape)))
    get_distance = create_distance_function(shape)
    rows = zip(units, graph, strict=True)
    return sum(weight * get_distance(unit, units[neighbor]) for unit, row in rows for neighbor, weight in row.items())
