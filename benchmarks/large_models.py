"""Whole commands on large workbooks, beside LibreOffice: uv run python -m benchmarks.large_models"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import sheets
from benchmarks.mirror_speed import SAMPLE
from benchmarks.peer import by_libreoffice, report

CASES: dict[str, tuple[Callable[[int], sheets.Case], int]] = {
    "A fit of 50,000 rows": (sheets.decay_fit, 50_000),
    "10,000 INDEX-MATCH rows": (sheets.index_match, 10_000),
    "A year's hourly stock balance": (sheets.stock_balance, 8760),
    "10,000 SUMIFS rows": (sheets.sums_to_date, 10_000),
    "A recurrence of 30,000 formulas": (sheets.recurrence, 30_000),
    "Beside 500,000 cells of data": (sheets.beside_data, 500_000),
}


class Cost(NamedTuple):
    seconds: float
    searching: float
    megabytes: float


def cost_of(*arguments: object, runs: int = 3) -> Cost:
    """Of `solve`: the run with the median time outside the search."""
    costs = []
    for _ in range(runs):
        started = time.perf_counter()
        command = [sys.executable, "-m", "sheetevolve", "solve", "--json", *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            answer = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
        seconds, answer = time.perf_counter() - started, json.loads(answer)
        assert answer["status"] in ("optimal", "feasible") and answer["evaluator"] == "mirror", answer
        costs.append(Cost(seconds, answer["seconds"]["search"], usage.ru_maxrss / 1024))
    return sorted(costs, key=lambda cost: cost.seconds - cost.searching)[runs // 2]


def measure(folder: Path, make: Callable[[int], sheets.Case], size: int, start: Cost) -> tuple[Cost, float]:
    """Our cost beyond the start, on the file as LibreOffice saved it; and LibreOffice's seconds."""
    cells, flags = make(size)
    unsaved = sheets.write_cells(folder / f"{make.__name__}{size}.xlsx", cells)
    saved, peer = sorted((by_libreoffice(unsaved) for _ in range(3)), key=lambda run: run[1])[1]
    is_whole_run = make is sheets.stock_balance
    cost = cost_of(saved, *flags, "--time-limit", 60 if is_whole_run else 1)
    seconds = cost.seconds - start.seconds - (0 if is_whole_run else cost.searching)
    return Cost(seconds, cost.searching, cost.megabytes), peer


def main(folder: Path) -> bool:
    start, results = cost_of(SAMPLE, "--sheet", "Polynom", "--output", folder / "start.xlsx", runs=5), []
    print(f"The whole Polynom command takes {start.seconds:.2f} s and {start.megabytes:.0f} MB.")
    for name, (make, size) in CASES.items():
        ours, peer = measure(folder, make, size, start)
        detail = f"{ours.seconds:.2f} s against {peer:.2f} s; {ours.megabytes:.0f} MB"
        results.append(report(f"{name}, times LibreOffice", ours.seconds / peer, 1, detail, at_most=True))
        # The larger cases are compared with a tenth of themselves, and the smaller with ten times themselves.
        other = measure(
            folder, make, size // 10 if size >= 50_000 or make is sheets.sums_to_date else size * 10, start
        )[0]
        small, large = sorted((ours, other))
        ratio = (large.seconds + start.seconds) / (small.seconds + start.seconds)
        detail = f"{large.seconds:.2f} s and {small.seconds:.2f} s beyond the start"
        results.append(report("  ten times the rows, time", ratio, 12, detail, at_most=True))
        detail = f"{large.megabytes:.0f} MB and {small.megabytes:.0f} MB"
        results.append(
            report("  ten times the rows, memory", large.megabytes / small.megabytes, 12, detail, at_most=True)
        )
        if make is sheets.recurrence:
            results.append(report("  300,000 formulas, MB", large.megabytes, 500, "", at_most=True))
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
