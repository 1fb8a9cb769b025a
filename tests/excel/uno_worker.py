"""Runs under the Python that has `uno`. It starts LibreOffice on a private pipe and serves JSON lines on stdio.

Where Microsoft documents a limit or a refusal that LibreOffice lacks, it is added here.
"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.table import CellAddress

FILTERS = {".xlsx": "Calc MS Excel 2007 XML", ".xls": "MS Excel 97"}
COM_ERRORS = {532: -2146826281, 32767: -2146826246, 519: -2146826273, 524: -2146826265, 525: -2146826259}
COM_NUM = -2146826252
LONGEST_EVALUATED = 255


def url(path):
    """Under Wine, the root of this system is the drive Z."""
    return Path(re.sub("(?i)^z:", "", path).replace("\\", "/")).as_uri()


def outside_quotes(text, change):
    pieces = re.split(r"""("[^"]*"|'[^']*')""", text)
    return "".join(piece if number % 2 else change(piece) for number, piece in enumerate(pieces))


def from_german(formula):
    """Its arrays have one row, and a point between their items."""
    if "{" not in formula and re.search(r"\d\.\d", re.sub('"[^"]*"', "", formula)):
        raise ValueError("There's a problem with this formula.")
    signs = {",": ".", ";": ","} | ({".": ","} if "{" in formula else {})
    return outside_quotes(formula, lambda piece: piece.translate(str.maketrans(signs)))


def properties(**values):
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())


class Server:
    def __init__(self, context):
        self.desktop = context.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", context)
        self.books, self.parsers, self.is_german = {}, {}, False

    def speak_german(self, on):
        self.is_german = on

    def separators(self):
        return [",", ";", ".", ";"] if self.is_german else [".", ",", ",", ";"]

    def open(self, path):
        document = self.desktop.loadComponentFromURL(url(path), "_blank", 0, properties(Hidden=True))
        parser = document.createInstance("com.sun.star.sheet.FormulaParser")
        parser.CompileEnglish, parser.FormulaConvention = True, 3  # the spelling of .xlsx files
        parser.OpCodeMap = document.createInstance("com.sun.star.sheet.FormulaOpCodeMapper").getAvailableMappings(
            5, 0x7FFFFFFF
        )
        name = re.split(r"[\\/]", path)[-1]
        self.books[name], self.parsers[name] = document, parser
        document.calculateAll()

    def close(self, book):
        self.books.pop(book).close(True)

    def open_books(self):
        return list(self.books)

    def sheets(self, book):
        return list(self.books[book].Sheets.ElementNames)

    def _sheet(self, book, sheet):
        return self.books[book].Sheets.getByName(sheet)

    def _cells(self, book, sheet, address):
        area = self._sheet(book, sheet).getCellRangeByName(address)
        return [[area.getCellByPosition(x, y) for x in range(area.Columns.Count)] for y in range(area.Rows.Count)]

    def read(self, book, sheet, address):
        area = self._sheet(book, sheet).getCellRangeByName(address)
        return [
            [
                COM_ERRORS.get(area.getCellByPosition(x, y).Error, COM_NUM)
                if value is None
                else None
                if value == ""
                else value
                for x, value in enumerate(row)
            ]
            for y, row in enumerate(area.getDataArray())
        ]

    def formulas(self, book, sheet, address):
        return [
            [text.removeprefix("'") for text in row]
            for row in self._sheet(book, sheet).getCellRangeByName(address).getFormulaArray()
        ]

    def write(self, book, sheet, address, rows):
        """As in Excel, text is read as if typed unless it begins with an apostrophe."""
        if not any(isinstance(value, str) or value is None for row in rows for value in row):
            return self._sheet(book, sheet).getCellRangeByName(address).setDataArray(rows)
        for cells, row in zip(self._cells(book, sheet, address), rows):
            for cell, value in zip(cells, row):
                if isinstance(value, str) and value.startswith("'"):
                    cell.String = value[1:]
                else:
                    cell.Formula = "" if value is None else str(value)

    def evaluate(self, book, sheet, formula):
        if len(formula) > LONGEST_EVALUATED:
            return COM_ERRORS[519]
        cell = self._sheet(book, sheet).getCellRangeByName("AAA1")
        cell.setTokens(self.parsers[book].parseFormula(formula, cell.CellAddress))
        self.books[book].calculate()
        value, cell.Formula = self.read(book, sheet, "AAA1")[0][0], ""
        return [[value]] if formula.startswith(("MMULT(", "TRANSPOSE(")) else value

    def used(self, book, sheet):
        cursor = self._sheet(book, sheet).createCursor()
        cursor.gotoEndOfUsedArea(True)
        return "A1:" + cursor.AbsoluteName.replace("$", "").rpartition(".")[2].rpartition(":")[2]

    def calculate(self):
        for document in self.books.values():
            document.calculate()

    def automatic(self, on):
        for document in self.books.values():
            document.enableAutomaticCalculation(on)

    def _names(self, book, sheet):
        return (self._sheet(book, sheet) if sheet else self.books[book]).NamedRanges

    def names(self, book, sheet):
        return list(self._names(book, sheet).ElementNames)

    def refers_to(self, book, sheet, name):
        return "=" + self.parsers[book].printFormula(self._names(book, sheet).getByName(name).Tokens, CellAddress())

    def add_name(self, book, sheet, name, text):
        self._add_name(book, sheet, name, from_german(text) if self.is_german else text)

    def _add_name(self, book, sheet, name, text):
        names = self._names(book, sheet)
        if not names.hasByName(name):
            names.addNewByName(name, "0", CellAddress(), 0)
        names.getByName(name).setTokens(self.parsers[book].parseFormula(text.removeprefix("="), CellAddress()))

    def delete_name(self, book, sheet, name):
        self._names(book, sheet).removeByName(name)

    def save_copy(self, book, path):
        self.books[book].storeToURL(url(path), properties(FilterName=FILTERS[Path(path).suffix]))

    def protect(self, book, sheet):
        self._sheet(book, sheet).protect("")

    def is_protected(self, book, sheet):
        return self._sheet(book, sheet).isProtected()

    def is_locked(self, book, sheet, address):
        return self._sheet(book, sheet).getCellRangeByName(address).CellProtection.IsLocked

    def insert_row(self, book, sheet, row):
        self._sheet(book, sheet).Rows.insertByIndex(row - 1, 1)

    def delete_sheet(self, book, sheet):
        self.books[book].Sheets.removeByName(sheet)

    def copy_sheet(self, book, sheet, target):
        """Excel brings a sheet's own names along; LibreOffice does not."""
        if target.endswith(".xls") and not book.endswith(".xls"):
            raise ValueError("Excel cannot insert the sheets, because the destination contains fewer rows and columns.")
        self.books[target].Sheets.importSheet(self.books[book], sheet, self.books[target].Sheets.Count)
        for name in self.names(book, sheet):
            self._add_name(target, sheet, name, self.refers_to(book, sheet, name))


def main(program, profile):
    pipe = f"pipe,name=sheetevolve-test-{Path(profile).name}-{time.time_ns()};urp;"
    command = [
        program,
        f"-env:UserInstallation={Path(profile).as_uri()}",
        "--headless",
        "--norestore",
        f"--accept={pipe}",
    ]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    local = uno.getComponentContext()
    resolver = local.ServiceManager.createInstanceWithContext("com.sun.star.bridge.UnoUrlResolver", local)
    for _ in range(600):
        try:
            server = Server(resolver.resolve(f"uno:{pipe}StarOffice.ComponentContext"))
            break
        except NoConnectException:
            time.sleep(0.1)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            reply = {"value": getattr(server, name)(*arguments)}
        except Exception as error:
            reply = {"error": repr(error)}
        sys.stdout.write(json.dumps(reply) + "\n")
        sys.stdout.flush()
    server.desktop.terminate()
    process.wait(30)


if __name__ == "__main__":
    main(*sys.argv[1:])
