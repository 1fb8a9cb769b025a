"""What a user should know about a run, as records. output/wording.py puts them into words."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from sheetevolve.workbook.address import Cell


class Topic(Enum):
    """Each with the fields of a Note that it uses."""

    CONVERTED = auto()  # text: the file's kind
    UNREAD_MODEL = auto()  # text: the product that keeps it
    UNREAD_ASSUMPTIONS = auto()  # the same, for one whose random cells are plain numbers
    STALE_VALUES = auto()  # cells
    FIXED_DRAWS = auto()  # cells, amount: the seed
    MERGED_CELLS = auto()  # cells
    AS_DISPLAYED = auto()
    UNUSED_OPTION = auto()  # text: its name
    IDLE_CONSTRAINT = auto()  # text
    EMPTY_LIMIT = auto()  # text
    RECALCULATED = auto()  # obstacle, amount: trials a second
    IN_EXCEL = auto()  # obstacle
    UNREAD_CELLS = auto()  # cells
    WENT_FAR = auto()  # cells, amount
    ON_A_JUMP = auto()  # cells
    LOCKED = auto()  # cells
    INVALID = auto()  # cells
    LEFT_FOR_EXCEL = auto()  # cells
    UNREADABLE_FILE = auto()
    UNDO_IS_CLEARED = auto()
    TRIALS_FAIL = auto()  # amount: their share, text: the message if all do
    LACKS_BOUND = auto()  # cells
    NEARLY_EQUAL = auto()  # text: the constraint
    SOLVER_FAILED = auto()  # text: its message


ON_OTHER_PRODUCTS = Topic.UNREAD_MODEL, Topic.UNREAD_ASSUMPTIONS
ON_THE_ANSWER = Topic.UNREAD_CELLS, Topic.WENT_FAR, Topic.ON_A_JUMP, Topic.LOCKED, Topic.INVALID
"""Those that cautions.py finds anew for each answer."""


class Obstacle(NamedTuple):
    """Why a faster evaluator cannot serve, or a solver can give no proof."""

    cell: Cell
    reason: str
    """It follows the cell's name in a message, as in "uses TEXT"."""


@dataclass(frozen=True)
class Note:
    topic: Topic
    cells: tuple[Cell, ...] = ()
    text: str = ""
    amount: float = 0.0
    obstacle: Obstacle | None = None
