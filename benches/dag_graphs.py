"""Task graphs and machines for the benchmarks, and a schedule validator that shares no code with gamap."""

import itertools
import math
import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from common import read_json


@dataclass(frozen=True)
class TaskGraph:
    """The work of each task by name, and the edges as (source, target, volume)."""

    work: dict[str, float]
    edges: list[tuple[str, str, float]]

    def scale_volumes(self, ccr: float) -> "TaskGraph":
        """Returns a copy whose total volume is `ccr` times its total work."""
        factor = ccr * sum(self.work.values()) / sum(volume for _, _, volume in self.edges)
        return TaskGraph(self.work, [(source, target, volume * factor) for source, target, volume in self.edges])

    def assign_task_indices(self) -> dict[str, int]:
        """Returns the 1-based index of each task."""
        return {name: index for index, name in enumerate(self.work, 1)}

    def list_predecessors(self) -> dict[str, list[str]]:
        predecessors: dict[str, list[str]] = {name: [] for name in self.work}
        for source, target, _ in self.edges:
            predecessors[target].append(source)
        return predecessors

    def format_dot(self) -> str:
        nodes = "".join(f"{name} [work={work:g}];\n" for name, work in self.work.items())
        edges = "".join(f"{source} -> {target} [volume={volume:g}];\n" for source, target, volume in self.edges)
        return f"digraph {{\n{nodes}{edges}}}\n"

    def write_dot(self, file: Path) -> Path:
        """Writes the graph, and returns `file`."""
        file.write_text(self.format_dot())
        return file


@dataclass(frozen=True)
class Machine:
    """Processor speeds, and the transfer time per unit of volume between two processors."""

    speeds: list[float]
    get_distance: Callable[[int, int], float]


class ScheduleCosts(NamedTuple):
    makespan: float
    layered_cost: float


def read_dot(file: Path) -> TaskGraph:
    """Reads DOT with one statement per line, as in the benchmark cases and the output of `write_dot`."""
    text = file.read_text()
    nodes = re.findall(r"^(\w+) \[work=(.+)\]", text, re.MULTILINE)
    edges = re.findall(r"(\w+) -> (\w+) \[volume=(.+)\]", text)
    return TaskGraph(
        {name: float(work) for name, work in nodes},
        [(source, target, float(volume)) for source, target, volume in edges],
    )


def read_machine(file: Path) -> Machine:
    """Reads a machine file, and computes its distances with the Floyd-Warshall algorithm."""
    description = tomllib.loads(file.read_text())
    processors = range(len(description["speeds"]))
    distances = [[0.0 if a == b else math.inf for b in processors] for a in processors]
    for a, b, bandwidth in description["links"]:
        distances[a][b] = distances[b][a] = min(distances[a][b], 1 / bandwidth)
    for via, a, b in itertools.product(processors, repeat=3):
        distances[a][b] = min(distances[a][b], distances[a][via] + distances[via][b])
    return Machine(description["speeds"], lambda a, b: distances[a][b])


def create_square_torus(side: int) -> Machine:
    """Returns the machine `torus:SIDExSIDE`."""

    def count_hops(a: int, b: int) -> float:
        offsets = (abs(a % side - b % side), abs(a // side - b // side))
        return sum(min(offset, side - offset) for offset in offsets)

    return Machine([1.0] * side**2, count_hops)


def generate_ring_graph(width: int, layer_count: int) -> TaskGraph:
    """Returns a periodic three-point stencil of unit tasks between three serial tasks, in shuffled order."""
    names = ["first", "second", "last", *(f"t{layer}_{x}" for layer in range(layer_count) for x in range(width))]
    edges = [("first", "second", 0.0)]
    for x in range(width):
        edges += [("second", f"t0_{x}", 0.0), (f"t{layer_count - 1}_{x}", "last", 0.0)]
        for layer, offset in itertools.product(range(1, layer_count), (-1, 0, 1)):
            edges.append((f"t{layer - 1}_{(x + offset) % width}", f"t{layer}_{x}", 1.0))
    rng = random.Random(1)
    rng.shuffle(names)
    rng.shuffle(edges)
    return TaskGraph(dict.fromkeys(names, 1.0), edges)


def generate_layered_graph(task_count: int, width: int) -> TaskGraph:
    """Returns layers of `width` tasks with work 1 to 20.

    Each task has edges of volume 1 to 5 from up to three nearby tasks of the previous layer.
    """
    rng = random.Random(1)
    edges: list[tuple[str, str, float]] = []
    for task in range(width, task_count):
        previous_layer_start = task - task % width - width
        predecessors = {previous_layer_start + (task + rng.randint(-20, 20)) % width for _ in range(3)}
        edges += [(f"t{source}", f"t{task}", rng.randint(1, 5)) for source in sorted(predecessors)]
    return TaskGraph({f"t{task}": rng.randint(1, 20) for task in range(task_count)}, edges)


def check_invariant(condition: bool, message: str) -> None:
    """Raises ValueError unless `condition` holds. Unlike `assert`, it is not disabled by `python -O`."""
    if not condition:
        raise ValueError(f"invalid schedule: {message}")


def validate_schedule(graph: TaskGraph, machine: Machine, schedule_file: Path) -> ScheduleCosts:
    """Checks a schedule.json against `graph` and `machine`, and returns its recomputed costs."""
    schedule = read_json(schedule_file)
    tasks = {task["id"]: task for task in schedule["tasks"]}
    check_invariant(
        len(schedule["tasks"]) == len(graph.work) and tasks.keys() == graph.work.keys(),
        f"it has {len(schedule['tasks'])} tasks; expected each of the graph's {len(graph.work)} task names once",
    )
    makespan: float = max(task["finish"] for task in tasks.values())
    tolerance = 1e-9 * makespan
    durations = {}
    for name, task in tasks.items():
        processor, start, finish = task["processor"], task["start"], task["finish"]
        check_invariant(
            0 <= processor < len(machine.speeds) and start >= 0,
            f"{name} has processor {processor} and start {start}; "
            f"expected 0 <= processor < {len(machine.speeds)} and start >= 0",
        )
        durations[name] = graph.work[name] / machine.speeds[processor]
        check_invariant(
            abs(finish - start - durations[name]) <= tolerance,
            f"{name} has duration {finish - start}; expected {durations[name]}",
        )
    timeline = sorted(tasks.values(), key=lambda task: (task["processor"], task["start"], task["finish"]))
    for earlier, later in itertools.pairwise(timeline):
        check_invariant(
            earlier["processor"] != later["processor"] or earlier["finish"] <= later["start"] + tolerance,
            f"{earlier['id']} overlaps {later['id']} on processor {later['processor']}",
        )

    total_transfer_time = 0.0
    layers = dict.fromkeys(tasks, 0)
    for source, target, volume in sorted(graph.edges, key=lambda edge: tasks[edge[0]]["start"]):
        transfer_time = volume * machine.get_distance(tasks[source]["processor"], tasks[target]["processor"])
        arrival, start = tasks[source]["finish"] + transfer_time, tasks[target]["start"]
        check_invariant(
            arrival <= start + tolerance, f"{target} starts at {start}; {source}'s data arrives at {arrival}"
        )
        total_transfer_time += transfer_time
        layers[target] = max(layers[target], layers[source] + 1)
    loads_by_layer: defaultdict[int, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    for name, task in tasks.items():
        loads_by_layer[layers[name]][task["processor"]] += durations[name]
    compute_time = sum(max(loads.values()) for loads in loads_by_layer.values())
    serial_time = sum(graph.work.values()) / max(machine.speeds)
    costs = ScheduleCosts(makespan, (compute_time + total_transfer_time) / serial_time)
    for field, expected in costs._asdict().items():
        check_invariant(math.isclose(schedule[field], expected), f"{field} is {schedule[field]}; expected {expected}")
    return costs
