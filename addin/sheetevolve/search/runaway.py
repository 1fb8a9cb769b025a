"""Tells a fitness that improves without limit from one that levels off, or peaks far away."""

import math
from dataclasses import dataclass

import numpy as np

from sheetevolve.formulation.space import FARTHEST, Flags, Floats, Space
from sheetevolve.search.protocol import Point, Steps


@dataclass(frozen=True)
class RunawayParameters:
    far: float = 1e6
    """A best that lies so many times the start's size from it may be running away."""
    absurd: float = 1e18
    """At this distance it is enough that going back loses, and going on does not."""
    least_heading: float = 1e-6
    """A gene that has moved by a smaller share of the distance is held still."""
    back_stride: float = -0.999
    """As a multiple of the way from the start: the trial that goes most of the way back."""
    strides: tuple[float, ...] = (1.0, 1e3, 1e6, 1e12, 1e24)
    """Likewise, the trials that go on outward."""
    feasible_strides: int = 3
    """So many of the first must be feasible. Later ones may overflow."""
    still_pays: float = 1e-6
    """The share of the cost that the last of those must gain over the one before."""


PARAMETERS = RunawayParameters()


def runs_away(space: Space, best: Point, floor: float) -> Steps[bool]:
    """Whether going on outward from the start, by ever larger strides, never stops paying."""
    if best.violation or math.isfinite(floor):
        return False
    no_bound = np.isinf(np.where(best.genes > space.start, space.high, space.low))
    heading = np.where(no_bound, best.genes - space.start, 0)
    distance, overflowing = np.abs(heading).max(), best.cost < -FARTHEST
    is_far = distance >= PARAMETERS.far * max(1.0, np.abs(space.start).max())
    if not distance or not (overflowing or is_far):
        return False
    heading[np.abs(heading) < PARAMETERS.least_heading * distance] = 0
    strides = np.array([PARAMETERS.back_stride, *PARAMETERS.strides])
    ray = np.clip(best.genes + heading * strides[:, None], *space.box)
    scores = yield np.where(space.real, ray, np.rint(ray))
    feasible, gains, least = scores.violation == 0, best.cost - scores.cost, PARAMETERS.still_pays * abs(best.cost)
    back, onward = 0, 1
    if feasible[onward] and gains[onward] < -least:
        return False
    if overflowing or distance > PARAMETERS.absurd:
        return bool(not feasible[back] or gains[back] < -least)
    return _keeps_paying(gains[onward:], feasible[onward:], least)


def _keeps_paying(gains: Floats, feasible: Flags, least: float) -> bool:
    """From what each outward stride gained."""
    count = PARAMETERS.feasible_strides
    if not feasible[:count].all():
        return False
    return bool(gains[count - 1] - gains[count - 2] > least and (np.diff(gains[feasible]) > 0).all())
