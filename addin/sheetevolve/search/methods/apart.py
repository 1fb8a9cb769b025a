"""Differential evolution in which each separate part of a model keeps its own winners.

One trial then tries something new in every part, so a hundred small problems take the trials of one.
"""

import numpy as np

from sheetevolve.formulation.separating import Pieces
from sheetevolve.formulation.space import Floats
from sheetevolve.search.board import Member
from sheetevolve.search.protocol import Steps

_MEMBERS_FOR_A_GENE, _LEAST_MEMBERS = 8, 16
_GENERATIONS_FOR_A_GENE = 400
_SETTLED = 1e-13


class Apart(Member):
    suffices = True

    def suits(self) -> bool:
        return self.board.pieces is not None

    def turn(self) -> Steps[None]:
        board, space, rng = self.board, self.board.space, self.board.rng
        if (pieces := board.pieces) is None:
            return
        largest, genes = int(np.bincount(pieces.of_gene).max()), np.arange(space.size)
        size = max(_LEAST_MEMBERS, _MEMBERS_FOR_A_GENE * largest) * (1 + self.turns // 4)
        population = space.sample(rng, size, reach=10.0 ** (self.turns % 4))
        costs, violations = pieces.score(population)
        for generation in range(_GENERATIONS_FOR_A_GENE * largest):
            base, plus, minus = (population[rng.permutation(size)] for _ in range(3))
            trials = base + rng.uniform(0.3, 1.0, (size, 1)) * (plus - minus)
            trials = np.where(space.real, trials, np.floor(trials + rng.normal(0.5, 0.3, trials.shape)))
            edge = np.clip(trials, *space.box)
            trials = np.where(
                (edge == trials) | ~space.real | (rng.random((size, 1)) < 0.2), edge, (edge + population) / 2
            )
            new_costs, new_violations = pieces.score(trials)
            wins = (new_violations < violations) | ((new_violations == violations) & (new_costs <= costs))
            population = np.where(wins[:, pieces.of_gene], trials, population)
            costs, violations = np.where(wins, new_costs, costs), np.where(wins, new_violations, violations)
            board.add_work(size, 1e-4 + population.size * 4e-8)
            if generation % 20 == 19:
                yield population[np.lexsort((costs, violations), axis=0)[0, pieces.of_gene], genes][None]
                if _has_settled(population, costs, pieces):
                    break
        own = population[np.lexsort((costs, violations), axis=0)[0, pieces.of_gene], genes]
        both = np.array([own, board.best.genes])
        merged = both[np.lexsort(pieces.score(both), axis=0)[0, pieces.of_gene], genes]
        board.note_restart((yield from board.score(own)))
        board.note((yield from board.score(merged)))


def _has_settled(population: Floats, costs: Floats, pieces: Pieces) -> bool:
    with np.errstate(invalid="ignore"):
        is_level = np.ptp(costs, axis=0) <= _SETTLED * np.abs(costs).min(axis=0)
    return bool((is_level[pieces.of_gene] | (np.ptp(population, axis=0) <= 1e-15 * np.abs(population[0]))).all())
