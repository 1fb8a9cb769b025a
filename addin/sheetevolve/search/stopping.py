"""The stop rules, and the record of a run's progress."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sheetevolve.search.protocol import Conclusion, Point, Scores, Stop, Stopped

_MOST_MOMENTS = 400


class Budget:
    """A limit of 0 generations, or of 0 unchanged ones, is no limit. The first population is generation 0."""

    def __init__(self, seconds: float, generations: int, unchanged: int, cancelled: Callable[[], bool]) -> None:
        self._seconds, self._generations, self._unchanged = seconds, generations, unchanged
        self._cancelled = cancelled
        self._started = time.monotonic()
        self.generation, self._improved_at = -1, 0

    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def seconds_left(self) -> float:
        return 0.0 if self._cancelled() else self._seconds - self.elapsed()

    def count_generation(self, improved: bool) -> None:
        self.generation += 1
        if improved:
            self._improved_at = self.generation

    def reason(self, between_generations: bool = False) -> Conclusion | None:
        """Why to stop now, if at all."""
        if self._cancelled():
            return Conclusion(Stop.INTERRUPTED)
        if between_generations and self._generations and self.generation >= self._generations:
            return Conclusion(Stop.GENERATION_LIMIT, self._generations)
        if between_generations and self._unchanged and self.generation - self._improved_at >= self._unchanged:
            return Conclusion(Stop.UNCHANGED, self._unchanged)
        return Conclusion(Stop.TIME_LIMIT, self._seconds) if self.elapsed() >= self._seconds else None

    def check(self, between_generations: bool = False) -> None:
        if reason := self.reason(between_generations):
            raise Stopped(reason)


class Moment(NamedTuple):
    generation: int
    best: float
    mean: float
    """Over the generation's trials that did not fail."""


class History:
    """Keeps a few hundred evenly spaced generations, however long the run."""

    def __init__(self) -> None:
        self.moments: list[Moment] = []
        self._every = 1

    def record(self, generation: int, best: Point, scores: Scores) -> None:
        if generation % self._every == 0 and math.isfinite(best.cost):
            costs = scores.cost[np.isfinite(scores.cost)]
            self.moments.append(
                Moment(generation, best.cost, float((costs / len(costs)).sum()) if len(costs) else best.cost)
            )
            if len(self.moments) > _MOST_MOMENTS:
                self._every *= 2
                self.moments = [moment for moment in self.moments if moment.generation % self._every == 0]

    def close(self, generation: int, best: Point) -> None:
        if self.moments:
            last = self.moments.pop() if self.moments[-1].generation == generation else self.moments[-1]
            self.moments.append(Moment(generation, best.cost, last.mean))
