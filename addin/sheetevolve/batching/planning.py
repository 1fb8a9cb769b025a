"""From workbooks, seeds and scenarios to a list of tasks."""

import hashlib
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sheetevolve.batching.task import Row, Task
from sheetevolve.errors import UserError
from sheetevolve.evaluators.sweep import Ranges
from sheetevolve.formula.references import References
from sheetevolve.hosts.job import Settings, build_model
from sheetevolve.hosts.result import plain
from sheetevolve.model.storage import choose_sheet, has_model
from sheetevolve.tables.scenarios import Scenario, read_scenarios
from sheetevolve.workbook.converting import as_xlsx
from sheetevolve.workbook.package import read_file
from sheetevolve.workbook.reading import parse_workbook

LEDGER = ".sheetevolve-batch"


def _is_our_output(path: Path) -> bool:
    """Only in a folder that a batch has written to is a summary ours."""
    is_summary = re.fullmatch(r"summary(-\d+)?", path.stem) and path.with_name(LEDGER).is_dir()
    return ".solved" in path.name or bool(is_summary)


def workbooks_in(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the workbooks in it, without Excel's lock files and our own outputs."""
    found = []
    for path in paths:
        inside = (x for x in path.glob("[!~.]*") if x.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"))
        found += sorted(x for x in inside if not _is_our_output(x)) if path.is_dir() else [path]
    if not found:
        raise UserError(
            f"There are no workbooks in {', '.join(map(str, paths))}. Name some files, or a folder that has them."
        )
    return list({path.resolve(): path for path in found}.values())


def plan(
    paths: Sequence[Path],
    sheet: str | None,
    seeds: int,
    scenarios: Path | None,
    decimal: str | None,
    settings: Settings,
) -> Iterator[Task | Row | str]:
    """A Row stands for a job that has failed already, and a text is a note for the user."""
    if seeds < 1 or (scenarios and len(paths) > 1):
        raise UserError("Give at least 1 seed, and only one workbook with --scenarios.")
    names: set[str] = set()
    for path in paths:
        try:
            content = as_xlsx(read_file(path), path.name)
            book, digest = parse_workbook(content, path), hashlib.sha256(read_file(path)).hexdigest()
            with_models = [] if sheet or scenarios else [name for name in book.sheets if has_model(book, name)]
            sheets = with_models or [choose_sheet(book, sheet)]
        except UserError as error:
            if scenarios:
                raise
            yield Row(str(path), message=str(error))
            continue
        cases = [Scenario("", {})]
        if scenarios:
            cases, notes = read_scenarios(scenarios, decimal, References(book, sheets[0]))
            yield from notes
        ranges = _ranges([case for case in cases if not case.flaw])
        for name in sheets:
            try:
                first_seed = build_model(book, name, settings).model.options.seed
            except UserError as error:
                yield Row(str(path), name, message=str(error))
                continue
            for case, seed in ((case, seed) for case in cases for seed in range(first_seed, first_seed + seeds)):
                row = Row(
                    str(path), name, case.name, seed, inputs={cell.key: plain(x) for cell, x in case.values.items()}
                )
                stem = _unused(names, path.stem, name * (len(sheets) > 1), case.name, f"seed{seed}" * (seeds > 1))
                task = Task(
                    row, content, digest, {**settings, "seed": seed}, case.values, ranges, f"{stem}.solved{book.suffix}"
                )
                yield replace(row, message=case.flaw) if case.flaw else task


def _ranges(cases: Sequence[Scenario]) -> Ranges:
    """Empty unless every value is a number."""
    columns = {
        cell: [x for case in cases if type(x := case.values[cell]) is float]
        for cell in (cases[0].values if cases else ())
    }
    return (
        {cell: (min(x), max(x)) for cell, x in columns.items()}
        if all(len(x) == len(cases) for x in columns.values())
        else {}
    )


def _unused(taken: set[str], *parts: str) -> str:
    """A name that is safe on any system, and differs from the others by more than case."""
    stem = ".".join(re.sub(r"[^\w -]", "_", part).strip()[:40] for part in parts if part)
    stem = stem.encode(sys.getfilesystemencoding(), "replace")[:200].decode(sys.getfilesystemencoding(), "ignore")
    stem = stem.replace("?", "_")  # a letter that this system's file names cannot hold
    name = next(x for n in range(1, len(taken) + 2) if (x := f"{stem}-{n}" if n > 1 else stem).casefold() not in taken)
    taken.add(name.casefold())
    return name
