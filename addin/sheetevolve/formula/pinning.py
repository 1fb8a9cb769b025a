"""Makes a formula say all that decides its value, so that every engine calculates the same thing.

Random draws and the clock become constants for the run, and "precision as displayed" becomes a ROUND.
The user's file keeps its own formulas.
"""

import random
import re
from datetime import datetime

from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, to_excel

from sheetevolve.formula.parser import parse
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.syntax import Call, Chain, Expression, Literal, Unary, map_children
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.cell_formats import CellFormats, Precision
from sheetevolve.workbook.snapshot import Workbook

DRAWS = re.compile(r"\bRAND(?:BETWEEN)?\(", re.IGNORECASE)
VOLATILE = re.compile(r"\b(?:RAND|RANDBETWEEN|NOW|TODAY)\(", re.IGNORECASE)
"""The saved value of a formula with one of these does not count."""


class Pinning:
    def __init__(self, book: Workbook, seed: int) -> None:
        self._book, self._seed = book, seed
        self._now = float(to_excel(datetime.now(), MAC_EPOCH if book.dates_from_1904 else WINDOWS_EPOCH))
        self._formats = CellFormats(book) if book.precision_as_displayed else None
        self._rounded: dict[object, tuple[Expression, Expression]] = {}

    def applies_to(self, cell: Cell) -> bool:
        return self._formats is not None or VOLATILE.search(self._book.formulas[cell].text) is not None

    def pinned(self, tree: Expression, cell: Cell) -> Expression:
        if VOLATILE.search(self._book.formulas[cell].text):
            # Each cell has a generator of its own, so that its draws do not depend on which other cells are read.
            tree = self.with_clock(_with_draws(tree, cell, random.Random(f"{self._seed} {cell}")))
        if self._formats is None or cell.sheet not in self._book.sheets:
            return tree
        positive, negative = self._formats.precisions(cell)
        key = id(tree), positive, negative
        if key not in self._rounded:  # the tree is kept with its result, so that its id stays its own
            self._rounded[key] = tree, _as_displayed(tree, positive, negative)
        return self._rounded[key][1]

    def with_clock(self, tree: Expression) -> Expression:
        if isinstance(tree, Call) and tree.name in ("NOW", "TODAY"):
            return Literal(self._now if tree.name == "NOW" else float(int(self._now)))
        return map_children(tree, self.with_clock)


def _with_draws(tree: Expression, cell: Cell, generator: random.Random) -> Expression:
    tree = map_children(tree, lambda child: _with_draws(child, cell, generator))
    if not isinstance(tree, Call) or (tree.name, len(tree.arguments)) not in (("RAND", 0), ("RANDBETWEEN", 2)):
        return tree
    draw = round(generator.random() * (1 - 1e-12), 15)
    if tree.name == "RAND":
        return Literal(draw)
    low, high = (formula_text(argument, cell) for argument in tree.arguments)
    return parse(f"(INT({draw!r}*(INT({high})+INT(-({low}))+1))-INT(-({low})))", cell)


def _as_displayed(tree: Expression, positive: Precision | None, negative: Precision | None) -> Expression:
    if positive is None and negative is None:
        return tree
    value = Unary("(", tree)
    rounded = _rounded(value, positive)
    if negative != positive:
        rounded = Call("IF", (Chain(("<",), (value, Literal(0.0))), _rounded(value, negative), rounded))
    return Call("IF", (Call("ISNUMBER", (value,)), rounded, value))


def _rounded(value: Expression, precision: Precision | None) -> Expression:
    if precision is None:
        return value
    decimals: Expression = Literal(float(precision.decimals))
    if precision.scientific:
        size = Call("MAX", (Call("ABS", (value,)), Literal(1e-300)))
        decimals = Chain(("-",), (decimals, Call("INT", (Call("LOG10", (size,)),))))
    return Call("ROUND", (value, decimals))
