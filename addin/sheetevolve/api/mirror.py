"""A workbook's formulas as a fast function."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sheetevolve.calculation.numbers import as_number
from sheetevolve.calculation.slice import cut_slice
from sheetevolve.calculation.verdict import Disagrees, worst
from sheetevolve.errors import UserError
from sheetevolve.evaluators.mirror import Mirror as CompiledSlice
from sheetevolve.evaluators.mirror import compile_slice
from sheetevolve.evaluators.on_mirror import MirrorEvaluator
from sheetevolve.evaluators.verification import probe_count, verify
from sheetevolve.formula.references import References
from sheetevolve.formulation.space import Chromosome, Floats, Kind, Space
from sheetevolve.graph.memory import without_collection
from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.lowering.inputs import Input
from sheetevolve.model.storage import choose_sheet
from sheetevolve.model.validation import unadjustable
from sheetevolve.solving.choosing import as_obstacle
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.reading import read_workbook


class Mirror:
    """Call it with an (n, inputs) array to get (n, outputs), with NaN where a cell is an error or text."""

    def __init__(self, evaluator: MirrorEvaluator, outputs: Sequence[Cell]) -> None:
        inputs = evaluator.mirror.inputs
        self.inputs = [item.cell.key for item in inputs]
        self.outputs = [cell.key for cell in outputs]
        self._low, self._high = np.array([(item.low, item.high) for item in inputs]).reshape(-1, 2).T
        self._bounded = bool(np.isfinite([self._low, self._high]).any())
        self._compute = evaluator.compile(lambda readings: [readings.nodes[cell] for cell in outputs]).evaluate

    def __call__(self, candidates: ArrayLike) -> Floats:
        block = np.require(candidates, np.float64, ["C", "W"])
        if block.ndim != 2 or block.shape[1] != len(self.inputs):
            raise UserError(f"The mirror takes an array of shape (n, {len(self.inputs)}), not {block.shape}.")
        sound = np.isfinite(block)
        if self._bounded:
            sound &= (block >= self._low) & (block <= self._high)
        if sound.all():
            return self._compute(block)
        results = np.full((len(block), len(self.outputs)), np.nan)
        results[sound.all(axis=1)] = self._compute(block[sound.all(axis=1)])
        return results


def compile_mirror(
    book: str | PathLike[str],
    sheet: str | None = None,
    *,
    inputs: Sequence[str],
    outputs: Sequence[str],
    threads: int = 1,
    bounds: Sequence[tuple[float, float]] | None = None,
    seed: int = 1,
) -> Mirror:
    """Compile the formulas between some ranges and others. Each range is taken row by row.

    `bounds` has one (low, high) for each of `inputs`; they tell OFFSET how far it can reach, and a
    candidate outside them gives NaN. `seed` fixes RAND. Raises UserError, naming the cell, for a
    formula that cannot be compiled.
    """
    with without_collection():
        workbook = read_workbook(Path(book))
        references = References(workbook, choose_sheet(workbook, sheet))

        def cells(text: str) -> list[Cell]:
            return [cell for area in references.areas(text) for cell in area.cells()]

        inputs, outputs = ([texts] if isinstance(texts, str) else texts for texts in (inputs, outputs))
        limits = bounds or [(-np.inf, np.inf)] * len(inputs)
        adjustable = [Input(cell, *limit) for text, limit in zip(inputs, limits, strict=True) for cell in cells(text)]
        wanted = [cell for text in outputs for cell in cells(text)]
        for message in unadjustable([item.cell for item in adjustable], workbook, set()):
            raise UserError(message)
        of = cut_slice(workbook, [item.cell for item in adjustable], [*dict.fromkeys(wanted)], seed=seed)
        mirror = compile_slice(of, adjustable)
        verdict = worst([verify(mirror, *_points_to_verify(mirror)).verdict, of.verdict_on_baseline(set(mirror.cells))])
        if isinstance(verdict, Disagrees):
            raise NotCompilable(*as_obstacle(verdict))
        return Mirror(MirrorEvaluator(mirror, threads), wanted)


def _points_to_verify(mirror: CompiledSlice) -> tuple[Floats, Floats | None]:
    """Random candidates, and the one in the cells if it is one."""
    of, inputs = mirror.slice, mirror.inputs
    present = [of.value(item.cell) for item in inputs]
    low, high = np.array([(item.low, item.high) for item in inputs]).reshape(-1, 2).T
    start = np.clip(np.nan_to_num([*map(as_number, present)]), low, high)
    space = Space((Chromosome(Kind.REAL, 0, len(inputs)),), low, high, start)
    return space.sample(np.random.default_rng(0), probe_count(mirror)), start if start.tolist() == present else None
