"""The record of a batch: which jobs are finished, and which files in its folder are ours."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from sheetevolve.batching.planning import LEDGER
from sheetevolve.batching.task import Row, Task
from sheetevolve.errors import UserError
from sheetevolve.workbook.saving import make_folder, unused_name, write_file

VERSION = 1


class _Entry(NamedTuple):
    file: str | None
    row: Row
    digest: str | None
    """Of the file as we wrote it."""


def _read_entry(path: Path) -> _Entry | None:
    """A damaged entry only means that its job is run again."""
    try:
        stored = json.loads(path.read_bytes())
        return (
            _Entry(stored["file"], Row(**stored["row"]), stored.get("sha256")) if stored["version"] == VERSION else None
        )
    except (OSError, ValueError, LookupError, TypeError):
        return None


class Ledger:
    """One small file for each finished job, written after its output, so a kill loses at most that job."""

    def __init__(self, folder: Path) -> None:
        self._outputs, self._folder = folder, make_folder(folder / LEDGER)
        self._entries = {path.stem: x for path in self._folder.glob("*.json") if (x := _read_entry(path))}
        self._key_of_file = {entry.file: key for key, entry in self._entries.items()}

    def finished(self, task: Task) -> Row | None:
        entry = self._entries.get(task.key)
        if entry is None or (entry.file and not (self._outputs / entry.file).is_file()):
            return None
        return replace(entry.row, book=task.row.book, output=entry.file and str(self._outputs / entry.file))

    def finish(self, task: Task, row: Row, content: bytes | None) -> Row:
        try:
            self._retire(self._outputs / task.file_name)
            output = content and write_file(self._outputs / task.file_name, content, replace=False)
            if row.status != "error":
                digest = content and hashlib.sha256(content).hexdigest()
                entry = {"version": VERSION, "file": output and output.name, "row": asdict(row), "sha256": digest}
                write_file(self._folder / f"{task.key}.json", json.dumps(entry).encode())
        except UserError as error:
            return replace(task.row, message=str(error))
        return replace(row, output=str(output) if output else None)

    def _retire(self, path: Path) -> None:
        """Frees a name that an outdated answer holds. One that the user has changed is kept under a number."""
        key = self._key_of_file.pop(path.name, None)
        if key is not None:
            with suppress(OSError):  # it is open in Excel, so the new answer gets the number
                (self._folder / f"{key}.json").unlink()
                is_as_written = hashlib.sha256(path.read_bytes()).hexdigest() == self._entries[key].digest
                path.unlink() if is_as_written else path.rename(unused_name(path))

    def write_summary(self, path: Path, content: bytes, was_named: bool) -> Path:
        """Under its default name, it replaces only a summary that is still as we wrote it."""
        mark = self._folder / "summary.sha256"
        ours = path.is_file() and mark.is_file() and mark.read_bytes() == hashlib.sha256(path.read_bytes()).digest()
        written = write_file(path, content, replace=was_named or ours)
        write_file(mark, hashlib.sha256(content).digest())
        return written
