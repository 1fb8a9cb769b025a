"""Every `optimal` and every proof of infeasibility, on small random models, against all candidates or a fine grid."""

import random
from dataclasses import replace

import numpy as np
import pyscipopt
import pytest

import sheetevolve
from sheetevolve.engines.ironcalc import Recalculation
from sheetevolve.errors import CellError
from sheetevolve.search.methods import enumeration
from sheetevolve.search.protocol import Stop
from tests.conftest import NO_HURRY

FORMS = [
    "({a})+({b})",
    "({a})-2*({b})",
    "({a})*({b})",
    "({a})^2/4",
    "({a})/(1+({b})^2)",
    "MAX({a},{b})",
    "ABS({a})",
    "IF({a}>{b},{a},3-({b}))",
    "IF({a}>0,LN({a}),{b})",
    "IFERROR(SQRT({a}),-2)",
    "SQRT({a})",
    "EXP(({a})/9)",
    "SIN({a})",
    "({a})^(1/3)",
    "CHOOSE(1+MOD(A3,3),{a},{b},1)",
    "COUNTIF(A3:A4,2)*({a})",
]
REAL, WHOLE = "A1:A2=-3..3", "A3:A4=0..4"


def formula(draw, depth, cells):
    if depth == 0:
        return draw.choice([*cells, *cells, str(draw.randint(1, 4))])
    return draw.choice(FORMS).format(a=formula(draw, depth - 1, cells), b=formula(draw, depth - 1, cells))


def is_proved_rightly(make_book, seed):
    draw, is_whole = random.Random(seed), seed % 3 == 0
    cells, limit = ["A1", "A2", "A3", "A4"], draw.randint(-4, 4)
    book = make_book({"B1": f"={formula(draw, 2, cells)}+A1/7-A4/5", "B2": f"={formula(draw, 2, cells)}+A2/3"})
    line = np.linspace(-3, 3, 7 if is_whole else 121)
    grid = np.array(np.meshgrid(line, line, range(5), range(5))).reshape(4, -1).T.copy()
    fitness, load = sheetevolve.compile_mirror(book, inputs=["A1:A4"], outputs=["B1:B2"])(grid).T
    feasible = fitness[np.isfinite(fitness) & (load <= limit)]
    genes = {"integer": [REAL, WHOLE]} if is_whole else {"real": REAL, "integer": WHOLE}
    result = sheetevolve.solve(
        book, minimize="B1", subject_to=f"B2<={limit}", generations=100, time_limit=NO_HURRY, **genes
    )
    if result.status == "optimal" and len(feasible):
        assert result.fitness <= feasible.min() + 1e-5 * abs(feasible.min()) + 1e-8
    if result.conclusion.stop is Stop.PROVED_INFEASIBLE:
        assert not len(feasible)
    if result.conclusion.gap is not None and len(feasible):
        assert feasible.min() >= result.fitness - result.conclusion.gap * abs(result.fitness) - 1e-6
    return result.conclusion.stop.is_proof


def test_a_proof_holds_on_a_grid(make_book, monkeypatch):
    monkeypatch.setattr(enumeration, "PARAMETERS", replace(enumeration.PARAMETERS, most_tried=0))
    assert sum(is_proved_rightly(make_book, seed) for seed in range(40)) >= 20


def test_a_curved_model_with_whole_genes_is_proved(make_book):
    book = make_book({"B1": "=(A1-2.4)^2+A2*A3+10/(1+A3)", "B2": "=A1*A3+A2"})
    result = sheetevolve.solve(book, minimize="B1", real="A1:A2=0..4", integer="A3=0..9", subject_to="B2>=9")
    assert (result.status, result.fitness) == ("optimal", pytest.approx(1))


def test_a_solver_that_breaks_down_is_noted_and_does_not_cost_the_run(make_book, monkeypatch):
    class Failing(pyscipopt.Model):
        def optimizeNogil(self):
            raise Exception("SCIP: error in LP solver!")

    monkeypatch.setattr(pyscipopt, "Model", Failing)
    result = sheetevolve.solve(make_book({"B1": "=A1^4-3*A1*A2+A2^4"}), minimize="B1", real="A1:A2=-4..4")
    assert (result.status, result.fitness) == ("feasible", pytest.approx(-1.125))
    assert any("error in LP solver" in note for note in result.notes)


def test_a_bug_of_ours_in_an_adapter_is_not_hidden(make_book, monkeypatch):
    monkeypatch.setattr("sheetevolve.solvers.scip._Writer", None)
    with pytest.raises(TypeError):
        sheetevolve.solve(make_book({"B1": "=A1^4-3*A1*A2+A2^4"}), minimize="B1", real="A1:A2=-4..4")


def test_a_trial_that_we_could_not_score_voids_a_proof(make_book, monkeypatch):
    def solved(book):
        return sheetevolve.solve(book, minimize="B1", integer="A1=1..5", evaluator="recalc")

    book = make_book({"A1": 1, "B1": "=1/(A1-3)"})
    assert solved(book).status == "optimal"  # Excel too shows an error at 3
    calculate = Recalculation.calculate

    def without_five(sheet, inputs, outputs):
        inputs = [*inputs]
        return [CellError.UNKNOWN] if inputs[0][1] == 5 else calculate(sheet, inputs, outputs)

    monkeypatch.setattr(Recalculation, "calculate", without_five)
    monkeypatch.setattr("sheetevolve.solving.choosing.same_outputs", lambda *_: True)
    assert (solved(book).status, solved(book).conclusion.stop) == ("feasible", Stop.SOME_UNSCORED)


def shop(draw):
    cells = {f"{column}{row}": draw.randint(1, 30) for column in "FG" for row in range(2, 14)}
    for row in range(2, 14):
        cells |= {f"B{row}": f"=B{row - 1}+INDEX(F$2:F$13,A{row})"}
        cells |= {f"C{row}": f"=MAX(C{row - 1},B{row})+INDEX(G$2:G$13,A{row})"}
    return cells | {"E1": "=SUM(C2:C13)"}, {"order": "A2:A13=1..12"}


def design(draw):
    cells = {"E1": "=A1*A2+SIN(3*A1)*A3+(A2-1)^2", "E2": "=A1^2+A3"}
    return cells, {"real": "A1:A2=-2..2", "integer": "A3=0..5", "subject_to": "E2<=4.5"}


@pytest.mark.parametrize("model", [shop, design])
def test_one_seed_gives_one_answer_on_any_number_of_threads(make_book, model):
    cells, genes = model(random.Random(3))
    one, two = (sheetevolve.solve(make_book(cells), minimize="E1", threads=n, **genes) for n in (1, 2))
    assert one.conclusion.stop is not Stop.TIME_LIMIT
    assert one.cells == two.cells


def test_one_process_can_solve_more_curved_models_than_scip_has_room_for_threads(make_book):
    book = make_book({"A1": 1, "A2": 1, "B1": "=EXP(A1/5)*A2"})
    runs = [
        sheetevolve.solve(book, minimize="B1", real="A1:A2=0.5..6", subject_to="A1*A2^3=4", threads=1)
        for _ in range(70)
    ]
    assert {run.status for run in runs} == {"optimal"}
