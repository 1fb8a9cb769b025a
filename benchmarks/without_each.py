"""Switches off each member of the portfolio in turn: python -m benchmarks.without_each INDEX.json SECONDS

The index lists workbooks with stored models, each as {"file", "sheet", "sense", "reference"}. A model is solved once
to warm up, once whole, and once without each member that had a turn. A line of JSON is printed for each model, and
then a table.
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from sheetevolve.hosts.job import Job
from sheetevolve.search import portfolio

REACHED = 1e-4
WARM_UP = 1.0
"""Seconds. That run restates the model, which the others then share."""


class Outcome(NamedTuple):
    gap: float
    """To the reference, as a share of it. 1 for an answer that is not feasible."""
    is_proved: bool
    seconds: float


def _run(job: Job, model: dict[str, Any], without: str = "") -> tuple[Outcome, set[str]]:
    """Also gives the members that had a turn."""
    lists = {x: [kind for kind in getattr(portfolio, x) if kind.__name__ != without] for x in ("OPENERS", "SEARCHERS")}
    own = portfolio.Portfolio._searchers
    with (
        patch.multiple(portfolio, **lists),
        patch.object(portfolio, "_Turn", wraps=portfolio._Turn) as turns,
        # Evolution stands aside for some members, so it must step in for them.
        patch.object(portfolio.Portfolio, "_searchers", lambda x: own(x) or [portfolio.Evolution(x._board)]),
    ):
        started = time.perf_counter()
        result = job.run(None)
    loss = (result.fitness - model["reference"]) * (-1 if model["sense"] == "max" else 1)
    gap = min(max(loss - 1e-7, 0.0) / (abs(model["reference"]) or 1.0), 1.0) if result.is_feasible else 1.0
    outcome = Outcome(gap, result.status == "optimal", time.perf_counter() - started)
    return outcome, {type(call.args[0]).__name__ for call in turns.call_args_list}


def main(index: Path, seconds: float) -> None:
    pairs: dict[str, list[tuple[Outcome, Outcome]]] = defaultdict(list)
    for model in json.loads(index.read_text(encoding="utf-8")):
        job = Job.open(index.parent / model["file"], model["sheet"], {"time_limit": seconds, "seed": 1})
        until = time.monotonic() + WARM_UP
        job.run(None, lambda until=until: time.monotonic() > until)
        whole, members = _run(job, model)
        others = {name: _run(job, model, name)[0] for name in sorted(members)}
        print(json.dumps({"file": model["file"], "whole": whole, "without": others}), flush=True)
        for name, outcome in others.items():
            pairs[name].append((whole, outcome))
    print("Member: models, those worse and better without it, proofs lost, mean gap with and without")
    for name, both in pairs.items():
        changes = [without.gap - whole.gap for whole, without in both]
        worse, better = sum(x > REACHED for x in changes), sum(x < -REACHED for x in changes)
        proofs = sum(whole.is_proved and not without.is_proved for whole, without in both)
        gaps = (f"{sum(x.gap for x in side) / len(both):.2%}" for side in zip(*both))
        print(name, len(both), worse, better, proofs, *gaps)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
