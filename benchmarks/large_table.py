"""Discovery on 200,000 rows, beside LibreOffice's time to save them: uv run python -m benchmarks.large_table"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.peer import report
from sheetevolve.workbook.converting import find_libreoffice

ROWS, SEARCH = 200_000, 5


def seconds_of(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run([*map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - started


def main(folder: Path) -> bool:
    rng = np.random.default_rng(0)
    x, region = rng.uniform(1, 50, (4, ROWS)).round(3), rng.choice(["north", "south", "east", "west"], ROWS)
    day = np.datetime64("2020-01-01") + rng.integers(1500, size=ROWS)
    y = (3 * x[0] + x[1] * x[2] / 10 + 40 * (region == "east") + rng.normal(0, 5, ROWS)).round(3)
    lines = (",".join(map(str, row)) for row in zip(*x.tolist(), region, day, y.tolist()))
    (path := folder / "table.csv").write_text("\n".join(["a,b,c,d,region,day,y", *lines]))
    ours = seconds_of(sys.executable, "-m", "sheetevolve", "discover", path, "--target", "y", "--time-limit", SEARCH)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    theirs = seconds_of(find_libreoffice(), "--headless", "--convert-to", "xlsx", "--outdir", folder, path)
    times = f"{ours - SEARCH:.1f} s against {theirs:.1f} s"
    return all(
        [
            report("Time beside the search, over LibreOffice's", (ours - SEARCH) / theirs, 2, times, at_most=True),
            report("Memory, MB", megabytes, 1000, "", at_most=True),
        ]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
