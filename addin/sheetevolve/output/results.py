"""What goes on the results sheet: one page that reads from the top, and below it the long tables."""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sheetevolve.explaining.conflict import Conflict
from sheetevolve.explaining.fit import Fit
from sheetevolve.formulation.space import Floats
from sheetevolve.model.flags import describe
from sheetevolve.output.chart import ROWS_COVERED, Chart, Curve, wants_log_scale
from sheetevolve.output.report import Report, Swept
from sheetevolve.output.sheet import Entry, NewSheet, sheet_name
from sheetevolve.output.styles import Style
from sheetevolve.output.wording import column_heading, history_label, note_text, remarks, state_text
from sheetevolve.solving.outcome import Alternative, ConstraintState, GeneState
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

_WIDTHS: list[float] = [20, 27, 13, 13, 15, 14, 11, 11]
_CHART_COLUMNS = 1, 4
_ROWS_ON_THE_PAGE = 20
_MOST_POINTS = 1000
_LINE_LENGTH = 125
"""Characters that fit across the page."""
_GENE_WIDTH, _MOST_GENE_COLUMNS = 14, 200


def results_sheet(report: Report, book: Workbook) -> NewSheet:
    """`book` is the workbook that it will go into."""
    return _Page(report, book).sheet


class _Page:
    def __init__(self, report: Report, book: Workbook) -> None:
        outcome, problem = report.outcome, report.outcome.problem
        self._report, self._outcome, self._show = report, outcome, problem.references.show
        widths = [*_WIDTHS, *[_GENE_WIDTH] * min(problem.space.size, _MOST_GENE_COLUMNS)]
        self.sheet = sheet = NewSheet(sheet_name(book, problem.model.sheet, "results", replace=True), widths)
        sheet.add(f"Results for {problem.model.sheet}", style=Style.TITLE)
        first, *others = report.sentences()
        self._paragraphs([first], Style.BOLD)
        self._paragraphs(others)
        if report.conflict and report.conflict.is_proved:
            self._conflict(report.conflict)
        self._cells(report.genes[:_ROWS_ON_THE_PAGE])
        self._constraints(report.constraints[:_ROWS_ON_THE_PAGE])
        charts = self._charts()
        self._top = len(sheet.rows) + 1
        sheet.skip_to(self._top + ROWS_COVERED * math.ceil(len(charts) / 2))
        notes = (
            *remarks(outcome),
            *map(note_text, outcome.noted),
            "The next run replaces this sheet, unless you change it.",
        )
        self._paragraphs(notes, Style.SMALL)
        sheet.printed = Area(sheet.name, 1, 1, len(sheet.rows), len(_WIDTHS))
        self._details(charts)

    def _charts(self) -> list[Callable[[], None]]:
        """Each writes a table, and draws it on the page."""
        report, outcome = self._report, self._outcome
        histogram = outcome.uncertainty and outcome.uncertainty.histogram
        charts = [
            *([partial(self._sweep, report.swept)] if report.swept else []),
            *([partial(self._alternatives, outcome.front)] if outcome.front else []),
            *([partial(self._histogram, *histogram)] if histogram else []),
            *([partial(self._fit, report.fit)] if report.fit else []),
        ]
        has_history = outcome.history and not outcome.conclusion.stop.is_proof and outcome.status != "infeasible"
        return [*charts, *([self._history] if has_history else [])]

    def _details(self, charts: Sequence[Callable[[], None]]) -> None:
        report, problem, sheet = self._report, self._outcome.problem, self.sheet
        sheet.add()
        self._header(("Setting", "Value"), texts=2)
        options = problem.model.options
        settings = [
            *describe(problem.model, problem.references),
            ("method", options.method),
            ("seed", str(options.seed)),
        ]
        for name, text in dict.fromkeys(settings):
            sheet.add(name, text, style=Style.NOTE)
        if len(report.genes) > _ROWS_ON_THE_PAGE:
            self._cells(self._outcome.answer.genes)
        if len(report.constraints) > _ROWS_ON_THE_PAGE:
            self._constraints(self._outcome.answer.constraints)
        if self._outcome.best and not self._outcome.front:
            self._alternatives(self._outcome.best)
        for chart in charts:
            chart()

    def _paragraphs(self, texts: Sequence[str], style: Style = Style.PLAIN) -> None:
        for line in (line for text in texts for line in textwrap.wrap(text, _LINE_LENGTH)):
            self.sheet.add(line, style=style)

    def _header(self, headings: Sequence[str], texts: int) -> int:
        """After a blank row. Gives the number of the first row below it."""
        self.sheet.add()
        return 1 + self.sheet.add(
            *(Entry(x, Style.HEADER if i < texts else Style.NUMBER_HEADER) for i, x in enumerate(headings))
        )

    def _numbers(self, cell: Cell, *values: Value, style: Style = Style.PLAIN) -> list[Entry]:
        """In the cell's own format, or else to six digits."""
        code = self._report.format_of(cell, *values)
        return [Entry(x, style, number_format=code or _brief_format(x)) for x in values]

    def _more(self, shown: int, count: int) -> None:
        if shown < count:
            self.sheet.add(f"... and {count - shown:,} more, which are listed below this page", style=Style.SMALL)

    def _conflict(self, conflict: Conflict) -> None:
        self._header(("In conflict", "Label", "Must give by"), texts=2)
        for text, cell, move in conflict.members:
            amount = Entry("more than one must", Style.NOTE) if move is None else self._numbers(cell, move)[0]
            self.sheet.add(Entry(text, Style.MISSED), self._report.label(cell), amount, style=Style.NOTE)

    def _cells(self, genes: Sequence[GeneState]) -> None:
        report, goals = self._report, self._outcome.answer.goals[: max(len(genes), 2)]
        extra = report.fit.standard_errors if report.fit else report.reduced_costs
        title = ["Standard error" if report.fit else "Reduced cost"] * bool(extra)
        self._header(("Cell", "Label", "Original", column_heading(self._outcome), "Remark", *title), texts=2)
        rows = [(x.goal.cell, x.before, x.after, Style.FITNESS, str(x.goal.sense)) for x in goals]
        rows += [(x.cell, x.before, x.after, Style.ADJUSTABLE, x.bound and f"{x.bound} bound") for x in genes]
        for cell, before, after, style, remark in rows:
            values = *self._numbers(cell, before), *self._numbers(cell, after, style=style), Entry(remark, Style.REMARK)
            more = Entry(extra.get(cell), number_format=_brief_format(extra.get(cell)))
            self.sheet.add(self._show(cell.area), report.label(cell), *values, more, style=Style.NOTE)
        self._more(len(genes), len(report.genes))

    def _constraints(self, constraints: Sequence[ConstraintState]) -> None:
        report = self._report
        if not constraints:
            return
        if constraints[0].holds is not None:
            extra = ["Holds in"]
        else:
            extra = ["Shadow price"] * any(x.shadow_price is not None for x in constraints)
            extra += ["Holds from", "Holds up to"] * bool(report.price_ranges)
        self._header(("Constraint", "Label", "Value", "Limit", "State", *extra), texts=2)
        for x in constraints:
            cell, ends = report.source(x.rule), report.price_ranges.get(x.rule, ())
            state = Entry(state_text(x._replace(holds=None)), Style.MISSED if x.state == "missed" else Style.REMARK)
            more = [Entry(x.shadow_price, number_format=_brief_format(x.shadow_price))]
            more += (Entry("any", Style.REMARK) if math.isinf(end) else self._numbers(cell, end)[0] for end in ends)
            more = more if x.holds is None else [Entry(x.holds, number_format="0.0%")]
            self.sheet.add(
                x.text, report.label(cell), *self._numbers(cell, x.value, x.limit), state, *more, style=Style.NOTE
            )
        self._more(len(constraints), len(report.constraints))

    def _column(self, first: int, column: int) -> Area:
        """From a row down to the last so far."""
        return Area(self.sheet.name, first, column, len(self.sheet.rows), column)

    def _draw(self, title: str, axes: tuple[str, str], curves: Sequence[Curve], logarithmic: bool = False) -> None:
        row, side = divmod(len(self.sheet.charts), 2)
        corner = Cell(self.sheet.name, self._top + 1 + row * ROWS_COVERED, _CHART_COLUMNS[side])
        self.sheet.charts.append(Chart(corner, title, axes, curves, logarithmic))

    def _sweep(self, swept: Swept) -> None:
        report, problem = self._report, self._outcome.problem
        goal = problem.model.goals[0].cell
        genes = [self._show(cell.area) for cell in problem.layout.cells]
        first = self._header((self._show(swept.cell.area), "Status", self._show(goal.area), *genes), texts=2)
        for x in swept.points:
            fitness = self._numbers(goal, x.fitness)
            self.sheet.add(
                *self._numbers(swept.cell, x.value, style=Style.NOTE),
                Entry(x.status, Style.NOTE),
                *fitness,
                *x.cells.values(),
            )
        curve = Curve("Best fitness", self._column(first, 1), self._column(first, 3), line=True)
        self._draw("The best at each value", (report.name(swept.cell), report.name(goal)), [curve])

    def _alternatives(self, rows: Sequence[Alternative]) -> None:
        outcome, problem = self._outcome, self._outcome.problem
        goals = [goal.cell for goal in problem.model.goals]
        names = [self._show(cell.area) for cell in (*goals, *problem.layout.cells)]
        first = chosen = self._header(("Pareto front" if outcome.front else "Best answers", "Remark", *names), texts=2)
        for rank, row in enumerate(rows, 1):
            is_written = rank == outcome.place + 1
            remark = "in the cells" if is_written else "" if row.feasible else "not feasible"
            number = self.sheet.add(
                Entry(float(rank), Style.NOTE), Entry(remark, Style.NOTE), *row.fitness, *row.values
            )
            chosen = number if is_written else chosen
        if outcome.front:
            xs, ys = self._column(first, 3), self._column(first, 4)
            point = (area._replace(top=chosen, bottom=chosen) for area in (xs, ys))
            name = "Balanced point" if outcome.picked is None else "Picked point"
            curves = Curve("Pareto front", xs, ys, line=False), Curve(name, next(point), next(point), line=False)
            self._draw("The trade-off", (self._report.name(goals[0]), self._report.name(goals[1])), curves)

    def _histogram(self, values: Floats, percentages: Floats) -> None:
        first = self._header(("Outcome", "% of draws"), texts=1)
        for value, percentage in zip(values.tolist(), percentages.tolist()):
            self.sheet.add(Entry(value, Style.NOTE), percentage)
        axes = self._report.name(self._outcome.problem.model.goals[0].cell), "% of draws"
        self._draw(
            "The outcome", axes, [Curve("Fresh draws", self._column(first, 1), self._column(first, 2), line=True)]
        )

    def _fit(self, fit: Fit) -> None:
        first, order = self._header(("Observed", "Fitted"), texts=1), fit.observed.argsort()
        for row in order[np.unique(np.linspace(0, len(order) - 1, _MOST_POINTS).round().astype(int))]:
            self.sheet.add(Entry(float(fit.observed[row]), Style.NOTE), float(fit.fitted[row]))
        xs, ys = self._column(first, 1), self._column(first, 2)
        curves = Curve("Fitted", xs, ys, line=False), Curve("A perfect fit", xs, xs, line=True)
        self._draw("Fitted against observed", ("Observed", "Fitted"), curves)

    def _history(self) -> None:
        history, first = self._outcome.history, self._header(("Generation", "Best", "Mean"), texts=1)
        for generation, best, mean in history:
            self.sheet.add(Entry(float(generation), Style.NOTE), best, mean)
        curve = Curve("Best", self._column(first, 1), self._column(first, 2), line=len(history) > 2)
        axes = "Generation", history_label(self._outcome.problem.model)
        self._draw("Progress", axes, [curve], wants_log_scale([moment.best for moment in history]))


def _brief_format(value: Value) -> str:
    """Six digits. The cell keeps them all."""
    if not isinstance(value, float) or not math.isfinite(value) or math.isclose(float(f"{value:.6g}"), value):
        return ""
    if not 1e-3 <= abs(value) < 1e11:
        return "0.000E+00"
    return "#,##0" + ("." + "0" * (5 - math.floor(math.log10(abs(value)))) if abs(value) < 1e5 else "")
