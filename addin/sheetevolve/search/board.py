"""What the members of the portfolio share: the problem, the best answer so far, and what each restart ended on."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from sheetevolve.formulation.order_costs import Flows, Legs
from sheetevolve.formulation.separating import Pieces
from sheetevolve.formulation.space import Floats
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.protocol import Conclusion, Memory, Objective, Point, Services, Steps
from sheetevolve.search.repair import Repair
from sheetevolve.search.routing import Route
from sheetevolve.solvers.local import LocalProblem
from sheetevolve.solvers.projection import Projection

SAME = 1e-6
"""Costs that differ by a smaller share are one answer."""
WORTH_WAITING = 1e-4
"""A gain of this share prolongs the search. It is the convergence of Excel's Solver."""
PROOF_GAP = 1e-5
"""An answer is optimal if a solver's bound lies within this share of it. The solvers' own tolerance is a tenth."""
_SAME_MISS = 1e-3
_SLOW_PACE = 20_000
_BATCH, _SLOW_BATCH = 256, 32


class Board:
    def __init__(self, objective: Objective, options: SearchOptions, memory: Memory | None, services: Services) -> None:
        self.objective, self.knowledge, self.keep_best = objective, objective.knowledge, options.keep_best
        self.space = space = objective.knowledge.space
        self.counts_generations = options.generations > 0 or options.unchanged > 0
        """If so the run may end at any step, and nothing may be left to another thread."""
        self.total_effort, self.seconds_left, self.add_work = services
        self.others_effort = 0.0
        """What was spent by others than the member whose turn it is."""
        self.session = int(memory.state.get("session", 0)) + 1 if memory else 0
        self.rng = np.random.default_rng([options.seed, self.session])
        self.repair = Repair(space, self.knowledge.gene_rows)
        details = objective.details
        problem = LocalProblem(self.knowledge, details, self.seconds_left, self.add_work) if details else None
        self.route, self.projection = (
            Route(self.knowledge, problem, options.time_limit),
            Projection(problem) if problem else None,
        )
        self.is_constrained = bool(details and len(details.prices))
        self.has_equalities = bool(details and details.is_equality.any())
        self.has_free_reals = len(space.free_reals) > 0
        self.seeds = np.vstack((space.start, *(memory.population if memory else ())))
        self.is_slow = objective.pace < _SLOW_PACE
        self.batch = _SLOW_BATCH if self.is_slow else _BATCH
        self.floor = objective.floor
        """A cost at or below this cannot usefully be improved."""
        self.bound = -math.inf
        """A solver has shown that no feasible cost is lower."""
        self.failure = ""
        """A solver's own message, if it broke down."""
        self.solver_is_busy: Callable[[], bool] = lambda: False
        """Whether the whole model is being solved in another thread."""
        self.has_opened = False
        """Whether the members that have one turn have had it."""
        self.finalists: list[Point] = []
        """What each independent restart ended on."""
        self.best = Point(math.inf, math.inf, space.start)

    @property
    def legs(self) -> Legs | None:
        return self.knowledge.legs

    @cached_property
    def flows(self) -> Flows | None:
        return None if self.is_constrained or (self.legs and self.legs.is_whole_cost) else self.knowledge.flows

    @property
    def pieces(self) -> Pieces | None:
        return self.route.pieces

    @property
    def free_threads(self) -> int:
        """It depends on timing, so it may decide only when work is done, and not what work."""
        return max(1, self.objective.threads - self.solver_is_busy())

    def effort(self) -> float:
        """As the member whose turn it is sees it."""
        return self.total_effort() - self.others_effort

    def score(self, x: Floats) -> Steps[Point]:
        candidates = x[None].copy()
        return (yield candidates).point(candidates, 0)

    def note(self, point: Point) -> None:
        if point.beats(self.best):
            self.best = point

    def note_restart(self, point: Point) -> None:
        self.finalists.append(point)
        self.note(point)

    def at_floor(self, point: Point) -> bool:
        return point.violation == 0 and point.cost <= self.floor

    def agreeing(self, best: Point) -> int:
        margin = _SAME_MISS if best.violation else SAME
        return sum(1 for point in self.finalists if not best.beats(point, margin) or self.at_floor(point))

    def proof_tolerance(self, point: Point) -> float:
        """The cost may leave out a constant, which must not make a gap look smaller in either direction."""
        return PROOF_GAP * min(abs(point.cost), abs(point.cost + self.objective.offset))


class Member(ABC):
    """One method of the portfolio. A turn takes a bounded effort, which may grow from turn to turn.

    A member may also leave work running between its turns, and then has the last four methods.
    """

    share = 1.0
    """Of the effort, beside the other members that suit the problem."""
    is_finished = False
    """Whether further turns could gain nothing."""
    longest_spell = math.inf
    """Nominal seconds, after which its turn is paused so that the others are not starved."""
    suffices = False
    """Whether the others would add nothing to it."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.turns = 0

    @abstractmethod
    def suits(self) -> bool: ...

    @abstractmethod
    def turn(self) -> Steps[Conclusion | None]:
        """Gives a conclusion only if that settles the problem."""

    def wants_to_break_in(self) -> bool:
        """Asked between any two batches."""
        return False

    def break_in(self) -> Steps[Conclusion | None]:
        yield from ()
        return None

    def last_word(self) -> Steps[Conclusion | None]:
        """Before the run ends for want of progress."""
        yield from ()
        return None

    def stop(self) -> list[Floats]:
        """The run is over. Gives any candidates that it has found and not yet had scored."""
        return []
