"""A value as its cell's number format shows it."""

import math
import re

from sheetevolve.engines.ironcalc import formatted
from sheetevolve.workbook.cell_formats import bare_format
from sheetevolve.workbook.values import Value, display

_DAYS_TO_1904 = 1462
_SHORT_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd h:mm"}
"""Excel shows these two in the way of the user's country, which the file does not tell."""


def as_shown(value: Value, number_format: str, dates_from_1904: bool = False, digits: int = 10) -> str:
    """`digits` is for a number with no format of its own."""
    if not isinstance(value, float) or not math.isfinite(value) or number_format in ("", "General", "@"):
        return display(value, digits)
    is_date = re.search("[dy]", bare_format(number_format), re.IGNORECASE)
    shifted = value + (_DAYS_TO_1904 if is_date and dates_from_1904 else 0)
    return formatted(shifted, _SHORT_DATES.get(number_format, number_format)) or display(value, digits)
