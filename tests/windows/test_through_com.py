"""From the ribbon's VBA to the cells, by real processes, COM and key presses. Excel is the stand-in."""

import itertools
import sys
from pathlib import Path

import pytest
import win32con
import win32gui

from sheetevolve import UserError
from sheetevolve.excel import connection, installer
from sheetevolve.excel.place import Place
from sheetevolve.hosts.job import build_model
from sheetevolve.model.storage import PREFIX, model_names
from sheetevolve.workbook.address import Area
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import NO_HURRY
from tests.windows.sharing import only_excel, wait_until

POLYNOM = [3.2, 4, 5.5, -6.1, 3.3, 1, 1, 2, 3, 3]
GENES = Area.from_address("Polynom", "B14:F15")
RESTORE_AND_SAVE = win32con.VK_F8, win32con.VK_SPACE
"""Restore asks first, and its first reply is to save the result."""
TRIALS_SEEN = 20
"""More than are made before the search itself begins."""


@pytest.fixture
def excel():
    with only_excel(), connection.any_excel(lambda: None) as app:
        yield app


def active_book(while_busy=lambda: None):
    return connection.book_at(Place(), while_busy)


class Window:
    """The one that the Solve button opens."""

    def __init__(self, excel, name, while_it_starts=lambda: None):
        assert excel.api.Press("SolveNow") == ""
        while_it_starts()
        self.handle = wait_until(lambda: win32gui.FindWindow(None, f"{name} \N{EN DASH} sheetevolve"))

    def press_until(self, keys, condition):
        """A key does nothing until the window is ready for it."""

        def pressed():
            win32gui.SetForegroundWindow(self.handle)
            for key, message in itertools.product(keys, (win32con.WM_KEYDOWN, win32con.WM_KEYUP)):
                win32gui.PostMessage(self.handle, message, key, 0)
            return condition()

        wait_until(pressed)

    def close(self):
        def is_gone():
            return not win32gui.IsWindow(self.handle) or win32gui.PostMessage(self.handle, win32con.WM_CLOSE, 0, 0)

        wait_until(is_gone)


def test_the_solve_button_solves_the_sheet_of_the_click_and_then_restore(excel, sample, make_book):
    def click_elsewhere():
        book.sheets["TSP"].api.Activate()
        excel.books.open(make_book({"A1": 1}))

    (book := excel.books.open(sample)).sheets["Polynom"].api.Activate()
    live, window = active_book(), Window(excel, sample.name, click_elsewhere)
    wait_until(lambda: live.read(GENES) == POLYNOM)
    window.press_until(RESTORE_AND_SAVE, lambda: live.read(GENES) == [1] * 10)
    window.close()


def test_the_solve_button_by_live_recalculation_with_stop_and_restore(excel, make_book, tmp_path):
    """The start is the worst of all points, and only Stop ends the search."""
    path = make_book({"A1": 0, "A2": 0, "B1": "=100-A1*A2"})
    (book := excel.books.open(path)).api.SaveAs(str(tmp_path / "old.xls"), 56)
    book.api.Close(False)
    excel.books.open(tmp_path / "old.xls")
    settings = {"minimize": "B1", "real": "A1:A2=0..9", "method": "classic", "unchanged": 0, "time_limit": NO_HURRY}
    model, live = build_model(read_workbook(path), "Sheet", settings).model, active_book()
    live.replace_names("Sheet", PREFIX, model_names(model))  # LibreOffice leaves a sheet's own names out of an .xls
    genes, fitness = model.genes[0].area, model.goals[0].cell.area
    window, seen = Window(excel, "old.xls"), set()
    wait_until(lambda: seen.add(live.read(fitness)[0]) or len(seen) > TRIALS_SEEN)
    assert excel.calculation == "manual"
    window.press_until([win32con.VK_ESCAPE], lambda: excel.calculation == "automatic")
    assert live.read(fitness)[0] < 100
    window.press_until(RESTORE_AND_SAVE, lambda: live.read(genes) == [0, 0])
    window.close()


def test_the_macro_from_its_vba_to_the_cells(excel, make_book):
    path = make_book({"A1": 1, "B1": "=(A1-7)^2"}, change=lambda book: setattr(book.active, "title", "Été & l'an"))
    excel.books.open(path)
    code = excel.api.Run("SheetEvolveSolve", """--minimize "'Été & l''an'!B1" --integer A1=0..9""")
    assert (code, excel.api.Run("SheetEvolveMessage")[:7]) == (0, "Optimal")
    assert active_book().read(Area("Été & l'an", 1, 1, 1, 1)) == [7]


def test_attaching_waits_or_names_the_cause(excel, make_book):
    excel.books.open(make_book({"A1": 1})).sheets[0].range("A1:A2,C3").api.Select()
    waits = []
    excel.api.SpeakGerman()
    excel.api.TurnBusy(0, 12)
    assert [x.address for x in active_book(lambda: waits.append(1)).selection()] == ["A1:A2", "C3"] and waits
    excel.api.HideWorkbooks()
    with pytest.raises(UserError, match="No workbook is open"):
        active_book()
    excel.api.ShowProtectedView()
    with pytest.raises(UserError, match="is in Protected View"):
        active_book()


def test_the_doctor_quits_an_excel_that_it_started(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(installer.Places, "here", lambda: installer.Places.on("win32", tmp_path, tmp_path))
    installer.install(installer.Places.here(), Path(sys.executable))
    with only_excel():
        run = cli("addin", "doctor")
    assert (run.code, "Polynom is solved in Excel" in run.out) == (0, True), run.out
