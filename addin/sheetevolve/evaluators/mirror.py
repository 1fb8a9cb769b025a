"""The mirror: a slice's formulas as one graph, from the adjustable cells to every cell that follows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sheetevolve.calculation.baseline import Calculation
from sheetevolve.calculation.slice import Slice, SliceLowering
from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.blocks import Block
from sheetevolve.formula.dependencies import Dependencies, cells_of
from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.columns import stacked
from sheetevolve.graph.doubts import any_doubt
from sheetevolve.graph.nodes import Node
from sheetevolve.graph.rewriting import with_constant_inputs
from sheetevolve.lowering.cells import Band
from sheetevolve.lowering.columns import Evaluation
from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.lowering.inputs import Input
from sheetevolve.lowering.scalar import Scalar, by_text, plain_number
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, display


@dataclass(frozen=True)
class Mirror:
    slice: Slice
    inputs: Sequence[Input]
    scalars: Mapping[Cell, Scalar]
    """Of the outputs."""
    compiled: Sequence[Band]
    """Each after those that it reads. A single cell is a band of one row here."""
    failures: Mapping[Cell, UserError]
    """Formulas that could not be compiled, and that the outputs turned out not to read."""
    borrowed: Mapping[Cell, str]

    @cached_property
    def nodes(self) -> dict[Cell, Node]:
        return {cell: numeric(self.scalars[cell]) for cell in self.slice.outputs}

    @cached_property
    def doubt(self) -> Node:
        """1 for a candidate whose outputs rest on a case where we cannot promise Excel's result."""
        return any_doubt(stacked([*self.nodes.values()]))

    @cached_property
    def cells(self) -> list[Cell]:
        """The compiled formulas."""
        return cells_of(band.block for band in self.compiled)

    @cached_property
    def _evaluation(self) -> Evaluation:
        return Evaluation([x.column for x in self.compiled], [len(x.block.cells) for x in self.compiled])

    @property
    def instructions(self) -> int:
        return len(self._evaluation.tape.code)

    def cell_values(self, candidate: Floats) -> list[Value]:
        """What a candidate puts in the inputs."""
        return [item.value(x) for item, x in zip(self.inputs, candidate.tolist())]

    def calculate(self, candidates: Floats) -> list[Calculation]:
        """Every compiled cell, for each candidate. One that meets a doubtful case is calculated without the mirror."""
        return [
            self.slice.calculate(self.cell_values(candidate))
            if doubt
            else Calculation(dict(zip(self.cells, values)), self.failures, self.borrowed, {})
            for candidate, values, doubt in zip(candidates, *self._evaluation(candidates))
        ]

    def with_constants(self, of: Slice, values: Mapping[Cell, float]) -> "Mirror":
        """Its last inputs become constants. Folding again shows a price times an amount to be linear."""
        numbers = {j: values[item.cell] for j, item in enumerate(self.inputs) if item.cell in values}
        every = [*self.scalars.values(), *(band.column for band in self.compiled)]
        parts = iter(with_constant_inputs([part for x in every for part in (x.data, x.kind)], numbers))
        folded = (x._replace(data=next(parts), kind=next(parts)) for x in every)
        scalars = dict(zip(self.scalars, folded))
        compiled = [band._replace(column=column) for band, column in zip(self.compiled, folded)]
        inputs = self.inputs[: len(self.inputs) - len(values)]
        return replace(self, slice=of, inputs=inputs, scalars=scalars, compiled=compiled)


def compile_slice(of: Slice, inputs: Sequence[Input]) -> Mirror:
    """Raises NotCompilable or CircularReference, for a cell that the outputs really read."""
    cells = [item.cell for item in inputs]
    dependencies = of.dependencies if cells == list(of.inputs) else Dependencies(of.resolver, cells)
    refuse_contested(of, dependencies)
    lowering = SliceLowering(of, dependencies, inputs)
    scalars = dict(zip(of.outputs, lowering.lower(of.outputs)))
    compiled = [x if isinstance(x, Band) else Band(Block(x.area, [x]), lowering.scalars[x]) for x in lowering.lowered]
    # Where the baseline kept Excel's value, Excel has confirmed the borrowed part, which is constant.
    borrowed = {cell: name for cell, name in lowering.borrowed.items() if cell in of.baseline.values}
    return Mirror(of, inputs, scalars, compiled, lowering.failures, borrowed)


def refuse_contested(of: Slice, dependencies: Dependencies) -> None:
    """A formula on which Excel has contradicted us cannot be followed to other values."""
    for cell, ours in of.baseline.contested.items():
        # An error of ours that reaches the outputs only makes a trial fail. It cannot lead to a wrong answer.
        if dependencies.by_cell.surely_evolves(cell) and not (isinstance(ours, CellError) and of.start_fails):
            raise NotCompilable(cell, f"is {display(of.value(cell), 15)} in the file but {display(ours, 15)} here")


def numeric(value: Scalar) -> Node:
    """As a goal or constraint reads a cell: blank is 0, TRUE is 1, and words are an error."""
    return by_text(value, lambda text: CellError.VALUE if (x := plain_number(text)) is None else x, value.data)
