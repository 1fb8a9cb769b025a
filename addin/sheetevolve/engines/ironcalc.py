"""The one adapter to IronCalc, an engine that shares no arithmetic with ours.

IronCalc never sees the user's file. It is given values, and then one of three things to calculate:
single operations (`operate`), whole formulas apart from each other (`witness`), or the formulas of a
slice in their own cells (`Recalculation`).
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial, wraps
from typing import ParamSpec, TypeVar

import ironcalc

from sheetevolve.engines.translation import OPERANDS, Source, Translation, fixed_area
from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.signatures import LOOKUPS, NEED_REFERENCES, takes_range
from sheetevolve.formula.syntax import (
    ArrayLiteral,
    Call,
    Chain,
    Expression,
    Literal,
    Name,
    Reference,
    Unary,
    children,
    map_children,
    walk,
)
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell
from sheetevolve.workbook.values import Rows, Value

_RESULTS, _SIZE = "[results]", "[size]"  # no sheet of a workbook can have these names
_LARGEST_RESULT = 1_000_000
_COMPARISONS = frozenset({"=", "<>", "<", "<=", ">", ">="})

P = ParamSpec("P")
T = TypeVar("T")


class EngineFailed(UserError):
    """IronCalc refused a formula, or crashed on it."""


def _guarded(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return function(*arguments, **keywords)
        except BaseException as error:
            # A panic in Rust arrives as a BaseException whose class cannot be imported.
            if not isinstance(error, ironcalc.WorkbookError) and type(error).__name__ != "PanicException":
                raise
            raise EngineFailed(f"IronCalc failed ({error}). Run the model from the add-in.") from None

    return guarded


class _Scratch:
    """An IronCalc workbook, with sheets added as they are named."""

    def __init__(self) -> None:
        self.model = ironcalc.create("scratch")
        self.model.rename_sheet(0, "sheetevolve")
        self._sheets: dict[str, tuple[int, str]] = {}
        self._loaded: set[Area] = set()

    def _sheet(self, name: str) -> tuple[int, str]:
        """Its place and its name in IronCalc, which is its own if IronCalc allows that, for INDIRECT's sake."""
        if name not in self._sheets:
            place = len(self._sheets) + 1
            try:
                self.model.add_sheet(alias := name)
            except ironcalc.WorkbookError:
                self.model.add_sheet(alias := f"sheetevolve {place}")
            self._sheets[name] = place, alias
        return self._sheets[name]

    def place(self, cell: Cell) -> tuple[int, int, int]:
        return self._sheet(cell.sheet)[0], cell.row, cell.column

    def load(self, area: Area, source: Source) -> None:
        if area not in self._loaded:
            self._loaded.add(area)
            self._sheet(area.sheet)
            for cell, value in source.contents(area):
                self.set(cell, value)

    def load_operands(self, tree: Expression, source: Source) -> None:
        for area in filter(None, map(fixed_area, walk(tree))):
            if area.sheet != OPERANDS:
                self.load(area, source)

    def set(self, cell: Cell, value: Value) -> None:
        place = self.place(cell)
        if isinstance(value, float):
            self.model.update_cell_with_number(*place, value)
        elif isinstance(value, bool):
            self.model.update_cell_with_bool(*place, value)
        elif isinstance(value, str):
            self.model.update_cell_with_text(*place, value)
        elif value is None:
            self.model.clear_cell_contents(*place)
        else:
            self.model.set_user_input(*place, value.value)

    def set_formula(self, cell: Cell, tree: Expression, array: Area | None = None) -> None:
        def renamed(part: Expression, is_range: bool = False) -> Expression:
            if area := fixed_area(part):
                sheet = self._sheet(area.sheet)[1]
                # To IronCalc, A1 is no range but A1:A1 is.
                twice = Name(sheet, f"{area.address}:{area.address}")
                return twice if is_range and area.size == 1 else Reference.to(area._replace(sheet=sheet))
            if isinstance(part, Call) and part.name in NEED_REFERENCES | LOOKUPS:
                return Call(
                    part.name, tuple(renamed(x, takes_range(part.name, i)) for i, x in enumerate(part.arguments))
                )
            return map_children(part, renamed)

        text = "=" + formula_text(renamed(tree))
        if array:
            self.model.set_user_array_formula(*self.place(cell), array.width, array.height, text)
        else:
            self.model.update_cell_with_formula(*self.place(cell), text)

    def clear(self, area: Area) -> None:
        self.model.range_clear_contents(*self.place(area.first), area.bottom, area.right)

    def value(self, cell: Cell) -> Value:
        place = self.place(cell)
        value = self.model.get_cell_value(*place)
        if isinstance(value, str) and self.model.get_cell_type(*place) == ironcalc.CellType.ErrorValue:
            return CellError(value)
        return CellError.NUM if isinstance(value, float) and not math.isfinite(value) else value


class IronCalc:
    """Use a new one for each set of values: it keeps the cells that it has been given."""

    def __init__(self) -> None:
        self._scratch: _Scratch | None = None

    @property
    def _book(self) -> _Scratch:
        self._scratch = self._scratch or _Scratch()
        return self._scratch

    @_guarded
    def witness(self, homes: Sequence[Cell], source: Source) -> dict[Cell, Value]:
        """The results of whole formulas. Each reads the source's values, and none reads another's result."""
        book, formulas = self._book, source.resolver.book.formulas
        twins = {}
        for home in homes:
            tree = Translation(source, home).of_formula()
            book.load_operands(tree, source)
            twins[home] = twin = (source.spill_of(home) or home.area)._replace(sheet=f"[{home.sheet}]")
            book.set_formula(twin.first, tree, twin if formulas[home].area else None)
        book.model.evaluate()
        found = {x._replace(sheet=home.sheet): book.value(x) for home, twin in twins.items() for x in twin.cells()}
        for twin in twins.values():
            book.clear(twin)
        return found

    @_guarded
    def operate(self, operation: Expression, home: Cell, source: Source, also_read: Area | None = None) -> Rows:
        """The result of one operator or function whose operands are values and fixed ranges.

        IronCalc misreads an array where one value is wanted, so it is given the items one at a time.
        """
        book, translation = self._book, Translation(source, home)
        if _size_asked_for(operation) > _LARGEST_RESULT:
            raise EngineFailed(f"{home} makes an array of more than {_LARGEST_RESULT:,} items. Make it smaller.")
        if also_read:
            book.load(also_read, source)
        placed: list[Area] = []
        items = _item_by_item(self._with_arrays_in_cells(operation, placed))
        results = Area(_RESULTS, 1, 1, len(items), len(items[0]))
        for cell, item in zip(results.cells(), (item for row in items for item in row)):
            item = translation.of_operation(_at_unit_scale(item))
            book.load_operands(item, source)
            book.set_formula(cell, item, cell.area if results.size > 1 else None)
        if results.size == 1:
            results = self._spill_of(results.first)
        else:
            book.model.evaluate()
        values = iter([*map(book.value, results.cells())])
        for area in (results, *placed):
            book.clear(area)
        return tuple(tuple(next(values) for _ in range(results.width)) for _ in range(results.height))

    def _with_arrays_in_cells(self, operation: Expression, placed: list[Area]) -> Expression:
        """IronCalc reads cells as Excel reads an array, but not its own arrays: it counts their FALSEs, for one."""
        name, places = operation.name if isinstance(operation, Call) else "+", iter(range(LAST_COLUMN))

        def in_cells(part: Expression) -> Expression:
            if not (takes_range(name, next(places)) or not name) or not isinstance(part, ArrayLiteral):
                return part
            left = placed[-1].right + 1 if placed else 2
            placed.append(area := Area(OPERANDS, 1, left, len(part.rows), left + len(part.rows[0]) - 1))
            for cell, value in zip(area.cells(), (value for row in part.rows for value in row)):
                self._book.set(cell, value)
            return Reference.to(area)

        return map_children(operation, in_cells)

    def _spill_of(self, anchor: Cell) -> Area:
        book, sizes = self._book, Area(_SIZE, 1, 1, 1, 2)
        spill = Unary("#", Reference.to(anchor.area))
        for cell, measure in zip(sizes.cells(), ("ROWS", "COLUMNS")):
            book.set_formula(cell, Call(measure, (spill,)))
        book.model.evaluate()
        height, width = (int(x) if isinstance(x, float) else 1 for x in map(book.value, sizes.cells()))
        return Area(anchor.sheet, 1, 1, height, width)


def _size_asked_for(operation: Expression) -> float:
    makes_array = isinstance(operation, Call) and operation.name in ("SEQUENCE", "MAKEARRAY", "MUNIT", "EXPAND")
    sizes = [x.value for x in children(operation) if isinstance(x, Literal) and isinstance(x.value, float)]
    return math.prod((sizes * 2)[:2]) if makes_array else 1


def _item_by_item(operation: Expression) -> list[list[Expression]]:
    """As Excel spreads an operation over arrays: a single row or column repeats, and others run out into #N/A."""
    arrays = [part.rows for part in children(operation) if isinstance(part, ArrayLiteral)]

    def item(part: Expression, row: int, column: int) -> Expression:
        if not isinstance(part, ArrayLiteral):
            return part
        rows = part.rows
        row, column = row if len(rows) > 1 else 0, column if len(rows[0]) > 1 else 0
        value = rows[row][column] if row < len(rows) and column < len(rows[0]) else CellError.NA
        return _BLANK if value is None else Literal(value)

    return [
        [
            map_children(operation, partial(item, row=row, column=column))
            for column in range(max((len(rows[0]) for rows in arrays), default=1))
        ]
        for row in range(max(map(len, arrays), default=1))
    ]


_BLANK = Reference.to(Area(OPERANDS, 1, 1, 1, 1))


def _at_unit_scale(item: Expression) -> Expression:
    """IronCalc takes numbers that differ by less than 2E-16 for equal, however small they are."""
    if not isinstance(item, Chain) or item.operators[0] not in _COMPARISONS:
        return item
    numbers = [x.value for x in item.operands if isinstance(x, Literal) and isinstance(x.value, float)]
    shift = 10 - math.frexp(max(map(abs, numbers), default=1))[1]

    def scaled(part: Expression) -> Expression:
        if isinstance(part, Literal) and isinstance(part.value, float):
            return Literal(math.ldexp(part.value, max(shift, 0)))
        return part

    return map_children(item, scaled)


class Recalculation:
    """Some formulas in their own cells, and everything else that they read as values."""

    @_guarded
    def __init__(self, homes: Iterable[Cell], outputs: Iterable[Cell], source: Source, reads_anywhere: bool) -> None:
        self._book = book = _Scratch()
        formulas, trees = source.resolver.book.formulas, {}
        for home in homes:
            trees[home] = Translation(source, home, live_spills=True).of_formula()
            book.load_operands(trees[home], source)
        for cell in outputs:
            book.load(cell.area, source)
        for sheet in source.resolver.book.sheets if reads_anywhere else ():
            book.load(Area(sheet, 1, 1, LAST_ROW, LAST_COLUMN), source)
        for home, tree in trees.items():
            _, _, area, spills = formulas[home]
            if area:
                book.clear(area)
            book.set_formula(home, tree, None if spills else area)

    @_guarded
    def calculate(self, inputs: Iterable[tuple[Cell, Value]], outputs: Iterable[Cell]) -> list[Value]:
        for cell, value in inputs:
            self._book.set(cell, value)
        self._book.model.evaluate()
        return [*map(self._book.value, outputs)]


@cache
def knows_function(name: str) -> bool:
    book, cell = _Scratch(), Cell(_RESULTS, 1, 1)
    book.set_formula(cell, Call(name, ()))
    book.model.evaluate()
    return book.value(cell) is not CellError.NAME


@lru_cache(maxsize=10_000)
def formatted(number: float, number_format: str) -> str | None:
    """As a cell would show it. None for a format that IronCalc does not know, as with fractions."""
    book, cell = _Scratch(), Cell(_RESULTS, 1, 1)
    book.set_formula(cell, Call("TEXT", (Literal(number), Literal(number_format))))
    book.model.evaluate()
    text = book.value(cell)
    return text.strip() if isinstance(text, str) and "?/" not in number_format else None
