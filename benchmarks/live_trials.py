"""10,000 trials that the live sheet recalculates, to see whether they slow down or leak.

Through COM and the stand-in for Excel: .ci/windows python -m benchmarks.live_trials
"""

import gc
import sys
import tempfile
import time
from pathlib import Path

import pythoncom

from benchmarks.peer import report
from benchmarks.sheets import write_cells
from sheetevolve.api.excel_host import ExcelHost
from sheetevolve.api.job import build_model
from sheetevolve.excel import connection
from tests.windows.sharing import only_excel

TRIALS, STRETCH = 10_000, 1000


def main(folder: Path) -> bool:
    marks: list[tuple[float, int, int]] = []
    with only_excel(), connection.any_excel(lambda: None) as excel:
        excel.books.open(
            write_cells(folder / "live.xlsx", {"A1": 1, "B1": "=_xlfn.ORG.LIBREOFFICE.RAWSUBTRACT(A1,3)^2"})
        )
        host, trials = ExcelHost(connection.active_book()), iter(range(10**9))
        calculate = host.calculate

        def counted(*arguments):
            if (trial := next(trials)) % STRETCH == 0:
                gc.collect()
                marks.append((time.perf_counter(), sys.getallocatedblocks(), pythoncom._GetInterfaceCount()))
            if trial >= TRIALS:
                host.watch.stop.set()
            return calculate(*arguments)

        host.calculate, book = counted, host.snapshot()
        settings = {"method": "classic", "bits": 32, "mutation": 0.3, "unchanged": 0, "time_limit": 3000}
        host.solve(book, build_model(book, None, {"minimize": "B1", "real": "A1=0..9", **settings}), resume=False)
    (first, last), growth = (
        (marks[i + 1][0] - marks[i][0] for i in (1, -2)),
        [b - a for a, b in zip(marks[1], marks[-1])],
    )
    rates = f"{STRETCH / first:.0f} and then {STRETCH / last:.0f} trials a second"
    return all(
        [
            report("The last thousand trials' time, over the second's", last / first, 1.2, rates, at_most=True),
            report("Blocks of memory gained, for each trial", growth[1] / TRIALS, 1, "", at_most=True),
            report("COM objects gained", growth[2], 5, "", at_most=True),
        ]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        sys.exit(not main(Path(name)))
