"""The ribbon's own VBA in an interpreter, as on Windows. RunPython only notes its command."""

import re

from pyopenvba.interpreter import Interpreter

from sheetevolve.excel.builder import RIBBON

_RUN_PYTHON = """
Sub RunPython(command)
    sent = command
    {while_python_runs}
End Sub
Function SentCommand()
    SentCommand = sent
End Function
Function CodeGiven()
    CodeGiven = lastCode
End Function
"""


def ribbon_interpreter(while_python_runs=""):
    source = (RIBBON / "SheetEvolveRibbon.bas").read_text().replace(" As IRibbonControl", "")
    source = re.sub(r"#If Mac Then.*?#End If", "", source, flags=re.DOTALL)
    source = source.replace("Option Explicit", "Option Explicit\nPrivate sent As String")
    vba = Interpreter()
    vba.add_module(source + _RUN_PYTHON.format(while_python_runs=while_python_runs), name="Ribbon")
    return vba
