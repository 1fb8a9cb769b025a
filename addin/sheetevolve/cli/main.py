"""The commands. Each imports its work late, so that --help is quick."""

import atexit
import gc
import io
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from sheetevolve.cli import addin
from sheetevolve.cli.batch import batch as batch_command
from sheetevolve.cli.discover import discover as discover_command
from sheetevolve.cli.options import AsJson, Evaluator, Sheet, Threads, with_settings
from sheetevolve.cli.terminal import (
    announce_compiling,
    err,
    out,
    print_json,
    require_extra,
    status_line,
    stop_on_interrupt,
)
from sheetevolve.errors import EXIT_BAD_INPUT, EXIT_NO_ANSWER, UserError

app = typer.Typer(
    help="Optimise the adjustable cells of an Excel workbook.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Book = Annotated[Path, Argument(metavar="BOOK", help="An Excel workbook.", show_default=False)]


def _examples(*commands: str) -> str:
    return "Examples:\n\n" + "\n\n".join(f"sheetevolve {command}" for command in commands)


@app.command(
    epilog=_examples(
        "solve GHSAMPLE.xlsx --sheet Polynom",
        'solve plan.xlsx --maximize E8 --integer B2:B6=0..50 --subject-to "D10:D12<=E10:E12"',
    )
)
@with_settings
def solve(
    book: Book,
    settings: Any,
    sheet: Sheet = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Default: NAME.solved.xlsx.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the progress, front or sweep.")] = None,
    resume: Annotated[bool, Option("--continue", help="Go on from the population saved in BOOK.")] = False,
    evaluator: Evaluator = "auto",
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Find the best values for a workbook's adjustable cells, and save a copy that holds them."""
    announce_compiling()
    from sheetevolve.cli.summary import print_model, print_result, progress_text
    from sheetevolve.hosts.job import Job
    from sheetevolve.hosts.result import output_path, plot_path

    with status_line() as show:
        job = Job.open(book, sheet, settings, evaluator, threads, show)
    output_path(job.problem.book, output)
    plot = plot and plot_path(plot)
    memory = job.saved_memory() if resume else None
    if not as_json:
        print_model(job)
    with stop_on_interrupt() as cancelled, status_line() as show:
        result = job.run(memory, cancelled, lambda *state: show(progress_text(*state)))
        show("Saving")
        written = None if result.status == "unbounded" else result.save(output)
    if plot:
        result.plot(plot)
    if as_json:
        print_json(result.as_json(written))
    else:
        print_result(result, written, output)
    raise typer.Exit(result.exit_code)


@app.command(epilog=_examples("check GHSAMPLE.xlsx --sheet Polynom", "check plan.xlsx --all-formulas"))
@with_settings
def check(
    book: Book,
    settings: Any,
    sheet: Sheet = None,
    all_formulas: Annotated[bool, Option("--all-formulas", help="Compare every formula with its saved value.")] = False,
    show_tape: Annotated[bool, Option("--show-tape", help="Print a small model's compiled instructions.")] = False,
    evaluator: Evaluator = "auto",
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Show the model, its structure and speed, and anything that would spoil a run."""
    announce_compiling()
    from sheetevolve.api.check import audit_file, audit_json, check_job, tape_lines
    from sheetevolve.cli.summary import print_audit, print_checkup, print_model
    from sheetevolve.hosts.job import Job

    if all_formulas:
        audit = audit_file(book, sheet)
        print_json(audit_json(audit)) if as_json else print_audit(audit)
        raise typer.Exit(EXIT_NO_ANSWER if audit.wrong else 0)
    with status_line() as show:
        job = Job.open(book, sheet, settings, evaluator, threads, show)
    if show_tape:
        print_json({"tape": tape_lines(job)}) if as_json else out.print("\n".join(tape_lines(job)))
    elif as_json:
        print_json(asdict(check_job(job)))
    else:
        print_model(job)
        print_checkup(check_job(job))


@app.command(epilog=_examples("examples samples"))
def examples(folder: Annotated[Path, Argument(metavar="FOLDER", help="It is made if need be.")]) -> None:
    """Copy the sample workbooks to a folder."""
    from sheetevolve.hosts.examples import copy_examples

    for path in copy_examples(folder):
        out.print(str(path))


@app.command(epilog=_examples("gui", "gui plan.xlsx"))
def gui(
    book: Annotated[Path | None, Argument(metavar="[BOOK]", help="Default: Excel's active workbook.")] = None,
    sheet: Sheet = None,
    discover: Annotated[bool, Option("--discover", help="Open on the Discover tab.")] = False,
    samples: Annotated[bool, Option("--samples", help="Only open the samples in Excel.")] = False,
    manual: Annotated[bool, Option("--manual", help="Only open the manual.")] = False,
    start: Annotated[bool, Option("--start", help="Solve the sheet's model at once.")] = False,
    place: Annotated[str | None, Option(hidden=True, help="From the ribbon: where the user was in Excel.")] = None,
) -> None:
    """Open the window: beside Excel, or on a file with no Excel at all."""
    if samples or manual:
        import webbrowser

        from sheetevolve.api.manual import write_manual
        from sheetevolve.hosts.examples import own_samples

        # Through the shell, because an Excel that a program starts loads no add-ins.
        webbrowser.open((write_manual() if manual else own_samples()[0]).as_uri())
        return
    require_extra("excel", "PySide6", "pyqtgraph", *([] if book else ["xlwings"]))
    from sheetevolve.excel.place import Place, read_place
    from sheetevolve.gui.application import run_window

    source = book or (Place() if place is None else read_place(place))
    run_window(source, sheet, "start" if start else "discover" if discover else "show")


app.command(
    "discover",
    epilog=_examples(
        "discover data.csv --target y", 'discover GHSAMPLE.xlsx --sheet Polynom --target G --inputs "B:F"'
    ),
)(discover_command)
app.command(
    "batch",
    epilog=_examples(
        "batch plans --output answers --seeds 3", "batch plan.xlsx --scenarios prices.csv --output answers"
    ),
)(batch_command)
app.add_typer(addin.app, name="addin")


def main() -> None:
    atexit.register(gc.freeze)  # or Python takes a large model apart on its way out, which can take seconds
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows code page may lack a sheet's letters
    try:
        app(prog_name="sheetevolve")
    except UserError as error:
        err.print(str(error), style="red")
        if "--json" in sys.argv:
            print_json({"status": "error", "error": str(error)})
        sys.exit(EXIT_BAD_INPUT)
