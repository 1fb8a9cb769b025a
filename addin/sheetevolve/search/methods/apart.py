"""Differential evolution in which each separate part of a model keeps its own winners.

One trial then tries something new in every part, so a hundred small problems take the trials of one.
"""

from dataclasses import dataclass

import numpy as np

from sheetevolve.formulation.separating import Pieces
from sheetevolve.formulation.space import Floats, Space
from sheetevolve.search.board import Member
from sheetevolve.search.protocol import Steps


@dataclass(frozen=True)
class ApartParameters:
    members_for_a_gene: int = 8
    """For each gene of the largest part."""
    least_members: int = 16
    """However small the parts are."""
    reaches: tuple[float, ...] = (1.0, 10.0, 100.0, 1000.0)
    """The scales on which turns sample genes of wide range. After each round of them the population grows."""
    generations_for_a_gene: int = 400
    """The most in a turn, for each gene of the largest part."""
    generations_at_a_time: int = 20
    """Generations between reports to the driver."""
    weights: tuple[float, float] = (0.3, 1.0)
    """The range of the differential weight F."""
    rounding_noise: float = 0.3
    """The standard deviation of what is added to a whole gene before it is rounded."""
    edge_chance: float = 0.2
    """That a real gene which passes a bound stops on it, and not halfway to it."""
    settled_costs: float = 1e-13
    """A part has settled when its costs differ by less than this share."""
    settled_genes: float = 1e-15
    """Or when its genes do, by this share."""
    seconds_a_generation: float = 1e-4
    """Nominal seconds, without the trials and the next."""
    seconds_a_gene: float = 4e-8
    """Nominal seconds for each gene of each member."""


PARAMETERS = ApartParameters()


class Apart(Member):
    suffices = True

    def suits(self) -> bool:
        return self.board.pieces is not None

    def turn(self) -> Steps[None]:
        board, space, rng = self.board, self.board.space, self.board.rng
        if (pieces := board.pieces) is None:
            return
        largest = int(np.bincount(pieces.of_gene).max())
        rounds, turn_in_round = divmod(self.turns, len(PARAMETERS.reaches))
        size = max(PARAMETERS.least_members, PARAMETERS.members_for_a_gene * largest) * (1 + rounds)
        population = space.sample(rng, size, reach=PARAMETERS.reaches[turn_in_round])
        costs, violations = pieces.score(population)
        for generation in range(1, PARAMETERS.generations_for_a_gene * largest + 1):
            trials = _trials(space, population, rng)
            new_costs, new_violations = pieces.score(trials)
            wins = (new_violations < violations) | ((new_violations == violations) & (new_costs <= costs))
            population = np.where(wins[:, pieces.of_gene], trials, population)
            costs, violations = np.where(wins, new_costs, costs), np.where(wins, new_violations, violations)
            board.add_work(size, PARAMETERS.seconds_a_generation + population.size * PARAMETERS.seconds_a_gene)
            if generation % PARAMETERS.generations_at_a_time == 0:
                yield _best_of_each_part(population, costs, violations, pieces)[None]
                if _has_settled(population, costs, pieces):
                    break
        own = _best_of_each_part(population, costs, violations, pieces)
        both = np.array([own, board.best.genes])
        merged = _best_of_each_part(both, *pieces.score(both), pieces)
        board.note_restart((yield from board.score(own)))
        board.note((yield from board.score(merged)))


def _trials(space: Space, population: Floats, rng: np.random.Generator) -> Floats:
    """One for each member, by rand/1 without crossover."""
    size = len(population)
    base, plus, minus = (population[rng.permutation(size)] for _ in range(3))
    trials = base + rng.uniform(*PARAMETERS.weights, (size, 1)) * (plus - minus)
    rounded = np.floor(trials + rng.normal(0.5, PARAMETERS.rounding_noise, trials.shape))
    trials = np.where(space.real, trials, rounded)
    edge, to_edge = np.clip(trials, *space.box), rng.random((size, 1)) < PARAMETERS.edge_chance
    return np.where((edge == trials) | ~space.real | to_edge, edge, (edge + population) / 2)


def _best_of_each_part(population: Floats, costs: Floats, violations: Floats, pieces: Pieces) -> Floats:
    """One candidate, made of each part's winner. `costs` and `violations` are (members, parts)."""
    winners = np.lexsort((costs, violations), axis=0)[0]
    return np.asarray(population[winners[pieces.of_gene], np.arange(population.shape[1])])


def _has_settled(population: Floats, costs: Floats, pieces: Pieces) -> bool:
    with np.errstate(invalid="ignore"):
        is_level = np.ptp(costs, axis=0) <= PARAMETERS.settled_costs * np.abs(costs).min(axis=0)
    is_alike = np.ptp(population, axis=0) <= PARAMETERS.settled_genes * np.abs(population[0])
    return bool((is_level[pieces.of_gene] | is_alike).all())
