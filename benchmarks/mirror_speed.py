"""The mirror beside IronCalc, on one thread: uv run python -m benchmarks.mirror_speed"""

import math
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np

import sheetevolve
from benchmarks import sheets
from benchmarks.peer import cells_of, rate, recalculator, report
from sheetevolve.workbook.reading import read_workbook
from workbooks.polynom import Floats

SAMPLE = Path(__file__).parents[1] / "workbooks" / "GHSAMPLE.xlsx"
BATCH = 4096


def against_ironcalc(
    name: str, path: Path, sheet: str, inputs: list[str], output: str, candidates: Floats, target: float
) -> bool:
    mirror = sheetevolve.compile_mirror(path, sheet, inputs=inputs, outputs=[output])
    peer = recalculator(path, cells_of(path, sheet, inputs), cells_of(path, sheet, [output]))
    np.testing.assert_allclose(mirror(candidates[:20]), peer(candidates[:20]), rtol=1e-9)
    ours, theirs = rate(mirror, candidates), rate(peer, candidates[:20])
    return report(f"{name}, times IronCalc", ours / theirs, target, f"{ours:,.0f} against {theirs:,.0f} a second")


@numba.njit
def net_by_hand(candidates: Floats, data: Floats) -> Floats:
    results = np.empty((len(candidates), 1))
    for i, w in enumerate(candidates):
        squares = 0.0
        for heat, day, rain, offer, sold in data:
            output = w[18]
            for n in range(3):
                drive = w[5 * n] * (heat - 18) / 10 + w[5 * n + 1] * (day - 4) / 2
                drive += w[5 * n + 2] * rain + w[5 * n + 3] * offer + w[5 * n + 4]
                output += w[15 + n] / (1 + math.exp(-drive))
            squares += (50 * output - sold) ** 2
        results[i, 0] = math.sqrt(squares / len(data))
    return results


def neural_net(rng: np.random.Generator) -> bool:
    mirror = sheetevolve.compile_mirror(SAMPLE, "Neural Net", inputs=["B7:F9", "G7:G10"], outputs=["J9"])
    values = read_workbook(SAMPLE).values
    data = np.array([values[cell] for cell in cells_of(SAMPLE, "Neural Net", ["B13:F68"])]).reshape(-1, 5)
    weights = rng.uniform(-3, 3, (BATCH, 19))
    np.testing.assert_allclose(mirror(weights), net_by_hand(weights, data), rtol=1e-9)
    ours, theirs = rate(mirror, weights), rate(lambda batch: net_by_hand(batch, data), weights)
    return report("Neural net, times a Numba loop", ours / theirs, 0.5, f"{ours:,.0f} against {theirs:,.0f} a second")


def logistic_fit(folder: Path, rng: np.random.Generator) -> bool:
    path = sheets.write_cells(folder / "logistic.xlsx", sheets.logistic_fit(1000).cells)
    mirror = sheetevolve.compile_mirror(path, inputs=["A1:A3"], outputs=["A5"])
    values = read_workbook(path).values
    first, second, happened = (
        np.array([values[x] for x in cells_of(path, "Sheet", ["B2:D1001"])]).reshape(-1, 3).T.copy()
    )

    def by_numpy(w: Floats) -> Floats:
        chance = 1 / (1 + np.exp(-(w[:, :1] + w[:, 1:2] * first + w[:, 2:] * second)))
        return (happened * np.log(chance) + (1 - happened) * np.log(1 - chance)).sum(axis=1, keepdims=True)

    weights = rng.uniform(-3, 3, (BATCH, 3))
    np.testing.assert_allclose(mirror(weights), by_numpy(weights), rtol=1e-8)
    print(
        f"One candidate at a time: {rate(mirror, weights[:1]):,.0f} a second, NumPy {rate(by_numpy, weights[:1]):,.0f}"
    )
    ours, theirs = rate(mirror, weights), max(rate(by_numpy, weights[:batch]) for batch in (8, 32, 256))
    return report("Logistic fit, times NumPy", ours / theirs, 1, f"{ours:,.0f} against {theirs:,.0f} a second")


def two_threads(path: Path, candidates: Floats) -> bool:
    one, two = (
        rate(sheetevolve.compile_mirror(path, inputs=["B14:F15"], outputs=["H15"], threads=n), candidates, 0.3)
        for n in (1, 2)
    )
    return report(
        "Polynom, 1,000 rows, two threads over one", two / one, 1.6, f"{two:,.0f} against {one:,.0f} a second"
    )


def main(folder: Path) -> bool:
    rng = np.random.default_rng(0)
    terms = np.hstack((rng.uniform(-7, 7, (BATCH, 5)), rng.integers(0, 4, (BATCH, 5))))
    orders = rng.random((BATCH, 60)).argsort(axis=1) + 1.0
    large = sheets.polynom_rows(folder / "large.xlsx", 1000)
    chain = sheets.stock_chain(folder / "chain.xlsx", 365)
    tour = sheets.tour(folder / "tour.xlsx", rng.uniform(0, 1000, (60, 2)))
    results = [
        against_ironcalc(
            "Polynom, 50 rows",
            sheets.polynom_rows(folder / "small.xlsx", 50),
            "Polynom",
            ["B14:F15"],
            "H15",
            terms,
            500,
        ),
        against_ironcalc("Polynom, 1,000 rows", large, "Polynom", ["B14:F15"], "H15", terms, 500),
        against_ironcalc("365-day stock chain", chain, "Sheet", ["A1:A3"], "A5", rng.uniform(0, 200, (BATCH, 3)), 500),
        against_ironcalc("60-city tour", tour, "Sheet", ["A1:A60"], "C1", orders, 500),
        neural_net(rng),
        logistic_fit(folder, rng),
        two_threads(large, terms),
    ]
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
