"""An order that is a dispatch list: each line starts when its job and its machine are free. Whole genes may choose
the machines.

The graph shows which values each line matches against the lines above. Trials then show the jobs, machines and times.
They count only if they give the sheet's own finishes for random candidates, so the formulas' form does not matter.
"""

from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Chromosome, Flags, Floats, Kind, Space, Wholes
from sheetevolve.formulation.tabulating import MOST_NODES, Parts, values_of
from sheetevolve.graph.flat import Flat
from sheetevolve.graph.primitives import Op

NO_GENE = -1
_SHORTEST_ORDER = 6
_MOST_OPTIONS = 64
_CHECKS = 8
_MATCHES = (Op.SAME, Op.EQUAL)
_TALLIES = (Op.TALLY_MAX, Op.TALLY_READ)


class Shop(NamedTuple):
    """Operations are numbered job by job, each job's in their order. An item of the order stands for its job's next."""

    order: Chromosome
    items: Wholes
    """(operations,): an item of its job."""
    jobs: Wholes
    genes: Wholes
    """(operations,): the gene that chooses among its options, which count from that gene's lowest value."""
    machines: Wholes
    """(operations, options), with -1 where it has fewer."""
    durations: Floats
    is_whole_cost: bool
    """Whether the cost rises and falls with the last finish alone."""


class _Lines(NamedTuple):
    """(candidates, lines)"""

    jobs: Wholes
    machines: Floats
    finishes: Floats

    def by_operation(self) -> tuple[Floats, Floats]:
        """(candidates, operations): the machine and the duration."""
        starts = np.zeros_like(self.finishes)
        for keys in (self.jobs, self.machines):
            turns = keys.argsort(axis=1, kind="stable")
            follows = np.diff(np.take_along_axis(keys, turns, 1)) == 0
            free = np.zeros_like(starts)
            np.put_along_axis(free, turns[:, 1:], np.take_along_axis(self.finishes, turns, 1)[:, :-1] * follows, 1)
            starts = np.maximum(starts, free)
        lines = self.jobs.argsort(axis=1, kind="stable")
        return np.take_along_axis(self.machines, lines, 1), np.take_along_axis(self.finishes - starts, lines, 1)


def shop_of(flat: Flat, space: Space) -> Shop | None:
    """The graph's one output is the cost."""
    orders = space.parts(Kind.ORDER)
    if len(orders) != 1 or orders[0].precedence or orders[0].size < _SHORTEST_ORDER or len(flat.ops) > MOST_NODES:
        return None
    [order], parts, top = orders, Parts(flat), int(flat.outputs[0])
    is_choice = ~space.of_kind(Kind.ORDER)
    if space.real.any() or (space.high - space.low)[is_choice].max(initial=0) >= _MOST_OPTIONS:
        return None
    lines, terms = _lines_of(parts, order), parts.terms(top)
    for x in (x for x, weight in terms.items() if weight > 0):
        finishes = sorted((y for y in parts.items_of_a_max(x) if lines[y] >= 0), key=lines.__getitem__)
        if [lines[y] for y in finishes] == [*range(order.size)] and (keys := _keys(parts, lines, order.size)):
            is_whole_cost = all(y == x or parts.ops[y] == Op.CONSTANT for y in terms)
            return _Prober(flat, space, order, keys, finishes).shop(is_whole_cost)
    return None


def _lines_of(parts: Parts, order: Chromosome) -> list[int]:
    """For each node, the last place of the order that it reads, or -1."""
    lines: list[int] = []
    for op, operands, number in zip(parts.ops, parts.operands, parts.numbers):
        is_place = op == Op.INPUT and order.first <= number < order.end
        lines.append(int(number) - order.first if is_place else max((lines[y] for y in operands), default=-1))
    return lines


def _keys(parts: Parts, lines: list[int], count: int) -> list[list[int]] | None:
    """For each line, the nodes that are matched against another line's, if each has two or more."""
    keys: list[set[int]] = [set() for _ in range(count)]
    for op, operands in zip(parts.ops, parts.operands):
        if op in _TALLIES or (
            op in _MATCHES and 0 <= min(lines[y] for y in operands) < max(lines[y] for y in operands)
        ):
            for y in operands[1:2] if op in _TALLIES else operands:
                if lines[y] >= 0:
                    keys[lines[y]].add(y)
    return [sorted(own) for own in keys] if all(len(own) >= 2 for own in keys) else None


def _most_varied(values: Floats, is_allowed: Flags) -> int:
    """Of these columns. A match also compares kinds of error, which are 0 throughout."""
    return max(np.flatnonzero(is_allowed).tolist(), key=lambda k: len({0.0, *values[:, k]}))


class _Prober:
    def __init__(self, flat: Flat, space: Space, order: Chromosome, keys: list[list[int]], finishes: list[int]) -> None:
        self._flat, self._space, self._order, self._keys, self._finishes = flat, space, order, keys, finishes
        self._sample = space.sample(np.random.default_rng(0), _CHECKS)

    def shop(self, is_whole_cost: bool) -> Shop | None:
        """Of the first line's keys, one must be the job. Each other line's is the one that agrees with that."""
        first_line = np.repeat(self._sample[:1], self._order.size, axis=0)
        first_line[:, self._order.first] = range(self._order.size)
        seen = np.split(
            values_of(self._flat, [x for own in self._keys for x in own], self._sample),
            np.cumsum([*map(len, self._keys)])[:-1],
            axis=1,
        )
        for job_of in values_of(self._flat, self._keys[0], first_line).T:
            expected = job_of[self._sample[:, self._order.genes].astype(int)]
            are_jobs = [(values == expected[:, [line]]).all(axis=0) for line, values in enumerate(seen)]
            if all(flags.any() and not flags.all() for flags in are_jobs):
                machines = [own[_most_varied(values, ~x)] for own, values, x in zip(self._keys, seen, are_jobs)]
                if shop := self._with(np.unique(job_of, return_inverse=True)[1], machines, is_whole_cost):
                    return shop
        return None

    def _with(self, job_of: Wholes, machine_nodes: list[int], is_whole_cost: bool) -> Shop | None:
        space, order, size = self._space, self._order, self._order.size

        def operations_at(candidates: Floats) -> tuple[Floats, Floats]:
            machines, finishes = np.hsplit(values_of(self._flat, [*machine_nodes, *self._finishes], candidates), 2)
            return _Lines(job_of[candidates[:, order.genes].astype(int)], machines, finishes).by_operation()

        base, counts = np.where(space.of_kind(Kind.ORDER), self._sample[0], space.low), space.high - space.low + 1
        changes = [(j, k) for j in np.flatnonzero(~space.of_kind(Kind.ORDER)) for k in range(1, int(counts[j]))]
        trials = np.repeat(base[None], 1 + len(changes), axis=0)
        for trial, (j, k) in zip(trials[1:], changes):
            trial[j] += k
        machines, durations = operations_at(trials)
        if not (np.isfinite(machines).all() and (durations >= 0).all()):
            return None
        genes, width = np.full(size, NO_GENE), 1 + max((k for _, k in changes), default=0)
        options = np.full((2, size, width), np.nan)
        options[:, :, 0] = machines[0], durations[0]
        for row, (j, k) in enumerate(changes, 1):
            changed = np.flatnonzero((machines[row] != machines[0]) | ~np.isclose(durations[row], durations[0]))
            if len(changed) > 1 or not np.isin(genes[changed], [NO_GENE, int(j)]).all():
                return None
            genes[changed], options[:, changed, k] = j, (machines[row, changed], durations[row, changed])
        chosen = np.where(genes == NO_GENE, 0, self._sample[:, genes] - space.low[genes]).astype(int)
        predicted = np.where(np.isnan(options), options[..., :1], options)[:, np.arange(size), chosen]
        if not np.allclose(predicted, operations_at(self._sample)):
            return None
        numbers = np.unique(options[0], return_inverse=True)[1].reshape(size, width)
        items = job_of.argsort(kind="stable")
        machine_numbers = np.where(np.isnan(options[0]), -1, numbers)
        return Shop(order, items, job_of[items], genes, machine_numbers, np.nan_to_num(options[1]), is_whole_cost)
