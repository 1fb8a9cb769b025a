"""Finds what would spoil a run, and names the cell where it begins."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from sheetevolve.errors import CellError, UserError
from sheetevolve.lowering.cells import CircularReference, Lowering, NotCompilable
from sheetevolve.solving.baseline import Baseline
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, display


class NeedsExcel(UserError):
    """Only Excel itself can compute the model."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}, which only Excel can calculate. Run the model from the add-in, with the workbook open in "
            "Excel, or write that part with worksheet functions."
        )
        self.cause = cause


def refuse_loops(baseline: Baseline, outputs: Sequence[Cell]) -> None:
    """A loop that no gene feeds is never lowered, so it is looked for here."""
    book = baseline.book
    suspects = {cell for cell in baseline.circular if not (book.iterative and cell in baseline.original.values)}
    if suspects and (read := [cell for cell in baseline.dependencies.upstream(outputs) if cell in suspects]):
        lowering = Lowering(baseline.resolver, ())
        lowering.dependencies.treat_all_as_evolving()
        with suppress(NotCompilable):
            lowering.lower(read[-1:])


def refuse_foreign(baseline: Baseline, outputs: Sequence[Cell]) -> None:
    """Before recalculating by IronCalc: whatever evolves must be something that it gets right."""
    formulas, dependencies = baseline.book.formulas, baseline.dependencies
    evolving = [x for x in reversed(dependencies.upstream(outputs)) if x in formulas and dependencies.evolves(x)]
    for cell in evolving:
        if part := baseline.foreign_part(cell):
            raise NeedsExcel(f"{cell} depends on the adjustable cells and uses {part}")
    for cell in evolving:
        if cell in baseline.circular:
            raise CircularReference([cell], baseline.book.iterative)
        ours, saved = baseline.calculated[cell], baseline.book.values.get(cell)
        # Iterative functions, such as XIRR, stop at about eight digits in Excel.
        near = isinstance(ours, float) and isinstance(saved, float) and abs(ours - saved) <= 1e-6 * max(1, abs(saved))
        if cell in baseline.distrusted and not near:
            raise NeedsExcel(f"{cell} is {display(saved)} in Excel but {display(ours)} here, so it has a formula")


def refuse_misread(baseline: Baseline, outputs: Sequence[Cell], points: Iterable[Sequence[Value]], cause: str) -> None:
    """AVERAGE(IF(...)) can be right where the model starts and wrong elsewhere. `cause` is why there is no mirror."""
    misreadings, evolves = baseline.misreadings, baseline.dependencies.evolves
    suspects = [x for x in baseline.dependencies.upstream(outputs) if evolves(x) and misreadings.is_suspect(x)]
    for point in points if suspects else ():
        baseline.recalculate(point, ())
        found = misreadings.by_mirror(suspects, dict(zip(baseline.inputs, point)), evolves)
        for cell, ours in misreadings.misread(found, baseline.calculator).items():
            if ours is not CellError.NUM:  # IronCalc lets an overflow pass
                raise NeedsExcel(f"{cause + '. ' if cause else ''}IronCalc gets {cell} wrong: it has a formula")


def error_origin(baseline: Baseline, cell: Cell, value_of: Callable[[Cell], Value]) -> Cell:
    """Follows an error back to the first cell that has it, preferring one that no gene can mend."""
    book, resolver, seen = baseline.book, baseline.resolver, {cell}
    while cell in book.formulas:
        areas = [
            area for reference in baseline.dependencies.cell_reads(cell)[0] for area in resolver.areas(reference, cell)
        ]
        read = [x for area in areas for x in book.used.within(area) if x not in seen]
        culprits = [x for x in read if isinstance(value_of(x), CellError) and value_of(x) == value_of(cell)]
        if not culprits and value_of(cell) is CellError.VALUE:
            culprits = [x for x in read if x.area in areas and isinstance(value_of(x), str)]
        if not culprits:
            break
        seen.add(cell := min(culprits, key=baseline.dependencies.evolves))
    return cell


def failure(baseline: Baseline, cell: Cell, value_of: Callable[[Cell], Value]) -> tuple[Cell, UserError]:
    """Where the error or text in a model's cell comes from, and the message for it."""
    origin = error_origin(baseline, cell, value_of)
    if origin in baseline.book.formulas and (part := baseline.foreign_part(origin)):
        return origin, NeedsExcel(f"{origin} has no saved value and uses {part}")
    effect = "" if origin == cell else f", which makes {cell} {display(value_of(cell))}"
    remedy = (
        "Mend its formula, or bound the adjustable cells to where it works"
        if baseline.dependencies.evolves(origin)
        else "Mend that cell"
    )
    return origin, UserError(f"{origin} is {display(value_of(origin))}{effect}, so no trial can be scored. {remedy}.")
