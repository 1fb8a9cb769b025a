"""A table's columns as the numbers that a formula reads. A text value, a month or a weekday becomes 1 or 0."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheetevolve.formula.syntax import Call, Chain, Expression, Literal, Unary
from sheetevolve.formulation.space import Floats

MOST_VALUES = 40
"""Of a text column."""
_FEWEST_ROWS_OF_A_VALUE = 2
_AFFIRMING = ("yes", "y", "true", "on", "ja", "oui")


class Column(NamedTuple):
    name: str
    values: NDArray[Any]
    """Numbers, or objects that are texts."""
    day_zero: str = ""
    """For dates: the day that the number 0 stands for."""

    @property
    def is_text(self) -> bool:
        return bool(self.values.dtype == object)


class Feature(NamedTuple):
    column: int
    value: str | float | None = None
    """If given, the feature is 1 where the column, or its `part`, has this value."""
    part: str = ""
    """MONTH or WEEKDAY."""
    is_usual: bool = False
    """The commonest of several values. A straight line needs no term for it."""


def _key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def one_spelling(texts: Sequence[str]) -> NDArray[Any]:
    """Texts that differ only in case or outer spaces all get the commonest of their spellings."""
    counts, usual = Counter(texts), dict[str, str]()
    for text, _ in counts.most_common():
        usual.setdefault(_key(text), text.strip())
    spelt = {text: usual[_key(text)] for text in counts}
    return np.array([*map(spelt.__getitem__, texts)], object)


def _part_of(days: Floats, day_zero: str, part: str) -> Floats:
    """As Excel's function of that name. Sunday is weekday 1."""
    dates = np.datetime64(day_zero) + np.floor(days).astype("timedelta64[D]")
    found = dates.astype("datetime64[M]").astype(int) % 12 if part == "MONTH" else (dates.astype(int) + 4) % 7
    return np.asarray(found + 1, float)


def _indicators(column: int, values: NDArray[Any], part: str = "") -> Iterator[Feature]:
    counts = Counter(values.tolist()).most_common()
    if len(counts) == 2:  # one term tells two values apart
        yield Feature(column, next((x for x, _ in counts if _key(str(x)) in _AFFIRMING), counts[1][0]), part)
    elif len(counts) > 2:
        common = sorted(value for value, count in counts if count >= _FEWEST_ROWS_OF_A_VALUE)
        yield from (Feature(column, value, part, is_usual=value == counts[0][0]) for value in common)


@dataclass(frozen=True)
class Inputs:
    names: tuple[str, ...]
    day_zeros: tuple[str, ...]
    """Both by column."""
    features: tuple[Feature, ...]

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "Inputs":
        features: list[Feature] = []
        for number, column in enumerate(columns):
            features += _indicators(number, column.values) if column.is_text else [Feature(number)]
            days = np.unique(np.floor(column.values)) if column.day_zero else ()
            # Monthly figures fall on every weekday in turn, which means nothing.
            is_daily = len(days) > 1 and np.median(np.diff(days)) < 7
            for part in ("MONTH", "WEEKDAY")[: 1 + is_daily] if len(days) else ():
                features += _indicators(number, _part_of(column.values, column.day_zero, part), part)
        return cls(tuple(x.name for x in columns), tuple(x.day_zero for x in columns), tuple(features))

    def encode(self, columns: Sequence[NDArray[Any]]) -> Floats:
        """(features, rows)"""
        compared: dict[tuple[int, str], NDArray[Any]] = {}
        found = np.empty((len(self.features), len(columns[0])))
        for row, (column, value, part, _) in zip(found, self.features):
            if value is not None and (column, part) not in compared:
                values = columns[column]
                keys = _part_of(values, self.day_zeros[column], part) if part else [_key(str(x)) for x in values]
                compared[column, part] = np.asarray(keys)
            row[:] = (
                columns[column] if value is None else compared[column, part] == (value if part else _key(str(value)))
            )
        return found

    def syntax(self, columns: Sequence[Expression]) -> list[Expression]:
        """Each feature as a formula of the columns."""
        return [
            columns[column]
            if value is None
            else Unary(
                "(", Chain(("=",), (Call(part, (columns[column],)) if part else columns[column], Literal(value)))
            )
            for column, value, part, _ in self.features
        ]

    @cached_property
    def symbols(self) -> list[str]:
        """A name for each feature, such as smoker_yes."""
        found: list[str] = []
        for column, value, part, _ in self.features:
            name = self.names[column]
            if value is not None:
                name = re.sub(
                    r"\W+", "_", f"{name}_{part.lower()}_{value:g}" if part else f"{name}_{value}", flags=re.ASCII
                )
                name = name if name[0].isalpha() else "is_" + name
                while name in found or name in self.names:
                    name += "_"
            found.append(name)
        return found
