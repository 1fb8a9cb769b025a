"""Time and memory to load and compile large models: uv run python -m benchmarks.large_models"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import ironcalc

from benchmarks import sheets
from benchmarks.peer import report
from sheetevolve.api.solve import Job


def prepare(path: Path) -> tuple[float, float]:
    """Seconds and gigabytes for all that precedes a search, the checks against IronCalc included."""
    started = time.perf_counter()
    job = Job.open(path, None, {"minimize": "A5", "real": "A1:A3=0..200"}, evaluator="mirror")
    assert job.compiled.checks
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(folder: Path, formulas: int) -> tuple[float, float, float]:
    path = sheets.stock_chain(folder / f"{formulas}.xlsx", formulas // 5)
    started = time.perf_counter()
    ironcalc.load_from_xlsx(str(path)).evaluate()
    peer = time.perf_counter() - started
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return *pool.submit(prepare, path).result(), peer


def main(folder: Path) -> bool:
    small, _, small_peer = sorted(measure(folder, 30_000) for _ in range(5))[2]  # the median: it is a short run
    large, memory, large_peer = measure(folder, 300_000)
    results = [
        report("30,000 formulas, seconds", small, 5, f"{small / small_peer:.0f} times IronCalc's load", at_most=True),
        report(
            "300,000 formulas, times that",
            large / small,
            12,
            f"{large:.1f} s, {large / large_peer:.0f} times IronCalc's load",
            at_most=True,
        ),
        report("300,000 formulas, gigabytes", memory, 2, "", at_most=True),
    ]
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
