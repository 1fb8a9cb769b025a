"""Dates.

Days are counted in years that start on 1 March, which puts the leap day last. Excel's calendar has a
29 February 1900, so arithmetic on earlier dates is left to recalculation.
"""

import math
from functools import reduce
from operator import or_
from typing import NamedTuple

from sheetevolve.errors import CellError
from sheetevolve.graph.intervals import interval, is_whole, within
from sheetevolve.graph.nodes import (
    ONE,
    ZERO,
    Items,
    Node,
    error,
    floor,
    greatest,
    least,
    list_operation,
    node,
    require,
    truncate,
    where,
)
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.operands import Array
from sheetevolve.lowering.registry import Strict, doubting, function, known, refuse
from sheetevolve.lowering.scalar import BLANK, NUMBER
from sheetevolve.workbook.date_systems import DAYS_TO_1904

_DAYS_BEFORE_1900 = 693_899
_DAYS_BEFORE_1904 = _DAYS_BEFORE_1900 + DAYS_TO_1904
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


def day_count_of(context: Context, serial: Node) -> Node:
    """A cell's date as a day count."""
    days = floor(serial) + _epoch(context)
    if not is_whole(serial):
        days = doubting(serial - floor(serial) > 1 - _SECOND, days, "within a second of midnight")
    return require(within(serial, 0, math.inf) & within(days, -math.inf, _LAST_DAY), days)


def _is_outside(x: Node, low: float, high: float) -> Node:
    least_value, most = interval(x)
    return ZERO if low <= least_value <= most <= high else (x < low) | (x > high)


def _written(context: Context, days: Node, *via: Node) -> Node:
    """A day count as a cell holds it. `via` are the days that it was counted from."""
    serial = days - _epoch(context)
    unsure = reduce(or_, (_is_outside(day, _MARCH_1900, _LAST_DAY) for day in (days, *via)))
    return doubting(unsure, require(within(serial, 0, math.inf), serial), "on a date before March 1900 or after 9999")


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
    return _split(day_count_of(context, serial)).year


@function("MONTH")
def month_of(context: Context, serial: Node) -> Node:
    return _split(day_count_of(context, serial)).month


@function("DAY")
def day_of(context: Context, serial: Node) -> Node:
    return _split(day_count_of(context, serial)).day


@function("WEEKDAY")
def weekday(context: Context, serial: Node, style: Node = ONE) -> Node:
    code = known(style, "numbering")
    if code not in (1, 2, 3, *range(11, 18)):
        refuse("with an unknown numbering")
    first = {1: 6, 2: 0, 3: 0}.get(int(code), code - 11)  # from Monday
    days = day_count_of(context, serial) + (2 - first)
    return days - floor(days / 7) * 7 + (code != 3)


@function("EDATE")
def months_later(context: Context, serial: Strict, months: Strict) -> Node:
    year, month, day = _split(start := day_count_of(context, serial))
    month += truncate(months)
    return _written(context, least(_day_count(year, month, day), _day_count(year, month + 1, 0)), start)


@function("EOMONTH")
def end_of_month(context: Context, serial: Strict, months: Strict) -> Node:
    year, month, _ = _split(start := day_count_of(context, serial))
    return _written(context, _day_count(year, month + truncate(months) + 1, 0), start)


@function("DAYS")
def days_between(context: Context, end: Node, start: Node) -> Node:
    return day_count_of(context, end) - day_count_of(context, start)


def _weekdays_until(days: Node) -> Node:
    """How many Mondays to Fridays there have been, that day included."""
    weeks = floor((days + 2) / 7)
    return weeks * 5 + least(days + 3 - weeks * 7, 5)


def _holidays(context: Context, given: Array | None) -> list[float]:
    """Each one's number among the weekdays, in order."""
    items = [item for item in given.items if item.kinds != BLANK] if given else []
    if not all(item.kinds == NUMBER and item.data.number is not None for item in items):
        refuse("with holidays that evolve, or are no dates")
    days = [day_count_of(context, item.data) for item in items]
    if not all(day.safe for day in days):
        refuse("with holidays that are no dates")
    return sorted({_weekdays_until(day).value for day in days if (day.value + 2) % 7 < 5})


def _how_many_up_to(x: Node, ordered: list[float]) -> Node:
    return list_operation(Op.BISECT, x, Items(ordered)) + 1 if ordered else ZERO


def _working_days_until(days: Node, holidays: list[float]) -> Node:
    return (weekdays := _weekdays_until(days)) - _how_many_up_to(weekdays, holidays)


@function("NETWORKDAYS")
def working_days(context: Context, start: Strict, end: Strict, days_off: Array | None = None) -> Node:
    holidays, first, last = _holidays(context, days_off), day_count_of(context, start), day_count_of(context, end)
    count = _working_days_until(greatest(first, last), holidays) - _working_days_until(least(first, last) - 1, holidays)
    return where(last < first, -count, count)


@function("WORKDAY")
def working_day(context: Context, start: Strict, days: Strict, days_off: Array | None = None) -> Node:
    holidays, first = _holidays(context, days_off), day_count_of(context, start)
    if not is_whole(days):
        days = doubting((days < 0) & (floor(days) < days), floor(days), "with a fraction of a day")
    back = days < 0
    wanted = _working_days_until(first - back, holidays) + days + back
    # Each holiday that has fewer working days before it pushes the day on by one weekday.
    weekday = wanted + _how_many_up_to(wanted - 0.5, [x - i for i, x in enumerate(holidays, 1)]) - 1
    found = where(days, weekday + floor(weekday / 5) * 2 - 2, first)
    if not found.fixed:  # through all these roundings, the interval would grow along a chain of tasks
        (low, high), (fewest, most), detours = interval(first), interval(days), 3 * len(holidays) + 3
        found.interval = low + min(0.0, 1.4 * fewest - detours), high + max(0.0, 1.4 * most + detours)
    return _written(context, found, first)


def _ends_february(days: Node) -> Node:
    return days.equals(_start_of_year(_split(days).year) - 1)


def days_of_360(first: Node, last: Node, is_european: bool) -> Node:
    """Between two day counts, as if each month had 30 days."""
    start, end = _split(first), _split(last)
    if is_european:
        days = least(end.day, 30) - least(start.day, 30)
    else:
        is_month_end = _ends_february(first)
        end_day = where(
            is_month_end, where(_ends_february(last), 30, end.day), where(start.day > 29, least(end.day, 30), end.day)
        )
        days = end_day - where(is_month_end, 30, least(start.day, 30))
    return (end.year - start.year) * 360 + (end.month - start.month) * 30 + days


def _actual_year(first: Node, last: Node) -> Node:
    """Within a year, 366 days if a leap day is involved; else the mean of the years touched."""
    start, end = _split(first), _split(last)
    years = end.year - start.year + 1
    mean = (_day_count(end.year + 1, ONE, 1) - _day_count(start.year, ONE, 1)) / years

    def holds_leap_day(year: Node) -> Node:
        last_of_february = _start_of_year(year) - 1
        return (
            (last_of_february - _start_of_year(year - 1) > 364)
            & (first <= last_of_february)
            & (last_of_february <= last)
        )

    is_short = years.equals(2) & (end.month * 32 + end.day <= start.month * 32 + start.day)
    return where(is_short, 365 + (holds_leap_day(start.year) | holds_leap_day(end.year)), mean)


@function("YEARFRAC")
def year_fraction(context: Context, start: Strict, end: Strict, basis: Strict = ZERO) -> Node:
    code, ends = int(known(basis, "basis")), (day_count_of(context, start), day_count_of(context, end))
    first, last = doubting(least(*ends) < _MARCH_1900, least(*ends), "on a date before March 1900"), greatest(*ends)
    if code not in range(5) or basis.value < 0:
        return error(CellError.NUM)
    if code in (0, 4):
        return days_of_360(first, last, is_european=code == 4) / 360
    return (last - first) / (_actual_year(first, last) if code == 1 else 360 if code == 2 else 365)
