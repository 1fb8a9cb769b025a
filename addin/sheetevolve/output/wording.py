"""A run's records, in words: its outcome, its notes and its checks."""

from collections.abc import Sequence

from sheetevolve.calculation.verdict import Confirmed, Disagrees, Unchecked, Verdict
from sheetevolve.evaluators.verification import Check
from sheetevolve.model.definition import Model, Priority, Sense
from sheetevolve.output.stops import stop_reason
from sheetevolve.solvers.choosing import solver_titles
from sheetevolve.solving.choosing import as_obstacle
from sheetevolve.solving.notes import Note, Obstacle, Topic
from sheetevolve.solving.outcome import ConstraintState, Outcome

_MOST_LISTED = 4
_ORDINALS = "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"

_NOTES = {
    Topic.CONVERTED: "The {text} file was converted by LibreOffice. The output is an .xlsx, without any macros.",
    Topic.UNREAD_MODEL: "The workbook's {text} model was not read. Its constraints were not applied, "
    "and any other cells that it adjusts were held fixed.",
    Topic.UNREAD_ASSUMPTIONS: "The workbook's {text} model was not read. Its random cells are plain numbers in the "
    "file, so they were held fixed, and the answer holds only for those numbers.",
    Topic.STALE_VALUES: "The values saved in the file were out of date, as in {cell}, so they were recalculated first.",
    Topic.FIXED_DRAWS: "{cell} draws random numbers. The draws were fixed by seed {amount:.0f} for the whole run; "
    "Excel will draw others, and the fitness will change with them.",
    Topic.MERGED_CELLS: "Merging hides {cells}, so nothing was put there.",
    Topic.AS_DISPLAYED: "The workbook sets precision as displayed, so each cell was rounded as its format shows it.",
    Topic.UNUSED_OPTION: "--{flag} has no effect, because only --method classic uses it.",
    Topic.IDLE_CONSTRAINT: "The constraint {text} does not depend on the adjustable cells.",
    Topic.EMPTY_LIMIT: "The limit in {text} is empty, so it counts as 0.",
    Topic.RECALCULATED: "{obstacle}, so each trial recalculates the sheet: {amount:,.0f} trials a second, "
    "which is hundreds of times slower than compiled formulas.",
    Topic.IN_EXCEL: "{obstacle}, so Excel itself recalculates each trial, which is thousands of times slower.",
    Topic.UNREAD_CELLS: "Neither the fitness nor a constraint depends on {cells}.",
    Topic.WENT_FAR: "{cell} went as far as {amount:.3g}. If that makes no sense, give it a bound.",
    Topic.ON_A_JUMP: "The answer lies on a jump: the slightest change to {cells}, even rounding it, "
    "can change the fitness a lot.",
    Topic.LOCKED: "The answer changes cells that are locked on a protected sheet: {cells}.",
    Topic.INVALID: "The sheet's data validation forbids the new value of {cells}. "
    "If that rule should hold, add it as a bound or a constraint.",
    Topic.LEFT_FOR_EXCEL: "No value is saved for {cells}. Excel will calculate them when it opens the file.",
    Topic.UNREADABLE_FILE: "This file's formulas cannot be read, so Excel recalculated each trial. "
    "Save it as .xlsx or .xlsm, with no password, for far more speed.",
    Topic.UNDO_IS_CLEARED: "Writing to cells clears Excel's Undo list. Use Restore originals instead.",
    Topic.TRIALS_FAIL: "{amount:.0%} of random trials end in an error. {text}",
    Topic.LACKS_BOUND: "{cell} lacks a bound, which the classic method needs.",
    Topic.NEARLY_EQUAL: "No values were found that meet {text} exactly. "
    "So a constraint counts as met here if it is missed by less than a millionth of its size.",
    Topic.SOLVER_FAILED: "The solver broke down ({text}), so the other methods went on without it.",
}
_CHECKS = {
    Check.SAVED_VALUES: "the mirror gives the values saved in the file",
    Check.RANDOM_POINTS: "the mirror agrees with IronCalc at random points",
}


def listed(items: Sequence[object], separator: str = ", ") -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return separator.join(map(str, items[:_MOST_LISTED])) + more


def note_text(note: Note) -> str:
    return _NOTES[note.topic].format(
        cell=note.cells[0] if note.cells else "",
        cells=listed(note.cells),
        text=note.text,
        flag=note.text.replace("_", "-"),
        amount=note.amount,
        obstacle=" ".join(map(str, note.obstacle or ())),
    )


def check_text(check: Check) -> str:
    return _CHECKS[check]


def solver_text(name: str) -> str:
    return solver_titles()[name]


def obstacle_text(obstacle: Obstacle) -> str:
    return f"{obstacle.cell} {obstacle.reason}."


def verdict_text(verdict: Verdict) -> str:
    match verdict:
        case Confirmed(by):
            return f"{by} confirms the answer"
        case Disagrees():
            return "the engines disagree: {} {}".format(*as_obstacle(verdict))
        case Unchecked(cell, defect, borrowed):
            if defect:
                return f"{cell} is unchecked, because IronCalc is unreliable on {defect}"
            if borrowed:
                return f"{cell} is unchecked, because only IronCalc has its {borrowed}"
            return f"{cell} is unchecked, because no second engine could calculate it"


def checks_of(outcome: Outcome) -> list[str]:
    if outcome.compiled.evaluator.is_live:
        return ["Excel itself calculated the answer"]
    checks = [*map(check_text, outcome.compiled.checks)]
    # Cells that stay as they were hold Excel's own figures, and there is nothing to confirm.
    is_news = outcome.improved or not isinstance(outcome.verdict, Confirmed)
    return [*checks, verdict_text(outcome.verdict)] if is_news else checks


def state_text(constraint: ConstraintState) -> str:
    soft = "" if constraint.priority == "hard" else f" ({constraint.priority} priority)"
    holds = "" if constraint.holds is None else f"; holds in {constraint.holds:.1%} of draws"
    return (f"missed by {-constraint.slack:.6g}" if constraint.state == "missed" else constraint.state) + soft + holds


def _ordinal(number: int) -> str:
    if number <= len(_ORDINALS):
        return _ORDINALS[number - 1]
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def headline(outcome: Outcome, has_proved_conflict: bool = False) -> str:
    status, answer = outcome.status, outcome.answer
    if isinstance(outcome.verdict, Disagrees):
        return "Not confirmed: {} {}. Check the answer in Excel.".format(*as_obstacle(outcome.verdict))
    if status == "unbounded":
        return "Unbounded: there is no best answer. Add the missing bound or constraint."
    if status == "infeasible":
        missed = [x.text for x in answer.constraints if x.state == "missed" and x.priority == "hard"]
        misses = listed(missed, "; ") or "their own bounds"
        if outcome.picked is not None:
            return f"The answer that was picked is not feasible: its values miss {misses}."
        if outcome.is_proved_infeasible or has_proved_conflict:
            return f"Infeasible: the nearest values found miss {misses}."
        return f"No feasible answer was found. The nearest values miss {misses}."
    if outcome.is_runner_up:
        misses_target = "" if outcome.succeeded else " It misses the target."
        return f"Feasible: this is the {_ordinal(outcome.place + 1)} best answer found.{misses_target}"
    if not all(goal.met for goal in answer.goals):
        return "The target was missed. These values come nearest."
    if not outcome.improved and outcome.picked is None:
        return f"{status.capitalize()}: no improvement found, so the cells stay as they were."
    if outcome.front:
        return f"Feasible: the cells hold one point of a Pareto front of {len(outcome.front)}."
    return "Optimal: no answer is better." if status == "optimal" else "Feasible: this is the best answer found."


def column_heading(outcome: Outcome) -> str:
    """Over the answer's values."""
    if outcome.picked is not None:
        return "Picked"
    return "Best" if outcome.succeeded else "Nearest"


def remarks(outcome: Outcome) -> list[str]:
    """What helps to judge the answer, in sentences."""
    places = {"mirror": "on the mirror", "recalc": "by recalculation", "excel": "in Excel"}
    trials = f"{outcome.evaluations:,} trials {places[outcome.compiled.evaluator.name]}"
    failed = f", of which {outcome.failures:,} ended in an error" if outcome.failures else ""
    lines = [f"Stopped because {stop_reason(outcome.conclusion, outcome.is_runner_up)}, after {trials}{failed}."]
    if found := outcome.uncertainty:
        lines.append(
            f"Each trial saw the same {found.draws:,} random draws. "
            f"The figures here are from {found.fresh_draws:,} fresh ones."
        )
        for goal in outcome.problem.model.goals[:_MOST_LISTED]:
            what = {"": "mean", "mean": "mean", "stdev": "standard deviation"}.get(
                goal.statistic, f"percentile {goal.statistic[1:]}"
            )
            error = found.standard_errors[goal.cell]
            lines.append(f"The fitness is the {what} of {goal.cell.address}, with a standard error of {error:.2g}.")
    if outcome.restarts[1] > 1:
        which = "the best answer" if outcome.is_runner_up else "this answer"
        lines.append("{} of {} independent restarts reached {}.".format(*outcome.restarts, which))
    if outcome.conclusion.gap is not None and not outcome.uncertainty:
        lines.append(f"No answer can be more than {outcome.conclusion.gap:.2%} better.")
    if outcome.solver:
        lines.append(f"The solver was {solver_text(outcome.solver)}.")
    lines += [f"No proof: {obstacle_text(obstacle)}" for obstacle in outcome.obstacles[:1]]
    if checks := checks_of(outcome):
        lines.append(f"Checks: {'; '.join(checks)}.")
    return lines


def history_label(model: Model) -> str:
    """What a history measures."""
    if not model.goals:
        return "Penalty"
    soft = any(rule.priority is not Priority.HARD for rule in model.constraints)
    goal = model.goals[0]
    return (
        f"{'Distance from target' if goal.sense is Sense.TARGET else 'Fitness'}, {goal.cell.address}"
        + ", with penalties" * soft
    )
