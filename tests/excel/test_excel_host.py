"""The Excel host against a running LibreOffice."""

import threading
from types import SimpleNamespace

import pytest

from sheetevolve import UserError
from sheetevolve.errors import CellError
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import AppleScript, Com
from sheetevolve.hosts.excel_host import WAITING, ExcelHost
from sheetevolve.hosts.job import build_model
from sheetevolve.model.storage import load_model
from sheetevolve.workbook.address import Area

POLYNOM = [3.2, 4, 5.5, -6.1, 3.3, 1, 1, 2, 3, 3]
SMALL = {"A1": 1, "A2": 2, "C1": 3, "B1": "=(A1-C1)^2+(A2-5)^2+1"}
ONLY_LIVE = SMALL | {"B1": "=_xlfn.ORG.LIBREOFFICE.RAWSUBTRACT(A1,C1)^2+(A2-5)^2+1"}
MODEL = {"minimize": "B1", "real": "A1:A2=0..9"}
ENDLESS = MODEL | {"method": "classic", "unchanged": 0}


class Open:
    def __init__(self, office, path, sheet="Sheet"):
        self.office, self.sheet, self.book = office, sheet, office.open_book(path)
        self.host = ExcelHost(LiveBook(self.book, Com()))
        self.name = path.name

    def solve(self, resume=False, **settings):
        book = self.host.snapshot()
        return self.host.solve(book, build_model(book, self.sheet, settings), resume)

    def user(self, action, *arguments):
        return self.office.as_user(action, self.name, self.sheet, *arguments)

    def cells(self, address="A1:A2"):
        return [value for row in self.user("read", address) for value in row]

    def after_writes(self, count, action):
        """Does something once, just after our `count`th write to cells."""
        office, pending = self.office, [action]

        def look(*_):
            if pending and sum(name == "write" for name, _ in office.log) >= count:
                pending.pop()()

        office.before_call = look

    def settings_are_the_users(self):
        return (self.office.calculation, self.office.enable_events, self.book.api.AutoSaveOn) == (
            "automatic",
            True,
            True,
        )


def test_polynom_by_the_mirror_is_confirmed_by_the_live_sheet_and_can_be_restored(office, sample):
    live = Open(office, sample, "Polynom")
    result = live.solve()
    assert (result.evaluator, live.cells("B14:F15"), result.fitness) == ("mirror", POLYNOM, live.cells("H15")[0])
    assert "Excel confirms the answer" in result.checks and live.settings_are_the_users()
    assert any("Undo" in note for note in result.notes)
    assert not any("Undo" in note for note in live.solve(resume=True).notes)
    live.host.restore()
    assert live.cells("B14:F15") == [1] * 10


def test_polynom_as_xls_by_live_recalculation(office, sample, tmp_path):
    office.open_book(sample).api.SaveCopyAs(str(tmp_path / "old.xls"))
    office.reset()
    live = Open(office, tmp_path / "old.xls", "Polynom")
    result = live.solve(
        fresh=True,
        minimize="H15",
        real="B14:F14=-7..7",
        integer="B15:F15=0..3",
        method="classic",
        population=12,
        generations=6,
    )
    assert result.evaluator == "excel" and "cannot be read" in result.notes[0]
    assert result.fitness == live.cells("H15")[0] < result.answer.goals[0].before / 2
    assert live.cells("B14:F15") == result.answer.values and live.settings_are_the_users()


def test_a_function_that_only_the_live_sheet_knows(office, make_book):
    live = Open(office, make_book(ONLY_LIVE))
    result = live.solve(generations=3, subject_to="A1+A2<=7", **MODEL)
    assert (result.evaluator, live.cells()) == ("excel", pytest.approx([2.5, 4.5], abs=1e-4))
    assert "RAWSUBTRACT" in result.notes[0] and live.settings_are_the_users()


def test_where_the_live_sheet_disagrees_it_has_the_last_word(office, make_book):
    """LibreOffice holds TRUE to be the number 1; Excel, IronCalc and the mirror do not."""
    live = Open(office, make_book({"A1": 0, "B1": "=IF((A1>6)=1,-A1,A1)"}))
    result = live.solve(maximize="B1", integer="A1=0..9")
    assert (result.evaluator, live.cells("A1")) == ("excel", [6])


def test_unsaved_edits_count_and_the_model_is_stored_in_the_open_workbook(office, make_book):
    live = Open(office, make_book(SMALL))
    live.user("write", "C1", [[7]])
    result = live.solve(prefer="A2<=C1*2;low", **MODEL)
    assert live.cells() == [7, 5]
    assert load_model(live.host.snapshot(), "Sheet").model == result.stored.model


@pytest.mark.parametrize("cells", [SMALL, ONLY_LIVE])
def test_stop_in_mid_generation_leaves_the_best_and_not_a_trial(office, make_book, cells):
    live, saving = Open(office, make_book(cells)), []
    live.after_writes(
        1 if cells is SMALL else 70, lambda: (saving.append(live.book.api.AutoSaveOn), live.host.watch.stop.set())
    )
    result = live.solve(**ENDLESS)
    assert (
        result.interrupted
        and live.cells() == result.answer.values
        and result.fitness == pytest.approx(live.cells("B1")[0])
    )
    assert saving == [False] and live.settings_are_the_users()


def test_showing_the_best_can_be_switched_off(office, make_book):
    live = Open(office, make_book(SMALL))
    live.host.watch.show_in_sheet = False
    live.solve(**ENDLESS, generations=2000)
    assert sum(name == "write" for name, _ in office.log) == 1


def test_a_failure_in_mid_generation_restores_cells_and_settings(office, make_book):
    live = Open(office, make_book(ONLY_LIVE))
    live.after_writes(20, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        live.solve(**ENDLESS)
    assert live.cells() == [1, 2] and live.settings_are_the_users()
    assert not ExcelHost(live.host.live).has_leftovers()


@pytest.mark.parametrize("cells", [SMALL, ONLY_LIVE])
def test_a_busy_excel_is_waited_for_and_stop_still_works(office, make_book, cells):
    live, said = Open(office, make_book(cells)), []
    watch = live.host.watch

    def on_status(text):
        said.append(text)
        watch.stop.set()
        threading.Timer(0.3, setattr, (office, "busy", False)).start()

    watch.on_status = on_status
    live.after_writes(1 if cells is SMALL else 60, lambda: setattr(office, "busy", True))
    result = live.solve(**ENDLESS)
    assert set(said) == {WAITING} and result.interrupted
    assert live.cells() == result.answer.values and live.settings_are_the_users()


def test_errors_are_failed_trials_and_never_numbers(office, make_book):
    live = Open(office, make_book({"A1": 1, "B1": "=1/_xlfn.ORG.LIBREOFFICE.RAWSUBTRACT(A1,0)"}))
    result = live.solve(minimize="B1", integer="A1=0..5")
    assert (live.cells("A1"), result.failures) == ([5], 1)
    assert (Com().decode(-2146826281), Com().decode(-2146826281.0)) == (CellError.DIV0, -2146826281.0)
    assert isinstance(AppleScript().decode(None), CellError)


def test_a_protected_sheet_is_refused_before_anything_changes(office, make_book):
    live = Open(office, make_book(SMALL))
    live.user("protect")
    with pytest.raises(UserError, match="Sheet!A1:A2 is locked"):
        live.solve(**MODEL)
    assert not [name for name, _ in office.log if name in ("write", "add_name")]


def test_a_workbook_closed_during_a_run_gives_a_plain_message(office, make_book):
    live = Open(office, make_book(ONLY_LIVE))
    live.after_writes(5, lambda: office.as_user("close", live.name))
    with pytest.raises(UserError, match=r"book\.xlsx was closed"):
        live.solve(**ENDLESS)
    assert (office.calculation, office.enable_events) == ("automatic", True)


@pytest.mark.parametrize(
    ("edit", "address", "expected"),
    [
        (("write", "C1", [[8]]), "A1:A2", [1, 2]),
        (("write", "A2", [["=C1*100"]]), "A1:A2", [1, 300]),
        (("insert_row", 1), "A1:A3", [None, 1, 2]),
        (("insert_row", 2), "A1:A3", [1, None, 2]),
    ],
)
def test_an_edit_during_a_run_is_noticed_and_kept(office, make_book, edit, address, expected):
    live, watch = Open(office, make_book(SMALL)), []

    def on_update(_):
        if not watch and live.cells() != [1, 2]:
            watch.append(live.user(*edit))
            live.host.watch.stop.set()

    live.host.watch.on_update = on_update
    with pytest.raises(UserError, match="was changed in Excel"):
        live.solve(**ENDLESS)
    assert live.cells(address) == expected and live.settings_are_the_users()


def test_after_a_kill_the_next_start_offers_the_originals(office, make_book):
    live = Open(office, make_book(ONLY_LIVE))

    def dead(*_):
        raise SystemExit

    live.after_writes(9, lambda: setattr(office, "before_call", dead))
    with pytest.raises(SystemExit):
        live.solve(**ENDLESS)
    office.before_call = lambda *_: None
    assert live.cells() != [1, 2] and office.calculation == "manual"
    again = ExcelHost(LiveBook(live.book, Com()))
    assert again.has_leftovers()
    again.recover(originals=True)
    assert live.cells() == [1, 2] and live.settings_are_the_users() and not again.has_leftovers()


def test_restore_undoes_every_run_whatever_the_genes_were_and_spares_an_edit(office, make_book):
    live = Open(office, make_book(SMALL | {"D1": 4}))
    live.solve(minimize="B1", real=["A2=0..9", "D1=0..1"])
    live.solve(fresh=True, minimize="B1", real="A1=0..9")
    live.user("write", "D1", [[8]])
    result = live.solve(fresh=True, maximize="B1", integer="A1=0..9")
    live.user("insert_row", 1)
    assert live.cells("A2:A3") == [9, 5]
    live.host.restore()
    assert (live.cells("A2:A3"), live.cells("D2")) == ([1, 2], [8])
    with pytest.raises(UserError, match="built on an earlier one"):
        live.host.keep(result, with_sheet=False)


def test_after_a_refused_continue_keep_and_restore_mean_the_earlier_cells(office, make_book):
    live = Open(office, make_book(SMALL))
    result = live.solve(minimize="B1", real="A1=0..9")
    with pytest.raises(UserError, match="adjustable cells have changed"):
        live.solve(resume=True, fresh=True, minimize="B1", real="A2=0..9")
    live.host.keep(result, with_sheet=False)
    assert live.cells() == [3, 2]
    live.host.restore()
    assert live.cells() == [1, 2]


def test_each_sheet_has_its_own_originals(office, make_book):
    def add_other(book):
        book.create_sheet("Other").append([3, "=(A1-7)^2"])

    live = Open(office, make_book(SMALL, change=add_other))
    for live.sheet, original in (("Sheet", None), ("Other", 3), ("Sheet", 1)):
        live.solve(minimize="B1", integer="A1=0..9")
        if original:
            live.host.restore()
            assert live.cells("A1") == [original]


def test_originals_that_could_not_be_put_back_outlive_the_window_and_a_new_model(office, make_book):
    live = Open(office, make_book(ONLY_LIVE | {"D1": 7, "D2": 8}))

    def refuse(*_):
        raise UserError("Excel refused")

    live.after_writes(9, lambda: setattr(live.host.live, "write", refuse))
    with pytest.raises(UserError, match="Excel refused"):
        live.solve(**ENDLESS)
    del live.host.live.write
    assert not live.book.api.AutoSaveOn
    with pytest.raises(UserError, match="First choose"):
        live.solve(**MODEL)
    live.host.store(build_model(live.host.snapshot(), "Sheet", MODEL | {"fresh": True, "real": "D1:D2=0..9"}))
    live.host.close()
    ExcelHost(live.host.live).recover(originals=True)
    assert (live.cells(), live.cells("D1:D2")) == ([1, 2], [7, 8]) and live.settings_are_the_users()


def test_rows_under_a_filter_get_their_own_values(office, make_book, monkeypatch):
    write = Com.write
    monkeypatch.setattr(Com, "write", lambda self, cells, rows: write(self, cells, rows[:1] * len(rows)))
    live = Open(office, make_book(SMALL))
    live.solve(**MODEL)
    assert live.cells() == [3, 5]
    live.host.restore()
    assert live.cells() == [1, 2]


def test_com_answers_that_libreoffice_never_gives():
    class WithoutAutoSave:
        def __getattr__(self, name):
            raise type("com_error", (Exception,), {})(-2147352570, "Unknown name.", None, None)

    assert Com().saves_itself(SimpleNamespace(api=WithoutAutoSave())) is False
    sheet = SimpleNamespace(api=SimpleNamespace(Evaluate=lambda formula: SimpleNamespace(Value2=4.0)))
    assert Com().evaluate(sheet, "INDEX(A1:A2,2)") == 4


def test_text_that_looks_like_a_formula_or_a_number_stays_text(office, make_book):
    cells = {"A1": "007", "A2": "=1+1", "B1": "=LEN(A1)"}
    live = Open(office, make_book(cells, change=lambda book: setattr(book.active["A2"], "data_type", "s")))
    live.solve(maximize="B1", order="A1:A2")
    assert live.cells() == ["=1+1", "007"]
    assert live.host.live.formula_cells(Area("Sheet", 1, 1, 2, 1)) == []


def test_another_answer_can_be_applied_and_the_results_sheet_added_twice(office, make_book):
    live = Open(office, make_book(SMALL))
    result = live.solve(minimize="B1", integer="A1:A2=0..9", keep_best=3)
    chosen = live.host.choose(result, result.best[2])
    assert (live.cells(), chosen.fitness) == (result.best[2].values, 2)
    for _ in range(2):
        live.host.keep(chosen, with_sheet=True)
    assert office.as_user("sheets", live.name) == ["Sheet", "Sheet results"]
    assert office.as_user("open_books") == [live.name]
