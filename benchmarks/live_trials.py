"""Many trials that the live sheet recalculates, to see whether they slow down or leak.

uv run python -m benchmarks.live_trials            10,000, on LibreOffice
.ci/windows python -m benchmarks.live_trials 500   through COM, which under Wine makes about five a second
"""

import gc
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xlwings

from benchmarks.peer import report
from benchmarks.sheets import write_cells
from sheetevolve.excel import connection
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import Com
from sheetevolve.hosts.excel_host import ExcelHost
from sheetevolve.hosts.job import build_model
from tests.excel.calc import UNDER_WINE
from tests.excel.office import Office
from tests.windows.sharing import only_excel


@contextmanager
def stand_in(folder: Path) -> Iterator[xlwings.App]:
    if UNDER_WINE:
        with only_excel(), connection.any_excel(lambda: None) as app:
            yield app
    else:
        with Office(folder) as office:
            yield xlwings.App(impl=office)


def com_objects() -> int:
    return sys.modules["pythoncom"]._GetInterfaceCount() if UNDER_WINE else 0


def main(folder: Path, count: int) -> bool:
    marks: list[tuple[float, int, int]] = []
    stretch, cells = count // 10, {"A1": 1, "B1": "=_xlfn.ORG.LIBREOFFICE.RAWSUBTRACT(A1,3)^2"}
    with stand_in(folder) as excel:
        host = ExcelHost(LiveBook(excel.books.open(write_cells(folder / "live.xlsx", cells)), Com()))
        trials = iter(range(10**9))
        calculate = host.calculate

        def counted(*arguments):
            if (trial := next(trials)) % stretch == 0:
                getattr(excel.impl, "log", []).clear()  # the stand-in's own record of calls
                gc.collect()
                marks.append((time.perf_counter(), sys.getallocatedblocks(), com_objects()))
            if trial >= count:
                host.watch.stop.set()
            return calculate(*arguments)

        host.calculate, book = counted, host.snapshot()
        settings = {"method": "classic", "bits": 32, "mutation": 0.3, "unchanged": 0, "time_limit": 3000}
        host.solve(book, build_model(book, None, {"minimize": "B1", "real": "A1=0..9", **settings}), resume=False)
    (first, last), growth = (
        (marks[i + 1][0] - marks[i][0] for i in (1, -2)),
        [b - a for a, b in zip(marks[1], marks[-1])],
    )
    rates = f"{stretch / first:.0f} and then {stretch / last:.0f} trials a second"
    return all(
        [
            report("The last tenth's time, over the second's", last / first, 1.2, rates, at_most=True),
            report("Blocks of memory gained, for each trial", growth[1] / count, 1, "", at_most=True),
            report("COM objects gained", growth[2], 5, "", at_most=True),
        ]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        sys.exit(not main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 10_000))
