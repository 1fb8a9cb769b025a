"""Cells to graph nodes, on demand and without recursion from cell to cell."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.resolver import Resolver
from sheetevolve.graph.nodes import input_node
from sheetevolve.lowering import functions  # noqa: F401  (importing it fills the registry)
from sheetevolve.lowering.expressions import formula_context, lower_formula
from sheetevolve.lowering.operands import Array, check_size
from sheetevolve.lowering.scalar import Options, Scalar, Unsupported, constant, filled, number
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import CellIndex, Formula
from sheetevolve.workbook.values import Value

_ALWAYS_DENSE = 2048


class Input(NamedTuple):
    """An adjustable cell. The mirror holds only inside the bounds, which tell OFFSET how far it can go."""

    cell: Cell
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[Value, ...] = ()
    """If given, the candidate holds a position in this list, and the cell holds that value."""
    whole: bool = False
    """Whether it takes whole numbers only, so that they can be joined into text."""


class NotCompilable(UserError):
    def __init__(self, cell: Cell, reason: str) -> None:
        super().__init__(f"{cell} {reason}, so it cannot be compiled.")
        self.cell, self.reason = cell, reason


class CircularReference(UserError):
    def __init__(self, loop: list[Cell], iterative: bool) -> None:
        path = " -> ".join(map(str, [*loop[:6], loop[0]] if len(loop) <= 6 else [*loop[:5], "...", loop[0]]))
        remedy = "Iterative calculation cannot be optimised. " if iterative else ""
        super().__init__(
            f"{loop[0]} is part of a circular reference ({path}). "
            f"{remedy}Change one of these formulas so that it no longer depends on itself."
        )
        self.loop = loop


class _Pending(Exception):
    """The formula in hand reads cells that must be lowered first; it is then tried again."""

    def __init__(self, cells: list[Cell], roaming: bool) -> None:
        self.cells, self.roaming = cells, roaming


class Lowering:
    borrows_functions = True
    """Whether IronCalc may work out constant sub-expressions that the mirror has no function for."""

    def __init__(self, resolver: Resolver, inputs: Iterable[Input], dependencies: Dependencies | None = None) -> None:
        self.resolver, self.book = resolver, resolver.book
        self.scalars: dict[Cell, Scalar] = {}
        self.inputs = tuple(inputs)
        for column, (cell, low, high, choices, whole) in enumerate(self.inputs):
            data = input_node(column, low, high, whole)
            self.scalars[cell] = Options([*map(constant, choices)]).pick(data) if choices else number(data)
        self.dependencies = dependencies or Dependencies(resolver, self.scalars.keys())
        self.lowered: list[Cell] = []
        """The formulas that were compiled, each after those that it reads."""
        self.memo: dict[object, object] = {}
        """For what functions derive from ranges."""
        self._used = CellIndex(self.book.values.keys() | self.book.formulas.keys() | self.scalars.keys())
        self._failures: dict[Cell, UserError] = {}
        self._arrays: dict[Area, Array] = {}
        self._open: dict[Cell, bool] = {}
        """The formulas in hand, outermost first, and whether each waits for a roaming reference."""
        self._frame: tuple[Area | None, Cell | None, Array] = None, None, Array([], 0, 0)

    def lower(self, cells: Iterable[Cell]) -> list[Scalar]:
        """Raises NotCompilable or CircularReference only for cells that are really read."""
        cells = list(cells)
        self.dependencies.explore(cells)
        for cell in self.dependencies.order:  # it grows when OFFSET or INDIRECT leads somewhere new
            self._work_off(cell)
        return [self.cell(cell) for cell in cells]

    def _work_off(self, first: Cell) -> None:
        stack = [first]
        while stack:
            cell = stack[-1]
            formula = self.book.formulas[cell]
            home = formula.origin if formula.area else cell
            if cell not in self.scalars and cell not in self._failures:
                self._open[home] = False
                try:
                    if self._keeps_its_value(home):
                        area = formula.area or cell.area
                        self.scalars.update((x, constant(self.book.values.get(x))) for x in area.cells())
                    else:
                        self._store(home, formula, lower_formula(self, home))
                except _Pending as pending:
                    self._open[home] = pending.roaming
                    stack += reversed(pending.cells)
                    continue
                except (Unsupported, NotCompilable, CircularReference) as problem:
                    failure = NotCompilable(home, str(problem)) if isinstance(problem, Unsupported) else problem
                    area = formula.area or cell.area
                    self.fail(area, failure.with_traceback(None))
                del self._open[home]
            stack.pop()

    def _keeps_its_value(self, home: Cell) -> bool:
        """Whether a formula that was suspect only because of OFFSET and the like reads nothing that evolves."""
        if self.dependencies.surely_evolves(home):
            return False
        references, roaming = self.dependencies.cell_reads(home)
        context = formula_context(self, home)
        try:
            areas = [area for reference in references for area in self.resolver.areas(reference, home)]
            found = [*areas, *map(context.operand, roaming)]
            return all(isinstance(area, Area) and self.array(area).constant for area in found)
        except (_Pending, Unsupported, NotCompilable, CircularReference):
            return False

    def fail(self, area: Area, failure: UserError) -> None:
        self._failures.update(dict.fromkeys(area.cells(), failure))

    def _store(self, home: Cell, formula: Formula, result: Scalar | Array) -> None:
        area = formula.area or home.area
        array = result if isinstance(result, Array) else Array([result], 1, 1)
        if area.size > 1 if array.size else formula.spills and array.shape != (area.height, area.width):
            raise Unsupported("spills a result whose size is not the saved one")
        for cell in area.cells():
            self.scalars.setdefault(cell, filled(array.stretched(cell.row - area.top, cell.column - area.left)))
            self.lowered.append(cell)

    def recompute(self, cell: Cell) -> list[Value]:
        """A formula's value from the saved values of the cells that it reads; nothing if we cannot tell."""
        self._open = {cell: False}
        with suppress(_Pending, Unsupported, UserError):
            result = lower_formula(self, cell) if self.book.formulas[cell].area in (None, cell.area) else None
            if isinstance(result, Scalar) and result.constant:
                return [filled(result).value]
        return []

    def cell(self, cell: Cell) -> Scalar:
        scalar = self.scalars.get(cell)
        return self._read([cell], roaming=False)[0] if scalar is None else scalar

    def array(self, area: Area, roaming: bool = False) -> Array:
        """`roaming` is for OFFSET's frame, where a cell that reads the formula in hand is out of bounds."""
        if area in self._arrays:
            return self._arrays[area]
        if roaming and self._frame[:2] == (area, home := next(reversed(self._open))):
            return self._frame[2]
        block = self.block(area)
        check_size(block.size)
        cells = list(block.cells())
        if roaming:
            self.dependencies.explore(cells)
        array = Array(self._read(cells, roaming), area.height, area.width, (block.height, block.width))
        if not roaming or all(cell in self.scalars for cell in cells):
            self._arrays[area] = array
        else:
            self._frame = area, home, array
        return array

    def holds_whole(self, area: Area) -> bool:
        """Whether the area has been read with every cell in it lowered, so that it is the same for all formulas."""
        return area in self._arrays

    def block(self, area: Area) -> Area:
        """The part of an area that is worth storing; the rest is blank."""
        return area if area.size <= _ALWAYS_DENSE else self._used.clip(area)

    def _read(self, cells: list[Cell], roaming: bool) -> list[Scalar]:
        scalars, result, waiting = self.scalars, [], []
        for cell in cells:
            if (scalar := scalars.get(cell)) is not None:
                result.append(scalar)
            elif not self.dependencies.evolves(cell):
                result.append(scalars.setdefault(cell, constant(self.book.values.get(cell))))
            elif roaming and self._reads_formula_in_hand(cell):
                result.append(constant(CellError.REF))
            elif cell in self._failures:
                raise self._failures[cell]
            else:
                self._refuse_loop(cell, roaming)
                waiting.append(cell)
        if waiting:
            raise _Pending(waiting, roaming)
        return result

    def _reads_formula_in_hand(self, cell: Cell) -> bool:
        return cell in self.dependencies.downstream(next(reversed(self._open)))

    def _refuse_loop(self, cell: Cell, roaming: bool) -> None:
        formula = self.book.formulas[cell]
        if (home := formula.origin if formula.area else cell) in self._open:
            chain = list(self._open)
            loop = chain[chain.index(home) :]
            if roaming or any(self._open[member] for member in loop):
                raise Unsupported("has an OFFSET that can reach formulas which read it in turn")
            raise CircularReference(loop, self.book.iterative)
