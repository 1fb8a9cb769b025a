import re
import shlex
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest
import vbalidator
from lxml import etree
from oletools.olevba import VBA_Parser
from packaging.requirements import Requirement
from pyopenvba.interpreter import Interpreter

from sheetevolve import UserError
from sheetevolve.excel import builder, connection, launcher
from sheetevolve.excel.doctor import examine
from sheetevolve.excel.installer import Places, install, uninstall
from sheetevolve.excel.live_book import scratch_file
from sheetevolve.excel.native import Com
from sheetevolve.workbook.package import unzip
from tests.excel.office import com_error
from tests.excel.vba import ribbon_interpreter

CALLBACKS = {
    "OpenOptimiser": "optimise",
    "SolveNow": "solve",
    "OpenDiscovery": "discover",
    "OpenSamples": "samples",
    "OpenHelp": "help",
}


@pytest.fixture(scope="module")
def addin():
    return builder.build_addin()


@pytest.fixture(scope="module")
def modules(addin):
    found = VBA_Parser("sheetevolve.xlam", data=addin).extract_macros()
    return {Path(name).stem: source.replace("\r\n", "\n") for _, _, name, source in found}


def test_olevba_returns_our_source_with_the_templates_notice(modules):
    assert (builder.RIBBON / "SheetEvolveRibbon.bas").read_text() in modules["SheetEvolveRibbon"]
    assert all(
        part.strip() in modules["xlwings"] for part in (builder.RIBBON / "replacements.bas").read_text().split("\n\n")
    )
    assert "Zoomer Analytics" in modules["xlwings"] and 'PROJECT_NAME As String = "sheetevolve"' in modules["xlwings"]


def test_the_build_repeats_and_each_ribbon_callback_exists(addin, modules, cli, tmp_path):
    assert cli("addin", "build", "--output", tmp_path / "a.xlam").code == 0
    assert (tmp_path / "a.xlam").read_bytes() == addin
    actions = etree.fromstring(unzip(addin, "").parts["customUI/customUI.xml"]).xpath("//@onAction")
    assert actions == [f"SheetEvolveRibbon.{name}" for name in CALLBACKS]
    assert all(f"Public Sub {name}(control As IRibbonControl)" in modules["SheetEvolveRibbon"] for name in CALLBACKS)


def procedures(source, *names):
    return "\n".join(
        re.search(rf"^(Public )?(Sub|Function) {name}\(.*?^End \2", source, re.M | re.S)[0] for name in names
    )


STUBS = """
Public Const XLWINGS_VERSION As String = "1.2.3"
Public Sent As String
Function GetConfigFilePath() As String
End Function
Function GetConfigFromFile(sFile As String, sName As String, Optional sValue As String) As Boolean
    GetConfigFromFile = (Left(sName, 12) = "INTERPRETER_")
    sValue = "{interpreter}"
End Function
Function ExpandEnvironmentStrings(ByVal s As String)
    ExpandEnvironmentStrings = s
End Function
"""


def test_our_vba_passes_the_linter(tmp_path):
    others = """
Sub ExecuteMac(PythonCommand As String, PYTHON_MAC As String, Optional PYTHONPATH As String)
End Sub
Function ExecuteWindows(IsFrozen As Boolean, PythonCommand As String, PYTHON_WIN As String) As Integer
End Function
"""
    (tmp_path / "xlwings.bas").write_text(STUBS + others + (builder.RIBBON / "replacements.bas").read_text())
    ribbon = (builder.RIBBON / "SheetEvolveRibbon.bas").read_text()
    for source, errors in ((ribbon, False), (ribbon.replace("RunPython", "RunPyhton"), True)):
        (tmp_path / "SheetEvolveRibbon.bas").write_text(source)
        for mac in (False, True):
            assert bool(vbalidator.precheck(tmp_path, host="excel", defines={"Mac": mac}).errors) == errors


def pressed(modules, callback, mac, interpreter):
    """Runs the built VBA with stubs for the shell and the settings file. It has no workbook to read."""
    shell = """
Function Shelled(command, Optional a, Optional b)
    Sent = command
End Function
Function AppleScriptTask(script, handler, parameters)
    Sent = script & "|" & parameters
End Function
Function FileExists(path)
    FileExists = True
End Function
Function ParentFolder(path)
    ParentFolder = Left(path, InStrRev(path, "\\") - 1)
End Function
Function CreateGUID()
End Function
Function ReadFile(path)
End Function
Function LastSent()
    LastSent = Sent
End Function
"""
    source = procedures(modules["xlwings"], "RunPython", "GetConfig", "ExecuteMac", "ExecuteWindows")
    source = re.sub(
        r"#If Mac Then(.*?)(?:#Else(.*?))?#End If",
        lambda match: match[1] if mac else match[2] or "",
        source,
        flags=re.S,
    )
    source = re.sub(r"Application\.(Path|Name|Hwnd)|Environ\(\"\w+\"\)", '"somewhere"', source).replace(
        "WScript.Run(", "Shelled("
    )
    source = source.replace(
        'GetConfig("SHOW CONSOLE", False)', "False"
    )  # the interpreter cannot compare text with True
    source = source.replace("Kill LOG_FILE", "").replace("Application.StatusBar = False", "")
    ribbon = procedures(modules["SheetEvolveRibbon"].replace("Private Sub", "Sub"), callback, "Launch")
    vba = Interpreter()
    vba.add_module(
        STUBS.format(interpreter=interpreter) + shell + source + "\n" + ribbon.replace(" As IRibbonControl", ""),
        name="All",
    )
    vba.run(callback, [0])
    return str(vba.run("LastSent", []))


@pytest.mark.parametrize(("callback", "button"), CALLBACKS.items())
def test_the_command_that_each_button_runs(modules, callback, button):
    code = f"import sheetevolve.excel.launcher as launcher;launcher.launch('{button}')"
    windows = pressed(modules, callback, False, r"C:\My Tools\python.exe")
    assert windows.startswith(rf'cmd.exe /C C: & cd "C:\My Tools" & "C:\My Tools\python.exe" -P -c "{code}" ')
    script, path, interpreter, command, workbook, *_ = pressed(
        modules, callback, True, "/Users/o'neil/my tools/python"
    ).split("|")
    assert (script, command, workbook) == ("xlwings-1.2.3.applescript", code, "")
    assert (shlex.split(interpreter), path.split(";")[0]) == (["/Users/o'neil/my tools/python", "-P"], "false")


def test_nothing_on_the_buttons_path_reads_the_workbook(modules):
    source = procedures(
        modules["xlwings"], "RunPython", "GetConfig", "ExecuteMac", "ExecuteWindows", "GetConfigFromFile"
    )
    assert not re.search(
        r"ActiveWorkbook|Worksheets|GetDirectoryConfigFilePath|LICENSE_KEY|XLPy", re.sub("(?m)^ *'.*", "", source)
    )


def test_the_launcher_returns_without_waiting_for_the_window(monkeypatch, tmp_path):
    started, popen = [], subprocess.Popen

    def start(command, **options):
        started.append((command, options, popen([sys.executable, "-c", "import time; time.sleep(60)"], **options)))

    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.setattr(launcher, "user_log_path", lambda *args, **options: tmp_path)
    launcher.launch("discover")
    [(command, options, window)] = started
    assert window.poll() is None
    window.kill()
    window.wait()
    assert command[1:] == ["-P", "-m", "sheetevolve", "gui", "--discover"]
    assert options["cwd"] == Path.home() and {"stdin", "stdout", "stderr"} <= options.keys()


def test_xlwings_may_not_end_hidden_excels_or_retry_for_ever():
    layer = SimpleNamespace(Apps=type("Apps", (), {"cleanup": lambda: pytest.fail("killed")}), N_COM_ATTEMPTS=0)
    connection.tame(layer)
    assert layer.Apps.cleanup() is None and layer.N_COM_ATTEMPTS > 0


def test_the_macro_hands_over_its_flags_as_data_and_returns_the_code():
    flags = """--minimize "'Été & l''an'!B1" --subject-to "A1 <= 2" | del *"""
    vba = ribbon_interpreter(while_python_runs="GiveOutcome 1, TakeFlags()")
    assert (vba.run("SheetEvolveSolve", [flags]), vba.run("SheetEvolveMessage", [])) == (1, flags)
    assert vba.run("SentCommand", []) == "import sheetevolve.cli.macro as macro;macro.main()"
    assert ribbon_interpreter().run("SheetEvolveSolve", []) == 2


def test_samples_and_the_manual_open_through_the_shell(cli, monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("sheetevolve.api.examples.user_documents_path", lambda: tmp_path)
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
        connection.active_book()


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
        f"Library/Application Scripts/com.microsoft.Excel/{builder.script_name()}",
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
    assert not places.addin.exists() and not places.settings.exists()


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
