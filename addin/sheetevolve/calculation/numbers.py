"""A model's cells as numbers."""

import math
from collections.abc import Sequence

import numpy as np

from sheetevolve.errors import CellError
from sheetevolve.formulation.space import Floats
from sheetevolve.lowering.scalar import plain_number
from sheetevolve.workbook.values import Value


def as_number(value: Value) -> float:
    """As a goal or constraint reads a cell: blank is 0, TRUE is 1, and errors and words are NaN."""
    if isinstance(value, str):
        return math.nan if (number := plain_number(value)) is None else number
    return math.nan if isinstance(value, CellError) else float(value or 0)


def as_values(numbers: Floats) -> list[Value]:
    return [CellError.NUM if math.isnan(x) else x for x in numbers.tolist()]


def same_outputs(first: Sequence[Value], second: Sequence[Value]) -> bool:
    """But for rounding, which may have piled up over a whole sheet."""
    ours, theirs = (np.array([*map(as_number, values)]) for values in (first, second))
    largest = np.abs(ours[np.isfinite(ours)]).max(initial=0.0)
    return bool(np.allclose(ours, theirs, rtol=1e-7, atol=min(1e-9, 1e-13 * largest), equal_nan=True))
