"""Tasks that share a resource are held in their order, and not in their places. So a gain carries the rest along.

The order is a partial-order schedule (Policella, Cesta, Oddi and Smith, 2007): each task takes over its share of the
resource from tasks that have ended.
"""

from collections.abc import Collection, Iterator, Sequence

from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Peak


def in_their_order(peaks: Sequence[Peak], values: Sequence[float], free: Collection[int]) -> list[Row]:
    """Rows that keep each held task after those that it takes over from."""
    return [*dict.fromkeys(row for peak in peaks for row in _handovers(peak, values, free))]


def _handovers(peak: Peak, values: Sequence[float], free: Collection[int]) -> Iterator[Row]:
    starts = [start.value(values) for start in peak.operands]
    held = [task for task, start in enumerate(peak.operands) if min(start.terms) not in free]
    ends = [start + duration for start, duration in zip(starts, peak.durations)]
    unused, left = peak.least - max(peak.base_loads), dict[int, float]()
    for task in sorted(held, key=starts.__getitem__):
        needed = peak.demands[task]
        taken = min(needed, max(unused, 0.0))
        needed, unused = needed - taken, unused - taken
        for earlier in sorted((x for x in left if ends[x] <= starts[task]), key=ends.__getitem__):
            if needed <= 0:
                break
            taken = min(needed, left[earlier])
            needed, left[earlier] = needed - taken, left[earlier] - taken
            if left[earlier] <= 0:
                del left[earlier]
            yield Row(peak.operands[earlier] + peak.durations[earlier] - peak.operands[task])
        left[task] = peak.demands[task]
