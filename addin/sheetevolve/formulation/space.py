"""What a candidate is: a row of numbers, cut into chromosomes."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheetevolve.jit import jit

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Wholes = NDArray[np.int64]

FARTHEST = 1e100
"""Where a gene without a bound stops, so that the arithmetic of the search cannot overflow."""
_BUDGET_ROUNDING = 2e-13


class Kind(StrEnum):
    REAL = "real"
    INTEGER = "integer"
    BINARY = "binary"
    ORDER = "order"
    """Each of 0..n-1 once."""
    GROUP = "group"
    """Whole numbers that are only labels: 3 is no nearer to 4 than to 0."""
    BUDGET = "budget"
    """Reals that keep their sum."""


class Chromosome(NamedTuple):
    kind: Kind
    first: int
    end: int
    total: float = 0.0
    width: int = 1
    """If the genes form a table, its columns."""
    precedence: tuple[tuple[int, int], ...] = ()
    """For an order: pairs of items, of which the first must come before the second."""

    @property
    def genes(self) -> slice:
        return slice(self.first, self.end)

    @property
    def size(self) -> int:
        return self.end - self.first

    def keeps_precedence(self, candidates: Floats) -> Flags:
        places = candidates[:, self.genes].argsort(axis=1)[:, np.array(self.precedence, int).reshape(-1, 2)]
        return np.asarray((places[..., 0] < places[..., 1]).all(axis=1))

    def mend(self, candidates: Floats) -> None:
        """In place: an item that comes too early waits until just after the last of those that it must follow."""
        needed = np.zeros((self.size, self.size), np.bool_)
        needed[tuple(np.array(self.precedence, int).reshape(-1, 2).T)] = True
        _delay(candidates[:, self.genes], needed)


@jit("void(f8[:, :], b1[:, ::1])")
def _delay(orders: Floats, needed: Flags) -> None:
    size, counts = len(needed), needed.sum(axis=0)
    for order in orders:
        items, waits, first = order.astype(np.int64), counts.copy(), 0
        for place in range(size):
            while waits[items[first]] < 0:
                first += 1
            spot = first
            while waits[items[spot]] != 0:
                spot += 1
            order[place], waits[items[spot]] = items[spot], -1
            for other in range(size):
                waits[other] -= needed[items[spot], other]


@dataclass(frozen=True, eq=False)
class Space:
    chromosomes: tuple[Chromosome, ...]
    low: Floats
    high: Floats
    """Infinite where there is no bound; whole for whole genes."""
    start: Floats
    """A valid candidate, which also gives the scale of genes without bounds."""

    @property
    def size(self) -> int:
        return len(self.low)

    def keeps_budgets(self, candidates: Floats) -> Flags:
        kept = np.ones(len(candidates), bool)
        for part in self.parts(Kind.BUDGET):
            shares = candidates[:, part.genes]
            kept &= np.abs(shares.sum(axis=1) - part.total) <= _BUDGET_ROUNDING * np.abs(shares).sum(axis=1)
        return kept

    def of_kind(self, *kinds: Kind) -> Flags:
        return np.repeat([part.kind in kinds for part in self.chromosomes], [part.size for part in self.chromosomes])

    def parts(self, kind: Kind) -> list[Chromosome]:
        return [part for part in self.chromosomes if part.kind is kind]

    @cached_property
    def real(self) -> Flags:
        return self.of_kind(Kind.REAL, Kind.BUDGET)

    @cached_property
    def free_reals(self) -> Wholes:
        """The real genes that their bounds leave room to move."""
        return np.flatnonzero(self.real & (self.high > self.low))

    @cached_property
    def binary(self) -> Flags:
        return np.asarray(~self.real & (self.low == 0) & (self.high == 1))

    @cached_property
    def bounded(self) -> Flags:
        return np.isfinite(self.low) & np.isfinite(self.high)

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        return np.maximum(self.low, -FARTHEST), np.minimum(self.high, FARTHEST)

    @cached_property
    def wide(self) -> Flags:
        """Numbers whose bounds leave even their order of magnitude open."""
        return self.of_kind(Kind.REAL, Kind.INTEGER) & (self.high - self.low > 1000)

    def scale_at(self, point: Floats) -> Floats:
        """A typical size for each gene: its own, or failing that its range's, or 1."""
        span = np.where(self.bounded & (self.high > self.low), self.high - self.low, np.inf)
        return np.minimum(span, np.where(np.abs(point) > 1e-9 * np.minimum(span, 1), np.abs(point), 1.0))

    def sample(self, rng: np.random.Generator, count: int, reach: float = 1.0, near: bool = False) -> Floats:
        """Random candidates, but for their budgets. Genes without bounds (or with `near`, all numbers)
        lie within about `reach` times their starting size of the start."""
        low, high = self.box
        spread = reach * np.maximum(np.abs(self.start), np.minimum(1.0, high - low)) * 2
        wide = self.bounded & ~(near & self.of_kind(Kind.REAL, Kind.INTEGER))
        low = np.where(wide, low, np.maximum(low, self.start - spread))
        high = np.where(wide, high, np.minimum(high, self.start + spread))
        low, high = np.where(self.real, low, np.floor(low)), np.where(self.real, high, np.ceil(high) + 1)
        points = low + rng.random((count, self.size)) * (high - low)
        points = np.where(self.real, points, np.floor(points))
        for part in self.parts(Kind.ORDER):
            points[:, part.genes] = rng.random((count, part.size)).argsort(axis=1)
            if part.precedence:
                part.mend(points)
        return np.clip(points, *self.box)

    def scatter(self, rng: np.random.Generator, count: int, like: Floats | None = None) -> Floats:
        """Random candidates in which each wide gene has a magnitude of its own, as a rate and an amount do.

        Half of them resemble `like`, shifted along: in a sum of similar terms, each shows the others' scale.
        """
        shape = count, self.size
        values = 10 ** rng.normal(0, 3, shape) * np.where((rng.random(shape) < 0.2) | (self.high <= 0), -1, 1)
        if like is not None:
            shifted = like[(np.arange(self.size) + rng.integers(self.size, size=(count, 1))) % self.size]
            values[::2] = (shifted * np.exp(rng.normal(size=shape) * 10 ** rng.uniform(-2, 0.5, (count, 1))))[::2]
        values = np.where(self.real, values, np.rint(values))
        return np.where(self.wide & (values == np.clip(values, *self.box)), values, self.sample(rng, count))
