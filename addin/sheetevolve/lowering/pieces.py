"""Aggregates over ranges that overlap, as running totals and moving windows do, without n² nodes."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Generic, NamedTuple, TypeVar, cast

from sheetevolve.formula.dependencies import SHARED_ROWS
from sheetevolve.graph.arithmetic import SPAN_UNIT
from sheetevolve.graph.columns import reduced
from sheetevolve.graph.intervals import interval
from sheetevolve.graph.nodes import Items, Node, after, list_operation
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.context import Context, Fold, shifted
from sheetevolve.lowering.operands import GROWING, MOVING, Array, Operand, TallArray, Window, fault_of
from sheetevolve.lowering.scalar import Scalar
from sheetevolve.workbook.address import Area

T = TypeVar("T")

_FEW = 8


def pieces(area: Area) -> list[Area]:
    """From the top down. A tall area becomes a few blocks at binary rows, which its neighbours share."""
    if area.height <= SHARED_ROWS:
        return [area]
    sheet, top, left, bottom, right = area
    found = []
    while top <= bottom:
        fits = 1 << (bottom - top + 1).bit_length() - 1
        height = min(fits, (top - 1) & (1 - top) or fits)
        found.append(Area(sheet, top, left, top + height - 1, right))
        top += height
    return found


def summaries(
    context: Context,
    operands: Iterable[Operand],
    summarise: Callable[[Context, Operand], T],
    down: Callable[[T, Fold], T] | None,
) -> list[T]:
    """`summarise` of each operand, or of each piece of a tall one. Blanks at its end may be left out.

    The first few ranges in a column are taken whole. More than that are likely to be a running total.

    `down` turns the summary of each row into that of all rows.
    """

    def of_area(area: Area) -> T:
        if down and (tall := context.cells.downwards(area)):
            return down(summarise(context, tall.row), tall.fold)
        return summarise(context, area)

    memo, found = context.cells.memo, []
    for operand in operands:
        if down and isinstance(operand, TallArray) and operand.block == operand.shape:
            row, rows = Array(operand.columns, 1, operand.width), operand.height
            found.append(down(summarise(context, row), partial(reduced, rows=rows)))
        elif not isinstance(operand, Area):
            found.append(summarise(context, operand))
        elif operand.height <= SHARED_ROWS or operand.sheet[0] in (MOVING, GROWING):
            found.append(of_area(operand))
        else:
            area = context.cells.block(operand)
            whole = cast(set[Area], memo.setdefault((summarise, area.sheet, area.left, area.right), set()))
            whole.update([area] if len(whole) < _FEW else [])
            for piece in [area] if area in whole else pieces(area):
                if (summarise, piece) not in memo:
                    memo[summarise, piece] = of_area(piece)
                found.append(cast(T, memo[summarise, piece]))
    return found


def add_down(x: Node, fold: Fold) -> Node:
    return fold(Op.ADD, x)


class Stretches(Generic[T]):
    """Summaries of any stretch of a list. They are made of pieces at binary places, which the stretches share."""

    def __init__(self, items: list[T], summarise: Callable[[list[T]], T]) -> None:
        """`summarise` must take its own results as items."""
        self._items, self._summarise = items, summarise
        self._known: dict[tuple[int, int], T] = {}

    def summary(self, first: int, end: int) -> T:
        if end - first <= 1:
            return self._summarise(self._items[first:end])
        if (first, end) not in self._known:
            cuts = end & (end - 1), first + (first & -first), (first + end) // 2
            cut = next(place for place in cuts if first < place < end)
            self._known[first, end] = self._summarise([self.summary(first, cut), self.summary(cut, end)])
        return self._known[first, end]


class Span(NamedTuple):
    """An evolving stretch of one row or column, which the kernel walks in one instruction."""

    line: Array
    place: Node
    memo: dict[object, object]

    def reduce(self, op: Op, entry: Callable[[Scalar], Node]) -> Node:
        shared = cast(Callable[[Scalar], Node], self.memo.setdefault(entry, cache(entry)))
        items = self.line.remember(entry, lambda: Items(map(shared, self.line.items)))
        return list_operation(op, self.place, items)


def as_span(context: Context, operand: Operand) -> Span | None:
    if not isinstance(operand, Window):
        return None
    frame = operand.frame
    if frame.width == 1 and operand.width.number == 1:
        start, length = shifted(operand.top, -frame.top), operand.height
    elif frame.height == 1 and operand.height.number == 1:
        start, length = shifted(operand.left, -frame.left), operand.width
    else:
        return None
    if interval(length)[1] <= _FEW:
        return None
    place = after(fault_of(operand), start + length * SPAN_UNIT)
    return Span(context.cells.array(frame, operand.roams), place, context.cells.memo)
