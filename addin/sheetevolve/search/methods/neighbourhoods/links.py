"""Which genes belong together by the constraints."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np

from sheetevolve.formulation.folding import Folder
from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.space import Floats


class Links:
    def __init__(self, folder: Folder, rng: np.random.Generator) -> None:
        self._formulation, self._genes, self._rng = folder.formulation, folder.formulation.genes, rng
        self.genes_of_row = cache(lambda number: self.genes_in(self._formulation.constraints[number].expression))
        self._rows_of_gene = cache(folder.rows_reached)

    def genes_in(self, linear: Linear) -> list[int]:
        definitions, waiting, seen = self._formulation.definitions, [*linear.terms], {*linear.terms}
        for j in waiting:
            if j in definitions:
                fresh = {k for operand in definitions[j].operands for k in operand.terms} - seen
                seen |= fresh
                waiting += fresh
        return sorted(j for j in seen if j < self._genes)

    def linked(self, x: Floats, around: Sequence[int], size: int) -> Iterable[int]:
        """A shape: one of the genes, and those that share a row with it."""
        return islice(self._spreading([gene] for gene in self._rng.permutation(around).tolist()), size)

    def mending(self, broken: Sequence[int], size: int) -> Iterable[int]:
        """The genes of some broken rows, and those that share a row with them."""
        groups = (self._rng.permutation(self.genes_of_row(number)).tolist() for number in self._rng.permutation(broken))
        return islice(self._spreading(groups), size)

    def _spreading(self, groups: Iterator[list[int]]) -> Iterator[int]:
        """Each group in turn, and then what the constraints link to it. A short row is the likelier to be followed."""
        taken, waiting, seen = set[int](), list[tuple[float, int]](), set[int]()
        others = ([gene] for gene in self._rng.permutation(self._genes).tolist())
        while len(taken) < self._genes:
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
