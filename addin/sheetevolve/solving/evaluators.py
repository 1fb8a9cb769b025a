"""The two ways to compute nodes for a population: on the mirror, or by recalculating a sheet."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import or_
from typing import Protocol

import numpy as np

from sheetevolve.graph.doubts import doubts_about
from sheetevolve.graph.nodes import ZERO, Node
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.cells import Lowering
from sheetevolve.search.space import Floats
from sheetevolve.solving.layout import as_number
from sheetevolve.solving.program import numeric
from sheetevolve.solving.specialising import Specialised
from sheetevolve.tape.assembly import assemble
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value

Function = Callable[[Floats], Floats]
Recipe = Callable[[dict[Cell, Node]], Sequence[Node]]
"""What to compute, given a node for each of the model's cells."""
Recalculate = Callable[[Floats], Sequence[Value]]
"""One candidate to the values of the model's cells."""

_SLOW_TO_ASSEMBLE = 20_000  # instructions


class Evaluator(Protocol):
    name: str
    nodes: dict[Cell, Node]

    def compile(self, recipe: Recipe) -> tuple[Function, float]:
        """(n, genes) to (n, nodes) with NaN for errors; and the nominal trials a second."""


class RecalculatingEvaluator:
    """Types each candidate into a sheet: IronCalc's, or Excel's own."""

    def __init__(
        self,
        name: str,
        outputs: Sequence[Cell],
        constants: dict[Cell, Node],
        recalculate: Recalculate,
        pace: float,
    ) -> None:
        self.name, self._recalculate, self._pace = name, recalculate, pace
        self.nodes = {cell: constants.get(cell, Node(Op.INPUT, (), j, False)) for j, cell in enumerate(outputs)}

    def of_values(self, recipe: Recipe) -> Callable[[Sequence[Sequence[Value]]], Floats]:
        tape = assemble(recipe(self.nodes))
        return lambda rows: tape(np.array([[*map(as_number, row)] for row in rows]).reshape(len(rows), len(self.nodes)))

    def compile(self, recipe: Recipe) -> tuple[Function, float]:
        compute = self.of_values(recipe)
        return lambda candidates: compute([*map(self._recalculate, candidates)]), self._pace


class MirrorEvaluator:
    """Candidates that meet an argument on which the mirror is unsure of Excel go to the fallback."""

    name = "mirror"

    def __init__(
        self, lowering: Lowering | Specialised, outputs: Sequence[Cell], fallback: RecalculatingEvaluator, threads: int
    ) -> None:
        self.lowering, self._fallback, self._threads = lowering, fallback, threads
        self.nodes = dict(zip(outputs, map(numeric, lowering.lower(outputs))))
        self.doubt = reduce(or_, doubts_about([*self.nodes.values()]), ZERO)
        self._of_cells = assemble([*self.nodes.values(), self.doubt])

    def compile_inner(self, nodes: Sequence[Node]) -> Function:
        """For nodes from within the graph. It takes no account of doubts."""
        return partial(assemble(nodes), threads=self._threads)

    def _tapes(self, recipe: Recipe, unsure: bool) -> tuple[Function, int]:
        """A long tape is built once, and what a recipe makes of its cells follows on a short one."""
        long, threads = self._of_cells, self._threads
        if len(long.code) < _SLOW_TO_ASSEMBLE + 100 * long.outputs:
            tape = assemble([*recipe(self.nodes), *[self.doubt] * unsure])
            return partial(tape, threads=threads), tape.work
        *results, doubt = (Node(Op.INPUT, (), j, False) for j in range(long.outputs))
        cells = {cell: x if x.constant else result for (cell, x), result in zip(self.nodes.items(), results)}
        short = assemble([*recipe(cells), *[doubt] * unsure])
        return lambda candidates: short(long(candidates, threads)), long.work + short.work

    def compile(self, recipe: Recipe) -> tuple[Function, float]:
        unsure = self.doubt.number != 0
        run, work = self._tapes(recipe, unsure)
        pace = 1e10 / (work + 100)
        if not unsure:
            return run, pace
        recalculated, _ = self._fallback.compile(recipe)

        def compute(candidates: Floats) -> Floats:
            results = run(candidates)
            if (rows := results[:, -1] != 0).any():
                results[rows, :-1] = recalculated(candidates[rows])
            return results[:, :-1]

        return compute, pace
