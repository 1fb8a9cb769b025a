"""The default's evolution: tree GP in which every child has its constants fitted and is linearly scaled."""

from collections.abc import Sequence

import numpy as np

from sheetevolve.discovery.gp import tournaments
from sheetevolve.discovery.judge import Sample
from sheetevolve.discovery.kernel import CROSSOVER, END, MUTATION, NUDGE, Symbol, breed, fit, ramped
from sheetevolve.discovery.tree import Tree, apply, number, pack, sizes, tokens, unflatten
from sheetevolve.formulation.space import Floats
from sheetevolve.search.protocol import Conclusion, Memory, Method, Scores, Stop

_POPULATION, _LONGEST, _DEEPEST = 300, 45, 12
_ITERATIONS = 5
_PATIENCE = 12
_WEIGHTS = {
    **dict.fromkeys((Symbol.SQRT, Symbol.EXP, Symbol.LN, Symbol.SIN, Symbol.COS, Symbol.POWER), 5),
    **dict.fromkeys((Symbol.ADD, Symbol.SUBTRACT, Symbol.DIVIDE), 10),
    Symbol.MULTIPLY: 15,
}
"""How often each function is drawn, against 1 for the rarer ones."""


class Memetic(Method):
    """Restarts when it stalls; every other start is seeded with the best formulas known."""

    def __init__(
        self, sample: Sample, functions: frozenset[Symbol], floor: float, seeds: Sequence[Tree], seed: int
    ) -> None:
        self._sample, self._floor, self._rng = sample, floor, np.random.default_rng(seed)
        symbols = [Symbol.SQUARE if x is Symbol.POWER else x for x in functions for _ in range(_WEIGHTS.get(x, 1))]
        self._primitives = tokens(symbols), len(sample.inputs), np.array([-3.0, 3.0])
        self._seeds = pack([tree for tree in seeds if tree.size <= _LONGEST], _LONGEST)
        self._trees, self._costs = np.empty((0, _LONGEST)), np.empty(0)
        self._children, self._fits = self._trees, np.empty((0, 3))
        self._starts = self._stale = 0
        self._best: dict[int, tuple[float, Floats, Floats]] = {}

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))

    def ask(self) -> Floats | Conclusion:
        if any(error <= self._floor for error, _, _ in self._best.values()):
            return Conclusion(Stop.FORMULA_FITS)
        if not len(self._trees) or self._stale >= _PATIENCE:
            known = np.vstack((self._seeds, *(row for _, row, _ in self._best.values())))
            fresh = _padded(ramped(_POPULATION, 1, 3, *self._primitives, self._seed()))
            self._children = np.vstack((known, fresh)) if self._starts % 3 == 0 else fresh
            self._trees, self._costs, self._starts, self._stale = self._trees[:0], self._costs[:0], self._starts + 1, 0
        else:
            parents = tournaments(self._costs, (_POPULATION, 2), 3, self._rng)
            moves = self._rng.choice([CROSSOVER, MUTATION, NUDGE], _POPULATION, p=[0.35, 0.2, 0.45])
            self._children = _padded(
                breed(self._trees, parents, moves, 0.6, _DEEPEST, _LONGEST, *self._primitives, self._seed())
            )
        return self._children

    def evaluate(self, trees: Floats) -> Floats:
        """Fits the constants in place, so that children inherit them."""
        self._fits = fit(trees, np.zeros(_LONGEST, bool), *self._sample, _ITERATIONS, True)
        return self._fits[:, 0]

    def tell(self, scores: Scores) -> None:
        counts, errors = sizes(self._children), scores.cost
        order = np.lexsort((errors, counts))
        for row in order[np.unique(counts[order], return_index=True)[1]].tolist():
            if errors[row] < self._best.get(int(counts[row]), (np.inf,))[0]:
                self._best[int(counts[row])] = errors[row], self._children[row].copy(), self._fits[row, 1:].copy()
        # Each start puts a price of its own on size, so that some stay small and some reach far.
        costs = np.concatenate(
            (self._costs, np.log(errors + self._floor) + counts * (0.1, 0.25, 0.05, 0.4)[self._starts % 4])
        )
        distinct = np.unique(costs.round(3), return_index=True)[1][:_POPULATION]
        self._stale = 0 if costs.min() < self._costs.min(initial=np.inf) - 0.05 else self._stale + 1
        self._trees, self._costs = np.vstack((self._trees, self._children))[distinct], costs[distinct]

    def memory(self) -> Memory:
        return Memory(self._trees, {})

    def finds(self) -> list[Tree]:
        """The best of each size, with its slope and intercept."""
        return [
            apply(Symbol.ADD, apply(Symbol.MULTIPLY, number(slope), unflatten(row)), number(intercept))
            for _, row, (slope, intercept) in self._best.values()
        ]


def _padded(trees: Floats) -> Floats:
    return np.pad(trees, ((0, 0), (0, _LONGEST - trees.shape[1])), constant_values=END)
