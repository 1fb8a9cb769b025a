"""What a second engine says of our figures."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from sheetevolve.engines.defects import Defect
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value


@dataclass(frozen=True)
class Confirmed:
    by: str = "IronCalc"


@dataclass(frozen=True)
class Unchecked:
    """No second engine could speak for this cell. With neither reason, only Excel can calculate it."""

    cell: Cell
    defect: Defect | None = None
    """The witness differed, in a case that it is known to get wrong."""
    borrowed: str = ""
    """The function that IronCalc itself calculated, and so cannot confirm."""


@dataclass(frozen=True)
class Disagrees:
    """Two calculations of a cell differ for no known reason. This does not say which is right."""

    cell: Cell
    ours: Value
    theirs: Value
    other: str = "IronCalc"


Verdict: TypeAlias = Confirmed | Unchecked | Disagrees


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The first of the gravest kind."""
    gravity = {Confirmed: 0, Unchecked: 1, Disagrees: 2}
    return max(verdicts, key=lambda verdict: gravity[type(verdict)], default=Confirmed())
