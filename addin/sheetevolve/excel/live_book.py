"""A workbook that is open in Excel, in our own terms. Every call must come from one thread."""

import tempfile
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sheetevolve.errors import CellError, UserError
from sheetevolve.excel.native import Com, as_grid, is_busy, is_from_excel, lacks_permission
from sheetevolve.formula.parser import FormulaError, parse
from sheetevolve.formula.syntax import Reference
from sheetevolve.workbook.address import Area, Cell, quote_sheet
from sheetevolve.workbook.values import Value

T = TypeVar("T")
Settings = dict[str, str | bool]

_PAUSE = 0.1


class BookClosed(UserError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} was closed. If you saved it during a run, the next start offers its original values.")


class LiveBook:
    def __init__(self, book: Any, native: Com) -> None:
        self._book, self._native = book, native
        self.while_busy: Callable[[], None] = lambda: None
        """Called between tries while Excel rejects calls. It may raise, to give up."""
        self.name = ""
        self.name, self.location, self._app = self._call(lambda: (str(book.name), native.location(book), book.app))

    def _call(self, action: Callable[[], T]) -> T:
        while True:
            try:
                return action()
            except Exception as error:
                if not is_busy(error):
                    raise self._explained(error) from None
            self.while_busy()
            time.sleep(_PAUSE)

    def _explained(self, error: Exception) -> Exception:
        if lacks_permission(error):
            return UserError(
                "macOS does not let us control Excel. "
                "Allow it in System Settings, under Privacy & Security, Automation."
            )
        if self.name and not self.is_open():
            return BookClosed(self.name)
        return (
            UserError(f"Excel refused a request ({error}). Close its dialogs and try again.")
            if is_from_excel(error)
            else error
        )

    def is_open(self) -> bool:
        try:
            return bool(self._book.name)
        except Exception as error:
            return is_busy(error)

    def _range(self, area: Area) -> Any:
        return self._book.sheets[area.sheet].range(area.address)

    def read(self, area: Area) -> list[Value]:
        raw = self._call(lambda: self._native.read(self._range(area)))
        return [*map(self._native.decode, as_grid(raw, area.height, area.width))]

    def formula_cells(self, area: Area) -> list[Cell]:
        texts = as_grid(self._call(lambda: self._range(area).formula), area.height, area.width)
        return [
            cell
            for cell, text, value in zip(area.cells(), texts, self.read(area))
            if str(text).startswith("=") and text != value
        ]

    def write(self, area: Area, values: Sequence[Value]) -> None:
        """An apostrophe keeps text from being read as a formula, a number or a date."""
        typed: list[object] = [
            "'" + x if isinstance(x, str) else x.value if isinstance(x, CellError) else x for x in values
        ]
        rows = [typed[first : first + area.width] for first in range(0, len(typed), area.width)]
        self._call(lambda: self._native.write(self._range(area), rows))

    def evaluate(self, sheet: str, formula: str) -> Value:
        return self._native.decode(self._call(lambda: self._native.evaluate(self._book.sheets[sheet], formula)))

    def calculate(self) -> None:
        self._call(lambda: self._app.calculate())

    def is_locked(self, area: Area) -> bool:
        return self._call(lambda: self._native.is_locked(self._range(area)))

    def active_sheet(self) -> str:
        return self._call(lambda: str(self._book.sheets.active.name))

    def used_areas(self) -> list[Area]:
        return self._call(
            lambda: [Area.from_address(sheet.name, sheet.used_range.address) for sheet in self._book.sheets]
        )

    def selection(self) -> list[Area]:
        def selected() -> list[Area]:
            cells = self._book.selection
            if cells is None or cells.sheet.book.name != self._book.name:
                raise UserError(f"No cells of {self.name} are selected. Select some in Excel first.")
            return [area for address in cells.address.split(",") if (area := _area(address, cells.sheet.name))]

        return self._call(selected)

    def names(self) -> dict[str, str]:
        """A sheet's own names are spelt `Sheet!name`."""
        return self._call(lambda: {name.name: (name.refers_to or "").removeprefix("=") for name in self._book.names})

    def named_area(self, sheet: str, name: str) -> Area | None:
        """Where a sheet's name points now; None if its cells or the sheet have gone."""

        def find() -> str:
            try:
                return str(self._book.names[f"{quote_sheet(sheet)}!{name}"].refers_to)
            except Exception as error:
                if is_busy(error) or not self.is_open():
                    raise
                return ""

        return _area(self._call(find), sheet)

    def replace_names(self, sheet: str, prefix: str, names: Mapping[str, str], spare: Container[str] = ()) -> None:
        def replace() -> None:
            own = self._book.sheets[sheet].names
            stale = [
                name
                for name in own
                if (key := name.name.rpartition("!")[2].lower()).startswith(prefix)
                and key not in names
                and key not in spare
            ]
            for key, text in names.items():
                self._native.hide(self._book.names.add(f"{quote_sheet(sheet)}!{key}", "=" + text))
            for name in reversed(stale):
                name.delete()

        self._call(replace)

    def settings(self) -> Settings:
        app = self._app
        return self._call(
            lambda: {
                "calculation": app.calculation,
                "events": app.enable_events,
                "autosave": self._native.saves_itself(self._book),
            }
        )

    def apply(self, settings: Settings) -> None:
        """Excel's own settings are put back even if the workbook has gone."""
        app = self._app
        for key, attribute in (("events", "enable_events"), ("calculation", "calculation")):
            if key in settings:
                self._call(partial(setattr, app, attribute, settings[key]))
        if "autosave" in settings and self._call(lambda: self._native.saves_itself(self._book)) != settings["autosave"]:
            self._call(lambda: self._native.let_save_itself(self._book, bool(settings["autosave"])))

    @contextmanager
    def _scratch_file(self, suffix: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._native.scratch_folder, ignore_cleanup_errors=True) as folder:
            yield Path(folder, Path(folder).name + suffix)

    def copy_of_file(self) -> bytes:
        """The workbook as it is now, unsaved edits included, in its own format."""
        with self._scratch_file(Path(self.name).suffix or ".xlsx") as path:
            self._call(lambda: self._native.save_copy(self._book, path))
            return path.read_bytes()

    def import_sheet(self, content: bytes, name: str) -> None:
        """Copies a sheet out of another workbook's bytes, in place of any sheet of that name."""
        app = self._app
        with self._scratch_file(".xlsx") as path:
            path.write_bytes(content)
            source, alerts = self._call(lambda: (app.books.open(path), app.display_alerts))
            try:
                self._call(partial(setattr, app, "display_alerts", False))
                self._call(lambda: [sheet.delete() for sheet in list(self._book.sheets) if sheet.name == name])
                self._call(lambda: source.sheets[name].copy(after=self._book.sheets[-1]))
            finally:
                self._call(partial(setattr, app, "display_alerts", alerts))
                self._call(source.close)


def _area(text: str, sheet: str) -> Area | None:
    home = Cell(sheet, 1, 1)
    try:
        tree = parse(text, home)
    except FormulaError:
        return None
    return tree.area(tree.sheet or sheet, home) if isinstance(tree, Reference) else None
