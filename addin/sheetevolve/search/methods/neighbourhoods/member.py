"""Each round sets some genes free, holds the rest, and solves that part.

Several parts are solved at once, one on each core. Their answers are taken up in the order in which they are expected,
and the solvers count their own work. So timing changes nothing.
"""

import math
import time
from collections.abc import Callable
from functools import cache, partial
from multiprocessing.pool import AsyncResult
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.blocks import blocks_of
from sheetevolve.formulation.folding import Folder
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.space import Floats
from sheetevolve.graph.memory import without_collection
from sheetevolve.search import solver_threads
from sheetevolve.search.board import Board, Member
from sheetevolve.search.methods.exact.attempts import roundings
from sheetevolve.search.methods.neighbourhoods.diagrams import Diagram, diagram_of
from sheetevolve.search.methods.neighbourhoods.incumbent import Incumbent
from sheetevolve.search.methods.neighbourhoods.parameters import PARAMETERS
from sheetevolve.search.methods.neighbourhoods.parts import Parts
from sheetevolve.search.methods.neighbourhoods.records import Record, chosen
from sheetevolve.search.methods.neighbourhoods.shapes import Shapes
from sheetevolve.search.protocol import Steps
from sheetevolve.solvers.exact import Request, Solution


class _Round(NamedTuple):
    record: Record
    start: Incumbent
    free: list[int]
    work: Callable[[], AsyncResult[Solution]]
    """The first call starts it."""
    has_started: Callable[[], bool]
    due: float
    """When it is expected, in nominal seconds."""


class Neighbourhoods(Member):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.suffices = board.route.has_neighbourhoods
        self._search: _Search | None = None

    def suits(self) -> bool:
        return self.board.route.for_parts is not None

    def turn(self) -> Steps[None]:
        board = self.board
        if self._search is None and (formulation := board.route.for_parts):
            self._search = _Search(board, formulation)
            yield from self._search.add_dives()
        until, before = board.total_effort() + PARAMETERS.turn_seconds, board.best
        while self._search and board.total_effort() < until and not board.at_floor(board.best):
            yield from self._search.advance()
        self.share = 1.0 if board.best.beats(before) else max(self.share / 2, PARAMETERS.least_share)

    def stop(self) -> list[Floats]:
        return self._search.stop() if self._search else []


class _Search:
    def __init__(self, board: Board, formulation: Formulation) -> None:
        self._board, self._deadline = board, time.monotonic() + board.seconds_left() - PARAMETERS.seconds_to_finish
        with without_collection():
            self._folder = Folder(formulation)
            self._parts = parts = Parts(board, self._folder)
            self._incumbent = Incumbent.at(self._folder, board.best)
        size = max(PARAMETERS.least_first_size, PARAMETERS.first_share * board.space.size)
        shapes = [parts.links.linked, *Shapes(board.space, board.rng).every()]
        self._records = [Record(partial(parts.of_shape, x), size, PARAMETERS.round_seconds) for x in shapes]
        self._busy: set[int] = set()
        self._mending = Record(
            partial(parts.to_mend, self._busy), PARAMETERS.first_size_to_mend, PARAMETERS.round_seconds
        )
        self._opening: list[Record] = []
        """Rounds that come before all others."""
        self._rounds: list[_Round] = []
        self._running: list[AsyncResult[Solution]] = []
        self._interrupts: list[Callable[[], None]] = []
        self._clock = 0.0

    def add_dives(self) -> Steps[None]:
        """If the model falls into blocks, and each has a diagram. They then take the place of most other ways."""
        board, diagrams = self._board, list[Diagram]()
        with without_collection():
            blocks = blocks_of(self._folder.formulation, board.space)
        if blocks is None:
            return
        for block in blocks.blocks:
            if (diagram := diagram_of(blocks, block, PARAMETERS.most_nodes_a_block)) is None:
                return
            diagrams.append(diagram)
            yield from board.score(board.best.genes)  # so that the driver may stop the run
        ways = [partial(self._parts.of_blocks, blocks, diagrams, power) for power in PARAMETERS.stretch_powers]
        size = PARAMETERS.first_share_of_a_dive * board.space.size
        self._opening = [Record(ways[0], board.space.size, PARAMETERS.dive_seconds) for _ in range(self._width)]
        self._records = [*(Record(way, size, PARAMETERS.dive_seconds) for way in ways), self._records[0]]

    @property
    def _width(self) -> int:
        """At least two, so that one core and two give the same answer."""
        return min(max(2, self._board.objective.threads), PARAMETERS.most_at_once)

    def advance(self) -> Steps[None]:
        board = self._board
        if board.best.beats(self._incumbent.point) and not board.best.violation:
            self._incumbent = Incumbent.at(self._folder, board.best, self._incumbent)
        while len(self._rounds) < self._width and self._deadline > time.monotonic():
            self._rounds.append(self._start())
        in_turn = sorted(self._rounds, key=lambda x: x.due)
        for each in in_turn[: board.free_threads]:
            each.work()
        first = next(iter(in_turn), None)
        if first is None:  # the last moments of the run
            time.sleep(PARAMETERS.seconds_to_finish / 10)
        while first and not first.work().ready() and board.seconds_left() > 0:
            first.work().wait(solver_threads.LOOK_EVERY)
        if first and first.work().ready():
            self._rounds = [x for x in self._rounds if x is not first]
            yield from self._take_up(first)
        else:
            yield from board.score(board.best.genes)  # the driver then ends the run

    def stop(self) -> list[Floats]:
        self._deadline = -math.inf
        solver_threads.interrupt(self._running, self._interrupts)
        if self._board.seconds_left() > 0:  # the run ends by its own rules, so what these found would depend on timing
            return []
        done = [x for x in self._rounds if x.has_started() and x.work().ready()]
        return [y for x in done for y in self._candidates(x)]

    def _start(self) -> _Round:
        board, at = self._board, self._incumbent
        record = (
            self._opening.pop() if self._opening else self._mending if at.broken else chosen(self._records, board.rng)
        )
        record.spent += record.allowance
        self._busy.clear()
        self._busy.update(*(x.free for x in self._rounds))
        job = record.way(at, round(record.size))
        request = Request(
            lambda: self._deadline - time.monotonic(),
            most_nodes=PARAMETERS.most_nodes,
            most_work=record.allowance,
            seed=int(board.rng.integers(2**31)),
            interrupts=self._interrupts,
        )

        @cache
        def work() -> AsyncResult[Solution]:
            self._running = [
                *(x for x in self._running if not x.ready()),
                solver_threads.start(partial(job.solve, request)),
            ]
            return self._running[-1]

        due = self._clock + (record.latest_work or record.allowance)
        return _Round(record, at, job.free, work, lambda: work.cache_info().currsize > 0, due)

    def _candidates(self, done: _Round) -> Floats:
        """Its answer in the incumbent, which may have changed since; and in the candidate that it started from."""
        candidates = np.array([self._incumbent.point.genes, done.start.point.genes])
        for x in done.work().get().points[:1]:
            candidates[:, done.free] = x
        return np.array([roundings(self._board.space, x)[0] for x in candidates])

    def _take_up(self, done: _Round) -> Steps[None]:
        """An answer that is only as good is taken too, which lets the search drift across level ground."""
        board, solution, before = self._board, done.work().get(), self._incumbent
        self._clock = max(self._clock, done.due - (done.record.latest_work or done.record.allowance) + solution.work)
        board.add_work(0, solution.work / self._width)
        candidates = self._candidates(done)
        scores = yield candidates
        board.note(found := scores.best(candidates))
        points = [scores.point(candidates, row) for row in range(len(candidates))] if found.violation else [found]
        if before.point.violation or found.key <= before.point.key:
            self._incumbent = min(
                [*(Incumbent.at(self._folder, x, before) for x in points), before], key=lambda x: x.key
            )
        gain = (
            0.0
            if scores.violation[1] or done.start.point.violation
            else max(0.0, done.start.point.cost - scores.cost[1])
        )
        done.record.note(solution, gain, board.space.size)
