"""Compiles every formula of a workbook with nothing folded away, and compares with the saved values."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.blocks import Block
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.pinning import Pinning
from sheetevolve.formula.resolver import Resolver
from sheetevolve.graph.doubts import doubts_about
from sheetevolve.graph.memory import without_collection
from sheetevolve.graph.nodes import input_node
from sheetevolve.lowering.cells import Lowering
from sheetevolve.lowering.columns import Evaluation
from sheetevolve.lowering.failures import CircularReference, NotCompilable
from sheetevolve.lowering.inputs import Input
from sheetevolve.lowering.scalar import constant, number
from sheetevolve.tape.assembly import assemble
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value, agree, is_close

_LEEWAY = 1.0  # how far each input may move: OFFSET must know how much of the sheet it can reach


_APPROXIMATE = re.compile(r"\b(?:XIRR|YIELD|BESSEL[IJKY])\(", re.IGNORECASE)


@dataclass(frozen=True)
class Audit:
    matched: tuple[Cell, ...]
    unsupported: dict[Cell, str]
    """Each with the reason."""
    wrong: dict[Cell, tuple[Value, Value]]
    """Each with our value and the saved one."""


class _Everything(Lowering):
    """A formula that cannot be compiled becomes an input at its saved value, so that its readers still are."""

    def __init__(self, book: Workbook) -> None:
        numbers = {cell: x for cell, x in book.values.items() if type(x) is float and cell not in book.formulas}
        inputs = (Input(cell, x - _LEEWAY, x + _LEEWAY) for cell, x in numbers.items())
        resolver = Resolver(book, Pinning(book, seed=1))
        super().__init__(resolver, Dependencies(resolver, ()), inputs)
        self.point = list(numbers.values())
        self.unsupported: dict[Cell, str] = {}

    def must_lower(self, cell: Cell) -> bool:
        return cell in self.book.formulas

    def lower_cell(self, home: Cell, area: Area) -> None:
        if self.resolver.is_volatile(home):
            self.fail(area, NotCompilable(home, "draws a random number or reads the clock"))
        else:
            super().lower_cell(home, area)

    def lower_blocks(self, members: Sequence[Block]) -> bool:
        return not self.resolver.is_volatile(members[0].cells[0]) and super().lower_blocks(members)

    def lower_loop(self, cells: list[Cell]) -> None:
        """Excel's values are only near the fixed point, so they cannot be compared."""
        for cell in cells:
            self.fail(cell.area, CircularReference(cells))

    def fail(self, area: Area, failure: UserError) -> None:
        reason = "is circular" if isinstance(failure, CircularReference) else "cannot be read"
        for cell in area.cells():
            self.unsupported[cell] = failure.reason if isinstance(failure, NotCompilable) else reason
            saved = self.book.values.get(cell)
            self.scalars[cell] = number(input_node(len(self.point))) if type(saved) is float else constant(saved)
            self.is_constant = False
            self.point += [saved] if type(saved) is float else []


def _compute(book: Workbook, cells: list[Cell]) -> tuple[list[Value], list[float], dict[Cell, str]]:
    """Each cell's value and doubt, and the refusals. The graph dies here, before the collector would walk it."""
    lowering = _Everything(book)
    scalars = lowering.lower(cells)
    point = np.array([lowering.point])
    doubts = assemble(doubts_about([scalar.data for scalar in scalars]))(point)[0]
    [values], [is_unsure] = Evaluation(scalars)(point)
    if is_unsure:  # a scan does not keep which error it was
        doubts += [
            x is CellError.NUM and isinstance(book.values.get(cell), CellError) and book.values[cell] is not x
            for cell, x in zip(cells, values)
        ]
    return values, doubts.tolist(), lowering.unsupported


def audit(book: Workbook, sheets: Iterable[str]) -> Audit:
    cells = [cell for sheet in sheets for cell in book.formulas if cell.sheet == sheet]
    with without_collection():
        ours, doubts, refused = _compute(book, cells)
    unsupported = {cell: "has no saved value to compare with" for cell in cells if cell not in book.values}
    unsupported |= {cell: "has arguments that are left to recalculation" for cell, x in zip(cells, doubts) if x}
    unsupported |= {cell: refused[cell] for cell in cells if cell in refused}
    # Excel stops these at about eight digits, so its value cannot say whether ours is right to nine.
    for cell, x in zip(cells, ours):
        if (
            not agree(x, saved := book.values.get(cell))
            and is_close(x, saved, 1e-6)
            and _APPROXIMATE.search(book.formulas[cell].text)
        ):
            unsupported[cell] = "is one that Excel only approximates"
    compared = {cell: (x, book.values[cell]) for cell, x in zip(cells, ours) if cell not in unsupported}
    wrong = {cell: pair for cell, pair in compared.items() if not agree(*pair)}
    return Audit(tuple(cell for cell in compared if cell not in wrong), unsupported, wrong)
