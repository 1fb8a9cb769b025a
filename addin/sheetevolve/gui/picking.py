"""Joins the pointer to the cells: those of the grid, or those of Excel."""

import time

from PySide6.QtCore import QObject, QTimer

from sheetevolve.gui.grid import Grid
from sheetevolve.gui.pointing import Pointer
from sheetevolve.session.session import Session
from sheetevolve.workbook.address import Area

_POLL_EVERY, _POLLS_BETWEEN_LOOKS = 250, 8
"""Milliseconds; and how seldom it looks for the workbook when nothing is being pointed at."""
_SECONDS_TO_AMEND = 3.0
"""After a selection in Excel has filled a field. Later ones are the user's own work, and must leave it alone."""


class GridPicking(QObject):
    """The grid shows the model's sheet, except while a field is being filled from another."""

    def __init__(self, session: Session, pointer: Pointer, grid: Grid) -> None:
        super().__init__()
        self._session, self._pointer, self._grid = session, pointer, grid
        self._visited = ""
        grid.selected.connect(self._fill)
        grid.sheet_chosen.connect(self._visit)
        pointer.wants_selection.connect(lambda: self._fill(True))
        pointer.changed.connect(self._follow_pointer)

    @property
    def sheet(self) -> str:
        return self._visited if self._visited in self._session.book.sheets else self._session.sheet

    def _fill(self, is_final: bool) -> None:
        self._pointer.fill(",".join(map(self._session.references.show, self._grid.selection())), is_final)

    def _visit(self, sheet: str) -> None:
        if self._pointer.field and not self._session.page.draft.is_blank:
            self._visited, self._pointer.has_filled = sheet, False
            self._session.on_change()
        else:
            self._session.switch(sheet)
        QTimer.singleShot(0, self._grid, self._grid.show_tab)  # after the tab bar has made its own choice

    def _follow_pointer(self) -> None:
        self._grid.set_pointing(self._pointer.field is not None)
        if self._pointer.field is None and self._visited:
            sheet, self._visited = self._visited, ""
            # If nothing was picked there, the user meant to go to that sheet.
            self._session.switch(self._session.sheet if self._pointer.has_filled else sheet)


class ExcelPicking(QObject):
    """Excel tells us of nothing, so it is asked."""

    def __init__(self, session: Session, pointer: Pointer) -> None:
        super().__init__()
        self._session, self._pointer = session, pointer
        self._seen: list[Area] | None = None
        self._polls, self._filled_at = 0, 0.0
        self._timer = QTimer(self, interval=_POLL_EVERY)
        self._timer.timeout.connect(self._poll)
        self._timer.start()
        pointer.changed.connect(self._begin)
        pointer.wants_selection.connect(self._take_selection)

    def _begin(self) -> None:
        self._seen = None
        self._poll()

    def _take_selection(self) -> None:
        self._seen = []

    def _poll(self) -> None:
        self._polls += 1
        field = self._pointer.field
        if field and self._pointer.has_filled and time.monotonic() - self._filled_at > _SECONDS_TO_AMEND:
            if not field.isActiveWindow():
                field.clearFocus()
                self._pointer.end()
            self._pointer.has_filled = False
        elif field:
            self._session.poll(lambda areas: self._fill(areas) if self._pointer.field is field else None)
        elif self._polls % _POLLS_BETWEEN_LOOKS == 0:
            self._session.poll()

    def _fill(self, areas: list[Area]) -> None:
        """What was selected before the field took the focus does not count."""
        if self._seen is not None and areas != self._seen:
            self._pointer.fill(",".join(map(self._session.references.show, areas)), is_final=True)
            self._filled_at = time.monotonic()
        self._seen = areas
