"""The well-filled bins of tries that failed. Bins that no one try had together may still hold all the items."""

import numpy as np

from sheetevolve.formulation.bins import ROUNDING
from sheetevolve.formulation.constraints import Matrix
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.search.methods.packing.shuffling import Shuffle
from sheetevolve.solvers import highs
from sheetevolve.solvers.exact import Request

_MOST_FILLINGS = 3000
"""With more, the solver would take longer than the tries."""


class Fillings:
    def __init__(self, sizes: Floats, capacities: Floats) -> None:
        self._items, self._capacities = len(sizes), capacities
        self._spare = capacities.sum(axis=0) - sizes.sum(axis=0)
        """No bin of a packing can have more room left."""
        self._found: dict[bytes, Wholes] = {}

    @property
    def is_full(self) -> bool:
        return len(self._found) >= _MOST_FILLINGS

    def add(self, shuffle: Shuffle) -> None:
        """Only what would fit into any of the bins."""
        fits = shuffle.excess + self._capacities <= self._capacities.min(axis=0) + ROUNDING
        for number in np.flatnonzero((fits & (-shuffle.excess <= self._spare + ROUNDING)).all(axis=1)):
            items = np.flatnonzero(shuffle.bins == number)
            self._found[items.tobytes()] = items

    def cover(self, request: Request) -> tuple[Wholes | None, float]:
        """Each item's group, if the bins are enough; and the work."""
        fillings, ones = [*self._found.values()], np.ones(len(self._found))
        if not fillings:
            return None, 0.0
        items, columns = np.concatenate(fillings), np.repeat(np.arange(len(ones)), [*map(len, fillings)])
        limits = np.ones(self._items), np.full(self._items, np.inf)
        matrix = Matrix.of_entries(items, columns, np.ones(len(items)), *limits)
        found = highs.run(highs.Program(matrix, ones, ones * 0, ones, ones > 0), request, rescales=False)
        if found.x is None or found.x.round().sum() > len(self._capacities):
            return None, found.work
        groups, is_taken = np.zeros(self._items, np.int64), found.x[columns] > 0.5
        groups[items[is_taken]] = columns[is_taken]
        return groups, found.work
