"""A packing within a formulation: items that each go into one bin, and bins that hold only so much.

An item is a gene that names its bin, or a line of switches of which one is on. A *pick* puts one item into one bin.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sheetevolve.formulation.builder import without_balances
from sheetevolve.formulation.constraints import Implication, Row
from sheetevolve.formulation.definitions import Greatest
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.picks import as_matrix, picks_of
from sheetevolve.formulation.space import Floats, Space, Wholes

_FEWEST_ITEMS, _FEWEST_BINS = 3, 3
"""In a bin's row, and in a packing."""
_MOST_PICKS = 2_000_000
_NONE = -1
ROUNDING = 1e-9
"""A bin may seem overfull by this share."""


class Bins(NamedTuple):
    sizes: Floats
    """(items, resources), such as length, or weight and volume."""
    capacities: Floats
    """(bins, resources)"""
    genes: Wholes
    values: Floats
    """Both are (items, bins): each pick gives this gene this value. The gene is _NONE if there is no such pick."""
    is_needed: Any
    """(items, bins): whether the bin has no room without the item. Some models let each bin's first item open it."""
    switches: Wholes
    """The genes that are 0 unless a pick sets them, or they open a bin."""
    opens: Any
    """(switches, bins)"""

    def candidate(self, groups: Wholes, x: Floats) -> Floats | None:
        """x with each group of items in the first of the smallest bins that can take it; None if there is none."""
        from scipy.optimize import linear_sum_assignment  # it takes long to load

        groups = np.unique(groups, return_inverse=True)[1]
        members = np.eye(groups.max() + 1)[groups].T
        fits = ((members @ self.sizes)[:, None] <= self.capacities * (1 + ROUNDING)).all(axis=2)
        fits &= (members @ (self.genes == _NONE) == 0) & (members @ self.is_needed == self.is_needed.sum(axis=0))
        ranks = self.capacities.sum(axis=1).round(9).argsort(kind="stable").argsort()
        rows, bins = linear_sum_assignment(np.where(fits, ranks, len(ranks) ** 2))
        if len(rows) < len(members) or not fits[rows, bins].all():
            return None
        x, picks = x.copy(), (np.arange(len(groups)), bins[groups])
        x[self.switches] = self.opens[:, bins].any(axis=1)
        x[self.genes[picks]] = self.values[picks]
        return x


class _Picks(NamedTuple):
    by_pick: Any
    """(variables, picks), sparse."""
    items: Wholes
    """Of each pick; _NONE for a switch that stands alone, and may open a bin."""
    genes: Wholes
    values: Floats


def bins_of(formulation: Formulation, space: Space) -> Bins | None:
    """None unless an item has the same size in every bin."""
    if space.real.any() or not space.bounded.all() or space.size * (space.high - space.low).max() > _MOST_PICKS:
        return None
    formulation = without_balances(formulation)
    picks = _of_switches(formulation) if space.binary.all() else _of_labels(formulation, space)
    usage, room = _limits(formulation, picks)
    if len(room) < _FEWEST_BINS:
        return None
    # The rows that share picks are the resources of one bin.
    bin_of_row = connected_components(abs(usage) @ abs(usage).T)[1]
    counts = np.bincount(bin_of_row)
    if len(counts) < _FEWEST_BINS or counts.min() < counts.max():
        return None
    rows = bin_of_row.argsort(kind="stable").reshape(len(counts), -1)
    entries = usage[rows.ravel()].tocoo()
    (bins, resources), items = np.divmod(entries.row, counts[0]), picks.items[entries.col]
    is_placed, shape = items != _NONE, (picks.items.max() + 1, len(counts))
    room = room[rows]
    np.add.at(room, (bins[~is_placed], resources[~is_placed]), -entries.data[~is_placed].clip(max=0))
    weights, numbers = np.zeros((*shape, counts[0])), np.full(shape, _NONE)
    weights[items[is_placed], bins[is_placed], resources[is_placed]] = entries.data[is_placed]
    numbers[items[is_placed], bins[is_placed]] = entries.col[is_placed]
    if (measures := _measures(weights, room, numbers != _NONE)) is None:
        return None
    switches = np.flatnonzero(space.binary.all() & space.binary)
    opens = np.zeros((len(switches), len(counts)), bool)
    opens[picks.genes[entries.col[~is_placed]], bins[~is_placed]] = True
    genes = np.where(numbers == _NONE, _NONE, picks.genes[numbers])
    return Bins(*measures, genes, picks.values[numbers], (weights < 0).any(axis=2), switches, opens)


def _of_labels(formulation: Formulation, space: Space) -> _Picks:
    width = int((space.high - space.low).max()) + 1
    genes, places = np.divmod(np.arange(space.size * width), width)
    return _Picks(picks_of(formulation, width), genes, genes, space.low[genes] + places)


def _of_switches(formulation: Formulation) -> _Picks:
    count = formulation.genes
    items = np.full(count, _NONE)
    for row in formulation.constraints:
        genes, weights = [*row.expression.terms], {*row.expression.terms.values()}
        if type(row) is Row and len(weights) == 1 and max(genes) < count and (items[genes] == _NONE).all():
            weight = weights.pop()
            if ((row.low if weight > 0 else row.high) - row.expression.constant) / weight == 1:
                items[genes] = items.max() + 1
    by_pick = sparse.eye_array(len(formulation.variables.low), count, format="csr")
    return _Picks(by_pick, items, np.arange(count), np.ones(count))


def _limits(formulation: Formulation, picks: _Picks) -> tuple[Any, Floats]:
    """usage @ picks <= room, for each limit on several items that counts each of them in just one place.

    A limit may be a rule, or an excess that the goal charges for, as in MAX(0, load - capacity).
    """
    excesses = [
        x for d in formulation.definitions.values() if isinstance(d, Greatest) for x in d.operands if x.constant < 0
    ]
    for row in formulation.constraints:
        if not isinstance(row, Implication) and np.isinf(row.low) != np.isinf(row.high):
            excesses.append(row.expression - row.high if np.isinf(row.low) else row.low - row.expression)
    is_by_picks = (np.diff(picks.by_pick.indptr) > 0).tolist()
    excesses = [x for x in excesses if all(is_by_picks[j] for j in x.terms)]
    usage = as_matrix(excesses, len(is_by_picks)) @ picks.by_pick
    placed = np.flatnonzero(picks.items != _NONE)
    of_item = sparse.csr_array(
        (np.ones(len(placed)), (placed, picks.items[placed])), (len(picks.items), len(picks.items))
    )
    places = ((usage != 0) @ of_item).tocsr()
    is_a_bin = (np.diff(places.indptr) >= _FEWEST_ITEMS) & (places.sum(axis=1) == np.diff(places.indptr))
    return usage[np.flatnonzero(is_a_bin)], -np.array([x.constant for x in excesses])[is_a_bin]


def _measures(weights: Floats, room: Floats, has_pick: Any) -> tuple[Floats, Floats] | None:
    """The sizes and the capacities. The weight of an item that opens a bin is its size less that bin's capacity."""
    is_plain = has_pick[..., None] & (weights >= 0)
    sizes, is_known = weights.max(axis=1).clip(0), is_plain.any(axis=1)
    if not has_pick.any(axis=1).all() or not np.allclose(weights * is_plain, sizes[:, None] * is_plain, ROUNDING, 0):
        return None
    opened = weights.clip(max=0)
    largest = (room + ((opened < 0) * sizes[:, None] - opened).sum(axis=0)).max(axis=0)
    sizes = np.where(is_known, sizes, largest + opened.min(axis=1))
    capacities = room + ((opened < 0) * sizes[:, None] - opened).sum(axis=0)
    return (sizes, capacities) if (capacities > 0).all() and np.ptp(sizes, axis=0).any() else None
