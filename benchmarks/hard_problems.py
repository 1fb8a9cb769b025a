"""Hard problems beside specialists, and without the member that is meant for each.

uv run --with "pyvrp==0.12.*" python -m benchmarks.hard_problems [SEEDS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import sheetevolve
from benchmarks import problems
from benchmarks.sheets import write_cells
from sheetevolve.search import portfolio

SECONDS = 4
CASES = [
    (problems.tour, "Tours", "PyVRP"),
    (problems.routes, "Annealing", "PyVRP"),
    (problems.job_shop, "Dispatch", "CP-SAT"),
    (problems.commitment, "Exact", "SCIP"),
    (problems.placement, "Placement", ""),
    (problems.holdings, "Holdings", ""),
    (problems.ridges, "CovarianceAdaptation", ""),
    (problems.powers, "WholeFit", ""),
    (problems.many_wells, "Apart", ""),
]


def ours(path: Path, genes: dict[str, object]) -> str:
    result = sheetevolve.solve(path, minimize="A1", time_limit=SECONDS, **genes)
    mark = {"optimal": ", proved", "infeasible": ", infeasible"}.get(result.status, "")
    return f"{result.fitness:,.6g} in {result.seconds['search']:.1f} s{mark}"


def main(folder: Path, seeds: int) -> None:
    print("| Problem | sheetevolve | Specialist | Member | Without it |\n|---|---|---|---|---|")
    for make, member, specialist in CASES:
        for seed in range(1, seeds + 1):
            cells, genes = make(seed)
            path, theirs = write_cells(folder / "problem.xlsx", cells), ""
            if specialist:
                command = [sys.executable, "-m", "benchmarks.by_hand", make.__name__, str(seed), str(SECONDS)]
                theirs = f"{specialist}: {float(subprocess.check_output(command)):,.6g}"
            whole = ours(path, genes)
            # Evolution stands aside for some members, so it must step in for them.
            with (
                mock.patch.object(getattr(portfolio, member), "suits", return_value=False),
                mock.patch.object(portfolio.Evolution, "suits", return_value=True),
            ):
                print(f"| {make.__name__} | {whole} | {theirs} | {member} | {ours(path, genes)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 1)
