"""What passes to and from an exact solver: one that gives a bound on the goal as well as answers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from sheetevolve.formulation.formulation import Caveat, Formulation
from sheetevolve.formulation.space import Floats

_GROWTH = 3
_NARROWER = 0.9
_BETTER = 1e-4


class Status(Enum):
    OPTIMAL = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()
    STOPPED = auto()


@dataclass(frozen=True)
class Request:
    seconds_left: Callable[[], float]
    """It may fall to 0 at any time, and may be called from any thread."""
    first_nodes: float = math.inf
    """Of branch and bound. After so many, the solver goes on only while it makes progress."""
    most_nodes: float = math.inf
    most_work: float = math.inf
    """In nominal seconds, for a solver that counts its own work."""
    seed: int = 0
    is_rough: bool = False
    """Whether a good answer soon is worth more than the best one."""
    known: Floats | None = None
    """A feasible candidate."""
    typical: float = 1.0
    """The size of the goal near its optimum."""
    interrupts: list[Callable[[], None]] = field(default_factory=list)
    """A solver that cannot watch the clock adds what will stop it from another thread."""


@dataclass(frozen=True)
class Solution:
    status: Status
    points: Sequence[Floats] = ()
    """Each has a value for every gene. The best comes first."""
    bound: float = -math.inf
    """On the goal. It is infinite if there is no feasible point."""
    precision: float = 0.0
    """Of the bound."""
    prices: Mapping[int, float] | None = None
    """For a linear program, by rule: how much the goal rises if the limits of its row rise by 1."""
    failure: str = ""
    """The solver's own message, if it broke down."""
    work: float = 0.0
    """In nominal seconds."""


@dataclass(frozen=True)
class ExactSolver:
    """A module of this package declares one as SOLVER."""

    name: str
    title: str
    """For a reader, with what it is for."""
    rank: int
    """Of those that can take a formulation, the one with the lowest rank gets it."""
    takes: frozenset[type]
    solve: Callable[[Formulation, Request], Solution]
    caveats: Callable[[Formulation, float], Sequence[Caveat]] = lambda formulation, cutoff: ()
    """Where its own limits void its bound. Only answers whose goal is at most the cutoff matter."""
    suits: Callable[[Formulation], bool] = lambda formulation: True
    """Whether it is a good choice for a formulation that it can take."""


class Progress:
    """Tells when more branching no longer pays. It counts nodes, so that only the time limit can change a result."""

    def __init__(self, first_nodes: float, most_nodes: float, stalls: int) -> None:
        self.next_look = min(first_nodes, most_nodes)
        self._most_nodes, self._stalls_left = most_nodes, stalls
        self._best = self._gap = math.inf

    def goes_on(self, best: float, bound: float) -> bool:
        """To be asked each time that the nodes reach `next_look`."""
        has_gained = best == math.inf or best < self._best - _BETTER * abs(best) or best - bound < _NARROWER * self._gap
        self._best, self._gap, self._stalls_left = best, best - bound, self._stalls_left - (not has_gained)
        self.next_look *= _GROWTH
        return self._stalls_left > 0 and self.next_look <= self._most_nodes
