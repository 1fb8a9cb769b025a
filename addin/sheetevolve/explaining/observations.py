"""The observations of a least-squares fit: the differences whose squares the sheet adds up at the answer."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sheetevolve.evaluators.mirror import Mirror
from sheetevolve.evaluators.protocol import Function
from sheetevolve.explaining.tracing import Addend, Trace, trace
from sheetevolve.formulation.space import Flags, Floats
from sheetevolve.graph.columns import spread
from sheetevolve.graph.nodes import Node, where
from sheetevolve.graph.squares import Splitter, reads_inputs, sloping
from sheetevolve.tape.assembly import assemble
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import is_close

_SAME_FITNESS = 1e-6
"""The traced formulas must give the answer's fitness to within this share, or they are not the same sum."""
_ROUNDING = 1e-20
"""An exact fit leaves only rounding error, which stays below this share of the data's own sum of squares."""


class Observations(NamedTuple):
    """Each array is (observations,)."""

    observed: Floats
    weights: Floats
    """Of the squares. All are above 0."""
    is_blank: Flags
    """Where the observed cell is empty, and the sheet takes it for 0."""
    residuals: Function
    """(n, genes) to (n, observations): observed less fitted."""
    may_be_copied: bool
    """Whether a fitted value may be its observation itself, passed on by an IF."""


class _Series(NamedTuple):
    """Some rows of one difference."""

    observed: Node
    weight: Node
    is_blank: Node
    residual: Node
    length: int


def observations_of(mirror: Mirror, goal: Cell, fitness: float, x: Floats) -> Observations | None:
    """At the candidate `x`. None if the fitness holds anything else, or it is unclear which side is the data."""
    top = mirror.nodes[goal]
    if not Splitter(sloping([top], reads_inputs).__contains__).sum_of_squares(top):
        return None  # most models end here, and are spared the second lowering
    traced = trace(mirror, goal)
    parts = traced and _Differences(traced).split()
    if not traced or not parts:
        return None
    series, leftovers = parts
    lengths = [item.length for item in series]
    nodes = [
        traced.fitness,  # it also brings along the scans that the rows may be a part of
        *leftovers,
        *map(spread, [item.observed for item in series], lengths),
        *map(spread, [item.weight for item in series], lengths),
        *map(spread, [item.is_blank for item in series], lengths),
    ]
    values = assemble(nodes)(x[None].copy())[0]
    first_row = len(values) - 3 * sum(lengths)
    total, *left_over = values[:first_row]
    observed, weights, is_blank = np.split(values[first_row:], 3)
    rounding_error = _ROUNDING * np.nansum(weights * observed**2)
    is_same = is_close(float(total), fitness, _SAME_FITNESS) or abs(total - fitness) < rounding_error
    if not is_same or any(left_over) or not (weights >= 0).all():
        return None
    counts = weights > 0
    with_fitness = assemble([traced.fitness, *map(spread, [item.residual for item in series], lengths)])
    return Observations(
        observed[counts],
        weights[counts],
        is_blank[counts] != 0,
        lambda candidates: with_fitness(candidates)[:, 1:][:, counts],
        traced.passes_cells_on,
    )


class _Differences:
    """An operand is data if no parameter moves it in any cell that has its formula. One row alone cannot tell."""

    def __init__(self, traced: Trace) -> None:
        self._top, self._sums = traced.fitness, traced.sums
        addends = [addend for found in traced.sums.values() for addend in found]
        moving = sloping([self._top, *(x.value for x in addends)], reads_inputs)
        self._moving_places = {x.place for x in addends if x.value in moving}
        numbers: dict[tuple[int, int], set[float | None]] = defaultdict(set)
        for addend in addends:
            numbers[addend.place].add(addend.value.number)
        self._varying_places = {place for place, found in numbers.items() if len(found) > 1 or None in found}
        in_fit = sloping([self._top], lambda x: reads_inputs(x) or self._has_moving_addend(x))
        self._splitter = Splitter(in_fit.__contains__, stops=traced.sums)

    def _has_moving_addend(self, x: Node) -> bool:
        return any(addend.place in self._moving_places for addend in self._sums.get(x, ()))

    def split(self) -> tuple[list[_Series], list[Node]] | None:
        """The observations, and the other parts of the fitness, which must come to 0."""
        found = self._splitter.sum_of_squares(self._top)
        if found is None:
            return None
        series, leftovers = [], [where(x.weight, x.rows(x.node), 0) for x in found.others]
        for square in found.squares:
            for term in self._splitter.unscaled(square):
                if not self._has_moving_addend(term.node):
                    leftovers.append(where(term.weight, term.rows(term.node), 0))
                elif data := self._data_in(self._sums[term.node]):
                    observed, is_blank, difference = map(term.rows, (data.value, data.is_blank, term.node))
                    series.append(_Series(observed, term.weight, is_blank, difference * data.sign, term.length))
                else:
                    return None
        return (series, leftovers) if series else None

    def _data_in(self, addends: Sequence[Addend]) -> Addend | None:
        """Beside a constant such as a known intercept, the data is what differs from row to row."""
        steady = [x for x in addends if x.place not in self._moving_places and not x.is_typed]
        if not steady:  # as in (y-a)-b*x
            inner = [(x.sign, self._data_in(self._sums[x.value])) for x in addends if x.value in self._sums]
            steady = [data._replace(sign=data.sign * sign) for sign, data in inner if data]
        if len(steady) > 1:
            steady = [x for x in steady if x.place in self._varying_places]
        return steady[0] if len(steady) == 1 else None
