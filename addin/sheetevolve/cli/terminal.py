"""What every command shares: the consoles, Ctrl-C, JSON, and the notice that Numba is compiling."""

import json
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sheetevolve.errors import UserError

_WIDTH_IN_A_FILE = 160
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""A terminal would obey these. The last two groups turn the direction of writing round."""


def _as_text(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0]).strip("'"), text)


class _Console(Console):
    """Every text that is printed, in a table too, passes through `render_str`."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(_as_text(text), **options)


# Markup is off, so that a sheet called [red] stays text.
out = _Console(
    markup=False,
    highlight=False,
    emoji=False,
    soft_wrap=True,
    width=None if sys.stdout and sys.stdout.isatty() else _WIDTH_IN_A_FILE,
)
err = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

MOST_ROWS = 20
_LONGEST_INDENTED = 100_000


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[int] = (), count: int = 0
) -> None:
    """A column that is empty throughout is left out. `count` is how many rows there are, if not all are given."""
    rows = list(rows)
    shown = [i for i in range(len(headings)) if any(row[i] for row in rows[:MOST_ROWS])]
    table = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headings))
    for i in shown:
        table.add_column(
            headings[i], justify="right" if i in numeric else "left", overflow="fold", no_wrap=i in numeric
        )
    for row in rows[:MOST_ROWS]:
        table.add_row(*(row[i] for i in shown))
    if rows:
        out.print(table)
        more = max(count, len(rows)) - len(rows[:MOST_ROWS])
        out.print(f"... and {more:,} more (--json lists all)\n" if more else "")


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise UserError(f'This needs the extra "{extra}". In the source folder, run: pip install ".[{extra}]"')


def print_json(report: object) -> None:
    text = json.dumps(report)  # with an indent it is five times as slow, and a long report is only for programs
    print(text if len(text) > _LONGEST_INDENTED else json.dumps(report, indent=2))  # noqa: T201


@contextmanager
def stop_on_interrupt() -> Iterator[Callable[[], bool]]:
    """The first Ctrl-C asks the search to stop, so that its best can be saved. A second one quits."""
    pressed = threading.Event()

    def on_interrupt(*_: object) -> None:
        if pressed.is_set():
            raise KeyboardInterrupt
        pressed.set()

    earlier = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield pressed.is_set
    finally:
        signal.signal(signal.SIGINT, earlier)


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """A line that rewrites itself on a terminal, and is silent elsewhere."""
    if not err.is_terminal:
        yield lambda _: None
        return
    with err.status("Searching") as status:
        yield lambda text: status.update(Text(_as_text(text), no_wrap=True))


def announce_compiling() -> None:
    """Call before the kernels are imported."""
    from sheetevolve.hosts.warmup import on_first_compilation

    on_first_compilation(lambda: err.print("Compiling for this computer. This happens once, and takes about a minute."))
