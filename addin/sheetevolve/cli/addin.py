"""sheetevolve addin ..."""

import sys
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from sheetevolve.cli.terminal import announce_compiling, out, require_extra
from sheetevolve.errors import EXIT_NO_ANSWER, UserError

app = typer.Typer(help="Build, install, remove or check the Excel add-in.", no_args_is_help=True)


@app.callback()
def _needs_extra() -> None:
    require_extra("excel", "xlwings", "pyopenvba")


@app.command()
def build(output: Annotated[Path, typer.Option(metavar="FILE", help="The .xlam to write.")]) -> None:
    """Write the add-in's file without installing it."""
    from sheetevolve.excel.builder import build_addin
    from sheetevolve.workbook.saving import check_writable, write_file

    if output.suffix.lower() != ".xlam":
        raise UserError(f"Excel would not load {output.name}. End the name in .xlam.")
    check_writable(output)
    out.print(f"Saved {write_file(output, build_addin())}")


@app.command()
def install() -> None:
    """Add the SheetEvolve tab to Excel, for this user."""
    from sheetevolve.excel import installer

    for path in installer.install(installer.Places.here(), Path(sys.executable)):
        out.print(f"Wrote {path}")
    announce_compiling()
    import sheetevolve.hosts.host  # noqa: F401  (compiles now, so that the first click is quick)

    out.print("Restart Excel, and look for the SheetEvolve tab.", style="bold")


@app.command()
def uninstall() -> None:
    """Take the tab out of Excel again."""
    from sheetevolve.excel import installer

    removed = installer.uninstall(installer.Places.here())
    out.print("\n".join(f"Removed {path}" for path in removed) or "The add-in was not installed.")


@app.command()
def doctor() -> None:
    """Check each link from the ribbon to the window, and try in Excel all that the add-in needs."""
    from sheetevolve.excel.doctor import Finding, examine
    from sheetevolve.excel.installer import Places

    def report(finding: Finding) -> bool:
        out.print(f"{'ok     ' if finding.sound else 'BROKEN '} {finding.text}", style=None if finding.sound else "red")
        if finding.remedy:
            out.print(f"        {finding.remedy}")
        return finding.sound

    sound = all([*map(report, examine(Places.here()))])
    announce_compiling()
    from sheetevolve.excel import calling, connection, native
    from sheetevolve.hosts.self_test import self_test

    while_busy = cache(lambda: out.print(calling.WAITING))
    try:
        with connection.any_excel(while_busy) as excel:
            sound &= all([*map(report, self_test(excel, native.for_this_system(), while_busy))])
    except UserError as error:
        sound = report(Finding(False, str(error)))
    if not sound:
        out.print("If no remedy above helps, please send us these lines. They hold nothing from your workbooks.")
    raise typer.Exit(0 if sound else EXIT_NO_ANSWER)
