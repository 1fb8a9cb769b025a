"""Polynom under default settings: uv run python -m benchmarks.polynom"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import sheetevolve
from benchmarks.mirror_speed import SAMPLE
from benchmarks.peer import cells_of, rate, recalculator, report
from benchmarks.sheets import polynom_book
from workbooks.polynom import COEFFICIENTS, POWERS, observations

SEEDS = 100


def recovered(result: sheetevolve.Result, coefficients: Sequence[float], powers: Sequence[int]) -> bool:
    found = list(result.cells.values())
    return result.fitness < 1e-9 and found[5:] == list(powers) and np.allclose(found[:5], coefficients, atol=1e-6)


def another_sheet(folder: Path, seed: int) -> bool:
    """Every other sheet has negative data. At most one power is 0, or the coefficients could not be told apart."""
    rng = np.random.default_rng([seed, 99])
    data = rng.uniform(-3 if seed % 2 else 0.1, 3, (50, 5)).round(3) + 0.0005
    coefficients = (rng.uniform(0.1, 7, 5) * rng.choice((-1, 1), 5)).round(2)
    powers = rng.permutation([rng.integers(0, 4), *rng.integers(1, 4, 4)])
    path = polynom_book(folder / "other.xlsx", data, coefficients, powers)
    return recovered(sheetevolve.solve(path, seed=seed), coefficients, powers)


def whole_command(folder: Path) -> float:
    started = time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "sheetevolve",
        "solve",
        SAMPLE,
        "--sheet",
        "Polynom",
        "--output",
        folder / "out.xlsx",
    ]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def main(folder: Path) -> bool:
    runs = [sheetevolve.solve(SAMPLE, "Polynom", seed=seed, threads=1) for seed in range(SEEDS)]
    peer = recalculator(
        polynom_book(folder / "alone.xlsx", observations(1)),
        cells_of(SAMPLE, "Polynom", ["B14:F15"]),
        cells_of(SAMPLE, "Polynom", ["H15"]),
    )
    theirs = rate(peer, runs[0].problem.sample(20))
    # The true powers end a search within a thousand trials. Without them it runs long enough to be timed.
    lasting = [sheetevolve.solve(SAMPLE, "Polynom", integer="B15:F15=0..2", seed=seed, threads=1) for seed in range(3)]
    ours = statistics.median(run.evaluations / run.seconds["search"] for run in lasting)
    results = [
        report("Seeds that recover the formula", sum(recovered(run, COEFFICIENTS, POWERS) for run in runs), SEEDS, ""),
        report("Other sheets recovered", sum(another_sheet(folder, seed) for seed in range(SEEDS)), SEEDS, ""),
        report(
            "Median search, seconds", statistics.median(run.seconds["search"] for run in runs), 0.2, "", at_most=True
        ),
        report(
            "Whole command, seconds", statistics.median(whole_command(folder) for _ in range(5)), 3, "", at_most=True
        ),
        report(
            "Trials in the whole search, times IronCalc",
            ours / theirs,
            100,
            f"{ours:,.0f} against {theirs:,.0f} a second",
        ),
    ]
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
