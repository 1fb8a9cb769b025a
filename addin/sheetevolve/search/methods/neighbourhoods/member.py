"""Each round frees some genes, folds the model around the rest, and gives that part to a solver.

Several parts are solved at once, one on each core. Their answers are taken up in the order in which they were
started, and the solvers count their work, so timing changes nothing.
"""

import math
import os, sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from multiprocessing.pool import AsyncResult
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.constraints import Penalty, Row
from sheetevolve.formulation.definitions import Peak, Greatest, Positive
from sheetevolve.formulation.folding import Folder
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO, variable, total
from sheetevolve.formulation.reducing import reduced
from sheetevolve.formulation.space import Floats
from sheetevolve.formulation.tangent import Values
from sheetevolve.search import solver_threads
from sheetevolve.search.board import Board, Member
from sheetevolve.search.methods.exact.attempts import roundings
from sheetevolve.search.methods.neighbourhoods.parameters import PARAMETERS
from sheetevolve.search.methods.neighbourhoods.sequences import in_their_order
from sheetevolve.search.methods.neighbourhoods.shapes import Shape, Shapes
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.solvers import cp_sat, highs
from sheetevolve.solvers.exact import Request, Solution, Status


@dataclass
class Record:
    """How the rounds of one shape have gone."""

    name: str
    shape: Shape | None
    size: float
    rounds: int = 0
    spent: float = 0.0
    recent_gain: float = 0.0
    recent_work: float = 0.0

    def note(self, gain: float, work: float, was_easy: bool, genes: int) -> None:
        self.rounds, self.spent = self.rounds + 1, self.spent + work
        self.recent_gain = self.recent_gain * PARAMETERS.memory + gain
        self.recent_work = self.recent_work * PARAMETERS.memory + work
        growth = 1 + max(PARAMETERS.least_growth, PARAMETERS.first_growth / math.sqrt(self.rounds))
        self.size = min(max(self.size * growth if was_easy else self.size / growth, PARAMETERS.least_size), genes)


class _State(NamedTuple):
    point: Point
    values: list[float]
    broken: dict[int, float]


class _Round(NamedTuple):
    record: Record
    start: _State
    free: list[int]
    work: AsyncResult[Solution]


class Neighbourhoods(Member):
    suffices = True

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._rounds: deque[_Round] = deque()
        self._interrupts: list[Callable[[], None]] = []
        self._deadline = math.inf
        self._state = None

    def suits(self) -> bool:
        return self.board.route.has_neighbourhoods

    def _set_up(self):
        board = self.board
        self.f = f = board.knowledge.formulation
        self._folder = Folder(f)
        self._shapes = Shapes(board.space, self._folder, board.rng)
        size = max(PARAMETERS.least_first_size, PARAMETERS.first_share * board.space.size)
        only = os.environ.get("ONLY")
        self._records = [Record(n, s, size) for n, s in self._shapes.every().items() if not only or n in only.split(",")]
        self._peaks = [x for x in f.definitions.values() if isinstance(x, Peak)]
        self._mending = Record("mend", None, board.space.size if self._peaks else PARAMETERS.first_size_to_mend)
        self._deadline = time.monotonic() + board.seconds_left()
        self.t0 = time.monotonic()
        values = Values.at(f, board.best.genes).values
        self._state = _State(board.best, values, self._broken(board.best, values))

    def _broken(self, point, values):
        broken = {}
        for number, row in enumerate(self.f.constraints if point.violation else ()):
            value = row.expression.value(values)
            if type(row) is Row and (miss := max(row.low - value, value - row.high)) > 1e-7:
                broken[number] = miss / (abs(row.expression.constant) or 1.0)
        return broken

    def _moved(self, point: Point) -> _State:
        changed = np.flatnonzero(point.genes != self._state.point.genes)
        values = self._folder.moved(self._state.values, dict(zip(changed.tolist(), point.genes[changed].tolist())))
        return _State(point, values, self._broken(point, values))

    def turn(self) -> Steps[None]:
        board = self.board
        if self._state is None:
            self._set_up()
        if board.best.beats(self._state.point) and not board.best.violation:
            self._state = self._moved(board.best)
        until = board.total_effort() + PARAMETERS.turn_seconds
        while board.total_effort() < until and not board.at_floor(board.best):
            while len(self._rounds) < int(os.environ.get("W", 2)):
                self._rounds.append(self._start())
            work = self._rounds[0].work
            while not work.ready() and board.seconds_left() > 0:
                work.wait(solver_threads.LOOK_EVERY)
            if not work.ready():
                yield from board.score(board.best.genes)
                continue
            yield from self._take_up(self._rounds.popleft())

    def stop(self) -> list[Floats]:
        self._deadline = -math.inf
        if os.environ.get("V") and self._state: print(*[(r.name, r.rounds, round(r.size), round(r.spent,1), round(getattr(r,'tot',0))) for r in [self._mending,*self._records]], file=sys.stderr)
        solver_threads.interrupt([x.work for x in self._rounds], self._interrupts)
        return []

    def _choose(self) -> Record:
        rng = self.board.rng
        rates = np.array([x.recent_gain / (x.recent_work or 1.0) for x in self._records])
        if not rates.any() or rng.random() < PARAMETERS.explore_chance or not all(x.rounds for x in self._records):
            busy = [x.record for x in self._rounds]
            return min(self._records, key=lambda x: x.spent + PARAMETERS.round_seconds * sum(x is y for y in busy))
        return self._records[rng.choice(len(rates), p=rates / rates.sum())]

    def _around(self) -> Sequence[int]:
        rng, f, values = self.board.rng, self.f, self._state.values
        terms = f.goal.terms
        room = np.array([w * (values[j] - (f.variables.low[j] if w > 0 else f.variables.high[j])) for j, w in terms.items()])
        room = np.where(np.isfinite(room), room.clip(0), 0)
        if room.any() and rng.random() < PARAMETERS.costly_chance:
            return self._shapes.genes_in(variable([*terms][rng.choice(len(room), p=room / room.sum())]))
        return range(f.genes)

    def _start(self) -> _Round:
        board, state, f = self.board, self._state, self.f
        more, dropped = [], []
        if state.broken:
            record = self._mending
            busy = {j for x in self._rounds for j in x.free}
            rows = [n for n in state.broken if busy.isdisjoint(self._shapes.genes_of_row(n))] or [*state.broken]
            free = sorted(self._shapes.mending(rows, round(record.size)))
            fs = set(free)
            dropped = [n for n in state.broken if not fs.issuperset(self._shapes.genes_of_row(n))]
            more = [Penalty(r.expression, r.low, r.high, price=1e2 * board.objective.spread / (abs(r.expression.constant) or 1.0)) for r in (f.constraints[n] for n in dropped)]
        else:
            record = self._choose()
            free = sorted({*record.shape(state.point.genes, self._around(), round(record.size))})
            if self._peaks:
                more = in_their_order(self._peaks, state.values, {*free})
                free = sorted({*free, *(j for peak in self._peaks for x in peak.operands for j in x.terms)})
        request = Request(
            lambda: self._deadline - time.monotonic(),
            most_nodes=PARAMETERS.most_nodes,
            most_work=PARAMETERS.round_seconds,
            seed=int(board.rng.integers(2**31)),
            known=state.point.genes[free],
            interrupts=self._interrupts,
        )

        def solve() -> Solution:
            t = time.perf_counter()
            part = self._folder.part(state.values, free, dropped, more)
            if PARAMETERS.guide and not state.broken:
                part = guided(part, request.known, request.seed)
            t1 = time.perf_counter()
            solver = cp_sat.SOLVER if cp_sat.can_take(part) and not os.environ.get("HI") else highs.SOLVER
            solution = solver.solve(reduced(part, solver.takes), request)
            overhead = PARAMETERS.least_seconds + PARAMETERS.seconds_a_row * (len(part.constraints) + len(part.definitions))
            if os.environ.get("V") == "2": print(f"{time.monotonic()-self.t0:.1f} {record.name:18} {len(free)} rows {len(part.constraints)} fold {t1-t:.3f} solve {time.perf_counter()-t1:.3f} work {solution.work:.3f} {solution.status.name} {self._state.point.key} {len(self._state.broken)}", file=sys.stderr)
            return replace(solution, work=solution.work + overhead)

        return _Round(record, state, free, solver_threads.start(solve))

    def _take_up(self, done: _Round) -> Steps[None]:
        board, solution, before = self.board, done.work.get(), self._state
        board.add_work(0, solution.work / 2)
        candidates = [done.start.point.genes, before.point.genes]
        candidates = np.array(candidates)
        if solution.points:
            candidates[:, done.free] = solution.points[0]
            candidates = np.vstack([roundings(board.space, x)[0] for x in candidates[::-1]])
        scores = yield candidates
        found = scores.best(candidates)
        if before.broken:
            states = [self._moved(scores.point(candidates, k)) for k in range(2)]
            self._state = min([*states, before], key=lambda x: (sum(x.broken.values()), x.point.key))
        elif found.key <= before.point.key:
            self._state = self._moved(found)
        board.note(found)
        gain = max(0.0, done.start.point.cost - scores.cost[1]) if not before.broken else 0.0
        done.record.tot = getattr(done.record, "tot", 0) + (gain if time.monotonic() - self.t0 > 6 else 0)
        was_easy = solution.status is not Status.STOPPED and solution.work < 2 * PARAMETERS.round_seconds
        done.record.note(math.sqrt(gain), solution.work, was_easy, board.space.size)


def guided(part, known, seed):
    values = Values.at(part, known).values
    extra = []
    for j, w in part.goal.terms.items():
        d = part.definitions.get(j)
        if isinstance(d, Positive) and w > 0:
            x = d.operands[0]
            high = part.variables.span(x)[1]
            if x.value(values) > 0: extra.append(x * (w * 0.3 / x.value(values)))
            else: extra.append(x * (w * 30 / high))
    return replace(part, goal=total([part.goal, *extra]))
