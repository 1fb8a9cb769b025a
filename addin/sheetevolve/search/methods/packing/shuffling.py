"""Annealing of items among a fixed number of bins, until none is overfull."""

import math
from typing import NamedTuple

from numba import types

from sheetevolve.formulation.bins import ROUNDING
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.chance import below, chance

_MOVE_CHANCE = 0.15
"""That an item goes to another bin, and does not change places with one."""
_HOPELESS = 12.0
"""Times the heat. So great a loss is not worth a draw."""


class Shuffle(NamedTuple):
    sizes: Floats
    """(items, resources), in order of size."""
    bins: Wholes
    """(items,): where each one is."""
    excess: Floats
    """(bins, resources): the load less the capacity."""
    seed: Wholes


@jit(_nrt=False, forceinline=True)
def _overfull(excess: Floats, number: int) -> int:
    count = 0
    for amount in excess[number]:
        count += amount > ROUNDING
    return count


_TABLE, _WHOLES = types.float64[:, ::1], types.int64[::1]


@jit(
    types.boolean(types.NamedTuple((_TABLE, _WHOLES, _TABLE, _WHOLES), Shuffle), types.float64, types.int64), _nrt=False
)
def shuffle_until_it_fits(shuffle: Shuffle, heat: float, steps: int) -> bool:
    """Whether it came to fit within so many steps."""
    sizes, bins, excess, seed = shuffle
    items, overfull = len(bins), 0
    for number in range(len(excess)):
        overfull += _overfull(excess, number)
    for _ in range(steps):
        if not overfull:
            break
        # Items of about the same size are the likeliest to change places.
        i, is_swap, reach = below(seed, items), chance(seed) > _MOVE_CHANCE, chance(seed)
        j = (i + 1 + int(reach * reach * reach * (items - 1))) % items
        here, there = bins[i], bins[j] if is_swap else below(seed, len(excess))
        if here == there:
            continue
        loss = 0.0
        for r in range(sizes.shape[1]):
            moved, a, b = sizes[i, r] - is_swap * sizes[j, r], excess[here, r], excess[there, r]
            loss += max(a - moved, 0.0) + max(b + moved, 0.0) - max(a, 0.0) - max(b, 0.0)
        if loss <= 0 or (loss < _HOPELESS * heat and loss < -heat * math.log(chance(seed))):
            overfull -= _overfull(excess, here) + _overfull(excess, there)
            for r in range(sizes.shape[1]):
                moved = sizes[i, r] - is_swap * sizes[j, r]
                excess[here, r] -= moved
                excess[there, r] += moved
            overfull += _overfull(excess, here) + _overfull(excess, there)
            bins[i] = there
            if is_swap:
                bins[j] = here
    return not overfull
