"""Text."""

import re
from collections.abc import Callable
from functools import reduce
from operator import add, eq

from sheetevolve.errors import CellError
from sheetevolve.graph.nodes import ONE, Node, after, require
from sheetevolve.lowering.operands import Array
from sheetevolve.lowering.registry import function, known, refuse
from sheetevolve.lowering.scalar import BOOLEAN, EMPTY, Scalar, constant, map_texts, to_number


@function("CONCATENATE")
def concatenate(*parts: Scalar) -> Scalar:
    return reduce(lambda left, right: map_texts(add, left, right), parts, constant(""))


@function("CONCAT")
def concatenate_all(first: Array, *others: Array) -> Scalar:
    arrays = [array for array in (first, *others) if array is not None]
    return concatenate(*(x for array in arrays for x in (array.items if array.rest is EMPTY else array.every_item())))


def _recased(text: str, change: Callable[[str], str]) -> str:
    if any(letter in "ßµÿ" or ord(letter) > 255 for letter in text):
        refuse("on letters whose case depends on the language")
    return change(text)


@function("UPPER")
def upper(text: Scalar) -> Scalar:
    return map_texts(lambda x: _recased(x, str.upper), text)


@function("LOWER")
def lower(text: Scalar) -> Scalar:
    return map_texts(lambda x: _recased(x, str.lower), text)


@function("FIND")
def find(wanted: Scalar, text: Scalar, start: Node = ONE) -> Scalar:
    first = int(known(start, "start"))

    def place(part: str, whole: str) -> float | CellError:
        if any(ord(letter) > 0xFFFF for letter in whole):
            refuse("on characters that Excel counts twice")
        return float(whole.find(part, first - 1) + 1) or CellError.VALUE if first >= 1 else CellError.VALUE

    return map_texts(place, wanted, text)


@function("EXACT")
def exact(first: Scalar, second: Scalar) -> Scalar:
    return map_texts(eq, first, second)


@function("LEN")
def length(text: Scalar) -> Scalar:
    return map_texts(lambda x: len(x.encode("utf-16-le")) / 2, text)


@function("TRIM")
def trim(text: Scalar) -> Scalar:
    return map_texts(lambda x: re.sub(" +", " ", x.strip(" ")), text)


@function("MID")
def middle(text: Scalar, start: Node, count: Node) -> Scalar:
    first, size = known(start, "start"), known(count, "length")
    return map_texts(lambda x: x[int(first) - 1 :][: int(size)] if first >= 1 and size >= 0 else CellError.VALUE, text)


@function("LEFT")
def left(text: Scalar, count: Node = ONE) -> Scalar:
    return middle(text, ONE, count)


@function("RIGHT")
def right(text: Scalar, count: Node = ONE) -> Scalar:
    size = known(count, "length")
    return map_texts(lambda x: x[max(0, len(x) - int(size)) :] if size >= 0 else CellError.VALUE, text)


@function("VALUE")
def value_of(text: Scalar) -> Node:
    return after(text.data, require(~text.is_kind(BOOLEAN), to_number(text), CellError.VALUE))
