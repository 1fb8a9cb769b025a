"""A convex quadratic cost under linear constraints, as in a portfolio or a constrained regression, by HiGHS."""

import math
from collections.abc import Callable
from typing import Any

import highspy
import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.graph.primitives import Op
from sheetevolve.search.linear import solve_linear
from sheetevolve.search.protocol import Form, Program, Rows
from sheetevolve.search.repair import budget_rows

_MOST_COLUMNS = 600
_MOST_ITERATIONS_FOR_A_COLUMN = 50


def convex_form(program: Program) -> Floats | None:
    """The symmetric Q for which the objective is (x, 1) Q (x, 1), if there is one and it curves upward."""
    curves = program.curves
    place = {j: i for i, j in enumerate(j for j in range(program.space.size) if j not in curves)}
    forms = [*(row[0] for row in program.rows), *(terms for x in curves.values() for terms, _ in x.operands)]
    if (
        len(place) > _MOST_COLUMNS
        or not program.space.real.all()
        or any(curves.keys() & terms.keys() for terms in forms)
    ):
        return None

    def dense(form: Form) -> Floats:
        vector = np.zeros(len(place) + 1)
        vector[[place[j] for j in form[0]]], vector[-1] = [*form[0].values()], form[1]
        return vector

    factors = [(dense(({}, 1.0)), np.append(program.objective[[*place]], 0.0))]
    for column, (op, (first, *others)) in curves.items():
        if op is not Op.MULTIPLY and not (op is Op.POWER and others[0][1] == 2):
            return None
        factors.append((dense(first) * program.objective[column], dense(first if op is Op.POWER else others[0])))
    left, right = np.array(factors).transpose(1, 0, 2)
    form: Floats = (left.T @ right + right.T @ left) / 2
    curvatures = np.linalg.eigvalsh(form[:-1, :-1])
    return form if curvatures[-1] > 0 and curvatures[0] >= -1e-12 * curvatures[-1] else None


def solve_convex(program: Program, form: Floats, seconds_left: Callable[[], float]) -> tuple[Floats, float] | None:
    """The optimum of the columns that are no curves, and a bound on the objective."""
    kept = np.array([j for j in range(program.space.size) if j not in program.curves])
    rows, count = Rows.of([*program.rows, *budget_rows(program.space)]), len(kept)
    scaled = form * (2 / np.abs(form[:-1, :-1]).max())
    highs = highspy.Highs()
    settings = {"output_flag": False, "time_limit": max(seconds_left(), 0.01), "qp_regularization_value": 0.0}
    for name, value in (settings | {"qp_iteration_limit": _MOST_ITERATIONS_FOR_A_COLUMN * count}).items():
        highs.setOptionValue(name, value)
    highs.addVars(count, program.space.low[kept], program.space.high[kept])
    highs.changeColsCost(count, np.arange(count), scaled[-1, :-1].copy())
    columns = np.searchsorted(kept, rows.columns)
    highs.addRows(len(rows.low), rows.low, rows.high, len(columns), rows.starts[:-1], columns, rows.coefficients)
    across, down = np.triu_indices(count)
    starts: Any = np.searchsorted(across, np.arange(count))
    highs.passHessian(count, len(down), highspy.HessianFormat.kTriangular, starts, down, scaled[across, down])
    highs.run()
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    x = np.append(highs.getSolution().col_value, 1.0)
    # HiGHS's tolerances are absolute, so the bound is our own: a convex cost lies above its tangent plane.
    slope, objective = np.zeros(program.space.size), float(x @ form @ x)
    slope[kept] = 2 * (form @ x)[:-1]
    corner, conclusion = solve_linear(program.space, slope, program.rows, seconds_left)
    if corner is None or conclusion is None or not conclusion.stop.proves_optimal:
        return x[:-1], -math.inf
    return x[:-1], objective + float(slope[kept] @ (corner[kept] - x[:-1]))
