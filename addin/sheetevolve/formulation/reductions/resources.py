"""Rows that count how much is in use in each period become one shared resource. So does the MAX of such counts.

A task that starts at x runs in period t if x lies in a run that slides with t. That is all that is looked for, so
neither the formulas nor their layout matter. A count joins a resource only if that gives exactly the same count.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Balance, Count, Definition, Greatest, Peak
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear, variable
from sheetevolve.formulation.pushes import pushes_of
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.space import Flags, Floats, Wholes

_FEWEST_PERIODS = 4
_MOST_OPEN = 32
"""Resources that a count is tried with. The latest are taken."""


class _Load(NamedTuple):
    """A sum in which each gene has one run."""

    place: int
    """In the list that it came from."""
    genes: Wholes
    lows: Floats
    highs: Floats
    demands: Floats
    constant: float


class _Resource:
    """In period t, a gene's run is from t - `to_low` to t - `to_high`, as far as its bounds allow."""

    def __init__(self, low: Floats, high: Floats) -> None:
        self._low, self._high = low, high
        self.demands = np.zeros(len(low))
        self._to_low, self._to_high = np.full(len(low), np.nan), np.full(len(low), np.nan)
        self.loads: dict[int, _Load] = {}
        """By period."""

    def _inner_edges(self, load: _Load) -> tuple[Floats, Floats]:
        """NaN where a run ends only because its gene does."""
        lows = np.where(load.lows > self._low[load.genes], load.lows, np.nan)
        return lows, np.where(load.highs < self._high[load.genes], load.highs, np.nan)

    def _varies(self, lows: Floats, highs: Floats) -> Flags:
        """Whether each gene may or may not lie within such a run."""
        return np.asarray((lows <= self._high) & (highs >= self._low) & ((lows > self._low) | (highs < self._high)))

    def period_of(self, load: _Load) -> int | None:
        """None unless it agrees with all that is known so far."""
        known = self.demands[load.genes]
        if ((known != 0) & (known != load.demands)).any():
            return None
        lows, highs = self._inner_edges(load)
        periods = np.concatenate((lows + self._to_low[load.genes], highs + self._to_high[load.genes]))
        periods = periods[np.isfinite(periods)]
        if not len(periods) or np.ptp(periods) or (period := int(periods[0])) in self.loads:
            return None
        is_missing = self._varies(period - self._to_low, period - self._to_high)
        is_missing[load.genes] = False
        return None if is_missing.any() else period

    def add(self, load: _Load, period: int) -> None:
        self.loads[period], self.demands[load.genes] = load, load.demands
        for distances, edges in zip((self._to_low, self._to_high), self._inner_edges(load)):
            distances[load.genes] = np.fmax(distances[load.genes], period - edges)

    def as_peak(self, least: float) -> tuple[Peak, list[int]] | None:
        """And the places of the loads that it stands for."""
        to_low, to_high = np.full(len(self._low), -np.inf), np.full(len(self._low), np.inf)
        for period, load in self.loads.items():
            to_low[load.genes] = np.maximum(to_low[load.genes], period - load.lows)
            to_high[load.genes] = np.minimum(to_high[load.genes], period - load.highs)
        base_loads, tasks = {}, np.flatnonzero(self.demands)
        for period, load in self.loads.items():
            lows, highs = np.maximum(period - to_low, self._low), np.minimum(period - to_high, self._high)
            varies = self._varies(lows, highs) & (self.demands > 0)
            are_alike = (lows[load.genes] == load.lows).all() and (highs[load.genes] == load.highs).all()
            if are_alike and varies.sum() == len(load.genes):
                base_loads[period] = load.constant - float(self.demands[(lows <= highs) & ~varies].sum())
        durations = (to_low - to_high + 1)[tasks].astype(int)
        if len(base_loads) < _FEWEST_PERIODS or durations.max() == 1:  # or it is bins, which counts state better
            return None
        first, last = min(base_loads), max(base_loads)
        starts = tuple(variable(j) + float(to_high[j] - first) for j in tasks.tolist())
        every_period = tuple(base_loads.get(period, -math.inf) for period in range(first, last + 1))
        peak = Peak(starts, tuple(durations.tolist()), tuple(self.demands[tasks].tolist()), every_period, least)
        return peak, [self.loads[period].place for period in base_loads]


class _Finder:
    def __init__(self, formulation: Formulation) -> None:
        self._genes, self._definitions, variables = formulation.genes, formulation.definitions, formulation.variables
        self._low, self._high = np.array(variables.low[: self._genes]), np.array(variables.high[: self._genes])

    def peaks(self, builder: Builder, sums: Sequence[Linear], least: float) -> Iterator[tuple[Linear, list[int]]]:
        """Each is the greatest of `least` and of the sums at some places."""
        alike: dict[Linear, list[_Load]] = defaultdict(list)
        for place, linear in enumerate(sums):
            if found := self._as_load(builder, place, linear):
                alike[found[1]].append(found[0])
        for rest, loads in alike.items():
            if len(loads) < _FEWEST_PERIODS or math.isinf(floor := least - builder.span(rest)[1]):
                continue
            for resource in self._resources(loads):
                if stated := len(resource.loads) >= _FEWEST_PERIODS and resource.as_peak(floor):
                    yield builder.define(stated[0]) + rest, stated[1]

    def _as_load(self, builder: Builder, place: int, linear: Linear) -> tuple[_Load, Linear] | None:
        """And the terms that are no part of it, such as a capacity that is adjustable."""
        genes, lows, highs, demands = list[int](), list[float](), list[float](), list[float]()
        terms, constant, rest = [*linear.terms.items()], linear.constant, dict[int, float]()
        for j, weight in terms:
            definition = self._definitions.get(j)
            if isinstance(definition, Count) and weight > 0:
                genes, lows, highs = genes + definition.genes, [*lows, *definition.lows], [*highs, *definition.highs]
                demands += [weight * demand for demand in definition.weights]
            elif isinstance(definition, Balance) and len(terms) <= self._genes:
                terms += [(k, weight * factor) for k, factor in definition.operands[0].terms.items()]
                constant += weight * definition.operands[0].constant
            elif j < self._genes and builder.domains[j] and self._high[j] - self._low[j] == 1:
                idle, busy = (self._low[j], self._high[j]) if weight > 0 else (self._high[j], self._low[j])
                genes, lows, highs, demands = [*genes, j], [*lows, busy], [*highs, busy], [*demands, abs(weight)]
                constant += weight * idle
            else:
                rest[j] = rest.get(j, 0.0) + weight
        if not genes or len(set(genes)) < len(genes):
            return None
        load = _Load(place, np.array(genes), np.array(lows), np.array(highs), np.array(demands), constant)
        return load, Linear({j: weight for j, weight in rest.items() if weight})

    def _resources(self, loads: list[_Load]) -> list[_Resource]:
        """The loads with most tasks come first, since they tell resources apart best."""
        resources: list[_Resource] = []
        for load in sorted(loads, key=lambda load: -len(load.genes)):
            fits = [(x, period) for x in resources[-_MOST_OPEN:] if (period := x.period_of(load)) is not None]
            if not fits:
                resources.append(_Resource(self._low, self._high))
                fits = [(resources[-1], 0)]
            resource, period = max(fits, key=lambda fit: np.count_nonzero(fit[0].demands[load.genes]))
            resource.add(load, period)
        return resources


def apply(formulation: Formulation) -> Formulation:
    finder, rows, pushed_up = _Finder(formulation), formulation.constraints, pushes_of(formulation).up

    def for_definition(builder: Builder, j: int, definition: Definition) -> Linear | None:
        if not isinstance(definition, Greatest) or len(definition.operands) < _FEWEST_PERIODS or j in pushed_up:
            return None
        peaks = [*finder.peaks(builder, definition.operands, builder.low[j])]
        taken = {place for _, places in peaks for place in places}
        others = [item for place, item in enumerate(definition.operands) if place not in taken]
        return builder.greatest(*(peak for peak, _ in peaks), *others) if peaks else None

    builder = Builder(formulation)
    builder.definitions.update(formulation.definitions)
    limits = [i for i, row in enumerate(rows) if type(row) is Row and row.low == -math.inf and not row.margin]
    taken = set[int]()
    for peak, places in finder.peaks(builder, [rows[i].expression - rows[i].high for i in limits], 0.0):
        taken.update(limits[place] for place in places)
        builder.constraints.append(replace(rows[limits[places[0]]], expression=peak, high=0.0, is_restated=True))
    builder.constraints += [row for i, row in enumerate(rows) if i not in taken]
    return rewrite(builder.finish(formulation.goal) if taken else formulation, for_definition)


REDUCTION = Reduction(Stage.RESOURCES, {Count}, apply)
