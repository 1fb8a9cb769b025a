import re
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest
from packaging.requirements import Requirement

from sheetevolve import UserError
from sheetevolve.excel import connection, launcher
from sheetevolve.excel.doctor import examine
from sheetevolve.excel.installer import Places, install, uninstall
from sheetevolve.excel.live_book import LiveBook, scratch_file
from sheetevolve.excel.native import AppleScript, Com
from sheetevolve.excel.place import Place
from tests.excel.office import com_error


def test_the_launcher_returns_without_waiting_for_the_window(monkeypatch, tmp_path):
    started, popen = [], subprocess.Popen

    def start(command, **options):
        started.append((command, options, popen([sys.executable, "-c", "import time; time.sleep(60)"], **options)))

    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.setattr(launcher, "user_log_path", lambda *args, **options: tmp_path)
    monkeypatch.setattr(sys, "argv", ["-c", "1F.0041.0042"])
    launcher.launch("discover")
    [(command, options, window)] = started
    assert window.poll() is None
    window.kill()
    window.wait()
    assert command[1:] == ["-P", "-m", "sheetevolve", "gui", "--place=1F.0041.0042", "--discover"]
    assert options["cwd"] == Path.home() and {"stdin", "stdout", "stderr"} <= options.keys()


def test_xlwings_may_not_end_hidden_excels_or_retry_for_ever():
    layer = Mock(Apps=SimpleNamespace(cleanup=lambda: pytest.fail("killed")), N_COM_ATTEMPTS=0)
    layer.COMRetryObjectWrapper = type("Wrapper", (), {})
    connection.tame(layer)
    assert layer.Apps.cleanup() is None and layer.N_COM_ATTEMPTS > 0


def test_the_workbook_of_the_click_is_taken_and_not_the_one_now_in_front(monkeypatch):
    clicked, in_front = Mock(), Mock()
    clicked.name, in_front.name = "Plan.xlsx", "Other.xlsx"
    monkeypatch.setattr(connection, "_running", lambda: [Mock(books=[in_front, clicked])])
    assert connection.book_at(Place(None, "Plan.xlsx", "Costs")).name == "Plan.xlsx"
    with pytest.raises(UserError, match=r"Gone\.xlsx is no longer open"):
        connection.book_at(Place(None, "Gone.xlsx", "Costs"))


def test_on_macos_a_formula_is_evaluated_in_its_own_workbook():
    book = MagicMock()
    book.name, sheet = "Ann's.xlsx", book.sheets["Costs"]
    sheet.name, sheet.book = "Costs", book
    book.app.api.evaluate.return_value = 7.0
    assert LiveBook(book, AppleScript()).evaluate("Costs", "Costs!A1+1") == 7
    book.names.add.assert_called_once_with("Costs!sheetevolvescratch", "=Costs!A1+1")
    book.app.api.evaluate.assert_called_once_with(name="'[Ann''s.xlsx]Costs'!sheetevolvescratch")


def test_samples_and_the_manual_open_through_the_shell(cli, monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("sheetevolve.hosts.examples.user_documents_path", lambda: tmp_path)
    assert [cli("gui", flag).code for flag in ("--samples", "--manual")] == [0, 0]
    assert opened[0] == (tmp_path / "sheetevolve samples" / "GHSAMPLE.xlsx").as_uri()
    page = Path(url2pathname(urlparse(opened[1]).path))
    for target, anchor in re.findall(r'href="([\w-]+\.html)#?([^"]*)"', page.read_text(encoding="utf-8")):
        assert (f'id="{anchor}"' if anchor else "<h1>") in page.with_name(target).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("error", "words"),
    [(com_error(-2147221005, "Invalid class string"), "Excel was not found"), (OSError(-1743), "Automation")],
)
def test_a_refusal_of_the_very_first_call_is_put_plainly(monkeypatch, error, words):
    monkeypatch.setattr(connection, "_running", Mock(side_effect=error))
    with pytest.raises(UserError, match=words):
        connection.book_at(Place())


def test_macos_may_refuse_excels_folder(monkeypatch):
    monkeypatch.setattr("tempfile.mkdtemp", Mock(side_effect=PermissionError))
    with pytest.raises(UserError, match="Privacy & Security"), scratch_file(Com(), ".xlsx"):
        pytest.fail("there is no such file")


def test_the_doctor_finds_a_qt_that_imports_but_cannot_start(tmp_path, monkeypatch):
    install(places := Places.on("win32", tmp_path, tmp_path), Path(sys.executable))
    monkeypatch.setenv("QT_QPA_PLATFORM", "absent")
    monkeypatch.setattr("sheetevolve.excel.doctor._SECONDS", 10)  # with no console, Qt waits behind a message box
    assert "cannot open the window" in [*examine(places)][-1].text


def test_an_intel_mac_is_held_to_a_numba_with_a_wheel():
    mac = {"sys_platform": "darwin", "platform_machine": "x86_64", "extra": ""}
    wanted = [x for x in map(Requirement, requires("sheetevolve")) if x.name == "numba"]
    assert not all("0.63" in x.specifier for x in wanted if not x.marker or x.marker.evaluate(mac))


LAYOUTS = {
    "win32": ["Roaming/Microsoft/Excel/XLSTART/sheetevolve.xlam", ".sheetevolve/sheetevolve.conf"],
    "darwin": [
        "Library/Group Containers/UBF8T346G9.Office/User Content.localized/Startup.localized/Excel/sheetevolve.xlam",
        "Library/Application Scripts/com.microsoft.Excel/sheetevolve.applescript",
        "Library/Containers/com.microsoft.Excel/Data/sheetevolve.conf",
    ],
}


@pytest.mark.parametrize("platform", LAYOUTS)
def test_install_doctor_and_uninstall(tmp_path, platform):
    places = Places.on(platform, tmp_path, tmp_path / "Roaming")
    assert not any(finding.sound for finding in examine(places))
    assert install(places, Path(sys.executable)) == [tmp_path / path for path in LAYOUTS[platform]]
    assert (
        places.settings.read_text() == f'"INTERPRETER_{"WIN" if platform == "win32" else "MAC"}","{sys.executable}"\n'
    )
    assert all(finding.sound for finding in examine(places))
    uninstall(places)
    assert not any((tmp_path / path).exists() for path in LAYOUTS[platform])


def test_the_doctor_says_that_the_interpreter_has_moved_and_how_to_mend_it(tmp_path, cli, monkeypatch):
    places = Places.on("win32", home := tmp_path / "Пользователь", tmp_path)
    install(places, home / "old" / "python.exe")
    assert places.settings.read_bytes().isascii()
    monkeypatch.setattr(Places, "here", lambda: places)
    monkeypatch.setattr(connection.xlwings, "engines", [])
    run = cli("addin", "doctor")
    assert (
        run.code == 1
        and f"has moved: {home / 'old' / 'python.exe'}" in run.out
        and "sheetevolve addin install" in run.out
        and "Excel was not found" in run.out
    )


def test_headless_commands_import_neither_xlwings_nor_qt(sample):
    script = (
        "import atexit, sys; from sheetevolve.cli.main import main\n"
        "atexit.register(lambda: print([x for x in ('xlwings', 'PySide6', 'pyqtgraph', 'distributed') if x in "
        "sys.modules])); main()"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, "solve", sample, "--sheet", "TSP"], capture_output=True, text=True
    )
    assert (run.returncode, run.stdout.splitlines()[-1]) == (0, "[]")


@pytest.mark.parametrize("command", [["gui"], ["addin", "install"]])
def test_a_missing_extra_is_named(cli, monkeypatch, command):
    monkeypatch.setattr("sheetevolve.cli.terminal.find_spec", lambda name: None)
    run = cli(*command)
    assert run.code == 2 and ".[excel]" in run.err
