"""What shows when there is no workbook yet."""

from functools import partial

from PySide6.QtWidgets import QCommandLinkButton, QGridLayout, QPushButton, QVBoxLayout, QWidget

from sheetevolve.gui import files
from sheetevolve.gui.look import Text, heading

_SAMPLES = {
    "GHSAMPLE.xlsx": "GeneHunter's classic examples",
    "RECIPES.xlsx": "Routes, rosters, schedules and portfolios",
    "DISCOVERY.xlsx": "Tables to find a formula in",
}


class Welcome(QWidget):
    def __init__(self, open_file: files.Open) -> None:
        super().__init__()
        self.setWindowTitle("sheetevolve")
        self.message, self.open_button = Text(), QPushButton("&Open a workbook\N{HORIZONTAL ELLIPSIS}")
        self.open_button.setDefault(True)
        self.open_button.clicked.connect(lambda: files.ask_to_open(self, open_file))
        (manual := QPushButton("&Help")).clicked.connect(files.open_manual)
        self.links = {name: QCommandLinkButton(name, about) for name, about in _SAMPLES.items()}
        for name, link in self.links.items():
            link.clicked.connect(partial(lambda name, _=False: files.open_sample(name, open_file), name))
        columns = {"Samples": [*self.links.values()], "Recent": []}
        for path in files.recent_files()[: len(_SAMPLES)]:
            columns["Recent"].append(link := QCommandLinkButton(path.name.replace("&", "&&"), str(path.parent)[-40:]))
            link.clicked.connect(lambda _=False, path=path: open_file(path))
        grid, layout = QGridLayout(), QVBoxLayout(self)
        for column, (title, links) in enumerate(columns.items()):
            for row, widget in enumerate([heading(title), *links] if links else []):
                grid.addWidget(widget, row, column)
        layout.setContentsMargins(24, 20, 24, 20)
        layout.addWidget(self.message)
        layout.addWidget(self.open_button)
        layout.addSpacing(12)
        layout.addLayout(grid)
        layout.addWidget(manual)
        self.setMinimumWidth(560)
