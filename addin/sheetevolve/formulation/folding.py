"""A formulation with most genes held fixed, and folded. The work is in step with what the free genes reach."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.constraints import Implication, Row
from sheetevolve.formulation.definitions import Count, Definition, Greatest, Lookup, Peak, Table
from sheetevolve.formulation.formulation import Formulation, Variables
from sheetevolve.formulation.linear import Linear, variable
from sheetevolve.formulation.steps import Runs


class Folder:
    """`values` is always a list with the value of every variable at one candidate."""

    def __init__(self, formulation: Formulation) -> None:
        self.formulation = formulation
        self._defined = [*formulation.definitions]
        self._readers: dict[int, list[int]] = defaultdict(list)
        """For each variable, the places of the definitions that read it."""
        self.rows_of: dict[int, list[int]] = defaultdict(list)
        for place, definition in enumerate(formulation.definitions.values()):
            for j in {j for operand in definition.operands for j in operand.terms}:
                self._readers[j].append(place)
        for number, row in enumerate(formulation.constraints):
            for j in {*row.expression.terms, *(row.flag.terms if isinstance(row, Implication) else ())}:
                self.rows_of[j].append(number)

    def _reached(self, moving: Collection[int]) -> Iterator[tuple[int, Definition]]:
        """In order, the definitions that read a moving variable. The caller adds each one that moves in its turn."""
        waiting = sorted(seen := {place for j in moving for place in self._readers[j]})
        while waiting:
            j = self._defined[heapq.heappop(waiting)]
            yield j, self.formulation.definitions[j]
            if j in moving:
                for place in self._readers[j]:
                    if place not in seen:
                        seen.add(place)
                        heapq.heappush(waiting, place)

    def rows_reached(self, gene: int) -> list[int]:
        moving = {gene}
        for j, _ in self._reached(moving):
            moving.add(j)
        return sorted({number for j in moving for number in self.rows_of[j]})

    def moved(self, values: Sequence[float], genes: Mapping[int, float]) -> list[float]:
        """The values after these genes have changed."""
        values, moving = [*values], {*genes}
        for j, value in genes.items():
            values[j] = value
        for j, definition in self._reached(moving):
            if (value := definition.value([operand.value(values) for operand in definition.operands])) != values[j]:
                values[j] = value
                moving.add(j)
        return values

    def part(
        self, values: Sequence[float], free: Sequence[int], dropped: Collection[int] = (), more: Iterable[Row] = ()
    ) -> Formulation:
        """Its genes are the free ones, in that order. It lacks the rows that are `dropped`, and has `more`."""
        whole = self.formulation
        lists = (whole.variables.low, whole.variables.high, whole.variables.domains, whole.variables.origins)
        variables = Variables(*([items[j] for j in free] for items in lists))  # type: ignore[arg-type]
        folding = _Folding(Builder(replace(whole, genes=len(free), variables=variables)), values, free)
        for j, definition in self._reached(folding.images):
            if (image := folding.definition(definition)).terms:
                folding.images[j] = image
        numbers = sorted({number for j in folding.images for number in self.rows_of[j]}.difference(dropped))
        for row in (*(whole.constraints[number] for number in numbers), *more):
            folding.add(row)
        return folding.builder.finish(folding.linear(whole.goal))


class _Folding:
    def __init__(self, builder: Builder, values: Sequence[float], free: Sequence[int]) -> None:
        self.builder, self._values = builder, values
        self._places = {j: place for place, j in enumerate(free)}
        self.images = {j: variable(place) for j, place in self._places.items()}
        """What each variable that can still move has become."""

    def linear(self, linear: Linear) -> Linear:
        terms, constant = dict[int, float](), linear.constant
        for j, weight in linear.terms.items():
            if (image := self.images.get(j)) is None:
                constant += weight * self._values[j]
            else:
                constant += weight * image.constant
                for k, factor in image.terms.items():
                    terms[k] = terms.get(k, 0.0) + weight * factor
        return Linear(terms if all(terms.values()) else {k: x for k, x in terms.items() if x}, constant)

    def add(self, row: Row) -> None:
        """Unless it is sure to hold."""
        expression = self.linear(row.expression)
        low, high = self.builder.span(expression)
        if expression.terms and (low < row.low or high > row.high - row.margin):
            row = replace(row, expression=expression)
            self.builder.constraints.append(
                replace(row, flag=self.linear(row.flag)) if isinstance(row, Implication) else row
            )

    def definition(self, definition: Definition) -> Linear:
        builder = self.builder
        if isinstance(definition, Count):
            return self._count(definition)
        operands = tuple(map(self.linear, definition.operands))
        if isinstance(definition, Peak):
            return self._peak(definition, operands)
        if isinstance(definition, Table) and not all(operand.terms for operand in operands):
            return self._line_of(definition, operands)
        if isinstance(definition, Greatest):
            fixed = sorted((x for x in operands if not x.terms), key=lambda x: x.constant)
            return builder.greatest(*fixed[-1:], *(x for x in operands if x.terms))
        if isinstance(definition, Lookup):
            return builder.lookup(operands[0], operands[1:])
        definition = replace(definition, operands=operands)
        is_whole = isinstance(definition, Table) and not (definition.entries % 1).any()
        return builder.restate(definition) or builder.define(definition, is_whole=is_whole)

    def _count(self, count: Count) -> Linear:
        kept, constant = [], 0.0
        for j, low, high, weight in zip(count.genes, count.lows, count.highs, count.weights):
            if j in self._places:
                kept.append((self.images[j], low, high, weight))
            elif low <= self._values[j] <= high:
                constant += weight
        operands, lows, highs, weights = zip(*kept)
        return self.builder.define_count(Count(operands, lows, highs, weights)) + constant

    def _line_of(self, table: Table, operands: tuple[Linear, ...]) -> Linear:
        """With one operand held, a table is a function of the other."""
        row, column = operands
        moving, line = (
            (row, table.entries[:, round(column.constant)])
            if row.terms
            else (column, table.entries[round(row.constant)])
        )
        [gene] = moving.terms
        return self.builder.count(Runs.of_levels(gene, -moving.constant, line.tolist()))

    def _peak(self, peak: Peak, starts: tuple[Linear, ...]) -> Linear:
        """The tasks that are held join the base load."""
        is_free = [bool(start.terms) for start in starts]
        held = replace(peak, demands=tuple(np.where(is_free, 0.0, peak.demands).tolist()))
        base_loads = held.most_loads([(start.constant, start.constant) for start in starts]) + peak.base_loads
        starts, durations, demands = zip(*(task for task in zip(starts, peak.durations, peak.demands) if task[0].terms))
        return self.builder.define(Peak(starts, durations, demands, tuple(base_loads.tolist()), peak.least))
