"""Simulated annealing, for orders, groups and whole numbers. It sets its own heat, and each turn cools more slowly."""

import itertools
import math
import time
from functools import cached_property, partial

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import Board, Member
from sheetevolve.search.methods.annealing import steps
from sheetevolve.search.methods.annealing.parameters import PARAMETERS
from sheetevolve.search.methods.annealing.pooling import Trips, returns_in
from sheetevolve.search.methods.annealing.steps import Chain, Landscape
from sheetevolve.search.methods.tours.restarts import nearest
from sheetevolve.search.protocol import Steps
from sheetevolve.search.side_by_side import for_each
from sheetevolve.solvers.exact import Request
from sheetevolve.tape import kernel
from sheetevolve.tape.assembly import Tape, assemble_flat

_KINDS = {Kind.ORDER: steps.ORDER, Kind.GROUP: steps.LABELS}


class Annealing(Member):
    share = PARAMETERS.share
    _freezing = 0.0
    """The heat below which the chains stopped gaining; 0 until a turn has shown it."""
    _hottest = 0.0
    """The highest heat that warming has reached."""

    _recombined_at = PARAMETERS.first_recombining / PARAMETERS.recombining_growth

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._seconds = board.seconds_left()

    def suits(self) -> bool:
        board = self.board
        is_large = board.space.size >= PARAMETERS.fewest_genes
        return not board.has_free_reals and is_large and board.objective.pace > PARAMETERS.least_pace

    def turn(self) -> Steps[None]:
        board, landscape = self.board, self._landscape()
        starts = (board.best.genes, *board.space.sample(board.rng, PARAMETERS.chains - 1))
        heat = board.objective.spread / PARAMETERS.first_heat_divisor
        chains = [new_chain(start, heat, int(board.rng.integers(2**62))) for start in starts]
        seconds_a_step = yield from self._timed_advance(landscape, chains, PARAMETERS.steps_to_warm)
        hot, cold = self._range_of_heat(chains)
        for chain in chains:
            chain.state[steps.HEAT] = hot
            chain.state[[steps.BEST_COST, steps.BEST_VIOLATION]] = math.inf  # a restart's result must be its own
        is_last = yield from self._cool(landscape, chains, cold, seconds_a_step)
        self._note_freezing(chains, cold)
        for chain in chains:
            board.note_restart(point := (yield from board.score(chain.best)))
            if self._trips and not point.violation:
                self._trips.add(point.genes)
        if is_last or board.effort() > self._recombined_at * PARAMETERS.recombining_growth:
            yield from self._recombine()

    def last_word(self) -> Steps[None]:
        yield from self._recombine()

    @cached_property
    def _trips(self) -> Trips | None:
        legs = self.board.legs
        if not (legs and legs.is_whole_cost and self._tape):
            return None
        are_short = returns_in(legs).sum() * PARAMETERS.longest_mean_trip >= self.board.space.size
        return Trips(legs) if are_short else None

    def _recombine(self) -> Steps[None]:
        board = self.board
        if self._trips and not board.best.violation:
            cost = self._trips.add(board.best.genes)
            request = Request(
                lambda: board.seconds_left() - PARAMETERS.seconds_to_score, most_nodes=PARAMETERS.nodes_for_trips
            )
            x, work = self._trips.best_order(cost, request)
            board.add_work(0, work)
            self._recombined_at = board.effort()
            if x is not None:
                board.note((yield from board.score(x)))

    def _range_of_heat(self, warmed: list[Chain]) -> tuple[float, float]:
        """The heats at which this turn starts and ends."""
        warm = float(np.mean([chain.state[steps.HEAT] for chain in warmed]))
        self._hottest = max(self._hottest, warm)
        if not self._freezing:
            return warm, warm / PARAMETERS.first_cooling
        hot = min(self._hottest, self._freezing * PARAMETERS.above_freezing)
        return hot, self._freezing / PARAMETERS.below_freezing

    def _cool(self, landscape: Landscape, chains: list[Chain], cold: float, seconds_a_step: float) -> Steps[bool]:
        """Geometric cooling, down to `cold`. Gives whether the time limit leaves room for no further turn."""
        board = self.board
        growing_turns = PARAMETERS.growing_turns_with_trips if self._trips else PARAMETERS.growing_turns
        growth = PARAMETERS.growth ** min(self.turns, growing_turns)
        left = PARAMETERS.first_steps_for_a_gene * board.space.size * growth
        # If the time limit leaves no room for a further turn, this one cools by the clock, to end with it.
        seconds_needed = left * seconds_a_step * (1 + PARAMETERS.growth * PARAMETERS.room_for_a_turn)
        share, most = PARAMETERS.left_for_trips
        reserve = min(self._seconds * share, most) if self._trips else 0.0
        is_last = self.turns > 0 and board.seconds_left() - reserve < seconds_needed
        effort_a_step = PARAMETERS.lanes / board.objective.pace + PARAMETERS.seconds_a_step
        at_a_time = 1 + int(PARAMETERS.seconds_at_a_time / effort_a_step)
        while left > 0 and not board.at_floor(board.best):
            if is_last:
                left = max(1, int((board.seconds_left() - reserve) / seconds_a_step))
            for chain in chains:
                chain.state[steps.COOLING] = min(1.0, cold / chain.state[steps.HEAT]) ** (1 / left)
            count = min(left, at_a_time)
            latest = yield from self._timed_advance(landscape, chains, count)
            seconds_a_step += (latest - seconds_a_step) * PARAMETERS.clock_rate
            left -= count
        return is_last

    def _note_freezing(self, chains: list[Chain], cold: float) -> None:
        """It is the geometric mean of the heats at which the chains last gained."""
        self._freezing = math.exp(np.mean([math.log(max(cold, chain.state[steps.LAST_GAIN])) for chain in chains]))
        if self.turns:
            self._freezing = min(self._freezing, cold * PARAMETERS.below_freezing * PARAMETERS.most_freezing_rise)

    def _landscape(self) -> Landscape:
        space, legs = self.board.space, self.board.legs
        parts = [(_KINDS.get(x.kind, steps.NUMBERS), x.first, x.end, x.width) for x in space.chromosomes]
        pairs = [(number, *pair) for number, part in enumerate(space.chromosomes) for pair in part.precedence]
        low, high = np.array(space.box)
        landscape = Landscape(np.array(parts, np.int64), low, high, np.array(pairs, np.int64).reshape(-1, 3))
        if legs is None:
            return landscape
        near = nearest((legs.table + legs.table.T)[:-1, :-1], PARAMETERS.neighbours)
        return landscape._replace(table=legs.table, near=near, is_closed=legs.is_closed, is_priced=legs.is_whole_cost)

    @cached_property
    def _tape(self) -> Tape | None:
        return assemble_flat(graph()) if (graph := self.board.objective.graph) else None

    def _advance(self, tape: Tape, landscape: Landscape, count: int, chain: Chain) -> list[Floats]:
        """Gives some good feasible orders that the chain passed through, if their trips are wanted."""
        best, looks, passed = self.board.best.cost, PARAMETERS.looks_at_a_time if self._trips else 1, []
        for look in range(looks):
            advance(tape, landscape, chain, (count + look) // looks)
            is_near_the_best = chain.state[steps.COST] - best < PARAMETERS.pooled_within * abs(best)
            if is_near_the_best and not chain.state[steps.VIOLATION]:
                passed.append(chain.current.copy())
        return passed

    def _timed_advance(self, landscape: Landscape, chains: list[Chain], count: int) -> Steps[float]:
        """Takes `count` steps in each chain, and returns the real seconds that a step took."""
        board, started = self.board, time.monotonic()
        if tape := self._tape:
            passed = for_each(partial(self._advance, tape, landscape, count), chains, board.objective.threads)
            if self._trips:
                for x in itertools.chain(*passed):
                    self._trips.add(x)
            trials = count * PARAMETERS.lanes * len(chains)
            saved = trials / board.objective.pace * PARAMETERS.kernel_saving
            board.add_work(trials, count * PARAMETERS.seconds_a_step - saved)
        else:
            for _ in range(count):
                yield from _step_in_python(landscape, chains)
        bests = np.array([chain.best for chain in chains])
        board.note((yield bests).best(bests))
        return (time.monotonic() - started) / count


def new_chain(start: Floats, heat: float, seed: int) -> Chain:
    state = np.zeros(steps.STATE_SIZE)
    state[[steps.COST, steps.BEST_COST, steps.BEST_VIOLATION]] = math.inf
    state[steps.HEAT] = state[steps.COST_STEP] = heat
    return Chain(
        current=start.copy(),
        best=start.copy(),
        state=state,
        weights=np.zeros(steps.SORTS),
        seed=np.array([seed]),
        places=np.zeros(len(start), np.int64),
        candidates=np.empty((PARAMETERS.lanes, len(start))),
        allowances=np.empty(PARAMETERS.lanes),
        sorts=np.zeros(PARAMETERS.lanes, np.int64),
    )


def advance(tape: Tape, landscape: Landscape, chain: Chain, count: int) -> None:
    """So many steps, all within Numba."""
    steps.run_steps(kernel.run, *tape.program, landscape, chain, PARAMETERS, count)


def _step_in_python(landscape: Landscape, chains: list[Chain]) -> Steps[None]:
    for chain in chains:
        steps.propose(landscape, chain, PARAMETERS)
    scores = yield np.vstack([chain.candidates for chain in chains])
    table = np.column_stack((scores.cost, scores.violation, np.zeros(len(scores.cost))))
    for chain, results in zip(chains, np.split(table, len(chains))):
        steps.accept(chain, results, PARAMETERS)
