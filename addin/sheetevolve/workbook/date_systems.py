"""A workbook counts its days from 1900, or from 1904 as early Macs did."""

from datetime import date


def day_zero(dates_from_1904: bool) -> date:
    """The day that the number 0 stands for. In the 1900 system that holds for dates from March 1900 on."""
    return date(1904, 1, 1) if dates_from_1904 else date(1899, 12, 30)


DAYS_TO_1904 = (day_zero(True) - day_zero(False)).days
