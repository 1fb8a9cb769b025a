"""sheetevolve discover"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sheetevolve.cli.options import AsJson, Decimal, Sheet
from sheetevolve.cli.terminal import (
    announce_compiling,
    out,
    print_json,
    print_table,
    status_line,
    stop_on_interrupt,
)
from sheetevolve.discovery.functions import OPTIONAL
from sheetevolve.errors import EXIT_INTERRUPTED

if TYPE_CHECKING:
    from sheetevolve.hosts.finding import Finding

Columns = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Headings or letters: a,b,c or B:F.")]


def discover(
    data: Annotated[Path, Argument(metavar="DATA", help="A workbook or a CSV file.", show_default=False)],
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict, by heading or letter.")],
    inputs: Columns = None,
    exclude: Columns = None,
    sheet: Sheet = None,
    cells: Annotated[
        str | None, Option("--range", metavar="RANGE", help="Where the table is, with its headings.")
    ] = None,
    method: Annotated[str, Option(metavar="auto|gp|gep", help="gp and gep are the classic systems.")] = "auto",
    functions: Annotated[str | None, Option(metavar="LIST", help=f'Some of "+ - * {" ".join(OPTIONAL)}".')] = None,
    seed: Annotated[int, Option(metavar="N")] = 1,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Search this long, unless a formula fits exactly.")
    ] = None,
    generations: Annotated[int | None, Option(metavar="N", help="Stop after this many.")] = None,
    decimal: Decimal = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Default: NAME.discovered.xlsx.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the error, and for gp the diversity.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find a formula that predicts one column from the others, and write it to a new sheet."""
    announce_compiling()
    from sheetevolve.discovery.finder import find
    from sheetevolve.discovery.request import Request
    from sheetevolve.graph.memory import without_collection
    from sheetevolve.hosts.finding import Finding, read_table
    from sheetevolve.hosts.result import output_path, plot_path
    from sheetevolve.tables.finding import Source

    with without_collection():
        source = Source.open(data, decimal)
    table = read_table(source, sheet, cells, target, inputs or (), exclude or ())
    output_path(source.book, output, "discovered")
    plot = plot and plot_path(plot)
    with stop_on_interrupt() as cancelled:
        with status_line() as show:
            request = Request(
                method,
                functions,
                seed,
                time_limit,
                generations,
                cancelled,
                lambda x: show(f"{x.evaluations:,} formulas tried  Ctrl-C keeps the best"),
            )
            finding = Finding(source, table, find(table.columns, table.target, request))
        written, formula = finding.save(output)
    if plot:
        finding.plot(plot)
    print_json(finding.as_json(written, formula)) if as_json else _print(finding, written)
    raise typer.Exit(EXIT_INTERRUPTED if cancelled() else 0)


def _print(finding: "Finding", written: Path) -> None:
    from sheetevolve.output.discovered import ranges_text
    from sheetevolve.output.stops import stop_reason

    found, data = finding.found, finding.data
    out.print(f"{data.target_name} = {found.formula}\n", style="bold green")
    figures = [
        (name, *(f"{x:.6g}" for x in accuracy))
        for name, accuracy in (("This formula", found.accuracy), ("Straight line", found.line))
    ]
    print_table(("", "Training RMSE", "R^2", "Held-out RMSE", "R^2"), figures, numeric=(1, 2, 3, 4))
    front = [
        (f"{'* ' * x.chosen}{x.size}", f"{x.held_out_rmse:.4g}", x.formula + "  (straight line)" * x.is_line)
        for x in found.front
    ]
    print_table(("Size", "Held-out RMSE", "Formula"), front, numeric=(0, 1))
    ranges = ranges_text(found, data)
    for line in (
        f"Fitted on {len(data.rows):,} rows{f', with {ranges}' if ranges else ''}.",
        *finding.remarks,
        f"Stopped because {stop_reason(found.conclusion)}.",
    ):
        out.print(line)
    out.print(f"Saved {written}", style="bold")
