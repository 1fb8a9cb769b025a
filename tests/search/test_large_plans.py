"""Rosters, projects, packings and shops: each way of laying one out is understood, and each method does its part."""

import itertools
import math
import threading
from dataclasses import replace

import numpy as np
import pytest
from ortools.sat.python import cp_model

import sheetevolve
from benchmarks.discrete import PROBLEMS, packing
from benchmarks.discrete.grid import Grid
from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Count, Peak
from sheetevolve.formulation.folding import Folder
from sheetevolve.formulation.order_costs import Legs
from sheetevolve.formulation.tangent import Values
from sheetevolve.hosts.job import Job
from sheetevolve.search import portfolio
from sheetevolve.search.methods.annealing.pooling import Trips
from sheetevolve.search.methods.dispatch.member import Dispatch
from sheetevolve.search.methods.exact.member import Exact
from sheetevolve.search.methods.neighbourhoods import member as neighbourhoods
from sheetevolve.search.methods.neighbourhoods import short_tapes
from sheetevolve.search.methods.neighbourhoods.member import Neighbourhoods
from sheetevolve.search.methods.neighbourhoods.short_tapes import ShortTapes
from sheetevolve.search.methods.packing.fillings import Fillings
from sheetevolve.search.methods.packing.member import Packing
from sheetevolve.search.methods.packing.shuffling import Shuffle
from sheetevolve.search.protocol import Stop
from sheetevolve.solvers import cp_sat
from sheetevolve.solvers.exact import Request, Status
from sheetevolve.tape.assembly import assemble_flat
from sheetevolve.tape.shortening import Shortener
from tests.conftest import NO_HURRY

SMALL = {"roster": 6, "project": 30, "packing": 40}


def settings_of(case):
    settings = {}
    for flag, value in zip(case.flags[::2], case.flags[1::2]):
        settings.setdefault(flag[2:].replace("-", "_"), []).append(value)
    return settings | {"time_limit": NO_HURRY}


@pytest.fixture
def solve(make_book):
    return lambda case, **more: sheetevolve.solve(make_book(case.cells), **settings_of(case), **more)


@pytest.fixture
def compiled(make_book):
    return lambda case: Job.open(make_book(case.cells), None, settings_of(case)).compiled


@pytest.fixture
def only(monkeypatch):
    """The run has just this member, and ends soon after its last gain."""

    def keep(member):
        monkeypatch.setattr(portfolio, "OPENERS", [])
        monkeypatch.setattr(portfolio, "SEARCHERS", [member])
        brief = portfolio.PARAMETERS._replace(patience=(0.0, 0.0), least_turns=1, stale_turns=1)
        monkeypatch.setattr(portfolio, "PARAMETERS", brief)
        for module in (neighbourhoods, short_tapes):
            monkeypatch.setattr(module, "PARAMETERS", module.PARAMETERS._replace(turn_seconds=0.25))

    return keep


def optimum(write):
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    write(model)
    solver.parameters.num_workers, solver.parameters.linearization_level = 1, 2
    assert solver.solve(model) == cp_model.OPTIMAL
    return solver.objective_value


def by_hand(name):
    return optimum(lambda model: PROBLEMS[name].by_hand(SMALL[name], model))


@pytest.mark.parametrize("layout", [0, 1])
def test_neighbourhoods_alone_find_the_best_roster(solve, only, layout):
    only(Neighbourhoods)
    result = solve(PROBLEMS["roster"].sheet(SMALL["roster"], layout))
    assert result.is_feasible and result.fitness == pytest.approx(by_hand("roster"), rel=0.01)


def test_a_curved_term_in_the_goal_does_not_cost_a_roster_its_neighbourhoods(solve, only):
    only(Neighbourhoods)
    case = PROBLEMS["roster"].sheet(SMALL["roster"], 0)
    nights = case.flags[-1].split("<=")[0]
    result = solve(case._replace(cells=case.cells | {"A1": f"{case.cells['A1']}+STDEV({nights})"}))
    assert result.status == "feasible" and result.fitness == pytest.approx(by_hand("roster"), abs=5)


@pytest.mark.parametrize("layout", [0, 1])
def test_a_project_has_a_resource_for_each_crew_and_is_proved(solve, layout):
    result = solve(PROBLEMS["project"].sheet(SMALL["project"], layout))
    assert (result.status, result.solver, result.fitness) == ("optimal", "cp_sat", by_hand("project"))
    assert sum(isinstance(x, Peak) for x in result.route.final.definitions.values()) == 4


def test_a_total_of_breaches_becomes_the_pairs_that_it_forbids(make_book):
    cells = {f"B{row}": f"=IF(AND(A{row + 1}>0,A{row + 1}<A{row}),1,0)" for row in range(1, 6)}
    book = make_book(cells | {"C1": "=SUM(B1:B5)", "C2": "=SUM(A1:A6)"})
    job = Job.open(book, None, {"maximize": "C2", "integer": "A1:A6=0..3", "subject_to": "C1<=0"})
    assert job.compiled.knowledge.formulation.kinds == {Row, Count}


def with_text_codes(case):
    """Trucks with names, and SUMPRODUCT for SUMIF."""
    cells, (_, trucks) = dict(case.cells), packing.crates(SMALL["packing"])
    grid, rows = Grid(), range(5, SMALL["packing"] + 5)
    for column in range(3, trucks + 3):
        grid.put(
            3, column, f"=SUMPRODUCT(({grid.area(rows, 2)}={grid.put(2, column, f'T{column}')})*{grid.area(rows, 1)})"
        )
    cells |= grid.cells | {grid.at(row, 2): "T3" for row in rows}
    genes = "--group", f"{grid.area(rows, 2)}={grid.area(2, range(3, trucks + 3))}"
    return case._replace(cells=cells, flags=(*case.flags[:2], *genes, *case.flags[4:]))


def with_one_limit(case):
    loads = case.flags[-1].split("<=")[0]
    return case._replace(cells=case.cells | {"B1": f"=MAX({loads})"}, flags=(*case.flags[:-1], "B1<=7500"))


def with_a_charge(case):
    loads = case.flags[-1].split("<=")[0]
    charge = f"+SUMPRODUCT(({loads}>7500)*({loads}-7500))"
    return case._replace(cells=case.cells | {"A1": case.cells["A1"] + charge}, flags=case.flags[:-2])


@pytest.mark.parametrize(
    ("layout", "change"), [(0, None), (1, None), (0, with_text_codes), (0, with_one_limit), (1, with_a_charge)]
)
def test_packing_reaches_the_fewest_trucks_that_the_weight_allows(solve, only, layout, change):
    only(Packing)
    case, (weights, _) = packing.sheet(SMALL["packing"], layout), packing.crates(SMALL["packing"])
    result = solve(change(case) if change else case)
    assert result.is_feasible and result.fitness == math.ceil(sum(weights) / packing.CAPACITY)


def test_packing_where_each_bin_is_opened_by_its_first_item(make_book, only):
    only(Packing)
    grid, count = Grid(), 18
    sizes = np.random.default_rng(1).permuted(np.tile([[50, 30, 20], [45, 28, 27], [40, 35, 25]], (2, 1)).ravel())
    for i, size in enumerate(sizes.tolist(), 1):
        grid.put(i, count + 1, size)
        grid.put(i, count + 2, f"=SUM({grid.area(i, range(1, i + 1))})")
        below = range(i, count + 1)
        grid.put(count + 1, i, f"=SUMPRODUCT({grid.area(below, i)},{grid.area(below, count + 1)})-100*{grid.at(i, i)}")
    cells = grid.cells | {"A21": "=" + "+".join(grid.at(i, i) for i in range(1, count + 1))}
    rules = ["T1:T18=1", "A19:R19<=0"]
    result = sheetevolve.solve(make_book(cells), minimize="A21", binary="A1:R18", subject_to=rules, time_limit=NO_HURRY)
    assert result.is_feasible and result.fitness == 6


def test_the_full_bins_of_two_failed_tries_are_put_together():
    sizes, capacities = np.array([[6.0], [4], [7], [3], [8], [2], [9], [1]]), np.full((4, 1), 10.0)
    fillings = Fillings(sizes, capacities)
    for bins in np.array([[0, 0, 1, 1, 2, 3, 3, 2], [0, 1, 1, 0, 2, 2, 3, 3]]):
        assert fillings.cover(Request(lambda: NO_HURRY))[0] is None
        fillings.add(Shuffle(sizes, bins, np.bincount(bins, sizes[:, 0])[:, None] - capacities, None))
    groups, _ = fillings.cover(Request(lambda: NO_HURRY))
    assert np.bincount(groups, sizes[:, 0]).tolist() == [10] * 4


def shop(operations, is_transposed):
    """Each line is a job's next step. A step has two machines to choose from, each with its own time."""
    grid, (jobs, steps, _, _) = Grid(is_transposed), operations.shape
    lines = range(2, jobs * steps + 2)
    for row, options in zip(lines, operations.reshape(-1, 2, 2).tolist()):
        job, step = grid.put(row, 1, (row - 2) // steps + 1), grid.at(row, 2)
        grid.put(row, 2, f"=({job}-1)*{steps}+COUNTIF({grid.area(range(2, row + 1), 1)},{job})")
        choice, above = f"INDEX({grid.area(lines, 7)},{step})", range(1, row)
        for column, first in ((3, 8), (4, 10)):
            table = (f"INDEX({grid.area(lines, first + k)},{step})" for k in (0, 1))
            grid.put(row, column, f"=IF({choice}=1,{','.join(table)})")
        free = (f"_xlfn.MAXIFS({grid.area(above, 5)},{grid.area(above, x)},{grid.at(row, x)})" for x in (1, 3))
        grid.put(row, 5, f"=MAX({','.join(free)})+{grid.at(row, 4)}")
        for column, value in enumerate([1, options[0][0], options[1][0], options[0][1], options[1][1]], 7):
            grid.put(row, column, value)
    goal = grid.put(1, 12, f"=MAX({grid.area(lines, 5)})")
    return grid.cells, {"minimize": goal, "order": grid.area(lines, 1), "integer": f"{grid.area(lines, 7)}=1..2"}


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_job_shop_that_also_chooses_machines(make_book, only, is_transposed):
    def write(model):
        end, queues = model.new_int_var(0, 999, ""), {}
        for steps in operations.tolist():
            ready = 0
            for options in steps:
                start, is_first = model.new_int_var(0, 999, ""), model.new_bool_var("")
                model.add(start >= ready)
                for (machine, time), is_taken in zip(options, (is_first, ~is_first)):
                    span = model.new_optional_fixed_size_interval_var(start, time, is_taken, "")
                    queues.setdefault(machine, []).append(span)
                ready = start + options[1][1] + is_first * (options[0][1] - options[1][1])
            model.add(end >= ready)
        for queue in queues.values():
            model.add_no_overlap(queue)
        model.minimize(end)

    only(Dispatch)
    rng = np.random.default_rng(2)
    operations = np.stack((rng.integers(1, 5, (5, 3, 2)), rng.integers(2, 20, (5, 3, 2))), axis=3)
    cells, model = shop(operations, is_transposed)
    assert sheetevolve.solve(make_book(cells), **model, time_limit=NO_HURRY).fitness == optimum(write)


@pytest.mark.parametrize("is_closed", [False, True])
def test_the_best_trips_of_two_orders_are_put_together(is_closed):
    """Each order serves two of four far-apart pairs of stops well, and crosses over between the other two."""
    stops = np.repeat([9, 9j, -9, -9j], 2) + np.tile([0, 0.1], 4)
    places = np.append(stops, [0] * 5)
    trips = Trips(Legs(np.abs(places[:, None] - places), is_closed, is_whole_cost=True))
    costs = [
        trips.add(np.array(x, float))
        for x in ([0, 1, 8, 2, 3, 9, 4, 6, 10, 5, 7, 11], [0, 2, 8, 1, 3, 9, 4, 5, 10, 6, 7, 11])
    ]
    order, _ = trips.best_order(min(costs), Request(lambda: NO_HURRY))
    assert sorted(order) == [*range(12)]
    assert trips.add(order) == pytest.approx(np.abs(stops).sum() + 0.4)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_folded_part_and_a_short_tape_agree_with_the_whole(compiled, name):
    whole, rng = compiled(PROBLEMS[name].sheet(SMALL[name], 0)), np.random.default_rng(0)
    formulation, flat = whole.knowledge.formulation, whole.objective.graph()
    folder, shortener, tape = Folder(formulation), Shortener(flat), assemble_flat(flat)

    def goal_and_misses(formulation, x):
        values = Values.at(formulation, x).values
        return np.array([formulation.goal.value(values), sum(row.miss(values) for row in formulation.constraints)])

    for x, other in whole.problem.space.sample(rng, 10).reshape(5, 2, -1):
        free, y = np.sort(rng.choice(len(x), 12, replace=False)).tolist(), x.copy()
        y[free] = other[free]
        part = folder.part(Values.at(formulation, x).values, free)
        change = goal_and_misses(formulation, y) - goal_and_misses(formulation, x)
        assert goal_and_misses(part, y[free]) - goal_and_misses(part, x[free]) == pytest.approx(change)
        assert shortener.tape(x, free)(y[None, free].copy()) == pytest.approx(tape(y[None]))
        allowed, places = np.unique([x[free], y[free]], return_inverse=True)
        short = shortener.tape(x, free, allowed.tolist())
        assert short(places.reshape(2, -1).astype(float)) == pytest.approx(tape(np.array([x, y])))


@pytest.mark.parametrize(("member", "name", "size"), [(Neighbourhoods, "project", 30), (ShortTapes, "packing", 60)])
def test_a_seed_repeats_a_run_on_one_core_or_two(solve, only, member, name, size):
    only(member)
    one, two = (solve(PROBLEMS[name].sheet(size, 0), seed=5, threads=threads) for threads in (1, 2))
    assert one.is_feasible and one.conclusion.stop is Stop.NO_PROGRESS
    assert one.cells == two.cells


def test_stop_ends_cp_sat_in_the_middle_of_its_search(solve, monkeypatch):
    """It has no limit on its work here, and the project is far too hard to be proved. So only the stop can end it."""
    requests, solutions, has_ended = [], [], threading.Event()

    def watched(formulation, request):
        requests.append(request)
        solutions.append(cp_sat.solve(formulation, replace(request, most_work=math.inf)))
        has_ended.set()
        return solutions[-1]

    solver, looks = replace(cp_sat.SOLVER, solve=watched), itertools.count()
    monkeypatch.setattr("sheetevolve.search.routing.exact_solver_for", lambda formulation: solver)
    monkeypatch.setattr(portfolio, "OPENERS", [Exact])
    case = PROBLEMS["project"].sheet(50, 0)
    result = solve(case, threads=1, cancelled=lambda: any(x.interrupts for x in requests) and next(looks) > 5)
    assert result.conclusion.stop is Stop.INTERRUPTED
    assert has_ended.wait(NO_HURRY / 60) and solutions[0].status is Status.STOPPED
