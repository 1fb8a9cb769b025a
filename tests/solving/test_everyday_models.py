"""Random draws, loops, lists, steps and the other parts of a model that cases/ does not show."""

import openpyxl
import pytest
from scipy import stats

import sheetevolve
from sheetevolve.errors import UserError
from tests.conftest import saved_values

FILLED = {"A1": 1, "A2": 2, "A3": 3, "B1": "=A1*A2", "B2": "=A2+A3", "C1": "=SUMPRODUCT(A1:A3,{1;2;3})"}


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        ("_xll.RiskUniform(2,5)", stats.uniform(2, 3)),
        ('_xll.RiskNormal(10,2,_xll.RiskName("x"))', stats.norm(10, 2)),
        ("_xll.RiskTriang(1,2,6)", stats.triang(0.2, 1, 5)),
        ("_xll.RiskPert(0,2,10)", stats.beta(1.8, 4.2, 0, 10)),
        ("_xll.RiskLognorm(10,2)", stats.lognorm(0.198042, scale=9.805807)),
        ("_xll.RiskDiscrete({1,2,9},{2,5,3})", stats.rv_discrete(values=([1, 2, 9], [0.2, 0.5, 0.3]))),
        ("_xll.RiskBinomial(12,0.3)", stats.binom(12, 0.3)),
        ("_xll.RiskPoisson(4)", stats.poisson(4)),
        ("RANDBETWEEN(3,8)", stats.randint(3, 9)),
        ("SUM(_xlfn.RANDARRAY(2,1,0,1))", stats.triang(0.5, 0, 2)),
    ],
)
def test_each_draw_has_its_mean_and_spread(make_book, draw, law):
    cells = {"B1": "=" + draw, "B2": "=_xll.RiskStdDev(B1)", "B3": "=(A1-B1)^2+(A2-B2)^2"}
    result = sheetevolve.solve(make_book(cells), minimize="B3", real="A1:A2=0..20", generations=5)
    assert [*result.cells.values()] == pytest.approx([law.mean(), law.std()], rel=0.03)


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ({"B1": "=A1*_xll.RiskWeibull(1,2)"}, {}, "Sheet!B1 uses @RISK's RISKWEIBULL"),
        ({}, {"minimize": "B1;p10"}, "none of its cells depends on RAND"),
        ({}, {"minimize": "B1:B2"}, "Sheet!B1 and Sheet!B2 both depend on Sheet!A2"),
        ({}, {"real": None, "group": "A1:A3=F1:F4"}, "The list for Sheet!A1:A3, from F1, has no two"),
        (
            {"E1": 1, "F1": 2, "E2": 2, "F2": 1},
            {"real": None, "order": "A1:A3;precedence E1:F2"},
            r"ring \(Sheet!E., Sheet!E.\)",
        ),
        ({}, {"real": "A1:A3=..9;step 0.5"}, "with a lower bound"),
        ({}, {"set": "B1=3"}, "Sheet!B1 holds a formula, so it cannot be set"),
        ({}, {"drop": "B2<=4"}, 'has no "B2<=4" to drop'),
    ],
)
def test_bad_input_names_the_cells(make_book, cells, settings, message):
    with pytest.raises(UserError, match=message):
        sheetevolve.solve(make_book(FILLED | cells), **{"minimize": "B1", "real": "A1:A3=0..9"} | settings)


def iterating(book):
    book.calculation.iterate = True


def test_a_loop_is_solved_at_its_fixed_point_and_one_that_never_settles_is_named(make_book):
    book = make_book({"A1": 1, "B1": "=A1+B2/4", "B2": "=B1"}, change=iterating)
    result = sheetevolve.solve(book, target="B1=8", real="A1=0..20")
    assert result.cells["Sheet!A1"] == pytest.approx(6)
    assert saved_values(result.save())["B2"] == pytest.approx(8)
    with pytest.raises(UserError, match=r"Sheet!B.* does not settle"):
        sheetevolve.solve(
            make_book({"A1": 1, "B1": "=A1+B2", "B2": "=B1"}, change=iterating), minimize="B1", real="A1=1..2"
        )


def test_every_new_part_is_stored_and_can_be_dropped(make_book):
    cells = FILLED | {"D1": "x", "D2": "y", "E1": "y", "F1": "x", "G1": "=A1*RAND()", "C2": '=C1+(D1="x")+LEN(H1)'}
    flags = {"real": "A1:A3=0.1..2;step 0.25", "order": "D1:D2;precedence E1:F1", "group": 'H1=a,"b,c",7'}
    first = sheetevolve.solve(
        make_book(cells), maximize="C2;p10", subject_to=["G1<=0.9;chance 90%", "OR(A2<=1,A3<=1)"], **flags
    )
    assert [*first.cells.values()] == [0.85, 0.85, 1.85, "y", "x", "b,c"]
    again = sheetevolve.solve(path := first.save())
    assert again.stored.model == first.stored.model
    assert len(sheetevolve.solve(path, drop="OR(A2<=1,A3<=1)", generations=1).answer.constraints) == 1


def test_formulas_are_replaced_only_when_asked(make_book):
    book, model = make_book(FILLED | {"A2": "=A1*2"}), {"minimize": "C1", "real": "A1:A3=1..9"}
    with pytest.raises(UserError, match="--replace-formulas"):
        sheetevolve.solve(book, **model)
    assert (
        openpyxl.load_workbook(sheetevolve.solve(book, replace_formulas=True, **model).save()).active["A2"].value == 1
    )


def test_a_filter_whose_size_evolves_keeps_its_order(make_book):
    cells = {f"B{row}": x for row, x in enumerate((5, 9, 2, 7), 1)} | {
        "C1": "=INDEX(_xlfn._xlws.FILTER(B1:B4,B1:B4>A1),2)"
    }
    mirror = sheetevolve.compile_mirror(make_book(cells), inputs=["A1"], outputs=["C1"])
    assert mirror([[0.0], [6.0]]).ravel().tolist() == [9, 7]
