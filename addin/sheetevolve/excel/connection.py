"""Finds the running Excel, or starts one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import xlwings

from sheetevolve.errors import UserError
from sheetevolve.excel.calling import NOT_FOUND, call_excel
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import for_this_system


class NoWorkbook(UserError):
    def __init__(self) -> None:
        super().__init__("No workbook is open in Excel. Open one, or press Enable Editing if it is in Protected View.")


def tame(windows_layer: Any) -> None:
    """xlwings would retry a busy Excel for ever. When we exit, or quit one Excel, it would end every hidden one."""
    windows_layer.Apps.cleanup = staticmethod(lambda: None)
    windows_layer.N_COM_ATTEMPTS = 3


if _layer := sys.modules.get("xlwings._xlwindows"):
    tame(_layer)


def _running() -> list[Any]:
    """The one in front comes first. COM must be started in each thread that uses it."""
    if com := sys.modules.get("pythoncom"):
        com.CoInitialize()
    return [*xlwings.apps] if _is_installed() else []


def _is_installed() -> bool:
    return any(engine.name == "excel" for engine in xlwings.engines)


def running_excel(window: int | None = None) -> Any:
    """The Excel in front, or the one that has a given window. Call it through `call_excel`."""
    for app in _running():
        if window is None or app.api.Hwnd == window:
            return app
    raise NoWorkbook


def active_book(while_busy: Callable[[], None] = lambda: None, window: int | None = None) -> LiveBook:
    native = for_this_system()
    book = call_excel(lambda: native.active_book(running_excel(window)), while_busy)
    if book is None:
        raise NoWorkbook
    return LiveBook(book, native, while_busy)


@contextmanager
def any_excel(while_busy: Callable[[], None]) -> Iterator[Any]:
    """An Excel that a program starts loads no add-ins. So one that we start is hidden, and is quit afterwards."""
    if not _is_installed():
        raise UserError(NOT_FOUND)
    if running := call_excel(_running, while_busy):
        yield running[0]
        return
    app = call_excel(lambda: xlwings.App(visible=False, add_book=False), while_busy)
    try:
        yield app
    finally:
        call_excel(app.quit, while_busy)
