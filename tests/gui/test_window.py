import openpyxl
import pytest

import sheetevolve
from sheetevolve.api.excel_host import ExcelHost
from sheetevolve.api.host import FileHost
from sheetevolve.excel.journal import Journal, write_journal
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import Com
from sheetevolve.model.storage import load_model
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import saved_values
from tests.excel.office import Range
from tests.model.test_storage import CELLS as SOLVER_CELLS
from tests.model.test_storage import SOLVER

CELLS = {"A1": 1, "A2": 2, "B1": "=(A1-3)^2+(A2-5)^2", "B2": "=A1+A2", "C1": "<b>6</b>"}
GOALS, GENES, CONSTRAINTS = range(3)


def type_model(user):
    user.type_row(GOALS, "b1", "Minimise")
    user.fill(user.row(GENES).fields, None, "Integer", "0", "9")
    user.type_row(CONSTRAINTS, "B2", "\N{LESS-THAN OR EQUAL TO}", "6")


def pick_genes(user):
    user.row(GENES).fields[0].actions()[0].trigger()
    user.settle()
    assert user.row(GENES).fields[0].text() == "A1:A2"


@pytest.fixture
def in_excel(office, open_window):
    def show(path):
        book = office.open_book(path)
        return open_window(ExcelHost(LiveBook(book, Com()))), book

    return show


def test_from_an_empty_model_to_a_saved_copy(open_window, make_book, qtbot):
    from PySide6.QtCore import Qt

    path = make_book(CELLS)
    before, user = path.read_bytes(), open_window(FileHost(path))
    user.click(user.panel.start)
    assert user.status == "Add the adjustable cells first."
    view = user.window.grid.view
    view.setCurrentIndex(view.model().index(0, 0))
    qtbot.keyClick(view, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    pick_genes(user)
    type_model(user)
    user.click(user.panel.start)
    assert user.status.startswith("Optimal") and view.model().index(1, 0).data() == "4"
    assert [user.panel.values.topLevelItem(3).text(i).strip() for i in (0, 3)] == ["B2 <= 6", "binding"]
    user.click(user.panel.keep_with_sheet)
    solved = path.with_suffix(".solved.xlsx")
    assert (saved_values(solved)["A1"], saved_values(solved)["B1"], path.read_bytes()) == (2, 2, before)
    assert list(read_workbook(solved).sheets) == ["Sheet", "Sheet results"]


def test_from_an_empty_model_to_an_answer_in_the_open_workbook(in_excel, office, make_book):
    user, book = in_excel(make_book(CELLS))
    cells = Range(book.sheets[0].impl, "A1:A2")
    office.selection = cells
    pick_genes(user)
    type_model(user)
    user.click(user.panel.start)
    assert cells.Value2 == ((2,), (4,))
    user.click(user.panel.restore)
    assert cells.Value2 == ((1,), (2,))
    user.click(user.panel.keep)
    assert cells.Value2 == ((2,), (4,))
    office.as_user("insert_row", "book.xlsx", "Sheet", 1)
    user.click(user.panel.start)
    assert (user.row(GENES).fields[0].text(), user.status[:7]) == ("A2:A3", "Optimal")
    user.window.close()
    user.settle()
    assert load_model(user.window.session.snapshot(), "Sheet").model.goals[0].cell.address == "B2"


def test_mistakes_are_shown_beside_their_field_unless_the_row_is_off(open_window, make_book):
    user = open_window(FileHost(make_book(CELLS)))
    user.type_row(GOALS, "B1", "Minimise")
    user.type_row(GENES, "A1", "Continuous", "0", "9")
    user.type_row(GENES, "B2", "Continuous")
    user.type_row(CONSTRAINTS, "B2", "=", "Nowhere")
    assert "Sheet!B2 holds a formula" in user.row(GENES).message.text()
    assert [bool(field.styleSheet()) for field in user.row(CONSTRAINTS).fields] == [False, False, True, False, False]
    user.click(user.panel.start)
    assert user.window.result is None
    user.click(user.row(GENES).switch)
    user.click(user.row(CONSTRAINTS).remove)
    user.click(user.panel.start)
    assert user.window.result.cells == {"Sheet!A1": 3}
    assert [genes.enabled for genes in user.window.result.stored.model.genes] == [True, False]


def test_stop_continue_and_reset(open_window, sample, qtbot):
    user = open_window(FileHost(sample), "Neural Net")
    options = user.window.options_tab.fields
    options["method"].setCurrentIndex(1)
    options["unchanged"].setValue(0)
    user.click(user.panel.start, wait=False)
    qtbot.waitUntil(lambda: len(user.panel.chart.plot.listDataItems()) == 2, timeout=60_000)
    assert "trials a second" in user.panel.speed.text() and not user.panel.start.isEnabled()
    user.click(user.panel.stop)
    first = user.window.result
    options["generations"].setValue(1)
    user.click(user.panel.resume)
    assert first.interrupted and user.window.result.fitness <= first.fitness
    user.click(user.panel.reset)
    assert not user.panel.resume.isEnabled() and not user.panel.keep.isEnabled()


def test_a_point_of_the_front_can_be_chosen(open_window, make_book):
    path = make_book(CELLS)
    user = open_window(FileHost(path))
    user.type_row(GOALS, "B2", "Minimise")
    user.type_row(GOALS, "B1", "Minimise")
    user.type_row(GENES, "A1:A2", "Integer", "0", "9")
    user.click(user.panel.start)
    user.panel.alternatives.activated.emit(user.panel.alternatives.count() - 1)
    user.settle()
    user.click(user.panel.keep)
    assert [saved_values(path.with_suffix(".solved.xlsx"))[cell] for cell in ("A1", "A2")] == [3, 5]


def test_a_solver_model_is_offered(open_window, make_book):
    user = open_window(FileHost(make_book(SOLVER_CELLS, SOLVER)))
    assert user.window.offer.isVisible() and not user.row(GENES).fields[0].text()
    user.click(user.window.offer.buttons[0])
    user.click(user.panel.start)
    assert user.window.result.cells == {"Sheet!A2": 9.5, "Sheet!A3": 9}


def test_originals_are_offered_after_a_kill_and_the_window_closes_with_its_workbook(in_excel, office, sample, qtbot):
    runs = [({"sheetevolve_genes2_cells": [2.0] * 5}, None)]
    write_journal(str(sample), Journal("Polynom", runs, {"calculation": "automatic"}))
    user, book = in_excel(sample)
    user.click(user.panel.start)
    assert user.window.result is None and user.window.offer.isVisible()
    user.click(user.window.offer.buttons[0])
    assert Range(book.sheets[0].impl, "B15:F15").Value2 == ((2,) * 5,)
    office.as_user("close", sample.name)
    qtbot.waitUntil(lambda: not user.window.isVisible(), timeout=20_000)


def test_the_window_follows_rows_and_sheets_that_changed_while_it_looked_elsewhere(open_window, make_book):
    def save(first_row, title):
        cells = {f"A{first_row}": 1, "B9": f"=(A{first_row}-3)^2"}
        path = make_book(cells, change=lambda book: book.create_sheet("Other"))
        sheetevolve.solve(path, "Sheet", minimize="B9", integer=f"A{first_row}=0..9").save(path)
        book = openpyxl.load_workbook(path)
        book["Other"].title = title
        book.save(path)
        return path

    user = open_window(FileHost(save(1, "Other")), "Sheet")
    user.window.sheets.textActivated.emit("Other")
    save(2, "Renamed")
    user.click(user.panel.start)
    assert user.window.result is None and '"Other" has been renamed' in user.status
    assert (user.row(GENES).fields[0].text(), user.window.sheets.itemText(1)) == ("A2", "Renamed")


def test_the_keyboard_reaches_every_field_in_order(open_window, sample, qtbot):
    user = open_window(FileHost(sample), "Camping Trip")
    widget, order = user.window.sheets, []
    while (widget := widget.nextInFocusChain()) is not user.window.sheets:
        order.append(widget)
    fields = [
        field for table in range(3) for editor in user.window.model_tab.tables[table].editors for field in editor.fields
    ]
    assert [widget for widget in order if widget in fields] == fields
    assert order.index(fields[-1]) < order.index(user.panel.start)
    assert all(field.accessibleName() for field in fields)


def test_a_second_launch_brings_the_first_window_forward(open_window, qtbot, tmp_path):
    from sheetevolve.gui.application import claim

    knocks = []
    first = claim(str(tmp_path), lambda: knocks.append(1))
    assert claim(str(tmp_path), lambda: None) is None
    qtbot.waitUntil(lambda: knocks == [1])
    first.close()


def test_a_formula_is_discovered_and_added_to_the_open_workbook(in_excel, office, make_book):
    cells = {"A1": "x", "B1": "y"} | {
        f"{letter}{row}": value for row in range(2, 20) for letter, value in (("A", row), ("B", 3 * row**2))
    }
    user, _ = in_excel(make_book(cells))
    tab = user.window.discover_tab
    user.window.page_bar.setCurrentIndex(1)
    user.fill([tab.target], "z")
    user.click(tab.start)
    assert 'no column of numbers called "z"' in tab.status.text()
    user.fill([tab.target], "y")
    user.click(tab.start)
    user.click(tab.write)
    assert tab.formula.text() == "y = 3*x^2"
    office.as_user("write", "book.xlsx", "y formula", "B14", [[4]])
    assert office.as_user("read", "book.xlsx", "y formula", "B12")[0][0] > 100
