"""Faults that users report in how optimisers read and write workbooks, each under default settings."""

import io
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula
from openpyxl.worksheet.table import Table
from PIL import Image

import sheetevolve
from sheetevolve import UserError
from sheetevolve.workbook.package import parse_xml, unzip
from tests.conftest import saved_values

SQUARE = {"A1": 0, "B1": "=(A1-3)^2+1"}
MODEL = {"minimize": "B1", "real": "A1=-10..10"}


def test_a_model_can_span_sheets(make_book):
    cells = {"My Inputs!A1": 0, "My Inputs!A2": 0, "Calc!B1": "='My Inputs'!A1*'My Inputs'!A2", "Limits!C3": 8}
    book = make_book(cells, {"Room": "Limits!$C$3"})
    result = sheetevolve.solve(
        book, " calc", maximize="b1", real="my inputs!$A$1:a2=0..Room", subject_to="SUM('My Inputs'!A1:A2)<=room"
    )
    assert result.cells == {"My Inputs!A1": 4, "My Inputs!A2": 4}
    assert saved_values(result.save(), "Calc")["B1"] == 16


def test_the_origin_of_an_error_is_named_before_the_run(make_book):
    cells = {f"C{row}": f"=D{row}*A$1" for row in range(1, 9)} | {"D5": "#N/A", "B1": "=SUM(C:C)"}
    book = make_book(cells, change=lambda book: book.active.column_dimensions.group("C", "D", hidden=True))
    with pytest.raises(UserError, match=r"Sheet!D5 is #N/A, which makes Sheet!B1"):
        sheetevolve.solve(book, **MODEL)


def test_a_fitness_that_ignores_the_genes_is_refused(make_book):
    with pytest.raises(UserError, match="Sheet!B1 does not depend on the adjustable cells"):
        sheetevolve.solve(make_book({"A1": 1, "A2": 2, "B1": "=A2^2"}), **MODEL)


def test_so_is_one_that_reads_only_constants_through_offset(make_book):
    with pytest.raises(UserError, match="Sheet!B1 does not depend on the adjustable cells"):
        sheetevolve.solve(make_book({"A1": 1, "C2": 2, "B1": "=OFFSET(C1,1,0)"}), **MODEL)


def test_offset_is_never_stale(make_book):
    cells = {f"B{row}": f"=MOD({row}*A$2*7,23)" for row in range(1, 12)} | {"B13": "=OFFSET(B1,A1,0)*100-A1-A2"}
    result = sheetevolve.solve(make_book(cells), maximize="B13", integer=["A1=0..10", "A2=1..9"])
    assert result.fitness == max((a + 1) * b * 7 % 23 * 100 - a - b for a in range(11) for b in range(1, 10))
    assert result.evaluator == "mirror"


def test_countifs_over_whole_columns(make_book):
    cells = {"C1": "size", "D1": "kind", "C2": 5, "D2": "a", "C3": 9, "D3": "b", "C7": 12, "D7": "A"}
    book = make_book(cells | {"B1": '=COUNTIFS(C:C,">"&A1,D:D,"a")', "B2": '=COUNTIFS(C:C,"<>"&A1,D:D,"<>b")'})
    mirror = sheetevolve.compile_mirror(book, inputs=["A1"], outputs=["B1:B2"])
    assert mirror([[5], [0]]).tolist() == [[1, 1048574], [2, 1048575]]


@pytest.mark.parametrize("formula", ["=MyFitness(A1)", "=IFERROR(MyFitness(A1),0)+A1"])
def test_a_vba_function_is_refused_by_cell_and_name(make_book, formula):
    with pytest.raises(UserError, match=r"Sheet!C1 .*MYFITNESS.*add-in"):
        sheetevolve.solve(make_book({"C1": formula, "B1": "=C1+1"}), **MODEL)


def written_with_values(path, cells, prepare=lambda book, sheet: None):
    """Cells are constants, or (formula, saved value)."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Sheet")
        for address, content in cells.items():
            sheet.write_formula(address, content[0], None, content[1]) if isinstance(content, tuple) else sheet.write(
                address, content
            )
        prepare(book, sheet)
    return path


def test_a_vba_function_that_no_gene_feeds_keeps_its_saved_value(tmp_path):
    book = written_with_values(tmp_path / "book.xlsx", {"A1": 0, "C1": ("=MyRate(2)", 7), "B1": ("=(A1-C1)^2", 49)})
    result = sheetevolve.solve(book, **MODEL)
    assert result.cells == {"Sheet!A1": 7}
    assert saved_values(result.save())["C1"] == 7


@pytest.mark.parametrize("stale", [0, 99])
def test_stale_saved_values_are_not_believed(tmp_path, stale):
    cells = {"A1": 0, "C1": ("=2+3", stale), "C2": ("=DAY(DATE(2020,1,C1))", stale), "B1": ("=(A1-C2)^2", stale)}
    result = sheetevolve.solve(written_with_values(tmp_path / "book.xlsx", cells), **MODEL)
    assert result.cells == {"Sheet!A1": 5}
    assert saved_values(result.save())["C2"] == 5


def test_a_link_without_saved_values_is_refused(make_book):
    with pytest.raises(UserError, match=r"Sheet!B1 .*linked workbook"):
        sheetevolve.solve(make_book({"B1": "=VLOOKUP(A1,[1]Prices!A1:B9,2)"}), **MODEL)


def test_a_single_draw_is_fixed_by_the_seed_and_the_result_says_so(make_book):
    book = make_book({"C1": "=RAND()*5", "B1": "=(A1-C1-RANDBETWEEN(1,3))^2"})
    first, again, other = (sheetevolve.solve(book, seed=seed, draws=1, **MODEL) for seed in (1, 1, 2))
    assert first.cells == again.cells != other.cells
    assert first.fitness < 1e-15 and 1 <= first.cells["Sheet!A1"] <= 8
    assert "draws were fixed by seed 1" in first.notes[0]
    assert openpyxl.load_workbook(first.save()).active["C1"].value == "=RAND()*5"


def test_what_the_mirror_lacks_is_recalculated_even_beside_a_data_table(make_book):
    table = {"E2": 1, "E3": 2, "F1": "=B1", "F2": DataTableFormula("F2:F3", r1="A1"), "F3": 5}
    book = make_book(table | {"C1": '=VALUE(TEXT(A1,"0"))', "B1": "=(C1-4)^2"})
    result = sheetevolve.solve(book, minimize="B1", integer="A1=0..9")
    assert (result.cells, result.evaluator) == ({"Sheet!A1": 4}, "recalc")
    assert "Sheet!C1 uses TEXT" in result.notes[0] and "times slower" in result.notes[0]


def test_a_wrong_mirror_is_caught_and_replaced(make_book, monkeypatch):
    from sheetevolve.lowering.registry import FUNCTIONS

    monkeypatch.setitem(FUNCTIONS, "SIN", FUNCTIONS["TANH"])
    result = sheetevolve.solve(
        make_book({"A1": 0, "C1": "=SIN(A1)", "B1": "=C1+1"}), minimize="B1", real="A1=0..6", generations=3
    )
    assert (result.evaluator, result.fitness) == ("recalc", pytest.approx(0, abs=1e-3))
    assert result.notes[0].startswith("Sheet!C1 is")


def test_so_is_one_that_is_wrong_only_at_the_winner(make_book, monkeypatch):
    from sheetevolve.lowering.registry import FUNCTIONS

    monkeypatch.setitem(FUNCTIONS, "SIGN", FUNCTIONS["ABS"])
    book = make_book({"A1": 0, "B1": "=IF(A1=77,SIGN(A1-900),A1)"})
    result = sheetevolve.solve(book, maximize="B1", integer="A1=0..200")
    assert (result.evaluator, result.cells) == ("recalc", {"Sheet!A1": 200})


def test_choose_inside_another_function_is_recalculated_as_excel_does(make_book):
    book = make_book({"A1": 1, "C1": 5, "C2": 9, "D1": 9, "D2": 5, "B1": "=MATCH(CHOOSE(A1,C1,C2),D1:D2,0)"})
    assert sheetevolve.solve(book, minimize="B1", integer="A1=1..2", evaluator="recalc").cells == {"Sheet!A1": 2}


@pytest.mark.parametrize(
    ("formula", "best"),
    [("=(A1-SUMPRODUCT(--ISNUMBER(D1:D4)))^2", 3), ("=(A1-C1)^2", 3), ("=A1+9*SUMPRODUCT(MOD(D1:D3*A1,4))", 4)],
)
def test_functions_over_arrays_are_right_where_ironcalc_is_not(make_book, formula, best):
    cells = {"A1": 1, "D1": 1, "D2": 2, "D3": 3, "D4": "x", "C1": "=SUMPRODUCT(--ISNUMBER(D1:D4))", "B1": formula}
    result = sheetevolve.solve(make_book(cells), minimize="B1", integer="A1=1..9")
    saved = saved_values(result.save())
    assert (saved["A1"], saved["B1"], result.evaluator) == (best, result.fitness, "mirror")


def test_arrays_tables_and_names_compile(make_book):
    cells = {"D1": "Price", "E1": "Units sold", "D2": 2, "E2": "=A1*Items[[#This Row],[Price]]", "D3": 5, "E3": 1}
    cells |= {
        "G1": ArrayFormula("G1:G2", "=Items[Units sold]*Twice"),
        "B1": "=SUM(G1:G2)+SUM(Sheet:Other!H1)",
        "Other!H1": "=Sheet!A1",
    }
    book = make_book(
        cells, {"Twice": "1+1"}, change=lambda book: book.active.add_table(Table(displayName="Items", ref="D1:E3"))
    )
    assert sheetevolve.compile_mirror(book, "Sheet", inputs=["A1"], outputs=["B1"])([[3]]).tolist() == [[17]]


def test_a_spill_is_read_through_its_anchor(tmp_path):
    def spill(book, sheet):
        sheet.write_dynamic_array_formula("C1:C3", "=A1*{1;2;3}")

    book = written_with_values(tmp_path / "book.xlsx", {"A1": 0, "B1": ("=SUM(_xlfn.ANCHORARRAY(C1))+C3", 0)}, spill)
    result = sheetevolve.solve(book, evaluator="mirror", **MODEL)
    assert (result.fitness, saved_values(result.save())["C2"]) == (-90, -20)


def test_a_chain_100000_cells_deep(make_book):
    book = make_book({f"A{row}": f"=A{row + 1}+1" for row in range(1, 100_001)})
    assert sheetevolve.compile_mirror(book, inputs=["A100001"], outputs=["A1"])([[0.5]]).tolist() == [[100_000.5]]


def test_saving_leaves_every_other_part_byte_for_byte(tmp_path):
    def decorate(book, sheet):
        chart, picture = book.add_chart({"type": "line"}), io.BytesIO()
        chart.add_series({"values": "=Sheet!A1:B1"})
        Image.new("RGB", (4, 4)).save(picture, "PNG")
        sheet.insert_chart("D1", chart)
        sheet.insert_image("D20", "dot.png", {"image_data": picture})
        sheet.insert_button("K1", {"macro": "Go"})
        book.add_vba_project(io.BytesIO(b"macro bytes"), True)

    book = written_with_values(tmp_path / "book.xlsm", {"A1": 0, "B1": ("=(A1-3)^2+1", 10)}, decorate)
    package = unzip(book.read_bytes(), "")
    pivot = parse_xml(
        b'<pivotTableDefinition xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" name="P"/>'
    )
    package.add("xl/pivotTables/pivotTable1.xml", pivot, "application/xml", "xl/worksheets/sheet1.xml", "pivotTable")
    book.write_bytes(package.to_bytes())
    output = sheetevolve.solve(book, **MODEL).save()
    solved = unzip(output.read_bytes(), "").parts
    assert output.name == "book.solved.xlsm"
    assert {
        "xl/vbaProject.bin",
        "xl/charts/chart1.xml",
        "xl/media/image1.png",
        "xl/drawings/vmlDrawing1.vml",
    } < package.parts.keys()
    changed = {name for name, content in package.parts.items() if solved[name] != content}
    assert changed == {
        "xl/worksheets/sheet1.xml",
        "xl/workbook.xml",
        "xl/_rels/workbook.xml.rels",
        "[Content_Types].xml",
    }


def test_formula_cells_keep_a_readable_value(make_book):
    result = sheetevolve.solve(make_book(SQUARE | {"C1": '=IF(A1>2,"high","low")', "C2": "=1/(A1-3)"}), **MODEL)
    assert {k: v for k, v in saved_values(result.save()).items() if v} == {
        "A1": 3,
        "B1": result.fitness,
        "C1": "high",
        "C2": "#DIV/0!",
    }


def test_currency_cells_are_not_rounded_and_keep_their_format(make_book):
    def currency(book):
        book.active["A1"].number_format = book.active.column_dimensions["C"].number_format = '"$"#,##0.00'

    book = make_book({"A1": 0, "B1": "=(A1-0.123456)^2+(C9-1)^2"}, change=currency)
    sheet = openpyxl.load_workbook(sheetevolve.solve(book, minimize="B1", real="A1,C9=0..2").save()).active
    assert [(sheet[x].value, sheet[x].number_format) for x in ("A1", "C9")] == [
        (0.123456, '"$"#,##0.00'),
        (1, '"$"#,##0.00'),
    ]


@pytest.mark.parametrize("lock", ["file", "system"])
def test_an_output_that_is_open_is_saved_under_another_name(make_book, cli, tmp_path, monkeypatch, lock):
    output, replace = tmp_path / "answer.xlsx", Path.replace
    output.write_bytes(b"open in Excel")

    def refuse(source, target):
        if target == output:
            raise PermissionError(13, "in use")
        return replace(source, target)

    (tmp_path / "~$answer.xlsx").touch() if lock == "file" else monkeypatch.setattr(Path, "replace", refuse)
    run = cli("solve", make_book(SQUARE), "--minimize", "B1", "--real", "A1", "--output", output)
    assert run.code == 0 and "answer-2.xlsx" in run.out
    assert (output.read_bytes(), saved_values(tmp_path / "answer-2.xlsx")["A1"]) == (b"open in Excel", 3)


def test_a_default_name_never_replaces_a_file_and_the_input_stays(make_book):
    book = make_book(SQUARE)
    before, result = book.read_bytes(), sheetevolve.solve(book, **MODEL)
    assert [result.save().name, result.save().name] == ["book.solved.xlsx", "book.solved-2.xlsx"]
    assert book.read_bytes() == before
    assert zipfile.ZipFile(result.save(book)).testzip() is None and saved_values(book)["A1"] == 3


def test_an_input_that_was_edited_during_the_run_is_not_replaced(make_book):
    result = sheetevolve.solve(make_book(SQUARE), **MODEL)
    book = make_book(SQUARE | {"Z1": "new work"})
    assert result.save(book).name == "book-2.xlsx"
    assert saved_values(book)["Z1"] == "new work"


def test_a_long_tape_scores_constraints_and_errors_as_a_short_one_does(make_book):
    cells = {"A1": 9, "B1": "=SQRT(A1-2)", "C1": "=B12000+A1", "C2": "=A1*A1"}
    cells |= {f"B{row}": f"=ABS(B{row - 1})*1.00001" for row in range(2, 12_001)}
    result = sheetevolve.solve(make_book(cells), minimize="C1", integer="A1=0..20", subject_to="C2>=30")
    assert result.cells == {"Sheet!A1": 6} and result.fitness == pytest.approx(2 * 1.00001**11_999 + 6)
