"""A model with random draws: each candidate is scored by statistics over the same stratified draws.

The tape's lanes are the draws. All that depends on the draws alone is worked out once, and not for each candidate.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sheetevolve.calculation.slice import Slice
from sheetevolve.errors import UserError
from sheetevolve.evaluators.mirror import Mirror, compile_slice
from sheetevolve.evaluators.protocol import Evaluator, Fresh
from sheetevolve.evaluators.recalculation import RecalculatingEvaluator
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formulation.space import Floats
from sheetevolve.formulation.tabulating import Parts
from sheetevolve.graph.flat import flatten
from sheetevolve.graph.nodes import Node, require
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.simplifying import NONE
from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.lowering.inputs import Input
from sheetevolve.tape.assembly import assemble_flat
from sheetevolve.workbook.address import Cell

FRESH_SETS = 20
"""The winner is scored on so many new sets of draws. How they differ gives the standard error."""
_DRAWS, _LEAST_DRAWS = 2000, 200
_WORK_FOR_A_TRIAL = 2e7
"""A model that would take more, at about 0.1 ns each, gets fewer draws."""
_MOST_NUMBERS = 50_000_000
_BINS = 30
_MARGIN = 1.5
"""Standard errors by which the search aims above a chance, so that it holds on fresh draws too."""
_MOST_CAUTION = 3
_NOT_ON_THEIR_OWN = frozenset({Op.LIST, Op.EXPONENT_SPAN, Op.NEW_TALLY, Op.TALLY_ADD, Op.TALLY_MAX, Op.TALLY_READ})


def statistic(name: str, values: Floats) -> float:
    """An error in any draw makes it an error."""
    if name == "mean":
        return float(values.sum() / len(values))
    if name == "stdev":
        return float(values.std(ddof=1))
    below, share = divmod(float(name[1:]) / 100 * (len(values) - 1), 1)
    places = [int(below), min(int(below) + 1, len(values) - 1)]
    low, high = np.partition(values, places)[places]
    return float(low + (high - low) * share + values.sum() * 0)


class Plan(NamedTuple):
    """What a simulation needs of a model."""

    slice: Slice
    genes: Sequence[Input]
    statistics: Mapping[Cell, str]
    """Of the outputs whose figure is not their mean."""
    chances: Mapping[Cell, float]
    """By the output that holds a constraint's miss, the share of the draws in which it must hold."""
    draws: int
    """For each trial; 0 for as many as the model can afford."""
    seed: int


class Simulation:
    def __init__(self, plan: Plan, threads: int) -> None:
        """Raises NotCompilable."""
        of, self._plan, self._threads = plan.slice, plan, threads
        self._taken = {cell: x for cell, x in (of.draws.statistics if of.draws else {}).items() if cell in of.formulas}
        inputs = [*plan.genes, *map(Input, self._taken), *(Input(cell, 0.0, 1.0) for cell in of.draws_read)]
        cells, outputs = (
            [x.cell for x in inputs],
            [*dict.fromkeys([*of.outputs, *(x.of for x in self._taken.values())])],
        )
        for x in self._taken.values():
            if Dependencies(of.resolver, self._taken).evolves(x.of):
                raise NotCompilable(x.of, "is summarised by @RISK, but itself reads such a summary")
        wide = replace(of, inputs=cells, outputs=outputs, dependencies=Dependencies(of.resolver, cells))
        self.mirror: Mirror = compile_slice(wide, inputs)
        self._varying, self._outputs = len(inputs) - len(of.draws_read), len(of.outputs)
        # A draw that meets a doubtful case counts as an error.
        self._split([require(~self.mirror.doubt, x) for x in self.mirror.nodes.values()])
        affordable = int(np.clip(_WORK_FOR_A_TRIAL / (self._tape.work + 1), _LEAST_DRAWS, _DRAWS))
        self.count = plan.draws or affordable
        if self.count * max(len(inputs), len(outputs) * FRESH_SETS) > _MOST_NUMBERS:
            raise UserError(
                f"{self.count:,} draws of this model would pass {_MOST_NUMBERS:,} numbers, which is our limit. "
                "Give fewer with --draws."
            )

    def _split(self, nodes: Sequence[Node]) -> None:
        """Into a tape for the draws alone, and one that takes its results as inputs."""
        flat = flatten(nodes)
        parts, is_fixed, shared = Parts(flat), list[bool](), dict[int, None]()
        for op, number, read in zip(parts.ops, parts.numbers, parts.operands):
            is_fixed.append(
                number >= self._varying if op == Op.INPUT else op != Op.NEW_TALLY and all(is_fixed[x] for x in read)
            )
        waiting, seen = flat.outputs.tolist(), set()
        for x in waiting:
            if is_fixed[x] and parts.ops[x] not in _NOT_ON_THEIR_OWN:
                shared.update({} if parts.ops[x] == Op.CONSTANT else {x: None})
            elif x not in seen:
                seen.add(x)
                waiting += parts.operands[x]
        own = np.array([*shared], np.int32)
        self._of_draws = assemble_flat(flat._replace(outputs=own))
        ops, operands, numbers = flat.ops.copy(), flat.operands.copy(), flat.numbers.copy()
        ops[own], operands[own], numbers[own] = Op.INPUT, NONE, self._varying + np.arange(len(own))
        self._tape = assemble_flat(flat._replace(ops=ops, operands=operands, numbers=numbers))

    @property
    def pace(self) -> float:
        return 1 / (self.count * (self._tape.work * 1e-10 + self._outputs * 4e-9) * (1 + bool(self._taken)) + 4e-5)

    def uniforms(self, count: int, rng: np.random.Generator) -> Floats:
        """A Latin hypercube: each draw falls once into each of `count` equal stretches."""
        shape = len(self._plan.slice.draws_read), count
        places = rng.permuted(np.indices(shape)[1], axis=1) + rng.random(shape)
        return np.asarray(np.clip(places.T / count, 1e-15, 1 - 1e-15))

    def _table(self, number: int) -> Floats:
        """The second tape's inputs, with room for the genes."""
        room, rng = (
            np.zeros((self.count, self._varying)),
            np.random.default_rng([self._plan.seed, number]),
        )
        return np.hstack(
            (room, self._of_draws(np.ascontiguousarray(np.hstack((room, self.uniforms(self.count, rng))))))
        )

    @cached_property
    def _shared_table(self) -> Floats:
        return self._table(0)

    def _values(self, candidate: Floats, table: Floats) -> Floats:
        """(outputs, draws)"""
        table[:, : len(candidate)] = candidate
        values = self._tape(table, self._threads).T
        if self._taken:
            rows = dict(zip(self.mirror.nodes, values))
            table[:, len(candidate) : self._varying] = [statistic(x.name, rows[x.of]) for x in self._taken.values()]
            values = self._tape(table, self._threads).T
        return values[: self._outputs]

    def names(self, caution: float) -> list[str]:
        """Each output's statistic. With `caution`, a chance is raised by so many margins."""
        names = dict.fromkeys(self._plan.slice.outputs, "mean") | dict(self._plan.statistics)
        for cell, chance in self._plan.chances.items():
            aim = chance + caution * _MARGIN * math.sqrt(chance * (1 - chance) / self.count)
            names[cell] = f"p{min(aim, 1.0) * 100!r}"
        return [*names.values()]

    def figures(self, candidate: Floats, names: Sequence[str]) -> list[float]:
        return [*map(statistic, names, self._values(candidate, self._shared_table))]

    def fresh(self, candidate: Floats, attempt: int) -> Fresh:
        sets = [self._values(candidate, self._table(1 + attempt * FRESH_SETS + n)) for n in range(FRESH_SETS)]
        return Fresh(np.array([[*map(statistic, self.names(0), values)] for values in sets]), np.hstack(sets).T)


@dataclass(kw_only=True)
class SimulatingEvaluator(RecalculatingEvaluator):
    simulation: Simulation
    caution: int = 1
    """It is raised if a chance does not hold on fresh draws."""

    @cached_property
    def _names(self) -> list[str]:
        return self.simulation.names(self.caution)

    def outputs_at(self, candidate: Floats) -> Sequence[float]:
        return self.simulation.figures(candidate, self._names)

    def fresh(self, candidate: Floats) -> Fresh:
        return self.simulation.fresh(candidate, self.caution - 1)

    def more_cautious(self) -> Evaluator | None:
        return replace(self, caution=self.caution + 1) if self.caution < _MOST_CAUTION else None


class Uncertainty(NamedTuple):
    """What fresh draws show of an answer."""

    draws: int
    fresh_draws: int
    standard_errors: Mapping[Cell, float]
    """Of each goal's statistic."""
    histogram: tuple[Floats, Floats] | None
    """Of the first goal, as an outline with two points for each bin: their values, and the percentage of draws."""

    @classmethod
    def of(cls, goals: Sequence[Cell], outputs: Sequence[Cell], fresh: Fresh) -> "Uncertainty":
        count = len(fresh.draws) // FRESH_SETS
        errors = dict(zip(outputs, (fresh.by_set.std(axis=0, ddof=1) / math.sqrt(FRESH_SETS)).tolist()))
        values, histogram = fresh.draws[:, 0], None
        if goals and np.isfinite(values).all() and np.ptp(fresh.draws[:count, 0]) > 0:
            counts, edges = np.histogram(values, _BINS, tuple(np.percentile(values, (0.1, 99.9))))
            histogram = edges.repeat(2), np.r_[0.0, (counts / len(values)).repeat(2) * 100, 0.0]
        return cls(count, len(values), {cell: errors[cell] for cell in goals}, histogram)
