"""For a least-squares fit: how well it fits, and how sure each parameter is."""

from typing import NamedTuple

import numpy as np

from sheetevolve.calculation.numbers import as_number
from sheetevolve.explaining.observations import observations_of
from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.model.definition import Sense
from sheetevolve.solvers.differences import jacobian_at
from sheetevolve.solving.outcome import Outcome
from sheetevolve.workbook.address import Cell

_MOST_PARAMETERS = 300
_BLURRED = 3e-8
"""A direction in which the residuals move by less than this share of the most is lost in the slopes' own error."""
_LEAST_SHARE = 1e-3
"""A parameter with more than this share in such a direction cannot be told from the others."""


class Fit(NamedTuple):
    standard_errors: dict[Cell, float]
    """Of the real cells that lie inside their bounds. The others count as known."""
    confounded: list[Cell]
    """Those that the data cannot tell apart."""
    r_squared: float
    is_weighted: bool
    observed: Floats
    fitted: Floats


def fit_of(outcome: Outcome) -> Fit | None:
    """None unless the fitness is a sum of squared differences from data, with no constraint that binds."""
    problem, space, mirror = outcome.problem, outcome.problem.space, outcome.compiled.evaluator.mirror
    if mirror is None or not _may_be_a_fit(outcome):
        return None
    x, [goal] = problem.layout.candidate(outcome.answer.values), outcome.answer.goals
    free = space.free_reals
    is_inside = ((space.low < x) & (x < space.high))[free]
    found = observations_of(mirror, goal.goal.cell, as_number(goal.after), x) if is_inside.any() else None
    if found is None:
        return None
    residuals, slopes = jacobian_at(space, found.residuals, x)
    is_idle = (residuals == 0) & ~slopes.any(axis=1)
    if found.may_be_copied and found.observed[is_idle].any():
        return None  # such a row may be an observation, or a way to leave one out
    counts = ~(is_idle & found.is_blank)  # the empty rows of a template add nothing to the sum
    observed, weights, residuals = found.observed[counts], found.weights[counts], residuals[counts]
    slopes = slopes[counts][:, is_inside] * np.sqrt(weights)[:, None]
    if len(observed) <= len(free) or not np.ptp(observed) or not np.isfinite(slopes).all():
        return None
    unexplained = weights @ np.square(residuals)
    variation = weights @ np.square(observed - np.average(observed, weights=weights))
    errors = dict(zip((problem.layout.cells[j] for j in free[is_inside]), _standard_errors(slopes, unexplained)))
    return Fit(
        {cell: error for cell, error in errors.items() if error is not None},
        [cell for cell, error in errors.items() if error is None],
        float(1 - unexplained / variation),
        not np.allclose(weights, weights[0], atol=0),
        observed,
        observed - residuals,
    )


def _may_be_a_fit(outcome: Outcome) -> bool:
    problem, answer = outcome.problem, outcome.answer
    goals, open_rules = problem.model.goals, set(problem.layout.open_rules)
    if len(goals) != 1 or goals[0].sense is Sense.MAXIMIZE or goals[0].target or not answer.feasible:
        return False
    is_held = any(x.state != "met" and x.rule in open_rules for x in answer.constraints)
    if is_held or problem.space.parts(Kind.BUDGET) or outcome.compiled.knowledge.is_linear:
        return False
    return bool(problem.space.real.sum() <= _MOST_PARAMETERS)


def _standard_errors(jacobian: Floats, sum_of_squares: float) -> list[float | None]:
    """`jacobian` is (observations, parameters). A parameter that the data cannot tell from others has none."""
    lengths = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-300)
    _, sizes, directions = np.linalg.svd(jacobian / lengths, full_matrices=False)
    is_clear = sizes > _BLURRED * sizes[0]
    is_confounded = (np.abs(directions[~is_clear]) > _LEAST_SHARE).any(axis=0)
    variance = sum_of_squares / (len(jacobian) - is_clear.sum())
    errors = np.sqrt(variance * np.square(directions[is_clear] / sizes[is_clear, None]).sum(axis=0)) / lengths
    return [None if unsure else error for error, unsure in zip(errors.tolist(), is_confounded)]
