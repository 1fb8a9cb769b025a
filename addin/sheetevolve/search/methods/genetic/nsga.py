"""NSGA-II, the default for several goals (Deb, Pratap, Agarwal and Meyarivan, 2002)."""

from dataclasses import dataclass

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.methods.genetic.generational import Generational
from sheetevolve.search.methods.genetic.operators import partially_matched, redraw_genes, reverse_stretches
from sheetevolve.search.protocol import Memory, Objective


@dataclass(frozen=True)
class NsgaParameters:
    patience: int = 150
    """The generations without an advance of the front that end a run."""
    size: int = 200
    """Of the population."""
    slow_size: int = 40
    """Of the population, for a slow model."""
    slow_pace: float = 1000.0
    """Trials a second, up to which a model is slow."""
    tournament: int = 2
    """Each parent is the best of so many random members."""
    distribution_index: float = 15.0
    """Of simulated binary crossover. A higher one keeps children nearer to their parents."""
    crossover_chance: float = 0.5
    """That a gene is crossed, and not just the mother's."""
    difference_chance: float = 0.3
    """That a child is made by a difference vector instead."""
    order_crossover_chance: float = 0.3
    """That an order is crossed before it is mutated."""
    step_exponents: tuple[float, float] = (-3.0, -0.5)
    """A real gene's mutation is its scale times a power of ten in this range."""
    whole_step_divisor: float = 20.0
    """A whole gene's mutation is 1, plus its scale over this."""


PARAMETERS = NsgaParameters()


class Nsga(Generational):
    patience = PARAMETERS.patience

    def __init__(self, objective: Objective, seed: int, memory: Memory | None) -> None:
        size = PARAMETERS.size if objective.pace > PARAMETERS.slow_pace else PARAMETERS.slow_size
        super().__init__(objective.knowledge.space, size, seed, memory, objective.knowledge.gene_rows)

    def breed(self) -> Floats:
        rng, space = self.rng, self.space
        # The population is sorted best first, so the lowest row wins a tournament.
        mothers, fathers = self.population[rng.integers(self.size, size=(PARAMETERS.tournament, 2, self.size)).min(0)]
        draws = rng.random(mothers.shape)
        children = self._mutated(self._crossed(mothers, fathers, draws))
        for part in space.parts(Kind.GROUP):
            genes = part.genes
            mixed = np.where(draws[:, genes] < 0.5, mothers[:, genes], fathers[:, genes])
            children[:, genes] = redraw_genes(mixed, space.low[genes], space.high[genes], 1 / part.size, rng)
        crossed = draws[:, 0] < PARAMETERS.order_crossover_chance  # any one draw for each child will do
        for part in space.parts(Kind.ORDER):
            orders = partially_matched(mothers[:, part.genes], fathers[:, part.genes], crossed, rng)
            children[:, part.genes] = reverse_stretches(orders, rng)
        return children

    def _crossed(self, mothers: Floats, fathers: Floats, draws: Floats) -> Floats:
        """Simulated binary crossover (Deb and Agrawal, 1995) for most; a difference vector, for slanted fronts."""
        rng, shape = self.rng, mothers.shape
        spread = np.where(draws < 0.5, 2 * draws, 1 / (2 - 2 * draws)) ** (1 / (PARAMETERS.distribution_index + 1))
        blend = (mothers + fathers + rng.choice((-1, 1), shape) * spread * (mothers - fathers)) / 2
        children = np.where(rng.random(shape) < PARAMETERS.crossover_chance, blend, mothers)
        others = self.population[rng.integers(self.size, size=self.size)]
        by_difference = rng.random((self.size, 1)) < PARAMETERS.difference_chance
        return np.where(by_difference, mothers + rng.random((self.size, 1)) * (others - fathers), children)

    def _mutated(self, children: Floats) -> Floats:
        """On average one gene of each child takes a normal step."""
        rng, space, shape = self.rng, self.space, children.shape
        scale = np.where(space.bounded, space.high - space.low, np.maximum(np.abs(children), 1))
        steps = rng.standard_normal(shape)
        real_scale = scale * 10 ** rng.uniform(*PARAMETERS.step_exponents, shape)
        steps *= np.where(space.real, real_scale, 1 + scale / PARAMETERS.whole_step_divisor)
        children = np.where(rng.random(shape) < 1 / space.size, children + steps, children)
        return np.clip(np.where(space.real, children, np.rint(children)), *space.box)
