"""Random and circular models, for accuracy and speed: uv run python -m benchmarks.uncertainty"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from scipy.stats import norm

import sheetevolve
from benchmarks.peer import cells_of, rate, recalculator, report
from sheetevolve.hosts.job import Job
from sheetevolve.workbook.converting import find_libreoffice
from workbooks import recipes
from workbooks.page import build

SEEDS = range(1, 21)


def true_mean(order: float) -> float:
    z = (order - 800) / 150
    return 7 * order - 11 * 150 * (z * norm.cdf(z) + norm.pdf(z))


def accuracy(path: Path) -> list[bool]:
    runs = [sheetevolve.solve(path, seed=seed) for seed in SEEDS]
    orders = [run.answer.values[0] for run in runs]
    worst = max(abs(order / norm.ppf(7 / 11, 800, 150) - 1) for order in orders)
    covered = sum(abs(run.fitness - true_mean(order)) <= 2 * run.standard_error for run, order in zip(runs, orders))
    safe = [sheetevolve.solve(path, seed=seed, subject_to="B12<=B11;chance 95%").answer.values[0] for seed in SEEDS]
    return [
        report("The order's worst error, %", worst * 100, 1, "", at_most=True),
        report("Means within two standard errors", covered, 17, f"of {len(SEEDS)}"),
        report("The least true chance, %", norm.cdf(min(safe), 800, 150) * 100, 94.5, ""),
    ]


def draws_a_second(path: Path) -> bool:
    job, sheet = Job.open(path, None, {}, threads=1), "Uncertain Order"
    peer = recalculator(path, cells_of(path, sheet, ["B11"]), cells_of(path, sheet, ["B13"]))
    orders = job.problem.sample(32)
    ours, theirs = rate(job.compiled.score, orders) * job.compiled.evaluator.simulation.count, rate(peer, orders)
    return report("Draws a second, times IronCalc", ours / theirs, 500, f"{ours:,.0f} against {theirs:,.0f}")


_IN_LIBREOFFICE = """
import sys, time, uno
local = uno.getComponentContext()
resolver = local.ServiceManager.createInstanceWithContext("com.sun.star.bridge.UnoUrlResolver", local)
for _ in range(100):
    try:
        office = resolver.resolve(f"uno:pipe,name={sys.argv[1]};urp;StarOffice.ComponentContext")
        break
    except Exception:
        time.sleep(0.2)
desktop = office.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", office)
sheet = desktop.loadComponentFromURL(sys.argv[2], "_blank", 0, ()).Sheets.getByIndex(0)
debt, balance, started = sheet.getCellRangeByName("B8"), sheet.getCellRangeByName("G16"), time.perf_counter()
for trial in range(300):
    debt.setValue(2000 + trial)
    balance.getValue()
print(300 / (time.perf_counter() - started))
"""


def loops_a_second(path: Path) -> bool:
    """LibreOffice is driven by the system's Python, which has its bridge."""
    job, pipe = Job.open(path, None, {}, threads=1), path.parent.name
    start = (
        f"-env:UserInstallation={(path.parent / 'profile').as_uri()}",
        "--headless",
        f"--accept=pipe,name={pipe};urp;",
    )
    with subprocess.Popen([find_libreoffice(), *start], start_new_session=True) as office:
        try:
            theirs = float(subprocess.check_output(["/usr/bin/python3", "-c", _IN_LIBREOFFICE, pipe, path.as_uri()]))
        finally:
            os.killpg(office.pid, signal.SIGKILL)
    ours = rate(job.compiled.score, job.problem.sample(1024))
    return report("A circular model, times LibreOffice", ours / theirs, 100, f"{ours:,.0f} against {theirs:,.0f}")


def main(folder: Path) -> bool:
    order, debt = (
        build(folder / "order.xlsx", [recipes.uncertain_order]),
        build(folder / "debt.xlsx", [recipes.debt_sizing]),
    )
    return all([draws_a_second(order), loops_a_second(debt), *accuracy(order)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
