"""The tables of a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QScrollArea, QVBoxLayout, QWidget

from sheetevolve.gui.look import as_tooltip
from sheetevolve.gui.pointing import Pointer
from sheetevolve.gui.rows import CELLS_STRETCH, Column, RowTable
from sheetevolve.session.draft import BLANK_ROWS, CHANCE, IS_TRUE, Row
from sheetevolve.session.hints import Hints
from sheetevolve.session.reading import Reading

_SENSES = {"minimize": "Minimise", "maximize": "Maximise", "target": "Value of"}
_STATISTICS = {"": "Mean", "stdev": "Standard deviation"} | {f"p{n}": f"Percentile {n}" for n in (5, 10, 50, 90, 95)}
_KINDS = {
    "real": "Continuous",
    "integer": "Integer",
    "binary": "Binary",
    "order": "Order",
    "group": "From a list",
    "budget": "Fixed total",
}
_RELATIONS = {"<=": "\N{LESS-THAN OR EQUAL TO}", ">=": "\N{GREATER-THAN OR EQUAL TO}", "=": "=", IS_TRUE: "true"}
_STRENGTHS = {"hard": "Hard", "high": "Soft, high", "medium": "Soft", "low": "Soft, low", CHANCE: "Chance"}
_MOST_CHIPS, _LONGEST_CHIP = 4, 22


def _when(name: str, *values: str) -> Callable[[Row], bool]:
    return lambda row: row[name] in values


def _cells(hint: str) -> Column:
    return Column("cells", "Cells", CELLS_STRETCH, hint, takes_cells=True)


_HAS_BOUNDS = _when("kind", "real", "integer", "budget")
_GENES = (
    _cells("to change"),
    Column("kind", "Kind", 11, choices=_KINDS),
    Column("low", "Minimum", 8, "no min", takes_cells=True, applies=_HAS_BOUNDS),
    Column("high", "Maximum", 8, "no max", takes_cells=True, applies=_HAS_BOUNDS),
    Column("step", "Step", 6, "step", applies=_when("kind", "real", "integer")),
    Column("list", "Values", 11, "those in the cells", takes_cells=True, applies=_when("kind", "group", "order")),
    Column("precedence", "Before, after", 11, "before, after", takes_cells=True, applies=_when("kind", "order")),
)
_CONSTRAINTS = (
    _cells("to limit"),
    Column("relation", "Are", 6, choices=_RELATIONS),
    Column("limit", "Limit", 11, "value or cells", takes_cells=True, applies=_when("relation", "<=", ">=", "=")),
    Column("strength", "Priority", 10, choices=_STRENGTHS),
    Column("amount", "Within", 6, "within", applies=_when("strength", "high", "medium", "low")),
)


class ModelTab(QScrollArea):
    changed = Signal()

    def __init__(self, pointer: Pointer, in_excel: bool) -> None:
        super().__init__()
        self._has_draws = self._took_an_offer = False
        goals = (
            _cells("objective"),
            Column("sense", "Goal", 11, choices=_SENSES),
            Column("value", "Value", 11, "value", applies=_when("sense", "target")),
            Column(
                "statistic",
                "Over the draws",
                15,
                choices=_STATISTICS,
                applies=lambda row: self._has_draws or bool(row["statistic"]),
            ),
        )
        constraints = (*_CONSTRAINTS, Column("chance", "Share", 6, "95%", applies=_when("strength", CHANCE)))
        # In Excel, an input is set by typing into its cell.
        inputs = (
            _cells("an input"),
            Column("change", "Change", 10, choices={"vary": "Vary from"} | ({} if in_excel else {"set": "Set to"})),
            Column("first", "Value", 8, "value"),
            Column("last", "To", 8, "to", applies=_when("change", "vary")),
            Column("steps", "Steps", 6, "steps", applies=_when("change", "vary")),
        )
        described = {
            "goals": ("Fitness cell", goals),
            "genes": ("Adjustable cells", _GENES),
            "constraints": ("Constraints", constraints),
            "inputs": ("What if", inputs),
        }
        self.tables = {name: RowTable(*x, BLANK_ROWS[name], pointer) for name, x in described.items()}
        self._offered: Sequence[tuple[str, str]] = ()
        self.chips = [QPushButton() for _ in range(_MOST_CHIPS)]
        offer = QHBoxLayout(strip := QWidget())
        offer.setContentsMargins(23, 0, 0, 0)
        offer.addWidget(QLabel("The fitness reads"))
        for number, chip in enumerate(self.chips):
            chip.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            chip.setMinimumWidth(40)
            chip.clicked.connect(lambda _=False, number=number: self._take_offer(number))
            offer.addWidget(chip)
        offer.addStretch()
        self._strip = strip
        layout = QVBoxLayout(content := QWidget())
        layout.setContentsMargins(0, 2, 2, 0)
        layout.setSpacing(7)
        for table in self.tables.values():
            table.changed.connect(self.changed)
            table.added.connect(self.bring_into_view)
            layout.addWidget(table)
        layout.insertWidget(2, strip)
        layout.addStretch()
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def bring_into_view(self, row: QWidget) -> None:
        """Once the layout has made room for it."""
        QTimer.singleShot(30, row, lambda: self.ensureWidgetVisible(row, 0, 40))

    def rows(self) -> dict[str, tuple[Row, ...]]:
        return {name: table.rows() for name, table in self.tables.items()}

    def set_rows(self, tables: Mapping[str, Sequence[Row]]) -> None:
        self._took_an_offer = False
        for name, rows in tables.items():
            self.tables[name].set_rows(rows)

    def _take_offer(self, number: int) -> None:
        table, self._took_an_offer = self.tables["genes"], True
        rows = [row for row in table.rows() if row["cells"]]
        blank = next((row for row in table.rows() if not row["cells"]), BLANK_ROWS["genes"])
        table.set_rows([*rows, replace(blank.having(cells=self._offered[number][0]), enabled=True)])
        self.changed.emit()

    def annotate(self, reading: Reading, hints: Hints) -> None:
        self._has_draws = hints.is_random
        for name, table in self.tables.items():
            for number, editor in enumerate(table.editors):
                place = name, number
                holding = hints.holdings.get(place) if editor.switch.isChecked() else None
                editor.annotate(hints.labels.get(place, ""), holding, reading.complaints.get(place))
            table.show_titles()
        is_choosing = self._took_an_offer or any(not row["cells"] for row in self.tables["genes"].rows())
        self._offered = hints.inputs if is_choosing else ()
        self._strip.setVisible(bool(self._offered))
        for chip, (cells, label) in zip(self.chips, [*self._offered, *[("", "")] * _MOST_CHIPS]):
            short = label if len(cells + label) <= _LONGEST_CHIP else ""
            chip.setText(f"{cells}  {short}".strip().replace("&", "&&"))
            chip.setToolTip(as_tooltip(f"Make {cells} adjustable. {label}"))
            chip.setVisible(bool(cells))

    def show_first_complaint(self, reading: Reading) -> None:
        for table, number in [*reading.complaints][:1]:
            self.bring_into_view(self.tables[table].editors[number])
