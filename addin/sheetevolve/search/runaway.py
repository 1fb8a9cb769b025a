"""Tells a fitness that improves without limit from one that levels off, or peaks far away."""

import math

import numpy as np

from sheetevolve.formulation.space import FARTHEST, Space
from sheetevolve.search.protocol import Point, Steps

_STRIDES = np.array([[-0.999], [1.0], [1e3], [1e6], [1e12], [1e24]])
_FAR, _ABSURD = 1e6, 1e18
_STILL_PAYS = 1e-6  # the share of the cost that going a thousand times as far must gain


def runs_away(space: Space, best: Point, floor: float) -> Steps[bool]:
    """Whether going on outward from the start, by ever larger strides, never stops paying."""
    if best.violation or math.isfinite(floor):
        return False
    no_bound = np.isinf(np.where(best.genes > space.start, space.high, space.low))
    heading = np.where(no_bound, best.genes - space.start, 0)
    distance, overflowing = np.abs(heading).max(), best.cost < -FARTHEST
    if not distance or not (overflowing or distance >= _FAR * max(1.0, np.abs(space.start).max())):
        return False
    heading[np.abs(heading) < 1e-6 * distance] = 0
    ray = np.clip(best.genes + heading * _STRIDES, *space.box)
    scores = yield np.where(space.real, ray, np.rint(ray))
    feasible, gains, least = scores.violation == 0, best.cost - scores.cost, _STILL_PAYS * abs(best.cost)
    if feasible[1] and gains[1] < -least:
        return False
    if overflowing or distance > _ABSURD:
        return bool(not feasible[0] or gains[0] < -least)
    outward = gains[1:][feasible[1:]]
    return bool(feasible[1:4].all() and outward[2] - outward[1] > least and (np.diff(outward) > 0).all())
