"""Faults that show only in the files that are written, or from one run to the next."""

import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import openpyxl
import pytest

import sheetevolve
from sheetevolve import UserError
from sheetevolve.hosts.job import Job
from sheetevolve.output.record import read_record
from sheetevolve.workbook.address import Cell, quote_sheet
from sheetevolve.workbook.csv_files import read_csv
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import NO_HURRY, saved_values

SQUARE = {"A1": 0, "C1": 3, "B1": "=(A1-C1)^2"}
MODEL = {"minimize": "B1", "real": "A1=-10..10"}


def test_a_groups_list_outlives_a_save_by_another_program(make_book, libreoffice):
    cells = {"A1": 10, "A2": 20, "A3": 30, "B1": "=SUM(A1:A3)", "C1": 5}
    solved = sheetevolve.solve(make_book(cells), minimize="B1", group="A1:A3", subject_to="A1:A3>=C1").save()
    book = openpyxl.load_workbook(resaved := libreoffice(solved)[0])
    book.active["C1"] = 25
    book.save(resaved)
    assert sheetevolve.solve(resaved).fitness == sheetevolve.solve(resaved, group="A1:A3").fitness == 90


@pytest.mark.parametrize("name", ["R2_model", "C1Data", "RC1x", "rc", "true", "A1", "My sheet"])
def test_a_name_that_begins_like_an_address_is_quoted(name):
    assert quote_sheet(name) == f"'{name}'"


@pytest.mark.parametrize("name", ["Report", "Costs", "RCx", "Sheet1"])
def test_other_names_are_not(name):
    assert quote_sheet(name) == name


def test_a_stored_formula_has_the_files_own_syntax(make_book):
    solved = sheetevolve.solve(make_book(SQUARE), subject_to="STDEV.S(A1,C1)+MAXIFS(C1,C1,3)<=9", **MODEL).save()
    stored = read_workbook(solved).names["Sheet", "sheetevolve_constraints1_left"]
    assert stored.startswith("_xlfn.STDEV.S(") and "+_xlfn.MAXIFS(" in stored
    assert sheetevolve.solve(solved).fitness == 0
    with pytest.raises(UserError, match="gives SUMIF a calculation where Excel takes only a range"):
        sheetevolve.solve(solved, subject_to='SUMIF(A1:A2*2,">1")<=9')


def test_every_order_is_tried_without_holding_them_all(make_book):
    cells = {f"A{row}": row for row in range(1, 11)} | {"B1": "=A1*A2-A3*A10+A4*A5"}
    book = make_book(cells)
    tracemalloc.start()
    result = sheetevolve.solve(book, maximize="B1", order="A1:A10")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.fitness == 10 * 9 + 8 * 7 - 2 and peak < 100e6


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_while_a_file_is_read_ends_the_command(make_book):
    script = """
import sys, time
from sheetevolve.workbook import reading
from sheetevolve.cli.main import main
reading.parse_workbook = lambda *_: (print("reading", flush=True), time.sleep(600))
main()
"""
    command = [sys.executable, "-c", script, "solve", make_book(SQUARE), "--minimize", "B1", "--real", "A1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130 and "Traceback" not in process.stderr.read()


def test_a_linear_model_is_solved_after_the_caller_has_used_highs_with_threads(make_book):
    script = """
import sys, highspy, sheetevolve
highs = highspy.Highs()
highs.setOptionValue("output_flag", False)
highs.setOptionValue("threads", 3)
highs.addVar(0, 1)
highs.run()
print(sheetevolve.solve(sys.argv[1], maximize="B1", real="A1:A2=0..", subject_to="A1+2*A2<=4").status)
"""
    run = subprocess.run([sys.executable, "-c", script, make_book({"B1": "=A1+3*A2"})], capture_output=True, text=True)
    assert run.stdout.strip() == "optimal", run.stderr


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_results_sheet_is_replaced_only_while_it_is_as_we_wrote_it(make_book, is_edited):
    solved = sheetevolve.solve(make_book(SQUARE), results_sheet=True, **MODEL).save()
    book = openpyxl.load_workbook(solved)
    if is_edited:
        book["Sheet results"]["H2"] = "Ask about this"
    book.save(solved)
    again = openpyxl.load_workbook(sheetevolve.solve(solved).save())
    assert again.sheetnames == ["Sheet", "Sheet results", *(["Sheet results 2"] if is_edited else [])]


def test_after_a_scenario_is_edited_its_name_holds_the_current_answer(make_book, tmp_path):
    book, table, folder = make_book(SQUARE), tmp_path / "cases.csv", tmp_path / "answers"
    for value in (4, 5, 4):
        table.write_text(f"Scenario,C1\nLean,{value}\n")
        sheetevolve.batch([book], folder, scenarios=table, jobs=1, **MODEL)
        assert saved_values(folder / "book.Lean.solved.xlsx")["A1"] == value
    assert len([*folder.glob("*.solved*")]) == 1
    for record in folder.glob(".sheetevolve-batch/*.json"):
        record.write_text("")
    assert sheetevolve.batch([book], folder, scenarios=table, jobs=1, **MODEL).rows[0].succeeded


def test_a_converted_file_is_said_to_be(make_book, libreoffice):
    [old] = libreoffice(make_book(SQUARE), suffix="xls")
    assert "converted" in (note := sheetevolve.solve(old, **MODEL).notes[0]) and "macros" in note


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("heading", ["25°C", "São Paulo", "Cost €", "Größe"])
def test_a_csv_is_read_in_the_encodings_that_spreadsheets_save(tmp_path, encoding, heading):
    (path := tmp_path / "data.csv").write_text(f"{heading},y\n1,2\n3,4\n", encoding=encoding)
    assert read_csv(path)[0].values[Cell("Data", 1, 1)] == heading


def test_emoji_are_read_and_a_nul_is_refused(tmp_path):
    (path := tmp_path / "data.csv").write_text("x 🙂,y\n1,2\n3,4\n", encoding="utf-8")
    assert read_csv(path)[0].values[Cell("Data", 1, 1)] == "x 🙂"
    path.write_bytes(b"x,y\n1,2\n3,\x004\n5,6\n")
    with pytest.raises(UserError, match=r"NUL character|holds no table"):
        read_csv(path)


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--population", "1000000000"], "between 2 and 1,000,000"), (["--output", "x" * 300 + ".xlsx"], "cannot be")],
)
def test_one_clear_message(make_book, cli, flags, words):
    run = cli("solve", make_book(SQUARE), "--minimize", "B1", "--real", "A1", *flags)
    assert run.code == 2 and words in run.err


def test_an_accented_label_in_a_plain_locale(make_book, tmp_path):
    (table := tmp_path / "cases.csv").write_text("Scenario,C1\nÉté,4\n", encoding="utf-8")
    flags = ["--minimize", "B1", "--real", "A1", "--scenarios", table, "--output", tmp_path / "answers"]
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "sheetevolve", "batch", make_book(SQUARE), *flags]
    assert subprocess.run(command, env=plain, capture_output=True).returncode == 0


def test_an_option_of_another_method_is_said_to_have_no_effect(make_book):
    assert (
        sheetevolve.solve(make_book(SQUARE), population=50, **MODEL).notes[0].startswith("--population has no effect")
    )


def test_check_does_not_call_min_smooth(make_book, cli):
    run = cli("check", make_book({"B1": "=MIN(A1,A2)"}), "--maximize", "B1", "--integer", "A1:A2=0..9", "--json")
    assert run.json["structure"] == "neither"


def test_no_restarts_are_counted_where_none_reached_the_answer(make_book):
    result = sheetevolve.solve(make_book({"B1": "=SIN(A1*9)+A1/9"}), maximize="B1", real="A1=0..9", generations=25)
    assert result.restarts[0] or not result.restarts[1]


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("released/*/*.xlsx")), ids=lambda x: f"{x.parent.name}-{x.stem}"
)
def test_what_a_release_wrote_opens_solves_and_continues(path, tmp_path):
    book = read_workbook(path)
    sheets = [sheet for sheet, name in book.names if name == "sheetevolve_version"]
    assert sheets and all(Job.open(path, sheet, {}).compiled.evaluator.name == "mirror" for sheet in sheets)
    were_run = [sheet for sheet in sheets if (sheet, "sheetevolve_run") in book.names]
    assert were_run or path.stem == "discovered"
    limits = {"generations": 5, "time_limit": NO_HURRY}
    for sheet in were_run:
        continued = sheetevolve.solve(path, sheet, resume=True, **limits)
        assert continued.succeeded
        assert [gene.before for gene in continued.answer.genes] == read_record(book, sheet).written
    for sheet in sheets:
        solved = sheetevolve.solve(path, sheet, **limits)
        output = solved.save(tmp_path / "again.xlsx")
        assert solved.succeeded and read_workbook(output).formulas == book.formulas
        assert sheetevolve.solve(output, sheet, resume=True, **limits).succeeded
