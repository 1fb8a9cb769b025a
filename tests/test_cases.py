"""Small workbooks whose right answers are known. cases/index.json gives each one's flags, and what must hold.

A pair of numbers is a range. Any other list gives the allowed values, where ["about", x] is x to four digits.
A name such as a/b is a path into the report.
"""

import json
import math
import shlex
import signal
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from sheetevolve.errors import EXIT_INTERRUPTED
from sheetevolve.search.stopping import Moment
from sheetevolve.solving.outcome import in_sheet_terms
from tests.conftest import NO_HURRY, saved_values

FOLDER = Path(__file__).with_name("cases")
CASES = json.loads((FOLDER / "index.json").read_text(encoding="utf-8"))


def is_allowed(found, allowed):
    is_number = type(found) in (int, float)
    if len(allowed) == 2 and all(type(x) in (int, float) for x in allowed):
        return is_number and allowed[0] <= found <= allowed[1]
    near = [x[1] for x in allowed if isinstance(x, list)]
    return found in allowed or (is_number and any(math.isclose(found, x, rel_tol=1e-4) for x in near))


def press_ctrl_c_at(fitness, monkeypatch):
    """For a search that would go on long after it has the answer. It gets all the time that it needs until then."""
    pressed = []

    def watch(compiled, progress):
        [moment] = in_sheet_terms([Moment(0, progress.best.cost, 0.0)], compiled)
        if not pressed and progress.best.violation == 0 and is_allowed(float(moment.best), fitness):
            pressed.append(signal.raise_signal(signal.SIGINT))
        return ""

    monkeypatch.setattr("sheetevolve.cli.summary.progress_text", watch)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, cli, tmp_path, monkeypatch):
    exits = case.get("exit", [0])
    if case.get("stop_when_reached"):
        press_ctrl_c_at(case["report"]["fitness"], monkeypatch)
        exits = [*exits, EXIT_INTERRUPTED]
    output = tmp_path / "solved.xlsx"
    verb, flags = case.get("verb", "solve"), shlex.split(case["flags"])
    ending = {"solve": ["--time-limit", NO_HURRY, "--output", output], "check": []}.get(verb, ["--output", output])
    run = cli(verb, FOLDER / case["file"], *flags, *ending, "--json")
    assert run.code in exits, run.out + run.err
    saved = {key: saved_values(output, key.rpartition("!")[0])[key.rpartition("!")[2]] for key in case.get("saved", {})}
    for part, found in (("report", run.json), ("cells", run.json.get("cells")), ("saved", saved)):
        for name, allowed in case.get(part, {}).items():
            value = reduce(getitem, (int(x) if x.isdigit() else x for x in name.split("/")), found)
            assert is_allowed(value, allowed), (name, value)
    assert all(text in run.out for text in case.get("says", []))
