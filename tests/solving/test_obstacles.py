"""`check` and the result name the solver, and the cell that keeps a model from a proof. The remedy must work."""

import pytest

import sheetevolve

GENES = {"maximize": "B1", "real": "A1:A2=0..9"}


@pytest.mark.parametrize(
    ("formula", "words", "mended"),
    [
        ("=NORM.S.DIST(A1-A2,TRUE)", "no exact solver knows", "=1/(1+EXP(1.7*(A2-A1)))"),
        ("=IF(A1>0,LN(A1),0)*SIN(A2)", "steps around", "=LN(A1+0.001)*SIN(A2)"),
        ("=SIN(A2)+A1-1/(1+EXP(9*A1))", "can pass 1E+19", "=SIN(A2)+A1-1/(1+EXP(A1))"),
        ('=AVERAGEIF(D1:D4,"<="&PERCENTILE(D1:D4,0.4))', "where some tie", "=AVERAGE(SMALL(D1:D4,{1,2}))"),
    ],
)
def test_the_cell_is_named_and_its_remedy_gives_a_proof(make_book, cli, formula, words, mended):
    cells = {"B1": "=C2-A1/50", "C2": "=C1", "D1": "=A1", "D2": "=A2+1", "D3": "=9-A1", "D4": "=7-A2"}
    book = make_book(cells | {"C1": formula})
    [obstacle, *_] = cli("check", book, "--maximize", "B1", "--real", "A1:A2=0..9", "--json").json["obstacles"]
    assert obstacle["cell"] == "Sheet!C1" and words in obstacle["reason"]
    result = sheetevolve.solve(book, generations=60, **GENES)
    assert result.status == "feasible" and result.as_json()["obstacles"][0] == obstacle
    proved = sheetevolve.solve(make_book(cells | {"C1": mended}), **GENES)
    assert (proved.status, proved.obstacles) == ("optimal", [])


def test_a_switch_names_the_cell_that_lacks_a_bound(make_book, cli):
    book = make_book({"B1": "=C1+A1", "C1": "=IF(A2>0,5,0)+ABS(A2-3)"})
    out = cli("check", book, "--minimize", "B1", "--real", "A1=0..1", "--real", "A2=0..").out
    assert "HiGHS" in out and "Give A2 a lower and an upper bound" in " ".join(out.split())


@pytest.mark.parametrize(
    ("formula", "genes", "solver"),
    [
        ("=A1+2*A2", "--real=A1:A2=0..9", "highs"),
        ("=SIN(A1)*A2", "--real=A1:A2=0..9", "scip"),
        ("=SIN(A1)*A2", "--integer=A1:A2=0..9", None),
        ("=SUMPRODUCT(A1:A12,ROW(1:12)^2)", "--order=A1:A12=1..12", None),
    ],
)
def test_the_solver_is_named(make_book, cli, formula, genes, solver):
    arguments = make_book({"B1": formula}), "--maximize", "B1", genes, "--json"
    assert cli("check", *arguments).json["solver"] == cli("solve", *arguments).json["solver"] == solver
