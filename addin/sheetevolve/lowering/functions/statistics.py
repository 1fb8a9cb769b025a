"""Statistics."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

from sheetevolve.errors import CellError
from sheetevolve.formula.syntax import Call, walk
from sheetevolve.graph.arithmetic import LOWEST
from sheetevolve.graph.nodes import ONE, ZERO, Node, after, failed, greatest, least, node, require, total, where
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.special import exp, ln, sqrt
from sheetevolve.lowering.context import Context, Fold
from sheetevolve.lowering.functions import sums
from sheetevolve.lowering.operands import GROWING, MOVING, Areas, Array, Choice, Operand, Window, fault_of
from sheetevolve.lowering.pieces import add_down, as_span, summaries
from sheetevolve.lowering.registry import (
    Item,
    Numbers,
    as_item,
    function,
    known,
    numbers_in,
    numbers_with_rest,
    refuse,
    typed_number,
)
from sheetevolve.lowering.scalar import BLANK, EMPTY, NUMBER, TEXT, Scalar, constant
from sheetevolve.workbook.address import Area


def how_many(items: Iterable[Item]) -> Node:
    return total(item.counted for item in items)


def _over_cells(
    context: Context, operand: Operand, typed: Callable[[Scalar], Node], flag: Callable[[Scalar], Node]
) -> Node:
    if isinstance(operand, Scalar):
        return typed(operand)
    if isinstance(operand, Areas):
        return total(_over_cells(context, area, typed, flag) for area in operand.areas)
    if isinstance(operand, Choice):
        counts = (_over_cells(context, option, typed, flag) for option in operand.options)
        chosen = total(operand.position.equals(i) * count for i, count in enumerate(counts))
        return where(failed(operand.position), typed(constant(CellError.VALUE)), chosen)
    if span := as_span(context, operand):
        found = span.reduce(Op.SPAN_SUM, flag)
    else:
        array = context.array(operand).loose
        found = total(map(flag, array.items)) + flag(array.rest) * (array.count - len(array.items))
    if isinstance(operand, Window):
        return where(failed(fault_of(operand)), typed(constant(CellError.REF)), found)
    return found


def _is_number(item: Scalar) -> Node:
    return item.holds(NUMBER)


def _is_filled(item: Scalar) -> Node:
    return ~item.holds(BLANK)


def _count(context: Context, operand: Operand) -> Node:
    return _over_cells(context, operand, lambda x: ~failed(typed_number(x)), _is_number)


def _count_filled(context: Context, operand: Operand) -> Node:
    return _over_cells(context, operand, lambda _: ONE, _is_filled)


@function("COUNT")
def count(context: Context, *operands: Operand) -> Node:
    return total(summaries(context, operands, _count, add_down))


@function("COUNTA")
def count_filled(context: Context, *operands: Operand) -> Node:
    return total(summaries(context, operands, _count_filled, add_down))


def average(*numbers: Numbers) -> Node:
    return total(item.value for item in chain(*numbers)) / how_many(chain(*numbers))


def _counted(item: Scalar) -> Node:
    return as_item(item).counted


def _sum_and_count(context: Context, operand: Operand) -> tuple[Node, Node]:
    if span := as_span(context, operand):
        return total(sums.addends(context, operand)), span.reduce(Op.SPAN_SUM, _counted)
    items = numbers_with_rest(context, operand, repeat=True)
    return total(item.value for item in items), how_many(items)


@function("AVERAGE")
def average_of(context: Context, *operands: Operand) -> Node:
    parts = summaries(context, operands, _sum_and_count, lambda x, fold: (fold(Op.ADD, x[0]), fold(Op.ADD, x[1])))
    return total(part for part, _ in parts) / total(size for _, size in parts)


def _entry(item: Item, worst: float) -> Node:
    return item.value if item.counted is ONE else after(item.value, where(item.counted, item.value, worst))


def _extreme(items: Sequence[Item], better: Callable[[Node, Node], Node], worst: float) -> Item:
    result = reduce(better, (_entry(item, worst) for item in items)) if items else node(worst)
    if any(item.counted is ONE for item in items):
        return Item(result, ONE)
    nothing = result.equals(worst)
    return Item(where(nothing, 0, result), ~nothing)


def lowest(items: Numbers) -> Item:
    return _extreme(items, least, -LOWEST)


def highest(items: Numbers) -> Item:
    return _extreme(items, greatest, LOWEST)


def minimum(*numbers: Numbers) -> Node:
    return lowest([*chain(*numbers)]).value


def maximum(*numbers: Numbers) -> Node:
    return highest([*chain(*numbers)]).value


def rising(item: Scalar) -> Node:
    return _entry(as_item(item), LOWEST)


def falling(item: Scalar) -> Node:
    return -_entry(as_item(item), -LOWEST)


def _least_of(context: Context, operand: Operand) -> Numbers:
    if span := as_span(context, operand):
        found = span.reduce(Op.SPAN_MAX, falling)
        return [Item(-found, found > LOWEST)]
    items = numbers_with_rest(context, operand, repeat=False)
    return [lowest(items)] if len(items) > 1 else items


def _greatest_of(context: Context, operand: Operand) -> Numbers:
    if span := as_span(context, operand):
        found = span.reduce(Op.SPAN_MAX, rising)
        return [Item(found, found > LOWEST)]
    items = numbers_with_rest(context, operand, repeat=False)
    return [highest(items)] if len(items) > 1 else items


def _extreme_down(op: Op, worst: float, items: Numbers, fold: Fold) -> Numbers:
    found = [(fold(op, _entry(item, worst)), fold(Op.MAX, item.counted)) for item in items]
    return [Item(after(best, where(some, best, 0)), some) for best, some in found]


@function("MIN")
def minimum_of(context: Context, *operands: Operand) -> Node:
    return minimum(*summaries(context, operands, _least_of, partial(_extreme_down, Op.MIN, -LOWEST)))


@function("MAX")
def maximum_of(context: Context, *operands: Operand) -> Node:
    return maximum(*summaries(context, operands, _greatest_of, partial(_extreme_down, Op.MAX, LOWEST)))


def _deviations(numbers: Sequence[Numbers]) -> tuple[list[Node], Node]:
    """From the mean, 0 where an item does not count; and how many do."""
    mean = average(*numbers)
    return [(x - mean) * counted for x, counted in chain(*numbers)] or [mean], how_many(chain(*numbers))


@function("DEVSQ")
def squared_deviations(*numbers: Numbers) -> Node:
    deviations, size = _deviations(numbers)
    return require(size, total(x * x for x in deviations))


@function("AVEDEV")
def mean_deviation(*numbers: Numbers) -> Node:
    deviations, size = _deviations(numbers)
    return require(size, total(map(abs, deviations)) / size)


class _Spread(NamedTuple):
    size: Node
    sum: Node
    squares: Node
    """Of the deviations from the mean."""

    @property
    def mean(self) -> Node:
        return self.sum / greatest(self.size, 1)


def _spread_in(context: Context, operand: Operand) -> _Spread:
    items = numbers_in(context, operand)
    spread = _Spread(how_many(items), total(item.value for item in items), ZERO)
    mean = spread.mean
    return spread._replace(squares=after(mean, total(((x - mean) * counted) ** 2 for x, counted in items)))


def _spread_down(row: _Spread, fold: Fold) -> _Spread:
    whole = _Spread(fold(Op.ADD, row.size), fold(Op.ADD, row.sum), ZERO)
    if whole.size.rows or whole.sum.rows:
        refuse("on a range that grows")
    return whole._replace(squares=fold(Op.ADD, row.squares + row.size * (row.mean - whole.mean) ** 2))


def _variance(context: Context, operands: Sequence[Operand], lost_degrees: int) -> Node:
    """The squares within the pieces, plus those between them."""
    parts = summaries(context, operands, _spread_in, _spread_down)
    whole = _Spread(total(x.size for x in parts), total(x.sum for x in parts), total(x.squares for x in parts))
    mean = whole.mean
    between = total(x.size * (x.mean - mean) ** 2 for x in parts) if len(parts) > 1 else ZERO
    return (whole.squares + between) / greatest(whole.size - lost_degrees, 0)


@function("VAR", "VAR.S")
def sample_variance(context: Context, *operands: Operand) -> Node:
    return _variance(context, operands, 1)


@function("VARP", "VAR.P")
def population_variance(context: Context, *operands: Operand) -> Node:
    return _variance(context, operands, 0)


@function("STDEV", "STDEV.S")
def sample_deviation(context: Context, *operands: Operand) -> Node:
    return sqrt(sample_variance(context, *operands))


@function("STDEVP", "STDEV.P")
def population_deviation(context: Context, *operands: Operand) -> Node:
    return sqrt(population_variance(context, *operands))


def _moment(numbers: Sequence[Numbers], lost_degrees: int, power: int) -> tuple[Node, Node]:
    deviations, size = _deviations(numbers)
    spread = sqrt(total(x * x for x in deviations) / (size - lost_degrees))
    return total((x / spread) ** power for x in deviations), size


@function("SKEW")
def skewness(*numbers: Numbers) -> Node:
    moment, n = _moment(numbers, 1, 3)
    return moment * n / ((n - 1) * (n - 2))


@function("SKEW.P")
def population_skewness(*numbers: Numbers) -> Node:
    moment, n = _moment(numbers, 0, 3)
    return moment / require(n > 2, n, CellError.DIV0)


@function("KURT")
def kurtosis(*numbers: Numbers) -> Node:
    moment, n = _moment(numbers, 1, 4)
    return (moment * n * (n + 1) / (n - 1) - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3))


def _mean_of(numbers: Sequence[Numbers], change: Callable[[Node], Node], if_none: CellError) -> Node:
    changed = total(after(x, where(counted, require(x > 0, change(x)), 0)) for x, counted in chain(*numbers))
    return changed / require(how_many(chain(*numbers)), how_many(chain(*numbers)), if_none)


@function("GEOMEAN")
def geometric_mean(*numbers: Numbers) -> Node:
    return exp(_mean_of(numbers, ln, CellError.NUM))


@function("HARMEAN")
def harmonic_mean(*numbers: Numbers) -> Node:
    return 1 / _mean_of(numbers, lambda x: 1 / x, CellError.NA)


@function("STANDARDIZE")
def standardise(x: Node, mean: Node, spread: Node) -> Node:
    return require(spread > 0, (x - mean) / spread)


def _with_text_and_booleans(context: Context, operand: Operand) -> Numbers:
    """As AVERAGEA reads cells: text is 0 and TRUE is 1."""
    if isinstance(operand, Scalar):
        return numbers_in(context, operand)
    if not isinstance(operand, Area):
        refuse("on anything but values and plain ranges")
    items = context.array(operand).items
    return [Item(where(item.holds(TEXT), 0, item.data), ~item.holds(BLANK)) for item in items]


@function("AVERAGEA")
def average_of_all(context: Context, *operands: Operand) -> Node:
    return average(*(_with_text_and_booleans(context, operand) for operand in operands))


@function("MINA")
def minimum_of_all(context: Context, *operands: Operand) -> Node:
    return minimum(*(_with_text_and_booleans(context, operand) for operand in operands))


@function("MAXA")
def maximum_of_all(context: Context, *operands: Operand) -> Node:
    return maximum(*(_with_text_and_booleans(context, operand) for operand in operands))


def _product(context: Context, *operands: Operand) -> Node:
    return sums.product(*(numbers_in(context, operand) for operand in operands))


SUBTOTALS: tuple[Callable[..., Node], ...] = (
    *(average_of, count, count_filled, maximum_of, minimum_of, _product),
    *(sample_deviation, population_deviation, sums.sum_of, sample_variance, population_variance),
)


def without_rows(
    context: Context, area: Operand, left_out: Container[tuple[str, int]], skips_subtotals: bool = True
) -> Operand:
    """The cells of an area that are neither subtotals nor in the rows that are left out."""
    if not isinstance(area, Area) or area.sheet[0] in (MOVING, GROWING):
        refuse("on anything but plain ranges")
    cells, items = context.cells, []
    for cell, item in zip(cells.block(area).cells(), cells.array(area).items):
        parts = walk(cells.resolver.tree(cell)) if cell in cells.book.formulas else ()
        is_subtotal = any(isinstance(part, Call) and part.name in ("SUBTOTAL", "AGGREGATE") for part in parts)
        if (cell.sheet, cell.row) not in left_out and not (is_subtotal and skips_subtotals):
            items.append(item)
    return area if len(items) == area.size else Array(items or [EMPTY], len(items) or 1, 1)


def _unfiltered(context: Context, area: Operand) -> Operand:
    return without_rows(context, area, context.cells.book.filtered_rows)


def _visible(context: Context, area: Operand) -> Operand:
    return without_rows(context, area, context.cells.book.hidden_rows)


@function("SUBTOTAL")
def subtotal(context: Context, which: Node, *operands: Operand) -> Node:
    """Passes over other subtotals and filtered rows and, from 101, over every hidden row."""
    code = int(known(which, "function number"))
    if not 1 <= code % 100 <= 11 or code // 100 not in (0, 1):
        return constant(CellError.VALUE).data
    kept = summaries(context, operands, _visible if code > 100 else _unfiltered, None)
    return SUBTOTALS[code % 100 - 1](context, *kept)
