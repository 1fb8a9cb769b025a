"""Aggregates over ranges that overlap, as running totals and moving windows do, without n² nodes."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple, TypeVar, cast

from sheetevolve.formula.dependencies import SHARED_ROWS
from sheetevolve.graph.arithmetic import SPAN_UNIT
from sheetevolve.graph.intervals import interval
from sheetevolve.graph.nodes import Items, Node, after, list_operation
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.context import Context, shifted
from sheetevolve.lowering.operands import Array, Operand, Window, fault_of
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


def summaries(context: Context, operands: Iterable[Operand], summarise: Callable[[Context, Operand], T]) -> list[T]:
    """`summarise` of each operand, or of each piece of a tall one. Blanks at its end may be left out."""
    memo, found = context.cells.memo, []
    for operand in operands:
        if not isinstance(operand, Area) or operand.height <= SHARED_ROWS:
            found.append(summarise(context, operand))
            continue
        for piece in pieces(context.cells.block(operand)):
            if (summarise, piece) not in memo:
                memo[summarise, piece] = summarise(context, piece)
            found.append(cast(T, memo[summarise, piece]))
    return found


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
