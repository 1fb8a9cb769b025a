"""The stage `verify`: before the search, the mirror is held to the saved values and to IronCalc."""

from enum import Enum, auto
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from sheetevolve.calculation.baseline import witnessed
from sheetevolve.calculation.verdict import Confirmed, Verdict, worst
from sheetevolve.evaluators.mirror import Mirror
from sheetevolve.formulation.space import Floats
from sheetevolve.workbook.values import agree, differing_places

PROBES = 3
_MOST_PROBES, _FORMULAS_IN_ALL_PROBES = 16, 400
_MOST_DIFFERENCES = 20
_INSTRUCTIONS_IN_A_FORMULA = 20
_LARGE = 5000
"""Formulas. Beyond this one random point serves, since each block's rows are so many points themselves."""


class Check(Enum):
    """What the mirror passed before the search."""

    SAVED_VALUES = auto()
    RANDOM_POINTS = auto()


class Verification(NamedTuple):
    verdict: Verdict
    checks: tuple[Check, ...]


def probe_count(mirror: Mirror) -> int:
    """A small model is tried at more random points, because that costs next to nothing."""
    size = max(len(mirror.cells), mirror.instructions // _INSTRUCTIONS_IN_A_FORMULA)
    if size > _LARGE:
        return 1
    return max(PROBES, min(_MOST_PROBES, _FORMULAS_IN_ALL_PROBES // (size + 1)))


def verify(mirror: Mirror, probes: Floats, start: Floats | None) -> Verification:
    """`start` is the candidate that the cells hold now, if there is one."""
    of, checks = mirror.slice, []
    verdicts: list[Verdict] = []
    points = probes if start is None else np.vstack((probes, start))
    for turn, (point, calculation) in enumerate(zip(points, mirror.calculate(points))):
        values, differing = calculation.values, []
        if turn == len(probes):
            # A difference may be only rounding that has grown along a chain. The witness will tell.
            cells, before = [*values], [*map(of.resolver.book.values.get, values)]
            differing = [cells[i] for i in differing_places([*values.values()], before, agree)]
            saved = any(map(of.book.values.__contains__, filterfalse(of.baseline.values.__contains__, cells)))
            checks += [Check.SAVED_VALUES] if saved and not differing and not of.baseline.stale else []
            if Check.SAVED_VALUES in checks and not of.baseline.values:
                break  # Excel itself has borne out every value
        given = dict(zip(of.inputs, mirror.cell_values(point)))
        verdicts += witnessed(
            of.resolver, of.dependencies, calculation, given, turn, differing[:_MOST_DIFFERENCES]
        ).values()
    verdict = worst(verdicts)
    return Verification(verdict, (*checks, Check.RANDOM_POINTS) if isinstance(verdict, Confirmed) else tuple(checks))
