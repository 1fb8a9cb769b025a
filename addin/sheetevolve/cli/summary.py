"""A model, a result or a check-up, as a few readable lines."""

from pathlib import Path

from sheetevolve.api.check import Checkup
from sheetevolve.calculation.audit import Audit
from sheetevolve.cli.terminal import MOST_ROWS, out, print_table
from sheetevolve.hosts.job import Job
from sheetevolve.hosts.result import Result
from sheetevolve.model.flags import describe
from sheetevolve.output.wording import remarks, solver_text, state_text
from sheetevolve.search.driver import Progress
from sheetevolve.search.stopping import Moment
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.outcome import in_sheet_terms
from sheetevolve.workbook.values import display


def print_model(job: Job) -> None:
    model = job.problem.model
    out.print(f'Model on "{model.sheet}", from {job.stored.source}:', style="bold")
    print_table(("", ""), [("  " + flag, text) for flag, text in describe(model, job.problem.references)])


def _brief(number: float | None, digits: int = 6) -> str:
    return "" if number is None else display(number, digits)


def print_result(result: Result, written: Path | None, wanted: Path | None) -> None:
    answer, report, show = result.answer, result.report, result.problem.references.show
    errors = report.fit.standard_errors if report.fit else {}
    rows = [
        (x.goal.cell, x.before, x.after, "fitness" if x.met else f"fitness, missing its target {x.goal.target:g}")
        for x in answer.goals[: MOST_ROWS // 4]
    ]
    rows += [(x.cell, x.before, x.after, x.bound and f"at its {x.bound} bound") for x in report.genes[:MOST_ROWS]]
    print_table(
        ("Cell", "Label", "Before", "After", "Standard error", ""),
        [
            (
                show(cell.area),
                report.label(cell),
                report.shown(cell, before),
                report.shown(cell, after),
                _brief(errors.get(cell), 4),
                remark,
            )
            for cell, before, after, remark in rows
        ],
        numeric=(2, 3, 4),
        count=len(answer.goals) + len(answer.genes),
    )
    if len(answer.genes) > MOST_ROWS:
        changed = sum((x.before or 0) != x.after for x in answer.genes)
        at_bounds = sum(bool(x.bound) for x in answer.genes)
        out.print(f"{changed:,} of {len(answer.genes):,} adjustable cells changed; {at_bounds:,} are at a bound.\n")
    print_table(
        ("Constraint", "Label", "Value", "Limit", "State", "Shadow price"),
        [
            (
                x.text,
                report.label(cell := report.source(x.rule)),
                report.shown(cell, x.value),
                report.shown(cell, x.limit),
                state_text(x),
                _brief(x.shadow_price),
            )
            for x in report.constraints[:MOST_ROWS]
        ],
        numeric=(2, 3, 5),
        count=len(answer.constraints),
    )
    if report.conflict and report.conflict.is_proved:
        members = [(x.text, report.label(x.cell), _brief(x.move)) for x in report.conflict.members]
        print_table(("In conflict", "Label", "Alone, it must give by"), members, numeric=(2,))
    if swept := report.swept:
        goal = answer.goals[0].goal.cell
        points = [
            (report.shown(swept.cell, x.value), "" if x.fitness is None else report.shown(goal, x.fitness), x.status)
            for x in swept.points
        ]
        print_table((report.name(swept.cell), report.name(goal), ""), points, numeric=(0, 1))
    first, *others = report.sentences()
    out.print(first, style="bold green" if result.succeeded else "bold red")
    for line in others:
        out.print(line)
    for line in remarks(result):
        out.print(line)
    for note in result.notes:
        out.print(f"Note: {note}", style="yellow")
    if written and wanted and written.resolve() != wanted.resolve():
        out.print(
            f"{wanted} was left alone: it is open or has changed, or the answer is not feasible.",
            style="yellow",
        )
    out.print(f"Saved {written}" if written else "No file was written.", style="bold")


def print_checkup(checkup: Checkup) -> None:
    structure = {"neither": "neither linear nor smooth"}.get(checkup.structure, checkup.structure)
    rows = [
        ("Size", f"{checkup.adjustable_cells:,} adjustable cells, {checkup.constraints:,} constraints"),
        ("Structure", structure),
        ("Evaluator", f"{checkup.evaluator}, {checkup.trials_per_second:,.0f} trials a second"),
        ("Solver", solver_text(checkup.solver) if checkup.solver else "none; the search needs only trials"),
        *(("No proof", "{cell} {reason}.".format(**obstacle)) for obstacle in checkup.obstacles),
        (
            "Start",
            "feasible" if checkup.start_is_feasible else "not feasible (the search does not need it to be)",
        ),
        *(("Checked", check) for check in checkup.checks),
        *(("Note", note) for note in checkup.notes),
    ]
    print_table(("", ""), rows)
    out.print("Ready to solve.", style="bold green")


def print_audit(audit: Audit) -> None:
    print_table(("Not compiled", "Because it"), [(str(cell), reason) for cell, reason in audit.unsupported.items()])
    print_table(
        ("Wrong", "Mirror", "Saved"),
        [(str(cell), display(a, 15), display(b, 15)) for cell, (a, b) in audit.wrong.items()],
    )
    out.print(
        f"{len(audit.matched):,} matched, {len(audit.unsupported):,} unsupported, {len(audit.wrong):,} wrong",
        style="bold",
    )


def progress_text(compiled: Compiled, progress: Progress) -> str:
    rate = progress.evaluations / max(progress.seconds, 1e-3)
    history = in_sheet_terms([Moment(0, progress.best.cost, 0.0)], compiled)
    best = "nothing feasible yet" if progress.best.violation else f"best {history[0].best:.8g}"
    return f"{progress.seconds:4.1f} s  {best}  {progress.evaluations:,} trials ({rate:,.0f}/s)  Ctrl-C keeps the best"
