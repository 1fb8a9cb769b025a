"""GeneHunter's genetic algorithm: bit strings, roulette, one cut point, mutation bit by bit."""

import numpy as np

from sheetevolve.errors import UserError
from sheetevolve.formulation.space import Chromosome, Flags, Floats, Kind, Space, Wholes
from sheetevolve.search.methods.genetic.generational import Generational
from sheetevolve.search.methods.genetic.operators import one_point, partially_matched, redraw_genes, swap_genes
from sheetevolve.search.options import CLASSIC_PATIENCE, SearchOptions
from sheetevolve.search.protocol import Memory, Scores

_EXTINCTION_MUTATION = 0.1
_MOST_GENES = 50_000_000


class Classic(Generational):
    """A real gene is one of 2^bits evenly spaced values from its low bound to its high one."""

    patience = CLASSIC_PATIENCE

    def __init__(self, space: Space, options: SearchOptions, goals: int, memory: Memory | None) -> None:
        self._options, self._goals = options, goals
        self._span = space.high - space.low
        self._top = np.where(space.real, 2**options.bits - 1, np.minimum(self._span, 2.0**52)).astype(np.int64)
        self._widths = np.maximum(1, np.ceil(np.log2(self._top + 1.0))).astype(np.int64)
        self._survivors = min(options.population - 1, max(1, round(options.population * (1 - options.generation_gap))))
        if options.population * space.size > _MOST_GENES:
            raise UserError(
                f"A population of {options.population:,} with {space.size:,} genes each passes our limit of "
                f"{_MOST_GENES:,} genes in all. Make the population smaller."
            )
        self.space = space
        if memory:  # the grid may be another one than last time; budgets lie on no grid
            budget = space.of_kind(Kind.BUDGET)
            memory = memory._replace(population=np.where(budget, memory.population, self.fit(memory.population)))
        super().__init__(space, options.population, options.seed, memory)

    def _encode(self, candidates: Floats) -> Wholes:
        share = (candidates - self.space.low) / np.where(self._span > 0, self._span, 1)
        return np.rint(share * self._top).astype(np.int64)

    def _decode(self, codes: Wholes) -> Floats:
        share = codes / np.maximum(self._top, 1)
        values = np.where(self.space.real, self.space.low + share * self._span, self.space.low + codes)
        return np.where(codes == self._top, self.space.high, np.minimum(values, self.space.high))

    def fit(self, candidates: Floats) -> Floats:
        return self._decode(self._encode(candidates))

    def survivors(self, scores: Scores) -> tuple[Floats, Scores]:
        if self._goals > 1:
            return self.population, scores
        elite = self._options.elitism or self._extinct
        count = 1 if self._extinct else self._survivors
        rows = np.arange(count) if elite else self.rng.choice(self.size, count, replace=False)
        return self.population[rows], scores.take(rows)

    @property
    def _extinct(self) -> bool:
        return self._options.extinction > 0 and self.stale > 0 and self.stale % self._options.extinction == 0

    def breed(self) -> Floats:
        options = self._options
        if self._extinct:
            mothers = fathers = np.repeat(self.population[:1], self.size - 1, axis=0)
            return self._children(mothers, fathers, max(options.mutation, _EXTINCTION_MUTATION))
        # The wheel's slots go by rank, so that neither the fitness's scale nor its sign matters.
        slots = np.arange(self.size, 0, -1.0) ** 2
        mothers, fathers = self.population[
            self.rng.choice(self.size, (2, self.size - self._survivors), p=slots / slots.sum())
        ]
        return self._children(mothers, fathers, options.mutation)

    def _children(self, mothers: Floats, fathers: Floats, rate: float) -> Floats:
        rng, space = self.rng, self.space
        codes, father_codes = self._encode(mothers), self._encode(fathers)
        for part in space.chromosomes:
            genes = part.genes
            crossed = rng.random(len(mothers)) < self._options.crossover
            if part.kind is Kind.ORDER:
                orders = partially_matched(mothers[:, genes], fathers[:, genes], crossed, rng)
                swap_genes(orders, rate, rng)
                codes[:, genes] = orders
            elif part.kind is Kind.GROUP:
                groups = one_point(mothers[:, genes], fathers[:, genes], crossed, rng)
                codes[:, genes] = (
                    redraw_genes(groups, space.low[genes], space.high[genes], rate, rng) - space.low[genes]
                )
            else:
                codes[:, genes] = self._bit_strings(part, codes[:, genes], father_codes[:, genes], crossed, rate)
        if self._options.diversity:
            radius = max(1, round(self._options.diversity_radius * 2**self._options.bits))
            nudged = space.real & (rng.random(codes.shape) < self._options.diversity_rate)
            codes = np.clip(codes + nudged * rng.integers(-radius, radius + 1, codes.shape), 0, self._top)
        return self._decode(codes)

    def _bit_strings(self, part: Chromosome, mothers: Wholes, fathers: Wholes, crossed: Flags, rate: float) -> Wholes:
        """The genes of a chromosome, most significant bit first, are one string with one cut.

        They are in Gray code, where neighbouring values differ by one bit (Caruana and Schaffer, 1988).
        """
        mothers, fathers = mothers ^ mothers >> 1, fathers ^ fathers >> 1
        widths = self._widths[part.genes]
        ends = widths.cumsum()
        cuts = np.where(crossed, self.rng.integers(1, max(2, ends[-1]), len(mothers)), ends[-1])
        from_father = (1 << np.clip(ends - cuts[:, None], 0, widths)) - 1
        children = mothers & ~from_father | fathers & from_father
        bits = len(mothers) * int(ends[-1])
        rows, places = np.divmod(self.rng.choice(bits, self.rng.binomial(bits, rate), replace=False), ends[-1])
        columns = ends.searchsorted(places, side="right")
        np.bitwise_xor.at(children, (rows, columns), 1 << (ends[columns] - 1 - places))
        for shift in (1, 2, 4, 8, 16, 32):
            children ^= children >> shift
        result: Wholes = children % (self._top[part.genes] + 1)
        return result
