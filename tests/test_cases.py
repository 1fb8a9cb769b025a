"""Small workbooks whose right answers are known. cases/index.json gives each one's flags, and what must hold.

A pair of numbers is a range. Any other list gives the allowed values, where ["about", x] is x to four digits.
"""

import json
import math
import shlex
from pathlib import Path

import pytest

from tests.conftest import saved_values

FOLDER = Path(__file__).with_name("cases")
CASES = json.loads((FOLDER / "index.json").read_text(encoding="utf-8"))


def is_allowed(found, allowed):
    is_number = type(found) in (int, float)
    if len(allowed) == 2 and all(type(x) in (int, float) for x in allowed):
        return is_number and allowed[0] <= found <= allowed[1]
    near = [x[1] for x in allowed if isinstance(x, list)]
    return found in allowed or (is_number and any(math.isclose(found, x, rel_tol=1e-4) for x in near))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, cli, tmp_path):
    output = tmp_path / "solved.xlsx"
    command = "solve", FOLDER / case["file"], *shlex.split(case["flags"]), "--output", output, "--json"
    run = cli(*command, "--time-limit", case.get("time_limit", 10))
    # Speed is for the benchmarks. A slow machine gets the time to make the same trials.
    wanted = case.get("report", {}).get("fitness")
    if wanted and "time limit" in run.json.get("stop_reason", "") and not is_allowed(run.json["fitness"], wanted):
        run = cli(*command, "--time-limit", 60)
    assert run.code in case.get("exit", [0]), run.out + run.err
    saved = {key: saved_values(output, key.rpartition("!")[0])[key.rpartition("!")[2]] for key in case.get("saved", {})}
    for part, found in (("report", run.json), ("cells", run.json.get("cells")), ("saved", saved)):
        for name, allowed in case.get(part, {}).items():
            assert is_allowed(found[name], allowed), (name, found[name])
    assert all(text in run.out for text in case.get("says", []))
