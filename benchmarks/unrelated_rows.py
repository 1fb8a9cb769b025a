"""A small model beside formulas that it does not read: uv run python -m benchmarks.unrelated_rows"""

import sys
import tempfile
from pathlib import Path

from benchmarks.peer import by_libreoffice, command_seconds, report
from benchmarks.sheets import write_cells

MODEL = {"A1": 0, "A2": "=(A1-3)^2"}
FLAGS = "--minimize", "A2", "--real", "A1=0..9"
ROWS = 20_000


def main(folder: Path) -> bool:
    """The rows lie on the model's own sheet, which is the harder case."""
    rows = {}
    for row in range(1, ROWS + 1):
        lookup = f"=VLOOKUP(E{row},$C$1:$D${ROWS},2,FALSE)"
        rows |= {f"C{row}": row, f"D{row}": row * 1.5, f"E{row}": row * 7 % ROWS + 1, f"F{row}": lookup}
    alone = command_seconds("solve", write_cells(folder / "alone.xlsx", MODEL), *FLAGS)
    unsaved = write_cells(folder / "beside.xlsx", MODEL | rows)
    results = []
    for name, path in (("no saved values", unsaved), ("saved values", by_libreoffice(unsaved)[0])):
        seconds = command_seconds("solve", path, *FLAGS)
        detail = f"{seconds:.2f} s against {alone:.2f} s"
        results.append(report(f"{ROWS:,} lookups, {name}", seconds / alone, 2, detail, at_most=True))
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
