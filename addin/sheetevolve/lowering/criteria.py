"""The criteria of COUNTIF and its kin, such as 5, ">=2", "a*" or "<>"&A1."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

from sheetevolve.errors import ERRORS, CellError
from sheetevolve.graph.arithmetic import fifteen_digits
from sheetevolve.graph.nodes import ONE, ZERO, Items, Node, error_code, failed, gather, node, where
from sheetevolve.lowering.matching import has_wildcards, wildcard_matcher
from sheetevolve.lowering.operands import Array, Criterion
from sheetevolve.lowering.scalar import (
    BLANK,
    BOOLEAN,
    NUMBER,
    TEXT,
    Scalar,
    boolean,
    by_text,
    compare,
    constant,
    filled,
    number,
    plain_number,
    read_number,
)
from sheetevolve.workbook.address import Position
from sheetevolve.workbook.values import Value

_OPERATOR = re.compile(r"<>|<=|>=|[<>=]|")
_WORDS: dict[str, Value] = {"TRUE": True, "FALSE": False, **{error.value: error for error in ERRORS}}


class Matches(NamedTuple):
    """Where a range meets a criterion: flags for its stored block, with 0 left out, and for the rest."""

    flags: dict[Position, Node]
    block: Position
    rest: Node

    def at(self, position: Position) -> Node:
        inside = position[0] < self.block[0] and position[1] < self.block[1]
        return self.flags.get(position, ZERO) if inside else self.rest


def matches(array: Array, criterion: Scalar | Criterion) -> Matches:
    def work() -> Matches:
        flags, meets = {}, _test_of(criterion)
        for item, positions in _candidates(array, criterion):
            if (flag := meets(item)).number != 0:
                flags.update(dict.fromkeys(positions, ONE if flag.number else flag))
        has_rest = array.block != array.shape
        return Matches(flags, array.block, _meets(array.rest, criterion) if has_rest else ZERO)

    return array.remember(("criterion", criterion.identity if isinstance(criterion, Scalar) else criterion), work)


class Limit(NamedTuple):
    """A criterion that limits a number by a constant, as ">=5" does."""

    operator: str
    number: float

    @classmethod
    def of(cls, criterion: Scalar | Criterion) -> "Limit | None":
        text = criterion.value if isinstance(criterion, Scalar) and criterion.constant else None
        operator, limit = _read(text) if isinstance(text, str) and text.startswith(("<", ">")) else ("", None)
        return cls(operator, limit) if isinstance(limit, float) and operator != "<>" else None

    def stretch_of(self, ordered: list[float]) -> tuple[int, int]:
        """Where in a sorted list it is met. Excel compares 15 digits."""
        find = bisect_left if self.operator in ("<", ">=") else bisect_right
        near = bisect_left(ordered, self.number - 1e-13 * abs(self.number))
        edge = find(
            ordered,
            fifteen_digits(self.number),
            near,
            bisect_right(ordered, self.number + 1e-13 * abs(self.number)),
            key=fifteen_digits,
        )
        return (0, edge) if "<" in self.operator else (edge, len(ordered))


def _test_of(criterion: Scalar | Criterion) -> Callable[[Scalar], Node]:
    """`_meets`, with a short cut for a constant number well clear of a constant limit, as in "<="&date."""
    text = criterion.value if isinstance(criterion, Scalar) and criterion.constant else None
    operator, limit = _read(text) if isinstance(text, str) else ("", None)
    if not isinstance(limit, float):
        return lambda item: _meets(item, criterion)
    below, above = (ONE if sign in operator else ZERO for sign in "<>")
    low, high = limit - 1e-13 * abs(limit), limit + 1e-13 * abs(limit)

    def meets(item: Scalar) -> Node:
        if item.kinds == NUMBER and (x := item.data.number) is not None and not low <= x <= high:
            return below if x < low else above
        return _meets(item, criterion)

    return meets


def _group_key(value: Value) -> object:
    """Equal for all values that one criterion of equality can match."""
    if isinstance(value, str):
        as_number = plain_number(value)
        return value.lower() if as_number is None else _group_key(as_number)
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _candidates(array: Array, criterion: Scalar | Criterion) -> Iterable[tuple[Scalar, list[Position]]]:
    """The distinct items worth testing. An index spares a thousand SUMIFs from reading a thousand rows each."""

    def index() -> dict[object, dict[object, tuple[Scalar, list[Position]]]]:
        groups: dict[object, dict[object, tuple[Scalar, list[Position]]]] = {}
        for place, item in enumerate(array.items):
            key, own = (_group_key(item.value), repr(item.value)) if item.constant else (..., place)
            groups.setdefault(key, {}).setdefault(own, (item, []))[1].append(divmod(place, array.block[1]))
        return groups

    groups = array.remember("groups", index)
    keys: Iterable[object] = groups
    if isinstance(criterion, Scalar) and criterion.constant:
        operator, wanted = (
            _read(criterion.value) if isinstance(criterion.value, str) else ("=", filled(criterion).value)
        )
        if operator == "=" and wanted is not None and not (isinstance(wanted, str) and has_wildcards(wanted)):
            keys = _group_key(wanted), ...
    return [entry for key in keys for entry in groups.get(key, {}).values()]


def _read(text: str) -> tuple[str, Value]:
    operator = _OPERATOR.findall(text)[0]
    rest = text[len(operator) :]
    if not rest:
        return operator, None
    as_number = read_number(rest)
    return operator or "=", as_number if isinstance(as_number, float) else _WORDS.get(rest.upper(), rest)


def _meets(item: Scalar, criterion: Scalar | Criterion) -> Node:
    if isinstance(criterion, Criterion):
        flag = _compares(item, criterion.operator or "=", number(criterion.limit), NUMBER)
        return where(failed(criterion.limit), _is_error(item, error_code(criterion.limit)), flag)
    criterion, flag = filled(criterion), ZERO
    if criterion.kinds & NUMBER:
        flag = _compares(item, "=", number(criterion.data), NUMBER)
    if criterion.kinds & BOOLEAN:
        flag = where(criterion.is_kind(BOOLEAN), _compares(item, "=", boolean(criterion.data), BOOLEAN), flag)
    if criterion.kinds & TEXT:
        by_criterion = Items(_meets_text(item, text) for text in criterion.texts)
        flag = where(criterion.is_kind(TEXT), gather(criterion.data, by_criterion), flag)
    if not criterion.data.safe:
        flag = where(failed(criterion.data), _is_error(item, error_code(criterion.data)), flag)
    return flag


def _is_error(item: Scalar, code: Node) -> Node:
    return ZERO if item.data.safe else error_code(item.data).equals(code)


def _meets_text(item: Scalar, text: str) -> Node:
    operator, wanted = _read(text)
    if isinstance(wanted, float | bool):
        return _compares(item, operator, constant(wanted), BOOLEAN if isinstance(wanted, bool) else NUMBER)
    if operator not in ("", "=", "<>"):
        return _compares(item, operator, constant(wanted), TEXT) if isinstance(wanted, str) else ZERO
    if isinstance(wanted, CellError):
        same = _is_error(item, node(wanted.code))
    elif wanted is None:
        same = item.holds(BLANK) | (ZERO if operator else where(item.holds(TEXT), by_text(item, "".__eq__, ZERO), 0))
    else:
        same = where(item.holds(TEXT), by_text(item, wildcard_matcher(wanted), ZERO), 0)
    return ~same if operator == "<>" else same


def _compares(item: Scalar, operator: str, limit: Scalar, kind: int) -> Node:
    """Only values of the limit's kind compare, but for = a number also matches text that spells it."""
    if operator == "<>":
        return where(item.holds(kind), compare("<>", item, limit), ONE)
    flag = where(item.holds(kind), compare(operator, item, limit), 0) if item.kinds & kind else ZERO
    if operator == "=" and kind == NUMBER and any(plain_number(text) is not None for text in item.texts):
        spelt = by_text(item, lambda text: CellError.VALUE if (x := plain_number(text)) is None else x, ZERO)
        flag = where(item.holds(TEXT) & ~failed(spelt), compare("=", number(spelt), limit), flag)
    return flag
