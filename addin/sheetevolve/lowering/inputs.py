"""How an adjustable cell gets its value from a candidate's number."""

import math
from typing import NamedTuple

from sheetevolve.graph.nodes import input_node
from sheetevolve.lowering.scalar import Options, Scalar, constant, number
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value


class Input(NamedTuple):
    """An adjustable cell. The mirror holds only inside the bounds, which tell OFFSET how far it can go."""

    cell: Cell
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[Value, ...] = ()
    """If given, the candidate holds a position in this list, and the cell holds that value."""
    whole: bool = False
    """Whether it takes whole numbers only, so that they can be joined into text."""
    decimals: int = 0
    """If not 0, the candidate counts in units of the cell's last decimal place."""
    step: int = 1
    first: int = 0
    """In those units: the candidate counts steps from the first value."""

    def value(self, gene: float) -> Value:
        """What the cell holds for this number in a candidate."""
        if self.choices:
            return self.choices[int(gene)]
        gene = gene * self.step + self.first
        return (gene / 10.0**self.decimals if self.decimals > 0 else gene * 10.0**-self.decimals) + 0.0

    def scalar(self, column: int) -> Scalar:
        data = input_node(column, self.low, self.high, self.whole)
        if self.choices:
            return Options([*map(constant, self.choices)]).pick(data)
        data = data * self.step + self.first
        return number(data / 10.0**self.decimals if self.decimals > 0 else data * 10.0**-self.decimals)
