import subprocess
import sys
from datetime import date

import openpyxl
import pytest

import sheetevolve
from sheetevolve.excel.journal import Journal, write_journal
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import Com
from sheetevolve.excel.place import Place
from sheetevolve.hosts.excel_host import ExcelHost
from sheetevolve.hosts.host import FileHost
from sheetevolve.model.storage import load_model
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import saved_values
from tests.excel.office import Range
from tests.model.test_storage import CELLS as SOLVER_CELLS
from tests.model.test_storage import SOLVER

QtCore, QtGui = (pytest.importorskip(f"PySide6.{name}", exc_type=ImportError) for name in ("QtCore", "QtGui"))
CELLS = {"A1": 1, "A2": 2, "B1": "=(A1-3)^2+(A2-5)^2", "B2": "=A1+A2", "C1": "<b>6</b>"}
LEFT = QtCore.Qt.MouseButton.LeftButton


def type_model(user, genes="A1:A2"):
    user.type_row("goals", cells="b1")
    if genes:
        user.type_row("genes", cells=genes)
    user.fill(user.row("genes").fields["kind"], "Integer")
    user.fill(user.row("genes").fields["high"], "9")
    user.type_row("constraints", cells="B2", limit="6")


def click_tab(user, name):
    tabs = user.window.grid.tabs
    place = tabs.tabRect([*user.session.book.sheets].index(name)).center()
    user.qtbot.mouseClick(tabs, LEFT, pos=place)
    user.settle()


def click_cell(user, row, column):
    view = user.window.grid.view
    user.qtbot.mouseClick(view.viewport(), LEFT, pos=view.visualRect(view.model().index(row - 1, column - 1)).center())


@pytest.fixture
def in_excel(office, open_window):
    def show(path):
        book = office.open_book(path)
        return open_window(ExcelHost(LiveBook(book, Com()))), book

    return show


def test_from_an_empty_model_to_a_saved_copy(open_window, make_book):
    path = make_book(CELLS)
    before, user = path.read_bytes(), open_window(FileHost(path))
    user.click("start")
    assert (user.status, user.window.tabs.currentIndex()) == ("Add the adjustable cells first.", 0)
    type_model(user)
    user.click("start")
    assert user.headline.startswith("Optimal") and (user.shown(2, 1), user.shown(2, 2)) == ("4", "6")
    assert user.window.answer_tab.lines.lines[-1].texts[::4] == ("B2 <= 6", "binding")
    user.window.close()
    assert user.window.isVisible() and "not been saved" in user.window.offer.text.text()
    user.reply("Cancel")
    user.click("report")
    solved = path.with_suffix(".solved.xlsx")
    assert (saved_values(solved)["A1"], saved_values(solved)["B1"], path.read_bytes()) == (2, 2, before)
    assert list(read_workbook(solved).sheets) == ["Sheet", "Sheet results"]
    assert user.window.close()


def test_a_model_that_was_never_run_is_saved_on_closing(open_window, make_book):
    user = open_window(FileHost(path := make_book(CELLS)))
    type_model(user)
    user.window.close()
    user.reply("Save")
    assert not user.window.isVisible()
    assert sheetevolve.solve(path.with_suffix(".solved.xlsx")).cells == {"Sheet!A1": 2, "Sheet!A2": 4}


def test_from_an_empty_model_to_an_answer_in_the_open_workbook(in_excel, office, make_book, qtbot):
    user, book = in_excel(make_book(CELLS))
    field, cells = user.row("genes").fields["cells"], Range(book.sheets[0].impl, "A1:A2")
    office.selection = Range(book.sheets[0].impl, "C9")
    field.setFocus()
    qtbot.wait(600)
    assert not field.text()
    office.selection = cells
    qtbot.waitUntil(lambda: field.text() == "A1:A2")
    type_model(user, genes="")
    user.click("start")
    assert cells.Value2 == ((2,), (4,))
    user.click("restore")
    user.reply("Discard")
    assert cells.Value2 == ((1,), (2,))
    user.click("save")
    assert cells.Value2 == ((2,), (4,))
    office.as_user("insert_row", "book.xlsx", "Sheet", 1)
    user.click("start")
    assert (user.row("genes").fields["cells"].text(), user.headline[:7]) == ("A2:A3", "Optimal")
    assert user.window.close()
    assert load_model(user.session.host.snapshot(), "Sheet").model.goals[0].cell.address == "B2"


def test_mistakes_are_shown_beside_their_field_and_cleared_when_mended(open_window, make_book):
    user = open_window(FileHost(make_book(CELLS)))
    user.type_row("goals", cells="B1")
    user.type_row("genes", cells="A1", high="9")
    user.type_row("genes", cells="B2")
    user.type_row("constraints", cells="B2", limit="Nowhere")
    assert "Sheet!B2 holds a formula" in user.row("genes").message.text()
    assert [name for name, field in user.row("constraints").fields.items() if field.styleSheet()] == ["limit"]
    user.click("start")
    assert user.status == "Mend the marked field first."
    user.click(user.row("genes").switch)
    user.click(user.row("constraints").remove)
    assert not user.status
    user.click("start")
    assert user.session.run.result.cells == {"Sheet!A1": 3}
    user.fill(user.row("genes", 0).fields["high"], "2")
    assert user.headline.startswith("Out of date") and not user.window.commands.buttons["report"].isEnabled()


def test_the_wheel_changes_nothing_and_a_new_row_comes_into_view(open_window, sample, qtbot):
    user = open_window(FileHost(sample), "Camping Trip")
    draft, middle = user.session.page.draft, QtCore.QPointF(5, 5)
    fields = *user.row("goals").fields.values(), *user.row("constraints").fields.values()
    for field in (*fields, *user.window.options_tab.fields.values()):
        turn = QtCore.QPoint(), QtCore.QPoint(0, -120), QtCore.Qt.NoButton, QtCore.Qt.NoModifier
        QtCore.QCoreApplication.sendEvent(
            field, QtGui.QWheelEvent(middle, middle, *turn, QtCore.Qt.NoScrollPhase, False)
        )
    assert user.session.page.draft == draft
    for _ in range(25):
        user.type_row("constraints", cells="A1")
    user.click(user.window.model_tab.tables["constraints"].add_button)
    field = user.row("constraints").fields["cells"]
    qtbot.waitUntil(lambda: field.visibleRegion().boundingRect() == field.rect())
    assert field.hasFocus()


def test_start_solves_the_sheet_in_view(open_window, sample):
    for has_focus in (False, True):
        user = open_window(FileHost(sample), "Polynom")
        if has_focus:
            user.row("goals").fields["cells"].setFocus()
        click_tab(user, "TSP")
        user.click("start")
        assert user.session.run.result.fitness == 383
    click_tab(user, "Polynom")
    assert (user.session.sheet, user.window.offer.text.text()) == ("TSP", "The answer has not been saved.")


def test_a_field_is_filled_from_another_sheet(open_window, make_book):
    user = open_window(FileHost(make_book(CELLS | {"Data!B2": 5})))
    type_model(user)
    user.row("constraints").fields["limit"].setFocus()
    click_tab(user, "Data")
    click_cell(user, 2, 2)
    user.click("start")
    assert (
        user.session.run.result.answer.constraints[0].text == "B2 <= Data!B2"
        and user.window.grid.tabs.currentIndex() == 0
    )


def test_the_grid_has_the_sheets_formats_widths_and_formulas(open_window, make_book):
    def dress(book):
        book.active.column_dimensions["B"].width = 30
        book.active["B1"].number_format = "$#,##0.00"

    user = open_window(FileHost(make_book({"A1": date(2027, 1, 4), "B1": "=A1/10"}, change=dress)))
    click_cell(user, 1, 2)
    grid = user.window.grid
    assert (user.shown(1, 1), user.shown(1, 2), grid.formula.text()) == ("2027-01-04", "$4,639.10", "=A1/10")
    assert grid.view.columnWidth(1) > 2.5 * grid.view.columnWidth(2)


def test_stop_and_continue_with_the_best_so_far_in_the_grid(open_window, sample, qtbot):
    user = open_window(FileHost(sample), "Polynom")
    options, before = user.window.options_tab.fields, user.shown(15, 8)
    options["method"].setCurrentIndex(1)
    options["unchanged"].setValue(0)
    user.click("start", wait=False)
    qtbot.waitUntil(lambda: user.window.answer_tab.chart.isVisible(), timeout=60_000)
    assert user.shown(15, 8) != before and not user.window.commands.buttons["start"].isEnabled()
    user.click("stop")
    first = user.session.run.result
    options["generations"].setValue(1)
    user.click("continue")
    assert first.interrupted and user.session.run.result.fitness <= first.fitness


def test_a_point_of_the_front_is_clicked(open_window, make_book, qtbot):
    user = open_window(FileHost(path := make_book(CELLS)))
    user.type_row("goals", cells="B2")
    user.type_row("goals", cells="B1")
    user.type_row("genes", cells="A1:A2", kind="Integer", high="9")
    user.click("start")
    qtbot.wait(100)
    plot = user.window.answer_tab.chart.plot
    place = plot.mapFromScene(plot.getViewBox().mapViewToScene(QtCore.QPointF(8, 0)))
    qtbot.mouseClick(plot.viewport(), LEFT, pos=place)
    user.settle()
    user.click("save")
    assert [saved_values(path.with_suffix(".solved.xlsx"))[cell] for cell in ("A1", "A2")] == [3, 5]


def test_a_solver_model_is_loaded_from_the_first(open_window, make_book):
    user = open_window(FileHost(make_book(SOLVER_CELLS, SOLVER)))
    assert user.status == "This is the sheet's Solver model."
    user.click("start")
    assert user.session.run.result.cells == {"Sheet!A2": 9.5, "Sheet!A3": 9}


def test_originals_are_offered_after_a_kill_and_the_window_closes_with_its_workbook(in_excel, office, sample, qtbot):
    runs = [({"sheetevolve_genes2_cells": [2.0] * 5}, None)]
    write_journal(str(sample), Journal("Polynom", runs, {"calculation": "automatic"}))
    user, book = in_excel(sample)
    user.click("start")
    assert user.session.run is None
    user.reply("Restore originals")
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
    user.click("start")
    assert user.session.run is None and '"Other" has been renamed' in user.status
    user.window.sheets.textActivated.emit("Sheet")
    assert (user.row("genes").fields["cells"].text(), user.window.sheets.itemText(1)) == ("A2", "Renamed")


def test_the_keyboard_reaches_every_field_in_order(open_window, sample):
    user = open_window(FileHost(sample), "Camping Trip")
    widget, order = user.window.sheets, []
    while (widget := widget.nextInFocusChain()) is not user.window.sheets:
        order.append(widget)
    fields = [
        x for table in user.window.model_tab.tables.values() for row in table.editors for x in row.fields.values()
    ]
    order = [widget for widget in order if widget in fields]
    assert order[order.index(fields[0]) :] + order[: order.index(fields[0])] == fields
    assert all(field.accessibleName() for field in fields)


def test_a_second_launch_passes_its_request_to_the_first_window(qtbot, tmp_path):
    from sheetevolve.gui.application import claim

    requests = []
    first = claim(str(tmp_path), "show ", requests.append)
    script = "import sys, sheetevolve.gui.application as x; _ = x.QApplication([]); "
    script += "sys.exit(bool(x.claim(*sys.argv[1:], print)))"
    second = subprocess.Popen([sys.executable, "-c", script, tmp_path, "start A b"], stdin=subprocess.PIPE)
    qtbot.waitUntil(lambda: requests == ["start A b"], timeout=60_000)
    assert second.communicate() and second.returncode == 0
    first.close()


def test_with_no_excel_it_offers_the_samples(qtbot, monkeypatch, tmp_path):
    from sheetevolve.gui import files
    from sheetevolve.gui.application import Desk

    monkeypatch.setattr("sheetevolve.excel.connection._running", list)
    monkeypatch.setattr("sheetevolve.hosts.examples.user_documents_path", lambda: tmp_path)
    (desk := Desk()).open(Place())
    qtbot.waitUntil(lambda: bool(desk.welcome), timeout=60_000)
    desk.welcome.links["RECIPES.xlsx"].click()
    qtbot.waitUntil(lambda: bool(desk.windows) and not desk.workers[-1].pending, timeout=60_000)
    assert (desk.windows[0].session.sheet, files.recent_files()[0].name) == ("Van Routes", "RECIPES.xlsx")
    assert desk.windows[0].close() and not desk.welcome.isVisible()


@pytest.mark.parametrize("clicked", ["TSP", "Chart1"])
def test_solve_takes_the_sheet_of_the_click_or_none(qtbot, monkeypatch, office, sample, clicked):
    from sheetevolve.gui.application import Desk

    live = LiveBook(office.open_book(sample), Com())
    assert live.active_sheet() != clicked
    monkeypatch.setattr("sheetevolve.excel.connection.book_at", lambda *_: live)
    (desk := Desk()).open(Place(None, sample.name, clicked), action="start")
    qtbot.waitUntil(lambda: bool(desk.windows) and not desk.workers[0].pending, timeout=120_000)
    session = desk.windows[0].session
    if clicked == "TSP":
        assert session.run.result.fitness == 383
    else:
        assert session.run is None and '"Chart1"' in session.message.text
    session.phase = session.phase.CLOSED
    desk.windows[0].close()


def test_the_formula_that_is_picked_is_saved_and_a_second_search_asks_first(open_window, make_book, qtbot):
    cells = {"A1": "x", "B1": "y"} | {f"{c}{r}": x for r in range(2, 30) for c, x in zip("AB", (r, r**3 + 2 * r + 5))}
    user = open_window(FileHost(path := make_book(cells)))
    tab = user.window.discover_tab
    user.window.obey("discover", "")
    user.fill(tab.target, "y")
    user.click(tab.start)
    own, simpler = tab.formula.text(), tab.front.topLevelItem(1)
    qtbot.mouseClick(tab.front.viewport(), LEFT, pos=tab.front.visualItemRect(simpler).center())
    assert own != tab.formula.text() == f"y = {simpler.text(2)}" and "every row exactly" not in tab.accuracy.text()
    user.click(tab.start)
    user.reply("Save")
    saved = saved_values(path.with_suffix(".discovered.xlsx"), "y formula")
    assert saved["A2"] != own == tab.formula.text() and saved["B12"] > 1


def test_a_formula_is_discovered_and_added_to_the_open_workbook(in_excel, office, make_book):
    cells = {"A1": "x", "B1": "y"} | {
        f"{letter}{row}": value for row in range(2, 20) for letter, value in (("A", row), ("B", 3 * row**2))
    }
    user, _ = in_excel(make_book(cells))
    tab = user.window.discover_tab
    user.window.obey("discover", "")
    user.fill(tab.target, "z")
    user.click(tab.start)
    assert 'called "z"' in user.status
    user.fill(tab.target, "y")
    user.click(tab.start)
    user.click(tab.write)
    assert tab.formula.text() == "y = 3*x^2"
    office.as_user("write", "book.xlsx", "y formula", "B14", [[4]])
    assert office.as_user("read", "book.xlsx", "y formula", "B12")[0][0] > 100
