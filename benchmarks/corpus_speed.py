"""The mirror beside IronCalc on real Solver models: uv run python -m benchmarks.corpus_speed INDEX.json"""

import json
import statistics
import sys
from pathlib import Path

from benchmarks.peer import rate
from sheetevolve.evaluators.recalculation import by_ironcalc
from sheetevolve.hosts.job import Job
from sheetevolve.solving.compiled import Compiled


def ratio(path: Path, sheet: str) -> float:
    """IronCalc gets only the formulas between the genes and the goals, as the mirror does."""
    compiled = Job.open(path, sheet, {}, evaluator="mirror", threads=1).compiled
    problem = compiled.problem
    peer, candidates = Compiled(problem, by_ironcalc(problem.slice, problem.layout.values)), problem.sample(1024)
    return rate(compiled.score, candidates, 0.02) / rate(peer.score, candidates[:8], 0.02)


if __name__ == "__main__":
    index = Path(sys.argv[1])
    ratios = [ratio(index.with_name(x["file"]), x["sheet"]) for x in json.loads(index.read_text(encoding="utf-8"))]
    print(f"{len(ratios)} models: median {statistics.median(ratios):,.0f} times IronCalc, least {min(ratios):,.0f}")
