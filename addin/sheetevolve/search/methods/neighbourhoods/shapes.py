"""Which genes belong together: by the sheet's shape, by the constraints, or by their values."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice

import numpy as np

from sheetevolve.formulation.folding import Folder
from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.space import Floats, Space, Wholes

Shape = Callable[[Floats, Sequence[int], int], Iterable[int]]
"""From a candidate, some genes to lie around and a size, to the genes that are set free."""


class Shapes:
    def __init__(self, space: Space, folder: Folder, rng: np.random.Generator) -> None:
        self._space, self._formulation, self._rng = space, folder.formulation, rng
        self._genes_of: dict[int, frozenset[int]] = {j: frozenset({j}) for j in range(space.size)}
        self.genes_of_row = cache(lambda number: self.genes_in(self._formulation.constraints[number].expression))
        self._folder = folder
        self._rows_of_gene = cache(folder.rows_reached)

    def genes_in(self, linear: Linear) -> list[int]:
        definitions, waiting, seen = self._formulation.definitions, [*linear.terms], {*linear.terms}
        for j in waiting:
            if j in definitions:
                fresh = {k for operand in definitions[j].operands for k in operand.terms} - seen
                seen |= fresh
                waiting += fresh
        return sorted(j for j in seen if j < self._space.size)

    def every(self) -> dict[str, Shape]:
        shapes: dict[str, Shape] = {"linked": self.linked, "adjacent": self._adjacent}
        if any(1 < part.width < part.size for part in self._space.chromosomes):
            for axis, name in enumerate(("rows", "columns")):
                shapes[f"adjacent {name}"] = partial(self._lines, axis, True)
                shapes[f"any {name}"] = partial(self._lines, axis, False)
                shapes[f"stretch of {name}"] = partial(self._stretch, axis)
            del shapes["adjacent"]
        elif (self._space.high - self._space.low > 1)[~self._space.real].any():
            shapes |= {"alike": self._alike, "near": self._near, "any": self._any}
        return shapes

    def _one_of(self, genes: Sequence[int]) -> int:
        return genes[self._rng.integers(len(genes))]

    def _any(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        return [self._one_of(around), *self._rng.permutation(len(x))[: size - 1].tolist()]

    def _window(self, count: int, middle: int, length: int) -> Wholes:
        """Of the numbers below `count`, so many in a row that include the middle one."""
        length = min(length, count)
        first = round(middle - (length - 1) * self._rng.triangular(0, 0.5, 1))
        return np.arange(length) + min(max(first, 0), count - length)

    def _adjacent(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        return self._window(len(x), self._one_of(around), size).tolist()

    def _near(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        """Genes of about the same value, as the tasks of one stretch of time are."""
        order = np.lexsort((self._rng.random(len(x)), x))
        return order[self._window(len(x), int(np.argmax(order == self._one_of(around))), size)].tolist()

    def _alike(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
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
        lines = self._window(count, line, self._rounded(wanted)) if are_adjacent else self._some_lines(count, line, wanted)
        return tables[:, lines].ravel().tolist()

    def _stretch(self, axis: int, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        """The same stretch of some lines."""
        tables, line, place = self._table_at(self._one_of(around), axis)
        share = min(1.0, size / tables.size) ** self._rng.uniform(0.35, 0.75)
        places = self._window(tables.shape[2], place, self._rounded(share * tables.shape[2]))
        lines = self._some_lines(tables.shape[1], line, size / len(places) / len(tables))
        return tables[:, lines][..., places].ravel().tolist()

    def linked(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        return islice(self._spreading(iter([[gene] for gene in self._rng.permutation(around).tolist()]), size), size)

    def mending(self, broken: Sequence[int], size: int) -> Iterable[int]:
        """The genes of some broken rows, and those that share a row with them."""
        groups = (self._rng.permutation(self.genes_of_row(number)).tolist() for number in self._rng.permutation(broken))
        return islice(self._spreading(groups, size), size)

    def _spreading(self, groups: Iterator[list[int]], size: int) -> Iterator[int]:
        """Each group in turn, and then what the constraints link to it. A short row is the likelier to be followed."""
        taken, waiting, seen = set[int](), list[tuple[float, int]](), set[int]()
        others = ([gene] for gene in self._rng.permutation(self._space.size).tolist())
        while len(taken) < self._space.size:
            if waiting:
                genes = self._rng.permutation(self.genes_of_row(heapq.heappop(waiting)[1])).tolist()
            else:
                genes = next(groups, None) or next(others)
            for gene in genes:
                if gene not in taken:
                    taken.add(gene)
                    yield gene
                    for number in self._rows_of_gene(gene):
                        if number not in seen:
                            seen.add(number)
                            heapq.heappush(waiting, (len(self.genes_of_row(number)) * self._rng.random(), number))
