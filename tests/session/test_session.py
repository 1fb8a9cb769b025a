"""The window's state machine, without Qt."""

import random
import subprocess
import sys
from collections import deque
from dataclasses import replace
from unittest.mock import Mock

import pytest

import sheetevolve
from sheetevolve import UserError
from sheetevolve.api.excel_host import ExcelHost
from sheetevolve.api.host import FileHost
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import Com
from sheetevolve.formula.references import References
from sheetevolve.model.options import Options
from sheetevolve.model.storage import load_model
from sheetevolve.session.draft import BLANK_ROWS, to_draft
from sheetevolve.session.reading import read_draft
from sheetevolve.session.session import Session
from sheetevolve.session.state import Phase
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import ROOT

SHEETS = "Sheet", "Other"
CELLS = {f"{sheet}!{x}": value for sheet in SHEETS for x, value in {"A1": 1, "B1": "=A1*3"}.items()}


class Queue:
    """A worker that takes each step when the test says."""

    def __init__(self):
        self.steps = deque()

    def submit(self, work, done, failed):
        def step():
            try:
                found = work()
            except UserError as error:
                return failed(error)
            done(found)

        self.steps.append(step)

    def post(self, action):
        action()

    def settle(self, most=1000):
        for _ in range(most):
            if self.steps:
                self.steps.popleft()()


def opened(host, **options):
    session = Session(host, queue := Queue(), host.snapshot(), **options)
    queue.settle()
    return session, queue


def typed(session, **tables):
    draft = session.page.draft
    for name, rows in tables.items():
        draft = draft.having(name, tuple(BLANK_ROWS[name].having(**row) for row in rows))
    session.edit(draft)


def up_to(session, high):
    typed(session, goals=[{"cells": "B1", "sense": "maximize"}], genes=[{"cells": "A1", "high": high}])


@pytest.mark.parametrize(("in_excel", "seed"), [*((False, n) for n in range(40)), *((True, n) for n in range(4))])
def test_nothing_is_lost_unasked(request, make_book, in_excel, seed):
    """The test keeps its own account of what the user has typed, been shown, and agreed to lose."""
    path, rng = make_book(CELLS), random.Random(seed)
    office, before = request.getfixturevalue("office") if in_excel else None, path.read_bytes()
    host = ExcelHost(LiveBook(office.open_book(path), Com())) if in_excel else FileHost(path)
    (session, queue), highs, answers, kept = opened(host), {}, {}, dict.fromkeys(SHEETS, 1.0)
    finish, real_save = host.solve, host.save

    def solve(book, stored, *more):
        result = finish(book, stored, *more)
        answers[stored.model.sheet] = result.answer.values[0]
        return result

    def save(models, result, *more):
        said = real_save(models, result, *more)
        if result:
            kept[result.problem.model.sheet] = result.answer.values[0]
            answers.pop(result.problem.model.sheet, None)
        return said

    host.solve, host.save = solve, save

    def edit():
        if session.phase is Phase.IDLE:
            highs[session.sheet] = rng.choice(["4", "5", "6", "7", "((("])
            up_to(session, highs[session.sheet])

    def reply():
        if session.question and session.phase is Phase.IDLE:
            text, label = session.question.text, rng.choice([*session.question.replies])
            if "answer" in text and label == "Keep":
                kept[session.sheet] = answers.pop(session.sheet, kept[session.sheet])
            elif "answer" in text and label != "Cancel" and label != "Save":
                answers.pop(session.sheet, None)
            elif label.startswith("Discard"):
                for sheet in SHEETS if label == "Discard" else [text.split('"')[1]]:
                    highs.pop(sheet, None)
            session.reply(label)

    def in_cell(sheet):
        return (host.snapshot() if in_excel else session.shown).values[Cell(sheet, 1, 1)]

    moves = [edit, edit, session.start, session.start, session.stop, reply, reply, session.save]
    moves += [lambda: session.switch(rng.choice(SHEETS)), lambda: session.close() if rng.random() < 0.3 else None]
    for _ in range(40):
        rng.choice(moves)()
        queue.settle(rng.choice([0, 1, 1000]))
        if not queue.steps:
            assert {x: in_cell(x) for x in SHEETS} == kept | answers
    while session.phase is not Phase.CLOSED:
        queue.settle()
        reply() if session.question else session.close()
    queue.settle()
    final = host.snapshot()
    assert {x: final.values[Cell(x, 1, 1)] for x in SHEETS} == kept | answers and path.read_bytes() == before
    for sheet, high in highs.items():
        assert load_model(final, sheet).model.genes[0].high.value == float(high)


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
