"""Gene expression programming (Ferreira, 2006).

A gene is a head of any symbols and a tail of terminals. With random numerical constants it goes on with
a Dc domain of indices, and then the constants themselves. Tokens are the kernel's, and 0 is the placeholder "?".
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sheetevolve.discovery.gp import roulette
from sheetevolve.discovery.kernel import UNIT, Symbol, express
from sheetevolve.discovery.tree import tokens
from sheetevolve.formulation.space import Floats
from sheetevolve.jit import jit
from sheetevolve.search.protocol import Conclusion, Memory, Method, Scores, Stop


class Rates(NamedTuple):
    """Mutations are for each position; the rest for each chromosome, or each adjacent pair."""

    mutation: float = 0.044
    inversion: float = 0.1
    is_transposition: float = 0.1
    ris_transposition: float = 0.1
    gene_transposition: float = 0.1
    one_point: float = 0.3
    two_point: float = 0.3
    gene_recombination: float = 0.3
    dc_mutation: float = 0.044
    dc_inversion: float = 0.1
    dc_transposition: float = 0.1
    constant_mutation: float = 0.01


@dataclass(frozen=True)
class GepSettings:
    population: int = 50
    genes: int = 4
    head: int = 6
    link: Symbol = Symbol.MULTIPLY
    functions: frozenset[Symbol] = frozenset({Symbol.ADD, Symbol.SUBTRACT, Symbol.MULTIPLY, Symbol.DIVIDE})
    pool: int = 0
    """How many constants each gene carries."""
    constants: tuple[float, ...] = (0.0, 1.0, 2.0, 3.0)
    """What they are drawn from."""
    rates: Rates = Rates()  # noqa: RUF009  (a tuple)
    best_fitness: float = 1000.0
    """The roulette's weight is this less the cost, and the run ends at a cost of 0."""


def relative_shortfall(predictions: Floats, target: Floats) -> Floats:
    """Ferreira's fitness with a range of 100% and a precision of 0.01%, as what it lacks of 100 for each case."""
    with np.errstate(all="ignore"):
        errors = np.minimum(100 * np.abs((predictions - target) / target), 100)
    shortfall = np.where(errors <= 0.01, 0, errors).sum(axis=1)
    return np.where(np.isnan(shortfall), 100.0 * len(target), shortfall)


class Gep(Method):
    """A method for the driver: it asks about the trees that its chromosomes express."""

    def __init__(self, variables: int, settings: GepSettings, seed: int) -> None:
        self._settings, self._rng = settings, np.random.default_rng(seed)
        self._functions = tokens(settings.functions)
        self._terminals = np.array([*(Symbol.INPUT + np.arange(variables)) * UNIT, *[0.0] * bool(settings.pool)])
        self._constants = np.array(settings.constants)
        head, pool = settings.head, settings.pool
        domains = [(np.concatenate((self._functions, self._terminals)), head), (self._terminals, head + 1)]
        domains += [(np.arange(float(pool)), head + 1), (self._constants, pool)] if pool else []
        shape = settings.population, settings.genes
        self.chromosomes = np.concatenate(
            [self._rng.choice(choices, (*shape, length)) for choices, length in domains], axis=2
        )
        self._costs: Floats | None = None

    def ask(self) -> Floats | Conclusion:
        settings, costs = self._settings, self._costs
        if costs is not None:
            if costs.min() <= 0:
                return Conclusion(Stop.FORMULA_FITS)
            chosen = roulette(np.maximum(settings.best_fitness - costs, 0), (len(costs),), self._rng)
            chosen[0] = costs.argmin()
            self.chromosomes = self.chromosomes[chosen]
            alphabet = self._functions, self._terminals, self._constants
            vary(
                self.chromosomes[1:],
                settings.head,
                settings.pool,
                *alphabet,
                np.array(settings.rates),
                int(self._rng.integers(2**31)),
            )
        return express(self.chromosomes, settings.head, settings.pool, settings.link * UNIT)

    def tell(self, scores: Scores) -> None:
        self._costs = scores.cost

    def memory(self) -> Memory:
        return Memory(self.chromosomes.reshape(len(self.chromosomes), -1), {})


@jit()
def _invert(domain: Floats) -> None:
    i, j = np.random.randint(len(domain)), np.random.randint(len(domain))
    domain[min(i, j) : max(i, j) + 1] = domain[min(i, j) : max(i, j) + 1][::-1].copy()


@jit()
def _insert(domain: Floats, place: int, source: Floats, first: int, longest: int) -> None:
    """Copies a stretch of the source in at `place`; the domain is cut back to its length."""
    stretch = source[first : first + 1 + np.random.randint(longest)]
    domain[place:] = np.concatenate((stretch, domain[place:]))[: len(domain) - place]


@jit()
def _mutate(
    gene: Floats, head: int, pool: int, functions: Floats, terminals: Floats, constants: Floats, rates: Floats
) -> None:
    coding = 2 * head + 1
    for i in range(len(gene)):
        if np.random.random() >= rates[0 if i < coding else 8 if i < len(gene) - pool else 11]:
            continue
        if i < coding:
            pick = np.random.randint(len(terminals) + len(functions) * (i < head))
            gene[i] = terminals[pick] if pick < len(terminals) else functions[pick - len(terminals)]
        else:
            gene[i] = np.random.randint(pool) if i < len(gene) - pool else constants[np.random.randint(len(constants))]


@jit()
def _transpose(chromosome: Floats, head: int, pool: int, functions: Floats, rates: Floats) -> None:
    genes, coding = len(chromosome), 2 * head + 1
    if np.random.random() < rates[1]:
        _invert(chromosome[np.random.randint(genes), :head])
    if np.random.random() < rates[2] and head > 1:
        source = chromosome[np.random.randint(genes), :coding]
        _insert(
            chromosome[np.random.randint(genes), :head],
            1 + np.random.randint(head - 1),
            source,
            np.random.randint(coding),
            head - 1,
        )
    if np.random.random() < rates[3]:
        gene = chromosome[np.random.randint(genes)]
        for i in range(np.random.randint(head), head):
            if (functions == gene[i]).any():
                _insert(gene[:head], 0, gene[:coding], i, head)
                break
    if np.random.random() < rates[4] and genes > 1:
        moved = 1 + np.random.randint(genes - 1)
        chromosome[: moved + 1] = np.concatenate((chromosome[moved : moved + 1], chromosome[:moved]))
    if pool and np.random.random() < rates[9]:
        _invert(chromosome[np.random.randint(genes), coding : coding + head + 1])
    if pool and np.random.random() < rates[10]:
        indices = chromosome[np.random.randint(genes), coding : coding + head + 1]
        _insert(indices, np.random.randint(head + 1), indices, np.random.randint(head + 1), head)


@jit("void(f8[:, :, ::1], i8, i8, f8[::1], f8[::1], f8[::1], f8[::1], i8)")
def vary(
    chromosomes: Floats,
    head: int,
    pool: int,
    functions: Floats,
    terminals: Floats,
    constants: Floats,
    rates: Floats,
    seed: int,
) -> None:
    """Every operator, in place. `rates` is in the order of Rates."""
    np.random.seed(seed)
    count, genes, length = chromosomes.shape
    for chromosome in chromosomes:
        for gene in chromosome:
            _mutate(gene, head, pool, functions, terminals, constants, rates)
        _transpose(chromosome, head, pool, functions, rates)
    strings = chromosomes.reshape(count, genes * length)
    for kind in range(3 if genes > 1 else 2):
        for c in range(0, count - 1, 2):
            if np.random.random() < rates[5 + kind]:
                i, j = np.random.randint(genes * length), np.random.randint(genes * length)
                first, end = (
                    (i, genes * length)
                    if kind == 0
                    else (min(i, j), max(i, j))
                    if kind == 1
                    else (i - i % length, i - i % length + length)
                )
                for k in range(first, end):
                    strings[c, k], strings[c + 1, k] = strings[c + 1, k], strings[c, k]
