"""What a run needs of a workbook that is open in Excel."""

from collections.abc import Sequence
from typing import Protocol

from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value


class LiveSheet(Protocol):
    def calculate(self, inputs: Sequence[tuple[Cell, Value]], outputs: Sequence[Cell | str | float]) -> list[Value]:
        """Put values in the adjustable cells; then read cells, and evaluate formula texts."""
