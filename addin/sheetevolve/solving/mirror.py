"""The mirror: a slice's formulas as one graph, from the adjustable cells to every cell that follows them."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress
from operator import or_

import numpy as np

from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.doubts import doubts_about
from sheetevolve.graph.nodes import ZERO, Node, error_codes, node
from sheetevolve.graph.substitution import substituted
from sheetevolve.lowering.cells import Input, NotCompilable
from sheetevolve.lowering.scalar import Scalar, by_text, plain_number
from sheetevolve.solving.calculation import Calculation
from sheetevolve.solving.slice import Slice, SliceLowering
from sheetevolve.tape.assembly import assemble
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, display


@dataclass(frozen=True)
class Mirror:
    slice: Slice
    inputs: Sequence[Input]
    scalars: Mapping[Cell, Scalar]
    """Of the inputs, the outputs and the compiled formulas."""
    compiled: Sequence[Cell]
    """Each after those that it reads."""
    failures: Mapping[Cell, UserError]
    """Formulas that could not be compiled, and that the outputs turned out not to read."""
    borrowed: Mapping[Cell, str]

    @cached_property
    def nodes(self) -> dict[Cell, Node]:
        return {cell: numeric(self.scalars[cell]) for cell in self.slice.outputs}

    @cached_property
    def doubt(self) -> Node:
        """1 for a candidate whose outputs rest on a case where we cannot promise Excel's result."""
        return reduce(or_, doubts_about([*self.nodes.values()]), ZERO)

    def cell_values(self, candidate: Floats) -> list[Value]:
        """What a candidate puts in the inputs."""
        return [item.value(x) for item, x in zip(self.inputs, candidate.tolist())]

    def calculate(self, candidates: Floats) -> list[Calculation]:
        """Every compiled cell, for each candidate. One that meets a doubtful case is calculated without the mirror."""
        scalars = [self.scalars[cell] for cell in self.compiled]
        doubts = assemble([reduce(or_, doubts_about([x.data for x in scalars]), ZERO)])(candidates)[:, 0]
        return [
            self.slice.calculate(self.cell_values(candidate))
            if doubt
            else Calculation(dict(zip(self.compiled, values)), self.failures, self.borrowed, {})
            for candidate, doubt, values in zip(candidates, doubts, full_values(scalars, candidates))
        ]

    def with_constants(self, of: Slice, values: Mapping[Cell, float]) -> "Mirror":
        """Its last inputs become constants. Folding again shows a price times an amount to be linear."""
        replacements = {self.scalars[cell].data: node(value) for cell, value in values.items()}
        parts = iter(substituted([part for x in self.scalars.values() for part in (x.data, x.kind)], replacements))
        scalars = {cell: x._replace(data=next(parts), kind=next(parts)) for cell, x in self.scalars.items()}
        return replace(self, slice=of, inputs=self.inputs[: len(self.inputs) - len(values)], scalars=scalars)


def compile_slice(of: Slice, inputs: Sequence[Input]) -> Mirror:
    """Raises NotCompilable or CircularReference, for a cell that the outputs really read."""
    cells = [item.cell for item in inputs]
    dependencies = of.dependencies if cells == list(of.inputs) else Dependencies(of.resolver, cells)
    refuse_contested(of, dependencies)
    lowering = SliceLowering(of, dependencies, inputs)
    lowering.lower(of.outputs)
    scalars = {cell: lowering.scalars[cell] for cell in (*cells, *lowering.lowered, *of.outputs)}
    # Where the baseline kept Excel's value, Excel has confirmed the borrowed part, which is constant.
    borrowed = {cell: name for cell, name in lowering.borrowed.items() if cell in of.baseline.values}
    return Mirror(of, inputs, scalars, lowering.lowered, lowering.failures, borrowed)


def refuse_contested(of: Slice, dependencies: Dependencies) -> None:
    """A formula on which Excel has contradicted us cannot be followed to other values."""
    start_fails = any(isinstance(of.value(cell), CellError) for cell in of.outputs)
    for cell, ours in of.baseline.contested.items():
        # Where the start is a failed trial for both, it makes no difference in which cell the error begins.
        if dependencies.surely_evolves(cell) and not (start_fails and isinstance(ours, CellError)):
            raise NotCompilable(cell, f"is {display(of.value(cell), 15)} in the file but {display(ours, 15)} here")


@contextmanager
def without_collection() -> Iterator[None]:
    """A graph is millions of objects that all survive, which the cycle collector would walk again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def numeric(value: Scalar) -> Node:
    """As a goal or constraint reads a cell: blank is 0, TRUE is 1, and words are an error."""
    return by_text(value, lambda text: CellError.VALUE if (x := plain_number(text)) is None else x, value.data)


def full_values(scalars: Sequence[Scalar], candidates: Floats) -> list[list[Value]]:
    """Each candidate's values with their kinds, texts and errors: for checks and messages."""
    candidates = np.ascontiguousarray(candidates)
    nodes = [part for scalar in scalars for part in (scalar.data, scalar.kind)]
    parts = np.zeros((len(candidates), len(scalars), 3))
    parts[:, :, :2] = assemble(nodes)(candidates).reshape(len(candidates), len(scalars), 2)
    # The graph of error kinds is several times the size of the first, so it is built only where needed.
    fails = np.any(np.isnan(parts[:, :, 0]), axis=0).reshape(-1)
    if fails.any():
        failing, sound = ([x.data for x in compress(scalars, chosen)] for chosen in (fails, ~fails))
        parts[:, fails, 2] = assemble(error_codes(failing, set(sound)))(candidates)
    return [[scalar.decode(*found) for scalar, found in zip(scalars, row)] for row in parts.tolist()]
