"""Whole columns and spare rows, which IronCalc is slow or wrong on. LibreOffice gives the expected values."""

import openpyxl
import pytest
from openpyxl.worksheet.formula import ArrayFormula

import sheetevolve
from sheetevolve.calculation.slice import cut_slice
from sheetevolve.calculation.verdict import Disagrees
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.reading import read_workbook

DATA = {f"Data!{column}{row}": row * factor for column, factor in zip("ABC", (1, 10, -3)) for row in range(1, 10)}
DATA |= {"Data!E3": "From", "Data!E4": 2, "Data!E6": 4, "Data!E8": 6, "Data!E10": 8, "Data!E11": 9, "Data!G1": 5}
DATA |= {"Across!A1": 1, "Across!B1": 5, "Across!C1": 9, "Across!A2": 7, "Across!B2": 8, "Across!C2": 6}
NAMES = {"Tiers": "Data!$A:$C"}
FORMULAS = [
    "VLOOKUP(3.5,Data!A:C,2)",
    "VLOOKUP(30,Data!A1:C20,3,TRUE)",
    "VLOOKUP(3,Tiers,2,0)",
    "IFERROR(VLOOKUP(33,Data!A:C,2,0),-1)",
    "HLOOKUP(6,Across!1:2,2)",
    "MATCH(30,Data!A:A)",
    "MATCH(-10,Data!C:C,-1)",
    "MATCH(3.5,Data!E:E)",
    "MATCH(7,Data!G:G)",
    "LOOKUP(3.5,Data!A:A,Data!B:B)",
    "MAX(Data!A:D)+MIN(Tiers)+COUNTA(Data!A:G)+AVERAGE(Data!B2:B1048576)+MEDIAN(Data!A:A)",
    "LARGE(Data!G:G,1)+RANK(2,Data!A:A)+SUBTOTAL(9,Data!A:A)",
    "CORREL(Data!A:A,Data!C:C)",
    "SUMPRODUCT(Data!A:A,Data!B:B)",
    "SUMPRODUCT((Data!A2:A9000>2)*Data!B1:B8999)",
    'SUMPRODUCT(--(Data!A1:A5000=""))',
    "SUMPRODUCT(Data!A1:A2000+1,Data!B1:B2000+2)",
    "{MAX(IF(Data!A1:A9000<4,Data!C1:C9000))}",
    "{MIN(Data!A1:A9000*2)}",
    "{SUM(IF(Data!A1:A9000<4,1,0))}",
    "{MATCH(1,(Data!A1:A9000>2)*(Data!C1:C9000<-12),0)}",
]


def test_a_file_with_no_saved_values_gets_a_spreadsheets_answers(make_book, libreoffice):
    cells = {
        f"A{row}": ArrayFormula(f"A{row}", "=" + text[1:-1]) if text[0] == "{" else "=" + text
        for row, text in enumerate(FORMULAS, 1)
    }
    path = make_book(cells | DATA, NAMES)
    expected = openpyxl.load_workbook(libreoffice(path)[0], data_only=True)["Sheet"]
    book = read_workbook(path)
    calculated = cut_slice(book, (), list(book.formulas))
    assert not isinstance(calculated.verdict_on_baseline(), Disagrees)
    found = {text: calculated.value(Cell("Sheet", row, 1)) for row, text in enumerate(FORMULAS, 1)}
    assert found == pytest.approx({text: cell.value for text, cell in zip(FORMULAS, expected["A"])})


@pytest.mark.parametrize("evaluator", ["mirror", "recalc"])
def test_an_approximate_lookup_in_whole_columns_is_optimised(make_book, evaluator):
    path = make_book({"A1": 1, "B1": "=VLOOKUP(A1/2,Data!A:C,2)-A1"} | DATA)
    result = sheetevolve.solve(path, sheet="Sheet", maximize="B1", integer="A1=2..30", evaluator=evaluator)
    assert (result.cells["Sheet!A1"], result.fitness) == (18, 72)
    assert not result.notes


def test_blank_adjustable_cells_stay_inside_their_ranges(make_book):
    path = make_book({"A1": 1, "C1": "=MAX(A:A)"})
    result = sheetevolve.solve(path, maximize="C1", integer="A700=0..9", evaluator="recalc")
    assert result.fitness == 9
