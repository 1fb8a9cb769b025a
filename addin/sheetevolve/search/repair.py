"""Moves candidates onto linear constraints, budgets and precedence, within their bounds."""

import math
from collections.abc import Sequence

import numpy as np

from sheetevolve.formulation.constraints import Matrix, Row
from sheetevolve.formulation.space import Flags, Floats, Kind, Space, Wholes
from sheetevolve.formulation.translation import budget_rows
from sheetevolve.jit import jit

_SWEEPS = 12
_NEARLY = 1e-6
_SECONDS_A_TERM = 3e-9


def holds_for_wholes(space: Space, rows: Sequence[Row], candidates: Floats) -> Flags:
    """Which candidates meet the rows that no real gene could mend."""
    holds = np.ones(len(candidates), bool)
    for row in rows:
        terms = row.expression.terms
        if not space.real[[*terms]].any():
            values = candidates[:, [*terms]] @ [*terms.values()] + row.expression.constant
            holds &= np.isclose(values, np.clip(values, row.low, row.high), _NEARLY, _NEARLY)
    return holds


class Repair:
    """Projects on each row in turn (Kaczmarz): exact for rows that share no gene, and close for others.

    Budgets come last, so that they hold whatever else does not.
    """

    def __init__(self, space: Space, rows: Sequence[Row] | None = None) -> None:
        """`rows` end with the budgets. By default they are those alone."""
        given = budget_rows(space) if rows is None else rows
        self._space, self._rows = (
            space,
            Matrix.of([row for row in given if len(row.expression.terms) > 1 or row.rule < 0]),
        )
        self._counting = space.of_kind(Kind.INTEGER, Kind.BINARY)
        self._with_precedence = [part for part in space.chromosomes if part.precedence]
        self.work = len(self._rows.columns) * _SECONDS_A_TERM
        """Nominal seconds for each candidate."""

    def __call__(self, candidates: Floats, rng: np.random.Generator) -> Floats:
        """In place."""
        for part in self._with_precedence:
            part.mend(candidates)
        if self.work:
            seed = int(rng.integers(2**31))
            _project(candidates, *self._rows, *self._space.box, self._space.real, self._counting, seed)
        return candidates


@jit()
def _spread(x: Floats, columns: Wholes, weights: Floats, need: float, low: Floats, high: Floats, real: Flags) -> float:
    """Shares `need` among the reals that have room. Returns what is left."""
    for _ in range(len(columns)):
        norm = 0.0
        for j, weight in zip(columns, weights):
            if real[j] and (x[j] < high[j] if weight * need > 0 else x[j] > low[j]):
                norm += weight * weight
        if norm == 0:
            break
        step, clipped = need / norm, False
        for j, weight in zip(columns, weights):
            if real[j] and (x[j] < high[j] if weight * step > 0 else x[j] > low[j]):
                wanted = x[j] + step * weight
                moved = min(max(wanted, low[j]), high[j])
                clipped |= moved != wanted
                need -= (moved - x[j]) * weight
                x[j] = moved
        if not clipped:
            return 0.0
    return need


@jit()
def _count_off(
    x: Floats,
    columns: Wholes,
    weights: Floats,
    need: float,
    room: float,
    low: Floats,
    high: Floats,
    whole: Flags,
) -> None:
    """Steps whole genes, from a random one, until `need` is met; never past it by more than `room`."""
    count = len(columns)
    first, stride = np.random.randint(count), 1 + np.random.randint(count)
    while math.gcd(stride, count) != 1:
        stride -= 1
    sign = 1.0 if need > 0 else -1.0
    for visit in range(count):
        place = (first + visit * stride) % count
        j, weight = columns[place], weights[place] * sign
        if whole[j] and need * sign > 1e-9 * abs(weight):
            steps = min(np.ceil(need * sign / abs(weight) - 1e-9), np.floor((need * sign + room) / abs(weight) + 1e-9))
            moved = min(max(x[j] + (steps if weight > 0 else -steps), low[j]), high[j])
            need -= (moved - x[j]) * weights[place]
            x[j] = moved


@jit(
    "void(f8[:, ::1], i8[::1], i8[::1], f8[::1], f8[::1], f8[::1], f8[::1], f8[::1], b1[::1], b1[::1], i8)",
)
def _project(
    candidates: Floats,
    starts: Wholes,
    columns: Wholes,
    weights: Floats,
    least: Floats,
    most: Floats,
    low: Floats,
    high: Floats,
    real: Flags,
    whole: Flags,
    seed: int,
) -> None:
    np.random.seed(seed)
    for x in candidates:
        for _ in range(_SWEEPS):
            settled = True
            for row in range(len(least)):
                first, end = starts[row], starts[row + 1]
                value = size = 0.0
                for place in range(first, end):
                    value += weights[place] * x[columns[place]]
                    size += abs(weights[place] * x[columns[place]])
                need = min(max(value, least[row]), most[row]) - value
                if abs(need) > 1e-14 * size:
                    settled = False
                    need = _spread(x, columns[first:end], weights[first:end], need, low, high, real)
                    if abs(need) > 1e-14 * size:
                        room = most[row] - least[row]
                        _count_off(x, columns[first:end], weights[first:end], need, room, low, high, whole)
            if settled:
                break
