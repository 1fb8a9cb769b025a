"""A workbook is calculated as its file tells Excel to. Expected values are worked by hand, or are Excel's own."""

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.formula import ArrayFormula

import sheetevolve
from sheetevolve.calculation.slice import cut_slice
from sheetevolve.errors import CellError
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.number_formats import Precision, shown_precision
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import saved_values
from tests.solving.test_workbook_cases import written_with_values


def value_of(path):
    return cut_slice(read_workbook(path), (), [Cell("Sheet", 1, 1)]).value(Cell("Sheet", 1, 1))


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ('TEXT(400,"yyyy")', "1905"),
        ('TEXT(400,"0.0")', "400.0"),
        ('"2020-01-01"+0', 42369),
        ('DATEVALUE("2020-01-01")', 42369),
        ('COUNTIF(B1:B2,">2020-01-01")', 1),
        ("NETWORKDAYS(B1,B1+4,B2:B3)", 2),
        ("WORKDAY(B1,1,B2:B3)", 42371),
        ("WEEKNUM(B1+4)", 2),
    ],
)
def test_dates_from_1904(make_book, formula, value):
    cells = {"A1": "=" + formula, "B1": 42369, "B2": 42370}  # Wednesday 1 January 2020, and the next day
    assert value_of(make_book(cells, change=lambda book: setattr(book, "epoch", MAC_EPOCH))) == value


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("MATCH(2,{0,1,2,3,4},-1)", CellError.NA),
        ("MATCH(2.5,{4,3,2,1},-1)", 2),
        ("SWITCH(FALSE,B9,1)", CellError.NA),
        ("SWITCH(B9,FALSE,1)", CellError.NA),
        ("PERCENTILE.EXC(SEQUENCE(48),1/49)", 1),
        ("PERCENTILE.EXC(SEQUENCE(48),0.02)", CellError.NUM),
        ('SUMPRODUCT("a")', CellError.VALUE),
        ("SUMPRODUCT(B2,B9)", CellError.VALUE),
        ("SUMPRODUCT(B2,B3)", 30),
        ("SUMPRODUCT(B2:B3,B3:B4)", 30),
        ("LOOKUP(3,{1;2;3},B1:B2)", 6),
        ("SUM(FILTER(B2:B3,1/(B2:B3-5)))", CellError.DIV0),
        ('AND("1",1)', CellError.VALUE),
        ('AND("",1)', True),
        ("N(B2:B3)", 5),
    ],
)
def test_excels_rules(make_book, formula, value):
    assert value_of(make_book({"A1": "=" + formula, "B2": 5, "B3": 6})) == value


@pytest.mark.parametrize(("area", "formula"), [("C1:E1", "=ISBLANK(A1:B1)"), ("C1:D1", "=INDEX(A1:B1,{1,2})")])
def test_what_excels_versions_differ_on_is_not_compiled(make_book, area, formula):
    book = make_book({"A1": 1, "C1": ArrayFormula(area, formula)})
    with pytest.raises(sheetevolve.UserError, match=r"Sheet!C1 .* cannot be compiled"):
        sheetevolve.compile_mirror(book, inputs=["A1"], outputs=[area])


@pytest.mark.parametrize(("is_filter", "code", "total"), [(True, 9, 5), (False, 9, 7), (False, 109, 5)])
def test_a_subtotal_leaves_out_filtered_rows_and_from_101_hidden_ones(make_book, is_filter, code, total):
    def hide(book):
        book.active.row_dimensions[4].hidden = True
        book.active.auto_filter.ref = "B2:B5"
        if is_filter:
            book.active.auto_filter.add_filter_column(0, ["1", "4"])

    assert value_of(make_book({"A1": f"=SUBTOTAL({code},B3:B5)", "B3": 1, "B4": 2, "B5": 4}, change=hide)) == total


@pytest.mark.parametrize(
    ("code", "precision"),
    [
        ("General", None),
        ("yyyy-mm-dd", None),
        ('"$"#,##0.00_)', Precision(2)),
        ("0.0%", Precision(3)),
        ('#,##0.0,," m"', Precision(-5)),
        ("[Red]0.00E+00", Precision(2, exponent_step=1)),
        ("##0.0E+0", Precision(1, exponent_step=3)),
        ("# ##0.00", Precision(2)),
        ("#,##0,.0", Precision(-2)),
    ],
)
def test_how_many_digits_a_format_shows(code, precision):
    assert shown_precision(code) == precision


def test_precision_as_displayed_rounds_the_cells_and_the_formulas(make_book):
    def as_displayed(book):
        book.calculation.fullPrecision = False
        book.active["A1"].number_format, book.active["B1"].number_format = "0.00", "0"

    book = make_book({"A1": 0, "B1": "=A1*10", "C1": "=A1*3"}, change=as_displayed)
    result = sheetevolve.solve(book, maximize="C1", real="A1=0..9", subject_to="B1<=23")
    assert (result.cells, saved_values(result.save())["B1"]) == ({"Sheet!A1": 2.34}, 23)


def shown_as(**formats):
    def change(book):
        book.calculation.fullPrecision = False
        for address, code in formats.items():
            book.active[address].number_format = code

    return change


IN_UNITS = '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0'


@pytest.mark.parametrize(
    ("code", "numbers"),
    [
        (IN_UNITS, {12.6: 13, 1234.5: 1200, 1_260_000: 1_300_000, -1234.5: -1235}),
        ("0.0;(0.00);-", {1.234: 1.2, -1.234: -1.23}),
        ("[<1]0.000;0.0", {0.1234: 0.123, -5.1234: -5.123, 5.1234: 5.1}),
        ("[>100]0;0.00;0.0", {123.456: 123, -1.234: -1.23, 1.234: 1.2}),
        ("[Red][>100]0", {123.4: 123, 1.234: 1.234}),
        ('[>=10]0"a;[<5]";General', {12.4: 12, 1.234: 1.234}),
        ("0.0;@", {-1.26: -1.3}),
        ('0.0;"loss"', {-1.26: -1.26}),
        ("##0.0E+0", {12_345: 12_300, 1234: 1200}),
    ],
)
def test_precision_as_displayed_follows_conditions_and_sections(make_book, code, numbers):
    book = make_book({"B1": 0, "A1": "=B1*1"}, change=shown_as(A1=code))
    found = sheetevolve.compile_mirror(book, inputs=["B1"], outputs=["A1"])(np.array([[*numbers]], float).T.copy())
    assert found[:, 0].tolist() == pytest.approx([*numbers.values()], rel=1e-12)


def test_an_adjustable_cell_takes_the_precision_of_the_section_that_its_bounds_lie_in(make_book):
    book = make_book({"A1": 0, "B1": "=(A1-1234.56)^2+(A1-234.56)^2*(A1<1000)"}, change=shown_as(A1=IN_UNITS))
    answers = (sheetevolve.solve(book, minimize="B1", real=f"A1={x}").cells for x in ("1000..9000", "0..999"))
    assert [x["Sheet!A1"] for x in answers] == [1200, 735]
    with pytest.raises(sheetevolve.UserError, match="Sheet!A1 in a way that the search cannot follow"):
        sheetevolve.solve(book, minimize="B1", real="A1=0..9000")


def test_a_blank_is_not_false_in_a_lambda_or_under_recalculation(make_book):
    cells = {"A1": 0, "B1": "=A1*SUM(_xlfn.MAP(C1:C3,_xlfn.LAMBDA(_xlpm.x,IFERROR(_xlfn.SWITCH(_xlpm.x,FALSE,3),1))))"}
    for evaluator in ("mirror", "recalc"):
        result = sheetevolve.solve(make_book(cells | {"C2": False}), maximize="B1", real="A1=0..2", evaluator=evaluator)
        assert (result.fitness, result.succeeded) == (10, True)


@pytest.mark.parametrize("keys", ["H1:H5", "Keys", "H1:H5*1"])
def test_a_lookup_reads_on_past_results_that_are_too_few(tmp_path, keys):
    cells = {"A1": 1, "A2": 2, "A3": 3, "B1": ("=A3*2", 6), "B2": (f"=LOOKUP(3,{keys},A1:A2)", 3)}
    cells |= {f"H{row}": row for row in range(1, 6)}
    book = written_with_values(
        tmp_path / "book.xlsx", cells, lambda book, _: book.define_name("Keys", "=Sheet!$H$1:$H$5")
    )
    for goal in ("B1", "B2"):
        assert saved_values(sheetevolve.solve(book, maximize=goal, real="A3=0..9").save())["B2"] == 9


def test_a_function_that_ironcalc_lacks_is_no_dispute(make_book):
    result = sheetevolve.solve(
        make_book({"A1": 0, "A2": 3, "B1": "=AGGREGATE(9,6,A1:A2)"}), maximize="B1", real="A1=0..2"
    )
    assert (result.fitness, result.evaluator, result.succeeded) == (5, "mirror", True)


def test_the_hidden_part_of_a_merged_cell_takes_no_part_in_an_order(make_book):
    cells = {"A1": 1, "B1": 2, "D1": 3, "A2": "=A1*3+B1*2+D1"}
    result = sheetevolve.solve(
        make_book(cells, change=lambda x: x.active.merge_cells("B1:C1")), maximize="A2", order="A1:D1"
    )
    assert result.cells == {"Sheet!A1": 3, "Sheet!B1": 2, "Sheet!D1": 1}


def test_under_manual_calculation_a_stale_value_goes_and_one_that_only_excel_knows_stays(tmp_path):
    cells = {"A1": 0, "C1": 45000, "C2": ("=WORKDAY(C1,3)-C1", 99), "C3": ('=VALUE("2/3/2023")-44980', 7)}
    cells["B1"] = ("=(A1-C2-C3)^2", 1)
    book = written_with_values(tmp_path / "book.xlsx", cells, lambda book, _: book.set_calc_mode("manual"))
    result = sheetevolve.solve(book, minimize="B1", integer="A1=0..200")
    assert result.cells == {"Sheet!A1": 5 + 7} and "out of date, as in Sheet!C2" in result.notes[0]


def test_a_spill_that_changes_size_is_followed_and_left_for_excel(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet("Sheet")
        sheet.write_column("A1", [1, 0, 0])
        sheet.write_column("B1", [5, 7, 9])
        sheet.write_dynamic_array_formula("D1", "=FILTER(B1:B3,A1:A3=1,0)", None, 5)
        sheet.write("F1", "=SUM(_xlfn.ANCHORARRAY(D1))", None, 5)
        sheet.write("F2", "=D3+1", None, 1)
    result = sheetevolve.solve(path, maximize="F1", binary="A1:A3")
    saved = saved_values(result.save())
    assert (result.fitness, saved["F1"], saved["D1"]) == (21, 21, None) and saved["F2"] in (None, 10)


def test_locked_cells_and_validation_are_named(make_book):
    def restrict(book):
        book.active.protection.sheet = True
        book.active["A2"].protection = openpyxl.styles.Protection(locked=False)
        book.active.add_data_validation(DataValidation("whole", "0", "$D$1", operator="between", sqref="A2:A3"))

    result = sheetevolve.solve(make_book({"B1": "=A1+A2", "D1": 5}, change=restrict), maximize="B1", real="A1:A2=0..9")
    assert "locked on a protected sheet: Sheet!A1." in result.notes[0]
    assert "validation forbids the new value of Sheet!A2." in result.notes[1]


def test_formulas_that_the_model_does_not_read_are_not_parsed(make_book, monkeypatch):
    from sheetevolve.formula import resolver

    cells = {"A1": 0, "B1": "=(A1-3)^2", "B2": "=B1+1"} | {
        f"Far!A{row}": f"=VLOOKUP({row},C:D,2)" for row in range(1, 99)
    }
    parsed, parse = [], resolver.parse
    monkeypatch.setattr(resolver, "parse", lambda text, origin: parsed.append(text) or parse(text, origin))
    saved = saved_values(sheetevolve.solve(make_book(cells), "Sheet", minimize="B1", real="A1").save())
    assert (saved["B2"], parsed) == (1, ["(A1-3)^2", "B1+1"])
