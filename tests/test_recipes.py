"""Each sheet of RECIPES.xlsx solves from its stored model, to an answer that is found here in another way."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.stats import norm

import sheetevolve
from tests.conftest import NO_HURRY, ROOT, saved_values
from workbooks import recipes

BOOK = ROOT / "workbooks" / "RECIPES.xlsx"


def solved(sheet):
    result = sheetevolve.solve(BOOK, sheet, time_limit=NO_HURRY)
    assert result.succeeded and result.evaluator == "mirror"
    return result


def test_van_routes():
    def round_trip(stops):
        paths = ([0, *order, 0] for order in itertools.permutations(stops))
        return min(sum(math.dist(places[a][:2], places[b][:2]) for a, b in itertools.pairwise(x)) for x in paths)

    places = recipes.PLACES
    groups = (group for size in range(6) for group in itertools.combinations(range(1, 9), size))
    lengths = {group: round_trip(group) for group in groups if sum(places[i][2] for i in group) <= 13}
    vans = (
        [tuple(i for i, x in enumerate(choice, 1) if x == van) for van in range(3)]
        for choice in itertools.product(range(3), repeat=8)
    )
    best = min(sum(lengths.get(group, math.inf) for group in choice) for choice in vans)
    assert solved("Van Routes").fitness == pytest.approx(best)


def test_roster():
    """No roster can cost less than giving the shifts to the cheapest nurses first."""
    cheapest = np.repeat(recipes.RATES, 5)[: np.sum(recipes.NEEDED)].sum()
    result = solved("Roster")
    assert (result.status, result.fitness) == ("optimal", cheapest)


def test_job_shop():
    states = {((0,) * 4, (0,) * 4, (0,) * 4)}
    for _ in range(12):
        earlier, states = states, set()
        for (done, jobs, machines), job in itertools.product(earlier, range(4)):
            for machine, hours in recipes.STEPS[job][done[job] : done[job] + 1]:
                end = max(jobs[job], machines[machine]) + hours
                changes = (done, job, done[job] + 1), (jobs, job, end), (machines, machine, end)
                states.add(tuple((*x[:i], value, *x[i + 1 :]) for x, i, value in changes))
    assert solved("Job Shop").fitness == min(max(jobs) for _, jobs, _ in states)


def test_shared_crews():
    """Some order of the tasks, each started as early as it can be, gives the best schedule."""

    def shortest(ends, free):
        found = [] if len(ends) < len(recipes.TASKS) else [max(ends.values())]
        for number, (_, days, builders, fitters, *earlier) in enumerate(recipes.TASKS, 1):
            if number not in ends and ends.keys() >= {*earlier}:
                starts = itertools.count(max([0, *map(ends.get, earlier)]))
                start = next(x for x in starts if (free[x : x + days] >= (builders, fitters)).all())
                left = free.copy()
                left[start : start + days] -= builders, fitters
                found.append(shortest(ends | {number: start + days}, left))
        return min(found)

    result = solved("Shared Crews")
    assert (result.status, result.fitness) == ("optimal", shortest({}, np.tile(recipes.CREWS, (40, 1))))


def test_lot_sizes():
    """By dynamic programming over the stock, which moves in tens as the demands do."""
    costs = {0: 0.0}
    for demand in recipes.DEMAND:
        earlier, costs = costs, {}
        for (stock, cost), made in itertools.product(earlier.items(), range(0, 351, 10)):
            if (left := stock + made - demand) >= 0:
                costs[left] = min(costs.get(left, math.inf), cost + 300 * (made > 0) + 0.8 * left)
    result = solved("Lot Sizes")
    assert (result.status, result.fitness) == ("optimal", pytest.approx(costs[0]))


def test_few_holdings():
    def least_risk(held):
        gain, beta, own = recipes.ASSETS[list(held)].T
        rules = {"type": "eq", "fun": lambda w: w.sum() - 1}, {"type": "ineq", "fun": lambda w: w @ gain - 0.09}
        found = minimize(
            lambda w: np.hypot(0.15 * w @ beta, np.linalg.norm(w * own)),
            np.full(4, 0.25),
            bounds=[(0, 1)] * 4,
            constraints=rules,
            tol=1e-10,
        )
        return found.fun if found.success else math.inf

    possible = (x for x in itertools.combinations(range(12), 4) if recipes.ASSETS[list(x), 0].max() >= 0.09)
    assert solved("Few Holdings").fitness == pytest.approx(min(map(least_risk, possible)), rel=1e-5)


def test_uncertain_order():
    result, order = solved("Uncertain Order"), norm.ppf(7 / 11, 800, 150)
    assert result.cells["Uncertain Order!B11"] == pytest.approx(order, rel=0.01)
    assert result.fitness == pytest.approx(
        7 * 800 - 11 * 150 * norm.pdf(norm.ppf(7 / 11)), abs=0.1 + 4 * result.standard_error
    )
    assert result.status == "feasible"


def test_debt_sizing_and_libreoffice_iterates_to_our_figures(tmp_path, libreoffice):
    def first_cover(debt):
        # closing = debt - due - (900 - interest - due) / 2, and interest = 0.035 * (debt + closing)
        interest = 0.035 * (2 * debt - debt / 12 - 450) / (1 - 0.0175)
        return 900 / (interest + debt / 6)

    result = solved("Debt Sizing")
    assert result.fitness == pytest.approx(brentq(lambda debt: first_cover(debt) - 1.3, 1000, 9000), rel=1e-8)
    path = result.save(tmp_path / "debt.xlsx")
    ours, theirs = (saved_values(x, "Debt Sizing") for x in (path, libreoffice(path)[0]))
    assert [theirs[f"{x}16"] for x in "BCD"] == pytest.approx([ours[f"{x}16"] for x in "BCD"], abs=0.01)
