"""Functions of one whole gene, held as the levels between their jumps, and their sums."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.linear import CANCELS
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.graph.flat import Flat, Indices
from sheetevolve.jit import jit
from sheetevolve.tape.assembly import assemble_flat

_VALUES_AT_A_TIME = 4_000_000
_LEAST_LANES = 8


class Runs(NamedTuple):
    """A constant, plus the weight of each run in which its gene lies. The runs of a gene are together, and disjoint."""

    genes: Wholes
    lows: Floats
    highs: Floats
    weights: Floats
    constant: float

    @classmethod
    def of_levels(cls, gene: int, first: float, levels: Sequence[float]) -> "Runs":
        """Of a function of one gene, from what it gives for each value from the first."""
        least, lows, highs, weights = min(levels), list[float](), list[float](), list[float]()
        for level, places in groupby(range(len(levels)), levels.__getitem__):
            if level > least:
                run = [*places]
                lows.append(first + run[0])
                highs.append(first + run[-1])
                weights.append(level - least)
        return cls(np.full(len(lows), gene), np.array(lows), np.array(highs), np.array(weights, float), float(least))


class Steps(NamedTuple):
    """The first three have an item for each node of the graph. Its steps are those from its start to its end."""

    genes: Wholes
    starts: Wholes
    ends: Wholes
    begins: Floats
    """The value of the gene from which each step holds."""
    levels: Floats
    """NaN for an error."""

    @classmethod
    def of(cls, flat: Flat, nodes: Wholes, genes: Indices, low: Floats, high: Floats) -> "Steps":
        """Of these nodes, in rising order. `genes` gives the gene that each node of the graph reads."""
        found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        if len(nodes):
            tape = assemble_flat(flat._replace(outputs=nodes.astype(np.int32)))
            count, lanes = int((high - low)[genes[nodes]].max()) + 1, max(_LEAST_LANES, _VALUES_AT_A_TIME // len(nodes))
            last = np.full(len(nodes), np.inf)
            for first in range(0, count, lanes):
                candidates = np.minimum(low + np.arange(first, min(count, first + lanes))[:, None], high)
                values = tape(np.nan_to_num(candidates, neginf=0.0))
                rows, columns = _changes(values, last)
                found.append((nodes[columns], first + rows, values[rows, columns]))
        owners, places, levels = map(np.concatenate, zip(*found))
        order, every = owners.argsort(kind="stable"), np.arange(len(flat.ops) + 1)
        edges = owners[order].searchsorted(every)
        return cls(genes.astype(np.int64), edges[:-1], edges[1:], (low[genes[owners]] + places)[order], levels[order])

    def failures(self) -> "Steps":
        """1 where a function is an error, and otherwise 0."""
        return self._replace(levels=np.isnan(self.levels) * 1.0)

    def without_errors(self) -> "Steps":
        """Each takes its function's least value instead."""
        owners = np.repeat(np.arange(len(self.starts)), self.ends - self.starts)
        least = np.full(len(self.starts), np.nan)
        np.fmin.at(least, owners, self.levels)
        return self._replace(levels=np.where(np.isnan(self.levels), np.nan_to_num(least)[owners], self.levels))

    def total(self, nodes: Wholes, weights: Floats, high: Floats) -> Runs:
        """The sum of these functions, each times its weight. The weight of every run is above 0."""
        order = self.genes[nodes].argsort(kind="stable")
        return Runs(*_total(*self, nodes[order], weights[order], high))


@jit("Tuple((i8[::1], i8[::1]))(f8[:, ::1], f8[::1])")
def _changes(values: Floats, last: Floats) -> tuple[Wholes, Wholes]:
    """The row and column of each value that differs from the one above. `last` is the row before, and is moved on."""
    rows, columns = [0][:0], [0][:0]
    for row in range(len(values)):
        for column in range(len(last)):
            value = values[row, column]
            if value != last[column] and (value == value or last[column] == last[column]):
                rows.append(row)
                columns.append(column)
                last[column] = value
    return np.array(rows), np.array(columns)


@jit(
    "Tuple((i8[::1], f8[::1], f8[::1], f8[::1], f8))"
    "(i8[::1], i8[::1], i8[::1], f8[::1], f8[::1], i8[::1], f8[::1], f8[::1])"
)
def _total(
    genes: Wholes,
    starts: Wholes,
    ends: Wholes,
    begins: Floats,
    levels: Floats,
    nodes: Wholes,
    weights: Floats,
    high: Floats,
) -> tuple[Wholes, Floats, Floats, Floats, float]:
    """The nodes of each gene are together. Their steps are walked side by side."""
    room, places = 0, np.empty(len(nodes), np.int64)
    for k, x in enumerate(nodes):
        room, places[k] = room + ends[x] - starts[x], starts[x]
    owners, lows, highs, sums = np.empty(room, np.int64), np.empty(room), np.empty(room), np.empty(room)
    count, first, constant = 0, 0, 0.0
    while first < len(nodes):
        gene, end = genes[nodes[first]], first
        while end < len(nodes) and genes[nodes[end]] == gene:
            end += 1
        written, least, begin = count, np.inf, begins[places[first]]
        while begin <= high[gene]:
            level, size, following = 0.0, 0.0, high[gene] + 1
            for k in range(first, end):
                if places[k] + 1 < ends[nodes[k]] and begins[places[k] + 1] == begin:
                    places[k] += 1
                if places[k] + 1 < ends[nodes[k]]:
                    following = min(following, begins[places[k] + 1])
                level, size = level + weights[k] * levels[places[k]], size + abs(weights[k] * levels[places[k]])
            level = 0.0 if abs(level) <= CANCELS * size else level
            if written == count or level != sums[written - 1]:
                lows[written], sums[written], least = begin, level, min(least, level)
                written += 1
            highs[written - 1], begin = following - 1, following
        for k in range(count, written):
            if sums[k] - least > CANCELS * abs(least):
                owners[count], lows[count], highs[count], sums[count] = gene, lows[k], highs[k], sums[k] - least
                count += 1
        first, constant = end, constant + least
    return owners[:count], lows[:count], highs[:count], sums[:count], constant
