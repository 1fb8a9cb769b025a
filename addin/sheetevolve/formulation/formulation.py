"""A model as variables, a linear goal and constraints: what every solver is given, in one form or another.

A formulation is a relaxation of its sheet. It allows every candidate that the sheet allows, at the same cost, and
a few more: those that end in an error, and those just on the edge of a strict test. So a solver's bound holds for
the sheet, while its answer counts only once the mirror has scored it. Whatever breaks that promise is a `Caveat`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.constraints import Penalty, Row
from sheetevolve.formulation.definitions import Balance, Curve, Definition, Product, Special
from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.space import Flags, Floats
from sheetevolve.graph.ranges import Interval

NO_NODE = -1
_OUTWARD = 1e-14
"""A bound is moved outward by this share of its terms. That covers its rounding, and Excel's rule of 15 digits."""


class Domain(IntEnum):
    REAL = 0
    WHOLE = 1
    """It follows from other variables that this one is whole, so a solver need not branch on it."""
    INTEGER = 2


class Caveat(NamedTuple):
    """Why a solver's bound would prove nothing."""

    origin: int
    """The node of the graph where it arises, or NO_NODE for the goal."""
    reason: str
    """It follows that cell's name, and ends with a remedy. {} stands for the cell of `gene`."""
    gene: int = 0
    is_slight: bool = False
    """Whether only a rare candidate escapes the bound, so that a search for one would be time lost."""


@dataclass(frozen=True)
class Variables:
    """The genes come first. A reduction only adds variables, so an answer maps back by dropping the rest."""

    low: Sequence[float]
    high: Sequence[float]
    domains: Sequence[Domain]
    origins: Sequence[int]
    """The node of the graph that each stands for."""

    def span(self, linear: Linear) -> Interval:
        """Its least and greatest value, rounded outward unless they are exact."""
        lows, highs = self.low, self.high
        low = high = linear.constant
        low_size = high_size = abs(low)
        is_exact = low % 1 == 0
        for j, weight in linear.terms.items():
            least, most = (weight * lows[j], weight * highs[j]) if weight > 0 else (weight * highs[j], weight * lows[j])
            low, high, low_size, high_size = low + least, high + most, low_size + abs(least), high_size + abs(most)
            is_exact = is_exact and not (least % 1 > 0 or most % 1 > 0)
        if is_exact or (len(linear.terms) == 1 and abs(weight) == 1) or not linear.terms:
            return low, high
        return low - _OUTWARD * low_size, high + _OUTWARD * high_size

    def spans(self, definition: Definition) -> list[Interval]:
        return [*map(self.span, definition.operands)]

    def is_whole(self, linear: Linear) -> bool:
        return linear.constant % 1 == 0 and all(self.domains[j] and w % 1 == 0 for j, w in linear.terms.items())


@dataclass(frozen=True)
class Formulation:
    genes: int
    variables: Variables
    definitions: dict[int, Definition]
    """By the variable that each defines, and after those that it reads."""
    constraints: Sequence[Row]
    goal: Linear
    """To be made least, with the prices of the penalties."""
    root: Linear | None = None
    """If given, the model's cost is this, with the goal's square root as its variable 0."""
    caveats: tuple[Caveat, ...] = ()

    @cached_property
    def kinds(self) -> frozenset[type]:
        """The types of its constraints and definitions. A solver must take them all."""
        return frozenset({*map(type, self.constraints), *map(type, self.definitions.values())})

    @property
    def penalties(self) -> list[Penalty]:
        return [row for row in self.constraints if isinstance(row, Penalty)]

    @property
    def has_curves(self) -> bool:
        return not self.kinds.isdisjoint({Product, Curve, Special})

    @cached_property
    def is_integer(self) -> Flags:
        """For each variable, whether a solver must branch on it."""
        return np.asarray(np.array(self.variables.domains) == Domain.INTEGER)

    def cost_of(self, goal: float) -> float:
        """The model's cost, from a value of the goal."""
        return self.root.value([math.sqrt(max(goal, 0.0))]) if self.root and goal > -math.inf else goal

    def goal_of(self, cost: float) -> float:
        return ((cost - self.root.constant) / self.root.terms[0]) ** 2 if self.root else cost

    def with_gene_bounds(self, low: Floats, high: Floats) -> "Formulation":
        """The other variables lose theirs, which followed from the old ones."""
        others = len(self.variables.low) - self.genes
        lows, highs = [*low.tolist(), *[-math.inf] * others], [*high.tolist(), *[math.inf] * others]
        return replace(self, variables=replace(self.variables, low=lows, high=highs))

    def with_margins(self) -> "Formulation":
        """Each strict row must hold with room to spare. That leaves out a few candidates, so it gives no bound."""
        rows = [replace(row, high=row.high - row.margin, margin=0.0) if row.margin else row for row in self.constraints]
        return replace(self, constraints=rows)

    def without_branching(self) -> "Formulation":
        domains = [min(domain, Domain.WHOLE) for domain in self.variables.domains]
        return replace(self, variables=replace(self.variables, domains=domains))

    def balance_rows(self) -> list[Row]:
        """The definitions that are linear, as equations."""
        return [
            Row(Linear({**definition.operands[0].terms, j: -1.0}, definition.operands[0].constant), 0.0, 0.0)
            for j, definition in self.definitions.items()
            if type(definition) is Balance
        ]
