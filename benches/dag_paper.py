"""Reproduces Nikitin and Nikitina's experiment: the classic method's error on a graph whose optimal J is known."""

import argparse
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import mean, stdev
from typing import Protocol

from common import GAMAP_DAG, print_header, print_row, read_json, run_command
from dag_graphs import read_dot, read_machine, validate_schedule

OPTIMAL_LAYERED_COST = 390 / 1563
CURVE_COLORS = ("#0072b2", "#e69f00", "#009e73")
OFFSPRING_LABEL = "Offspring evaluated"


@dataclass(frozen=True)
class SearchParameters:
    """The parameters of one data point. Each plot varies some, and keeps the defaults of the others."""

    offspring_count: int
    population_size: int = 16
    selection: str = "rank"
    crossover: str = "uniform"
    crossover_probability: float = 1.0
    mutation: str = "move"
    mutation_rate: float = 0.001

    def format_config(self) -> str:
        return f"""preset = "classic"
generations = {self.offspring_count // self.population_size}
[engine]
population = {self.population_size}
selection = "{self.selection}"
crossover_probability = {self.crossover_probability}
[operators]
crossover = "{self.crossover}"
mutation = "{self.mutation}"
mutation_rate = {self.mutation_rate}
"""


class ErrorSampler(Protocol):
    def __call__(self, parameters: SearchParameters, offspring_limit: float = ...) -> list[float]:
        """Returns the relative error of each run after `offspring_limit` offspring, by default at its end."""


@dataclass(frozen=True)
class Plot:
    x_label: str
    x_values: Sequence[float]
    curves: Mapping[str, list[list[float]]]
    """For each curve and x value, the relative error of every run."""

    def print_table(self) -> None:
        """Prints the mean and standard error at each point."""
        print_header([self.x_label, *(f"{x:g}" for x in self.x_values)])
        for name, curve in self.curves.items():
            print_row([name, *(f"{mean(errors):.2f} ± {stdev(errors) / len(errors) ** 0.5:.2f}" for errors in curve)])
        print()

    def render_svg(self) -> str:
        """Plots the mean errors, with the x values evenly spaced."""
        means = {name: [mean(errors) for errors in curve] for name, curve in self.curves.items()}
        y_values = [y for curve in means.values() for y in curve]
        y_min, y_max = math.floor(min(y_values)), math.ceil(max(y_values))
        x_pixels = [round(60 + 320 * index / (len(self.x_values) - 1)) for index in range(len(self.x_values))]

        def get_y_pixel(y: float) -> int:
            return round(210 - 175 * (y - y_min) / (y_max - y_min))

        elements = [f'<text x="{pixel}" y="228">{x:g}</text>' for pixel, x in zip(x_pixels, self.x_values, strict=True)]
        for tick in range(y_min, y_max + 1):
            pixel = get_y_pixel(tick)
            elements.append(f'<path d="M60 {pixel}H380" stroke="#ddd"/><text x="44" y="{pixel + 4}">{tick}</text>')
        for index, (name, curve) in enumerate(means.items()):
            points = " ".join(f"{pixel},{get_y_pixel(y)}" for pixel, y in zip(x_pixels, curve, strict=True))
            stroke = f'fill="none" stroke="{CURVE_COLORS[index]}" stroke-width="2"'
            elements.append(f'<polyline points="{points}" {stroke}/><path d="M{60 + 112 * index} 16h16" {stroke}/>')
            elements.append(f'<text x="{80 + 112 * index}" y="20" text-anchor="start">{name}</text>')
        elements.append(f'<text x="220" y="248">{self.x_label}</text>')
        elements.append('<text transform="translate(18 122) rotate(-90)">Error: J / optimum - 1</text>')
        attributes = 'width="410" height="260" font-family="sans-serif" font-size="12" text-anchor="middle"'
        header = f'<svg xmlns="http://www.w3.org/2000/svg" {attributes}><path d="M0 0H410V260H0" fill="#fff"/>'
        return "\n".join([header, *elements, "</svg>\n"])


def sweep_population_size(base: SearchParameters, sample_errors: ErrorSampler) -> Plot:
    checkpoints = [base.offspring_count * 2.0**exponent for exponent in range(-3, 3)]
    curves = {}
    for size in (4, 16, 64):
        parameters = replace(base, population_size=size, offspring_count=int(checkpoints[-1]))
        curves[f"population {size}"] = [sample_errors(parameters, checkpoint) for checkpoint in checkpoints]
    return Plot(OFFSPRING_LABEL, checkpoints, curves)


def sweep_selection(base: SearchParameters, sample_errors: ErrorSampler) -> Plot:
    checkpoints = [base.offspring_count * quarter / 4 for quarter in range(5)]
    curves = {
        name: [sample_errors(replace(base, selection=name), checkpoint) for checkpoint in checkpoints]
        for name in ("roulette", "rank", "tournament")
    }
    return Plot(OFFSPRING_LABEL, checkpoints, curves)


def sweep_mutation(base: SearchParameters, sample_errors: ErrorSampler) -> Plot:
    rates = [0.001, 0.005, 0.05, 0.5]
    curves = {
        name: [sample_errors(replace(base, mutation=name, mutation_rate=rate)) for rate in rates]
        for name in ("move", "exchange")
    }
    return Plot("Mutation rate", rates, curves)


def sweep_crossover(base: SearchParameters, sample_errors: ErrorSampler) -> Plot:
    def sample_operator(name: str, probability: float) -> list[float]:
        # At probability 0 the operator has no effect, so all curves share one cached set of runs.
        crossover = name if probability else base.crossover
        return sample_errors(replace(base, crossover=crossover, crossover_probability=probability))

    probabilities = [0, 0.25, 0.5, 0.75, 1.0]
    curves = {
        name: [sample_operator(name, probability) for probability in probabilities]
        for name in ("one-point", "two-point", "uniform")
    }
    return Plot("Crossover probability", probabilities, curves)


SWEEPS: dict[str, Callable[[SearchParameters, ErrorSampler], Plot]] = {
    "population": sweep_population_size,
    "selection": sweep_selection,
    "mutation": sweep_mutation,
    "crossover": sweep_crossover,
}


def reproduce_experiment(arguments: argparse.Namespace, scratch_directory: Path) -> None:
    """Prints the table of each sweep that matches `--only`, and writes its plot to `--plots`, if given."""
    graph_file, machine_file = arguments.directory / "graphs" / "ring1563.dot", arguments.directory / "eq8.toml"
    graph, machine = read_dot(graph_file), read_machine(machine_file)
    config_file, schedule_file = scratch_directory / "config.toml", scratch_directory / "schedule.json"
    command = [GAMAP_DAG, graph_file, "--machine", machine_file, "--objective", "layered", "--config", config_file]

    @cache
    def record_histories(parameters: SearchParameters) -> list[list[dict[str, float]]]:
        config_file.write_text(parameters.format_config())
        histories = []
        for seed in range(arguments.runs):
            run_command([*command, "--threads", 1, "--seed", seed, "-o", schedule_file])
            histories.append(read_json(schedule_file)["search"]["history"])
        validate_schedule(graph, machine, schedule_file)
        return histories

    def sample_errors(parameters: SearchParameters, offspring_limit: float = math.inf) -> list[float]:
        last_generation = offspring_limit / parameters.population_size
        best_costs = (
            min(point["value"] for point in history if point["generation"] <= last_generation)
            for history in record_histories(parameters)
        )
        return [cost / OPTIMAL_LAYERED_COST - 1 for cost in best_costs]

    for name, run_sweep in SWEEPS.items():
        if not re.search(arguments.only, name):
            continue
        plot = run_sweep(SearchParameters(arguments.children), sample_errors)
        plot.print_table()
        if arguments.plots:
            arguments.plots.mkdir(parents=True, exist_ok=True)
            (arguments.plots / f"dag-{name}.svg").write_text(plot.render_svg())
