"""Why a formula cannot be lowered, in words for the user."""

from sheetevolve.errors import UserError
from sheetevolve.workbook.address import Cell


class NotCompilable(UserError):
    def __init__(self, cell: Cell, reason: str) -> None:
        super().__init__(f"{cell} {reason}, so it cannot be compiled.")
        self.cell, self.reason = cell, reason


def _path(loop: list[Cell]) -> str:
    return " -> ".join(map(str, [*loop[:6], loop[0]] if len(loop) <= 6 else [*loop[:5], "...", loop[0]]))


class CircularReference(UserError):
    def __init__(self, loop: list[Cell]) -> None:
        super().__init__(
            f"{loop[0]} is part of a circular reference ({_path(loop)}). Change one of these formulas so that it no "
            "longer depends on itself or, if that is meant, switch on iterative calculation in Excel."
        )
        self.loop = loop


class Unsettled(UserError):
    def __init__(self, loop: list[Cell]) -> None:
        super().__init__(
            f"The loop through {loop[0]} ({_path(loop)}) does not settle, however often it is iterated. "
            "Change its formulas or inputs so that each round changes it less than the last."
        )
