"""What the members of the portfolio share: the problem, the best answer so far, and what each restart ended on."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from sheetevolve.formulation.space import Floats, Space
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.protocol import Conclusion, Flows, Legs, Memory, Pieces, Point, Services, Steps, Structure
from sheetevolve.search.repair import Repair

SAME = 1e-6
"""Costs that differ by a smaller share are one answer."""
WORTH_WAITING = 1e-4
"""A gain of this share prolongs the search. It is the convergence of Excel's Solver."""
_SAME_MISS = 1e-3
_FEWEST_PARTS, _LARGEST_PART = 12, 6
_SLOW_PACE = 20_000


class Board:
    def __init__(
        self, space: Space, structure: Structure, options: SearchOptions, memory: Memory | None, services: Services
    ) -> None:
        self.space, self.structure, self.keep_best = space, structure, options.keep_best
        self.counts_generations = options.generations > 0 or options.unchanged > 0
        """If so the run may end at any step, and nothing may be left to another thread."""
        self.total_effort, self.seconds_left, self.add_work = services
        self.others_effort = 0.0
        """What was spent by others than the member whose turn it is."""
        self.session = int(memory.state.get("session", 0)) + 1 if memory else 0
        self.rng = np.random.default_rng([options.seed, self.session])
        self.repair = Repair(space, structure.rows)
        self.seeds = np.vstack((space.start, *(memory.population if memory else ())))
        self.is_slow = structure.pace < _SLOW_PACE
        self.batch = 32 if self.is_slow else 256
        self.floor = structure.floor
        """A cost at or below this cannot usefully be improved."""
        self.bound = -math.inf
        """A solver has shown that no feasible cost is lower."""
        self.finalists: list[Point] = []
        """What each independent restart ended on."""
        self.best = Point(math.inf, math.inf, space.start)

    @cached_property
    def legs(self) -> Legs | None:
        return self.structure.legs()

    @cached_property
    def flows(self) -> Flows | None:
        return None if self.structure.prices or (self.legs and self.legs.is_whole_cost) else self.structure.flows()

    @cached_property
    def pieces(self) -> Pieces | None:
        """Only if they are many and small. They then need no other method."""
        pieces = self.structure.pieces() if self.space.size >= _FEWEST_PARTS else None
        sizes = np.bincount(pieces.of_gene) if pieces else np.zeros(1)
        return pieces if len(sizes) >= _FEWEST_PARTS and sizes.max() <= _LARGEST_PART else None

    @cached_property
    def has_free_reals(self) -> bool:
        return bool((self.space.real & (self.space.high > self.space.low)).any())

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


class Member(ABC):
    """One method of the portfolio. A turn takes a bounded effort, which may grow from turn to turn."""

    share = 1.0
    """Of the effort, beside the other members that suit the problem."""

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
