"""The life cycle that the classic method and NSGA-II share: score, keep the fittest, breed."""

import json
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.space import Floats, Space
from sheetevolve.search.fronts import advanced, best_first, layers
from sheetevolve.search.protocol import Front, Memory, Method, Scores
from sheetevolve.search.repair import Repair


class Generational(Method):
    """Its whole state is the population, the generator and a count, so a continued run loses nothing."""

    def __init__(
        self, space: Space, size: int, seed: int, memory: Memory | None, rows: Sequence[Row] | None = None
    ) -> None:
        self.space, self.size = space, size
        self.repair = Repair(space, rows)
        self.rng = np.random.default_rng(seed)
        self.stale = 0
        """Generations since the population's best, or its front, last advanced."""
        self.scores: Scores | None = None
        self._mark: Scores | None = None
        """The leaders that a generation must pass to count as an advance."""
        if memory and memory.state.get("seed") == seed and "generator" in memory.state:
            self.rng.bit_generator.state = json.loads(str(memory.state["generator"]))
            self.stale = int(memory.state["stale"])
        self.population = self._asked = self._first_population(memory)
        self._seed, self._generator = seed, self.rng.bit_generator.state

    def _first_population(self, memory: Memory | None) -> Floats:
        """The remembered members, or else the start, and random ones to fill it."""
        known = memory.population[: self.size] if memory else self.space.start[None]
        fresh = known[:0]
        if len(known) < self.size:
            fresh = self.repair(self.fit(self.space.sample(self.rng, self.size - len(known))), self.rng)
        if not memory:
            known = self.repair(self.fit(known), self.rng)
        return np.vstack((known, fresh))

    def fit(self, candidates: Floats) -> Floats:
        """The nearest candidates that the method can represent."""
        return candidates.copy()

    @abstractmethod
    def breed(self) -> Floats:
        """Children of the population, which is sorted best first."""

    def survivors(self, scores: Scores) -> tuple[Floats, Scores]:
        """The parents that compete with the children."""
        return self.population, scores

    def ask(self) -> Floats:
        if self.scores is not None:
            self._asked = self.repair(self.breed(), self.rng)
        return self._asked

    def tell(self, scores: Scores) -> None:
        pool = self._asked
        if self.scores is not None:
            parents, their_scores = self.survivors(self.scores)
            pool, scores = np.vstack((parents, pool)), their_scores.joined(scores)
        kept = best_first(scores, self.size)
        self.population, self.scores = pool[kept], scores.take(kept)
        self._note_progress(self.scores)
        self._generator = self.rng.bit_generator.state

    def _note_progress(self, scores: Scores) -> None:
        has_one_goal = scores.costs.shape[1] == 1
        leaders = scores.take(np.arange(1) if has_one_goal else layers(scores) == 0)
        if self._mark is None:  # a continued run keeps its count
            self._mark = leaders
        elif _ahead(leaders, self._mark):
            self.stale, self._mark = 0, leaders
        else:
            self.stale += 1
            if has_one_goal:  # a front keeps its mark, so that small advances add up
                self._mark = leaders

    def has_advanced(self) -> bool:
        return self.stale == 0

    def front(self) -> Front | None:
        """Along the first goal."""
        if self.scores is None or self.scores.costs.shape[1] == 1:
            return None
        rows = np.flatnonzero(layers(self.scores) == 0)
        rows = rows[self.scores.cost[rows].argsort(kind="stable")]
        return Front(self.population[rows], self.scores.costs[rows])

    def memory(self) -> Memory:
        return Memory(
            self.population,
            {"seed": self._seed, "generator": json.dumps(self._generator), "stale": self.stale},
        )


def _ahead(now: Scores, earlier: Scores) -> bool:
    if now.violation[0] or earlier.violation[0] or now.costs.shape[1] == 1:
        return (now.violation[0], now.cost[0]) < (earlier.violation[0], earlier.cost[0])
    return advanced(earlier.costs, now.costs)
