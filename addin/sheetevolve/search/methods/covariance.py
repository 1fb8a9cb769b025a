"""CMA-ES with restarts of growing size (Hansen, 2016; Auger and Hansen, 2005), for ridges, steps and many basins.

It is written here because the libraries hand out candidates one at a time, which costs more than scoring them.
"""

import math

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import Member
from sheetevolve.search.improving import refined
from sheetevolve.search.protocol import Point, Steps

_GENES = 2, 200
_FIRST_SIZE, _LARGEST_SIZE = 32, 4096
_SETTLED = 1e-11
"""The share of its first step, or of the cost, below which a restart has nothing more to gain."""


class CovarianceAdaptation(Member):
    def suits(self) -> bool:
        board = self.board
        is_real = board.space.of_kind(Kind.REAL).all() and not board.has_equalities
        return bool(is_real and _GENES[0] <= board.space.size <= _GENES[1] and not board.is_slow)

    def turn(self) -> Steps[None]:
        board, space = self.board, self.board.space
        size = min(_FIRST_SIZE << min(self.turns, 20), _LARGEST_SIZE)
        is_boxed = space.bounded & ~space.wide
        scale = np.where(is_boxed, (space.high - space.low) / 4, space.scale_at(board.best.genes))
        start = np.where(is_boxed, space.sample(board.rng, 1)[0], board.best.genes)
        found = yield from self._restart(start, np.maximum(scale, 1e-300), size)
        if math.isfinite(found.cost):
            found = yield from refined(board, found, 200)
            board.note_restart(found) if is_boxed.all() else board.note(found)

    def _restart(self, mean: Floats, scale: Floats, size: int) -> Steps[Point]:
        board, n = self.board, len(mean)
        weights = np.log(size / 2 + 0.5) - np.log(np.arange(1, size // 2 + 1))
        weights /= weights.sum()
        mass = 1 / (weights @ weights)
        path_rate, step_rate = (4 + mass / n) / (n + 4 + 2 * mass / n), (mass + 2) / (n + mass + 5)
        rank_one = 2 / ((n + 1.3) ** 2 + mass)
        rank_many = min(1 - rank_one, 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass))
        damping = 1 + step_rate + 2 * max(0.0, math.sqrt((mass - 1) / (n + 1)) - 1)
        usual_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))
        covariance, path, step_path, step = np.eye(n), np.zeros(n), np.zeros(n), 1.0
        best, stale, patience = Point(math.inf, math.inf, mean), 0, 60 + 30 * n * _FIRST_SIZE // size // 2
        for generation in range(200 + 150 * n):
            if generation % (1 + int(0.5 / (rank_one + rank_many) / n)) == 0:
                variances, axes = np.linalg.eigh(covariance)
                lengths = np.sqrt(np.maximum(variances, 1e-16 * variances.max()))
            moves = (board.rng.standard_normal((size, n)) * lengths) @ axes.T
            candidates = np.clip(mean + moves * (step * scale), *board.space.box)
            scores = yield candidates
            board.add_work(0, 6e-5 + n * n * 6e-8 + size * n * 1.5e-8)
            order = scores.order()
            leader = scores.point(candidates, int(order[0]))
            stale = 0 if leader.beats(best, _SETTLED) else stale + 1
            best = leader if leader.beats(best) else best
            if stale > patience or board.at_floor(best) or not _SETTLED < step * lengths.max() < 1e12:
                break
            chosen = (candidates[order[: len(weights)]] - mean) / (step * scale)
            # A move that a bound has cut may be long in a direction that had become narrow.
            whitened = np.linalg.norm((chosen @ axes) / lengths, axis=1)
            chosen *= np.minimum(1.0, (usual_length + 3) / np.maximum(whitened, 1e-300))[:, None]
            shift = weights @ chosen
            mean = mean + shift * (step * scale)
            step_path *= 1 - step_rate
            step_path += math.sqrt(step_rate * (2 - step_rate) * mass) * (axes @ ((shift @ axes) / lengths))
            is_steady = np.linalg.norm(step_path) < (1.4 + 2 / (n + 1)) * usual_length
            path = (1 - path_rate) * path + is_steady * math.sqrt(path_rate * (2 - path_rate) * mass) * shift
            covariance *= 1 - rank_one - rank_many
            covariance += rank_one * np.outer(path, path) + rank_many * (chosen.T * weights) @ chosen
            step *= math.exp(min(1.0, step_rate / damping * (float(np.linalg.norm(step_path)) / usual_length - 1)))
        return best
