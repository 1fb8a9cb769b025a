"""The window's state machine, without Qt."""

import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import pytest

import sheetevolve
from sheetevolve import UserError
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import Com
from sheetevolve.formula.references import References
from sheetevolve.hosts.excel_host import ExcelHost
from sheetevolve.hosts.host import FileHost
from sheetevolve.model.options import Options
from sheetevolve.model.storage import load_model
from sheetevolve.session.draft import to_draft
from sheetevolve.session.reading import read_draft
from sheetevolve.session.state import Phase
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import ROOT
from tests.session.driving import opened, typed

CELLS = {f"{sheet}!{x}": value for sheet in ("Sheet", "Other") for x, value in {"A1": 1, "B1": "=A1*3"}.items()}


def up_to(session, high):
    typed(session, goals=[{"cells": "B1", "sense": "maximize"}], genes=[{"cells": "A1", "high": high}])


def solved(path):
    session, queue = opened(FileHost(path))
    up_to(session, "5")
    session.start()
    queue.settle()
    return session, queue


def test_a_new_search_asks_before_it_replaces_an_answer(make_book):
    session, _ = solved(make_book(CELLS))
    session.start()
    assert session.phase is Phase.IDLE and "would replace it" in session.question.text


def test_an_answer_outlives_a_continuation_that_is_stopped_at_once(make_book):
    session, queue = solved(make_book(CELLS))
    session.start(resume=True)
    session.stop()
    queue.settle()
    assert session.run.result.fitness == 15 and "that one stays" in session.message.text


def test_after_a_bound_is_changed_the_file_gets_what_the_grid_shows(make_book):
    session, queue = solved(path := make_book(CELLS))
    up_to(session, "7")
    session.save()
    queue.settle()
    book = read_workbook(path.with_suffix(".solved.xlsx"))
    assert [x.values[Cell("Sheet", 1, j)] for x in (book, session.shown) for j in (1, 2)] == [5, 15, 5, 15]
    assert (
        load_model(book, "Sheet").model.genes[0].high.value == 7 and "before the model changed" in session.message.text
    )


def test_restore_offers_to_save_the_answer_in_a_copy(make_book):
    session, queue = solved(path := make_book(CELLS))
    session.restore()
    session.reply("Save")
    queue.settle()
    copy = read_workbook(path.with_suffix(".solved.xlsx"))
    assert [x.values[Cell("Sheet", 1, 1)] for x in (copy, session.shown)] == [5, 1]


@pytest.mark.parametrize("in_excel", [False, True])
def test_closing_asks_about_a_sweep_that_changed_no_cell(request, make_book, in_excel):
    path = make_book({"A1": 5, "B1": "=A1*C1", "C1": 1})
    office = request.getfixturevalue("office") if in_excel else None
    session, queue = opened(ExcelHost(LiveBook(office.open_book(path), Com())) if office else FileHost(path))
    up_to(session, "5")
    typed(session, inputs=[{"cells": "C1", "first": "1", "last": "3", "steps": "3"}])
    session.start()
    queue.settle()
    assert not session.run.result.improved
    session.close()
    session.reply("Keep" if in_excel else "Save")
    queue.settle()
    assert session.phase is Phase.CLOSED and "Sheet results" in session.host.snapshot().sheets


def test_an_answer_is_not_saved_over_data_that_has_changed(make_book, tmp_path):
    session, queue = solved(make_book(CELLS))
    make_book(CELLS | {"C1": 7})
    for step in (session.save, lambda: session.start(resume=True), session.save):
        assert not [*tmp_path.glob("*.solved*")]
        step()
        queue.settle()
    assert [session.book.values[Cell("Sheet", 1, column)] for column in (1, 3)] == [5, 7]


def test_a_model_follows_its_renamed_sheet_and_outlives_its_file(make_book):
    session, queue = solved(path := make_book(CELLS))
    make_book(CELLS, change=lambda book: setattr(book.active, "title", "Plan"))
    session.start(resume=True)
    queue.settle()
    path.unlink()
    session.restore()
    session.reply("Discard")
    queue.settle()
    session.save()
    queue.settle()
    assert load_model(read_workbook(path.with_suffix(".solved.xlsx")), "Plan").model.genes[0].high.value == 5


def test_the_window_closes_even_if_excel_refuses_the_model(office, make_book):
    session, queue = opened(ExcelHost(LiveBook(office.open_book(make_book(CELLS)), Com())))
    session.host.store = Mock(side_effect=UserError("Excel refused"))
    up_to(session, "5")
    session.close()
    queue.settle()
    assert session.message.text == "Excel refused"
    session.reply("Discard")
    assert session.phase is Phase.CLOSED


def test_it_needs_no_qt():
    script = "import sys, sheetevolve.session.session; sys.exit('PySide6' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_answer_goes_out_of_date_and_undo_brings_it_back(make_book):
    session, queue = opened(FileHost(make_book(CELLS)))
    up_to(session, "5")
    session.start()
    queue.settle()
    up_to(session, "nowhere")
    assert session.is_stale and not session.has_answer
    session.start()
    queue.settle()
    assert session.message == ("Mend the marked field first.", True)
    session.undo()
    assert session.has_answer and session.message.text == ""


@pytest.mark.parametrize(
    ("mark", "text", "number"),
    [(".", "1,000", 1000), (".", "$100", 100), (",", "1.000,5 €", 1000.5), (",", "0.5", 0.5)],
)
def test_numbers_and_ranges_as_users_type_them(make_book, mark, text, number):
    session, _ = opened(FileHost(make_book(CELLS)), decimal_mark=mark)
    typed(session, genes=[{"cells": "A1;A3:A4", "high": text}], constraints=[{"cells": "B1;C1", "limit": text}])
    model = session.page.reading.model
    assert [(x.area.address, x.low.value, x.high.value) for x in model.genes] == [
        ("A1", 0, number),
        ("A3:A4", 0, number),
    ]
    assert [rule.right.value for rule in model.constraints] == [number, number]


@pytest.mark.parametrize("mark", ".,")
def test_every_part_of_a_model_survives_the_fields(make_book, mark):
    cells = {"A1": 1, "A2": 1, "A3": 2, "C1": "x", "C2": "y", "D1": 1, "E1": 2, "B1": "=A1*RAND()+A2"}
    stored = sheetevolve.solve(
        make_book(cells), maximize="B1;p12.5", real="A1=1.255..9;step 0.125", order="A2:A3;precedence D1:E1",
        group=["C1:C2", "C3=E,L", "C4=1..3"], subject_to=["B1<=20;chance 97.5%", "OR(A1>2,A2>0)"],
        prefer=["A1=2;low;within 1.125", "B1<=9;high;chance 50%"], generations=1, draws=50,
    ).save()  # fmt: skip
    for book in map(read_workbook, [stored, *(ROOT / "workbooks").glob("[EGR]*S*[ES].xlsx")]):
        for sheet in book.sheets:
            model, references = load_model(book, sheet).model, References(book, sheet)
            found = read_draft(to_draft(model, references, mark), references, mark).model
            assert found == model and [x.choices for x in found.genes] == [x.choices for x in model.genes]


def test_labels_what_holds_now_and_the_cells_that_feed_the_fitness(make_book):
    cells = {
        "B1": "Chairs",
        "C1": "Tables",
        "A2": "Make",
        "B2": 0,
        "C2": 0,
        "A3": "Boards",
        "B3": 5,
        "C3": 20,
        "A4": "Profit",
    }
    cells |= {"B4": 45, "C4": 80, "D3": "=SUMPRODUCT(B2:C2,B3:C3)", "D4": "=SUMPRODUCT(B4:C4,B2:C2)"}
    session, queue = opened(FileHost(make_book(cells)))
    typed(
        session, goals=[{"cells": "D4"}], constraints=[{"cells": "D3", "limit": "400"}, {"cells": "D3+1", "limit": "0"}]
    )
    queue.settle()
    assert session.hints.inputs == [("B2:C2", "Make"), ("B4:C4", "Profit")]
    assert [x.holds for x in session.hints.holdings.values()] == [True, False]
    assert [*session.hints.labels.values()] == ["Profit", "Boards", "Boards"]


def test_the_five_best_differ_and_show_how_and_continue_goes_on(make_book):
    session, queue = opened(FileHost(make_book({"A1": 1, "A2": 1, "B1": "=96106+(A1-3)^4+ABS(A2-PI())"})))
    typed(session, goals=[{"cells": "B1"}], genes=[{"cells": "A1:A2", "high": "9"}])
    session.edit(replace(session.page.draft, options=Options(keep_best=5, generations=30)))
    shown = []
    session.on_change = lambda: session.progress and shown.append(session.progress.cells)
    session.start()
    queue.settle()
    texts, first = session.run.view.alternatives, session.run.history
    assert len({text[3:] for text in texts}) == 5 and all(", with A" in text for text in texts[1:])
    assert {Cell("Sheet", 1, 1), Cell("Sheet", 1, 2)} <= shown[-1].keys()
    session.start(resume=True)
    queue.settle()
    assert session.run.history[: len(first)] == first and session.run.history[-1].generation > first[-1].generation


def test_a_sweep_a_conflict_and_a_runaway_are_shown(make_book):
    session, queue = opened(FileHost(make_book(CELLS | {"C1": 6})))

    def view(**tables):
        typed(session, **tables)
        session.start(resume=session.has_answer)
        session.reply("Discard")
        queue.settle()
        return session.run.view

    up_to(session, "")
    assert ("A1", "runs away") in [line.texts[::4] for line in view().lines]
    swept = view(
        constraints=[{"cells": "B1", "limit": "C1"}], inputs=[{"cells": "C1", "first": "3", "last": "9", "steps": "3"}]
    )
    assert swept.plot.curves[0].ys == [3, 6, 9] and "shadow price 1 from 0" in swept.lines[4].texts[4]
    conflict = view(inputs=[{"cells": "C1", "change": "set", "first": "-3"}])
    assert {line.texts[0] for line in conflict.lines[1:3]} == {"B1 <= C1", "A1 >= 0"} and not session.has_answer


def test_statistics_are_offered_only_where_the_fitness_is_random(make_book):
    session, queue = opened(FileHost(make_book(CELLS | {"Other!C1": "=RAND()", "C1": "=A1*Other!C1"})))
    for cell in ("B1", "C1"):
        typed(session, goals=[{"cells": cell}])
        queue.settle()
        assert session.hints.is_random == (cell == "C1")
