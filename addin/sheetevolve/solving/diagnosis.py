"""Finds what would spoil a run, and names the cell where it begins."""

from collections.abc import Callable

from sheetevolve.calculation.slice import Slice
from sheetevolve.engines.ironcalc import knows_function
from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.resolver import Resolver
from sheetevolve.formula.signatures import RANDOM
from sheetevolve.formula.syntax import Call, Name
from sheetevolve.lowering.registry import FUNCTIONS
from sheetevolve.solving.notes import Obstacle
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.snapshot import DATA_TABLE
from sheetevolve.workbook.values import Value, display


class NeedsExcel(UserError):
    """Only Excel itself can compute the model."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(
            f"{obstacle.cell} {obstacle.reason}, so this model needs Excel itself. Run it from the add-in, with the "
            "workbook open in Excel, or write that formula in another way."
        )


def foreign_part(resolver: Resolver, cell: Cell) -> Obstacle | None:
    """What neither we nor IronCalc could calculate in a formula, whichever of its branches are taken."""
    try:
        parts = [*resolver.parts(resolver.tree(cell), cell.sheet)]
    except UserError:
        return Obstacle(cell, "has a formula that we cannot read")
    variables = {part.name.upper() for part in parts if isinstance(part, Name)}
    for name in (part.name for part in parts if isinstance(part, Call) and part.name):
        if name == DATA_TABLE:
            return Obstacle(cell, "is part of a data table")
        if name in RANDOM:
            return Obstacle(cell, f"uses {name} in a form whose draws cannot be fixed")
        is_defined = name in variables or resolver.definition(Name(None, name), cell.sheet) is not None
        if not (is_defined or name in FUNCTIONS or knows_function(name)):
            return Obstacle(cell, f"uses the function {name}")
    return None


def _error_origin(of: Slice, cell: Cell, value_of: Callable[[Cell], Value]) -> Cell:
    """Follows an error back to the first cell that has it, preferring one that no gene can mend."""
    resolver, book, seen = of.resolver, of.resolver.book, {cell}
    while cell in book.formulas:
        areas = [area for reference in of.dependencies.cell_reads(cell)[0] for area in resolver.areas(reference, cell)]
        read = [x for area in areas for x in book.used.within(area) if x not in seen]
        culprits = [x for x in read if isinstance(value_of(x), CellError) and value_of(x) == value_of(cell)]
        if not culprits and value_of(cell) is CellError.VALUE:
            culprits = [x for x in read if x.area in areas and isinstance(value_of(x), str)]
        if not culprits:
            break
        seen.add(cell := min(culprits, key=of.dependencies.evolves))
    return cell


def failure(of: Slice, cell: Cell, value_of: Callable[[Cell], Value]) -> tuple[Cell, UserError]:
    """Where the error or text in a model's cell comes from, and the message for it."""
    origin = _error_origin(of, cell, value_of)
    effect = "" if origin == cell else f", which makes {cell} {display(value_of(cell))}"
    remedy = (
        "Mend its formula, or bound the adjustable cells to where it works"
        if of.dependencies.evolves(origin)
        else "Mend that cell"
    )
    return origin, UserError(f"{origin} is {display(value_of(origin))}{effect}, so no trial can be scored. {remedy}.")
