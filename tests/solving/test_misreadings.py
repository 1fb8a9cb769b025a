"""Ordinary formulas that IronCalc gets wrong, in files with no saved values. Expected values are worked by hand."""

import pytest
import xlsxwriter
from openpyxl.worksheet.formula import ArrayFormula

import sheetevolve
from sheetevolve.calculation.slice import cut_slice
from sheetevolve.evaluators.sweep import with_inputs
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import saved_values

DATA = {
    "D1": "North",
    "D2": "South",
    "D3": "North",
    "D4": "East",
    "E1": 2,
    "E2": 10,
    "E3": 6,
    "E4": 30,
    "F1": 0,
    "F2": 2,
    "F5": 9,
}


def formula(cell, text):
    return ArrayFormula(cell, "=" + text[1:-1]) if text[0] == "{" else "=" + text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('COUNTIF(D1:D20,"<>North")', 18),
        ('SUMIF(D1:D4,"North",E1)', 8),
        ('{AVERAGE(IF(D1:D4="North",E1:E4))}', 4),
        ('{MEDIAN(IF(D1:D4<>"North",E1:E4))}', 20),
        ("{PRODUCT(E1:E2+1)}", 33),
        ('LOOKUP(2,1/(D1:D9="North"),E1:E9)', 6),
        ("VLOOKUP(6,CHOOSE({1,2},E1:E4,E2:E5),2,0)", 30),
        ("SUM(E1:INDEX(E1:E4,3))", 18),
        ("SUM(IF(E1>1,E1:E2,E3:E4))", 12),
        ("COVAR(E1:E5,F1:F5)+3", 7),
        ("IFERROR(MATCH(G1,F1:F5,0),7)", 7),
        ("INT(4.35*100)-400", 35),
        ("SUM(OFFSET(E3,0,0,-2))", 16),
        ("SUM(Jan:Feb!A1)", 7),
        ("Rate*100", 25),
        ("SUM(Alias)", 48),
        ("Total", 12),
    ],
)
def test_a_constant_has_excels_value(make_book, text, value):
    cells = DATA | {"A1": 0, "C1": formula("C1", text), "C2": formula("C2", text), "B1": "=(2*A1-C1-C2)^2"}
    names = {"Rate": "0.25", "Amounts": "Sheet!$E$1:$E$4", "Alias": "Amounts", "Total": "Sheet!$E$1+Sheet!$E$2"}
    book = make_book(cells | {"Jan!A1": 3, "Feb!A1": 4}, names)
    result = sheetevolve.solve(book, sheet="Sheet", minimize="B1", integer="A1=0..99")
    assert (result.cells, result.fitness) == ({"Sheet!A1": value}, 0)


ABOVE = "{AVERAGE(IF(E1:E4>A1,E1:E4))-A1/9}"  # right in IronCalc only while every item passes


def test_an_evolving_one_stays_on_the_mirror(make_book):
    book = make_book(DATA | {"A1": 0, "B1": formula("B1", ABOVE), "C1": "=B1*9"})
    result = sheetevolve.solve(book, maximize="B1", integer="A1=0..29")
    assert (result.cells, result.evaluator) == ({"Sheet!A1": 10}, "mirror")
    assert saved_values(result.save())["C1"] == pytest.approx(260)


def test_one_outside_the_model_is_saved_with_excels_value(make_book):
    book = make_book(DATA | {"A1": 0, "B1": "=(A1-9)^2", "C1": formula("C1", ABOVE), "C2": "=C1*2"})
    saved = saved_values(sheetevolve.solve(book, minimize="B1", integer="A1=0..29").save())
    assert (saved["C1"], saved["C2"]) == (19, 38)


def test_it_is_recalculated_by_our_own_functions_where_it_cannot_be_compiled(make_book):
    book = make_book(DATA | {"A1": 0, "B1": formula("B1", ABOVE), "C1": '=B1+LEN(TEXT(A1,"00"))'})
    result = sheetevolve.solve(book, maximize="C1", integer="A1=0..29")
    assert (result.cells, result.fitness) == ({"Sheet!A1": 10}, pytest.approx(32 - 10 / 9))


def with_saved_values(path, cells, asks_recalculation=False):
    """`cells` may hold (formula, saved value)."""
    with xlsxwriter.Workbook(path) as book:
        book.calc_on_load = asks_recalculation
        sheet = book.add_worksheet("Sheet")
        for address, content in cells.items():
            text, *saved = content if isinstance(content, tuple) else (content,)
            sheet.write(address, text, None, *saved)
    return path


def test_a_placeholder_of_zero_does_not_confirm_ironcalcs_zero(tmp_path):
    cells = DATA | {"A1": 0, "C4": "=SUMPRODUCT(--(LEN(D1:D4)>4))", "B1": "=(A1-C4)^2"}
    book = with_saved_values(tmp_path / "book.xlsx", cells, asks_recalculation=True)
    assert sheetevolve.solve(book, minimize="B1", integer="A1=0..9").cells == {"Sheet!A1": 3}


def test_one_outside_the_model_leaves_the_answer_confirmed(make_book):
    book = make_book(DATA | {"A1": 5, "B1": "=(A1-9)^2", "C1": formula("C1", ABOVE)})
    assert not sheetevolve.solve(book, minimize="B1", integer="A1=0..29").notes


def test_one_that_is_wrong_only_at_the_start_is_saved_afresh(make_book):
    count = formula("C1", "{COUNT(IF(E1:E4>A1,E1:E4))}")  # 0 in IronCalc, whatever A1 is
    book = make_book(DATA | {"A1": 5, "B1": "=(A1-40)^2", "C1": count, "C2": "=C1+1"})
    saved = saved_values(sheetevolve.solve(book, minimize="B1", integer="A1=0..50").save())
    assert (saved["C1"], saved["C2"]) == (0, 1)


def test_a_saved_value_outranks_the_mirror_beside_a_model_expression(tmp_path):
    cells = DATA | {"A1": 0, "C1": ('=COUNTIF(D1:D20,"<>North")', 11), "B1": ("=A1*2", 0)}
    book = with_saved_values(tmp_path / "book.xlsx", cells)
    result = sheetevolve.solve(book, maximize="B1", integer="A1=0..99", subject_to="A1<=C1+1")
    assert result.cells == {"Sheet!A1": 12}


def test_one_that_reads_a_function_only_excel_has_is_saved_with_excels_value(tmp_path):
    cells = DATA | {"A1": 0, "B1": ("=(A1-9)^2", 81), "E4": ("=MYMACRO(1)", 30), "C1": ("{=" + ABOVE[1:], 12)}
    result = sheetevolve.solve(with_saved_values(tmp_path / "book.xlsx", cells), minimize="B1", integer="A1=0..29")
    assert saved_values(result.save())["C1"] == 19


def test_a_changed_input_reaches_one_that_ironcalc_leaves_as_it_was(tmp_path):
    cells = DATA | {"G1": 5, "C4": ("=SUMPRODUCT(--(LEN(D1:D4)>G1))", 0)}
    book = with_inputs(read_workbook(with_saved_values(tmp_path / "book.xlsx", cells)), {Cell("Sheet", 1, 7): 4.0})
    assert cut_slice(book, (), [Cell("Sheet", 4, 3)]).value(Cell("Sheet", 4, 3)) == 3


def test_a_relative_name_moves_with_its_formula(make_book):
    book = make_book(DATA | {"A1": 0, "C2": "=Amount", "B1": "=(A1-C2)^2"}, {"Amount": "Sheet!$E1"})
    assert sheetevolve.solve(book, minimize="B1", integer="A1=0..29").cells == {"Sheet!A1": 10}


def test_an_unreadable_formula_outside_the_model_keeps_its_value(tmp_path):
    union = ("=SUM((E1~E2))", 12)  # as LibreOffice writes it
    cells = DATA | {"A1": 0, "B1": ("=(A1-9)^2", 81), "C1": union, "C2": ("=INT(C1+A1)", 12)}
    result = sheetevolve.solve(with_saved_values(tmp_path / "book.xlsx", cells), minimize="B1", integer="A1=0..29")
    saved = saved_values(result.save())
    assert (saved["C1"], saved["C2"]) == (12, 21)


@pytest.mark.parametrize("evaluator", ["mirror", "recalc"])
def test_named_constants_and_formulas_are_recalculated_and_confirmed(make_book, evaluator):
    names = {"Rate": "0.25", "Gap": "Sheet!$A$1-Sheet!$E$3", "Used": "OFFSET(Sheet!$E$1,0,0,COUNT(Sheet!$E:$E))"}
    book = make_book(DATA | {"A1": 0, "B1": "=Gap^2+Rate*SUM(Used)"}, names)
    result = sheetevolve.solve(book, minimize="B1", integer="A1=0..29", evaluator=evaluator)
    assert (result.cells, result.fitness, list(result.notes)) == ({"Sheet!A1": 6}, 12, [])


def test_saving_follows_an_offset_that_the_answer_moves(tmp_path):
    cells = DATA | {"A1": 0, "B1": ("=(A1-2)^2", 4), "C1": ("=OFFSET(E1,1,0)", 10), "C2": ("=OFFSET(E1,A1,0)", 2)}
    result = sheetevolve.solve(with_saved_values(tmp_path / "book.xlsx", cells), minimize="B1", integer="A1=0..3")
    saved = saved_values(result.save())
    assert (saved["C1"], saved["C2"]) == (10, 6)
