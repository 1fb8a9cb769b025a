"""For a least-squares fit: how well it fits, and how sure each parameter is."""

from typing import NamedTuple

import numpy as np

from sheetevolve.graph.nodes import ZERO, Node, numbers_of
from sheetevolve.graph.primitives import Op
from sheetevolve.search.refinement import residual_slopes
from sheetevolve.search.space import Floats, Kind
from sheetevolve.solving.evaluators import MirrorEvaluator
from sheetevolve.solving.outcome import Outcome
from sheetevolve.workbook.address import Cell

_MOST_PARAMETERS = 300
_BLURRED = 3e-8
"""A direction in which the residuals move by less than this share of the most is lost in the slopes' own error."""


class Fit(NamedTuple):
    standard_errors: dict[Cell, float]
    """Of the real cells that lie inside their bounds. The others count as known."""
    confounded: list[Cell]
    """Those that the data cannot tell apart."""
    r_squared: float
    observed: Floats
    fitted: Floats


def _observed_and_fitted(residual: Node) -> tuple[Node, Node]:
    while residual.op in (Op.MULTIPLY, Op.DIVIDE) and residual.args[1].fixed:  # a weight
        residual = residual.args[0]
    if residual.op in (Op.SUBTRACT, Op.FINAL_SUBTRACT) and any(x.fixed for x in residual.args):
        first, second = residual.args
        return (first, second) if first.fixed else (second, first)
    return ZERO, residual


def fit_of(outcome: Outcome) -> Fit | None:
    """None unless the fitness is a sum of squared differences from data, with no constraint that binds."""
    compiled, problem, space = outcome.compiled, outcome.problem, outcome.problem.space
    residuals, analysis, evaluator = compiled.structure.residuals, compiled.analysis, compiled.evaluator
    if (
        residuals is None
        or analysis is None
        or not isinstance(evaluator, MirrorEvaluator)
        or not outcome.answer.feasible
    ):
        return None
    open_rules = set(problem.layout.open_rules)
    is_held = any(x.state != "met" and x.rule in open_rules for x in outcome.answer.constraints)
    if is_held or space.parts(Kind.BUDGET) or not 0 < space.real.sum() <= _MOST_PARAMETERS:
        return None
    pairs = [*map(_observed_and_fitted, analysis.residuals)]
    observed = np.concatenate(
        [np.broadcast_to(numbers_of(y), x.rows or 1) for (y, _), x in zip(pairs, analysis.residuals)]
    )
    if len(set(observed)) < 3:
        return None
    x = problem.layout.candidate(outcome.answer.values)
    free = np.flatnonzero(space.real & (space.low < space.high))
    is_inside = ((space.low < x) & (x < space.high))[free]
    if not is_inside.any() or len(observed) <= len(free):
        return None
    values, slopes = residual_slopes(space, residuals, x)
    fitted = evaluator.compile_inner([fitted for _, fitted in pairs])(x[None].copy())[0]
    lengths = np.maximum(np.linalg.norm(slopes[:, is_inside], axis=0), 1e-300)
    _, sizes, directions = np.linalg.svd(slopes[:, is_inside] / lengths, full_matrices=False)
    is_clear = sizes > _BLURRED * sizes[0]
    is_confounded = (np.abs(directions[~is_clear]) > 1e-3).any(axis=0)
    variance = values @ values / (len(values) - is_clear.sum())
    errors = np.sqrt(variance * np.square(directions[is_clear] / sizes[is_clear, None]).sum(axis=0)) / lengths
    cells = [problem.layout.cells[j] for j in free[is_inside]]
    return Fit(
        {cell: error for cell, error, unsure in zip(cells, errors.tolist(), is_confounded) if not unsure},
        [cell for cell, unsure in zip(cells, is_confounded) if unsure],
        float(1 - np.square(observed - fitted).sum() / np.square(observed - observed.mean()).sum()),
        observed,
        fitted,
    )
