"""The one way into Excel: it waits while Excel is busy, and puts a refusal into plain words."""

import time
from collections.abc import Callable
from typing import TypeVar

from sheetevolve.errors import UserError

T = TypeVar("T")

WAITING = "Waiting for Excel. Finish editing the cell, or close its dialog."
NOT_FOUND = "Excel was not found. Install desktop Excel; the web version has no add-ins of this kind."
_PAUSE = 0.1
_CALL_REJECTED, _RETRY_LATER, _EDITING_A_CELL, _MAC_TIME_OUT = -2147418111, -2147417846, -2146777998, -1712
_UNKNOWN_CLASS, _CLASS_NOT_REGISTERED, _MAC_NO_PERMISSION = -2147221005, -2147221164, -1743


class Refused(UserError):
    """Excel answered a request with an error."""


def _has_code(error: BaseException, *codes: int) -> bool:
    details = (detail for argument in error.args if isinstance(argument, tuple) for detail in argument)
    return any(x in codes for x in (*error.args, *details, getattr(error, "errornumber", None)))


def is_busy(error: BaseException) -> bool:
    codes = _CALL_REJECTED, _RETRY_LATER, _EDITING_A_CELL, _MAC_TIME_OUT
    return type(error).__name__ == "ExcelBusyError" or _has_code(error, *codes)


def is_from_excel(error: BaseException) -> bool:
    """The classes themselves can be imported only on their own system."""
    return type(error).__name__ in ("com_error", "ExcelBusyError", "CommandError")


def call_excel(action: Callable[[], T], while_busy: Callable[[], None] = lambda: None) -> T:
    """`while_busy` is called between tries. It may raise, to give up."""
    while True:
        try:
            return action()
        except Exception as error:
            if not is_busy(error):
                raise _explained(error) from None
        while_busy()
        time.sleep(_PAUSE)


def _explained(error: Exception) -> Exception:
    if _has_code(error, _MAC_NO_PERMISSION):
        return UserError(
            "macOS does not let us control Excel. Allow it in System Settings, under Privacy & Security, Automation."
        )
    if _has_code(error, _UNKNOWN_CLASS, _CLASS_NOT_REGISTERED) or type(error).__name__ == "ApplicationNotFoundError":
        return UserError(NOT_FOUND)
    if is_from_excel(error):
        return Refused(f"Excel refused a request ({error}). Close its dialogs and try again.")
    return error
