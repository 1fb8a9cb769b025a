"""Information."""

from sheetevolve.errors import CellError
from sheetevolve.graph.nodes import Node, after, error_code, failed, floor, node, require, where
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.operands import Operand, Window, broadcast
from sheetevolve.lowering.registry import Strict, doubting, function
from sheetevolve.lowering.scalar import BLANK, BOOLEAN, NUMBER, TEXT, Scalar, boolean, constant, number
from sheetevolve.workbook.address import Area


@function("ISNUMBER")
def is_number(value: Scalar) -> Scalar:
    return boolean(value.holds(NUMBER))


@function("ISTEXT")
def is_text(value: Scalar) -> Scalar:
    return boolean(value.holds(TEXT))


@function("ISNONTEXT")
def is_not_text(value: Scalar) -> Scalar:
    return boolean(~value.holds(TEXT))


@function("ISLOGICAL")
def is_boolean(value: Scalar) -> Scalar:
    return boolean(value.holds(BOOLEAN))


@function("ISBLANK")
def is_blank(value: Scalar) -> Scalar:
    return boolean(value.holds(BLANK))


@function("ISERROR")
def is_error(value: Scalar) -> Scalar:
    return boolean(failed(value.data))


@function("ISNA")
def is_not_available(value: Scalar) -> Scalar:
    return boolean(error_code(value.data).equals(CellError.NA.code))


@function("ISERR")
def is_other_error(value: Scalar) -> Scalar:
    return boolean(failed(value.data) & ~is_not_available(value).data)


@function("ISODD")
def is_odd(x: Strict) -> Scalar:
    return boolean(floor(abs(x)) - floor(abs(x) / 2) * 2)


@function("ISEVEN")
def is_even(x: Strict) -> Scalar:
    return boolean(~is_odd(x).data)


@function("ERROR.TYPE")
def error_type(value: Scalar) -> Node:
    code = require(failed(value.data), error_code(value.data), CellError.NA)
    return doubting(code > CellError.NA.code, code, "on one of the newer errors")


@function("N")
def as_number(context: Context, given: Operand) -> Operand:
    """Of a range, only the first cell is read."""
    value = context.array(given).items[0] if isinstance(given, Area | Window) else context.value(given)
    return broadcast(lambda x: number(where(x.is_kind(TEXT), after(x.data, node(0)), x.data)), [value])


@function("NA")
def not_available() -> Scalar:
    return constant(CellError.NA)
