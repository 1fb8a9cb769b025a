"""Formulas on a sheet in memory, computed by the mirror and by IronCalc."""

from pathlib import Path

import numpy as np

from sheetevolve.calculation.baseline import KnownCells, lender
from sheetevolve.engines.ironcalc import IronCalc
from sheetevolve.errors import CellError
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.resolver import Resolver
from sheetevolve.graph.doubts import doubts_about
from sheetevolve.lowering.cells import Lowering
from sheetevolve.lowering.columns import full_values
from sheetevolve.lowering.inputs import Input
from sheetevolve.tape.assembly import assemble
from sheetevolve.workbook.address import Cell, position_of
from sheetevolve.workbook.package import Package
from sheetevolve.workbook.snapshot import Formula, Workbook

INPUTS = [Cell("Sheet1", row, 1) for row in (1, 2, 3)]
HOME = Cell("Sheet1", 20, 10)
CONSTANTS = {
    **{"B1": 10.0, "B2": 20.0, "B3": 30.0, "B4": 40.0},
    **{"C1": "apple", "C2": "Banana", "C3": "cherry", "C4": "apricot"},
    **{"D1": True, "D2": "pear", "D3": CellError.NA, "D5": -2.5},
}
VALUES = {Cell("Sheet1", *position_of(address)): value for address, value in CONSTANTS.items()}


def scratch_book(text, home=HOME, array=True):
    formulas = {home: Formula(text, home, home.area if array else None)}
    return Resolver(Workbook(Path("scratch.xlsx"), Package({}), {"Sheet1": ""}, VALUES, formulas, {}))


def lower(text, home=HOME, array=True):
    resolver = scratch_book(text, home, array)
    lowering = Lowering(resolver, Dependencies(resolver, INPUTS), map(Input, INPUTS), lender=lender())
    lowering.must_lower = home.__eq__
    return lowering.lower([home])[0]


def by_mirror(text, *points, **how):
    """A1:A3 take each point's numbers."""
    rows = np.array([[*point, 0, 0, 0][:3] for point in points or [()]], float)
    return [values[0] for values in full_values([lower(text, **how)], rows)]


def doubted(text, *points):
    return assemble(doubts_about([lower(text).data]))(np.array(points, float))[:, 0].tolist()


def by_ironcalc(text, *points):
    resolver = scratch_book(text)
    sheets = (KnownCells(resolver, Dependencies(resolver, ()), known=dict(zip(INPUTS, map(float, x)))) for x in points)
    return [IronCalc().witness([HOME], cells)[HOME] for cells in sheets]


def lower_sheet(contents, inputs, outputs, **settings):
    """`contents` maps addresses to values and to formulas, which start with =."""
    cells = {cell_at(address): content for address, content in contents.items()}
    formulas = {cell: Formula(x[1:], cell) for cell, x in cells.items() if str(x).startswith("=")}
    values = {cell: x for cell, x in cells.items() if cell not in formulas}
    book = Workbook(Path("scratch.xlsx"), Package({}), {"Sheet1": ""}, values, formulas, {}, **settings)
    resolver = Resolver(book)
    return Lowering(resolver, Dependencies(resolver, [x.cell for x in inputs]), inputs).lower(map(cell_at, outputs))


def cell_at(address):
    return Cell("Sheet1", *position_of(address))
