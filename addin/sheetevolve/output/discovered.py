"""The sheet that holds a discovered formula, live."""

from itertools import compress

import numpy as np

from sheetevolve.discovery.data import Data
from sheetevolve.discovery.features import Column
from sheetevolve.discovery.finder import Discovery
from sheetevolve.discovery.printing import to_syntax
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.syntax import Expression, Reference
from sheetevolve.formulation.space import Kind
from sheetevolve.model.definition import Genes, Goal, Model, Sense
from sheetevolve.model.storage import model_names
from sheetevolve.output.chart import ROWS_COVERED, Chart, Curve
from sheetevolve.output.sheet import Entry, LongColumn, NewSheet, sheet_name
from sheetevolve.output.styles import Style
from sheetevolve.output.wording import listed
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import Workbook

_CONSTANTS_ROW = 14
_MOST_POINTS = 2000
_USELESS = 0.02
_EXTREME = 20
"""Times the spread of the middle four fifths."""


def ranges_text(found: Discovery, data: Data) -> str:
    def shown(column: Column, end: float) -> str:
        return str(np.datetime64(column.day_zero) + np.timedelta64(int(end), "D")) if column.day_zero else f"{end:.6g}"

    numeric = (x for x in data.columns if not x.is_text)
    return ", ".join(f"{x.name} {'..'.join(shown(x, end) for end in found.ranges[x.name])}" for x in numeric)


def remarks(found: Discovery, data: Data) -> list[str]:
    lines = []
    if found.exact:
        lines.append("It fits every row exactly.")
    elif not found.accuracy.held_out_r2 > _USELESS:
        lines.append("It predicts the held-out rows hardly better than their mean, so do not rely on it.")
    elif found.is_picked:
        lines.append("It was picked from the other formulas, and is not the one that the search chose.")
    elif not found.beats_line:
        lines.append("Nothing found is clearly better than a straight line.")
    low, middle, high = np.percentile(data.target, (10, 50, 90))
    is_extreme = np.abs(data.target - middle) > _EXTREME * (high - low)
    if high > low and is_extreme.any() and not found.exact:
        rows = listed([f"row {row}" for row in compress(data.rows, is_extreme)])
        lines.append(f"The target is extreme in {rows}, which can bend the whole formula. Check for mistakes there.")
    lines += [f'Skipped the column "{name}": it {flaw}.' for name, flaw in data.skipped_columns.items()]
    if left_out := [f"row {row} ({reason})" for row, reason in data.skipped_rows.items()]:
        lines.append(
            f"Left out {', '.join(left_out[:10])}"
            + (f" and {len(left_out) - 10:,} more." if len(left_out) > 10 else ".")
        )
    return lines


def _number_format(column: Column) -> str:
    return "yyyy-mm-dd" if column.day_zero else ""


class FormulaSheet:
    """From the top: the formula and its accuracy, its constants, the inputs' ranges, the front, the data."""

    def __init__(self, found: Discovery, data: Data, book: Workbook) -> None:
        self._found, self._data = found, data
        self._constants: list[float] = []
        self.sheet = sheet = NewSheet(
            sheet_name(book, data.target_name, "formula", replace=False), [22, *[19] * (len(data.columns) + 5)]
        )
        self._column = len(data.columns) + 3
        inputs = [Reference(None, (0, j, 0, j), (False, True, False, True)) for j in range(2, 2 + len(data.columns))]
        self._syntax = to_syntax(found.tree, found.inputs.syntax(inputs), self._constant)
        self._summary()
        for number, value in enumerate(self._constants, 1):
            sheet.add(Entry(f"Constant {number}", Style.NOTE), Entry(value, Style.ADJUSTABLE))
        self._ranges_and_front()
        sheet.skip_to(_CONSTANTS_ROW + ROWS_COVERED - 6)
        self.formula = "=" + formula_text(self._syntax, Cell(sheet.name, len(sheet.rows) + 2, self._column))
        self._table()

    def _constant(self, value: float) -> Expression:
        self._constants.append(value)
        return Reference(None, (_CONSTANTS_ROW + len(self._constants) - 1, 2) * 2)

    def _summary(self) -> None:
        sheet, found, data = self.sheet, self._found, self._data
        sheet.add(f"A formula for {data.target_name}", style=Style.TITLE)
        sheet.add(f"{data.target_name} = {found.formula}", style=Style.BOLD)
        sheet.add(" ".join(remarks(found, data)))
        sheet.add(
            f'The data below is a copy from "{data.table.sheet}". '
            "The formula is live, and sheetevolve solve can refine its constants."
        )
        sheet.skip_to(6)
        sheet.add(Entry("When found", Style.HEADER), "This formula", "Straight line", style=Style.NUMBER_HEADER)
        labels = "Training RMSE", "Training R\N{SUPERSCRIPT TWO}", "Held-out RMSE", "Held-out R\N{SUPERSCRIPT TWO}"
        for label, ours, line in zip(labels, found.accuracy, found.line):
            sheet.add(Entry(label, Style.NOTE), ours, line)
        sheet.skip_to(_CONSTANTS_ROW)

    def _ranges_and_front(self) -> None:
        sheet = self.sheet
        sheet.add()
        sheet.add(Entry("Valid for", Style.HEADER), "From", "To", style=Style.NUMBER_HEADER)
        for column in self._data.columns:
            ends = [Entry(x, number_format=_number_format(column)) for x in self._found.ranges.get(column.name, ())]
            sheet.add(
                Entry(column.name, Style.NOTE), *(ends or [Entry(", ".join(sorted(set(column.values))), Style.NOTE)])
            )
        sheet.skip_to(max(len(sheet.rows) + 2, 6 + ROWS_COVERED))
        sheet.add(
            Entry("Size", Style.HEADER),
            "Training RMSE",
            "Held-out RMSE",
            Entry("Other formulas", Style.HEADER),
            style=Style.NUMBER_HEADER,
        )
        for option in self._found.front:
            text = Entry(
                option.formula + "   (straight line)" * option.is_line + "   (chosen)" * option.chosen, Style.NOTE
            )
            sheet.add(Entry(float(option.size), Style.NOTE), option.training_rmse, option.held_out_rmse, text)
        sheet.add()

    def _table(self) -> None:
        sheet, data, column = self.sheet, self._data, self._column
        headings: list[str | Entry] = [
            *(x.name for x in data.columns),
            data.target_name,
            "Predicted",
            Entry("Used for", Style.HEADER),
        ]
        first = 1 + sheet.add(Entry("Source row", Style.HEADER), *headings, style=Style.NUMBER_HEADER)
        predictions = self._found.of_columns([x.values for x in data.columns])
        sheet.table = [
            LongColumn([*map(float, data.rows)], Style.NOTE),
            *(
                LongColumn(x.values.tolist(), Style.REMARK if x.is_text else Style.PLAIN, "", _number_format(x))
                for x in data.columns
            ),
            LongColumn(data.target.tolist()),
            LongColumn(predictions.tolist(), formula=self.formula.removeprefix("=")),
            LongColumn(["held out" if x else "training" for x in self._found.held_out.tolist()], Style.NOTE),
        ]
        actuals, predicted_cells = (
            Area(sheet.name, first, j, first + len(data.rows) - 1, j) for j in (column - 1, column)
        )
        error = float(((predictions - data.target) ** 2).mean() ** 0.5)
        fitness = Cell(sheet.name, _CONSTANTS_ROW - 2, 2)
        rmse = Entry(
            error, Style.FITNESS, f"SQRT(SUMXMY2({actuals.address},{predicted_cells.address})/{len(data.rows)})"
        )
        sheet.rows[fitness.row - 1] = [Entry("RMSE now, all rows", Style.NOTE), rmse]
        shown = (
            area._replace(bottom=min(area.bottom, first + _MOST_POINTS - 1)) for area in (actuals, predicted_cells)
        )
        curve = Curve("Rows", next(shown), next(shown), line=False)
        sheet.charts.append(
            Chart(Cell(sheet.name, 6, 5), "Predicted against actual", (data.target_name, "Predicted"), [curve])
        )
        if self._constants:
            constants = Area(sheet.name, _CONSTANTS_ROW, 2, _CONSTANTS_ROW + len(self._constants) - 1, 2)
            sheet.names = model_names(
                Model(sheet.name, (Goal(fitness, Sense.MINIMIZE),), (Genes(constants, Kind.REAL),))
            )
