"""A run or an answer as the window shows it: sentences, the rows of a table, and a chart."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sheetevolve.calculation.numbers import as_number
from sheetevolve.formula.references import References
from sheetevolve.hosts.host import Update
from sheetevolve.hosts.result import Result
from sheetevolve.output.report import Report
from sheetevolve.output.wording import column_heading, history_label, remarks, state_text
from sheetevolve.search.stopping import Moment
from sheetevolve.solving.outcome import ConstraintState, GeneState
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, display

_MOST_ROWS, _MOST_DURING_A_RUN, _MOST_DIFFERENCES = 500, 100, 3


class Line(NamedTuple):
    texts: tuple[str, str, str, str, str]
    look: str = ""
    """`heading`, `fitness` or `trouble`."""


class Curve(NamedTuple):
    name: str
    xs: Sequence[float]
    ys: Sequence[float]
    is_joined: bool = True


class Plot(NamedTuple):
    axes: tuple[str, str] = ("", "")
    curves: Sequence[Curve] = ()
    can_choose: bool = False
    """Whether the points of its first curve are the alternatives."""


@dataclass(frozen=True)
class View:
    sentences: Sequence[str]
    lines: Sequence[Line]
    plot: Plot
    cells: Mapping[Cell, Value] = field(default_factory=dict)
    """For a file: what its cells would hold."""
    is_trouble: bool = False
    details: Sequence[str] = ()
    alternatives: Sequence[str] = ()
    chosen: int = 0


def after(earlier: Sequence[Moment], history: Sequence[Moment]) -> tuple[Moment, ...]:
    """One history, for a run that continues another."""
    offset = earlier[-1].generation + 1 - history[0].generation if earlier and history else 0
    return *earlier, *(moment._replace(generation=moment.generation + offset) for moment in history)


def _history_plot(history: Sequence[Moment], label: str) -> Plot:
    curve = Curve("Best so far", [x.generation for x in history], [x.best for x in history])
    return Plot(("Generation", label), [curve] if history else [])


def _heading(*texts: str) -> Line:
    first, second, third, fourth, fifth = (*texts, "", "", "")[:5]
    return Line((first, second, third, fourth, fifth), "heading")


def progress_view(
    update: Update, earlier: Sequence[Moment], references: References, label: Callable[[Cell], str]
) -> View:
    lines, answer = [], update.answer
    if answer:
        rows = [(x.goal.cell, x.before, x.after, "fitness") for x in answer.goals]
        rows += [(x.cell, x.before, x.after, "") for x in answer.genes[:_MOST_DURING_A_RUN]]
        lines = [_heading("Cell", "Label", "Before", "Best so far")]
        for cell, before, now, look in rows[:_MOST_DURING_A_RUN]:
            lines.append(Line((references.show(cell.area), label(cell), display(before, 8), display(now, 8), ""), look))
    sentences = [f"Searching: {update.trials:,} trials in {update.seconds:.0f} s."]
    if answer and not answer.feasible:
        sentences.append("No trial has met all the constraints yet.")
    return View(sentences, lines, _history_plot(after(earlier, update.history), "Fitness"), update.cells)


def answer_view(result: Result, history: Sequence[Moment]) -> View:
    report, options = result.report, result.alternatives
    rate = result.evaluations / max(result.seconds["search"], 1e-3)
    return View(
        [*report.sentences(), *result.notes],
        [*_conflict_lines(report), *_cell_lines(report), *_constraint_lines(report), *_sweep_lines(report)],
        _plot(result, history),
        {} if result.in_excel else result.changed_cells(),
        not result.succeeded,
        [
            *remarks(result),
            f"It took {result.seconds['search']:.1f} s, at {float(f'{rate:.2g}'):,.0f} trials a second.",
        ],
        _alternatives(result) if len(options) > 1 else (),
        result.place,
    )


def _conflict_lines(report: Report) -> Iterator[Line]:
    if report.conflict and report.conflict.is_proved:
        yield _heading("In conflict", "Label", "", "Must give by")
        for x in report.conflict.members[:_MOST_ROWS]:
            move, note = ("", "not alone") if x.move is None else (display(x.move, 6), "if it gives alone")
            yield Line((x.text, report.label(x.cell), "", move, note), "trouble")


def _gene_note(report: Report, gene: GeneState) -> str:
    errors = report.fit.standard_errors if report.fit else {}
    notes = [f"at its {'minimum' if gene.bound == 'lower' else 'maximum'}"] if gene.bound else []
    for name, figures in (("standard error", errors), ("reduced cost", report.reduced_costs)):
        notes += [f"{name} {display(figures[gene.cell], 4)}"] if gene.cell in figures else []
    return "runs away" if gene.cell in report.outcome.runaways else "; ".join(notes)


def _cell_lines(report: Report) -> Iterator[Line]:
    outcome, errors = report.outcome, report.outcome.uncertainty and report.outcome.uncertainty.standard_errors
    yield _heading("Cell", "Label", "Before", column_heading(outcome))
    rows = [
        (x.goal.cell, x.before, x.after, f"standard error {errors[x.goal.cell]:.2g}" if errors else "", "fitness")
        for x in outcome.answer.goals[:_MOST_ROWS]
    ]
    rows += [(x.cell, x.before, x.after, _gene_note(report, x), "") for x in report.genes[:_MOST_ROWS]]
    for cell, before, now, note, look in rows:
        address = outcome.problem.references.show(cell.area)
        yield Line((address, report.label(cell), report.shown(cell, before), report.shown(cell, now), note), look)
    yield from _more(len(report.genes))


def _constraint_note(report: Report, state: ConstraintState) -> str:
    if not state.shadow_price:
        return state_text(state)
    note = f"shadow price {display(state.shadow_price, 4)}"
    low, high = report.price_ranges.get(state.rule, (-math.inf, math.inf))
    ends = (f" {word} {display(end, 5)}" for word, end in (("from", low), ("to", high)) if math.isfinite(end))
    return note + "".join(ends)


def _constraint_lines(report: Report) -> Iterator[Line]:
    if report.constraints:
        yield _heading("Constraint", "Label", "Value", "Limit")
    for x in report.constraints[:_MOST_ROWS]:
        cell = report.source(x.rule)
        sides = report.shown(cell, x.value), report.shown(cell, x.limit)
        yield Line((x.text, report.label(cell), *sides, _constraint_note(report, x)), "trouble" * (x.state == "missed"))
    yield from _more(len(report.constraints))


def _more(count: int) -> Iterator[Line]:
    if count > _MOST_ROWS:
        yield Line(("", f"and {count - _MOST_ROWS:,} more", "", "", "The results sheet lists them all."))


def _sweep_lines(report: Report) -> Iterator[Line]:
    if swept := report.swept:
        goal = report.outcome.answer.goals[0].goal.cell
        yield _heading("What if", report.name(swept.cell), "Is", "Best")
        for x in swept.points:
            fitness = "" if x.fitness is None else report.shown(goal, x.fitness)
            yield Line(("", "", report.shown(swept.cell, x.value), fitness, x.status))


def _plot(result: Result, history: Sequence[Moment]) -> Plot:
    report, goals = result.report, result.answer.goals
    if swept := report.swept:
        curve = Curve("The best at each value", *swept.curve())
        return Plot((report.name(swept.cell), report.name(goals[0].goal.cell)), [curve])
    if result.front:
        xs, ys = ([x.fitness[goal] for x in result.front] for goal in (0, 1))
        chosen = Curve("In the cells", [as_number(goals[0].after)], [as_number(goals[1].after)], is_joined=False)
        axes = report.name(goals[0].goal.cell), report.name(goals[1].goal.cell)
        return Plot(axes, [Curve("Best trade-offs: click one", xs, ys, is_joined=False), chosen], can_choose=True)
    if histogram := result.uncertainty and result.uncertainty.histogram:
        curve = Curve("The outcome, over fresh draws", histogram[0].tolist(), histogram[1].tolist())
        return Plot((report.name(goals[0].goal.cell), "% of draws"), [curve])
    if fit := report.fit:
        every = slice(None, None, 1 + len(fit.observed) // 2000)
        curve = Curve("Fitted against observed", fit.observed[every].tolist(), fit.fitted[every].tolist(), False)
        return Plot(("Observed", "Fitted"), [curve])
    has_a_story = result.succeeded and not result.conclusion.stop.is_proof and len(history) > 1
    return _history_plot(history if has_a_story or result.interrupted else (), history_label(result.problem.model))


def _alternatives(result: Result) -> list[str]:
    """With as many digits as tell them apart, and for the runners-up, where they differ from the best."""
    options, show = result.alternatives, result.problem.references.show
    count = len({tuple(x.fitness) for x in options})
    digits = next((n for n in range(5, 17) if len({_joined(x.fitness, n) for x in options}) == count), 17)
    texts = []
    for rank, option in enumerate(options, 1):
        triples = zip(result.problem.layout.cells, options[0].values, option.values)
        changes = [f"{show(cell.area)} = {display(new, 6)}" for cell, best, new in triples if new != best]
        more = f" and {len(changes) - _MOST_DIFFERENCES:,} more" if len(changes) > _MOST_DIFFERENCES else ""
        how = f", with {', '.join(changes[:_MOST_DIFFERENCES])}{more}" if changes and not result.front else ""
        texts.append(
            f"{rank}:  {_joined(option.fitness, digits)}{how}" + ("" if option.feasible else " (not feasible)")
        )
    return texts


def _joined(numbers: Sequence[float], digits: int) -> str:
    return " and ".join(display(number, digits) for number in numbers)
