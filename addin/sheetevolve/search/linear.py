"""Linear models, whole numbers included, by HiGHS."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import highspy
import numpy as np

from sheetevolve.formulation.space import Floats, Space, Wholes
from sheetevolve.search.protocol import Conclusion, Row, Rows, Stop
from sheetevolve.search.repair import budget_rows
from sheetevolve.search.scaling import balancing_scales, moderate_scale

_Status = highspy.HighsModelStatus
_NODES_FOR_NEXT = 2000
_PULL_IN = 1e-7  # as a share of a row's largest term: ten times the tolerance that HiGHS is given
_SMALLEST = 1e-12  # HiGHS drops a coefficient below this


def solve_linear(
    space: Space,
    objective: Floats,
    rows: Sequence[Row],
    seconds_left: Callable[[], float],
    nodes: int = 2**31 - 1,
) -> tuple[Floats | None, Conclusion | None]:
    """The best point found, and what is proved about it, if anything.

    For an infeasible model the point is the one that misses the constraints by least.
    """
    program = _Program(space, objective, [*rows, *budget_rows(space)], seconds_left, nodes)
    status, point = program.status, program.point
    if program.dropped_terms and status in (_Status.kUnbounded, _Status.kUnboundedOrInfeasible):
        return point, None
    if status in (_Status.kUnbounded, _Status.kUnboundedOrInfeasible):
        program = _Program(space, objective * 0, [*rows, *budget_rows(space)], seconds_left, nodes)
        if program.point is not None:
            return program.point, Conclusion(Stop.PROVED_UNBOUNDED)
        status = program.status
    if status == _Status.kInfeasible:
        priced = [
            (terms, low, high, 1 / (min(abs(low), abs(high)) or max(map(abs, terms.values()), default=1)))
            for terms, low, high, price in rows
            if price == math.inf
        ]
        nearest = _Program(space, objective * 0, [*priced, *budget_rows(space)], seconds_left, 1000).point
        return nearest, None if program.dropped_terms else Conclusion(Stop.PROVED_INFEASIBLE)
    if point is None:
        return None, None
    if space.real.all():
        proved = Conclusion(Stop.PROVED_BEST, prices=_prices(program, point, rows))
        return point, proved if status == _Status.kOptimal else None
    # A whole number that is off by the solver's tolerance can switch a large amount on: fix them and solve again.
    fixed = replace(space, low=np.where(space.real, space.low, point), high=np.where(space.real, space.high, point))
    exact = _Program(fixed, objective, [*rows, *budget_rows(space)], lambda: 5.0, nodes)
    if exact.point is None:
        return point, None
    gap = max(0.0, exact.cost - program.bound) / max(abs(exact.cost), 1e-3)
    if status == _Status.kOptimal and gap <= 1e-6:
        return exact.point, Conclusion(Stop.PROVED_BEST)
    return exact.point, Conclusion(Stop.SHORT_OF_PROOF, gap=gap if math.isfinite(gap) else None)


def is_feasible(space: Space, rows: Sequence[Row], seconds: float) -> bool | None:
    """None if that could not be decided."""
    program = _Program(space, np.zeros(space.size), [*rows, *budget_rows(space)], lambda: seconds, 2**31 - 1)
    return None if program.dropped_terms else {_Status.kOptimal: True, _Status.kInfeasible: False}.get(program.status)


def cheapest_point(space: Space, rows: Sequence[Row], seconds: float) -> Floats | None:
    """The point at which the soft rows cost least, for a program that is in good units already."""
    return _Program(space, np.zeros(space.size), rows, lambda: seconds, 0, rescale=False).point


def next_best(
    space: Space, objective: Floats, rows: Sequence[Row], x: Floats, switches: Wholes, seconds_left: Callable[[], float]
) -> Iterator[Floats]:
    """The best points after x in turn, each with other `switches`, which are 0 or 1 (Balas and Jeroslow, 1972)."""
    rows = list(rows)
    while len(switches):
        rows.append(_other_than(x, switches))
        point = _Program(space, objective, [*rows, *budget_rows(space)], seconds_left, _NODES_FOR_NEXT).point
        if point is None:
            return
        yield (x := point)


def _other_than(x: Floats, switches: Wholes) -> Row:
    """A row that holds wherever one of the switches differs from x."""
    on = x[switches]
    return dict(zip(switches.tolist(), (1 - 2 * on).tolist())), 1 - on.sum(), math.inf, math.inf


def cuts_against(space: Space, rows: Sequence[Row], x: Floats) -> tuple[list[Row], bool]:
    """Rows that rule out a point which HiGHS let through by its tolerance; and whether they rule out no other."""
    cuts, keeps_all = [], True
    for terms, low, high, price in rows:
        columns = np.array([*terms], np.int64)
        products = x[columns] * [*terms.values()]
        if price < math.inf or low == high or not terms or low <= products.sum() <= high:
            continue
        if (~space.real & (space.low == 0) & (space.high == 1))[columns].all():
            cuts.append(_other_than(x, columns))
        else:
            margin = _PULL_IN * float(np.abs(products).max())
            cuts.append((terms, low + margin, high - margin, price))
            keeps_all = False
    return cuts, keeps_all


def _prices(program: "_Program", point: Floats, rows: Sequence[Row]) -> Floats:
    """A row on one gene is also that gene's bound, where HiGHS may have put its price."""
    prices, reduced = program.prices[: len(rows)], program.reduced_costs
    for i, (terms, low, high, _) in enumerate(rows):
        for column, weight in terms.items() if len(terms) == 1 else ():
            if math.isclose(point[column] * weight, low if reduced[column] * weight > 0 else high, rel_tol=1e-9):
                prices[i], reduced[column] = prices[i] + reduced[column] / weight, 0.0
    return prices


class _Program:
    def __init__(
        self,
        space: Space,
        objective: Floats,
        rows: Sequence[Row],
        seconds_left: Callable[[], float],
        nodes: int,
        rescale: bool = True,
    ) -> None:
        table = Rows.of(list(rows))
        soft = np.flatnonzero(np.isfinite(table.price))
        sizes, units = balancing_scales(space, table) if rescale else (np.ones(len(rows)), np.ones(space.size))
        unit = moderate_scale(np.concatenate((objective * units, table.price[soft] * sizes[soft])))
        highs = highspy.Highs()
        settings = {
            "output_flag": False,
            "mip_rel_gap": 1e-9,
            "mip_abs_gap": 1e-9,
            "mip_feasibility_tolerance": 1e-8,
            "primal_feasibility_tolerance": 1e-9,
            "dual_feasibility_tolerance": 1e-9,
            "infinite_bound": math.inf,
        }
        settings |= {
            "small_matrix_value": _SMALLEST,
            "mip_max_nodes": nodes,
            "time_limit": max(seconds_left(), 0.01),
        }
        for name, value in settings.items():
            highs.setOptionValue(name, value)
        genes = np.arange(space.size)
        highs.addVars(space.size, space.low / units, space.high / units)
        highs.changeColsCost(space.size, genes, objective * units / unit)
        highs.changeColsIntegrality(space.size, genes, (~space.real).astype(np.uint8))
        values = table.coefficients * units[table.columns] / np.repeat(sizes, np.diff(table.starts))
        self.dropped_terms = bool((np.abs(values) <= _SMALLEST).any())
        highs.addRows(
            len(rows),
            table.low / sizes,
            table.high / sizes,
            len(values),
            table.starts[:-1],
            table.columns,
            values,
        )
        for row in soft:
            for sign in (1.0, -1.0):
                highs.addCol(table.price[row] * sizes[row] / unit, 0, math.inf, 1, [row], [sign])

        def stop_if_asked(event: Any) -> None:
            event.interrupt(seconds_left() <= 0)

        highs.cbMipInterrupt += stop_if_asked
        highs.cbSimplexInterrupt += stop_if_asked
        # The number of threads is left alone: HiGHS fixes it for the whole process, and fails if it is changed.
        highs.run()
        info, solution = highs.getInfo(), highs.getSolution()
        self.status = highs.getModelStatus()
        self.cost, self.bound = info.objective_function_value, info.mip_dual_bound
        self.prices = np.array(solution.row_dual) * unit / sizes if solution.dual_valid else np.zeros(len(rows))
        self.reduced_costs = np.array(solution.col_dual[: space.size]) * unit / units
        self.point: Floats | None = None
        if info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
            x = np.array(solution.col_value[: space.size]) * units
            self.point = np.clip(np.where(space.real, x, np.rint(x)), space.low, space.high)
