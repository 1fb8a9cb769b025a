"""The default method beside SciPy's differential evolution over IronCalc.

uv run python -m benchmarks.against_scipy [SECONDS] [SEEDS]

Each side runs until it reaches the answer, stops by its own rule, or runs out of time. The answer is 0
to within 1e-6 where that is known, and otherwise the best that any run found, plus 1% of the way from it
to the start (0.01% where restarts can find the exact optimum).
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import differential_evolution

from benchmarks.mirror_speed import SAMPLE
from benchmarks.sheets import landscape
from sheetevolve.evaluators.recalculation import by_ironcalc
from sheetevolve.formulation.space import Kind
from sheetevolve.hosts.job import Job, Settings
from sheetevolve.search.driver import Driver
from sheetevolve.solving.compiled import Compiled
from sheetevolve.workbook.reading import read_workbook
from workbooks.polynom import Floats

Trace = list[tuple[float, float]]
"""Seconds and the cost at each improvement."""
BOUNDS = {"rastrigin": 5.12, "rosenbrock": 5, "ackley": 32}
ROUGH = ("Neural Net", "Portfolio")


def problems(folder: Path) -> Iterator[tuple[str, Path, str, Settings]]:
    for sheet in read_workbook(SAMPLE).sheets:
        yield sheet, SAMPLE, sheet, {}
    for name, bound in BOUNDS.items():
        for size in (10, 30):
            path = landscape(folder / f"{name}{size}.xlsx", name, size)
            yield f"{name.title()} {size}", path, "Sheet", {"minimize": "C1", "real": f"A1:A{size}=-{bound}..{bound}"}


def cost_offset(compiled: Compiled) -> float:
    """The search leaves out the constant part of a fitness, which may differ between evaluators."""
    return compiled.scoring.offsets[0] * (-1 if compiled.problem.model.goals[0].sense == "maximize" else 1)


def ours(compiled: Compiled, seed: int, seconds: float) -> Trace:
    problem = compiled.problem
    trace: Trace = []
    offset = cost_offset(compiled)
    options = replace(problem.model.options, seed=seed, time_limit=seconds)
    started, driver = time.perf_counter(), Driver(problem.space, options, structure=compiled.structure)
    while (candidates := driver.ask()) is not None:
        driver.tell(compiled.score(candidates))
        if not driver.best.violation and (not trace or driver.best.cost + offset < trace[-1][1]):
            trace.append((time.perf_counter() - started, driver.best.cost + offset))
    return trace


def scipy(compiled: Compiled, seed: int, seconds: float) -> Trace:
    """SciPy's defaults, but for a tolerance tight enough to reach the answer. Orders are sorted random keys."""
    problem, trace = compiled.problem, []
    space, peer = problem.space, Compiled(problem, by_ironcalc(problem.slice, problem.layout.values))
    score, offset, ordered = peer.score, cost_offset(peer), space.of_kind(Kind.ORDER).all()
    started = time.perf_counter()

    def cost(x: Floats) -> float:
        if time.perf_counter() - started > seconds:
            raise TimeoutError
        value, violation = score(np.array([x.argsort() if ordered else x], float))[0] + (offset, 0)
        if not violation and value < (trace[-1][1] if trace else np.inf):
            trace.append((time.perf_counter() - started, value))
        return np.nan_to_num(value + 1e6 * violation, nan=1e30)

    with suppress(TimeoutError):
        differential_evolution(
            cost,
            list(zip(space.low, space.high)),
            rng=seed,
            tol=1e-9,
            maxiter=10**6,
            integrality=~space.real & ~ordered,
        )
    return trace


def summary(traces: list[Trace], answer: float) -> tuple[int, float]:
    """Successes, and their median time."""
    times = [
        next(when for when, cost in trace if cost <= answer) for trace in traces if trace and trace[-1][1] <= answer
    ]
    return len(times), statistics.median(times) if times else np.inf


def main(folder: Path, seconds: float = 10, seeds: float = 3) -> bool:
    print("| Problem | sheetevolve | Time | SciPy over IronCalc | Time |\n|---|---|---|---|---|")
    ahead = True
    for name, path, sheet, settings in problems(folder):
        compiled = Job.open(path, sheet, settings, threads=1).compiled
        sides = [[ours(compiled, seed, seconds) for seed in range(int(seeds))]]
        sides += [[scipy(compiled, seed, seconds) for seed in range(int(seeds))]]
        best = min(trace[-1][1] for side in sides for trace in side if trace)
        start = compiled.score(compiled.problem.space.start[None].copy())[0, 0] + cost_offset(compiled)
        answer = 1e-6 if settings or name == "Polynom" else best + (start - best) * (0.01 if name in ROUGH else 1e-4)
        (wins, took), (peer_wins, peer_took) = (summary(side, answer) for side in sides)
        ahead &= wins >= peer_wins and took < peer_took
        times = [f"{x:.2g} s" if np.isfinite(x) else "" for x in (took, peer_took)]
        print(f"| {name} | {wins} of {seeds:g} | {times[0]} | {peer_wins} of {seeds:g} | {times[1]} |", flush=True)
    return ahead


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name), *map(float, sys.argv[1:])))
