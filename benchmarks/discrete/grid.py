"""A sheet that is written by rows and columns, and may be turned on its side."""

from openpyxl.utils import get_column_letter as letter


class Grid:
    def __init__(self, is_transposed: bool = False) -> None:
        self.cells: dict[str, object] = {}
        self._is_transposed = is_transposed

    def at(self, row: int, column: int) -> str:
        return f"{letter(row)}{column}" if self._is_transposed else f"{letter(column)}{row}"

    def area(self, rows: range | int, columns: range | int) -> str:
        rows, columns = ([x] if isinstance(x, int) else x for x in (rows, columns))
        return f"{self.at(rows[0], columns[0])}:{self.at(rows[-1], columns[-1])}"

    def put(self, row: int, column: int, content: object) -> str:
        """Gives the cell's address."""
        self.cells[self.at(row, column)] = content
        return self.at(row, column)


def subject_to(*rules: str) -> tuple[str, ...]:
    return tuple(x for rule in rules for x in ("--subject-to", rule))
