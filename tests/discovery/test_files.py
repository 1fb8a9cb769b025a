import numpy as np
import openpyxl
import pytest

import sheetevolve
from sheetevolve import UserError
from sheetevolve.hosts.finding import read_table
from sheetevolve.tables.finding import Source
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import ROOT, opens_in_ironcalc

ROWS = [[i / 4 - 1, (i * 7 % 5) + 1000.5, i * i * 1.25] for i in range(14)]
HEADER = ["Größe", "mass", "y"]


def lines(separator=",", mark="."):
    return [separator.join(HEADER), *(separator.join(str(x).replace(".", mark) for x in row) for row in ROWS)]


def read(path, target="y", decimal=None, **how):
    return read_table(
        Source.open(path, decimal),
        how.get("sheet"),
        how.get("cells"),
        target,
        how.get("inputs", ()),
        how.get("exclude", ()),
    )


def csv_file(tmp_path, texts, encoding="utf-8", ending="\n"):
    (tmp_path / "data.csv").write_bytes(ending.join(texts).encode(encoding))
    return tmp_path / "data.csv"


def assert_clean(data):
    assert np.array([*(x.values for x in data.columns), data.target]).T.tolist() == ROWS


@pytest.mark.parametrize("target", ["y", " Y ", "c"])
@pytest.mark.parametrize(
    ("texts", "how"),
    [
        (lines(), {}),
        (lines(), {"ending": "\r\n", "encoding": "utf-8-sig"}),
        (lines(), {"ending": "\r", "encoding": "cp1252"}),
        (lines("\t"), {"encoding": "utf-16"}),
        (lines(";", ","), {}),
        (["sep=;", *lines(";", ",")], {}),
        (lines(", "), {}),
        (lines("|"), {}),
        (lines("   "), {}),
        ([*lines(), "Max,1004.5,211.25", "Std dev,1.4,71"], {}),
        ([*lines()[:4], "Subtotal,3006.5,6.25", *lines()[4:]], {}),
        (["Results, March 2024", "", *lines()[:5], "", ",,", *lines()[5:], "", "Total,14028,1023.75"], {}),
        ([line.replace("100", "1.00") for line in lines(";", ",")], {}),
        (['"' + line.replace("|", '","').replace("100", "1,00") + '"' for line in lines("|")], {}),
    ],
)
def test_a_csv_file_as_people_save_it(tmp_path, texts, how, target):
    assert_clean(read(csv_file(tmp_path, texts, **how), target))


@pytest.mark.parametrize("target", ["Y", "E"])
@pytest.mark.parametrize("cell", [lambda x: x, str, lambda x: f" {x}".replace(".", ",")])
def test_a_sheet_as_people_lay_it_out(make_book, target, cell):
    cells = {"A1": "Trial 7", "A2": "Year", "B2": 2024, "K4": "another table", "K5": 1, "E21": "=SUM(E5:E20)"}
    cells |= {f"{letter}22": f"=STDEV({letter}5:{letter}20)" for letter in "CDE"}
    for row, values in zip([4, *range(5, 10), *range(12, 21)], [HEADER, *([*map(cell, row)] for row in ROWS)]):
        cells |= {f"{letter}{row}": value for letter, value in zip("CDE", values)}
    assert_clean(read(make_book(cells), target))


@pytest.mark.parametrize("target", ["2021", "D"])
def test_years_are_headings_and_not_a_row_of_data(make_book, target):
    rows = [["Region", 2019, 2020, 2021], *(["north", *row] for row in ROWS)]
    assert_clean(read(make_book({}, change=lambda book: [*map(book.active.append, rows)]), target))


def test_a_csv_file_from_pandas(tmp_path):
    data = read(csv_file(tmp_path, [",on,y", *(f"{i},{i % 2 == 0},{i * i}" for i in range(12))]))
    assert (data.skipped_columns, [x.values.tolist() for x in data.columns]) == (
        {"A": "numbers the rows"},
        [[1, 0] * 6],
    )


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_units_far_from_one(unit):
    x = np.arange(1.0, 21)
    found = sheetevolve.discover(x * unit, 3 * x**2, generations=1)
    assert found.exact and found.line.training_r2 > 0.9
    with pytest.raises(UserError, match=r"The target has numbers of about .* other units"):
        sheetevolve.discover(x, x * unit**10)


def test_a_name_that_is_one_columns_letter_and_anothers_heading_is_asked_about(sample):
    with pytest.raises(UserError, match='Several columns could be called "C"'):
        read(sample, "G", sheet="Polynom", inputs=["C"])
    assert [x.name for x in read(sample, "G", sheet="Polynom", inputs=["c,F"]).columns] == ["c", "e"]


@pytest.mark.parametrize(("target", "rows"), [("G18:G67", 50), ("$G$17:$G$47", 30), ("G17", 50)])
def test_columns_are_given_by_their_cells(sample, target, rows):
    data = read(sample, target, sheet="Polynom", inputs=["B18:C67,F17"])
    assert (data.target_name, [x.name for x in data.columns], len(data.rows)) == ("Observed y", ["a", "b", "e"], rows)


def test_an_ambiguous_mark_is_asked_about(tmp_path):
    path = csv_file(tmp_path, ["x;y", *(f"{i};{i},{i * 37 + 100}" for i in range(1, 13))])
    with pytest.raises(UserError, match=r'B2 is "1,137".*--decimal'):
        read(path)
    assert (read(path, decimal=",").target[0], read(path, decimal=".").target[0]) == (1.137, 1137)


def test_bad_rows_and_columns_are_named_and_left_out(make_book):
    cells = dict(zip(["A1", "B1", "C1", "D1", "E1"], ["name", "x", "y", "double", "fixed"]))
    for row in range(2, 18):
        cells |= {f"A{row}": f"n{row}", f"B{row}": row, f"C{row}": f"=B{row}^2", f"D{row}": f"=C{row}*2", f"E{row}": 5}
    data = read(make_book(cells | {"B3": None, "B5": "n.d.", "C9": "#DIV/0!"}))
    assert data.skipped_columns == {
        "name": "is text that seldom repeats, like a name or an identifier",
        "double": "is computed from the target",
        "fixed": "is constant",
    }
    assert data.skipped_rows == {3: "B3 is blank", 5: 'B5 is "n.d."', 9: "C9 is #DIV/0!"}
    assert data.target[:2].tolist() == [4, 16]


@pytest.mark.parametrize(
    ("texts", "target", "message"),
    [
        (lines()[:6], "y", "5 complete rows"),
        (["x,y", *(f"{i},3" for i in range(20))], "y", 'target "y" is constant'),
        (lines(), "speed", 'no column of numbers called "speed".*"mass"'),
        ([], "y", "holds no table"),
        (lines(), "5.0", 'no column of numbers called "5.0"'),
        ([*lines(), "3,1,000.5,7"], "y", "Line 16 of data.csv has more numbers"),
        ([*lines(), "", "p,q,r", *lines()[1:]], "y", "Another table seems to start in row 17"),
    ],
)
def test_what_cannot_be_learnt_from_says_why(tmp_path, texts, target, message):
    with pytest.raises(UserError, match=message):
        read(csv_file(tmp_path, texts), target)


def test_polynom_from_its_sheet_and_its_constants_can_be_refined(cli, sample):
    run = cli("discover", sample, "--sheet", "Polynom", "--target", "Observed y", "--inputs", "B:F", "--json")
    assert run.json["expression"] == "3.2*a+4*b+5.5*c**2-6.1*d**3+3.3*e**3"
    book = openpyxl.load_workbook(run.json["output"])
    sheet = book["Observed y formula"]
    assert run.json["formula"] in [cell.value for cell in sheet["H"]] and len(sheet._charts) == 1
    sheet["B14"] = 1
    book.save(sample)
    assert sheetevolve.solve(sample, sheet.title).cells["Observed y formula!B14"] == 3.2


@pytest.mark.parametrize("sheet", ["Quadratic", "Binomial-3", "Sextic"])
def test_the_samples_fit_exactly(cli, tmp_path, sheet):
    run = cli(
        "discover",
        ROOT / "workbooks" / "DISCOVERY.xlsx",
        "--sheet",
        sheet,
        "--target",
        "y",
        "--output",
        tmp_path / "a.xlsx",
    )
    assert run.code == 0 and "fits every row exactly" in run.out


def test_the_written_column_computes_what_was_reported(cli, tmp_path, libreoffice):
    """A division and -x^2, on data with 0, under a heading that looks like a formula."""
    x = np.arange(-12, 13) / 4
    with np.errstate(all="ignore"):
        laws = {
            "auto": -(x**2) / (x**2 + 2) + np.exp(-(x**2)),
            "gp": np.where(x, 1 / x, 1) - x**2,
            "gep": 1 / (1 + x * x) - x * x,
        }
    outputs = []
    for method, y in laws.items():
        path = csv_file(tmp_path, ["=x,y", *(f"{a},{b}" for a, b in zip(x, y))])
        flags = ["--method", method, "--generations", 10 if method == "auto" else 40, "--plot", tmp_path / "plot.png"]
        report = cli("discover", path, "--target", "y", "--output", tmp_path / f"{method}.xlsx", "--json", *flags).json
        outputs.append(tmp_path / f"{method}.xlsx")
        assert method != "gp" or "IFERROR" in report["formula"]
    for ours, resaved in zip(map(read_workbook, outputs), map(read_workbook, libreoffice(*outputs))):
        engine = opens_in_ironcalc(ours.path)
        assert len(ours.formulas) == len(x) + 1
        for cell in ours.formulas:
            assert [
                engine.get_cell_value(list(ours.sheets).index(cell.sheet), cell.row, cell.column),
                resaved.values[cell],
            ] == pytest.approx([ours.values[cell]] * 2, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    "heading", ["x \u2265 0", "CO\u2082", "\u0394T", "\u041c\u0430\u0441\u0441\u0430", "\u00b5g/m\u00b3"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_heading_in_any_script_is_read_as_it_was_written(tmp_path, heading, encoding):
    for rows in (10, 40, 300):
        path = csv_file(tmp_path, [f"{heading},y", *(f"{n % 7},{n * n}" for n in range(rows))], encoding)
        assert read(path).columns[0].name == heading
