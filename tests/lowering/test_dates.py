"""Expected values come from Python's calendar."""

import calendar
from datetime import date, timedelta

import numpy as np
import pytest

from sheetevolve.lowering.columns import full_values
from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.lowering.inputs import Input
from tests.lowering.scratch import by_mirror, cell_at, doubted, lower_sheet

EPOCH = date(1899, 12, 30)
SERIALS = [*range(61, 800), *range(36_400, 37_000), *range(73_000, 73_200), *range(100, 2_950_000, 1009)]
DATES = [EPOCH + timedelta(serial) for serial in SERIALS]


def months_later(day, months, last=False):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    length = calendar.monthrange(year, month + 1)[1]
    return (date(year, month + 1, length if last else min(day.day, length)) - EPOCH).days


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("YEAR(A1)*10000+MONTH(A1)*100+DAY(A1+0.5)", lambda day: day.year * 10_000 + day.month * 100 + day.day),
        ("DATE(YEAR(A1)-1+(YEAR(A1)=1900),MONTH(A1)+12*(YEAR(A1)>1900),DAY(A1))", lambda day: (day - EPOCH).days),
        ("WEEKDAY(A1,2)", date.isoweekday),
        ("WEEKDAY(A1)", lambda day: day.isoweekday() % 7 + 1),
        ("EDATE(A1,13)", lambda day: months_later(day, 13)),
        ("EOMONTH(A1,1)", lambda day: months_later(day, 1, last=True)),
    ],
)
def test_the_calendar(formula, expected):
    assert by_mirror(formula, *([serial] for serial in SERIALS)) == [*map(expected, DATES)]


def test_counting_across_the_leap_day_of_1900_is_doubted():
    assert doubted("DATE(A1,A2,A3)", [1900, 1, 70], [1900, 3, 1]) == [1, 0]


def test_a_workbook_that_counts_from_1904():
    contents, inputs = {"B1": 10.0, "C1": "=A1*YEAR(B1)", "C2": "=A1*WEEKNUM(B1)"}, [Input(cell_at("A1"))]
    assert full_values(lower_sheet(contents, inputs, ["C1"], dates_from_1904=True), np.ones((1, 1))) == [[1904.0]]
    with pytest.raises(NotCompilable, match="WEEKNUM"):
        lower_sheet(contents, inputs, ["C2"], dates_from_1904=True)
