"""Building arrays."""

from sheetevolve.graph.nodes import ONE, ZERO, Items, Node, failed, list_operation, node, total
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.operands import NOT_AVAILABLE, Array, Operand, check_size
from sheetevolve.lowering.registry import Flag, doubting, function, known, refuse
from sheetevolve.lowering.scalar import BLANK, NUMBER, Scalar, number, to_number


def _given(value: Scalar | None) -> Node:
    """An argument that is left out counts as 1, but a blank cell as 0; they look alike here."""
    if value is not None and value.kinds & BLANK:
        refuse("with an empty argument")
    return ONE if value is None else to_number(value)


@function("SEQUENCE")
def sequence(
    rows: Scalar, columns: Scalar | None = None, start: Scalar | None = None, step: Scalar | None = None
) -> Operand:
    height, width = (int(known(_given(size), "size")) for size in (rows, columns))
    if height < 1 or width < 1:
        refuse("with no rows or columns")
    first, gap = _given(start), _given(step)
    return Array.build(height, width, lambda i, j: number(first + gap * (i * width + j)))


@function("VSTACK")
def stack_down(first: Array, *others: Array) -> Array:
    if any(other is None for other in others):
        refuse("with an empty argument")
    arrays = first, *others
    height, width = sum(array.height for array in arrays), max(array.width for array in arrays)
    check_size(height * width)
    places = ((array, row, column) for array in arrays for row in range(array.height) for column in range(width))
    return Array([x.at(row, column) if column < x.width else NOT_AVAILABLE for x, row, column in places], height, width)


@function("HSTACK")
def stack_across(first: Array, *others: Array) -> Array:
    return stack_down(first.transposed, *(other and other.transposed for other in others)).transposed


@function("SORT")
def sort(array: Array, key: Node = ONE, order: Node = ONE, by_column: Flag = ZERO) -> Operand:
    """Stable, as Excel's is."""
    across = known(by_column, "direction")
    table = array.transposed if across else array
    column, sign = known(key, "key"), known(order, "order")
    if column not in range(1, table.width + 1) or sign not in (1, -1):
        refuse("with an empty or unusual key or order")
    result = sorted_by(table, table.column(int(column) - 1), sign)
    return result.transposed if across else result


def sorted_by(table: Array, key: Array, sign: float) -> Array:
    keys = key.every_item()
    if any(item.kinds != NUMBER for item in keys):
        refuse("on anything but numbers")
    check_size(len(keys) ** 2)
    values = [item.data * sign for item in keys]
    every = Items(values)
    places = Items(
        list_operation(Op.COUNT_BELOW, x, every) + total(x.equals(earlier) for earlier in values[:i])
        for i, x in enumerate(values)
    )
    any_failed = total(map(failed, values)) > 0
    rows = [doubting(any_failed, list_operation(Op.FIND, node(i), places), "on errors") for i in range(len(keys))]
    return Array.build(table.height, table.width, lambda i, j: table.pick(rows[i], node(j)))
