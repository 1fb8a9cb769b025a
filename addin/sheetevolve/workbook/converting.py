"""Other kinds of spreadsheet file, by way of LibreOffice."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from sheetevolve.errors import UserError

_OLD_CONTAINER = bytes.fromhex("d0cf11e0a1b11ae1")
_USUAL_PLACES = (
    "soffice",
    r"C:\Program Files\LibreOffice\program\soffice.exe",
    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
)
_SAVE_AS = "Open it in Excel and use Save As, Excel Workbook (.xlsx)"
_SECONDS = 180

# A fresh profile in which macros never run and links are never updated.
_SETTINGS = (
    ("Common/Security/Scripting", "DisableMacrosExecution", "true"),
    ("Common/Security/Scripting", "BlockUntrustedRefererLinks", "true"),
    ("Calc/Content/Update", "Link", "1"),
)
_ITEM = '<item oor:path="/org.openoffice.Office.{}"><prop oor:name="{}"><value>{}</value></prop></item>'


def find_libreoffice() -> str | None:
    return next(filter(None, map(shutil.which, _USUAL_PLACES)), None)


def other_kind(content: bytes) -> str | None:
    """By its content, since a file's name may lie."""
    if content.startswith(_OLD_CONTAINER):
        return ".xls"
    if content.startswith(b"PK") and b"application/vnd.oasis.opendocument.spreadsheet" in content[:200]:
        return ".ods"
    return ".xlsb" if content.startswith(b"PK") and b"xl/workbook.bin" in content[-200_000:] else None


def as_xlsx(content: bytes, name: str) -> bytes:
    """Unchanged, unless it is .xls, .xlsb or .ods."""
    kind = other_kind(content)
    if kind is None:
        return content
    if kind == ".xls" and "EncryptedPackage".encode("utf-16-le") in content:
        raise UserError(f"{name} is protected by a password. Save a copy without one, or run it from the add-in.")
    if not (program := find_libreoffice()):
        raise UserError(f"{name} is a {kind} file. {_SAVE_AS}, or install LibreOffice so that we can convert it.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        source, settings = Path(folder, "book" + kind), Path(folder, "profile", "user", "registrymodifications.xcu")
        source.write_bytes(content)
        settings.parent.mkdir(parents=True)
        items = "".join(_ITEM.format(*setting) for setting in _SETTINGS)
        settings.write_text(f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>')
        command = [
            program,
            f"-env:UserInstallation={settings.parents[1].as_uri()}",
            "--headless",
            "--convert-to",
            "xlsx",
        ]
        try:
            subprocess.run([*command, "--outdir", folder, str(source)], capture_output=True, timeout=_SECONDS)
            return source.with_suffix(".xlsx").read_bytes()
        except (OSError, subprocess.TimeoutExpired):
            raise UserError(
                f"LibreOffice could not convert {name}; it may be damaged or have a password. {_SAVE_AS}."
            ) from None
