"""Information."""

from sheetevolve.errors import CellError
from sheetevolve.graph.nodes import Node, after, error_code, failed, floor, node, require, where
from sheetevolve.lowering.registry import Strict, doubting, function
from sheetevolve.lowering.scalar import BLANK, BOOLEAN, NUMBER, TEXT, Scalar, boolean, constant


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
def as_number(value: Scalar) -> Node:
    return where(value.is_kind(TEXT), after(value.data, node(0)), value.data)


@function("NA")
def not_available() -> Scalar:
    return constant(CellError.NA)
