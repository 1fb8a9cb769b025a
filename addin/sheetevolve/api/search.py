"""The search on any Python function, with no workbook: ask for candidates, tell their fitness."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sheetevolve.errors import UserError
from sheetevolve.formulation.space import Chromosome, Floats, Kind, Space
from sheetevolve.output.stops import stop_reason
from sheetevolve.search.driver import Driver
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.repair import Repair


class Real(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    size: int = 1


class Integer(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    size: int = 1


class Order(NamedTuple):
    """An arrangement of these numbers."""

    values: Sequence[float]


class Group(NamedTuple):
    """`size` genes, each one of these numbers."""

    values: Sequence[float]
    size: int = 1


class Budget(NamedTuple):
    """`size` reals that sum to `total`."""

    total: float
    size: int
    low: float = 0.0
    high: float = math.inf


Genes = Real | Integer | Order | Group | Budget


def _describe(genes: Genes) -> tuple[Kind, int, float, float]:
    match genes:
        case Real(low, high, size):
            return Kind.REAL, size, low, high
        case Integer(low, high, size):
            return Kind.INTEGER, size, np.ceil(low), np.floor(high)
        case Order(values):
            return Kind.ORDER, len(values), 0, len(values) - 1
        case Group(values, size):
            return Kind.GROUP, size, 0, len(values) - 1
        case Budget(total, size, low, high):
            return Kind.BUDGET, size, low, min(high, total - low * (size - 1)) if high * size >= total else -math.inf


class Search:
    """The caller owns the loop:

        search = Search([Real(-5, 5, size=2)], seed=1)
        while (candidates := search.ask()) is not None:
            search.tell(((candidates - 3) ** 2).sum(axis=1))

    `goal` is "minimize" or "maximize", or a list of them for a Pareto front. Other keywords are the
    options of `solve`, such as `method`, `seed`, `time_limit` and `population`.
    """

    def __init__(self, genes: Sequence[Genes], goal: str | Sequence[str] = "minimize", **options: Any) -> None:
        goals = [goal] if isinstance(goal, str) else list(goal)
        if not goals or not set(goals) <= {"minimize", "maximize"} or not genes:
            raise UserError('A search needs some genes, and goals that are "minimize" or "maximize".')
        self._signs = np.array([-1.0 if name == "maximize" else 1.0 for name in goals])
        self._choices: list[tuple[slice, Floats]] = []
        parts: list[Chromosome] = []
        rows: list[tuple[float, float, float]] = []
        for item in genes:
            kind, size, low, high = _describe(item)
            if size < 1 or not low <= high:
                raise UserError(f"{item} allows no values. Check its size and the order of its bounds.")
            parts.append(Chromosome(kind, len(rows), len(rows) + size, item.total if isinstance(item, Budget) else 0.0))
            rows += [(low, high, i if kind is Kind.ORDER else min(max(0, low), high)) for i in range(size)]
            if isinstance(item, Order | Group):
                self._choices.append((parts[-1].genes, np.array(item.values, float)))
        space, settings = Space(tuple(parts), *np.array(rows, float).T.copy()), SearchOptions(**options)
        if settings.method == "classic" and not space.bounded.all():
            raise UserError("The classic method needs two bounds for every gene. Give them, or use the default method.")
        Repair(space)(space.start[None], np.random.default_rng(0))
        self._driver = Driver(space, settings, len(goals))
        self._asked: Floats | None = None

    def _decode(self, candidates: Floats) -> Floats:
        values = candidates.copy()
        for genes, choices in self._choices:
            values[..., genes] = choices[candidates[..., genes].astype(int)]
        return values

    def ask(self) -> Floats | None:
        """An (n, genes) array to score, or None when the search has ended."""
        if self._asked is None:
            self._asked = self._driver.ask()
        return None if self._asked is None else self._decode(self._asked)

    def tell(self, fitness: ArrayLike, violation: ArrayLike = 0.0) -> None:
        """`fitness` is (n,), or (n, goals), with NaN for a failed trial. `violation` is above 0 where infeasible."""
        values = np.asarray(fitness, float)
        if self._asked is None or values.shape not in (
            (len(self._asked), len(self._signs)),
            (len(self._asked),) * (len(self._signs) == 1),
        ):
            raise UserError("Call tell once after each ask, with one fitness for each candidate and goal.")
        misses = np.broadcast_to(np.maximum(violation, 0.0), len(values))
        self._driver.tell(np.column_stack((values.reshape(len(values), -1) * self._signs, misses)))
        self._asked = None

    @property
    def best(self) -> Floats:
        """The best candidate so far; for several goals, at the end, a balanced one."""
        return self._decode(self._driver.best.genes)

    @property
    def fitness(self) -> float:
        """Of `best`, for the first goal."""
        return float(self._driver.best.cost * self._signs[0])

    @property
    def feasible(self) -> bool:
        return self._driver.best.violation == 0

    @property
    def evaluations(self) -> int:
        return self._driver.evaluations

    @property
    def stop_reason(self) -> str | None:
        return stop_reason(self._driver.conclusion) if self._driver.conclusion else None

    @property
    def front(self) -> tuple[Floats, Floats] | None:
        """For several goals: the candidates on the Pareto front, and their fitness."""
        front = self._driver.front()
        return None if front is None else (self._decode(front.candidates), front.costs * self._signs)
