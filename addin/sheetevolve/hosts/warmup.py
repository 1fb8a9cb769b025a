"""Tells the user why the first run is slow."""

from collections.abc import Callable

from numba.core import event


def on_first_compilation(notify: Callable[[], None]) -> None:
    """Numba raises this event only when its cache on disk has missed."""
    pending = [notify]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            while pending:
                pending.pop()()

        def on_end(self, _: object) -> None:
            """Only the start is of interest."""

    event.register("numba:compile", Listener())
