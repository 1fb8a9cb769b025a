"""Conditional aggregates."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import product
from operator import and_
from typing import NamedTuple, TypeVar

from sheetevolve.errors import CellError
from sheetevolve.formula.dependencies import SHARED_ROWS
from sheetevolve.formula.syntax import Expression, Reference
from sheetevolve.graph.arithmetic import LOWEST
from sheetevolve.graph.nodes import ONE, ZERO, Node, after, failed, is_mark, least, node, total, where
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.criteria import Limit, matches
from sheetevolve.lowering.functions import statistics, sums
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
from sheetevolve.lowering.pieces import Stretches, pieces
from sheetevolve.lowering.registry import Item, Numbers, as_item, function, refuse
from sheetevolve.lowering.running import growing_columns, tallied
from sheetevolve.lowering.scalar import Scalar, constant, number
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area, Cell, Position

T = TypeVar("T")

_ANY_NUMBER = constant(">=-1E+308")


def _range(context: Context, expression: Expression) -> Operand:
    return context.with_arrays().operand(expression)


class _Aggregate(NamedTuple):
    of_piece: Callable[[Numbers], Item]
    """Of the values where every condition is met."""
    of_all: Callable[[Numbers], Node]
    by_key: Callable[[Context, Sequence[Area], Scalar], Node | None] | None = None
    """A quicker way for a range that grows, and a key that evolves."""


def _where_met(
    context: Context, conditions: Sequence[Expression], values: Operand | None, aggregate: _Aggregate
) -> Operand:
    if len(conditions) % 2 or not conditions:
        refuse("with a range that has no criterion")
    ranges = [*(_range(context, expression) for expression in conditions[::2]), *([] if values is None else [values])]
    for operand in ranges:
        if isinstance(operand, Scalar) and not operand.data.safe:
            return operand
    given = [context.operand(expression) for expression in conditions[1::2]]
    if (areas := growing_columns(conditions[0], ranges)) and len(given) == 1 and aggregate.by_key:
        wanted = given[0] if isinstance(given[0], Criterion) else context.value(given[0])
        found = aggregate.by_key(context, areas, wanted) if isinstance(wanted, Scalar) and not wanted.fixed else None
        if found is not None:
            return number(found)
    groups = _shared_pieces(context, conditions[0], ranges) or [ranges]
    parts = [[context.array(operand) for operand in group] for group in groups]
    if not all(same_size(array.size, parts[0][0].size) for array in parts[0]):
        refuse("on ranges whose sizes evolve apart")
    if not parts[0][0].size and any(array.shape != parts[0][0].shape for array in parts[0]):
        return constant(CellError.VALUE)
    plain = [constant(None) if isinstance(x, Criterion) else context.value(x) for x in given]
    # A limit's doubt must reach the result even if no item is compared with it.
    doubts = [where(failed(x.limit), 0, x.limit) for x in given if isinstance(x, Criterion) and is_mark(x.limit)]
    fault = reduce(after, [*map(fault_of, ranges), *doubts])

    def result(*items: Scalar) -> Scalar:
        criteria = [special if isinstance(special, Criterion) else item for special, item in zip(given, items)]
        rows = max(x.limit.rows if isinstance(x, Criterion) else x.rows for x in criteria)
        check_each_row(sum(arrays[0].block[0] * arrays[0].block[1] for arrays in parts), rows)
        return number(after(fault, aggregate.of_all([_of_piece(aggregate, arrays, criteria) for arrays in parts])))

    return broadcast(result, plain)


def _remembered(what: object, arrays: list[Array], criteria: list[Scalar | Criterion], work: Callable[[], T]) -> T:
    return arrays[0].remember((what, *arrays, *(x.identity if isinstance(x, Scalar) else x for x in criteria)), work)


def _of_piece(aggregate: _Aggregate, arrays: list[Array], criteria: list[Scalar | Criterion]) -> Item:
    """Rows that differ only in their limits, as in "<="&date, share one list that is sorted by what they limit."""
    limits = [*map(Limit.of, criteria)]
    limited = [i for i, x in enumerate(limits) if x and len(arrays[i].items) > SHARED_ROWS]
    limited = [i for i in limited if arrays[i] is arrays[limited[0]] and arrays[i].constant]
    if not limited or any(array.size for array in arrays):
        return _remembered(aggregate, arrays, criteria, lambda: aggregate.of_piece(_met(arrays, criteria)))
    tested, others = arrays[limited[0]], [_ANY_NUMBER if i in limited else x for i, x in enumerate(criteria)]

    def in_order() -> tuple[list[float], Stretches[Item]]:
        found = _met_at(arrays, others)
        places = sorted(found, key=lambda place: tested.at(*place).data.value)
        return [tested.at(*x).data.value for x in places], Stretches([found[x] for x in places], aggregate.of_piece)

    keys, stretches = _remembered((aggregate, *limited), arrays, others, in_order)
    firsts, ends = zip(*(limit.stretch_of(keys) for i, limit in enumerate(limits) if limit and i in limited))
    return stretches.summary(max(firsts), min(ends))


def _shared_pieces(context: Context, first: Expression, ranges: list[Operand]) -> list[list[Operand]]:
    """Ranges that move as a formula is filled down, all cut at the same rows; or nothing."""
    areas = [area for area in ranges if isinstance(area, Area)]
    if not isinstance(first, Reference) or (first.fixed[0] and first.fixed[2]) or len(areas) < len(ranges):
        return []
    if len({(area.height, area.width) for area in areas}) > 1 or areas[0].sheet[0] in (MOVING, GROWING):
        return []
    cuts = [(piece.top - areas[0].top, piece.bottom - areas[0].top) for piece in pieces(areas[0])]
    return [[x._replace(top=x.top + top, bottom=x.top + bottom) for x in areas] for top, bottom in cuts]


def _met_at(arrays: list[Array], criteria: list[Scalar | Criterion]) -> dict[Position, Item]:
    """The values where every criterion is met, in the stored part. With no range of values, they only count."""
    found = [matches(array, criterion) for array, criterion in zip(arrays, criteria)]
    if sparse := [match.flags for match in found if match.rest.number == 0]:
        positions = sorted(min(sparse, key=len).keys())
    else:
        positions = [*product(range(_stored(arrays)[0]), range(_stored(arrays)[1]))]
    flags = [*map(found[0].at, positions)]
    for match in found[1:]:
        flags = [flag if (other := match.at(place)) is ONE else flag & other for flag, place in zip(flags, positions)]
    if size := arrays[0].size:
        flags = [flag & (size[0] > row) & (size[1] > column) for flag, (row, column) in zip(flags, positions)]

    def item(flag: Node, place: Position) -> Item:
        if len(arrays) == len(criteria):
            return Item(ZERO, flag)
        x = as_item(arrays[-1].at(*place))
        return x if flag is ONE else Item(where(flag, x.value, 0), flag & x.counted)

    return {place: item(flag, place) for flag, place in zip(flags, positions) if flag.number != 0}


def _stored(arrays: list[Array]) -> tuple[int, int]:
    return max(array.block[0] for array in arrays), max(array.block[1] for array in arrays)


def _met(arrays: list[Array], criteria: list[Scalar | Criterion]) -> Numbers:
    """As `_met_at`, and the blanks beyond the stored part count too."""
    items, (rows, columns) = [*_met_at(arrays, criteria).values()], _stored(arrays)
    if len(arrays) > len(criteria):
        return items
    others = node(arrays[0].count - rows * columns)
    if size := arrays[0].size:
        others = size[0] * size[1] - least(size[0], rows) * least(size[1], columns)
    return [*items, Item(ZERO, reduce(and_, (matches(*pair).rest for pair in zip(arrays, criteria))) * others)]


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


def _one(_: Scalar) -> Node:
    return ONE


def _count_by_key(context: Context, areas: Sequence[Area], wanted: Scalar) -> Node | None:
    if (found := tallied(context, areas, wanted, Op.TALLY_ADD, 0.0, _one)) is not None:
        has_itself = context.cells.cell(Cell(areas[0].sheet, areas[0].bottom, areas[0].left)) is wanted
        found.interval = float(has_itself), float(areas[0].height)
    return found


def _sum_by_key(context: Context, areas: Sequence[Area], wanted: Scalar) -> Node | None:
    return tallied(context, areas, wanted, Op.TALLY_ADD, 0.0, sums.addend)


def _extreme_by_key(sign: float, context: Context, areas: Sequence[Area], wanted: Scalar) -> Node | None:
    entry = statistics.rising if sign > 0 else statistics.falling
    found = tallied(context, areas, wanted, Op.TALLY_MAX, LOWEST, entry)
    return None if found is None else where(found > LOWEST, found * sign, 0)


_COUNT = _Aggregate(_totals, statistics.how_many, _count_by_key)
_SUM = _Aggregate(lambda items: Item(_sum(items), ONE), _sum, _sum_by_key)
_AVERAGE = _Aggregate(_totals, statistics.average)
_MINIMUM = _Aggregate(statistics.lowest, statistics.minimum, partial(_extreme_by_key, -1))
_MAXIMUM = _Aggregate(statistics.highest, statistics.maximum, partial(_extreme_by_key, 1))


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
