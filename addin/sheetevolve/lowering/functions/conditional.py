"""Conditional aggregates."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from sheetevolve.errors import CellError
from sheetevolve.formula.syntax import Expression, Reference
from sheetevolve.graph.nodes import ONE, ZERO, Node, after, failed, is_mark, least, node, total, where
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.criteria import matches
from sheetevolve.lowering.functions import statistics
from sheetevolve.lowering.functions.reference import settle
from sheetevolve.lowering.operands import (
    GROWING,
    MOVING,
    Array,
    Criterion,
    Operand,
    Window,
    broadcast,
    check_each_row,
    fault_of,
    same_size,
)
from sheetevolve.lowering.pieces import pieces
from sheetevolve.lowering.registry import Item, Numbers, as_item, function, refuse
from sheetevolve.lowering.scalar import Scalar, constant, number
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area


def _range(context: Context, expression: Expression) -> Operand:
    return context.with_arrays().operand(expression)


class _Aggregate(NamedTuple):
    of_piece: Callable[[Numbers], Item]
    """Of the values where every condition is met."""
    of_all: Callable[[Numbers], Node]


def _where_met(
    context: Context, conditions: Sequence[Expression], values: Operand | None, aggregate: _Aggregate
) -> Operand:
    if len(conditions) % 2 or not conditions:
        refuse("with a range that has no criterion")
    ranges = [*(_range(context, expression) for expression in conditions[::2]), *([] if values is None else [values])]
    for operand in ranges:
        if isinstance(operand, Scalar) and not operand.data.safe:
            return operand
    groups = _shared_pieces(context, conditions[0], ranges) or [ranges]
    parts = [[context.array(operand) for operand in group] for group in groups]
    if not all(same_size(array.size, parts[0][0].size) for array in parts[0]):
        refuse("on ranges whose sizes evolve apart")
    if not parts[0][0].size and any(array.shape != parts[0][0].shape for array in parts[0]):
        return constant(CellError.VALUE)
    given = [context.operand(expression) for expression in conditions[1::2]]
    plain = [constant(None) if isinstance(x, Criterion) else context.value(x) for x in given]
    # A limit's doubt must reach the result even if no item is compared with it.
    doubts = [where(failed(x.limit), 0, x.limit) for x in given if isinstance(x, Criterion) and is_mark(x.limit)]
    fault = reduce(after, [*map(fault_of, ranges), *doubts])

    def result(*items: Scalar) -> Scalar:
        criteria = [special if isinstance(special, Criterion) else item for special, item in zip(given, items)]
        rows = max(x.limit.rows if isinstance(x, Criterion) else x.rows for x in criteria)
        check_each_row(sum(arrays[0].block[0] * arrays[0].block[1] for arrays in parts), rows)
        keys = [x.identity if isinstance(x, Scalar) else x for x in criteria]

        def of_piece(arrays: list[Array]) -> Item:
            return arrays[0].remember((aggregate, *arrays, *keys), lambda: aggregate.of_piece(_met(arrays, criteria)))

        return number(after(fault, aggregate.of_all([*map(of_piece, parts)])))

    return broadcast(result, plain)


def _shared_pieces(context: Context, first: Expression, ranges: list[Operand]) -> list[list[Operand]]:
    """Ranges that move as a formula is filled down, all cut at the same rows; or nothing."""
    areas = [area for area in ranges if isinstance(area, Area)]
    if not isinstance(first, Reference) or (first.fixed[0] and first.fixed[2]) or len(areas) < len(ranges):
        return []
    if len({(area.height, area.width) for area in areas}) > 1 or areas[0].sheet[0] in (MOVING, GROWING):
        return []
    cuts = [(piece.top - areas[0].top, piece.bottom - areas[0].top) for piece in pieces(areas[0])]
    return [[x._replace(top=x.top + top, bottom=x.top + bottom) for x in areas] for top, bottom in cuts]


def _met(arrays: list[Array], criteria: list[Scalar | Criterion]) -> Numbers:
    """The values where every criterion is met. With no range of values, only how many places those are."""
    found = [matches(array, criterion) for array, criterion in zip(arrays, criteria)]
    rows, columns = (max(array.block[axis] for array in arrays) for axis in (0, 1))
    if sparse := [match.flags for match in found if match.rest.number == 0]:
        positions = sorted(min(sparse, key=len).keys())
    else:
        positions = [(row, column) for row in range(rows) for column in range(columns)]
    flags = [*map(found[0].at, positions)]
    for match in found[1:]:
        flags = [flag if (other := match.at(place)) is ONE else flag & other for flag, place in zip(flags, positions)]
    others = node(arrays[0].count - rows * columns)
    if size := arrays[0].size:
        flags = [flag & (size[0] > row) & (size[1] > column) for flag, (row, column) in zip(flags, positions)]
        others = size[0] * size[1] - least(size[0], rows) * least(size[1], columns)
    if len(arrays) == len(criteria):
        return [Item(ZERO, total(flags) + reduce(and_, (match.rest for match in found)) * others)]
    items = [(flag, as_item(arrays[-1].at(*place))) for flag, place in zip(flags, positions) if flag.number != 0]
    return [x if flag is ONE else Item(where(flag, x.value, 0), flag & x.counted) for flag, x in items]


def _stretched(context: Context, tested: Expression, values: Expression | None) -> Operand:
    """SUMIF reads from the first cell of its values, in the shape of the range that it tests."""
    shape = _range(context, tested)
    if values is None:
        return shape
    start = _range(context, values)
    if not isinstance(start, Area | Window) or not isinstance(shape, Area | Window):
        return start
    window = Window.over(start) if isinstance(start, Area) else start
    size = Window.over(shape) if isinstance(shape, Area) else shape
    frame = window.frame._replace(bottom=LAST_ROW, right=LAST_COLUMN)
    return settle(window._replace(frame=frame, height=size.height, width=size.width))


def _sum(items: Numbers) -> Node:
    return total(item.value for item in items)


def _totals(items: Numbers) -> Item:
    """`counted` is how many."""
    return Item(_sum(items), statistics.how_many(items))


_COUNT = _Aggregate(_totals, statistics.how_many)
_SUM = _Aggregate(lambda items: Item(_sum(items), ONE), _sum)
_AVERAGE = _Aggregate(_totals, statistics.average)
_MINIMUM = _Aggregate(statistics.lowest, statistics.minimum)
_MAXIMUM = _Aggregate(statistics.highest, statistics.maximum)


@function("COUNTIF", "COUNTIFS")
def count_ifs(context: Context, *conditions: Expression) -> Operand:
    return _where_met(context, conditions, None, _COUNT)


@function("SUMIF")
def sum_if(context: Context, tested: Expression, criterion: Expression, values: Expression | None = None) -> Operand:
    return _where_met(context, (tested, criterion), _stretched(context, tested, values), _SUM)


@function("AVERAGEIF")
def average_if(
    context: Context, tested: Expression, criterion: Expression, values: Expression | None = None
) -> Operand:
    return _where_met(context, (tested, criterion), _stretched(context, tested, values), _AVERAGE)


@function("SUMIFS")
def sum_ifs(context: Context, values: Expression, *conditions: Expression) -> Operand:
    return _where_met(context, conditions, _range(context, values), _SUM)


@function("AVERAGEIFS")
def average_ifs(context: Context, values: Expression, *conditions: Expression) -> Operand:
    return _where_met(context, conditions, _range(context, values), _AVERAGE)


@function("MINIFS")
def min_ifs(context: Context, values: Expression, *conditions: Expression) -> Operand:
    return _where_met(context, conditions, _range(context, values), _MINIMUM)


@function("MAXIFS")
def max_ifs(context: Context, values: Expression, *conditions: Expression) -> Operand:
    return _where_met(context, conditions, _range(context, values), _MAXIMUM)


@function("COUNTBLANK", evolving_size=True)
def count_blank(cells: Array) -> Node:
    return statistics.how_many(_met([cells], [constant("")]))
