"""Small twins of everyday plans, each against SciPy on the same model written by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

import sheetevolve
from sheetevolve.search import routing
from sheetevolve.search.methods.exact.member import Exact
from sheetevolve.search.protocol import Stop
from sheetevolve.solvers import highs
from tests.conftest import NO_HURRY
from tests.solving.test_search_cases import column


def solve(book, **model):
    return sheetevolve.solve(book, time_limit=NO_HURRY, **model)


def test_a_battery_is_a_linear_program_whose_balance_never_ends_below_zero(make_book):
    hours, rng = 150, np.random.default_rng(1)
    load, buy = rng.uniform(-40, 90, hours).round(1), rng.uniform(0.1, 0.4, hours).round(3)
    rows = range(2, hours + 2)
    cells = {f"{x}{row}": value for x, values in (("F", load), ("G", buy)) for row, value in zip(rows, values.tolist())}
    for row in rows:
        cells |= {f"C{row}": f"=C{row - 1}+A{row}*0.93-B{row}/0.93", f"D{row}": f"=F{row}+A{row}-B{row}"}
        cells |= {f"E{row}": f"=MAX(D{row},0)*G{row}-MAX(-D{row},0)*0.05"}
    cells |= {"H1": f"=SUM(E2:E{hours + 1})", "H2": f'=COUNTIF(C2:C{hours + 1},"<0")'}
    limits = [f"C2:C{hours + 1}>=0", f"C2:C{hours + 1}<=120"]
    result = solve(make_book(cells), minimize="H1", real=f"A2:B{hours + 1}=0..50", subject_to=limits)
    same, below = np.eye(hours), np.tri(hours)
    store = np.hstack((below * 0.93, -below / 0.93, 0 * same, 0 * same))
    best = linprog(
        np.concatenate((np.zeros(2 * hours), buy, np.full(hours, -0.05))),
        np.vstack((store, -store)),
        np.repeat([120, 0], hours),
        np.hstack((-same, same, same, -same)),
        load,
        [(0, 50)] * (2 * hours) + [(0, None)] * (2 * hours),
    )
    assert (result.status, result.solver, result.fitness) == ("optimal", "highs", pytest.approx(best.fun))
    assert result.route.switches == 0
    assert min(x.value for x in result.answer.constraints) >= 0


def test_a_balance_may_miss_zero_by_the_rounding_of_all_that_went_into_it(make_book):
    flows = [1e6 / 3, -1e6 / 7, 1e6 / 7 - 1e6 / 3 - 5e-11, *[0] * 147]
    cells = column("B", flows) | {"C1": "=B1+A1"} | {f"C{t}": f"=C{t - 1}+B{t}" for t in range(2, 151)}
    result = solve(make_book(cells | {"A1": 0}), minimize="A1", real="A1=0..1e-20", subject_to="C1:C150>=0")
    assert result.is_feasible


def test_the_least_cover_is_a_row_for_each_period(make_book):
    periods = 60
    cash = 100 + 20 * np.sin(np.arange(periods))
    cells = column("B", cash.tolist()) | {"F1": f"=SUM(A1:A{periods})", "F2": f"=MIN(E1:E{periods})"}
    for t in range(1, periods + 1):
        cells |= {f"A{t}": 10, f"C{t}": f"=C{t - 1}-A{t - 1}" if t > 1 else "=F1", f"E{t}": f"=B{t}/(0.01*C{t}+A{t})"}
    result = solve(make_book(cells), maximize="F1", real=f"A1:A{periods}=0..500", subject_to="F2>=1.3")
    best = linprog(-np.ones(periods), np.eye(periods) + 0.01 * np.tri(periods).T, cash / 1.3)
    assert (result.status, result.solver, result.fitness) == ("optimal", "highs", pytest.approx(-best.fun))


def test_more_set_ups_than_any_cap_are_all_switches(make_book):
    count = 600
    demand, fee = np.arange(count) % 9, 10 + np.arange(count) % 7
    cells = column("B", [f"=IF(A{t + 1}>0,{fee[t]},0)+3*MAX({demand[t]}-A{t + 1},0)" for t in range(count)])
    result = solve(make_book(cells | {"C1": f"=SUM(B1:B{count})"}), minimize="C1", real=f"A1:A{count}=0..20")
    assert (result.status, result.fitness) == ("optimal", pytest.approx(np.minimum(fee, 3 * demand).sum()))


def test_a_kink_that_bends_the_wrong_way_to_no_effect_needs_no_branching(make_book):
    """Charging and discharging at once would only waste power, so the relaxation's answer is the sheet's."""
    prices = [3, 1, 4, 1, 5, 9, 2, 6] * 4
    cells = column("C", prices) | {"D1": "=SUMPRODUCT(A1:A32,C1:C32)"}
    cells |= column("B", [f"={f'B{t - 1}' if t > 1 else 0}+MAX(A{t},0)*0.9-MAX(-A{t},0)/0.9" for t in range(1, 33)])
    result = solve(make_book(cells), minimize="D1", real="A1:A32=-1..1", subject_to=["B1:B32>=0", "B1:B32<=2"])
    store = np.hstack((np.tri(32) * 0.9, -np.tri(32) / 0.9))
    best = linprog(
        np.append(prices, np.negative(prices)), np.vstack((store, -store)), np.repeat([2, 0], 32), bounds=(0, 1)
    )
    assert (result.status, result.fitness) == ("optimal", pytest.approx(best.fun))


def test_the_mean_of_the_worst_scenarios(make_book):
    returns = np.random.default_rng(3).normal(0.02, 0.1, (120, 5)).round(4)
    cells = {f"{x}{t + 2}": value for t, row in enumerate(returns.tolist()) for x, value in zip("ABCDE", row)}
    cells |= {f"F{t}": f"=-SUMPRODUCT(A$1:E$1,A{t}:E{t})" for t in range(2, 122)}
    cells |= {"G1": "=SUMPRODUCT(LARGE(F2:F121,ROW(1:6)))/6", "G2": "=SUM(A1:E1)"}
    result = solve(make_book(cells), minimize="G1", real="A1:E1=0..1", subject_to="G2=1")
    best = linprog(
        np.concatenate((np.zeros(5), [1], np.full(120, 1 / 6))),
        np.hstack((-returns, -np.ones((120, 1)), -np.eye(120))),
        np.zeros(120),
        [np.arange(126) < 5],
        [1],
        [(0, 1)] * 5 + [(None, None)] + [(0, None)] * 120,
    )
    assert (result.status, result.fitness, result.route.switches) == ("optimal", pytest.approx(best.fun), 0)


def test_the_mean_beyond_a_percentile_is_linear_and_ends_with_the_solver(make_book):
    returns = np.random.default_rng(4).normal(2, 9, (60, 5)).round(2)
    cells = {f"{x}{t + 2}": value for t, row in enumerate(returns.tolist()) for x, value in zip("ABCDE", row)}
    cells |= {f"F{t}": f"=SUMPRODUCT(A$1:E$1,A{t}:E{t})" for t in range(2, 62)}
    cells |= {"G1": '=AVERAGEIF(F2:F61,"<="&PERCENTILE(F2:F61,0.1))', "G2": "=SUM(A1:E1)"}
    result = solve(make_book(cells), maximize="G1", integer="A1:E1=0..40", subject_to="G2=40")
    assert (result.solver, result.route.switches, result.conclusion.stop) == ("highs", 0, Stop.RESTATED)


def test_a_solver_that_ends_after_its_deadline_has_its_answer_scored(make_book, monkeypatch):
    solve_in_time = highs.solve

    def solve_late(formulation, request):
        solution = solve_in_time(formulation, replace(request, seconds_left=lambda: NO_HURRY))
        monkeypatch.setattr(Exact, "_seconds_left", lambda self: 0.0)
        return solution

    late = replace(highs.SOLVER, solve=solve_late)
    monkeypatch.setattr("sheetevolve.search.routing.exact_solver_for", lambda formulation: late)
    result = solve(make_book({"B1": "=A1+2*A2"}), maximize="B1", real="A1:A2=0..9")
    assert (result.status, result.fitness) == ("optimal", 27)


def test_a_solver_that_could_not_be_of_use_in_the_time_is_not_started(make_book, monkeypatch):
    book = make_book({"B1": "=SUMPRODUCT(ABS(A1:A12-A2:A13-1))+ABS(A1-3.5)"})
    model = {"minimize": "B1", "integer": "A1:A13=-99..99", "generations": 3}
    assert solve(book, **model).solver == "highs"
    monkeypatch.setattr(routing, "PARAMETERS", routing.PARAMETERS._replace(seconds_a_whole_part=NO_HURRY))
    hurried = solve(book, **model)
    assert hurried.solver is None and "Allow more time" in hurried.obstacles[0].reason
