"""Each reduction, on seeded models that need it, against every point of a grid. Only the exact solver can prove one."""

import importlib
import pkgutil
import random
from dataclasses import replace

import numpy as np
import pytest

import sheetevolve
from sheetevolve.formulation import reducing, reductions
from sheetevolve.formulation.definitions import Peak
from sheetevolve.search import portfolio
from sheetevolve.search.methods import enumeration
from sheetevolve.search.methods.evolution.islands import Evolution
from sheetevolve.search.methods.exact.member import Exact
from sheetevolve.search.protocol import Stop
from sheetevolve.solvers import choosing, cp_sat, highs
from tests.conftest import NO_HURRY

MODELS = {
    "big_m": [("IF({a}>0,{n},0)+{b}", "{c}"), ("{a}+IF({b}>={n},{c},-{n})", "{d}")],
    "choices": [("IF({a}>{n},{b},{c})", "{d}"), ("{a}", "IF(AND({b}>0,{c}<=2),{d},{n})")],
    "each_item": [
        ("{a}", "MAX({b},{c},{d})"),
        ("{a}", "IF(AND({b}<=4,{c}>=-3,{d}<6),0,9)"),
        ("{a}", "-MIN({b},{c})"),
        ("{a}", '{limit}+COUNTIF(C1:C3,">4")'),
    ],
    "flags": [("({a}>{n})*{n}-({b}<={c})*2+{d}", "{c}"), ("{a}", "SIGN({b})+({c}={n})+{d}")],
    "floors": [("INT({a}/2)*3-{b}", "{c}"), ("ROUNDUP({a},0)+MOD({b},3)", "{c}")],
    "greatest": [("MAX({a},{b},{c})-2*MIN({b},{d})", "{d}"), ("ABS({a})-ABS({b})", "MIN({c},{d})")],
    "patterns": [("{a}-9*A4-9*A5", "IF(A4>0,IF(A5>0,2,1),0)+{limit}-1"), ("{a}+5*A5-7*A4", "A4*(1-A5)+{limit}")],
    "penalties": [("{a}", "{b}"), ("MAX({a},{b})", "ABS({c})")],
    "percentile_means": [
        ('AVERAGEIF(C1:C6,"<="&PERCENTILE(C1:C6,0.3))', "{a}"),
        ('SUMIF(C1:C6,">"&SMALL(C1:C6,4))', "{a}"),
    ],
    "piecewise": [
        ("MAX({a},0)*{n}-MAX(-({a}),0)*2+{b}", "{c}"),
        ("IF({a}<=1,2*({a}),IF({a}<3,5+{n}*({a}-1),20-({a})))+{b}", "{c}"),
        ("VLOOKUP({a},{{-99,5;-1,3;2.5,1}},2)*({a})+{b}", "{c}"),
        ("MIN(MAX({a},0),{n})*3+({a}>={n})+{b}", "{c}"),
    ],
    "products": [("A4*({a})+{b}", "{c}"), ("(1-2*A4)*({a})", "A4*({b})+{c}")],
    "ranks": [("SMALL(C1:C6,3)+{a}", "{b}"), ("{a}", "MEDIAN(C1:C6)")],
    "ratios": [
        ("{a}", "5*({b})/(A1+A2+{n}+7)"),
        ("{a}", "IFERROR(9*A5/(A5+A4+ABS(A1)+ABS(A2)),0)"),
        ("{a}", "({b})/(A3-3-{n})"),
    ],
    "roots": [("SQRT(({a})^2+({b})^2+{n})", "{c}")],
    "tables": [
        ("CHOOSE(1+A4,{a},{b})+INDEX(C1:C6,4+INT(A1*0.6))", "{c}"),
        ("MOD(A4+{n},2)*3+GCD(A4+2,{n})+{a}", "{b}"),
    ],
    "tail_sums": [("SUM(LARGE(C1:C6,{{1,2,3}}))", "{a}"), ("AVERAGE(SMALL(C1:C6,{{1,2}}))+{a}", "{b}")],
    "tails": [("SUM(SMALL(C1:C6,{{1,2,3,4}}))", "{a}"), ("{a}", "AVERAGE(LARGE(C1:C6,{{1,2}}))")],
    "tight_bounds": [("IF({a}>0,{n},0)-IF(A2>=2,9,0)", "MAX(1.1*A2-2.2,A1-1)+{limit}")],
}
"""For each reduction, a fitness and a constraint's cell. The letters stand for random linear formulas."""
TWISTS = {
    "none": "",
    "a threshold on a bound": "+IF(0.7*A1>=2.1,{bonus},0)",
    "weights that cancel": "+12.3*A3-8.2*A3-4.1*A3",
    "a curve that passes 1e20": "+0.1/(1+EXP(20*A2))+{bonus}*EXP(-9*(A2-3)^2)",
}
SEEDS = 8
FOR_TASKS = {"resources", "peaks"}
"""These need a table of periods, so they have a test of their own."""
NEVER_PROVED = {"percentile_means"}
"""Ties can change how many cells these take, so a solver's bound does not hold for the sheet."""


@pytest.fixture(autouse=True)
def only_the_solver_proves(monkeypatch):
    monkeypatch.setattr(portfolio, "OPENERS", [Exact])
    monkeypatch.setattr(portfolio, "SEARCHERS", [Evolution])
    monkeypatch.setattr(enumeration, "PARAMETERS", replace(enumeration.PARAMETERS, most_tried=0))


def linear(draw):
    terms = [f"{draw.choice([-2, -1, -0.5, 1, 1.5, 2])}*A{row}" for row in draw.sample([1, 2, 3], 2)]
    return f"({'+'.join(terms)}+{draw.randint(-2, 2)})"


def solve_and_check(make_book, name, seed, is_whole=False):
    """Gives whether the model was proved, and whether it had a curve that no solver can see all of."""
    draw, twist = random.Random(f"{name} {seed}"), [*TWISTS][seed % len(TWISTS)]
    sign, is_whole, limit = draw.choice([1, -1]), draw.random() < 0.4 or is_whole, draw.randint(1, 4)
    sign = 1 if name == "roots" else sign
    parts = {letter: linear(draw) for letter in "abcd"} | {"n": draw.randint(2, 5), "limit": limit, "bonus": -30 * sign}
    fitness, load = MODELS[name][(seed + seed // len(TWISTS)) % len(MODELS[name])]
    cells = {"B1": "=" + (fitness + TWISTS[twist]).format(**parts), "B2": "=" + load.format(**parts)}
    book = make_book(cells | {f"C{row}": f"={linear(draw)}+{row}/64" for row in range(1, 7)})
    line = np.linspace(-3, 3, 7 if is_whole else 25)
    grid = np.array(np.meshgrid(line, line, line, [0, 1], [0, 1])).reshape(5, -1).T.copy()
    values, loads = sheetevolve.compile_mirror(book, inputs=["A1:A5"], outputs=["B1:B2"])(grid).T
    is_soft = name == "penalties"
    costs = (sign * values)[np.isfinite(values) & (loads <= limit + 1e-14)]
    result = sheetevolve.solve(
        book,
        **{"minimize" if sign > 0 else "maximize": "B1", "integer" if is_whole else "real": "A1:A3=-3..3"},
        binary="A4:A5",
        **{"prefer" if is_soft else "subject_to": f"B2<={limit}" + ";high" * is_soft},
        generations=150,
        time_limit=NO_HURRY,
    )
    context = cells, is_whole, result.stop_reason
    if result.conclusion.stop is Stop.PROVED_INFEASIBLE:
        assert not len(costs), context
    if result.status == "optimal" and len(costs):
        assert sign * result.fitness <= costs.min() + 1e-5 * abs(costs.min()) + 1e-8, context
        assert is_soft or not is_whole or sign * result.fitness == pytest.approx(costs.min(), abs=1e-8), context
    if result.conclusion.gap is not None and len(costs):
        assert costs.min() >= sign * result.fitness - result.conclusion.gap * abs(result.fitness) - 1e-6, context
    if name in NEVER_PROVED and "curve" not in twist:
        assert sign * result.fitness <= costs.min() + 0.05 * np.ptp(costs), context
        assert "tie" in result.obstacles[0].reason
    return result.conclusion.stop.is_proof, "curve" in twist


def test_every_reduction_has_its_models():
    assert {module.name for module in pkgutil.iter_modules(reductions.__path__)} == MODELS.keys() | FOR_TASKS


@pytest.mark.parametrize("name", MODELS)
def test_against_brute_force(make_book, monkeypatch, name):
    own, changes = importlib.import_module(f"{reductions.__name__}.{name}").REDUCTION, []

    def watched(formulation):
        changes.append((result := own.apply(formulation)) != formulation)
        return result

    every = [replace(x, apply=watched) if x is own else x for x in reducing.reductions()]
    monkeypatch.setattr(reducing, "reductions", lambda: every)
    outcomes = [solve_and_check(make_book, name, seed) for seed in range(SEEDS)]
    assert sum(changes) >= 2
    proofs = [is_proved for is_proved, has_curve in outcomes if not has_curve]
    assert (len(proofs), sum(proofs)) == (6, 0 if name in NEVER_PROVED else 6)


@pytest.mark.parametrize("name", sorted(MODELS.keys() - NEVER_PROVED - {"roots"}))
def test_cp_sat_against_brute_force(make_book, monkeypatch, name):
    """It is given every model that it can take, and not only those that suit it. Roots are curves, which it cannot."""
    monkeypatch.setattr("sheetevolve.solvers.choosing._declared", with_eager_cp_sat(choosing._declared))
    for seed in (0, 1, 4, 5):
        assert solve_and_check(make_book, name, seed, is_whole=True)[0]


def with_eager_cp_sat(declared):
    return lambda name: [replace(x, suits=cp_sat.can_take) if x is cp_sat.SOLVER else x for x in declared(name)]


@pytest.mark.parametrize("solver", [cp_sat.SOLVER, highs.SOLVER], ids=lambda solver: solver.name)
@pytest.mark.parametrize("seed", range(6))
def test_a_shared_resource_against_brute_force(make_book, monkeypatch, solver, seed):
    """The capacity differs by day, and the calendar may end before the tasks do. The goal may be the peak itself."""
    draw, days = random.Random(seed), 7 + seed
    cells = {f"{x}{row}": draw.randint(2, 4) for row in range(1, 5) for x in "BC"}
    cells |= {f"D{row}": f"=A{row}+B{row}" for row in range(1, 5)}
    for day in range(1, days + 1):
        cells[f"F{day}"] = f'=SUMIFS(C1:C4,A1:A4,"<={day}",D1:D4,">{day}")+{draw.choice([0, 0, 1])}'
    cells |= {"G1": f"=MAX(F1:F{days})", "G2": "=MAX(D1:D4)+A1/8" if seed % 2 else "=G1+SUM(A1:A4)/16"}
    book, limit = make_book(cells), 7 if seed % 2 else 99
    grid = np.indices([8] * 4, float).reshape(4, -1).T.copy()
    peaks, costs = sheetevolve.compile_mirror(book, inputs=["A1:A4"], outputs=["G1:G2"])(grid).T
    kinds = []
    monkeypatch.setattr("sheetevolve.search.routing.exact_solver_for", lambda x: kinds.extend(x.kinds) or solver)
    result = sheetevolve.solve(
        book, minimize="G2", integer="A1:A4=0..7", subject_to=f"F1:F{days}<={limit}", time_limit=NO_HURRY
    )
    assert Peak in kinds
    assert (result.status, result.fitness) == ("optimal", pytest.approx(costs[peaks <= limit].min()))


def test_nothing_is_proved_with_the_solver_switched_off(make_book, monkeypatch):
    monkeypatch.setattr("sheetevolve.search.routing.exact_solver_for", lambda formulation: None)
    assert not any(solve_and_check(make_book, name, seed=0)[0] for name in ("flags", "greatest", "ratios"))
