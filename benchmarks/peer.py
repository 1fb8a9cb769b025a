"""The peers: IronCalc as a Python user would drive it, and LibreOffice. And a stopwatch."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import ironcalc
import numpy as np

from sheetevolve.formula.references import References
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.converting import find_libreoffice
from sheetevolve.workbook.reading import read_workbook
from workbooks.polynom import Floats


def cells_of(path: Path, sheet: str, ranges: Sequence[str]) -> list[Cell]:
    references = References(read_workbook(path), sheet)
    return [cell for text in ranges for area in references.areas(text) for cell in area.cells()]


def recalculator(path: Path, inputs: Sequence[Cell], outputs: Sequence[Cell]) -> Callable[[Floats], Floats]:
    """(n, inputs) to (n, outputs), one recalculation for each candidate."""
    model = ironcalc.load_from_xlsx(str(path))
    index = {sheet["name"]: i for i, sheet in enumerate(model.get_worksheets_properties())}
    writes, reads = ([(index[sheet], row, column) for sheet, row, column in cells] for cells in (inputs, outputs))

    def recalculate(candidates: Floats) -> Floats:
        results = []
        for candidate in candidates.tolist():
            for place, value in zip(writes, candidate):
                model.update_cell_with_number(*place, value)
            model.evaluate()
            results.append(
                [np.nan if isinstance(x := model.get_cell_value(*place), str) else x or 0 for place in reads]
            )
        return np.array(results, float)

    return recalculate


def rate(function: Callable[[Floats], Floats], candidates: Floats, seconds: float = 0.1) -> float:
    """Candidates a second: the best of five spells."""
    function(candidates)
    best = 0.0
    for _ in range(5):
        started, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - started) < seconds:
            count += len(function(candidates))
        best = max(best, count / elapsed)
    return best


def command_seconds(*arguments: object, runs: int = 3) -> float:
    """Of a whole command: the median of some runs."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "sheetevolve", *map(str, arguments)], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def by_libreoffice(path: Path) -> tuple[Path, float]:
    """LibreOffice opens the file, calculates it and saves it. Gives its copy, and the seconds that this took."""
    folder, profile = path.parent / "libreoffice", path.parent / "profile"
    command = [find_libreoffice(), f"-env:UserInstallation={profile.as_uri()}", "--headless"]
    if not profile.exists():
        subprocess.run([*command, "--terminate_after_init"], check=True, capture_output=True)
    started = time.perf_counter()
    subprocess.run([*command, "--convert-to", "xlsx", "--outdir", folder, path], check=True, capture_output=True)
    return folder / path.name, time.perf_counter() - started


def report(name: str, figure: float, target: float, detail: str, at_most: bool = False) -> bool:
    met = figure <= target if at_most else figure >= target
    print(
        f"{name:44}{figure:10,.2f}  {'<=' if at_most else '>='} {target:<6g}{'ok' if met else 'MISSED':7}{detail}",
        flush=True,
    )
    return met
