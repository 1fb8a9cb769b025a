"""What the macro SheetEvolveSolve runs. It asks Excel for the flags, so that they are never part of a command."""

import csv
import sys
from typing import Annotated, Any

import typer

from sheetevolve.cli.options import Evaluator, Sheet, Threads, with_settings
from sheetevolve.errors import EXIT_BAD_INPUT, UserError, own_fault
from sheetevolve.excel.calling import call_excel
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.place import read_place

_ADDIN = "sheetevolve.xlam!"


def main() -> None:
    from sheetevolve.excel import connection

    try:
        place = read_place(sys.argv[-1])
    except UserError as error:
        sys.exit(str(error))
    excel = call_excel(lambda: connection.running_excel(place))
    code, message = EXIT_BAD_INPUT, ""
    try:
        flags = call_excel(excel.macro(_ADDIN + "TakeFlags"))
        code, message = solve_with_flags(connection.book_at(place), place.sheet, flags or "")
    except UserError as error:
        message = str(error)
    except Exception as error:  # nobody sees this process's output
        message = own_fault(error)
        raise
    finally:
        call_excel(lambda: excel.macro(_ADDIN + "GiveOutcome")(code, message))


def solve_with_flags(live: LiveBook, active_sheet: str, flags: str) -> tuple[int, str]:
    """The exit code and the outcome in words. Inside double quotes, a quote is typed twice, as in a formula."""
    outcomes: list[tuple[int, str]] = []
    app = typer.Typer(add_completion=False)

    @app.command(add_help_option=False)
    @with_settings
    def solve(
        settings: Any,
        sheet: Sheet = None,
        resume: Annotated[bool, typer.Option("--continue")] = False,
        evaluator: Evaluator = "auto",
        threads: Threads = None,
    ) -> None:
        from sheetevolve.hosts.scripting import solve_open
        from sheetevolve.solving.choosing import Setup

        result = solve_open(live, sheet or active_sheet, settings, Setup(evaluator, threads), resume)
        if result.is_feasible:
            result.write()
        outcomes.append((result.exit_code, " ".join(result.report.sentences())))

    words = next(csv.reader([" ".join(flags.splitlines()).strip()], delimiter=" ", skipinitialspace=True), [])
    try:
        app(words, standalone_mode=False)
    except Exception as error:
        # Typer does not export the class of its complaints about flags.
        if not hasattr(error, "format_message"):
            raise
        raise UserError(f"The flags cannot be read. {error.format_message()}") from None
    return outcomes[0]
