"""Moves a candidate onto its hard constraints: a Newton step, by a linear program in units as small as the miss.

In those units the solver's own tolerance is nothing. So this also mends the last digits of any solver's answer.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.builder import rewrite
from sheetevolve.formulation.constraints import Matrix, Row
from sheetevolve.formulation.definitions import Balance, Greatest, Unknown
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO, variable
from sheetevolve.formulation.space import Flags, Floats, Space
from sheetevolve.formulation.tangent import Values, size_of, tangent
from sheetevolve.formulation.translation import budget_rows
from sheetevolve.solvers import highs
from sheetevolve.solvers.differences import MOST_AT_A_TIME, jacobian_at
from sheetevolve.solvers.exact import Request
from sheetevolve.solvers.local import LocalProblem


class ProjectionParameters(NamedTuple):
    margins: tuple[float, ...] = (0.0, 4e-15, 1e-13, 1e-11)
    """How far inside its limit an inequality is aimed, in turn, as a share of its terms."""
    least_unit: float = 1e-11
    """The least share of a gene's size, or of a constraint's terms, that counts as 1."""
    longest_move: float = 1e5
    """In those units."""
    prices: tuple[float, float, float] = 1e-2, 1e3, 1e4
    """Of a unit of a gene's move, of an inequality's miss and of an equality's. Two limits may leave no room."""
    least_gene: float = 1e-3
    """A gene counts as at least this share of the largest in its range."""
    dust: float = 1e-7
    """A gene that ends within so many units of a bound, or of 0, is put there."""
    most_steps: int = 12
    slow_step: float = 0.7
    """The steps end when one leaves more than this share of the violation, and the margins have been tried."""
    seconds: float = 5.0
    seconds_a_step: float = 1e-3
    seconds_an_entry: float = 4e-6
    """Nominal."""


PARAMETERS = ProjectionParameters()


class _Linearised(NamedTuple):
    matrix: Matrix
    """Its limits are those of the moves."""
    is_definition: Flags
    """The rows that only define a variable. They cannot give way."""
    sizes: Floats
    """Of each variable's terms."""


class Projection:
    def __init__(self, problem: LocalProblem) -> None:
        self._problem = problem

    def restore(self, x: Floats, space: Space, most_violation: float = math.inf) -> Floats:
        """From a candidate that nearly meets the constraints, to one that the search counts as feasible, with luck."""
        best, least, margins = x, math.inf, [*PARAMETERS.margins]
        for _ in range(PARAMETERS.most_steps):
            violation = float(self._problem.details(x[None].copy()).violation[0])
            violation += (not space.keeps_budgets(x[None])[0]) * np.finfo(float).tiny
            if not violation < PARAMETERS.slow_step * least:
                margins.pop(0)
            if violation < least:
                best, least = x, violation
            if not 0 < least <= most_violation or not margins or (moved := self.step(x, space, margins[0])) is None:
                break
            x = moved
        return best

    def step(self, x: Floats, space: Space, margin: float) -> Floats | None:
        """The shortest move of the free reals that meets the constraints' tangents."""
        gaps = self._problem.details(x[None].copy()).gaps[0]
        if not len(space.free_reals) or not np.isfinite(gaps).all():
            return None
        sizes = _gene_sizes(space, x)
        found = self._by_formulation(x, gaps, sizes) or self._by_differences(x, gaps, sizes, space)
        self._problem.add_work(0, PARAMETERS.seconds_a_step + PARAMETERS.seconds_an_entry * len(found.matrix.weights))
        return _shortest_move(found, x, space, margin)

    @cached_property
    def _hard(self) -> Formulation | None:
        """The hard constraints alone."""
        knowledge = self._problem.knowledge
        if knowledge.is_tall or (formulation := knowledge.formulation) is None:
            return None
        rows = [row for row in formulation.constraints if type(row) is Row]
        hard = rewrite(replace(formulation, goal=ZERO, constraints=rows))
        return None if Unknown in hard.kinds else hard

    def _by_formulation(self, x: Floats, gaps: Floats, gene_sizes: Floats) -> _Linearised | None:
        if self._hard is None:
            return None
        at = Values.at(self._hard, x)
        if (linear := tangent(self._hard, at, keeps=(Greatest,))) is None:
            return None
        equations, kinks, sizes = linear.balance_rows(), [], [*gene_sizes.tolist(), *[0.0] * (len(at.values) - len(x))]
        for j, definition in linear.definitions.items():
            sizes[j] = max(size_of(operand.varying, sizes) for operand in definition.operands)
            if not isinstance(definition, Balance):
                kinks += [Row(item - variable(j)) for item in definition.operands]
        rules, details = linear.constraints, self._problem.details
        matrix = Matrix.of([*rules, *equations, *kinks])
        values = matrix.times(np.array(at.values))
        low, high = matrix.low - values, matrix.high - values
        low[len(rules) : len(rules) + len(equations)] = high[len(rules) : len(rules) + len(equations)] = 0.0
        # The sheet's own figure has the last digits that the user's test will see.
        excesses = dict(zip(details.rules.tolist(), gaps.tolist()))
        for i, row in enumerate(rules):
            if not row.is_restated and row.rule in excesses:
                low[i], high[i] = row.low - excesses[row.rule], row.high - excesses[row.rule]
        return _Linearised(matrix._replace(low=low, high=high), np.arange(len(low)) >= len(rules), np.array(sizes))

    def _by_differences(self, x: Floats, gaps: Floats, sizes: Floats, space: Space) -> _Linearised:
        details, free, budgets = self._problem.details, space.free_reals, Matrix.of(budget_rows(space))
        is_hard = np.isinf(details.prices)
        entries = [(budgets.rows + is_hard.sum(), budgets.columns, budgets.weights)]
        for first in range(0, len(free), MOST_AT_A_TIME):
            genes = free[first : first + MOST_AT_A_TIME]
            jacobian = jacobian_at(space, lambda points: details(points).gaps[:, is_hard], x, genes)[1]
            rows, columns = np.nonzero(jacobian)
            entries.append((rows, genes[columns], jacobian[rows, columns]))
        high = np.append(-gaps[is_hard], budgets.high - budgets.times(x))
        low = np.where(np.append(details.is_equality[is_hard], np.ones(len(budgets.low), bool)), high, -np.inf)
        rows, columns, weights = map(np.concatenate, zip(*entries))
        return _Linearised(Matrix.of_entries(rows, columns, weights, low, high), np.zeros(len(low), bool), sizes)


def _gene_sizes(space: Space, x: Floats) -> Floats:
    """A gene that is 0 takes its size from its neighbours."""
    sizes = np.abs(x)
    for part in space.chromosomes:
        sizes[part.genes] = np.maximum(sizes[part.genes], PARAMETERS.least_gene * sizes[part.genes].max())
    return np.where(sizes > 0, sizes, space.scale_at(x))


def _shortest_move(found: _Linearised, x: Floats, space: Space, margin: float) -> Floats | None:
    """Each gene has a column to rise by and one to fall by, and each rule two by which it can give way."""
    matrix, genes, sizes = found.matrix, len(x), found.sizes.copy()
    sizes[:genes] *= space.real & (space.low < space.high)
    weights, rows, row_sizes = matrix.weights * sizes[matrix.columns], matrix.rows, np.zeros(len(matrix.low))
    np.maximum.at(row_sizes, rows, np.abs(weights))
    is_equality, has_terms = matrix.low == matrix.high, row_sizes > 0
    row_sizes[~has_terms] = 1.0
    inset = margin * ~(is_equality | found.is_definition)
    low, high = matrix.low / row_sizes + inset, matrix.high / row_sizes - inset
    miss = float(np.maximum(low, -high)[has_terms].max(initial=0.0))
    if not 0 < miss < math.inf:
        return x if miss == 0 else None
    unit = max(min(miss, 1.0), PARAMETERS.least_unit)
    reach = min(PARAMETERS.longest_move, 1 / unit)
    is_near = has_terms & (found.is_definition | (np.maximum(low, -high) > -reach * unit))
    is_kept, places = is_near[rows] & (weights != 0), is_near.cumsum() - 1
    weights, columns, rows = (weights / row_sizes[rows])[is_kept], matrix.columns[is_kept], places[rows[is_kept]]
    is_gene, giving = columns < genes, places[is_near & ~found.is_definition]
    first_slack, others = len(sizes) + genes, len(sizes) - genes
    slacks = first_slack + np.arange(2 * len(giving))
    units = sizes[:genes] * unit
    room_up, room_down = (
        np.minimum(room, reach * units) / np.where(units > 0, units, 1.0) for room in (space.high - x, x - space.low)
    )
    move_price, inequality_price, equality_price = PARAMETERS.prices
    slack_prices = np.where(is_equality[is_near & ~found.is_definition], equality_price, inequality_price)
    program = highs.Program(
        Matrix.of_entries(
            np.concatenate((rows, rows[is_gene], giving, giving)),
            np.concatenate((columns, len(sizes) + columns[is_gene], slacks)),
            np.concatenate((weights, -weights[is_gene], np.repeat([1.0, -1.0], len(giving)))),
            low[is_near] / unit,
            high[is_near] / unit,
        ),
        np.concatenate(
            (np.full(genes, move_price), np.zeros(others), np.full(genes, move_price), slack_prices, slack_prices)
        ),
        np.concatenate((np.zeros(genes), np.full(others, -np.inf), np.zeros(genes + len(slacks)))),
        np.concatenate((room_up, np.full(others, np.inf), room_down, np.full(len(slacks), np.inf))),
        np.zeros(first_slack + len(slacks), bool),
    )
    if (move := highs.run(program, Request(lambda: PARAMETERS.seconds), rescales=False).x) is None:
        return None
    moved = x + (move[:genes] - move[len(sizes) : first_slack]) * units
    for edge in (0.0, *space.box):  # dust beside a bound or 0 would count as a miss
        moved = np.where((moved != x) & (np.abs(moved - edge) < PARAMETERS.dust * units), edge, moved)
    return np.clip(moved, *space.box)
