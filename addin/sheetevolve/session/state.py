"""The values that a session's state is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol, TypeVar

from sheetevolve.errors import UserError
from sheetevolve.hosts.result import Result
from sheetevolve.search.stopping import Moment
from sheetevolve.session.reading import Reading
from sheetevolve.session.views import View
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value

T = TypeVar("T")


class Worker(Protocol):
    """The one thread that searches and talks to Excel. `done`, `failed` and `action` run on the session's thread."""

    def submit(
        self, work: Callable[[], T], done: Callable[[T], object], failed: Callable[[UserError], object]
    ) -> None: ...

    def post(self, action: Callable[[], object]) -> None: ...


class Phase(Enum):
    IDLE = auto()
    BUSY = auto()
    """Saving, restoring and the like, which cannot be stopped."""
    RUNNING = auto()
    CLOSED = auto()


class Message(NamedTuple):
    text: str = ""
    is_trouble: bool = False


class Question(NamedTuple):
    text: str
    replies: Mapping[str, Callable[[], object]]


@dataclass(frozen=True)
class Run:
    result: Result
    view: View
    reading: Reading
    history: Sequence[Moment]
    """With that of the runs which it continues."""
    cells: Mapping[Cell, Value]
    """For a file: the values that the grid shows in place of the file's."""
    is_settled: bool
    """Whether the result has been kept or thrown away, or there is none to lose."""
    is_in_cells: bool = True
    is_saved: bool = False
    """Whether the workbook that is worked on holds this very answer."""
    has_sheet: bool = False
    """Whether a results sheet was saved for this search, with any of its answers."""

    def answers(self, reading: Reading) -> bool:
        """Other options, or another sweep, leave an answer as good as it was."""

        def question(of: Reading) -> tuple[object, ...]:
            model = of.model.active()
            return model.goals, model.genes, model.constraints, of.edits["set"], of.edits["replace_formulas"]

        return question(self.reading) == question(reading)
