"""The ways to compute a model's cells for many candidates: on the mirror, or one at a time by recalculation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TypeAlias

import numpy as np

from sheetevolve.calculation.baseline import KnownCells
from sheetevolve.calculation.numbers import as_number
from sheetevolve.calculation.slice import Slice
from sheetevolve.engines.ironcalc import Recalculation
from sheetevolve.errors import CellError, UserError
from sheetevolve.evaluators.mirror import Mirror
from sheetevolve.formula.readers import possible_readers
from sheetevolve.formulation.space import Floats, Space
from sheetevolve.formulation.tabulating import with_tables
from sheetevolve.graph.columns import reduced, stacked
from sheetevolve.graph.flat import flatten
from sheetevolve.graph.nodes import ZERO, Node, greatest, input_node, node, post_order
from sheetevolve.graph.primitives import Op
from sheetevolve.tape.assembly import assemble, assemble_flat
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value

Function = Callable[[Floats], Floats]
Recalculate = Callable[[Sequence[Value]], Sequence[Value]]
"""The values of the adjustable cells to those of the outputs."""

_DUST = 1e-6
"""A real gene counts as at least this share of the largest in its range, so that 1E-17 beside 100 counts as 0."""


@dataclass(frozen=True)
class Readings:
    """A model's cells as nodes, and what is known of the inputs that they are made from."""

    nodes: Mapping[Cell, Node]
    real_inputs: Sequence[bool]
    least_size: Callable[[int], Node]
    """By an input's column."""

    @cached_property
    def outputs(self) -> list[Node]:
        """The cells in their order, for a tape."""
        return stacked([*self.nodes.values()])

    def size_of_input(self, x: Node) -> Node:
        least = self.least_size(int(x.value))
        return abs(x) if least is ZERO else greatest(abs(x), least)

    @cached_property
    def continuous(self) -> set[Node]:
        """The nodes that a real gene can move by a little."""
        found: set[Node] = set()
        for x in post_order(self.nodes.values()) if any(self.real_inputs) else ():
            if (x.op is Op.INPUT and self.real_inputs[int(x.value)]) or not found.isdisjoint(x.args):
                found.add(x)
        return found


Recipe = Callable[[Readings], Sequence[Node]]
"""What to compute from a model's cells."""


@dataclass(frozen=True)
class RecalculatingEvaluator:
    """Types each candidate into a sheet: IronCalc's, our own, or Excel's."""

    name: str
    slice: Slice
    cell_values: Callable[[Floats], list[Value]]
    recalculate: Recalculate
    pace: float
    has_real_genes: bool = True
    least_sizes: Sequence[float] = ()
    """For each output. Its terms cannot be seen from outside, so a typical value of it stands in."""
    is_ours: bool = False
    """Whether our own functions calculate it."""

    @cached_property
    def readings(self) -> Readings:
        of, nodes = self.slice, {}
        for column, cell in enumerate(of.outputs):
            is_fixed = cell not in of.resolver.book.formulas and cell not in of.dependencies.inputs
            is_fixed |= self.name != "excel" and not of.varies(cell)
            nodes[cell] = node(as_number(of.value(cell))) if is_fixed else Node(Op.INPUT, (), column, False)
        sizes = [*map(node, self.least_sizes)] or [ZERO] * len(nodes)
        return Readings(nodes, [self.has_real_genes] * len(nodes), sizes.__getitem__)

    def compile(self, recipe: Recipe, for_search: bool = False) -> tuple[Function, float]:
        """(n, genes) to (n, nodes) with NaN for errors; and the nominal trials a second.

        `for_search` says that there will be very many candidates, all within the bounds.
        """
        tape = assemble(recipe(self.readings))

        def compute(candidates: Floats) -> Floats:
            rows = [self.outputs_at(x) for x in candidates]
            return tape(np.array(rows).reshape(len(candidates), len(self.slice.outputs)))

        return compute, self.pace

    def outputs_at(self, candidate: Floats) -> Sequence[float] | Floats:
        return [*map(as_number, self.recalculate(self.cell_values(candidate)))]


def by_ironcalc(of: Slice, cell_values: Callable[[Floats], list[Value]]) -> RecalculatingEvaluator:
    """IronCalc holds the formulas that evolve, and everything else that they read as values."""

    @cache
    def sheet() -> Recalculation:
        formulas = of.resolver.book.formulas
        roams = any(of.dependencies.cell_reads(cell)[1] for cell in of.evolving)
        # An OFFSET may reach formulas at one candidate that it did not reach at the start.
        others = filter(of.dependencies.evolves, possible_readers(of.resolver, of.inputs)) if roams else ()
        cells = dict.fromkeys([*of.evolving, *others])
        homes = [x for x in cells if formulas[x].area is None or formulas[x].origin == x]
        return Recalculation(homes, of.outputs, KnownCells(of.resolver, of.dependencies), roams)

    def recalculate(values: Sequence[Value]) -> Sequence[Value]:
        return sheet().calculate(zip(of.inputs, values), of.outputs)

    pace = 1e6 / (20 + len(of.evolving) + 2 * (len(of.outputs) + len(of.inputs)))
    return RecalculatingEvaluator("recalc", of, cell_values, recalculate, pace)


def by_our_functions(of: Slice, cell_values: Callable[[Floats], list[Value]]) -> RecalculatingEvaluator:
    """Far slower than IronCalc, for formulas that it gets wrong when it is given them whole."""

    def recalculate(values: Sequence[Value]) -> Sequence[Value]:
        try:
            return of.outputs_in(of.calculate(values), values)
        except UserError:
            return [CellError.NUM] * len(of.outputs)

    pace = 2e4 / (5 + len(of.evolving))
    return RecalculatingEvaluator("recalc", of, cell_values, recalculate, pace, is_ours=True)


@dataclass(frozen=True)
class MirrorEvaluator:
    """A candidate that meets a doubtful case is recalculated instead."""

    mirror: Mirror
    threads: int
    space: Space | None = None
    name = "mirror"

    @cached_property
    def readings(self) -> Readings:
        parts = self.space.chromosomes if self.space else ()
        part_of = [part for part in parts for _ in range(part.size)]
        real = self.space.real.tolist() if self.space else []

        @cache
        def dust_in(first: int, end: int) -> Node:
            count = end - first
            return reduced(Op.MAX, abs(input_node(first, rows=count * (count > 1))), count) * _DUST

        return Readings(
            self.mirror.nodes, real, lambda j: dust_in(part_of[j].first, part_of[j].end) if real[j] else ZERO
        )

    @cached_property
    def _fallback(self) -> RecalculatingEvaluator:
        recalculating = by_our_functions if self.mirror.slice.book.iterative else by_ironcalc  # which cannot iterate
        return recalculating(self.mirror.slice, self.mirror.cell_values)

    def compile_inner(self, nodes: Sequence[Node]) -> Function:
        """For nodes from within the graph. It takes no account of doubts."""
        return partial(assemble(nodes), threads=self.threads)

    def compile(self, recipe: Recipe, for_search: bool = False) -> tuple[Function, float]:
        doubt, nodes = self.mirror.doubt, recipe(self.readings)
        flat = flatten(nodes if doubt.number == 0 else [*nodes, doubt])
        tape = assemble_flat(with_tables(flat, self.space) if for_search and self.space else flat)
        run, pace = partial(tape, threads=self.threads), 1e10 / (tape.work + 100)
        if doubt.number == 0:
            return run, pace
        recalculated = cache(lambda: self._fallback.compile(recipe)[0])

        def compute(candidates: Floats) -> Floats:
            results = run(candidates)
            if (rows := results[:, -1] != 0).any():
                results[rows, :-1] = recalculated()(candidates[rows])
            return results[:, :-1]

        return compute, pace


Evaluator: TypeAlias = MirrorEvaluator | RecalculatingEvaluator
