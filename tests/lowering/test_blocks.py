"""A block that is lowered as one gives what its cells give when they are lowered one by one."""

import random
import re

import numpy as np
import pytest

from sheetevolve.errors import CellError
from sheetevolve.formula import blocks
from sheetevolve.graph.nodes import post_order
from sheetevolve.lowering.columns import Evaluation
from sheetevolve.lowering.failures import CircularReference
from sheetevolve.lowering.inputs import Input
from sheetevolve.workbook.values import agree
from tests.lowering.scratch import cell_at, lower_sheet

FIRST, LAST = 5, 134
INPUTS = [Input(cell_at("A1"), 1, 9, whole=True), Input(cell_at("A2"), -2, 2)]
POINTS = np.array([[3, 0.25], [9, -1.5], [1, 0.0]])
MIXED = [1.5, -2.0, 0.0, None, "pear", "Apple", True, "7", CellError.NA, 4.0]


def sheet(formulas):
    """B holds numbers, C labels, D values of every kind, and E is B plus a gene. In a formula, @ is its row."""
    draw = random.Random(1)
    contents = {"F4": 10.0, "G4": 1.0, "H4": "heading"}
    for row in range(FIRST, LAST + 1):
        contents |= {
            f"B{row}": float(draw.randint(-9, 9)),
            f"C{row}": draw.choice("abc"),
            f"D{row}": draw.choice(MIXED),
        }
        for column, formula in zip("EFGH", ["=B@+$A$2", *formulas]):
            contents[f"{column}{row}"] = re.sub(r"@([-+]\d)?", lambda x, row=row: str(row + int(x[1] or 0)), formula)
    return {address: x for address, x in contents.items() if x is not None}


def both_ways(monkeypatch, contents, outputs):
    """The values, which must be the same; and how many nodes the blocks took."""
    scalars = lower_sheet(contents, INPUTS, outputs)
    ours, in_doubt = Evaluation(scalars)(POINTS)
    monkeypatch.setattr(blocks, "TALL", 10**6)
    expected, _ = Evaluation(lower_sheet(contents, INPUTS, outputs))(POINTS)
    assert not in_doubt.all()
    for found, wanted, doubt in zip(ours, expected, in_doubt):
        assert doubt or [(at, a, b) for at, a, b in zip(outputs, found, wanted) if not agree(a, b)] == []
    return sum(1 for _ in post_order(x.data for x in scalars)) - len(outputs)


AS_ONE = [
    ["=E@*$A$1+B@^2"],
    ["=IF(B@>0,LN(B@)*E@,EXP(E@))"],
    ["=E@/B@"],
    ["=IFERROR(D@*E@,-1)"],
    ['=IF(C@="a",E@,IF(C@="B",D@,""))'],
    ['=IF(ISNUMBER(D@),D@+$A$2,IF(ISBLANK(D@),"none",IFNA(D@,$A$1)))'],
    ["=ERROR.TYPE(D@/B@*$A$1)"],
    ["=E@-E@-1+E@+2"],
    ["=SUM(B@:E@)+AVERAGE(E@-3:E@)"],
    ["=SUM(E$5:E@)"],
    ["=MAX(E$4:E@)-MIN(B$5:C@,$A$1)"],
    ["=AVERAGE(E$5:E@)+COUNT(D$5:D@)+COUNTA(D$1:D@)+SUMSQ(E$5:E@)"],
    ["=E@/SUM(E:E)+STDEV($E$5:$E$134)"],
    ["=ROW()*$A$2+ROW(B@-2)+ROW($B$9)"],
    ["=$B$5:$B$134*$A$2"],
    ['=COUNTIF(B@:E@,">0")*$A$2'],
    ["=INDEX(B@:E@,1+3*($A$1>3))"],
    ["=CHOOSE(1+MOD(B@,3),E@,$A$1,C@)"],
    ["=F@-1*0.5+E@"],
    ["=MAX(0,F@-1+G@-1-E@)", "=IF(F@<$A$1,9,0)", '=IF(G@>0,"order",F@)'],
    ["=G@-2+$A$1", "=F@*$A$2/3"],
    ["=E@+SUM(F$4:F@-1)/100"],
]
ANY_WAY = [
    ["=INDEX($E$5:$E$134,MATCH(B@,$B$5:$B$134,0))"],
    ["=VLOOKUP(C@,$C$5:$E$134,3,FALSE)+MATCH($A$1,$B$5:$B$134,0)"],
    ["=F@+1*0.9+E@"],
    ["=SUM(E@:E$134)"],
    ["=SUMIF(C$5:C@,C@,E$5:E@)+COUNTIF($B$5:$B$134,B@)"],
    ["=ROWS(B$5:B@)*$A$2+COLUMNS(B$5:C@)"],
    ["=INDEX(E$5:E@,ROWS(E$5:E@))"],
    ["=SUBTOTAL(9,E@-1:E@)+STDEVP(E$5:E@)"],
    ['=IF(E@>0,"up",F@-1)'],
    ["=SUMPRODUCT(($B$5:$B$134=B@)*$E$5:$E$134)"],
    ["=RANK(E@,$E$5:$E$134)"],
    ["=SUM(INDEX(E:E,5):E@)"],
    ["=NPV(0.1,E$5:E@)+SUMPRODUCT(B$5:B@,E$5:E@)"],
]
TOTALS = [
    "=SUM(E5:E134)+SUMSQ(B:C)*0+1",
    "=SUMSQ(B5:C134,E5:E134)",
    "=AVERAGE(E:E)+MAX(B5:C134)-MIN(E1:E200)+VAR(E5:E134)",
    "=SUM(D5:D134,A1)",
    "=ERROR.TYPE(SUMPRODUCT(E5:E134/B5:B134))+ERROR.TYPE(SUM(D5:E134))",
    "=COUNT(D:D)+COUNTA(B5:E134)*A2",
    "=SUMPRODUCT(B5:B134,E5:E134)+SUMXMY2(E5:E134,B5:B134)",
    '=SUMPRODUCT((C5:C134="a")*ABS(E5:E134-A1)^2)',
    "=SUMPRODUCT(LEN(B5:B134&C5:C134))*A1",
    "=SUMPRODUCT(E5:E134/COUNTIF(B5:B134,B5:B134))",
    "=SUMPRODUCT(--ISNUMBER(D:D))*A2",
]


def filled_cells(formulas):
    return [f"{column}{row}" for column in "FGH"[: len(formulas)] for row in range(FIRST, LAST + 1)]


@pytest.mark.parametrize("formulas", AS_ONE, ids=str)
def test_these_are_built_once_for_all_rows(monkeypatch, formulas):
    assert both_ways(monkeypatch, sheet(formulas), filled_cells(formulas)) < LAST


@pytest.mark.parametrize("formulas", ANY_WAY, ids=str)
def test_these_may_need_each_row(monkeypatch, formulas):
    both_ways(monkeypatch, sheet(formulas), filled_cells(formulas))


@pytest.mark.parametrize("formula", TOTALS)
def test_totals_of_tall_ranges(monkeypatch, formula):
    both_ways(monkeypatch, sheet([]) | {"J1": formula}, ["J1"])


def test_a_cell_that_breaks_a_block_keeps_its_own_formula(monkeypatch):
    formulas = ["=G@-1+E@", "=F@*0.9"]
    both_ways(monkeypatch, sheet(formulas) | {"G6": "=F6+100", "F130": "=A1"}, filled_cells(formulas))


def test_a_block_that_reads_its_own_row_is_circular():
    with pytest.raises(CircularReference, match=r"Sheet1!.5"):
        lower_sheet(sheet(["=G@+E@", "=F@*0.9"]), INPUTS, ["G5"])


def test_check_prints_a_small_models_tape(cli, make_book):
    book = make_book({"A1": 1, "B1": "=EXP(A1)*3+2"})
    run = cli("check", book, "--minimize", "B1", "--real", "A1=0..1", "--show-tape")
    assert [line.partition(" = ")[2][:4] for line in run.out.splitlines()][:2] == ["A1", "EXP("]
    assert run.out.splitlines()[-1].startswith("B1 = r")
