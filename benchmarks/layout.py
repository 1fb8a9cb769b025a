"""Lays out a sheet's cells. It imports nothing of sheetevolve, so that a peer's process can use it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from openpyxl.utils import get_column_letter as letter


class Case(NamedTuple):
    cells: dict[str, object]
    flags: tuple[str, ...]


def filled(rows: int, top: int = 2, **columns: str | Sequence[object]) -> dict[str, object]:
    """A column is a list of values, or a formula in which {r} is its row and {p} the row before."""
    return {
        f"{letter}{row}": content.format(r=row, p=row - 1) if isinstance(content, str) else content[row - top]
        for row in range(top, top + rows)
        for letter, content in columns.items()
    }


def headings(row: int, *texts: str | None) -> dict[str, object]:
    """From column A."""
    return {f"{letter(column)}{row}": text for column, text in enumerate(texts, 1)}


def table_at(values: np.ndarray, top: int, left: int) -> tuple[dict[str, object], str]:
    """The cells, and their range."""
    values = values.reshape(len(values), -1)
    cells = {f"{letter(left + j)}{top + i}": x for i, row in enumerate(values.tolist()) for j, x in enumerate(row)}
    return cells, f"${letter(left)}${top}:${letter(left + values.shape[1] - 1)}${top + len(values) - 1}"
