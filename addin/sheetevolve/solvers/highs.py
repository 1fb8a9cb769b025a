"""Linear formulations, whole numbers included, go to HiGHS."""

import math
from typing import Any, NamedTuple

import numpy as np

from sheetevolve.formulation.constraints import Matrix, Row
from sheetevolve.formulation.definitions import Balance
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.space import Flags, Floats
from sheetevolve.solvers.exact import ExactSolver, Progress, Request, Solution, Status
from sheetevolve.solvers.scaling import balancing_scales, moderate_scale

_SMALLEST = 1e-12
"""HiGHS drops a coefficient below this, and then proves nothing about our model."""
_NEGLIGIBLE = 1e-14
_SECONDS_TO_FINISH = 5.0
_STALLS = 2
_SECONDS_A_WEIGHT, _SECONDS_A_STEP = 1e-5, 1e-4
"""Nominal, for each weight of a program and each step of the simplex method."""
_MANY_ROWS = 10_000
_LINKING_SHARE, _FEW_LINKING = 0.02, 30
"""A column that is in this share of the rows links them."""
_SETTINGS = {
    "output_flag": False,
    "mip_rel_gap": 1e-9,
    "mip_abs_gap": 1e-9,
    "mip_feasibility_tolerance": 1e-8,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "infinite_bound": math.inf,
    "small_matrix_value": _SMALLEST,
    # The number of threads is left alone: HiGHS fixes it for the whole process, and fails if it is changed.
}
_ROUGH = {
    "mip_rel_gap": 0.05,
    "mip_feasibility_tolerance": 1e-6,
    "primal_feasibility_tolerance": 1e-7,
    "dual_feasibility_tolerance": 1e-7,
    "mip_allow_restart": False,
    "mip_pscost_minreliable": 0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}


class Program(NamedTuple):
    """A linear program in arrays."""

    matrix: Matrix
    costs: Floats
    low: Floats
    high: Floats
    is_integer: Flags


class Run(NamedTuple):
    status: Status
    x: Floats | None
    bound: float
    row_prices: Floats
    reduced_costs: Floats
    work: float = 0.0


def solve(formulation: Formulation, request: Request) -> Solution:
    rows, goal, variables = (
        [*formulation.constraints, *formulation.balance_rows()],
        formulation.goal,
        formulation.variables,
    )
    matrix, costs = Matrix.of(rows), np.zeros(len(variables.low))
    costs[[*goal.terms]] = [*goal.terms.values()]
    is_used = np.arange(len(costs)) < formulation.genes
    is_used[matrix.columns] = is_used[[*goal.terms]] = True
    low, high = np.array(variables.low)[is_used], np.array(variables.high)[is_used]
    matrix = matrix._replace(columns=(is_used.cumsum() - 1)[matrix.columns])
    program = Program(matrix, costs[is_used], low, high, formulation.is_integer[is_used])
    program = program._replace(matrix=_without_negligible_terms(program))
    found = run(program, request)
    if found.status is Status.UNBOUNDED:  # which HiGHS may also say of a program with no answer at all
        found = run(program._replace(costs=program.costs * 0), request)
        if found.x is not None:
            return Solution(Status.UNBOUNDED, [found.x[: formulation.genes]])
    if found.x is None:
        return Solution(found.status, bound=found.bound + goal.constant, work=found.work)
    margins = np.array([row.margin for row in rows])
    points = [x[: formulation.genes] for x in (_with_wholes_fixed(program, found.x, margins), found.x) if x is not None]
    is_priced = found.status is Status.OPTIMAL and not program.is_integer.any()
    prices = _prices(found, rows, formulation.genes) if is_priced else None
    return Solution(found.status, points, found.bound + goal.constant, prices=prices, work=found.work)


def _with_wholes_fixed(program: Program, x: Floats, margins: Floats) -> Floats | None:
    """A switch that is off only within the solver's tolerance can let a large amount through. This mends that."""
    is_integer, matrix = program.is_integer, program.matrix
    if is_integer.all() or not (is_integer.any() or margins.any()):
        return None
    low, high = np.where(is_integer, x, program.low), np.where(is_integer, x, program.high)
    fixed = Program(matrix._replace(high=matrix.high - margins), program.costs, low, high, is_integer & False)
    return run(fixed, Request(lambda: _SECONDS_TO_FINISH)).x


def _prices(found: Run, rows: list[Row], genes: int) -> dict[int, float]:
    """A row on one gene is also that gene's bound, where HiGHS may have put its price."""
    prices, reduced_costs = found.row_prices.tolist(), found.reduced_costs.tolist()
    for i, row in enumerate(rows):
        if len(row.expression.terms) != 1 or found.x is None:
            continue
        [(j, weight)] = row.expression.terms.items()
        if j < genes:
            limit = (row.low if reduced_costs[j] * weight > 0 else row.high) - row.expression.constant
            if math.isclose(found.x[j] * weight, limit, rel_tol=1e-9):
                prices[i], reduced_costs[j] = prices[i] + reduced_costs[j] / weight, 0.0
    return {row.rule: price for row, price in zip(rows, prices) if row.rule >= 0}


def run(program: Program, request: Request, rescales: bool = True) -> Run:
    import highspy

    matrix, count = program.matrix, len(program.costs)
    sizes, units = np.ones(len(matrix.low)), np.ones(count)
    if rescales:
        sizes, units = balancing_scales(matrix, program.low, program.high, ~program.is_integer)
    unit = moderate_scale(program.costs * units) if rescales else 1.0
    weights = matrix.weights * units[matrix.columns] / sizes[matrix.rows]
    highs = highspy.Highs()
    for name, value in (
        _SETTINGS | (_ROUGH if request.is_rough else {}) | {"time_limit": max(request.seconds_left(), 0.01)}
    ).items():
        highs.setOptionValue(name, value)
    if rescales and _suits_interior_points(program):
        highs.setOptionValue("solver", "ipm")
    highs.addVars(count, program.low / units, program.high / units)
    highs.changeColsCost(count, np.arange(count), program.costs * units / unit)
    highs.changeColsIntegrality(count, np.arange(count), program.is_integer.astype(np.uint8))
    outcome = highs.addRows(
        len(sizes), matrix.low / sizes, matrix.high / sizes, len(weights), matrix.starts[:-1], matrix.columns, weights
    )
    if outcome == highspy.HighsStatus.kError:  # a weight is too large for it
        return Run(Status.STOPPED, None, -math.inf, np.zeros(len(sizes)), np.zeros(count))
    _watch(highs, request)
    highs.run()
    info, solution, statuses = highs.getInfo(), highs.getSolution(), highspy.HighsModelStatus
    status = {
        statuses.kOptimal: Status.OPTIMAL,
        statuses.kInfeasible: Status.INFEASIBLE,
        statuses.kUnbounded: Status.UNBOUNDED,
        statuses.kUnboundedOrInfeasible: Status.UNBOUNDED,
    }.get(highs.getModelStatus(), Status.STOPPED)
    x, bound = None, math.inf if status is Status.INFEASIBLE else -math.inf
    if info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
        x = np.array(solution.col_value) * units
        x = np.clip(np.where(program.is_integer, np.rint(x), x), program.low, program.high)
    if x is not None and program.is_integer.any() and status is not Status.UNBOUNDED:
        bound = info.mip_dual_bound * unit
    elif status is Status.OPTIMAL:
        bound = info.objective_function_value * unit
    if (np.abs(weights) <= _SMALLEST).any() and status in (Status.INFEASIBLE, Status.UNBOUNDED):
        status, bound = Status.STOPPED, -math.inf
    work = _SECONDS_A_WEIGHT * len(weights) + _SECONDS_A_STEP * max(info.simplex_iteration_count, 0)
    if not solution.dual_valid:
        return Run(status, x, bound, np.zeros(len(sizes)), np.zeros(count), work)
    row_prices, reduced_costs = np.array(solution.row_dual) * unit / sizes, np.array(solution.col_dual) * unit / units
    return Run(status, x, bound, row_prices, reduced_costs, work)


def _without_negligible_terms(program: Program) -> Matrix:
    """Those that are rounding error beside a step of a whole variable. They would only spoil the scaling."""
    matrix, rows = program.matrix, program.matrix.rows
    reach = np.abs(matrix.weights) * np.maximum(-program.low, program.high)[matrix.columns]
    sizes = np.zeros(len(matrix.low))
    np.maximum.at(
        sizes, rows, np.where(program.is_integer[matrix.columns] & (reach < np.inf), np.abs(matrix.weights), 0.0)
    )
    is_kept = reach >= _NEGLIGIBLE * sizes[rows]
    return Matrix.of_entries(rows[is_kept], matrix.columns[is_kept], matrix.weights[is_kept], matrix.low, matrix.high)


def _suits_interior_points(program: Program) -> bool:
    """A few capacities that link thousands of periods make each simplex step slow. With none, or many, it is ahead."""
    rows = len(program.matrix.low)
    linking = (np.bincount(program.matrix.columns) > _LINKING_SHARE * rows).sum()
    return bool(rows > _MANY_ROWS and 0 < linking <= _FEW_LINKING and not program.is_integer.any())


def _watch(highs: Any, request: Request) -> None:
    progress = Progress(request.first_nodes, request.most_nodes, _STALLS)

    def while_branching(event: Any) -> None:
        state = event.data_out
        is_due = progress.next_look < math.inf and state.mip_node_count >= progress.next_look
        if request.seconds_left() <= 0 or (
            is_due and not progress.goes_on(state.mip_primal_bound, state.mip_dual_bound)
        ):
            event.interrupt()

    def while_iterating(event: Any) -> None:
        event.interrupt(request.seconds_left() <= 0)

    highs.cbMipInterrupt += while_branching
    highs.cbSimplexInterrupt += while_iterating
    highs.cbIpmInterrupt += while_iterating


SOLVER = ExactSolver("highs", "HiGHS, for linear and mixed-integer programs", 0, frozenset({Row, Balance}), solve)
