"""References."""

import math
from typing import cast

from sheetevolve.errors import CellError
from sheetevolve.formula.parser import FormulaError, parse
from sheetevolve.formula.syntax import Expression, Literal, Name, Reference, TableReference
from sheetevolve.graph.intervals import interval, within
from sheetevolve.graph.nodes import ONE, ZERO, Node, after, floor, least, node, require, truncate, where
from sheetevolve.lowering.context import Context, pick, shifted
from sheetevolve.lowering.functions.logic import branch, deciding_value
from sheetevolve.lowering.operands import GROWING, Areas, Array, Choice, Operand, Window, broadcast, is_moving, narrowed
from sheetevolve.lowering.registry import Place, Table, doubting, function, known, refuse
from sheetevolve.lowering.scalar import BLANK, Scalar, constant, number, to_number
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Area

_WORTH_SHARING = 32


def settle(window: Window) -> Operand:
    """A plain area if nothing about the window evolves; else the window, with its frame drawn tight."""
    _, top, left, height, width, roams = window
    for part in (top, left, height, width):
        if part.constant and not part.safe:
            return number(part)
    frame = window.frame
    rows = _reach(top, height, frame.top, frame.bottom)
    columns = _reach(left, width, frame.left, frame.right)
    frame = Area(frame.sheet, rows[0], columns[0], rows[1], columns[1])
    if top.constant and left.constant and height.constant and width.constant:
        return frame
    return Window(
        frame,
        after(height, after(width, top)) if not (height.safe and width.safe) else top,
        left,
        height,
        width,
        roams,
    )


def _reach(start: Node, size: Node, first: int, last: int) -> tuple[int, int]:
    (low, high), longest = interval(start), interval(size)[1]
    if low > high or longest == -math.inf:
        return first, first
    begin = int(min(max(low, first), last))
    return begin, int(max(min(high + longest - 1, last), begin))


def size_of(context: Context, table: Operand) -> tuple[Node, Node]:
    if isinstance(table, Area) and table.sheet.startswith(GROWING):
        refuse("on a range that grows")
    if isinstance(table, Window):
        return after(table.top, table.height), after(table.left, table.width)
    if isinstance(table, Scalar):
        return after(table.data, ONE), after(table.data, ONE)
    shaped = table if isinstance(table, Area) else context.array(table)
    return (shaped.size if isinstance(shaped, Array) else None) or (node(shaped.height), node(shaped.width))


def shape_of(context: Context, table: Operand) -> tuple[Node, Node]:
    """As `size_of`, but constant where only the place evolves."""
    return (table.height, table.width) if isinstance(table, Window) else size_of(context, table)


def part_of(context: Context, table: Operand, row: Node | None, column: Node | None) -> Operand:
    """At whole positions from 0 that lie inside the table; None takes every row or column."""
    if isinstance(table, Area | Window):
        frame, top, left, height, width, roams = Window.over(table) if isinstance(table, Area) else table
        top, height = (top, height) if row is None else (_moved(top, row), ONE)
        left, width = (left, width) if column is None else (_moved(left, column), ONE)
        return settle(Window(frame, top, left, height, width, roams))
    array = context.array(table)
    if row is not None and column is not None and not (array.size and array.block != array.shape):
        return array.pick(row, column)
    if array.size:
        refuse("on an array whose size evolves")
    if row is not None:
        return Array.build(1, array.width, lambda _, i: array.pick(row, node(i)))
    return array if column is None else Array.build(array.height, 1, lambda i, _: array.pick(node(i), column))


def _moved(start: Node, by: Node) -> Node:
    return shifted(by, int(start.value)) if start.number is not None else start + by


def _checked_index(index: Node, size: Node) -> Node:
    index = floor(index)
    inside = within(index, -math.inf, size.value) if size.number is not None else index <= size
    return require(within(index, 0, math.inf), require(inside, index, CellError.REF), CellError.VALUE)


@function("INDEX")
def index(context: Context, table: Table, row: Place, column: Place | None = None, area: Node = ONE) -> Operand:
    """Row or column 0 means all of them."""
    areas = table.areas if isinstance(table, Areas) else (table,)
    which = int(known(area, "area number"))
    if not 1 <= which <= len(areas):
        return constant(CellError.REF if which > 0 else CellError.VALUE)
    table = narrowed(areas[which - 1])
    height, width = shape_of(context, table)
    if column is None:
        if height.number == 1:
            row, column = ONE, row
        elif width.number == 1 or isinstance(table, Array):
            column = ONE if width.number == 1 else ZERO
        elif isinstance(table, Area):
            return number(after(row, constant(CellError.REF).data))
        else:
            refuse("with one index into a range whose shape evolves")
    row, column = _checked_index(row, height), _checked_index(column, width)
    if not isinstance(table, Area | Window):
        whole = [i.number == 0 for i in (row, column)]
        row, column = _first_if_zero(row, height), _first_if_zero(column, width)
        return part_of(context, table, None if whole[0] else row - 1, None if whole[1] else column - 1)
    frame, top, left, height, width, roams = Window.over(table) if isinstance(table, Area) else table
    (top, height), (left, width) = _indexed(top, height, row), _indexed(left, width, column)
    return settle(Window(frame, top, left, height, width, roams))


def _first_if_zero(index: Node, size: Node) -> Node:
    if index.constant or interval(index)[0] >= 1:
        return index
    return after(index, ONE) if size.number == 1 else doubting(~index, index, "for a whole row of an array")


def _indexed(start: Node, size: Node, index: Node) -> tuple[Node, Node]:
    if interval(index)[0] >= 1:
        return _moved(start, shifted(index, -1)), ONE
    return _moved(start, where(index, index - 1, 0)), ONE if size.number == 1 else where(index, 1, size)


@function("OFFSET")
def offset(
    context: Context,
    base: Table,
    rows: Node,
    columns: Node,
    height: Scalar | None = None,
    width: Scalar | None = None,
) -> Operand:
    if not isinstance(base, Area | Window):
        return number(after(context.single(base).data, constant(CellError.VALUE).data))
    # Equal calls give one window, so that its items are built once.
    key = "OFFSET", base, *(x and x.identity for x in (number(rows), number(columns), height, width))
    if key not in context.cells.memo:
        origin = Window.over(base) if isinstance(base, Area) else base
        moved = _moved_window(origin, rows, columns, height, width)
        if isinstance(moved, Window) and moved.frame.height > _WORTH_SHARING:
            moved = moved._replace(frame=context.cells.shared_frame(moved.frame))
        context.cells.memo[key] = moved
    return cast(Operand, context.cells.memo[key])


def _moved_window(origin: Window, rows: Node, columns: Node, height: Scalar | None, width: Scalar | None) -> Operand:
    top, tall = _offset(origin.top, rows, origin.height, height, LAST_ROW)
    left, wide = _offset(origin.left, columns, origin.width, width, LAST_COLUMN)
    return settle(Window(Area(origin.frame.sheet, 1, 1, LAST_ROW, LAST_COLUMN), top, left, tall, wide, roams=True))


def _whole(x: Node) -> Node:
    return floor(x) if interval(x)[0] >= 0 else -floor(-x) if interval(x)[1] <= 0 else truncate(x)


def _offset(start: Node, by: Node, size: Node, new_size: Scalar | None, last: int) -> tuple[Node, Node]:
    start = _moved(start, _whole(by))
    if new_size is not None and new_size.kinds != BLANK:
        asked = to_number(new_size)
        size = _whole(asked)
        if interval(size)[0] < 1:  # a negative size reaches back from the start
            start = require(size, start + least(size + 1, 0) if interval(size)[0] < 0 else start, CellError.REF)
            start, size = doubting((abs(asked) > 0) & ~size, start, "with a size below 1"), abs(size)
    on_sheet = within(start, 1, math.inf) & within(start + size, -math.inf, last + 1)
    return require(on_sheet, start, CellError.REF), size


@function("INDIRECT")
def indirect(context: Context, text: Scalar, a1_style: Node = ONE) -> Operand:
    if not text.constant:
        refuse("with evolving text")
    if not known(a1_style, "style"):
        refuse("in R1C1 style")
    if isinstance(text.value, CellError):
        return text
    try:
        target = parse(str(text.value), context.home)
    except FormulaError:
        return constant(CellError.REF)
    found = context.operand(target) if isinstance(target, Reference | Name | TableReference) else None
    return found if isinstance(found, Area) else constant(CellError.REF)


@function("CHOOSE")
def choose(context: Context, which: Expression, *options: Expression) -> Operand:
    def position(item: Scalar) -> Node:
        whole = floor(to_number(item))
        return require(within(whole, 1, len(options)), whole - 1, CellError.VALUE)

    value = deciding_value(context, which)
    if isinstance(value, Array):
        arrays = [context.with_arrays().value(branch(context, option)) for option in options]
        return broadcast(lambda item, *items: pick(position(item), items), [value, *arrays])
    chosen = position(value)
    if chosen.constant:
        return branch(context, options[int(chosen.value)]) if chosen.safe else number(chosen)
    operands = tuple(branch(context, option) for option in options)
    scalars = [operand for operand in operands if isinstance(operand, Scalar)]
    return pick(chosen, scalars) if len(scalars) == len(operands) else Choice(chosen, operands)


def _numbering(context: Context, expression: Expression, across: bool) -> Operand:
    if expression == Literal(None):
        area = context.cells.book.formulas[context.home].area
        target: Operand = area or context.home.area
    else:
        target = context.operand(expression)
        target = narrowed(target) if context.arrays else target
    if isinstance(target, Scalar) and target.constant and not target.data.safe:
        return target
    if not isinstance(target, Area | Window):
        refuse("on something that is not one reference")
    shape_of(context, target)  # refuses a range that grows
    window = Window.over(target) if isinstance(target, Area) else target
    first, size = (window.left, window.width) if across else (window.top, window.height)
    if not across and (expression == Literal(None) or is_moving(window.frame)):
        first += context.cells.rows_moved(context.home.sheet)
    first = after(window.top, after(window.left, first))
    count = int(known(size, "size")) if context.arrays else 1
    numbers = Array.build(count, 1, lambda i, _: number(first + i))
    return numbers.items[0] if count == 1 else numbers.transposed if across else numbers


_LEFT_OUT = Literal(None)


@function("ROW")
def row_number(context: Context, target: Expression = _LEFT_OUT) -> Operand:
    return _numbering(context, target, across=False)


@function("COLUMN")
def column_number(context: Context, target: Expression = _LEFT_OUT) -> Operand:
    return _numbering(context, target, across=True)


@function("ROWS")
def row_count(context: Context, table: Table) -> Node:
    return size_of(context, table)[0]


@function("COLUMNS")
def column_count(context: Context, table: Table) -> Node:
    return size_of(context, table)[1]


@function("SINGLE")
def single(context: Context, operand: Table) -> Operand:
    """How files spell @."""
    return context.single(operand)


@function("ANCHORARRAY")
def spill(context: Context, anchor: Table) -> Operand:
    """How files spell A1#."""
    area = context.cells.spill_of(anchor.first) if isinstance(anchor, Area) and anchor.size == 1 else None
    return area or constant(CellError.REF)
