"""Makes the search's best fit to be written: with few digits, and on the right side of every limit."""

import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.solvers import projection
from sheetevolve.solving.compiled import Compiled

_MOST_LOSS = 1e-6
"""Of the cost's terms. A move that loses more has crossed a jump."""


def polish(compiled: Compiled, x: Floats, floor: float) -> Floats:
    """`floor` is a cost that cannot usefully be improved."""
    problem = compiled.problem
    if not problem.space.real.any():
        return x
    if problem.model.options.method != "classic" and problem.model.objectives == 1:
        x = _with_fewest_digits(compiled, x, floor)
    return inside_limits(compiled, x)


def _rounded(values: Floats, digits: int) -> Floats:
    negligible = np.abs(values) < 10.0**-digits * 1e-3 * max(np.abs(values).max(), 1e-3)
    return np.where(negligible, 0.0, [float(f"{value:.{digits}g}") for value in values])


def _with_fewest_digits(compiled: Compiled, x: Floats, floor: float) -> Floats:
    """Where that costs nothing, 3.1999999997 becomes 3.2."""
    space, short = compiled.problem.space, _rounded(x, 5)
    nearly_short = np.abs(short - x) <= 1e-7 * np.abs(short) + (short == 0)
    variants = [_rounded(x, digits) for digits in (1, 2, 3, 4, 5, 6)]
    variants += [np.where(nearly_short, short, _rounded(x, digits)) for digits in (9, 12, 15)]
    variants += [_rounded(x, digits) for digits in (9, 12, 15)]
    candidates = np.clip(np.where(space.real, variants, x), space.low, space.high)
    best, *others = compiled.assess(np.vstack((x, candidates)))
    # A point just outside a limit has gained a little by it, which a rounded one inside need not match.
    loss = (1e-12 if best.failing == (0, 0) else 1e-8) * abs(best.costs[0])
    for candidate, found in zip(candidates, others):
        is_free = found.violation <= best.violation and found.costs[0] <= max(best.costs[0] + loss, floor)
        is_free = is_free and (found.costs[0] <= best.costs[0] + 1e-12 * abs(best.costs[0]) or found.failing == (0, 0))
        if is_free and found.failing <= best.failing and space.keeps_budgets(candidate[None])[0]:
            return np.asarray(candidate)
    return x


def inside_limits(compiled: Compiled, x: Floats) -> Floats:
    """The search allows rounding errors, but the user's IF(G4<=H4, ...) does not. This takes Newton steps inward."""
    [first] = compiled.assess(x)
    if first.violation or compiled.problem.model.options.tolerance or not compiled.problem.space.real.any():
        return x
    best, mover = (first.failing, x), projection.Projection(compiled.local_problem)
    for margin in projection.PARAMETERS.margins:
        is_inside = best[0] == (0, 0) or (margin and not best[0][0])
        if is_inside or (moved := mover.step(x, compiled.problem.space, margin)) is None:
            break
        [found] = compiled.assess(moved)
        terms = max(abs(first.costs[0]), first.rounding_error / 1e-15)
        if found.violation or found.costs[0] > first.costs[0] + _MOST_LOSS * terms:
            break
        x = moved
        best = min(best, (found.failing, x), key=lambda pair: pair[0])
    return best[1]
