"""Whole commands on large workbooks, beside LibreOffice: uv run python -m benchmarks.large_models"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import sheets
from benchmarks.mirror_speed import SAMPLE
from benchmarks.peer import by_libreoffice, report

CASES: dict[str, tuple[Callable[[int], sheets.Case], int, int]] = {
    "A fit of 50,000 rows": (sheets.decay_fit, 50_000, 5000),
    "10,000 INDEX-MATCH rows": (sheets.index_match, 10_000, 1000),
    "A year's hourly stock balance": (sheets.stock_balance, 8760, 876),
    "10,000 SUMIFS rows": (sheets.sums_to_date, 10_000, 1000),
    "A recurrence of 30,000 formulas": (sheets.recurrence, 30_000, 300_000),
    "Beside 500,000 cells of data": (sheets.beside_data, 500_000, 50_000),
}


_WITH_PEAK = """
import atexit, os
from sheetevolve.cli.main import main
atexit.register(os.system, f"grep VmHWM /proc/{os.getpid()}/status >&2")
main()
"""


class Cost(NamedTuple):
    whole: float
    """Seconds for the command."""
    stages: dict[str, float]
    megabytes: float

    @property
    def outside_search(self) -> float:
        return self.whole - self.stages["search"]


def measured_solve(*arguments: object) -> tuple[Cost, dict[str, Any]]:
    """One whole `solve` command, and its JSON."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _WITH_PEAK, "solve", "--json", *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds, answer = time.perf_counter() - started, json.loads(run.stdout)
    return Cost(seconds, answer["seconds"], int(run.stderr.split()[-2]) / 1024), answer


def cost_of(*arguments: object, runs: int = 3) -> Cost:
    """Of `solve`: the run with the median time outside the search."""
    costs = []
    for _ in range(runs):
        cost, answer = measured_solve(*arguments)
        assert answer["evaluator"] == "mirror"
        costs.append(cost)
    return sorted(costs, key=lambda cost: cost.outside_search)[runs // 2]


def written(folder: Path, make: Callable[[int], sheets.Case], size: int) -> tuple[Path, list[object]]:
    cells, flags = make(size)
    limit = 60 if make is sheets.stock_balance else 0.2
    return sheets.write_cells(folder / f"{make.__name__}{size}.xlsx", cells), [*flags, "--time-limit", limit]


def main(folder: Path) -> bool:
    start, results = cost_of(SAMPLE, "--sheet", "Polynom", "--output", folder / "start.xlsx", runs=5), []
    print(f"The whole Polynom command takes {start.whole:.2f} s and {start.megabytes:.0f} MB.")
    for name, (make, size, other_size) in CASES.items():
        unsaved, flags = written(folder, make, size)
        saved, peer = sorted((by_libreoffice(unsaved) for _ in range(3)), key=lambda run: run[1])[1]
        ours = cost_of(saved, *flags)
        seconds = (ours.whole if make is sheets.stock_balance else ours.outside_search) - start.whole
        detail = f"{seconds:.2f} s against {peer:.2f} s; {ours.megabytes:.0f} MB"
        results.append(report(f"{name}, times LibreOffice", seconds / peer, 1, detail, at_most=True))
        unsaved, flags = written(folder, make, other_size)
        other = cost_of(by_libreoffice(unsaved)[0], *flags, runs=1)
        small, large = (ours, other) if size < other_size else (other, ours)
        least, most = (sum(cost.stages.values()) - cost.stages["search"] for cost in (small, large))
        results.append(report("  ten times the rows, time", most / least, 12, f"{most:.2f} s", at_most=True))
        growth, detail = large.megabytes / small.megabytes, f"{large.megabytes:.0f} MB"
        results.append(report("  ten times the rows, memory", growth, 12, detail, at_most=True))
        if make is sheets.recurrence:
            results.append(report("  300,000 formulas, MB", large.megabytes, 500, "", at_most=True))
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
