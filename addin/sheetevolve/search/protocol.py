"""What passes between the driver and a method."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from sheetevolve.formulation.knowledge import Knowledge
from sheetevolve.formulation.space import Flags, Floats, Wholes
from sheetevolve.graph.flat import Flat
from sheetevolve.search.routing import Route
from sheetevolve.solvers.local import Details

T = TypeVar("T")


class Point(NamedTuple):
    """Compare `key`: feasibility first, then cost."""

    violation: float
    cost: float
    genes: Floats

    @property
    def key(self) -> tuple[float, float]:
        return self.violation, self.cost

    def beats(self, other: "Point", margin: float = 0.0) -> bool:
        """By more than a share of the other's violation or, at equal violations, of its cost."""
        if self.violation != other.violation:
            return self.violation < other.violation * (1 - margin) or self.violation == 0
        return self.cost < other.cost - (margin * abs(other.cost) if math.isfinite(other.cost) else 0.0)


class Scores(NamedTuple):
    """A failed trial has infinite costs and violation."""

    costs: Floats
    """(n, goals)"""
    violation: Floats
    """(n,): 0 where every hard constraint holds."""

    @property
    def cost(self) -> Floats:
        return self.costs[:, 0]

    def order(self) -> Wholes:
        return np.lexsort((self.cost, self.violation))

    def point(self, candidates: Floats, row: int) -> Point:
        return Point(float(self.violation[row]), float(self.costs[row, 0]), candidates[row].copy())

    def best(self, candidates: Floats) -> Point:
        row = int(self.cost.argmin())
        if self.violation[row]:
            row = int(np.where(self.violation == self.violation.min(), self.cost, np.inf).argmin())
        return self.point(candidates, row)

    def take(self, rows: Wholes | Flags) -> "Scores":
        return Scores(self.costs[rows], self.violation[rows])

    def joined(self, other: "Scores") -> "Scores":
        return Scores(np.vstack((self.costs, other.costs)), np.concatenate((self.violation, other.violation)))


Steps: TypeAlias = Generator[Floats, Scores, T]
"""A method written as a routine: it yields candidates and is sent their scores."""


@dataclass(frozen=True)
class Objective:
    """The function that is searched, apart from its scores."""

    knowledge: Knowledge
    details: Details | None = None
    """None if the caller owns the loop, so that a method cannot make trials itself."""
    graph: Callable[[], Flat] | None = None
    """For a method that runs in Numba, and cannot afford a call to Python for each batch. Its outputs are the cost,
    the violation, and a slope that may be added to the cost."""
    pace: float = 1e5
    """Nominal trials a second: derived from the model and never measured, so that runs repeat."""
    floor: float = -math.inf
    """No cost can be lower."""
    offset: float = 0.0
    """The part of the fitness that the cost leaves out, with the cost's sign."""
    spread: float = 1.0
    """By how much the cost varies among random candidates."""
    threads: int = 1


class Stop(Enum):
    """Why a search ended. output/stops.py puts each into words."""

    INTERRUPTED = auto()
    TIME_LIMIT = auto()
    GENERATION_LIMIT = auto()
    UNCHANGED = auto()
    AT_FLOOR = auto()
    RESTARTS_AGREE = auto()
    NO_PROGRESS = auto()
    RESTATED = auto()
    SHORT_OF_PROOF = auto()
    ALL_TRIED = auto()
    SOME_UNSCORED = auto()
    PROVED_BEST = auto()
    PROVED_BY_BOUND = auto()
    PROVED_INFEASIBLE = auto()
    PROVED_UNBOUNDED = auto()
    RUNS_AWAY = auto()
    FORMULA_FITS = auto()

    @property
    def proves_optimal(self) -> bool:
        return self in (Stop.ALL_TRIED, Stop.PROVED_BEST, Stop.PROVED_BY_BOUND)

    @property
    def shows_unbounded(self) -> bool:
        return self in (Stop.PROVED_UNBOUNDED, Stop.RUNS_AWAY)

    @property
    def is_proof(self) -> bool:
        return self.proves_optimal or self.shows_unbounded or self is Stop.PROVED_INFEASIBLE


@dataclass(frozen=True)
class Conclusion:
    stop: Stop
    limit: float = 0.0
    """The seconds or generations, if a limit ended the search."""
    gap: float | None = None
    prices: Mapping[int, float] | None = None
    """For a linear program, by the number of each rule: the cost of letting its excess be 1 more."""
    failure: str = ""
    """A solver's own message, if it broke down and the other methods carried on."""
    point: Point | None = None
    """The answer, if it is not to be the best of all trials: which of those were made depended on timing."""


class Memory(NamedTuple):
    """Enough to continue a run. `state` is the method's own, and plain JSON."""

    population: Floats
    state: dict[str, int | str]


class Stopped(Exception):
    """The time is up or the user has stopped the run. It unwinds a method to the driver."""

    def __init__(self, conclusion: Conclusion) -> None:
        self.conclusion = conclusion


class Front(NamedTuple):
    candidates: Floats
    costs: Floats


class Services(NamedTuple):
    """What the driver offers a method."""

    effort: Callable[[], float]
    """Nominal seconds so far, worked out from the trials and the model's size."""
    seconds_left: Callable[[], float]
    add_work: Callable[[int, float], None]
    """Adds trials that the method scored itself, and nominal seconds of other work."""


class Method(ABC):
    floor = -math.inf
    """A cost at or below this cannot usefully be improved."""
    route: Route | None = None
    """To the solvers, if it uses any."""
    patience = 0
    """The generations without progress that end a run, unless the user says otherwise; 0 for no such rule."""

    @abstractmethod
    def ask(self) -> Floats | Conclusion: ...

    @abstractmethod
    def tell(self, scores: Scores) -> None: ...

    @abstractmethod
    def memory(self) -> Memory: ...

    def has_advanced(self) -> bool:
        """For several goals: whether the last generation moved the front."""
        return False

    def front(self) -> Front | None:
        return None

    def restarts(self, best: Point) -> tuple[int, int]:
        """How many independent restarts reached the best, and how many there were."""
        return 0, 0

    def stop(self) -> list[Floats]:
        """Ends any work in other threads, and gives the candidates that it found too late to be asked for."""
        return []

    def finish(self, conclusion: Conclusion, best: Point) -> Conclusion:
        """It may add to the conclusion."""
        return conclusion
