"""Turns formulas into the values that they show, so that their cells can be adjusted."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace

from openpyxl.formula.translate import Translator

from sheetevolve.errors import UserError
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.package import MAIN
from sheetevolve.workbook.patching import SheetEditor, write_values
from sheetevolve.workbook.reading import parse_workbook
from sheetevolve.workbook.snapshot import Workbook


def without_formulas(book: Workbook, cells: Sequence[Cell]) -> Workbook:
    replaced, package = {cell for cell in cells if cell in book.formulas}, book.package.copy()
    if not replaced:
        return book
    for cell in sorted(replaced):
        if book.formulas[cell].area:
            raise UserError(f"{cell} is part of an array formula, so it cannot be overwritten. Type a value in Excel.")
    for sheet in {cell.sheet for cell in replaced}:
        editor = SheetEditor(package.parts[book.sheets[sheet]])
        # A shared formula's text is kept in its first cell, so the others need their own.
        for cell in [x for x, formula in book.formulas.items() if x.sheet == sheet and {x, formula.origin} & replaced]:
            element = editor.cell(cell)
            formula = element.findall(MAIN + "f")[0]
            formula.attrib.clear()
            text, origin, _, _ = book.formulas[cell]
            formula.text = Translator("=" + text, origin.address).translate_formula(cell.address)[1:]
            if cell in replaced:
                element.remove(formula)
        package.store(book.sheets[sheet], editor.root)
    package.unlink(package.workbook_part, "calcChain")  # it lists every formula, and Excel makes it anew
    plain = replace(parse_workbook(package.to_bytes(zipfile.ZIP_STORED), book.path), converted_from=book.converted_from)
    write_values(plain.package, plain, {cell: plain.values.get(cell) for cell in replaced})
    return plain
