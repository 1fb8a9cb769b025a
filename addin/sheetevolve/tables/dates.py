"""Dates that were stored as text, as they are in a CSV file."""

import calendar
import re
from collections.abc import Iterable
from datetime import date

from sheetevolve.errors import UserError

_MONTHS = {
    spelling: number
    for number, name in enumerate(
        "january february march april may june july august september october november december".split(),  # noqa: SIM905
        1,
    )
    for spelling in (name, name[:3], name[:4])
}
_TIME = re.compile(r"[ T,]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(am|pm)?\s*(?:z|utc|[-+]\d\d:?\d\d)?$", re.IGNORECASE)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[ ,.]+")
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)")
_UNAMBIGUOUS = [
    _YEAR_FIRST,
    re.compile(r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)"),
    re.compile(r"(?P<month>\d\d?)[-/](?P<year>\d{4})"),
    re.compile(r"(?P<day>\d\d?)\.\s?(?P<month>\d\d?)\.\s?(?P<year>\d{4})"),
    re.compile(r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)"),  # 1.2.10 is more likely a version
    re.compile(r"(?P<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<month>[a-z]+)[-/., ]*(?P<year>\d{4}|\d\d)"),
    re.compile(r"(?P<month>[a-z]+)[-/. ]+(?P<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+(?P<year>\d{4}|\d\d)"),
    re.compile(r"(?P<month>[a-z]+)[-/., ]+(?P<year>\d{4})"),
]
_DAY_FIRST = re.compile(r"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/](?P<year>\d{4}|\d\d)")
_MONTH_FIRST = re.compile(r"(?P<month>\d\d?)[-/](?P<day>\d\d?)[-/](?P<year>\d{4}|\d\d)")
_FIRST_SHORT_YEAR = 30
"""As in Excel, 29 is 2029 and 30 is 1930."""


class UnclearDates(UserError):
    """Its message says why, to follow "it"."""


def _days_of(time: re.Match[str]) -> float:
    hours = int(time[1]) % 12 + 12 * (time[4].lower() == "pm") if time[4] else int(time[1])
    return (hours * 3600 + int(time[2]) * 60 + float(time[3] or 0)) / 86400


def read_times(texts: Iterable[str]) -> dict[str, float]:
    """Each text that is a time of day, as a share of a day, which is how Excel holds it."""
    return {text: _days_of(time) for text in texts if ":" in text and (time := _TIME.fullmatch(" " + text.strip()))}


def _serial(text: str, forms: list[re.Pattern[str]], day_zero: date) -> float | None:
    text, days = _WEEKDAY.sub("", text.strip().lower()), 0.0
    if time := _TIME.search(text):
        text, days = text[: time.start()], _days_of(time)
    parts = next((match.groupdict() for form in forms if (match := form.fullmatch(text))), None)
    if parts is None:
        return None
    year, day = int(parts["year"]), int(parts.get("day", 1))
    year += 0 if len(parts["year"]) > 2 else 1900 if year >= _FIRST_SHORT_YEAR else 2000
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"], 0)
    if not (year and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]):
        return None
    return (date(year, month, day) - day_zero).days + days


def looks_like_a_date(text: str) -> bool:
    return any(_serial(text, [*_UNAMBIGUOUS, form], date.min) is not None for form in (_DAY_FIRST, _MONTH_FIRST))


def read_dates(texts: Iterable[str], day_zero: date) -> dict[str, float]:
    """Each text that is a date, as days from `day_zero`. One column has one order of day and month."""
    found, by_day, by_month = (dict[str, float]() for _ in range(3))
    for text in texts:
        if (serial := _serial(text, _UNAMBIGUOUS, day_zero)) is not None:
            found[text] = serial
            continue
        for readings, form in ((by_day, _DAY_FIRST), (by_month, _MONTH_FIRST)):
            if (serial := _serial(text, [form], day_zero)) is not None:
                readings[text] = serial
    only_day, only_month = sorted(by_day.keys() - by_month.keys()), sorted(by_month.keys() - by_day.keys())
    if only_day and only_month:
        raise UnclearDates(f'has the day first in "{only_day[0]}" but the month first in "{only_month[0]}"')
    if not (only_day or only_month) and (doubtful := next((x for x in by_day if by_day[x] != by_month[x]), None)):
        raise UnclearDates(
            f'has dates such as "{doubtful}", where the day or the month could be first; write them as 2027-01-31'
        )
    return found | (by_month if only_month else by_day)
