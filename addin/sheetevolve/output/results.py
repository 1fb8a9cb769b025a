"""What goes on the results sheet."""

from collections.abc import Sequence

from sheetevolve.model.flags import describe
from sheetevolve.output.chart import ROWS_COVERED, Chart, Curve, wants_log_scale
from sheetevolve.output.sheet import Entry, NewSheet, sheet_name
from sheetevolve.output.styles import Style
from sheetevolve.output.wording import headline, history_label, note_text, remarks, state_text
from sheetevolve.search.space import Floats
from sheetevolve.solving.outcome import Alternative, Outcome
from sheetevolve.solving.problem import Problem
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import Workbook

_CHART_COLUMN = 7
_LABEL_REACH = 12


def label_of(book: Workbook, cell: Cell) -> str:
    """The nearest typed text to the left of a cell and above it."""
    left = (cell._replace(column=cell.column - n) for n in range(1, _LABEL_REACH))
    above = (cell._replace(row=cell.row - n) for n in range(1, _LABEL_REACH))
    found = []
    for line in (left, above):
        for neighbour in line:
            if neighbour not in book.values:
                break
            if isinstance(text := book.values[neighbour], str) and neighbour not in book.formulas:
                found.append(text.strip())
                break
    return ", ".join(filter(None, found))


def results_sheet(outcome: Outcome, book: Workbook) -> NewSheet:
    """`book` is the workbook that it will go into."""
    problem = outcome.problem
    subject = problem.model.sheet
    sheet = NewSheet(
        sheet_name(book, subject, "results", replace=True), [22, 26, *[19] * min(problem.space.size + 5, 200)]
    )
    sheet.add(f"Results for {subject}", style=Style.TITLE)
    sheet.add(headline(outcome), style=Style.BOLD)
    for line in (
        *remarks(outcome),
        *map(note_text, outcome.noted),
        "The next run replaces this sheet, unless you change it.",
    ):
        sheet.add(line)
    top = sheet.add() + 1
    _cells_and_constraints(sheet, problem, outcome)
    _header(sheet, ("Setting", "Value"), texts=2)
    options = problem.model.options
    settings = dict.fromkeys(
        [*describe(problem.model, problem.references), ("method", options.method), ("seed", str(options.seed))]
    )
    for name, text in settings:
        sheet.add(name, text, style=Style.NOTE)
    sheet.add()
    if alternatives := outcome.front or outcome.best:
        sheet.skip_to(
            top + ROWS_COVERED * (2 if outcome.front else 1)
        )  # the table is wide, so it goes below the charts
        _alternatives(sheet, problem, outcome, alternatives, top)
    if outcome.uncertainty and (histogram := outcome.uncertainty.histogram):
        _histogram(sheet, problem, *histogram, top + ROWS_COVERED * len(sheet.charts))
    if outcome.history:
        _history(sheet, problem, outcome, top + ROWS_COVERED * len(sheet.charts))
    return sheet


def _header(sheet: NewSheet, headings: Sequence[str], texts: int, last_is_text: bool = False) -> int:
    is_text = [i < texts or (last_is_text and i == len(headings) - 1) for i in range(len(headings))]
    return sheet.add(*(Entry(x, Style.HEADER if text else Style.NUMBER_HEADER) for x, text in zip(headings, is_text)))


def _cells_and_constraints(sheet: NewSheet, problem: Problem, outcome: Outcome) -> None:
    book, show, answer = problem.book, problem.references.show, outcome.answer
    _header(sheet, ("Cell", "Label", "Original", "Best", "Remark"), texts=2, last_is_text=True)
    rows = [(x.goal.cell, x.before, Entry(x.after, Style.FITNESS), str(x.goal.sense)) for x in answer.goals]
    rows += [(x.cell, x.before, Entry(x.after, Style.ADJUSTABLE), x.bound and f"{x.bound} bound") for x in answer.genes]
    for cell, before, after, remark in rows:
        sheet.add(show(cell.area), label_of(book, cell), Entry(before), after, remark, style=Style.NOTE)
    sheet.add()
    if answer.constraints:
        prices = ["Shadow price"] * any(x.shadow_price is not None for x in answer.constraints)
        _header(sheet, ("Constraint", "State", "Value", "Limit", "Slack", *prices), texts=2)
        for x in answer.constraints:
            state = Entry(state_text(x), Style.MISSED if x.state == "missed" else Style.NOTE)
            sheet.add(Entry(x.text, Style.NOTE), state, x.value, x.limit, x.slack, x.shadow_price)
        sheet.add()


def _alternatives(sheet: NewSheet, problem: Problem, outcome: Outcome, rows: Sequence[Alternative], top: int) -> None:
    show = problem.references.show
    goals = [show(goal.cell.area) for goal in problem.model.goals]
    genes = [show(cell.area) for cell in problem.layout.cells]
    first = 1 + _header(sheet, ("Pareto front" if outcome.front else "Best answers", "Remark", *goals, *genes), texts=2)
    chosen = first
    for rank, row in enumerate(rows, 1):
        written = row.values == outcome.answer.values
        remark = "in the cells" if written else "" if row.feasible else "not feasible"
        number = sheet.add(Entry(float(rank), Style.NOTE), Entry(remark, Style.NOTE), *row.fitness, *row.values)
        chosen = number if written else chosen
    if outcome.front:
        axes = [f"{label_of(problem.book, goal.cell)} {name}".strip() for goal, name in zip(problem.model.goals, goals)]
        curves = [
            Curve(name, Area(sheet.name, begin, 3, end, 3), Area(sheet.name, begin, 4, end, 4), line=False)
            for name, begin, end in (("Pareto front", first, len(sheet.rows)), ("Balanced point", chosen, chosen))
        ]
        sheet.charts.append(Chart(Cell(sheet.name, top, _CHART_COLUMN), "The trade-off", (axes[0], axes[1]), curves))
    sheet.add()


def _histogram(sheet: NewSheet, problem: Problem, shares: Floats, edges: Floats, top: int) -> None:
    """Drawn as an outline, from two points for each bin."""
    cell = problem.model.goals[0].cell
    name = f"{label_of(problem.book, cell)} {problem.references.show(cell.area)}".strip()
    first = 1 + _header(sheet, ("Outcome", "% of draws"), texts=1)
    for edge, share in zip(edges.repeat(2).tolist(), [0.0, *shares.repeat(2).tolist(), 0.0]):
        sheet.add(Entry(edge, Style.NOTE), share * 100)
    xs, ys = (Area(sheet.name, first, column, len(sheet.rows), column) for column in (1, 2))
    curves = [Curve("Fresh draws", xs, ys, line=True)]
    sheet.charts.append(Chart(Cell(sheet.name, top, _CHART_COLUMN), "The outcome", (name, "% of draws"), curves))
    sheet.add()


def _history(sheet: NewSheet, problem: Problem, outcome: Outcome, top: int) -> None:
    first = 1 + _header(sheet, ("Generation", "Best", "Mean"), texts=1)
    for generation, best, mean in outcome.history:
        sheet.add(Entry(float(generation), Style.NOTE), best, mean)
    generations, bests, means = (Area(sheet.name, first, column, len(sheet.rows), column) for column in (1, 2, 3))
    line = len(outcome.history) > 2
    curves = Curve("Best", generations, bests, line), Curve("Mean", generations, means, line)
    logarithmic = wants_log_scale([value for moment in outcome.history for value in moment[1:]])
    axes = "Generation", history_label(problem.model)
    sheet.charts.append(Chart(Cell(sheet.name, top, _CHART_COLUMN), "Progress", axes, curves, logarithmic))
