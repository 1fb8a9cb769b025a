"""sheetevolve batch"""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from typer import Argument, Option

from sheetevolve.cli.options import AsJson, Decimal, with_settings
from sheetevolve.cli.terminal import (
    announce_compiling,
    err,
    out,
    print_json,
    print_table,
    require_extra,
    stop_on_interrupt,
)
from sheetevolve.errors import EXIT_INTERRUPTED, EXIT_NO_ANSWER


@with_settings
def batch(
    books: Annotated[
        list[Path], Argument(metavar="BOOK...", help="Workbooks, or folders of them.", show_default=False)
    ],
    output: Annotated[Path, Option(metavar="FOLDER", help="Where the answers go. Use it again to resume.")],
    settings: Any,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Default: every sheet that has a model.")] = None,
    seeds: Annotated[int, Option(metavar="N", help="How many seeds to run for each.")] = 1,
    scenarios: Annotated[
        Path | None, Option(metavar="TABLE", help="A CSV file or workbook of values for input cells.")
    ] = None,
    decimal: Decimal = None,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help=".xlsx, .csv or .json. Default: FOLDER/summary.xlsx.")
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Local processes. Default: one for each core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """Solve many workbooks, seeds or scenarios, and sum them up in one table."""
    if scheduler:
        require_extra("cluster", "distributed")
    announce_compiling()
    from sheetevolve.api.batch import batch as run_batch
    from sheetevolve.batching.summary import as_json as rows_as_json

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with (
        stop_on_interrupt() as cancelled,
        Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar,
    ):
        line = bar.add_task("", total=None)
        rows, table, reused, notes = run_batch(
            books,
            output,
            sheet=sheet,
            seeds=seeds,
            scenarios=scenarios,
            decimal=decimal,
            summary=summary,
            jobs=jobs,
            scheduler=scheduler,
            cancelled=cancelled,
            on_progress=lambda done, total: bar.update(line, completed=done, total=total),
            **settings,
        )
    if as_json:
        print_json(rows_as_json(rows) | {"reused": reused, "summary": str(table), "notes": notes})
    else:
        lines = [
            (
                Path(x.book).name,
                x.sheet,
                x.scenario,
                str(x.seed or "") * (seeds > 1),
                x.status,
                "" if x.fitness is None else f"{x.fitness:.10g}",
                x.message * (not x.succeeded),
            )
            for x in sorted(rows, key=lambda x: (x.succeeded or x.status == "not run", x.status == "not run"))
        ]
        print_table(("Workbook", "Sheet", "Scenario", "Seed", "Status", "Fitness", ""), lines, numeric=(3, 5))
        for note in notes:
            out.print(f"Note: {note}", style="yellow")
        out.print(
            f"{sum(x.succeeded for x in rows)} of {len(rows)} jobs succeeded"
            + f" ({reused} finished earlier)" * bool(reused)
            + "."
        )
        out.print(f"Saved {table}" + "\nRun the same command again to finish the rest." * cancelled(), style="bold")
    raise typer.Exit(EXIT_INTERRUPTED if cancelled() else 0 if all(x.succeeded for x in rows) else EXIT_NO_ANSWER)
