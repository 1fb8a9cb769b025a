"""What every evaluator offers. Its callers need not know which one they have."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sheetevolve.calculation.baseline import Calculation
from sheetevolve.evaluators.mirror import Mirror
from sheetevolve.formulation.knowledge import Knowledge, Statement
from sheetevolve.formulation.space import Floats, Space
from sheetevolve.graph.columns import stacked
from sheetevolve.graph.flat import Flat
from sheetevolve.graph.nodes import ZERO, Node, greatest, post_order
from sheetevolve.graph.primitives import Op
from sheetevolve.workbook.address import Cell

Function = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Readings:
    """A model's cells as nodes, and what is known of the inputs that they are made from."""

    nodes: Mapping[Cell, Node]
    real_inputs: Sequence[bool]
    least_size: Callable[[int], Node]
    """By an input's column."""

    @cached_property
    def outputs(self) -> list[Node]:
        """The cells in their order, for a tape."""
        return stacked([*self.nodes.values()])

    def size_of_input(self, x: Node) -> Node:
        least = self.least_size(int(x.value))
        return abs(x) if least is ZERO else greatest(abs(x), least)

    @cached_property
    def continuous(self) -> set[Node]:
        """The nodes that a real gene can move by a little."""
        found: set[Node] = set()
        if not any(self.real_inputs):
            return found
        for x in post_order(self.nodes.values()):
            if (x.op is Op.INPUT and self.real_inputs[int(x.value)]) or not found.isdisjoint(x.args):
                found.add(x)
        return found


Recipe = Callable[[Readings], Sequence[Node]]
"""What to compute from a model's cells."""


class Scorer(NamedTuple):
    evaluate: Function
    """(n, genes) to (n, nodes), with NaN for errors."""
    pace: float
    """Nominal trials a second."""
    graph: Callable[[], Flat] | None = None


class Fresh(NamedTuple):
    """One candidate on new random draws."""

    by_set: Floats
    """(sets, outputs): each output's statistic."""
    draws: Floats
    """(draws, outputs): its values."""


class Evaluator(ABC):
    name: str
    """As the result gives it."""
    is_live = False
    """Whether it types each trial into the user's open workbook. Its figures then need no second engine."""

    @property
    def threads(self) -> int:
        return 1

    @property
    def mirror(self) -> Mirror | None:
        """The formulas from the genes to the outputs, if it has them compiled."""
        return None

    @property
    @abstractmethod
    def readings(self) -> Readings: ...

    @property
    @abstractmethod
    def has_failed_to_score(self) -> bool:
        """Whether some trial ended in an error of our own making, and not in one that Excel would show."""

    @abstractmethod
    def compile(self, recipe: Recipe, for_search: bool = False) -> Scorer:
        """`for_search` says that there will be very many candidates, all within the bounds."""

    @abstractmethod
    def calculate(self, candidate: Floats) -> Calculation:
        """Every formula that evolves, by our own functions."""

    @abstractmethod
    def backup(self) -> "Evaluator | None":
        """The one to search again with, if this one scored the winner by wrong figures."""

    def knowledge(self, space: Space, statement: Callable[[], Statement]) -> Knowledge:
        return Knowledge(space)

    def with_sizes(self, typical: Sequence[float], space: Space) -> "Evaluator":
        """Told the typical size of each output. That stands in for its terms, where they cannot be seen."""
        return self

    def hidden_constant(self, middle: float, spread: float) -> float:
        """The constant part of a fitness that its readings do not show, from its median and its spread."""
        return 0.0

    def fresh(self, candidate: Floats) -> Fresh | None:
        """For a model with random draws."""
        return None

    def more_cautious(self) -> "Evaluator | None":
        """The one to search again with, if a chance did not hold on fresh draws."""
        return None
