"""CMA-ES with restarts of growing size (Hansen, 2016; Auger and Hansen, 2005), for ridges, steps and many basins.

It is written here because the libraries hand out candidates one at a time, which costs more than scoring them.
"""

import math
from dataclasses import dataclass

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import Member
from sheetevolve.search.improving import refined
from sheetevolve.search.protocol import Point, Steps

_TINY = 1e-300
"""Keeps a divisor above 0."""


@dataclass(frozen=True)
class CovarianceParameters:
    fewest_genes: int = 2
    """One gene has no covariance to learn."""
    most_genes: int = 200
    """With more, decomposing the covariance costs too much."""
    first_size: int = 32
    """The population of the first restart. Each has twice that of the last."""
    largest_size: int = 4096
    """The population grows no larger."""
    first_step: float = 0.25
    """As a share of a bounded gene's range."""
    least_generations: int = 200
    """A restart may take these, and more for each gene."""
    generations_for_a_gene: int = 150
    """Added to that limit."""
    least_patience: int = 60
    """A restart ends after these generations without a gain, and more for each gene."""
    patience_for_a_gene: int = 15
    """At the first size. It falls as the population grows."""
    settled: float = 1e-11
    """The share of its first step, or of the cost, below which a restart has nothing more to gain."""
    diverged: float = 1e12
    """The multiple of its first step at which a restart is given up."""
    least_variance: float = 1e-16
    """In any direction, as a share of the largest."""
    stale_share: float = 0.5
    """Over the number of genes: the share of the covariance that is learnt anew before it is decomposed again."""
    longest_excess: float = 3.0
    """Standard deviations beyond the usual length, to which a move is shortened before it is learnt from."""
    refining_iterations: int = 200
    """For the local solver, after each restart."""
    seconds_a_generation: float = 6e-5
    """Nominal seconds, without the trials and the next two."""
    seconds_a_covariance: float = 6e-8
    """Nominal seconds in each generation, for each entry of the matrix."""
    seconds_a_gene: float = 1.5e-8
    """Nominal seconds for each gene of each candidate."""


PARAMETERS = CovarianceParameters()


class CovarianceAdaptation(Member):
    def suits(self) -> bool:
        board = self.board
        is_real = board.space.of_kind(Kind.REAL).all() and not board.has_equalities
        is_in_range = PARAMETERS.fewest_genes <= board.space.size <= PARAMETERS.most_genes
        return bool(is_real and is_in_range and not board.is_slow)

    def turn(self) -> Steps[None]:
        board, space = self.board, self.board.space
        size = min(PARAMETERS.first_size * 2**self.turns, PARAMETERS.largest_size)
        is_boxed = space.bounded & ~space.wide
        scale = np.where(is_boxed, (space.high - space.low) * PARAMETERS.first_step, space.scale_at(board.best.genes))
        start = np.where(is_boxed, space.sample(board.rng, 1)[0], board.best.genes)
        found = yield from self._restart(start, np.maximum(scale, _TINY), size)
        if not math.isfinite(found.cost):
            return
        found = yield from refined(board, found, PARAMETERS.refining_iterations)
        if is_boxed.all():
            board.note_restart(found)
        else:  # it began from the best so far, so it is not independent
            board.note(found)

    def _restart(self, mean: Floats, scale: Floats, size: int) -> Steps[Point]:
        board, n = self.board, len(mean)
        normal = _Distribution(mean, scale, size)
        patience = PARAMETERS.least_patience + PARAMETERS.patience_for_a_gene * n * PARAMETERS.first_size // size
        seconds = PARAMETERS.seconds_a_generation + n * n * PARAMETERS.seconds_a_covariance
        seconds += size * n * PARAMETERS.seconds_a_gene
        best, stale = Point(math.inf, math.inf, mean), 0
        for generation in range(PARAMETERS.least_generations + PARAMETERS.generations_for_a_gene * n):
            if generation % normal.decompose_every == 0:
                normal.decompose()
            candidates = np.clip(normal.sample(board.rng), *board.space.box)
            scores = yield candidates
            board.add_work(0, seconds)
            order = scores.order()
            leader = scores.point(candidates, int(order[0]))
            stale = 0 if leader.beats(best, PARAMETERS.settled) else stale + 1
            if leader.beats(best):
                best = leader
            if stale > patience or board.at_floor(best) or not PARAMETERS.settled < normal.reach < PARAMETERS.diverged:
                break
            normal.update(candidates[order[: len(normal.weights)]])
        return best


class _Distribution:
    """The normal distribution that is adapted, in units of `scale`.

    The constants in its formulas are those of Hansen (2016), table 1 and appendix A, whose symbols are given.
    """

    def __init__(self, mean: Floats, scale: Floats, size: int) -> None:
        n = len(mean)
        self.mean, self.scale, self.size = mean, scale, size
        self.weights = np.log(size / 2 + 0.5) - np.log(np.arange(1, size // 2 + 1))
        self.weights /= self.weights.sum()
        self.mass = mass = 1 / (self.weights @ self.weights)  # mu_eff
        self.path_rate = (4 + mass / n) / (n + 4 + 2 * mass / n)  # c_c
        self.step_rate = (mass + 2) / (n + mass + 5)  # c_sigma
        self.rank_one = 2 / ((n + 1.3) ** 2 + mass)  # c_1
        self.rank_many = min(1 - self.rank_one, 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass))  # c_mu
        self.damping = 1 + self.step_rate + 2 * max(0.0, math.sqrt((mass - 1) / (n + 1)) - 1)  # d_sigma
        self.usual_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))  # E|N(0, I)|
        self.steady_length = (1.4 + 2 / (n + 1)) * self.usual_length  # the limit in h_sigma
        self.decompose_every = 1 + int(PARAMETERS.stale_share / (self.rank_one + self.rank_many) / n)
        self.covariance, self.step = np.eye(n), 1.0  # C, sigma
        self.axes: Floats = np.eye(n)  # B
        self.lengths: Floats = np.ones(n)  # D
        self.path, self.step_path = np.zeros(n), np.zeros(n)  # p_c, p_sigma

    @property
    def reach(self) -> float:
        """The standard deviation along the longest axis."""
        return float(self.step * self.lengths.max())

    def decompose(self) -> None:
        variances, self.axes = np.linalg.eigh(self.covariance)
        self.lengths = np.sqrt(np.maximum(variances, PARAMETERS.least_variance * variances.max()))

    def sample(self, rng: np.random.Generator) -> Floats:
        moves = (rng.standard_normal((self.size, len(self.mean))) * self.lengths) @ self.axes.T
        return self.mean + moves * (self.step * self.scale)

    def update(self, parents: Floats) -> None:
        """From the better half of a generation, best first."""
        moves = (parents - self.mean) / (self.step * self.scale)
        # A move that a bound has cut may be long in a direction that had become narrow.
        whitened = np.linalg.norm((moves @ self.axes) / self.lengths, axis=1)
        longest = self.usual_length + PARAMETERS.longest_excess
        moves *= np.minimum(1.0, longest / np.maximum(whitened, _TINY))[:, None]
        shift = self.weights @ moves
        self.mean = self.mean + shift * (self.step * self.scale)

        self.step_path *= 1 - self.step_rate
        self.step_path += self._path_gain(self.step_rate) * (self.axes @ ((shift @ self.axes) / self.lengths))
        step_path_length = float(np.linalg.norm(self.step_path))
        self.path *= 1 - self.path_rate
        if step_path_length < self.steady_length:
            self.path += self._path_gain(self.path_rate) * shift

        self.covariance *= 1 - self.rank_one - self.rank_many
        from_path = self.rank_one * np.outer(self.path, self.path)
        self.covariance += from_path + self.rank_many * (moves.T * self.weights) @ moves
        self.step *= math.exp(min(1.0, self.step_rate / self.damping * (step_path_length / self.usual_length - 1)))

    def _path_gain(self, rate: float) -> float:
        """The weight of a new shift that keeps a path's variance as it is."""
        return math.sqrt(rate * (2 - rate) * self.mass)
