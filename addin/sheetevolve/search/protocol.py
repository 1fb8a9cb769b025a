"""What passes between the driver and a method."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from sheetevolve.formulation.space import Flags, Floats, Space, Wholes
from sheetevolve.graph.primitives import Op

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


class Rows(NamedTuple):
    """Sparse linear constraints, low <= coefficients . genes <= high, stored row by row."""

    starts: Wholes
    columns: Wholes
    coefficients: Floats
    low: Floats
    high: Floats
    price: Floats
    """The cost of each unit by which a row is missed; infinite for a hard one."""

    @classmethod
    def of(cls, rows: list[tuple[dict[int, float], float, float, float]]) -> "Rows":
        return cls(
            np.cumsum([0, *(len(row[0]) for row in rows)], dtype=np.int64),
            np.array([column for row in rows for column in row[0]], np.int64),
            np.array([value for row in rows for value in row[0].values()], np.float64),
            *(np.array([row[field] for row in rows], np.float64) for field in (1, 2, 3)),
        )


Row: TypeAlias = tuple[dict[int, float], float, float, float]


Form: TypeAlias = tuple[dict[int, float], float]
"""A sum of columns times weights, and a constant."""


class Curve(NamedTuple):
    """A column that is a smooth function of earlier ones."""

    op: Op
    operands: tuple[Form, ...]


class Program(NamedTuple):
    """A model as a solver takes it: linear, but for its `curves`. Its first columns are the genes."""

    space: Space
    objective: Floats
    constant: float
    rows: tuple[Row, ...]
    complete: bool
    """Whether its optimum can be trusted as the model's: no limit in it is guessed or huge."""
    is_exact: bool = True
    """Whether it leaves out no candidate, as it does by giving a strict test of a real a margin."""
    curves: Mapping[int, Curve] = MappingProxyType({})
    root: float = 0.0
    """If not 0, the cost is this times the square root of the objective."""
    has_switches: bool = False

    def cost_of(self, objective: float) -> float:
        value = objective + self.constant
        return self.root * math.sqrt(max(value, 0.0)) if self.root else value


class Legs(NamedTuple):
    """What each item of an order costs after each other. The last row and column stand for the order's two ends."""

    table: Floats
    is_closed: bool
    """Whether the last item leads back to the first. The ends then cost nothing."""
    is_whole_cost: bool


class Flows(NamedTuple):
    """A cost of sum(weights[i, j] * distances[x[i], x[j]]) + sum(own[i, x[i]]), but for a constant."""

    weights: Floats
    distances: Floats
    own: Floats


class Pieces(NamedTuple):
    """Parts of a model that share no gene."""

    of_gene: Wholes
    """Each gene's part."""
    score: Callable[[Floats], tuple[Floats, Floats]]
    """(n, genes) to the costs and the violations, each (n, parts)."""


class Kernel(NamedTuple):
    """The scoring tape, for a method that runs in Numba and cannot afford a call to Python for each batch."""

    run: Callable[..., None]
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Structure:
    """What is known of the function beyond its values. All of it is optional."""

    pace: float = 1e5
    """Nominal trials a second: derived from the model and never measured, so that runs repeat."""
    floor: float = -math.inf
    """No cost can be lower."""
    rows: tuple[Row, ...] = ()
    """The constraints that are linear."""
    program: Program | None = None
    """Given only if the cost and all the constraints are linear."""
    smooth: bool = False
    details: Callable[[Floats], Floats] | None = None
    """(n, genes) to (n, 3 + gaps): cost, violation, a smooth cost to steer by without the penalties,
    then gaps that should be at most 0."""
    equalities: tuple[bool, ...] = ()
    """For each gap, whether it must be just 0."""
    prices: tuple[float, ...] = ()
    """For each gap, the penalty for each unit above 0; infinite if it is hard."""
    residuals: Callable[[Floats], Floats] | None = None
    """(n, genes) to (n, terms), if the cost is least where their squares have the least sum."""
    squares: bool = False
    """Whether the cost is that sum itself."""
    unread: tuple[int, ...] = ()
    """Genes that make no difference."""
    counted: tuple[int, ...] = ()
    """Real genes from 0 upward, of which the model asks whether they are above 0."""
    restate: Callable[[], Program | None] = lambda: None
    pieces: Callable[[], Pieces | None] = lambda: None
    legs: Callable[[], Legs | None] = lambda: None
    flows: Callable[[], Flows | None] = lambda: None
    """These two are for a model whose genes are one order."""
    kernel: Kernel | None = None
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
    prices: Floats | None = None
    """For each row of Structure.program, the cost of moving its limit up by one."""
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

    def finish(self, conclusion: Conclusion, best: Point) -> Conclusion:
        """Ends any work in other threads. It may add to the conclusion."""
        return conclusion
