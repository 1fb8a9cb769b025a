"""Derivatives by central differences, where a model has few genes or no formulation. Each is one batch of trials."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Flags, Floats, Kind, Space, Wholes
from sheetevolve.solvers.local import Details

_STEP = 6e-6  # the cube root of the rounding error, which is best for central differences
_LEAST_SCALE = 0.1
"""Of the median gene's."""
MOST_AT_A_TIME = 300
"""Genes. The matrices are dense, so a model with more is taken a part at a time."""


class Scaled:
    """A function of some real genes alone, measured from x in units of their own size."""

    def __init__(
        self, function: Callable[[Floats], Floats], space: Space, x: Floats, free: Wholes | None = None
    ) -> None:
        self._function, self._space, self._x = function, space, x
        self.free = space.free_reals if free is None else free
        scale = space.scale_at(x)[self.free]
        self.scale = np.maximum(scale, np.minimum(np.median(scale) * _LEAST_SCALE, (space.high - space.low)[self.free]))
        self.low, self.high = ((edge - x)[self.free] / self.scale for edge in space.box)

    def candidates(self, steps: Floats) -> Floats:
        points = np.repeat(self._x[None], len(steps), axis=0)
        points[:, self.free] += np.nan_to_num(steps) * self.scale
        return np.clip(points, *self._space.box, out=points)

    def candidate(self, step: Floats) -> Floats:
        return self.candidates(step[None]).ravel()

    def __call__(self, steps: Floats) -> Floats:
        return self._function(self.candidates(steps))

    def with_jacobian(self, step: Floats) -> tuple[Floats, Floats]:
        """Values (m,) and their derivatives (m, free): one-sided at a bound or beside an error."""
        count = len(step)
        width = _STEP * np.maximum(1.0, np.abs(step))
        ups, downs = np.minimum(step + width, self.high), np.maximum(step - width, self.low)
        centre, *ends = self.candidates(np.array([step, ups, downs]))
        points = np.repeat(centre[None], 2 * count + 1, axis=0)
        points[np.arange(1, 2 * count + 1), np.tile(self.free, 2)] = np.concatenate([end[self.free] for end in ends])
        values = self._function(points)
        here, above, below = values[0], values[1 : count + 1], values[count + 1 :]
        up_works, down_works = np.isfinite(above), np.isfinite(below)
        with np.errstate(all="ignore"):
            rise = np.where(up_works, above, here) - np.where(down_works, below, here)
            run = up_works * (ups - step)[:, None] + down_works * (step - downs)[:, None]
            return here, np.nan_to_num(rise / run, nan=0.0, posinf=0.0, neginf=0.0).T

    def budget_gradients(self) -> Floats:
        """(budgets, free)"""
        parts = self._space.parts(Kind.BUDGET)
        is_in = [(part.first <= self.free) & (self.free < part.end) for part in parts]
        return np.asarray(np.reshape(is_in, (-1, len(self.free))) * self.scale)


def steering_and_gaps(details: Details) -> Callable[[Floats], Floats]:
    """(n, genes) to (n, 1 + gaps)."""

    def evaluate(candidates: Floats) -> Floats:
        detail = details(candidates)
        return np.column_stack((detail.steering, detail.gaps))

    return evaluate


def jacobian_at(
    space: Space, function: Callable[[Floats], Floats], x: Floats, free: Wholes | None = None
) -> tuple[Floats, Floats]:
    """The function's values, and their derivatives in those genes, or else in all the free reals."""
    scaled = Scaled(function, space, x, free)
    values, jacobian = scaled.with_jacobian(np.zeros(len(scaled.free)))
    return values, jacobian / scaled.scale


class Multipliers(NamedTuple):
    values: Floats
    """What a unit of each gap is worth."""
    is_rigid: Flags
    """The hard gaps that the free reals do not move."""
    are_sure: bool
    """Whether the point is a local optimum, and no other multipliers would fit it as well."""


def multipliers_at(space: Space, details: Details, x: Floats) -> Multipliers:
    is_hard = np.isinf(details.prices)
    if not 0 < len(space.free_reals) <= MOST_AT_A_TIME:
        return Multipliers(np.zeros(len(is_hard)), is_hard & (len(space.free_reals) == 0), False)
    scaled = Scaled(steering_and_gaps(details), space, x)
    (cost, *gaps), (gradient, *rows) = scaled.with_jacobian(np.zeros(len(scaled.free)))
    jacobian = np.reshape(rows, (-1, len(gradient)))
    norms, is_inside = np.linalg.norm(jacobian, axis=1), (scaled.low < -1e-9) & (scaled.high > 1e-9)
    is_binding = (norms > 0) & (np.array(gaps) > -1e-7 * norms)
    normals, wanted = np.vstack((jacobian[is_binding], scaled.budget_gradients()))[:, is_inside].T, -gradient[is_inside]
    lengths = np.maximum(np.linalg.norm(normals, axis=0), 1e-300)
    weights, _, rank, _ = np.linalg.lstsq(normals / lengths, wanted, rcond=1e-7)
    values = np.zeros(len(is_hard))
    values[is_binding] = (weights / lengths)[: is_binding.sum()]
    residual = np.linalg.norm(normals / lengths @ weights - wanted)
    is_stationary = residual <= 1e-4 * (np.linalg.norm(wanted) + 1e-3 * abs(cost))
    are_sure = is_stationary and rank == normals.shape[1] and details(x[None].copy()).violation[0] == 0
    return Multipliers(values, (norms == 0) & is_hard, bool(are_sure))
