"""Whole commands beside the same solver on a model written by hand.

uv run python -m benchmarks.against_solvers [PLAN ...]

A command is allowed 1.5 times the hand-written model's time, plus Polynom's whole command.
"""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.large_models import measured_solve
from benchmarks.mirror_speed import SAMPLE
from benchmarks.peer import by_libreoffice, report
from benchmarks.plans import PLANS
from benchmarks.sheets import write_cells

RUNS = 3
TIMES_BY_HAND = 1.5
FITNESS_TOLERANCE = 1e-5
MOST_MEMORY_GROWTH = 15
LEAST_MEGABYTES = 20
"""Less than this above Polynom's memory is noise, and counts as this much."""

HEADINGS = "Plan", "Solver", "Adjustable cells", "Formulas", "Ours, s", "By hand, s", "Allowed, s", "Ratio", "Ours, MB"


class Command(NamedTuple):
    seconds: float
    megabytes: float
    fitness: float
    solver: str | None


class ByHand(NamedTuple):
    seconds: float
    fitness: float
    adjustable_cells: int


def time_command(*arguments: object) -> Command:
    """The run of `solve` with the median time, after one to warm up."""
    measured_solve(*arguments)
    runs = sorted((measured_solve(*arguments) for _ in range(RUNS)), key=lambda run: run[0].whole)
    cost, answer = runs[RUNS // 2]
    return Command(cost.whole, cost.megabytes, answer["fitness"], answer.get("solver"))


def time_by_hand(name: str, size: int) -> ByHand:
    """The run with the median time."""
    command = [sys.executable, "-m", "benchmarks.plans", name, str(size)]
    runs = [ByHand(**json.loads(subprocess.check_output(command))) for _ in range(RUNS)]
    return sorted(runs, key=lambda run: run.seconds)[RUNS // 2]


def print_row(texts: Sequence[str]) -> None:
    print(f"| {' | '.join(texts)} |", flush=True)


def compare(name: str, size: int, polynom: Command, folder: Path) -> tuple[float, list[str]]:
    """Prints one row of the table. Gives our megabytes above Polynom's, and what was missed."""
    plan, by_hand = PLANS[name], time_by_hand(name, size)
    title = f"{name}, {size:,} {plan.unit}"
    cells, flags = plan.sheet(size)
    with_values, _ = by_libreoffice(write_cells(folder / f"{name}{size}.xlsx", cells))
    misses = []
    try:
        ours = time_command(with_values, *flags, "--output", folder / "answer.xlsx")
    except subprocess.CalledProcessError as failure:
        ours = Command(math.nan, math.nan, math.nan, None)
        misses.append(f"{title}: exit code {failure.returncode}. {(failure.stdout or failure.stderr)[:500]}")
    allowed = TIMES_BY_HAND * by_hand.seconds + polynom.seconds
    ratio = ours.seconds / allowed
    if ratio > 1:
        misses.append(f"{title}: the command takes {ratio:.2f} times its allowance.")
    if not math.isclose(ours.fitness, by_hand.fitness, rel_tol=FITNESS_TOLERANCE):
        misses.append(f"{title}: our fitness is {ours.fitness:.9g}, and the optimum is {by_hand.fitness:.9g}.")
    formulas = sum(isinstance(content, str) and content.startswith("=") for content in cells.values())
    counts = [f"{count:,}" for count in (by_hand.adjustable_cells, formulas)]
    times = [f"{figure:.2f}" for figure in (ours.seconds, by_hand.seconds, allowed, ratio)]
    print_row([title, ours.solver or "", *counts, *times, f"{ours.megabytes:.0f}"])
    return ours.megabytes - polynom.megabytes, misses


def memory_is_in_step(name: str, small: float, large: float) -> bool:
    """`small` and `large` are the megabytes above Polynom's."""
    growth = max(large, LEAST_MEGABYTES) / max(small, LEAST_MEGABYTES)
    detail = f"from {small:.0f} to {large:.0f} MB above Polynom's"
    return report(f"{name}, times the memory", growth, MOST_MEMORY_GROWTH, detail, at_most=True)


def main(names: Sequence[str], folder: Path) -> bool:
    polynom = time_command(SAMPLE, "--sheet", "Polynom", "--output", folder / "answer.xlsx")
    print(f"The whole Polynom command takes {polynom.seconds:.2f} s and {polynom.megabytes:.0f} MB.\n")
    print_row(HEADINGS)
    print_row(["---"] * len(HEADINGS))
    memory, misses = {}, []
    for name in names:
        small, small_misses = compare(name, PLANS[name].small, polynom, folder)
        large, large_misses = compare(name, PLANS[name].large, polynom, folder)
        memory[name] = small, large
        misses += small_misses + large_misses
    print()
    in_step = [memory_is_in_step(name, small, large) for name, (small, large) in memory.items()]
    for miss in misses:
        print(f"MISSED {miss}")
    return all(in_step) and not misses


if __name__ == "__main__":
    chosen = sys.argv[1:] or list(PLANS)
    if not PLANS.keys() >= set(chosen):
        sys.exit(f"The plans are {', '.join(PLANS)}.")
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(chosen, Path(name)))
