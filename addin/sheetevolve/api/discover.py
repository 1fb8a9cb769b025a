"""Discover a formula from data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sheetevolve.api.result import may_replace, output_path, plot_path
from sheetevolve.discovery.data import Data, read_data
from sheetevolve.discovery.finder import FEWEST_ROWS, Discovery, Request, find
from sheetevolve.errors import CellError, UserError
from sheetevolve.output.discovered import FormulaSheet, remarks
from sheetevolve.output.sheet import NewSheet, add_sheet
from sheetevolve.output.stops import stop_reason
from sheetevolve.solving.slice import cut_slice
from sheetevolve.tables.finding import Source
from sheetevolve.workbook.patching import request_recalculation, write_values
from sheetevolve.workbook.saving import write_file
from sheetevolve.workbook.snapshot import Workbook


def discover(
    inputs: ArrayLike,
    target: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    method: str = "auto",
    functions: str | Sequence[str] | None = None,
    seed: int = 1,
    time_limit: float | None = None,
    generations: int | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Discovery:
    """Find a formula that gives `target` (rows,) from `inputs` (rows, columns). Rows with NaN are left out.

    `method` is auto, gp or gep; `functions` is some of `+ - * / ^ SQRT EXP LN SIN COS`.
    """
    y = np.asarray(target, float).ravel()
    x = np.asarray(inputs, float)
    x = x[:, None] if x.ndim == 1 else x
    if x.ndim != 2 or len(x) != len(y) or not x.size or (names is not None and len(names) != x.shape[1]):
        raise UserError(
            f"The inputs have shape {x.shape} and the target {y.shape}. "
            "Give (rows, columns), (rows,) and a name for each column."
        )
    sound = np.isfinite(x).all(axis=1) & np.isfinite(y)
    if sound.sum() < FEWEST_ROWS:
        raise UserError(f"There are {sound.sum()} complete rows, and at least {FEWEST_ROWS} are needed. Add rows.")
    names = names or ([f"x{j + 1}" for j in range(x.shape[1])] if x.shape[1] > 1 else ["x"])
    return find(x[sound].T, y[sound], names, Request(method, functions, seed, time_limit, generations, cancelled))


def read_table(
    source: Source, sheet: str | None, cells: str | None, target: str, inputs: Sequence[str], exclude: Sequence[str]
) -> Data:
    region = source.region(sheet, cells, target)
    if formulas := source.book.formula_index.within(region):  # their saved values may be stale, or absent
        of = cut_slice(source.book, (), formulas)
        unknown = dict.fromkeys(of.baseline.failures, CellError.NA)
        source = replace(source, book=of.resolver.book.with_values(unknown))
    return read_data(source, region, target, inputs, exclude)


@dataclass(frozen=True)
class Finding:
    """A discovery, with the file that its data came from."""

    source: Source
    data: Data
    found: Discovery

    @property
    def remarks(self) -> list[str]:
        return remarks(self.found, self.data)

    def sheet(self, book: Workbook) -> NewSheet:
        return FormulaSheet(self.found, self.data, book).sheet

    def save(self, output: Path | None) -> tuple[Path, str]:
        """Where it went, and the first row's formula. A CSV file's rows become a sheet of their own."""
        book, written = self.source.book, FormulaSheet(self.found, self.data, self.source.book)
        package = book.package.copy()
        if self.source.separator:
            write_values(package, book, {cell: self.data.values.get(cell, x) for cell, x in book.values.items()})
        add_sheet(package, book, written.sheet, self.data.target_name)
        request_recalculation(package)
        path = output_path(book, output, "discovered")
        return write_file(path, package.to_bytes(), may_replace(book, output)), written.formula

    def plot(self, path: str | PathLike[str]) -> Path:
        from sheetevolve.output.plot import plot_png  # matplotlib takes half a second to import

        history, diversity = self.found.history, self.found.diversity
        panels: dict[str, dict[str, Sequence[float]]] = {"Error": {"Best": [x.best for x in history]}}
        for field in diversity[0]._fields if diversity else ():
            label = field.replace("_", " ").capitalize()
            panels[label] = {label: [getattr(diversity[x.generation], field) for x in history]}
        return write_file(
            plot_path(Path(path)), plot_png(self.data.target_name, [x.generation for x in history], panels)
        )

    def as_json(self, output: Path, formula: str) -> dict[str, object]:
        found = self.found
        return {
            "formula": formula,
            "readable": found.formula,
            "expression": found.expression,
            "front": [option._asdict() for option in found.front],
            "exact": found.exact,
            "accuracy": found.accuracy._asdict(),
            "straight_line": found.line._asdict(),
            "beats_straight_line": found.beats_line,
            "ranges": dict(zip(found.names, found.ranges)),
            "rows": len(self.data.rows),
            "skipped_rows": self.data.skipped_rows,
            "skipped_columns": self.data.skipped_columns,
            "notes": self.remarks,
            "method": found.method,
            "seed": found.seed,
            "stop_reason": stop_reason(found.conclusion),
            "output": str(output),
        }
