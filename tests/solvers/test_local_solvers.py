"""Ipopt and sparse least squares, on models with too many cells for differences. The answers are known exactly."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import brentq, lsq_linear

import sheetevolve
from sheetevolve.search import portfolio
from sheetevolve.search.methods.descent import Descent
from tests.conftest import NO_HURRY
from tests.solving.test_search_cases import column

COUNT = 240
CELLS = f"A1:A{COUNT}"
WEIGHTS = 1 + np.arange(COUNT) % 11


def solve(make_book, formula, more=(), **model):
    """B1 is filled down from `formula`, beside the weights in C. D1 is their sum, and D2 that of the genes."""
    cells = column("B", [formula.format(t=t) for t in range(1, COUNT + 1)]) | column("C", WEIGHTS.tolist())
    cells |= column("A", [1] * COUNT) | {"D1": f"=SUM(B1:B{COUNT})", "D2": f"=SUM({CELLS})"} | dict(more)
    return sheetevolve.solve(make_book(cells), time_limit=NO_HURRY, **model)


@pytest.mark.parametrize("unit", [1e-7, 1, 1e8])
def test_a_convex_model_is_proved_in_any_units(make_book, unit):
    model = {"maximize": "D1", "real": f"{CELLS}=0..{1000 * unit}", "subject_to": f"D2<={900 * unit}"}
    result = solve(make_book, "=C{t}*SQRT(A{t})", **model)
    assert (result.status, result.solver) == ("optimal", "ipopt")
    assert result.fitness == pytest.approx(np.sqrt(900 * unit * (WEIGHTS @ WEIGHTS)))


def test_a_kink_beside_a_curve_becomes_rows_and_bounds_are_reached_exactly(make_book):
    result = solve(make_book, "=(A{t}-C{t})^2+6*ABS(A{t}-2)", minimize="D1", real=f"{CELLS}=0..7")
    best = np.clip(2 + np.sign(WEIGHTS - 2) * np.maximum(np.abs(WEIGHTS - 2) - 3, 0), 0, 7)
    assert (result.status, result.solver) == ("optimal", "ipopt")
    assert [*result.cells.values()] == pytest.approx(best, abs=1e-3)
    assert result.cells["Sheet!A11"] == 7


def test_a_covariance_form_is_seen_to_be_convex(make_book):
    more = {"D3": f"=SQRT(D1+SUMPRODUCT(A1:A{COUNT - 1},A2:A{COUNT}))"}
    result = solve(make_book, "=(1+C{t})*A{t}^2", more, minimize="D3", real=f"{CELLS}=-9..9", subject_to="D2=1")
    form = np.diag(1.0 + WEIGHTS) + (np.eye(COUNT, k=1) + np.eye(COUNT, k=-1)) / 2
    assert (result.status, result.fitness) == ("optimal", pytest.approx(np.linalg.inv(form).sum() ** -0.5))


def test_a_form_that_bends_both_ways_is_not(make_book):
    more = {"D3": f"=D1+9*SUMPRODUCT(A1:A{COUNT - 1},A2:A{COUNT})"}
    assert not solve(
        make_book, "=C{t}*A{t}^2", more, minimize="D3", real=f"{CELLS}=-1..1", generations=1
    ).route.is_convex


def test_a_function_that_casadi_lacks_keeps_differences(make_book):
    result = solve(make_book, "=GAMMALN(A{t})", minimize="D1", real=f"{CELLS}=0.2..9", generations=6)
    assert (result.solver, result.obstacles[0].cell.address) == ("ipopt", "B1")
    assert [*result.cells.values()] == pytest.approx([1.461632145] * COUNT, rel=1e-4)


def test_a_test_keeps_its_outcome_while_the_reals_move(make_book, monkeypatch):
    monkeypatch.setattr(portfolio, "OPENERS", [Descent])
    result = solve(
        make_book,
        "=(A{t}-3)^2+IF(A{t}>2,C{t}+1,0)",
        {"D1": f"=SUM(B1:B{COUNT})+D2^2/1E+5"},
        minimize="D1",
        real=f"{CELLS}=0..9",
        generations=5,
    )
    assert result.fitness == pytest.approx(COUNT + (2 * COUNT) ** 2 / 1e5)


def test_a_long_recurrence_stays_sparse(make_book):
    """Each store reads every earlier cell. By backward induction the best amount is known for each period."""
    more = {f"E{t}": f"=0.9*{f'E{t - 1}' if t > 1 else 0}+A{t}" for t in range(1, COUNT + 1)}
    result = solve(make_book, "=LN(1+E{t})-A{t}", more, maximize="D1", real=f"{CELLS}=0..")
    assert result.status == "optimal"
    assert result.cells["Sheet!A100"] == pytest.approx(
        0.1 * brentq(lambda store: 10 / (1 + store) - 1, 0, 99), rel=1e-4
    )
    assert len(result.route.local._model._program.entry_rows) < 10 * COUNT


def test_sparse_least_squares_with_bounds(make_book):
    more = {f"B{t}": f"=(A{t}-C{t})^2+4*(A{t}-A{t - 1})^2" for t in range(2, COUNT + 1)}
    result = solve(make_book, "=(A{t}-C{t})^2", more, minimize="D1", real=f"{CELLS}=4.5..7")
    matrix = np.vstack((np.eye(COUNT), 2 * np.diff(np.eye(COUNT), axis=0)))
    best = lsq_linear(matrix, np.append(WEIGHTS, np.zeros(COUNT - 1)), (4.5, 7), method="bvls")
    assert (result.status, result.solver, result.fitness) == ("optimal", "least_squares", pytest.approx(2 * best.cost))


def test_equations_that_agree_to_only_eight_digits_hold(make_book):
    book = make_book({"B1": "=A1*A2", "B2": "=A1*A2/3", "B3": "=A1+A2"})
    model = {"minimize": "B3", "real": "A1:A2=0..9", "generations": 200}
    result = sheetevolve.solve(book, subject_to=["B1=1", "B2=0.33333333"], **model)
    assert result.is_feasible and any("millionth" in note for note in result.notes)
    assert not sheetevolve.solve(book, subject_to=["B1=1", "B2=0.3333"], **model).is_feasible


def test_a_model_that_needs_no_solver_imports_none(sample):
    program = (
        f"import sys, sheetevolve; sheetevolve.solve({str(sample)!r}, sheet='Polynom').as_json();"
        "print([name for name in ('highspy', 'pyscipopt', 'casadi', 'scipy.optimize') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
