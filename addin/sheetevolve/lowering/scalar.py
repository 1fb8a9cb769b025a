"""One cell's worth of value for each candidate: blank, number, boolean, text or error.

The kind is a node of its own, which nearly always folds to a constant, so plain arithmetic pays
nothing for the other kinds. Text is an index into the texts that the value can be.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from sheetevolve.errors import ERRORS, CellError
from sheetevolve.graph.intervals import interval, is_whole
from sheetevolve.graph.nodes import (
    ONE,
    ZERO,
    Items,
    Node,
    after,
    error,
    failed,
    floor,
    gather,
    make,
    marked,
    node,
    where,
)
from sheetevolve.graph.primitives import Op
from sheetevolve.workbook.date_systems import day_zero
from sheetevolve.workbook.values import Value

# Bits, in the order that Excel sorts unlike kinds. An error is NaN in `data`, whatever the kind.
NUMBER, TEXT, BOOLEAN, BLANK = 1, 2, 4, 8

_KIND_NODES = {kind: node(kind) for kind in (NUMBER, TEXT, BOOLEAN, BLANK)}
_PLAIN_NUMBER = re.compile(r" *([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) *(%?) *", re.ASCII)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_WORDS = "|".join(month[:length] for month in _MONTHS for length in range(len(month), 2, -1))
_DATE_WORD = re.compile(rf"{_MONTH_WORDS}|(?<=\d) ?[ap]m?\b", re.I)
_ISO_DATE = re.compile(r" *(?:19[1-9]|[2-9]\d\d)\d-\d\d-\d\d *", re.ASCII)
_NO_NUMBER = re.compile(r'[^\W\d]|["*?<>=#&!]|[-+] *[-+]')
_MOST_TEXTS = 10_000
_MOST_NUMBERS_SPELT = 400

DATES_FROM_1904 = ContextVar("dates_from_1904", default=False)
"""Of the formula in hand. Any operator or function may read a date out of text, so this is not passed to each."""


class Unsupported(Exception):
    """The mirror cannot be sure of matching Excel here. The text completes "the cell ..."."""


class Scalar(NamedTuple):
    data: Node
    kind: Node
    kinds: int
    """Every kind that it can be."""
    texts: tuple[str, ...] = ()

    def is_kind(self, kinds: int) -> Node:
        """1 or 0, whether or not the value is an error."""
        wanted = self.kinds & kinds
        if wanted in (0, self.kinds):
            return ONE if wanted else ZERO
        flag = ZERO
        for kind in _KIND_NODES:
            if wanted & kind:
                flag |= self.kind.equals(kind)
        return flag

    def holds(self, kinds: int) -> Node:
        """1 where it is of these kinds and no error. Never an error itself."""
        return where(failed(self.data), 0, self.is_kind(kinds)) if self.kinds & kinds else ZERO

    @property
    def constant(self) -> bool:
        return self.data.constant and (self.kind.constant or not self.data.safe)

    @property
    def fixed(self) -> bool:
        """Whether it is a constant, or a column of them."""
        return self.data.fixed and (self.kind.fixed or self.constant)

    @property
    def rows(self) -> int:
        """0 unless it stands for a column: see columns.py."""
        return self.data.rows or self.kind.rows

    @property
    def value(self) -> Value:
        """Of a constant."""
        code = self.data.code.value if self.data.code is not None else 0.0
        return self.decode(self.data.value, self.kind.value, code)

    @property
    def identity(self) -> Hashable:
        """Equal only for scalars that are sure to have the same value."""
        return (self.kind.value, self.value) if self.constant else self

    def decode(self, data: float, kind: float, code: float) -> Value:
        if math.isnan(data):
            return ERRORS[int(code) - 1]
        if kind == TEXT:
            return self.texts[int(data)]
        return float(data) if kind == NUMBER else bool(data) if kind == BOOLEAN else None


def number(data: Node) -> Scalar:
    return Scalar(data, ONE, NUMBER)


def boolean(flag: Node) -> Scalar:
    return Scalar(flag, _KIND_NODES[BOOLEAN], BOOLEAN)


EMPTY = Scalar(ZERO, _KIND_NODES[BLANK], BLANK)


def constant(value: Value) -> Scalar:
    match value:
        case None:
            return EMPTY
        case bool():
            return boolean(ONE if value else ZERO)
        case str():
            return Scalar(ZERO, _KIND_NODES[TEXT], TEXT, (value,))
        case CellError():
            return number(error(value))
    return number(node(value))


def filled(value: Scalar) -> Scalar:
    """As a formula's result: a blank becomes 0."""
    if not value.kinds & BLANK:
        return value
    kinds = value.kinds & ~BLANK | NUMBER
    kind = ONE if kinds == NUMBER else where(value.is_kind(BLANK), NUMBER, value.kind)
    return Scalar(value.data, kind, kinds, value.texts)


def on_common_texts(options: Sequence[Scalar]) -> tuple[list[Node], tuple[str, ...], int]:
    """Each option's data with its texts numbered in one shared list; that list; and all their kinds."""
    places: dict[str, int] = {}
    data, kinds = [], 0
    for option in options:
        moved = [places.setdefault(text, len(places)) for text in option.texts]
        if moved == list(range(len(moved))):
            data.append(option.data)
        else:
            data.append(where(option.is_kind(TEXT), gather(option.data, Items(moved)), option.data))
        if option.data.safe or not option.data.constant:
            kinds |= option.kinds
    return data, tuple(places), kinds or NUMBER


def select(condition: Node, chosen: Scalar, otherwise: Scalar) -> Scalar:
    if condition.constant:
        return number(condition) if not condition.safe else chosen if condition.value else otherwise
    data, texts, kinds = on_common_texts((chosen, otherwise))
    kind = _KIND_NODES[kinds] if kinds in _KIND_NODES else where(condition, chosen.kind, otherwise.kind)
    return Scalar(where(condition, *data), kind, kinds, texts)


class Options:
    """Values to pick from by an evolving position. Built once, however many formulas pick."""

    def __init__(self, options: Sequence[Scalar]) -> None:
        data, self._texts, self._kinds = on_common_texts(options)
        self._data = Items(data)
        self._kind = None if self._kinds in _KIND_NODES else Items(option.kind for option in options)

    def pick(self, position: Node) -> Scalar:
        kind = _KIND_NODES[self._kinds] if self._kind is None else gather(position, self._kind)
        return Scalar(gather(position, self._data), kind, self._kinds, self._texts)


def by_text(value: Scalar, result: Callable[[str], float | CellError], otherwise: Node) -> Node:
    """`result` of the text where the value is text, else `otherwise`."""
    if not value.kinds & TEXT:
        return otherwise
    table = Items(error(x) if isinstance(x := result(text), CellError) else x for text in value.texts)
    return where(after(value.data, value.is_kind(TEXT)), gather(value.data, table), otherwise)


def plain_number(text: str) -> float | None:
    match = _PLAIN_NUMBER.fullmatch(text)
    return float(match[1]) / (100 if match[2] else 1) if match else None


def read_number(text: str) -> float | CellError:
    """Excel also reads dates, times and amounts out of text, by rules that depend on the country."""
    if (plain := plain_number(text)) is not None:
        return plain
    with suppress(ValueError):
        if _ISO_DATE.fullmatch(text):
            if text.startswith(" "):  # Excel forgives a leading space before a number, but not a date
                return CellError.VALUE
            return float((date.fromisoformat(text.strip()) - day_zero(DATES_FROM_1904.get())).days)
    if any(map(str.isdigit, text)) and not _NO_NUMBER.search(_DATE_WORD.sub("0", text)):
        raise Unsupported(f'reads the text "{text}" as a number')
    return CellError.VALUE


def to_number(value: Scalar) -> Node:
    return by_text(value, read_number, value.data) if value.kinds & TEXT else value.data


def to_condition(value: Scalar) -> Node:
    """Not 0 for true."""
    truths: dict[str, float] = {"true": 1.0, "false": 0.0}
    return by_text(value, lambda text: truths.get(text.lower(), CellError.VALUE), value.data)


def number_as_text(x: float) -> str:
    if x and not 1e-9 <= abs(x) < 1e15:
        raise Unsupported("turns a very large or small number into text")
    decimals = 14 - math.floor(math.log10(abs(x))) if x else 1
    return f"{x + 0.0:.{max(decimals, 1)}f}".rstrip("0").rstrip(".") if decimals else f"{x:.0f}"


def _spelt(x: Node) -> Scalar:
    if x.number is not None:
        return constant(number_as_text(x.value))
    low, high = interval(x)
    if not 0 <= high - low <= _MOST_NUMBERS_SPELT or not is_whole(x):
        raise Unsupported("turns an evolving number into text")
    texts = tuple(map(number_as_text, range(math.ceil(low), math.floor(high) + 1)))
    place = x - math.ceil(low)
    return Scalar(marked((floor(x) < x) | (x < low) | (x > high), place), _KIND_NODES[TEXT], TEXT, texts)


def to_text(value: Scalar) -> Scalar:
    """Text is looked up, never built, so a number must be constant or one of a few whole numbers."""
    if value.kinds == TEXT or (value.data.constant and not value.data.safe):
        return value
    result = constant("")
    if value.kinds & NUMBER:
        result = select(value.is_kind(NUMBER), _spelt(value.data), result)
    words = select(value.data, constant("TRUE"), constant("FALSE"))
    only_text = Scalar(value.data, _KIND_NODES[TEXT], TEXT, value.texts)
    result = select(value.is_kind(TEXT), only_text, select(value.is_kind(BOOLEAN), words, result))
    return result._replace(data=after(value.data, result.data))


def map_texts(function: Callable[..., Value], *values: Scalar) -> Scalar:
    """A Python function of texts, tabulated over every combination that they can take."""
    position = ZERO
    combinations: list[tuple[str, ...]] = [()]
    for value in map(to_text, values):
        texts = value.texts or ("",)
        if len(combinations) * len(texts) > _MOST_TEXTS:
            raise Unsupported("can make too many different texts")
        position = position * len(texts) + value.data
        combinations = [(*earlier, text) for earlier in combinations for text in texts]
    return Options([constant(function(*texts)) for texts in combinations]).pick(position)


@lru_cache(maxsize=65_536)
def sort_key(text: str) -> tuple[list[tuple[int, str]], str]:
    """Excel's order for text: no case, accents second, hyphens last, signs before digits before letters."""
    lowered = text.lower()
    bare = (x for x in unicodedata.normalize("NFD", lowered) if not unicodedata.combining(x) and x not in "-'")
    return [(2 if x.isalpha() else int(x.isdigit()), x) for x in bare], lowered


def ranks(texts: Iterable[str]) -> dict[str, float]:
    """Numbers in the order of the texts, equal for texts that differ only in case."""
    texts = set(texts)
    order = {text: float(i) for i, text in enumerate(sorted({text.lower() for text in texts}, key=sort_key))}
    return {text: order[text.lower()] for text in texts}


def compare(operator: str, left: Scalar, right: Scalar) -> Node:
    """Excel's = <> < <= > >=: numbers, then text, then booleans. A blank takes the other side's kind."""
    op = Op.EQUAL if operator in ("=", "<>") else Op.LESS
    if op is Op.EQUAL and left.kinds == right.kinds == TEXT and left.data.number == right.data.number == 0:
        return ONE if (left.texts[0].lower() == right.texts[0].lower()) == (operator == "=") else ZERO
    a, b, kind_a, kind_b = left.data, right.data, ONE, ONE
    if (left.kinds | right.kinds) & (TEXT | BOOLEAN):
        rank = ranks(("", *left.texts, *right.texts))  # "" is first, so it ranks 0 as a blank does
        a, b = by_text(left, rank.__getitem__, a), by_text(right, rank.__getitem__, b)
        kind_a = where(left.is_kind(BLANK), right.kind, left.kind)
        kind_b = where(right.is_kind(BLANK), kind_a, right.kind)
    if operator in (">", "<="):
        verdict = after(a, make(op, b, a)) if not (a.safe or b.safe) else make(op, b, a)
        kind_a, kind_b = kind_b, kind_a
    else:
        verdict = make(op, a, b)
    if (alike := kind_a.equals(kind_b)).number != 1:
        verdict = after(verdict, where(alike, verdict, kind_a < kind_b if op is Op.LESS else ZERO))
    return ~verdict if operator in ("<>", "<=", ">=") else verdict
