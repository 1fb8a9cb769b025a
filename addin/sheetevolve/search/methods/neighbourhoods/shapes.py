"""Which genes belong together: by the sheet's shape, or by their values."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from sheetevolve.formulation.space import Floats, Space, Wholes
from sheetevolve.search.methods.neighbourhoods.parameters import PARAMETERS

Shape = Callable[[Floats, Sequence[int], int], Iterable[int]]
"""From a candidate, some genes to lie around and a size, to the genes that are set free."""


class Shapes:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self.has_tables = any(1 < part.width < part.size for part in space.chromosomes)
        self.has_many_values = bool((space.high - space.low > 1)[~space.real].any())

    def every(self) -> list[Shape]:
        if not self.has_tables:
            return [self._adjacent, self._any, self._near] if self.has_many_values else [self._adjacent, self._any]
        lines = [partial(self._lines, axis, are_adjacent) for axis in (0, 1) for are_adjacent in (True, False)]
        return [*lines, partial(self._stretch, 0), partial(self._stretch, 1)]

    def _one_of(self, genes: Sequence[int]) -> int:
        return genes[int(self._rng.integers(len(genes)))]

    def _any(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        return [self._one_of(around), *self._rng.permutation(len(x))[: size - 1].tolist()]

    def _window(self, count: int, middle: int, length: int) -> Wholes:
        """Of the numbers below `count`, so many in a row that include the middle one."""
        length = min(length, count)
        first = round(middle - (length - 1) * self._rng.triangular(0, 0.5, 1))
        return np.arange(length) + min(max(first, 0), count - length)

    def _adjacent(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        return [*self._window(len(x), self._one_of(around), size).tolist()]

    def _near(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        """Genes of about the same value, as the tasks of one stretch of time are."""
        order = np.lexsort((self._rng.random(len(x)), x))
        middle = int(np.argmax(order == self._one_of(around)))
        return [*order[self._window(len(x), middle, size)].tolist()]

    def alike(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        """All the genes that have one of a few values, as the pieces in some bins do."""
        groups = np.unique(x, return_inverse=True)[1]
        turns = self._rng.random(groups.max() + 1)
        turns[groups[self._one_of(around)]] = -1
        return np.flatnonzero(turns[groups] <= np.sort(turns[groups])[min(size, len(x)) - 1]).tolist()

    def _table_at(self, gene: int, axis: int) -> tuple[Wholes, int, int]:
        """(tables, lines, places): the genes of its table and of any others of that shape; its line; and its place."""
        own = next(part for part in self._space.chromosomes if gene < part.end)
        parts = [part for part in self._space.chromosomes if (part.size, part.width) == (own.size, own.width)]
        width = own.width if own.size % own.width == 0 else 1
        tables = np.array([np.arange(part.first, part.end).reshape(-1, width) for part in parts])
        row, column = divmod(gene - own.first, width)
        return (tables.transpose(0, 2, 1), column, row) if axis else (tables, row, column)

    def _some_lines(self, count: int, line: int, wanted: float) -> Wholes:
        others = self._rng.permutation(count)
        return np.append(line, others[others != line][: self._rounded(wanted) - 1])

    def _rounded(self, x: float) -> int:
        return max(1, math.floor(x + self._rng.random()))

    def _lines(self, axis: int, are_adjacent: bool, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        tables, line, _ = self._table_at(self._one_of(around), axis)
        count, wanted = tables.shape[1], size / tables[:, 0].size
        lines = (
            self._window(count, line, self._rounded(wanted)) if are_adjacent else self._some_lines(count, line, wanted)
        )
        return tables[:, lines].ravel().tolist()

    def _stretch(self, axis: int, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        """The same stretch of some lines."""
        tables, line, place = self._table_at(self._one_of(around), axis)
        share = min(1.0, size / tables.size) ** self._rng.uniform(*PARAMETERS.stretch_range)
        places = self._window(tables.shape[2], place, self._rounded(share * tables.shape[2]))
        lines = self._some_lines(tables.shape[1], line, size / len(places) / len(tables))
        return tables[:, lines][..., places].ravel().tolist()
