"""Walks of tabu search, side by side. Each starts from a blend of two good schedules, or at first at random."""

from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.shops import NO_GENE, Shop
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.search.board import Board, Member
from sheetevolve.search.methods.dispatch.tabu import Operations, Walk, walk_on
from sheetevolve.search.protocol import Steps
from sheetevolve.search.side_by_side import for_each


class DispatchParameters(NamedTuple):
    walks: int = 2
    patience: int = 100
    """Steps without a new best that end a walk, for each operation."""
    kept: int = 8
    """Schedules, from which later walks start."""
    seconds_an_operation: float = 6e-8
    """Nominal, in a step."""
    seconds_at_a_time: float = 0.03


PARAMETERS = DispatchParameters()


class _Schedule(NamedTuple):
    length: float
    options: Wholes
    order: Wholes


class Dispatch(Member):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._kept: list[_Schedule] = []

    def suits(self) -> bool:
        shop = self.board.knowledge.shop
        self.suffices = bool(shop and shop.is_whole_cost and not self.board.is_constrained)
        return shop is not None

    def turn(self) -> Steps[None]:
        board = self.board
        if (shop := board.knowledge.shop) is None:
            return
        size, is_fresh = len(shop.jobs), len(self._kept) < PARAMETERS.kept
        walks = [self._walk_from(shop, *self._start(shop)) for _ in range(PARAMETERS.walks)]
        operations, steps = (
            _operations(shop),
            1 + int(PARAMETERS.seconds_at_a_time / PARAMETERS.seconds_an_operation / size),
        )
        while any(walk.steps[0] - walk.steps[1] < PARAMETERS.patience * size for walk in walks):
            for_each(lambda walk: walk_on(operations, walk, steps), walks, board.objective.threads)
            board.add_work(0, PARAMETERS.seconds_at_a_time)
            candidates = np.array([self._candidate(shop, walk) for walk in walks])
            board.note((scores := (yield candidates)).best(candidates))
        for row, walk in enumerate(walks):
            if is_fresh:
                board.note_restart(scores.point(candidates, row))
            self._kept.insert(0, _Schedule(float(walk.best_length[0]), walk.best_options, walk.best_order))
        self._kept = sorted(self._kept, key=lambda x: x.length)[: PARAMETERS.kept]

    def _start(self, shop: Shop) -> tuple[Wholes, Wholes]:
        """The options, and an order of the operations that keeps each job's own."""
        rng, size = self.board.rng, len(shop.jobs)
        if len(self._kept) < PARAMETERS.kept:
            options = (rng.random(shop.machines.shape) * (shop.machines >= 0)).argmax(axis=1)
            return options, rng.permutation(shop.jobs).argsort(kind="stable").argsort()
        first, second = (self._kept[k] for k in rng.choice(len(self._kept), 2, replace=False))
        takes_first = (rng.random(shop.jobs.max() + 1) < 0.5)[shop.jobs]
        places = np.where(takes_first, first.order.argsort(), second.order.argsort())
        return np.where(rng.random(size) < 0.5, first.options, second.options), places.argsort(kind="stable")

    def _walk_from(self, shop: Shop, options: Wholes, order: Wholes) -> Walk:
        size, machines = len(order), shop.machines[order, options[order]]
        queues = np.full((shop.machines.max() + 1, size + 1), size)
        for machine, queue in enumerate(queues):
            queue[: (machines == machine).sum()] = order[machines == machine]
        return Walk(
            options=options,
            queues=queues,
            barred_until=np.zeros_like(shop.machines),
            best_options=options.copy(),
            best_order=order.copy(),
            best_length=np.array([np.inf]),
            steps=np.zeros(2, np.int64),
            seed=self.board.rng.integers(2**62, size=1),
        )

    def _candidate(self, shop: Shop, walk: Walk) -> Floats:
        space, has_choice = self.board.space, shop.genes != NO_GENE
        x, genes = space.start.copy(), shop.genes[has_choice]
        x[shop.order.genes], x[genes] = shop.items[walk.best_order], space.low[genes] + walk.best_options[has_choice]
        return x


def _operations(shop: Shop) -> Operations:
    none, numbers = len(shop.jobs), np.arange(len(shop.jobs))
    before = np.where(np.diff(shop.jobs, prepend=-1) == 0, numbers - 1, none)
    after = np.where(np.diff(shop.jobs, append=-1) == 0, numbers + 1, none)
    return Operations(before, after, np.ascontiguousarray(shop.machines), np.ascontiguousarray(shop.durations))
