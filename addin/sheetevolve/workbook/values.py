"""What a cell can hold."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from sheetevolve.errors import CellError

Value: TypeAlias = float | bool | str | CellError | None
"""None is a blank cell. Numbers are always floats."""

Rows: TypeAlias = tuple[tuple[Value, ...], ...]

AGREEMENT = 1e-9


def agree(first: Value, second: Value) -> bool:
    """Whether two calculations gave the same value: numbers to 1e-9 of max(1, |value|)."""
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) <= AGREEMENT * max(1.0, abs(second))
    if isinstance(first, CellError) and isinstance(second, CellError) and second is CellError.UNKNOWN:
        return first.code > CellError.NA.code
    return type(first) is type(second) and first == second


def is_close(first: Value, second: Value, share: float = AGREEMENT) -> bool:
    """As `agree`, but measured against the numbers' own size, however small."""
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) <= share * abs(second)
    return agree(first, second)


def number_text(number: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(number) + 0.0).removesuffix(".0").upper()


def display(value: Value, digits: int = 10) -> str:
    """A value as a message shows it."""
    match value:
        case None:
            return "(blank)"
        case bool():
            return str(value).upper()
        case CellError():
            return value.value
        case str():
            return f'"{value}"'
    return f"{value + 0.0:.{digits}g}"


def differing_places(
    first: Sequence[Value], second: Sequence[Value], alike: Callable[[Value, Value], bool] = is_close
) -> list[int]:
    """For long lists. Only the pairs that are not plainly alike are put to `alike`."""
    if set(map(type, first)) == set(map(type, second)) == {float}:
        unsure = np.flatnonzero(~np.isclose(first, second, rtol=1e-13, atol=0.0)).tolist()  # type: ignore[arg-type]
    else:
        unsure = [i for i, (a, b) in enumerate(zip(first, second)) if a != b or type(a) is not type(b)]
    return [i for i in unsure if not alike(first[i], second[i])]
