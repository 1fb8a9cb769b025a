"""What a local solver is given. It improves the real genes of a candidate, and holds the whole ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from sheetevolve.formulation.knowledge import Knowledge
from sheetevolve.formulation.space import Flags, Floats, Space, Wholes


class Detail(NamedTuple):
    """Each has an item, or a row, for every candidate."""

    cost: Floats
    violation: Floats
    steering: Floats
    """A smooth cost to steer by, without the penalties."""
    gaps: Floats
    """What should be at most 0."""


@dataclass(frozen=True)
class Details:
    """A model's trials, with each constraint on its own."""

    evaluate: Callable[[Floats], Floats]
    """(n, genes) to the fields of a Detail, side by side."""
    is_equality: Flags
    """For each gap, whether it must be just 0."""
    prices: Floats
    """For each gap, the penalty for each unit above 0; infinite if it is hard."""
    rules: Wholes
    """For each gap, the number of its rule."""

    def __call__(self, candidates: Floats) -> Detail:
        table = self.evaluate(candidates)
        cost, violation, steering = table[:, :3].T
        return Detail(cost, violation, steering, table[:, 3:])


@dataclass(frozen=True)
class LocalProblem:
    knowledge: Knowledge
    details: Details
    seconds_left: Callable[[], float] = lambda: float("inf")
    add_work: Callable[[int, float], None] = lambda trials, seconds: None
    """Counts trials that `details` did not make, and nominal seconds of other work."""

    @property
    def space(self) -> Space:
        return self.knowledge.space


class LocalSolver(ABC):
    """A module of this package declares one as LOCAL_SOLVER."""

    name: ClassVar[str]
    title: ClassVar[str]
    """For a reader, with what it is for."""
    rank: ClassVar[int]
    """Of those that suit a problem, the one with the lowest rank gets it."""
    is_sparse = False
    """Whether it has exact derivatives, whose cost does not grow with the number of genes."""

    def __init__(self, problem: LocalProblem) -> None:
        self.problem = problem

    @abstractmethod
    def suits(self) -> bool: ...

    @abstractmethod
    def improve(self, x: Floats, space: Space, iterations: int, is_near: bool = False) -> Iterator[Floats]:
        """A better candidate, with luck, and then any to fall back on if that proves infeasible.

        `space` may have narrower bounds than the problem's. `is_near` asks for the optimum next to x.
        """
