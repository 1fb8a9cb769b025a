"""What to put back if we are killed during a run: kept on disk from the first write to the last."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from platformdirs import user_state_path

from sheetevolve.errors import CellError
from sheetevolve.excel.adjustable import Values
from sheetevolve.excel.live_book import Settings
from sheetevolve.workbook.saving import write_file

VERSION = 1


@dataclass(frozen=True)
class Journal:
    sheet: str
    runs: list[tuple[Values, Values | None]]
    """For each run since an answer was last kept: what it found in its cells, and what it left there if known."""
    settings: Settings


def state_folder() -> Path:
    return user_state_path("sheetevolve", appauthor=False, ensure_exists=True)


def _path(location: str) -> Path:
    return state_folder() / f"originals-{hashlib.sha256(location.encode()).hexdigest()[:16]}.json"


def write_journal(location: str, journal: Journal) -> None:
    text = json.dumps({"version": VERSION, **asdict(journal)}, default=lambda error: {"error": error.value})
    write_file(_path(location), text.encode())


def read_journal(location: str) -> Journal | None:
    if not _path(location).is_file():
        return None
    stored = json.loads(
        _path(location).read_bytes(), object_hook=lambda x: CellError(x["error"]) if "error" in x else x
    )
    return Journal(**stored) if stored.pop("version") == VERSION else None


def discard_journal(location: str) -> None:
    _path(location).unlink(missing_ok=True)
