"""The candidate that the neighbourhoods lie around, as the formulation sees it."""

from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.folding import Folder
from sheetevolve.formulation.tangent import Values
from sheetevolve.search.protocol import Point

_ROUNDING = 1e-9


class Incumbent(NamedTuple):
    point: Point
    values: list[float]
    """Of every variable."""
    broken: dict[int, float]
    """The rows that it misses, each with the share by which it does."""

    @classmethod
    def at(cls, folder: Folder, point: Point, near: "Incumbent | None" = None) -> "Incumbent":
        if near is None:
            values = Values.at(folder.formulation, point.genes).values
        else:
            changed = np.flatnonzero(point.genes != near.point.genes)
            values = folder.moved(near.values, dict(zip(changed.tolist(), point.genes[changed].tolist())))
        broken = {}
        if point.violation:
            for number, row in enumerate(folder.formulation.constraints):
                if type(row) is Row and (miss := row.miss(values)) and miss > _ROUNDING * row.size:
                    broken[number] = miss / row.size
        return cls(point, values, broken)

    @property
    def key(self) -> tuple[float, float, float]:
        """Mending a row counts even where the sheet's own measure is a MAX, and does not show it yet."""
        return sum(self.broken.values()), *self.point.key
