"""Dates.

Days are counted in years that start on 1 March, which puts the leap day last. Excel's calendar has a
29 February 1900, so arithmetic on earlier dates is left to recalculation.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

from sheetevolve.graph.intervals import within
from sheetevolve.graph.nodes import ONE, Node, floor, least, node, require, truncate, where
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.registry import Strict, doubting, function, known, refuse

_DAYS_BEFORE_1900 = 693_899
_DAYS_BEFORE_1904 = _DAYS_BEFORE_1900 + 1462
_MARCH_1900, _LAST_DAY = _DAYS_BEFORE_1900 + 61, _DAYS_BEFORE_1900 + 2_958_465
_SECOND = 1 / 86_400


class _Date(NamedTuple):
    year: Node
    month: Node
    day: Node


def _epoch(context: Context) -> int:
    return _DAYS_BEFORE_1904 if context.cells.book.dates_from_1904 else _DAYS_BEFORE_1900


def _start_of_year(year: Node) -> Node:
    return year * 365 + floor(year / 4) - floor(year / 100) + floor(year / 400)


def _day_count(year: Node, month: Node, day: Node | float) -> Node:
    """Since 1 March of the year 0. Months and days may run over."""
    months = year * 12 + month - 3
    year = floor(months / 12)
    return _start_of_year(year) + floor(((months - year * 12) * 153 + 2) / 5) + day - 1


def _read(context: Context, serial: Node) -> Node:
    """A cell's date as a day count."""
    days = floor(serial) + _epoch(context)
    days = doubting(serial - floor(serial) > 1 - _SECOND, days, "within a second of midnight")
    return require((serial >= 0) & (days <= _LAST_DAY), days)


def _written(context: Context, days: Node, *via: Node) -> Node:
    """A day count as a cell holds it. `via` are the days that it was counted from."""
    serial = days - _epoch(context)
    unsure = reduce(or_, ((day < _MARCH_1900) | (day > _LAST_DAY) for day in (days, *via)))
    return doubting(unsure, require(serial >= 0, serial), "on a date before March 1900 or after 9999")


def _split(days: Node) -> _Date:
    year = floor((days + 2) / 365.2425)
    year -= days < _start_of_year(year)
    into_year = days - _start_of_year(year)
    month = floor((into_year * 5 + 2) / 153)
    next_year = month > 9
    found = year + next_year, month + 3 - next_year * 12, into_year - floor((month * 153 + 2) / 5) + 1
    # A blank cell is 0 January 1900.
    serial = days - _DAYS_BEFORE_1900
    early = node(1900), 1 + (serial > 31), serial - (serial > 31) * 31
    return _Date(*(where(days < _MARCH_1900, *parts) for parts in zip(early, found)))


@function("DATE")
def date_of(context: Context, year: Node, month: Node, day: Node) -> Node:
    year = require(within(floor(year), 0, 9999), floor(year))
    year = where(year < 1900, year + 1900, year)
    first = _day_count(year, floor(month), 1)
    unusual = reduce(or_, ((abs(x) > 32_766) | ((x < 0) & (floor(x) < x)) for x in (month, day)))
    return doubting(unusual, _written(context, first + floor(day) - 1, first), "on unusual arguments")


@function("YEAR")
def year_of(context: Context, serial: Node) -> Node:
    return _split(_read(context, serial)).year


@function("MONTH")
def month_of(context: Context, serial: Node) -> Node:
    return _split(_read(context, serial)).month


@function("DAY")
def day_of(context: Context, serial: Node) -> Node:
    return _split(_read(context, serial)).day


@function("WEEKDAY")
def weekday(context: Context, serial: Node, style: Node = ONE) -> Node:
    code = known(style, "numbering")
    if code not in (1, 2, 3, *range(11, 18)):
        refuse("with an unknown numbering")
    first = {1: 6, 2: 0, 3: 0}.get(int(code), code - 11)  # from Monday
    days = _read(context, serial) + (2 - first)
    return days - floor(days / 7) * 7 + (code != 3)


@function("EDATE")
def months_later(context: Context, serial: Strict, months: Strict) -> Node:
    year, month, day = _split(start := _read(context, serial))
    month += truncate(months)
    return _written(context, least(_day_count(year, month, day), _day_count(year, month + 1, 0)), start)


@function("EOMONTH")
def end_of_month(context: Context, serial: Strict, months: Strict) -> Node:
    year, month, _ = _split(start := _read(context, serial))
    return _written(context, _day_count(year, month + truncate(months) + 1, 0), start)


@function("DAYS")
def days_between(context: Context, end: Node, start: Node) -> Node:
    return _read(context, end) - _read(context, start)
