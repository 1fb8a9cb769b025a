"""Tries every candidate, where there are few enough."""

import math
from dataclasses import dataclass

import numpy as np

from sheetevolve.formulation.space import Floats, Kind, Space, Wholes
from sheetevolve.search.board import Member
from sheetevolve.search.protocol import Conclusion, Steps, Stop
from sheetevolve.search.routing import Route

_COUNTABLE_DIGITS, _COUNTABLE_ITEMS = 15, 20
"""Beyond these a count is far too large to try, and working it out could overflow."""


@dataclass(frozen=True)
class EnumerationParameters:
    seconds: float = 0.3
    """The nominal seconds that trying everything may take."""
    seconds_to_spare_a_solver: float = 3.0
    """The same, where an exact solver would be slower still."""
    always_tried: int = 500
    """So many candidates are tried, however slow the model."""
    most_tried: int = 4_000_000
    """No more are tried, however fast the model."""
    genes_in_a_batch: int = 100_000
    """Of all its candidates together."""
    least_batch: int = 64
    """Candidates, however many genes each has."""


PARAMETERS = EnumerationParameters()


class Enumeration(Member):
    def suits(self) -> bool:
        return is_enumerable(self.board.space, self.board.objective.pace, self.board.route)

    def turn(self) -> Steps[Conclusion]:
        yield from try_everything(self.board.space)
        return Conclusion(Stop.ALL_TRIED)


def is_enumerable(space: Space, pace: float, route: Route) -> bool:
    def can_try_all(seconds: float) -> bool:
        return candidate_count(space) <= min(max(pace * seconds, PARAMETERS.always_tried), PARAMETERS.most_tried)

    return can_try_all(PARAMETERS.seconds) or (
        can_try_all(PARAMETERS.seconds_to_spare_a_solver) and route.branches_widely
    )


def candidate_count(space: Space) -> float:
    spans = (space.high - space.low)[~space.of_kind(Kind.ORDER)]
    if ((space.high > space.low) & space.real).any() or np.log10(spans + 1).sum() > _COUNTABLE_DIGITS:
        return math.inf
    orders = (math.factorial(min(part.size, _COUNTABLE_ITEMS)) for part in space.parts(Kind.ORDER))
    return float(np.prod(spans + 1)) * math.prod(map(float, orders))


def try_everything(space: Space) -> Steps[None]:
    """Each candidate is worked out from its number, so only one batch is held at a time."""
    count = int(candidate_count(space))
    batch = max(PARAMETERS.least_batch, PARAMETERS.genes_in_a_batch // space.size)
    for first in range(0, count, batch):
        numbers = np.arange(first, min(first + batch, count))
        candidates = np.empty((len(numbers), space.size))
        for part in space.chromosomes:
            if part.kind is Kind.ORDER:
                numbers, rank = np.divmod(numbers, math.factorial(part.size))
                candidates[:, part.genes] = _orders(rank, part.size)
                continue
            for gene in range(part.first, part.end):
                numbers, digit = np.divmod(numbers, int(space.high[gene] - space.low[gene]) + 1)
                candidates[:, gene] = space.low[gene] + digit
        yield candidates


def _orders(ranks: Wholes, size: int) -> Floats:
    """The permutations with these ranks, from their Lehmer codes."""
    orders = np.zeros((size, len(ranks)))
    for place in reversed(range(size - 1)):
        ranks, orders[place] = np.divmod(ranks, size - place)
        orders[place + 1 :] += orders[place + 1 :] >= orders[place]
    return orders.T
