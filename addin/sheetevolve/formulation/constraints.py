"""The constraints of a formulation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.space import Floats, Wholes

NO_RULE = -1


@dataclass(frozen=True, slots=True)
class Row:
    """low <= expression <= high"""

    expression: Linear
    low: float = -math.inf
    high: float = 0.0
    rule: int = NO_RULE
    """The number of the user's constraint that it states."""
    is_restated: bool = False
    """Whether its expression is no longer the difference between that constraint's two sides."""
    margin: float = 0.0
    """If not 0, `high` itself is not allowed. A bound on the goal ignores that; an answer stays so far below it."""

    def miss(self, values: Sequence[float]) -> float:
        value = self.expression.value(values)
        return max(0.0, self.low - value, value - self.high)

    @property
    def size(self) -> float:
        """What a miss is measured against: its limit, or else its weights."""
        return abs(self.expression.constant) or max(map(abs, self.expression.terms.values()), default=1.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Implication(Row):
    """A row with no `low`, which need hold only where the flag is 1."""

    flag: Linear
    most_excess: float = math.inf
    """By how much the row can be missed elsewhere, if more is known than the bounds show."""
    origin: int
    """The node of the graph that it comes from."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Penalty(Row):
    """A row that may be missed, at a price for each unit."""

    price: float


def other_than(x: Floats, switches: Wholes) -> Row:
    """A row that holds wherever one of the switches differs from x (Balas and Jeroslow, 1972)."""
    on = x[switches]
    return Row(Linear(dict(zip(switches.tolist(), (2 * on - 1).tolist())), 1 - float(on.sum())))


class Matrix(NamedTuple):
    """Rows in arrays, in compressed sparse row form, with their constants moved into their limits."""

    starts: Wholes
    columns: Wholes
    weights: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Matrix":
        terms = [row.expression.terms for row in rows]
        starts = np.cumsum([0, *map(len, terms)], dtype=np.int64)
        columns = np.fromiter(chain.from_iterable(terms), np.int64, starts[-1])
        weights = np.fromiter(chain.from_iterable(x.values() for x in terms), np.float64, starts[-1])
        low = np.array([row.low - row.expression.constant for row in rows], np.float64)
        high = np.array([row.high - row.expression.constant for row in rows], np.float64)
        return cls(starts, columns, weights, low, high)

    @classmethod
    def of_entries(cls, rows: Wholes, columns: Wholes, weights: Floats, low: Floats, high: Floats) -> "Matrix":
        order = rows.argsort(kind="stable")
        return cls(rows[order].searchsorted(np.arange(len(low) + 1)), columns[order], weights[order], low, high)

    @property
    def rows(self) -> Wholes:
        """The row of each weight."""
        return np.repeat(np.arange(len(self.low)), np.diff(self.starts))

    def times(self, values: Floats) -> Floats:
        return np.bincount(self.rows, self.weights * values[self.columns], len(self.low)).astype(float)
