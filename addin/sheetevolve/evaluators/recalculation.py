"""Scores one candidate at a time, by typing it into a sheet: IronCalc's, our own, or Excel's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from sheetevolve.calculation.baseline import Calculation, KnownCells
from sheetevolve.calculation.numbers import as_number
from sheetevolve.calculation.slice import Slice
from sheetevolve.engines.ironcalc import Recalculation
from sheetevolve.errors import CellError, UserError
from sheetevolve.evaluators.protocol import Evaluator, Readings, Recipe, Scorer
from sheetevolve.formula.readers import possible_readers
from sheetevolve.formulation.space import Floats, Space
from sheetevolve.graph.nodes import ZERO, Node, node
from sheetevolve.graph.primitives import Op
from sheetevolve.tape.assembly import assemble
from sheetevolve.workbook.values import Value

Recalculate = Callable[[Sequence[Value]], Sequence[Value]]
"""The values of the adjustable cells to those of the outputs."""

_MOSTLY_CONSTANT = 1e-3
"""A fitness that varies by less than this share of itself is searched without its typical value."""
_UNSEEN_TERMS = 1e-4
"""The terms of a cell count as at least this share of its typical size."""
_LIVE_PACE = 100.0


@dataclass(kw_only=True)
class RecalculatingEvaluator(Evaluator):
    slice: Slice
    cell_values: Callable[[Floats], list[Value]]
    recalculate: Recalculate
    pace: float
    name: str = "recalc"
    is_live: bool = False
    is_ours: bool = False
    """Whether our own functions calculate it."""
    has_real_genes: bool = True
    least_sizes: Sequence[float] = ()
    """For each output."""
    own_errors: set[Value] = field(default_factory=set)
    """Those that it has met and that Excel would not show. Its copies share the set."""

    @cached_property
    def readings(self) -> Readings:
        of, nodes = self.slice, {}
        for column, cell in enumerate(of.outputs):
            is_fixed = cell not in of.resolver.book.formulas and cell not in of.dependencies.inputs
            is_fixed |= not self.is_live and not of.varies(cell)
            nodes[cell] = node(as_number(of.value(cell))) if is_fixed else Node(Op.INPUT, (), column, False)
        sizes = [*map(node, self.least_sizes)] or [ZERO] * len(nodes)
        return Readings(nodes, [self.has_real_genes] * len(nodes), sizes.__getitem__)

    @property
    def has_failed_to_score(self) -> bool:
        return bool(self.own_errors)

    def compile(self, recipe: Recipe, for_search: bool = False) -> Scorer:
        tape = assemble(recipe(self.readings))

        def evaluate(candidates: Floats) -> Floats:
            rows = [self.outputs_at(x) for x in candidates]
            return tape(np.array(rows).reshape(len(candidates), len(self.slice.outputs)))

        return Scorer(evaluate, self.pace)

    def outputs_at(self, candidate: Floats) -> Sequence[float]:
        values = self.recalculate(self.cell_values(candidate))
        if not self.is_live:
            self.own_errors.update(x for x in values if x is CellError.UNKNOWN or x is CellError.NAME)
        return [*map(as_number, values)]

    def calculate(self, candidate: Floats) -> Calculation:
        return self.slice.calculate(self.cell_values(candidate))

    def backup(self) -> Evaluator | None:
        return None if self.is_ours else by_our_functions(self.slice, self.cell_values)

    def with_sizes(self, typical: Sequence[float], space: Space) -> Evaluator:
        return replace(
            self, least_sizes=[size * _UNSEEN_TERMS for size in typical], has_real_genes=bool(space.real.any())
        )

    def hidden_constant(self, middle: float, spread: float) -> float:
        return middle if spread < _MOSTLY_CONSTANT * abs(middle) else 0.0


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
    return RecalculatingEvaluator(slice=of, cell_values=cell_values, recalculate=recalculate, pace=pace)


def by_our_functions(of: Slice, cell_values: Callable[[Floats], list[Value]]) -> RecalculatingEvaluator:
    """Far slower than IronCalc, for formulas that it gets wrong when it is given them whole."""

    def recalculate(values: Sequence[Value]) -> Sequence[Value]:
        try:
            return of.outputs_in(of.calculate(values), values)
        except UserError:
            return [CellError.UNKNOWN] * len(of.outputs)

    pace = 2e4 / (5 + len(of.evolving))
    return RecalculatingEvaluator(slice=of, cell_values=cell_values, recalculate=recalculate, pace=pace, is_ours=True)


def by_excel(
    of: Slice, cell_values: Callable[[Floats], list[Value]], recalculate: Recalculate
) -> RecalculatingEvaluator:
    return RecalculatingEvaluator(
        slice=of, cell_values=cell_values, recalculate=recalculate, pace=_LIVE_PACE, name="excel", is_live=True
    )
