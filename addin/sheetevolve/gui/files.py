"""Choosing workbooks: the Open dialog, the recent ones and the samples."""

import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from sheetevolve.api.manual import write_manual
from sheetevolve.excel.journal import state_folder
from sheetevolve.hosts.examples import own_samples, sample_files

Open = Callable[[Path], object]
_MOST_RECENT = 8


def _settings() -> QSettings:
    return QSettings(str(state_folder() / "window.ini"), QSettings.Format.IniFormat)


def recent_files() -> list[Path]:
    return [Path(line) for line in str(_settings().value("recent", "")).splitlines()]


def remember(path: Path) -> None:
    paths = [*dict.fromkeys([path.resolve(), *recent_files()])][:_MOST_RECENT]
    _settings().setValue("recent", "\n".join(map(str, paths)))


def ask_to_open(parent: QWidget, open_file: Open) -> None:
    folder = next((str(path.parent) for path in recent_files()), "")
    name, _ = QFileDialog.getOpenFileName(parent, "Open", folder, "Workbooks (*.xlsx *.xlsm *.xls *.xlsb *.ods)")
    if name:
        open_file(Path(name))


def ask_where_to_save(parent: QWidget, suggested: Path) -> Path | None:
    name, _ = QFileDialog.getSaveFileName(parent, "Save As", str(suggested), f"Workbook (*{suggested.suffix})")
    return Path(name if Path(name).suffix else name + suggested.suffix) if name else None


def open_sample(name: str, open_file: Open) -> None:
    open_file(next(copy for copy in own_samples() if copy.name.startswith(Path(name).stem)))


def open_manual() -> None:
    webbrowser.open(write_manual().as_uri())


def add_file_choices(menu: QMenu, open_file: Open) -> None:
    def list_recent() -> None:
        recent.clear()
        for path in recent_files():
            recent.addAction(str(path).replace("&", "&&"), partial(open_file, path))

    menu.addAction("&Open\N{HORIZONTAL ELLIPSIS}", "Ctrl+O", lambda: ask_to_open(menu.window(), open_file))
    recent, samples = menu.addMenu("Open &recent"), menu.addMenu("Open a sa&mple")
    recent.aboutToShow.connect(list_recent)
    for sample in sample_files():
        samples.addAction(sample.name, partial(open_sample, sample.name, open_file))
