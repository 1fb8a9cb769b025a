"""What the add-in needs of Excel, through xlwings alone. It runs against every Excel, or stand-in, that is at hand."""

import itertools
import subprocess
import sys

import pytest
import xlwings

import sheetevolve
from sheetevolve import UserError
from sheetevolve.cli.macro import solve_with_flags
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import for_this_system
from sheetevolve.hosts.excel_host import ExcelHost
from sheetevolve.hosts.job import build_model
from sheetevolve.hosts.self_test import self_test
from sheetevolve.model.storage import load_model
from sheetevolve.workbook.address import Area
from tests.excel.calc import UNDER_WINE
from tests.windows.sharing import only_excel

NATIVE = for_this_system()
STAND_INS = ["LibreOffice", *["COM"] * UNDER_WINE]
CELLS = {"A1": 1, "A2": 2, "C1": 3, "B1": "=(A1-C1)^2+(A2-5)^2+1", "D1": "Café, l'an"}
MODEL = {"minimize": "B1", "real": "A1:A2=0..9"}
GENES = Area("Sheet", 1, 1, 2, 1)


def has_real_excel():
    if UNDER_WINE or sys.platform != "win32":
        return sys.platform == "darwin" and subprocess.run(["open", "-Ra", "Microsoft Excel"]).returncode == 0
    return subprocess.run(["reg", "query", r"HKCR\Excel.Application"], capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def own_excel():
    with only_excel():
        app = xlwings.App(visible=False, add_book=False)
        yield app
        app.quit()


@pytest.fixture(params=[*STAND_INS, *["Excel"] * has_real_excel()])
def excel(request):
    if request.param == "LibreOffice":
        yield xlwings.App(impl=request.getfixturevalue("office"))
        return
    yield (app := request.getfixturevalue("own_excel"))
    app.api.Reset() if UNDER_WINE else [book.close() for book in app.books]


on_stand_ins = pytest.mark.parametrize("excel", STAND_INS, indirect=True)


def solve(live, sheet="Sheet", **settings):
    host = ExcelHost(live)
    book = host.snapshot()
    return host, host.solve(book, build_model(book, sheet, settings), resume=False)


def test_every_assumption_that_the_doctor_tries(excel):
    findings = [*self_test(excel, NATIVE)]
    assert len(findings) == 9 and [finding for finding in findings if not finding.sound] == []


def test_a_constraint_that_is_too_long_for_evaluate_is_confirmed(excel, make_book):
    path = make_book(CELLS, change=lambda book: setattr(book.active, "title", "Production plan"))
    live = LiveBook(excel.books.open(path), NATIVE)
    _, result = solve(live, "Production plan", subject_to="+".join(["A1", "A2"] * 6) + "<=36", **MODEL)
    assert (result.evaluator, result.answer.values) == ("mirror", pytest.approx([2, 4]))
    assert "Excel confirms the answer" in result.checks and not any("scratch" in name for name in live.names())


def test_a_results_sheet_is_added_to_an_xls(excel, make_book, tmp_path):
    NATIVE.save_as_xls(book := excel.books.open(make_book(CELLS)), tmp_path / "old.xls")
    NATIVE.close(book)
    live = LiveBook(book := excel.books.open(tmp_path / "old.xls"), NATIVE)
    host, result = solve(live, minimize="B1", integer="A1=0..4")
    host.keep(result, with_sheet=True)
    assert [sheet.name for sheet in book.sheets] == ["Sheet", "Sheet results"] and live.read(GENES) == [3, 2]


def test_a_script_changes_no_cell_until_it_writes(excel, make_book):
    live = LiveBook(book := excel.books.open(make_book(CELLS)), NATIVE)
    result = sheetevolve.solve(book, set="C1=7", **MODEL)
    assert (result.cells, live.read(Area("Sheet", 1, 1, 1, 3))) == ({"Sheet!A1": 7, "Sheet!A2": 5}, [1, 14, 3])
    with pytest.raises(UserError, match=r"Use write\(\)"):
        result.save()
    result.write()
    assert live.read(Area("Sheet", 1, 1, 1, 3)) == [7, 1, 7]
    assert load_model(ExcelHost(live).snapshot(), "Sheet").model == result.stored.model


def test_a_script_cannot_write_an_answer_to_data_that_has_changed(excel, make_book):
    live = LiveBook(book := excel.books.open(make_book(CELLS)), NATIVE)
    result = sheetevolve.solve(book, **MODEL)
    live.write(Area("Sheet", 1, 3, 1, 3), [8.0])
    with pytest.raises(UserError, match="C1 was changed"):
        result.write()
    assert live.read(GENES) == [1, 2]


def test_a_macros_flags_and_exit_codes(excel, make_book):
    live = LiveBook(excel.books.open(make_book(CELLS)), NATIVE)
    flags = '--minimize B1  --integer A1:A2=0..9 --subject-to "A1 <= IF(D1=""Café, l\'an"", 2, 0)"'
    assert (solve_with_flags(live, "Sheet", flags)[0], live.read(GENES)) == (0, [2, 5])
    code, message = solve_with_flags(live, "Sheet", "--subject-to A1>=4")
    assert (code, message[:10], live.read(GENES)) == (1, "Infeasible", [2, 5])
    assert solve_with_flags(live, "Sheet", "")[0] == 0
    with pytest.raises(UserError, match="--nonsense"):
        solve_with_flags(live, "Sheet", "--nonsense")


@on_stand_ins
def test_a_german_excel_gives_back_what_was_stored(excel, make_book):
    excel.api.SpeakGerman()
    live = LiveBook(excel.books.open(make_book(CELLS)), NATIVE)
    host, result = solve(live, minimize="B1", real="A1=0.5..8.5", group="A2=1.5,4.5,7", subject_to="MAX(A1,1)<=2.25")
    assert live.read(GENES) == pytest.approx([2.25, 4.5]) and result.evaluator == "mirror"
    assert load_model(host.snapshot(), "Sheet").model == result.stored.model


@on_stand_ins
def test_even_the_first_call_waits_for_a_busy_excel(excel, make_book):
    book, waits = excel.books.open(make_book(CELLS)), []
    excel.api.TurnBusy(0, 12)
    assert LiveBook(book, NATIVE, lambda: waits.append(1)).name == "book.xlsx" and waits


@on_stand_ins
def test_excel_may_turn_busy_at_any_call_of_a_write(excel, make_book):
    """pywin32 reports a refused write as a missing attribute, and a refused listing as a wrong type."""
    from sheetevolve.excel import connection  # noqa: F401  (as the add-in sets up xlwings)

    waits = []
    live = LiveBook(excel.books.open(make_book(CELLS)), NATIVE, lambda: waits.append(1))
    for calls in itertools.count():
        excel.api.TurnBusy(calls, 12)
        waits.clear()
        live.write(GENES, [float(calls), 7.0])
        live.apply({"events": True})
        areas = live.used_areas()
        was_busy = bool(waits)
        assert (live.read(GENES), len(areas)) == ([calls, 7], 1)
        if not was_busy:
            break
    while not waits:  # the spell that was still to come
        live.calculate()
    assert calls > 2
