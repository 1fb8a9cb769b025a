"""Tree genetic programming, as in A Field Guide to Genetic Programming (Poli, Langdon and McPhee, 2008)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sheetevolve.discovery.kernel import CROSSOVER, MUTATION, REPRODUCTION, Symbol, breed, edit_distances, ramped
from sheetevolve.discovery.tree import sizes, tokens
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.search.protocol import Conclusion, Memory, Method, Scores, Stop

ARITHMETIC = frozenset({Symbol.ADD, Symbol.SUBTRACT, Symbol.MULTIPLY, Symbol.SAFE_DIVIDE})


@dataclass(frozen=True)
class GpSettings:
    population: int = 500
    functions: frozenset[Symbol] = ARITHMETIC
    constants: tuple[float, ...] = (-5.0, 5.0)
    """The range of random constants, or empty for none."""
    first_depths: tuple[int, int] = (2, 4)
    deepest: int = 10
    longest: int = 2047
    tournament: int = 4
    """0 for roulette, on 1 / (1 + error)."""
    crossover: float = 0.9
    mutation: float = 0.02
    """The rest are reproduced unchanged."""
    inner_share: float = 0.9
    good_enough: float = -1.0
    """Stop once an error is below this."""
    record_diversity: bool = False


class Diversity(NamedTuple):
    entropy: float
    """-sum p ln p over the shares of equal fitness."""
    edit_distance: float
    """The mean, against the best tree."""
    size: float


def tournaments(costs: Floats, shape: tuple[int, ...], size: int, rng: np.random.Generator) -> Wholes:
    entrants = rng.integers(len(costs), size=(*shape, size))
    return np.take_along_axis(entrants, costs[entrants].argmin(axis=-1)[..., None], -1)[..., 0].copy()


def roulette(weights: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Wholes:
    edges = (weights if weights.any() else np.ones(len(weights))).cumsum()
    return np.asarray(edges.searchsorted(rng.random(shape) * edges[-1], side="right"))


class TreeGp(Method):
    """A method for the driver: it asks about rows that are postfix trees."""

    def __init__(self, variables: int, settings: GpSettings, seed: int) -> None:
        self._settings, self._rng = settings, np.random.default_rng(seed)
        self._primitives = tokens(settings.functions), variables, np.array(settings.constants, float)
        shallowest, deepest = settings.first_depths
        self.trees = ramped(settings.population, shallowest, deepest, *self._primitives, self._seed())
        self._costs: Floats | None = None
        self.diversity: list[Diversity] = []

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))

    def ask(self) -> Floats | Conclusion:
        settings, costs, rng = self._settings, self._costs, self._rng
        if costs is not None:
            if costs.min() < settings.good_enough:
                return Conclusion(Stop.FORMULA_FITS)
            shape = len(costs), 2
            parents = (
                tournaments(costs, shape, settings.tournament, rng)
                if settings.tournament
                else roulette(1 / (1 + costs), shape, rng)
            )
            draws = rng.random(len(costs))
            moves = np.select(
                [draws < settings.crossover, draws < settings.crossover + settings.mutation],
                [CROSSOVER, MUTATION],
                REPRODUCTION,
            )
            limits = settings.inner_share, settings.deepest, settings.longest
            self.trees = breed(self.trees, parents, moves, *limits, *self._primitives, self._seed())
        return self.trees

    def tell(self, scores: Scores) -> None:
        self._costs = scores.cost
        if self._settings.record_diversity:
            shares = np.unique(scores.cost, return_counts=True)[1] / len(scores.cost)
            distances = edit_distances(self.trees, self.trees[scores.cost.argmin()])
            self.diversity.append(
                Diversity(float(-shares @ np.log(shares)), float(distances.mean()), float(sizes(self.trees).mean()))
            )

    def memory(self) -> Memory:
        return Memory(self.trees, {})
