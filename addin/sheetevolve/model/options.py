"""Every flag that describes a model or its search. It imports little, so that --help is quick."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from sheetevolve.search.options import Option, SearchOptions, option


@dataclass(frozen=True)
class Options(SearchOptions):
    tolerance: float = option(
        0.0,
        Option(
            "Tolerance of hard constraints",
            "Let a hard constraint or a target be missed by this share of its own size.",
            "SHARE",
            high=0.99,
            lowest_means="None",
        ),
    )
    draws: int = option(
        0,
        Option(
            "Random draws for each trial",
            "For a model with RAND. 1 fixes a single draw.",
            "N",
            high=1_000_000,
            lowest_means="As many as the model's size allows",
        ),
    )
    results_sheet: bool = option(False, Option("", "Add a sheet with the answer, settings and a chart."))


def _texts(metavar: str, text: str) -> Any:
    return option((), Option("", text, metavar))


@dataclass(frozen=True)
class Edits:
    """What a run changes before it starts. None of it is stored as a part of the model."""

    set: Sequence[str] = _texts("CELL=VALUE", "Change an input for this run, and in the output.")
    vary: Sequence[str] = _texts("CELL=LO..HI", 'Also solve across an input, as in "C3=80..160;steps 5".')
    drop: Sequence[str] = _texts("PART", "Take a stored goal, range or constraint out of the model.")

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {item.name: item.metadata["option"] for item in fields(cls)}


@dataclass(frozen=True)
class Flags:
    """Each text is what follows the command-line flag of the same name."""

    minimize: Sequence[str] = _texts("CELL", "A fitness cell to make as small as possible.")
    maximize: Sequence[str] = _texts("CELL", "A fitness cell to make as large as possible.")
    target: Sequence[str] = _texts("CELL=VALUE", "A fitness cell to bring to a value.")
    real: Sequence[str] = _texts("RANGE=LO..HI", "Adjustable numbers. A bound can be a cell, or left out.")
    integer: Sequence[str] = _texts("RANGE=LO..HI", "Adjustable whole numbers.")
    binary: Sequence[str] = _texts("RANGE", "Adjustable cells that are 0 or 1.")
    order: Sequence[str] = _texts("RANGE", "Rearrange the values in these cells.")
    group: Sequence[str] = _texts("RANGE", "Each cell takes one of the values found in the range, or in =LIST.")
    budget: Sequence[str] = _texts("RANGE=LO..HI", "Adjustable numbers that keep their sum.")
    subject_to: Sequence[str] = _texts("RULE", 'A hard constraint, such as "A1:A3<=B1:B3".')
    prefer: Sequence[str] = _texts("RULE", 'A soft one, such as "D8=C8" or "D8=C8;high;within 0.5".')

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {item.name: item.metadata["option"] for item in fields(cls)}
