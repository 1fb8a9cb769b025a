"""Holds the mirror to an independent calculation, before the search and after it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sheetevolve.errors import CellError
from sheetevolve.graph.nodes import post_order
from sheetevolve.graph.primitives import Op
from sheetevolve.search.space import Floats
from sheetevolve.solving.evaluators import MirrorEvaluator
from sheetevolve.solving.layout import as_number
from sheetevolve.solving.program import full_values, numeric
from sheetevolve.tape.assembly import assemble
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import AGREEMENT, Value, agree, display

_CAN_OVERFLOW = (Op.EXP, Op.POWER, Op.MULTIPLY)


class Difference(NamedTuple):
    cell: Cell
    mirror: Value
    other: Value

    def describe(self, other: str) -> str:
        return f"{self.cell} is {display(self.mirror, 15)} on the mirror but {display(self.other, 15)} in {other}"


class Comparison:
    def __init__(self, mirror: MirrorEvaluator) -> None:
        self._mirror = mirror
        self.outputs, _ = mirror.compile(lambda nodes: [*nodes.values()])

    def slice_values(self, candidate: Floats) -> dict[Cell, Value]:
        """Every compiled cell, each after those that it reads."""
        lowering = self._mirror.lowering
        scalars = lowering.lower(lowering.lowered)
        return dict(zip(lowering.lowered, full_values(scalars, candidate[None])[0]))

    def _overflows(self, cell: Cell, candidate: Floats) -> bool:
        """Excel makes 1/(1+EXP(999)) an error, as the mirror does, but IronCalc makes it 0."""
        growing = [x for x in post_order([numeric(self._mirror.lowering.lower([cell])[0])]) if x.op in _CAN_OVERFLOW]
        triples = [part for x in growing for part in (x, x.args[0], x.args[:2][-1])]
        values = assemble(triples)(candidate[None].copy()).reshape(-1, 3) if triples else np.empty((0, 3))
        return any(
            np.isnan(result) and np.isfinite([a, b]).all() and (a > 0 or x.op is not Op.POWER)
            for x, (result, a, b) in zip(growing, values)
        )

    def first_difference(
        self, candidate: Floats, outputs: Sequence[Value], value_of: Callable[[Cell], Value]
    ) -> Difference | None:
        """`outputs` are the other engine's values of the model's cells, and `value_of` gives any other."""
        ours, theirs = self.outputs(candidate[None].copy())[0], np.array([*map(as_number, outputs)])
        if np.allclose(ours, theirs, AGREEMENT, AGREEMENT, equal_nan=True):
            return None
        values = self.slice_values(candidate)
        # A small difference of large numbers keeps their rounding errors, which two engines need not share.
        noise = 1e-14 * max((abs(x) for x in values.values() if isinstance(x, float)), default=0.0)
        if noise > 1e280 or np.allclose(ours, theirs, AGREEMENT, AGREEMENT + noise, equal_nan=True):
            return None
        for cell, value in values.items():
            other = value_of(cell)
            rounding = isinstance(value, float) and isinstance(other, float) and abs(value - other) <= noise
            if not (agree(value, other) or rounding or (isinstance(value, CellError) and isinstance(other, CellError))):
                overflowed = value is CellError.NUM and self._overflows(cell, candidate)
                return None if overflowed else Difference(cell, value, other)
        column = int((~np.isclose(ours, theirs, AGREEMENT, AGREEMENT, equal_nan=True)).argmax())
        return Difference(list(self._mirror.nodes)[column], float(ours[column]), outputs[column])
