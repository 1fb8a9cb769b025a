"""GeneHunter's genetic algorithm: bit strings, roulette, one cut point, mutation bit by bit."""

from dataclasses import dataclass

import numpy as np

from sheetevolve.errors import UserError
from sheetevolve.formulation.space import Chromosome, Flags, Floats, Kind, Space, Wholes
from sheetevolve.search.methods.genetic.generational import Generational
from sheetevolve.search.methods.genetic.operators import one_point, partially_matched, redraw_genes, swap_genes
from sheetevolve.search.options import CLASSIC_PATIENCE, SearchOptions
from sheetevolve.search.protocol import Memory, Scores

_LARGEST_CODE = 2.0**52
"""A float holds every whole number up to this, with room to round."""


@dataclass(frozen=True)
class ClassicParameters:
    """The numbers that are not the user's to set. The others are in `SearchOptions`."""

    extinction_mutation: float = 0.1
    """The least mutation rate for the mutants that refill the population after an extinction."""
    rank_power: int = 2
    """A member's slot on the roulette wheel is its rank from the bottom, to this power."""
    most_genes: int = 50_000_000
    """In the whole population, so that it fits in memory."""


PARAMETERS = ClassicParameters()


class Classic(Generational):
    """A real gene is one of 2^bits evenly spaced values from its low bound to its high one."""

    patience = CLASSIC_PATIENCE

    def __init__(self, space: Space, options: SearchOptions, goals: int, memory: Memory | None) -> None:
        self._options, self._goals = options, goals
        self._span = space.high - space.low
        self._top = np.where(space.real, 2**options.bits - 1, np.minimum(self._span, _LARGEST_CODE)).astype(np.int64)
        self._widths = np.maximum(1, np.ceil(np.log2(self._top + 1.0))).astype(np.int64)
        self._survivors = min(options.population - 1, max(1, round(options.population * (1 - options.generation_gap))))
        if options.population * space.size > PARAMETERS.most_genes:
            raise UserError(
                f"A population of {options.population:,} with {space.size:,} genes each passes our limit of "
                f"{PARAMETERS.most_genes:,} genes in all. Make the population smaller."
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
            return self._children(mothers, fathers, max(options.mutation, PARAMETERS.extinction_mutation))
        # The wheel's slots go by rank, so that neither the fitness's scale nor its sign matters.
        slots = np.arange(self.size, 0, -1.0) ** PARAMETERS.rank_power
        parents = self.rng.choice(self.size, (2, self.size - self._survivors), p=slots / slots.sum())
        mothers, fathers = self.population[parents]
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
                groups = redraw_genes(groups, space.low[genes], space.high[genes], rate, rng)
                codes[:, genes] = groups - space.low[genes]
            else:
                codes[:, genes] = self._bit_strings(part, codes[:, genes], father_codes[:, genes], crossed, rate)
        return self._decode(self._nudged(codes) if self._options.diversity else codes)

    def _nudged(self, codes: Wholes) -> Wholes:
        """GeneHunter's diversity operator: some real genes take a small step."""
        options = self._options
        radius = max(1, round(options.diversity_radius * 2**options.bits))
        is_nudged = self.space.real & (self.rng.random(codes.shape) < options.diversity_rate)
        steps = self.rng.integers(-radius, radius + 1, codes.shape)
        return np.clip(np.where(is_nudged, codes + steps, codes), 0, self._top)

    def _bit_strings(self, part: Chromosome, mothers: Wholes, fathers: Wholes, crossed: Flags, rate: float) -> Wholes:
        """The genes of a chromosome, most significant bit first, are one string with one cut.

        They are in Gray code, where neighbouring values differ by one bit (Caruana and Schaffer, 1988).
        """
        widths = self._widths[part.genes]
        children = _cross_bits(_to_gray(mothers), _to_gray(fathers), widths, crossed, self.rng)
        _flip_bits(children, widths, rate, self.rng)
        return _from_gray(children) % (self._top[part.genes] + 1)


def _to_gray(codes: Wholes) -> Wholes:
    return codes ^ (codes >> 1)


def _from_gray(codes: Wholes) -> Wholes:
    """Each of the 64 bits becomes the parity of itself and those above it."""
    for shift in (1, 2, 4, 8, 16, 32):
        codes = codes ^ (codes >> shift)
    return codes


def _cross_bits(mothers: Wholes, fathers: Wholes, widths: Wholes, crossed: Flags, rng: np.random.Generator) -> Wholes:
    """The mother's bits up to a cut and the father's after it. `widths` has each gene's number of bits."""
    ends, length = widths.cumsum(), int(widths.sum())
    cuts = np.where(crossed, rng.integers(1, max(2, length), len(mothers)), length)
    from_father = (1 << np.clip(ends - cuts[:, None], 0, widths)) - 1
    return np.asarray((mothers & ~from_father) | (fathers & from_father))


def _flip_bits(codes: Wholes, widths: Wholes, rate: float, rng: np.random.Generator) -> None:
    """In place: each bit flips with probability `rate`."""
    ends, length = widths.cumsum(), int(widths.sum())
    bits = len(codes) * length
    rows, places = np.divmod(rng.choice(bits, rng.binomial(bits, rate), replace=False), length)
    columns = ends.searchsorted(places, side="right")
    np.bitwise_xor.at(codes, (rows, columns), 1 << (ends[columns] - 1 - places))
