"""References and expressions as users type them, tied to a workbook."""

import math
import re
from collections.abc import Iterator
from functools import reduce

from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.parser import FormulaError, parse
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.resolver import Resolver
from sheetevolve.formula.signatures import NEED_REFERENCES, RETURN_REFERENCES, takes_range
from sheetevolve.formula.syntax import (
    Call,
    Chain,
    Expression,
    Literal,
    Name,
    Reference,
    TableReference,
    Unary,
    children,
    map_children,
    walk,
)
from sheetevolve.workbook.address import Area, Cell, quote_sheet
from sheetevolve.workbook.snapshot import Workbook

MOST_MODEL_CELLS = 100_000


class References:
    """Reads what is typed for, or stored with, the model on one sheet."""

    def __init__(self, book: Workbook, sheet: str) -> None:
        self.book, self.home = book, Cell(sheet, 1, 1)
        self._resolver = Resolver(book)

    def expression(self, text: str) -> Expression:
        """Every reference comes back absolute and with its sheet. Names stay, so that they can be redefined."""
        try:
            tree = parse(self._with_quotes(text.strip()), self.home)
        except FormulaError as error:
            raise UserError(
                f'"{text}" cannot be read: {error}. Write it as in a formula, such as B2:B9 or Sheet2!A1.'
            ) from None
        anchored = self._anchored(tree, text)
        _refuse_arrays_for_ranges(self.closed(anchored), text)
        return anchored

    def _with_quotes(self, text: str) -> str:
        """A shell eats the quotes around a sheet's name, and results print it without them."""
        names = "|".join(re.escape(sheet.strip()) for sheet in sorted(self.book.sheets, key=len, reverse=True))
        pattern = rf"(?:^|(?<=[-+*/(,=<>.]))\s*({names})\s*!|'(?:[^']|'')*'!|\"[^\"]*\""
        return re.sub(pattern, lambda match: quote_sheet(match[1]) + "!" if match[1] else match[0], text, flags=re.I)

    def _anchored(self, tree: Expression, text: str) -> Expression:
        match tree:
            case Reference(sheet):
                return Reference.to(tree.area(self.book.sheet_named(sheet or self.home.sheet), self.home))
            case Literal(CellError()):
                raise UserError(f'"{text}" points to cells that were deleted. Choose them again.')
            case Unary("-", Literal(float(number))):
                return Literal(-number)
        return map_children(tree, lambda child: self._anchored(child, text))

    def closed(self, tree: Expression, depth: int = 0) -> Expression:
        """With names and tables replaced by what they stand for."""
        if isinstance(tree, Name):
            definition = self._resolver.definition(tree, self.home.sheet)
            if definition is None or depth > 16:
                raise UserError(
                    f"{tree.name} is neither a cell nor a name defined in {self.book.path.name}. "
                    "Check its spelling, or give an address such as B14."
                )
            inner = self.closed(self._anchored(definition, tree.name), depth + 1)
            return Unary("(", inner) if isinstance(inner, Chain) else inner
        if isinstance(tree, TableReference):
            areas = self._resolver.areas(tree, self.home)
            if not areas:
                raise UserError(f"{formula_text(tree)} is no part of a table. Check its spelling.")
            return Reference.to(areas[0])
        return map_children(tree, lambda child: self.closed(child, depth))

    def areas(self, text: str) -> list[Area]:
        """One or more ranges, joined by commas."""
        return list(self._areas(self.closed(self.expression(text)), text))

    def _areas(self, tree: Expression, text: str) -> Iterator[Area]:
        if isinstance(tree, Reference):
            yield self.area(tree)
        elif isinstance(tree, Chain) and tree.operators[0] == ":":
            yield self.area(
                Reference.to(reduce(Area.span, (a for end in tree.operands for a in self._areas(end, text))))
            )
        elif (isinstance(tree, Chain) and tree.operators[0] == ",") or (
            isinstance(tree, Unary) and tree.operator == "("
        ):
            for child in children(tree):
                yield from self._areas(child, text)
        else:
            raise UserError(f'"{text}" is not a range of cells. Give an address such as B14:F14, or its name.')

    def area(self, reference: Reference) -> Area:
        area = reference.area(reference.sheet or self.home.sheet, self.home)
        if area.size > MOST_MODEL_CELLS:
            raise UserError(
                f"{area} has more than {MOST_MODEL_CELLS:,} cells, which is our limit. Choose only those in use."
            )
        return area

    def cell(self, text: str) -> Cell:
        areas = self.areas(text)
        if len(areas) > 1 or areas[0].size > 1:
            raise UserError(f"{text} is more than one cell. Choose the one cell that holds the fitness.")
        return areas[0].first

    def items(self, expression: Expression) -> list[Expression]:
        """One expression for each cell of the ranges that stand outside any function, row by row."""
        tree = self.closed(expression)
        ranges = {part: list(self.area(part).cells()) for part in _outside_calls(tree)}
        counts = {len(cells) for cells in ranges.values()} - {1}
        if len(counts) > 1 or any(isinstance(part, Chain) and part.operators[0] in ", " for part in walk(tree)):
            raise UserError(f"{self.show(expression)} mixes different ranges. Give each a line of its own.")

        def item(part: Expression, i: int) -> Expression:
            if isinstance(part, Reference):
                return Reference.to(ranges[part][i if len(ranges[part]) > 1 else 0].area)
            return part if isinstance(part, Call) else map_children(part, lambda child: item(child, i))

        return [item(tree, i) for i in range(max(counts, default=1))]

    def shape(self, expression: Expression) -> tuple[int, int]:
        """The height and width of what `items` gives."""
        areas = map(self.area, _outside_calls(self.closed(expression)))
        return max(((area.height, area.width) for area in areas), key=math.prod, default=(1, 1))

    def spreads(self, first: Expression, second: Expression) -> bool:
        """Whether one is a table, and the other a row or column that fits it."""
        small, large = sorted(map(self.shape, (first, second)), key=math.prod)
        return small != large and small in ((large[0], 1), (1, large[1]))

    def show(self, expression: Expression | Area) -> str:
        return formula_text(
            Reference.to(expression) if isinstance(expression, Area) else expression, self.home, brief=True
        )


def _refuse_arrays_for_ranges(tree: Expression, text: str) -> None:
    """Stored in a name, such a formula would make Excel offer to repair the file."""
    for call in walk(tree):
        if not isinstance(call, Call) or call.name not in NEED_REFERENCES:
            continue
        if not all(_is_reference(x) for place, x in enumerate(call.arguments) if takes_range(call.name, place)):
            raise UserError(
                f'"{text}" gives {call.name} a calculation where Excel takes only a range. '
                "Put that part in cells, or use SUMPRODUCT."
            )


def _is_reference(tree: Expression) -> bool:
    if isinstance(tree, Unary) and tree.operator == "(":
        return _is_reference(tree.operand)
    if isinstance(tree, Chain):
        return tree.operators[0] in (":", " ", ",")
    return isinstance(tree, Reference) or (isinstance(tree, Call) and tree.name in RETURN_REFERENCES)


def _outside_calls(tree: Expression) -> Iterator[Reference]:
    if isinstance(tree, Reference):
        yield tree
    elif not isinstance(tree, Call):
        for child in children(tree):
            yield from _outside_calls(child)
