"""NSGA-II, the default for several goals (Deb, Pratap, Agarwal and Meyarivan, 2002)."""

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.methods.genetic.generational import Generational
from sheetevolve.search.methods.genetic.operators import partially_matched, redraw_genes, reverse_stretches
from sheetevolve.search.protocol import Memory, Objective

PATIENCE = 150
_SPREAD_INDEX = 15.0


class Nsga(Generational):
    patience = PATIENCE

    def __init__(self, objective: Objective, seed: int, memory: Memory | None) -> None:
        super().__init__(
            objective.knowledge.space, 200 if objective.pace > 1000 else 40, seed, memory, objective.knowledge.gene_rows
        )

    def breed(self) -> Floats:
        rng, space, shape = self.rng, self.space, self.population.shape
        mothers, fathers = self.population[rng.integers(self.size, size=(2, 2, self.size)).min(axis=0)]
        # Simulated binary crossover for most; a difference vector for the rest, to follow slanted fronts.
        draw = rng.random(shape)
        stretch = np.where(draw < 0.5, 2 * draw, 1 / (2 - 2 * draw)) ** (1 / (_SPREAD_INDEX + 1))
        blend = (mothers + fathers + rng.choice((-1, 1), shape) * stretch * (mothers - fathers)) / 2
        children = np.where(rng.random(shape) < 0.5, blend, mothers)
        others = self.population[rng.integers(self.size, size=self.size)]
        children = np.where(
            rng.random((self.size, 1)) < 0.3,
            mothers + rng.random((self.size, 1)) * (others - fathers),
            children,
        )
        scale = np.where(space.bounded, space.high - space.low, np.maximum(np.abs(children), 1))
        steps = rng.standard_normal(shape) * np.where(
            space.real, scale * 10 ** rng.uniform(-3, -0.5, shape), 1 + scale / 20
        )
        children += steps * (rng.random(shape) < 1 / space.size)
        children = np.clip(np.where(space.real, children, np.rint(children)), *space.box)
        for part in space.parts(Kind.GROUP):
            genes = part.genes
            mixed = np.where(draw[:, genes] < 0.5, mothers[:, genes], fathers[:, genes])
            children[:, genes] = redraw_genes(mixed, space.low[genes], space.high[genes], 1 / part.size, rng)
        for part in space.parts(Kind.ORDER):
            orders = partially_matched(mothers[:, part.genes], fathers[:, part.genes], draw[:, 0] < 0.3, rng)
            children[:, part.genes] = reverse_stretches(orders, rng)
        return np.asarray(children)
