"""With one of our primitives or functions broken, no run may succeed with a wrong figure, or blame IronCalc."""

import math
import re

import pytest

from sheetevolve.graph.primitives import PRIMITIVES, Op
from sheetevolve.lowering.registry import FUNCTIONS
from sheetevolve.tape.assembly import INSTRUCTIONS
from tests.conftest import saved_values

DATA = {"D1": 1, "D2": 3, "D3": 6, "E1": 2.5, "E2": 4.5, "E3": 8.5, "F1": "a", "F2": "b", "F3": "a", "G1": 1e15}
# Each surrounds the broken part with something on which IronCalc has a defect, though not with these values.
SURROUNDINGS = [
    "({})+A1/7",
    "({})*VLOOKUP(A1,D1:E20,2)",
    'SUMIF(F1:F9,"a",E1:E9)+({})',
    "INT(4.35*100)+INT(A1/2)+IF(G1<0,1,0)+({})",
    "SUMPRODUCT(--ISNUMBER(D1:D9))*({})",
]
BROKEN_PRIMITIVES = [
    (Op.MULTIPLY, Op.ADD, "A1*A2"),
    (Op.DIVIDE, Op.MULTIPLY, "A1/A2"),
    (Op.SUBTRACT, Op.ADD, "(A1-A2)^2"),
    (Op.MAX, Op.MIN, "MAX(A1,A2*1.5)"),
    (Op.LESS, Op.EQUAL, "IF(A1<A2,A2,0)"),
    (Op.INT, Op.ABS, "INT(A1/A2+0.3)"),
    (Op.EXP, Op.TANH, "EXP(A1/A2)"),
    (Op.SQRT, Op.ABS, "SQRT(A1+A2)"),
    (Op.BISECT, Op.FIND, "IFERROR(MATCH(A1+0.5,D1:D3),0)+A2"),
]
BROKEN_FUNCTIONS = [
    ("SUMIF", "AVERAGEIF", 'SUMIF(D1:D3,"<"&A1+3,E1:E3)+A2'),
    ("LARGE", "SMALL", "LARGE(A1:A2,1)"),
    ("ROUNDUP", "ROUNDDOWN", "3*ROUNDUP(A1/3.3,0)+A2"),
    ("VLOOKUP", "HLOOKUP", "VLOOKUP(A1,D1:E3,2)+A2"),
    ("SUM", "MAX", "SUM(A1:A2,F1:F3)"),
    ("MOD", "POWER", "MOD(A1,A2)"),
    ("NPV", "SUM", "NPV(0.1,A1:A2)"),
]


def check_run(cli, make_book, tmp_path, part, surrounding, truth):
    book = make_book(DATA | {"A1": 1, "A2": 2, "B1": "=" + surrounding.format(part), "C1": "=B1*2"})
    output = tmp_path / "solved.xlsx"
    flags = "--maximize", "B1", "--integer", "A1:A2=1..7", "--output", output, "--json"
    run = cli("solve", book, *flags)
    assert not re.search("IronCalc (is unreliable|gets|does not)", run.out + run.err)
    if run.code == 0:
        assert run.json["fitness"] == pytest.approx(truth)
    if output.exists():
        assert saved_values(output)["B1"] in (None, pytest.approx(truth))


@pytest.fixture
def truth(cli, make_book, tmp_path):
    def of(part, surrounding):
        book = make_book(DATA | {"A1": 1, "A2": 2, "B1": "=" + surrounding.format(part)}, file="sound.xlsx")
        report = cli("solve", book, "--maximize", "B1", "--integer", "A1:A2=1..7", "--json").json
        assert (report["status"], report["verdict"]) == ("optimal", "confirmed")
        return report["fitness"]

    return of


@pytest.mark.parametrize("surrounding", SURROUNDINGS)
@pytest.mark.parametrize("where", ["kernel", "kernel and folding"])
@pytest.mark.parametrize(("op", "instead", "part"), BROKEN_PRIMITIVES, ids=lambda x: getattr(x, "name", x))
def test_a_primitive(cli, make_book, tmp_path, monkeypatch, truth, op, instead, part, where, surrounding):
    right = truth(part, surrounding)
    monkeypatch.setitem(INSTRUCTIONS, op, INSTRUCTIONS[instead])
    if where != "kernel":
        monkeypatch.setitem(PRIMITIVES, op, PRIMITIVES[instead])
    check_run(cli, make_book, tmp_path, part, surrounding, right)


@pytest.mark.parametrize("surrounding", SURROUNDINGS)
@pytest.mark.parametrize(("name", "instead", "part"), BROKEN_FUNCTIONS)
def test_a_function(cli, make_book, tmp_path, monkeypatch, truth, name, instead, part, surrounding):
    right = truth(part, surrounding)
    monkeypatch.setitem(FUNCTIONS, name, FUNCTIONS[instead])
    check_run(cli, make_book, tmp_path, part, surrounding, right)


def test_a_dispute_is_reported_without_taking_sides(cli, make_book, monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "SIN", FUNCTIONS["TANH"])
    run = cli("solve", make_book({"A1": 0, "B1": "=SIN(A1)"}), "--minimize", "B1", "--integer", "A1=0..6", "--json")
    assert (run.code, run.json["verdict"], run.json["status"]) == (1, "disagrees", "feasible")
    assert run.json["fitness"] == pytest.approx(math.sin(5)) and run.json["left_for_excel"] == ["Sheet!B1"]
