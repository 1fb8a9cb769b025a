"""Makes the search's best fit to be written: with few digits, and on the right side of every limit."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sheetevolve.formulation.space import Chromosome, Floats, Kind, Space
from sheetevolve.search.linear import cheapest_point
from sheetevolve.search.protocol import Row
from sheetevolve.solving.compiled import Assessment, Compiled
from sheetevolve.solving.model_cells import Rule

_MARGINS = (0.0, 4e-15, 1e-13, 1e-11)
"""How far inside its limit an inequality is aimed, in turn, as a share of its terms."""
_UNIT = 1e-11
"""The share of a gene's size, or of a constraint's terms, that counts as 1 in the search for a move."""
_LONGEST_MOVE = 1e5  # in those units
_NEARLY_BINDING = 1e-5
_MOST_LOSS = 1e-6
"""Of the cost's terms. A move that loses more has crossed a jump."""
_DIFFERENCE_STEP = 1e-7
_GENES_AT_A_TIME = 256
_SECONDS = 5.0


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
        if is_free and found.failing <= best.failing and _keeps_budgets(space, candidate):
            return np.asarray(candidate)
    return x


def _keeps_budgets(space: Space, x: Floats) -> bool:
    shares = [(x[part.genes], part.total) for part in space.parts(Kind.BUDGET)]
    return all(abs(values.sum() - total) <= 2e-13 * np.abs(values).sum() for values, total in shares)


def inside_limits(compiled: Compiled, x: Floats) -> Floats:
    """The search allows rounding errors, but the user's IF(G4<=H4, ...) does not. This takes Newton steps inward."""
    [first] = compiled.assess(x)
    if first.violation or compiled.problem.model.options.tolerance or not compiled.problem.space.real.any():
        return x
    best, state = (first.failing, x), first
    for margin in _MARGINS:
        if best[0] == (0, 0) or (margin and not best[0][0]) or (moved := _step(compiled, x, state, margin)) is None:
            break
        [found] = compiled.assess(moved)
        terms = max(abs(first.costs[0]), first.rounding_error / 1e-15)
        if found.violation or found.costs[0] > first.costs[0] + _MOST_LOSS * terms:
            break
        x, state = moved, found
        best = min(best, (found.failing, x), key=lambda pair: pair[0])
    return best[1]


def _step(compiled: Compiled, x: Floats, state: Assessment, margin: float) -> Floats | None:
    """A short move of the real genes, by a linear program in units so small that the solver's tolerance is none."""
    problem = compiled.problem
    space, values = problem.space, dict(zip(problem.cells.outputs, state.outputs.tolist()))
    hard = {rule for x in compiled.scoring.hard for rule in x.rules}
    near: dict[Rule, tuple[float, float]] = {}
    for rule, size in zip(problem.cells.rules, state.sizes.tolist()):
        difference = values[rule.left] - values[rule.right]
        if rule in hard and size and abs(difference) <= _NEARLY_BINDING * size:
            near[rule] = difference, size
    definitions = compiled.analysis.definitions if compiled.analysis else []
    space, units = space.with_free_columns(len(definitions)), (_gene_sizes(space, x) * _UNIT).tolist()
    rows: list[Row] = []
    for column, (terms, _) in enumerate(definitions, len(x)):
        units.append(max((abs(weight) * units[j] for j, weight in terms.items()), default=1.0))
        terms = {j: weight * units[j] / units[column] for j, weight in terms.items()}
        rows.append((terms | {column: -1.0}, 0.0, 0.0, math.inf))
    is_real = space.real.tolist()
    for (rule, (difference, size)), gradient in zip(near.items(), _gradients(compiled, x, [*near])):
        terms = {j: slope * units[j] / (size * _UNIT) for j, slope in gradient.items() if is_real[j]}
        aim, inset = -difference / (size * _UNIT), margin / _UNIT
        sides = {"<=": (-math.inf, aim - inset), ">=": (aim + inset, math.inf), "=": (aim, aim)}
        # A row is soft, because two limits may leave no room between them. An equality gives way last.
        rows += (
            [(terms, *sides[rule.constraint.relation], 1e4 if rule.constraint.relation == "=" else 1e3)]
            if terms
            else []
        )
    for part in space.parts(Kind.BUDGET):
        shares = np.divide(units[part.genes], max(units[part.genes]))
        rows.append((dict(zip(range(part.first, part.end), shares.tolist())), 0.0, 0.0, math.inf))
    moving = sorted({j for terms, *_ in rows for j in terms if j < len(x) and is_real[j]})
    rows += [({j: 1.0}, 0.0, 0.0, 1e-2) for j in moving]
    reach = np.zeros(space.size)
    reach[moving], reach[len(x) :], here = _LONGEST_MOVE, np.inf, np.pad(x, (0, len(definitions)))
    low, high = np.maximum((space.low - here) / units, -reach), np.minimum((space.high - here) / units, reach)
    moves = replace(space, chromosomes=(Chromosome(Kind.REAL, 0, space.size),), low=low, high=high)
    move = cheapest_point(moves, rows, _SECONDS)
    return None if move is None else np.clip(here + move * units, space.low, space.high)[: len(x)]


def _gene_sizes(space: Space, x: Floats) -> Floats:
    """A gene that is 0 takes its size from its neighbours."""
    sizes = np.abs(x)
    for part in space.chromosomes:
        sizes[part.genes] = np.maximum(sizes[part.genes], 1e-3 * sizes[part.genes].max())
    return np.where(sizes > 0, sizes, space.scale_at(x))


def _gradients(compiled: Compiled, x: Floats, rules: list[Rule]) -> Iterator[dict[int, float]]:
    """Of left - right: exact for a linear rule, and by differences for the others."""
    analysis, space, outputs = compiled.analysis, compiled.problem.space, compiled.problem.cells.outputs
    linear = {rule: row[0] for rule, row in analysis.linear_rules.items()} if analysis else {}
    slopes = np.zeros((0, 0))
    genes = np.flatnonzero(space.real & (space.low < space.high))
    if not all(rule in linear for rule in rules):
        steps = _DIFFERENCE_STEP * _gene_sizes(space, x)[genes]
        steps = np.where(x[genes] + steps > space.high[genes], -steps, steps)
        here, found = compiled.outputs(x[None].copy()), []
        for first in range(0, len(genes), _GENES_AT_A_TIME):
            some = slice(first, first + _GENES_AT_A_TIME)
            points = np.repeat(x[None], len(genes[some]), axis=0)
            points[np.arange(len(points)), genes[some]] += steps[some]
            found.append((compiled.outputs(points) - here) / steps[some, None])
        slopes = np.nan_to_num(np.vstack([np.zeros((0, len(outputs))), *found]))
    column = {cell: i for i, cell in enumerate(outputs)}
    for rule in rules:
        if rule in linear:
            yield linear[rule]
        else:
            gradient = slopes[:, column[rule.left]] - slopes[:, column[rule.right]]
            yield dict(zip(genes[gradient != 0].tolist(), gradient[gradient != 0].tolist()))
