"""Rosters, projects and packings from plain sheets, beside CP-SAT on a model written by hand.

python -m benchmarks.against_cp_sat [NAME...]

Each answer is a command of its own, with every core. On both sides the time limit is the search's alone, so the
whole command's time is given too. The target is an answer as good as CP-SAT's, to 2%, at the longest limit.
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.discrete import PROBLEMS
from benchmarks.peer import report
from benchmarks.sheets import write_cells

LIMITS = 2, 5, 20
TARGET = 1.02


class Answer(NamedTuple):
    fitness: float
    """Infinite if it is not feasible."""
    is_proved: bool
    seconds: float

    def __str__(self) -> str:
        return f"{self.fitness:g}{'*' * self.is_proved} in {self.seconds:.1f} s"


def _answer(*arguments: object) -> Answer:
    started = time.perf_counter()
    run = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)
    seconds, result = time.perf_counter() - started, json.loads(run.stdout or sys.exit(run.stderr))
    is_feasible = result["status"] in ("optimal", "feasible")
    return Answer(result["fitness"] if is_feasible else math.inf, result["status"] == "optimal", seconds)


def compare(name: str, size: int, folder: Path) -> bool:
    problem, met = PROBLEMS[name], []
    theirs = [_answer("benchmarks.discrete", name, size, limit) for limit in LIMITS]
    print(f"A {name} of {size} {problem.UNIT}. CP-SAT:", " | ".join(map(str, theirs)), flush=True)
    for layout, title in enumerate(problem.LAYOUTS):
        case = problem.sheet(size, layout)
        command = "sheetevolve", "solve", write_cells(folder / f"{name}.xlsx", case.cells), *case.flags, "--json"
        ours = [_answer(*command, "--output", folder / "solved.xlsx", "--time-limit", limit) for limit in LIMITS]
        ratio = ours[-1].fitness / theirs[-1].fitness
        met.append(report(f"  {title}", ratio, TARGET, " | ".join(map(str, ours)), at_most=True))
    return all(met)


if __name__ == "__main__":
    print(f"After {', '.join(map(str, LIMITS))} s. A * marks a proof.")
    with tempfile.TemporaryDirectory() as scratch:
        names = sys.argv[1:] or PROBLEMS
        met = [compare(name, size, Path(scratch)) for name in names for size in PROBLEMS[name].SIZES]
    sys.exit(not all(met))
