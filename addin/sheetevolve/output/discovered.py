"""The sheet that holds a discovered formula, live."""

from sheetevolve.discovery.data import Data
from sheetevolve.discovery.finder import Discovery
from sheetevolve.discovery.printing import to_syntax
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.syntax import Expression, Reference
from sheetevolve.model.definition import Genes, Goal, Model, Sense
from sheetevolve.model.storage import model_names
from sheetevolve.output.chart import ROWS_COVERED, Chart, Curve
from sheetevolve.output.sheet import Entry, NewSheet, sheet_name
from sheetevolve.output.styles import Style
from sheetevolve.search.space import Kind
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import Workbook

_CONSTANTS_ROW = 14
_MOST_POINTS = 2000


def remarks(found: Discovery, data: Data) -> list[str]:
    lines = (
        ["It fits every row exactly."]
        if found.exact
        else []
        if found.beats_line
        else ["Nothing found beats a straight line."]
    )
    lines += [f'Skipped the column "{name}": it {flaw}.' for name, flaw in data.skipped_columns.items()]
    if left_out := [f"row {row} ({reason})" for row, reason in data.skipped_rows.items()]:
        lines.append(
            f"Left out {', '.join(left_out[:10])}"
            + (f" and {len(left_out) - 10:,} more." if len(left_out) > 10 else ".")
        )
    return lines


class FormulaSheet:
    """From the top: the formula and its accuracy, its constants, the inputs' ranges, the front, the data."""

    def __init__(self, found: Discovery, data: Data, book: Workbook) -> None:
        self._found, self._data = found, data
        self._constants: list[float] = []
        self.sheet = sheet = NewSheet(
            sheet_name(book, data.target_name, "formula", replace=False), [22, *[19] * (len(data.names) + 5)]
        )
        self._column = len(data.names) + 3
        inputs = [Reference(None, (0, j, 0, j), (False, True, False, True)) for j in range(2, 2 + len(data.names))]
        self._syntax = to_syntax(found.tree, inputs, self._constant)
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
            f'The data below is a copy from "{data.sheet}". '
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
        for name, (low, high) in zip(self._found.names, self._found.ranges):
            sheet.add(Entry(name, Style.NOTE), low, high)
        sheet.skip_to(max(len(sheet.rows) + 2, 6 + ROWS_COVERED))
        sheet.add(
            Entry("Size", Style.HEADER),
            "Training RMSE",
            "Held-out RMSE",
            Entry("Other formulas", Style.HEADER),
            style=Style.NUMBER_HEADER,
        )
        for option in self._found.front:
            text = Entry(option.formula + "   (chosen)" * option.chosen, Style.NOTE)
            sheet.add(Entry(float(option.size), Style.NOTE), option.training_rmse, option.held_out_rmse, text)
        sheet.add()

    def _table(self) -> None:
        sheet, data, column = self.sheet, self._data, self._column
        headings: list[str | Entry] = [*data.names, data.target_name, "Predicted", Entry("Used for", Style.HEADER)]
        first = 1 + sheet.add(Entry("Source row", Style.HEADER), *headings, style=Style.NUMBER_HEADER)
        predictions = self._found.tree(data.inputs)
        for row, values, actual, predicted, held_out in zip(
            data.rows, data.inputs.T.tolist(), data.target.tolist(), predictions.tolist(), self._found.held_out
        ):
            formula = formula_text(self._syntax, Cell(sheet.name, len(sheet.rows) + 1, column))
            use = Entry("held out" if held_out else "training", Style.NOTE)
            sheet.add(Entry(float(row), Style.NOTE), *values, actual, Entry(predicted, formula=formula), use)
        actuals, predicted_cells = (Area(sheet.name, first, j, len(sheet.rows), j) for j in (column - 1, column))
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
