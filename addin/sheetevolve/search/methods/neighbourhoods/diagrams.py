"""All the plans that a block's rules allow, as the paths of a decision diagram (Bergman, Cire, van Hoeve and Hooker).

There is a layer for each gene. A node stands for the partial sums that the rules have reached so far, so plans with
the same future share it. A long sum that would make the diagram too large is checked along each path instead.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheetevolve.formulation.blocks import Block, Blocks
from sheetevolve.formulation.definitions import Definition
from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.picks import as_matrix
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.search.methods.neighbourhoods.parameters import PARAMETERS
from sheetevolve.search.methods.neighbourhoods.paths import cheapest_paths, distinct_rows

_ROUNDING = 1e-9
_NO_ARC = -1


class Sums(NamedTuple):
    """Sums over a block's genes. The limits of a partial sum allow for all that later genes can still add."""

    steps: Floats
    """(layers, values, sums)"""
    least: Floats
    most: Floats
    """(layers, sums): beyond these a rule is sure to be broken."""
    safe_least: Floats
    safe_most: Floats
    """Within these it is sure to hold."""

    def take(self, which: Sequence[int] | Wholes) -> "Sums":
        return Sums(*(np.ascontiguousarray(array[..., which]) for array in self))


class _Step(NamedTuple):
    """A definition, to be worked out once its last gene is known."""

    definition: Definition
    operands: slice
    """Of the sums."""
    weights: Floats
    """Of its value in each sum."""
    cost: float


class _Layer(NamedTuple):
    targets: Wholes
    """(nodes, values): the node of the next layer."""
    costs: Floats


class Diagram(NamedTuple):
    genes: Wholes
    firsts: Wholes
    """The first node of each layer, and then the one at the end."""
    targets: NDArray[np.int32]
    costs: Floats
    checked: Sums

    @classmethod
    def of(cls, genes: Wholes, layers: list[_Layer], checked: Sums) -> "Diagram":
        firsts = np.cumsum([0, *(len(layer.targets) for layer in layers)])
        targets = [np.where(x.targets < 0, _NO_ARC, x.targets + first) for x, first in zip(layers, firsts[1:])]
        return cls(genes, firsts, np.vstack(targets).astype(np.int32), np.vstack([x.costs for x in layers]), checked)

    def cheapest(self, prices: Floats, count: int, below: float = math.inf) -> tuple[Wholes, Floats]:
        """Up to so many paths that cost less than `below`, and their own costs. `prices` is (layers, values)."""
        return cheapest_paths(
            self.firsts, self.targets, self.costs, *self.checked[:3], prices, count, PARAMETERS.beam, below
        )


def diagram_of(blocks: Blocks, block: Block, most_nodes: int) -> Diagram | None:
    """None if it has no plan, or if its short rules alone need more nodes."""
    sums, steps, is_long = _sums_of(blocks, block)
    variables = blocks.formulation.variables
    counts = np.array([variables.high[j] - variables.low[j] + 1 for j in block.genes])
    free = [
        _Layer(np.where(np.arange(blocks.width) < count, 0, _NO_ARC)[None], np.zeros((1, blocks.width)))
        for count in counts
    ]
    inner = np.flatnonzero(~is_long)  # the operands come first, so their places stay
    steps = [[step._replace(weights=step.weights[inner]) for step in layer] for layer in steps]
    if (layers := _refined(free, sums.take(inner), steps, most_nodes)) is None:
        return None
    waiting, checked = np.flatnonzero(is_long).tolist(), list[int]()
    for number in sorted(waiting, key=lambda number: _urgency(sums.take([number]))):
        refined = _refined(layers, sums.take([number]), [[]] * len(layers), most_nodes) if not checked else None
        if refined is None:
            checked.append(number)
        layers = refined or layers
    return Diagram.of(block.genes, layers, sums.take(checked))


def _urgency(one: Sums) -> tuple[bool, bool, float]:
    """First comes a sum that must stay at its least, which adds no node. Then one with two limits, since a beam is
    apt to miss that. Then the one whose rule allows the least share of its range."""
    least, most = one.steps.min(axis=1).sum(), one.steps.max(axis=1).sum()
    low, high = max(least, one.least[-1, 0]), min(most, one.most[-1, 0])
    return (
        high - least >= np.abs(one.steps[one.steps != 0]).min(),
        low == least or high == most,
        (high - low) / (most - least),
    )


def _sums_of(blocks: Blocks, block: Block) -> tuple[Sums, list[list[_Step]], NDArray[np.bool_]]:
    """Of each operand, and then each rule; the definitions of each layer; and which sums could be checked apart."""
    formulation, width, length = blocks.formulation, blocks.width, len(block.genes)
    limits: dict[Linear, tuple[float, float]] = {}
    for row in block.rows:
        low, high = limits.get(key := row.expression.varying, (-math.inf, math.inf))
        limits[key] = max(low, row.low - row.expression.constant), min(high, row.high - row.expression.constant)
    operands = [operand for definition in block.definitions.values() for operand in definition.operands]
    matrix = as_matrix([*operands, *limits], blocks.by_pick.shape[0])
    picks = (block.genes[:, None] * width + np.arange(width)).ravel()
    adds = (matrix @ blocks.by_pick)[:, picks].toarray().T.reshape(length, width, -1)
    weights = matrix[:, [*block.definitions]].toarray().T
    last_layers = length - 1 - adds.any(axis=1)[::-1].argmax(axis=0)
    last_layers[~adds.any(axis=(0, 1))] = 0
    least, most = adds.min(axis=1), adds.max(axis=1)
    steps, first = [list[_Step]() for _ in range(length)], 0
    for (j, definition), own in zip(block.definitions.items(), weights):
        places = slice(first, first := first + len(definition.operands))
        layer = int(last_layers[places].max())
        steps[layer].append(_Step(definition, places, own, formulation.goal.terms.get(j, 0.0)))
        last_layers[own != 0] = np.maximum(last_layers[own != 0], layer)
        ends = np.outer([formulation.variables.low[j], formulation.variables.high[j]], own)
        least[layer] += ends.min(axis=0)
        most[layer] += ends.max(axis=0)
    least_left, most_left = (x[::-1].cumsum(axis=0)[::-1] - x for x in (least, most))
    low, high = np.array([*[(-math.inf, math.inf)] * len(operands), *limits.values()]).reshape(-1, 2).T
    slack = _ROUNDING * (np.abs(least) + np.abs(most)).sum(axis=0)
    low, high = low - slack, high + slack
    safe_least = np.where(np.arange(len(low)) < len(operands), math.inf, low - least_left)
    is_long = (adds.any(axis=1).sum(axis=0) > PARAMETERS.longest_inner_sum) & ~weights.any(axis=0)
    is_long[: len(operands)] = False
    return Sums(adds, low - most_left, high - least_left, safe_least, high - most_left), steps, is_long


def _refined(old: list[_Layer], sums: Sums, steps: list[list[_Step]], most_nodes: int) -> list[_Layer] | None:
    """The paths of a diagram that also keep these sums within their limits. NaN marks a sum that is sure to."""
    nodes, states, layers = np.zeros(1, np.int64), np.zeros((1, sums.steps.shape[2])), []
    for k, layer in enumerate(old):
        sources, values = np.nonzero(layer.targets[nodes] >= 0)
        reached, costs = states[sources] + sums.steps[k, values], layer.costs[nodes[sources], values]
        for step in steps[k]:
            costs += _work_out(step, reached)
        is_kept = ~((reached < sums.least[k]) | (reached > sums.most[k])).any(axis=1)
        reached[(reached >= sums.safe_least[k]) & (reached <= sums.safe_most[k])] = np.nan
        sources, values, reached = sources[is_kept], values[is_kept], reached[is_kept]
        old_targets = layer.targets[nodes[sources], values]
        chosen, numbers = distinct_rows(np.column_stack((old_targets, reached)))
        new = _Layer(
            np.full((len(nodes), layer.targets.shape[1]), _NO_ARC), np.zeros((len(nodes), layer.targets.shape[1]))
        )
        new.targets[sources, values], new.costs[sources, values] = numbers, costs[is_kept]
        layers.append(new)
        nodes, states, most_nodes = old_targets[chosen], reached[chosen], most_nodes - len(chosen)
        if most_nodes < 0 or not len(nodes):
            return None
    return _merged(layers, len(nodes))


def _work_out(step: _Step, states: Floats) -> Floats:
    """Adds a definition's value to the sums that read it, and clears its operands. Gives its cost in each state."""
    operands = states[:, step.operands] + [operand.constant for operand in step.definition.operands]
    chosen, numbers = distinct_rows(np.ascontiguousarray(operands))
    values = np.array([*map(step.definition.value, operands[chosen].tolist())])[numbers]
    states += np.outer(values, step.weights)
    states[:, step.operands] = 0.0
    return np.asarray(values * step.cost)


def _merged(layers: list[_Layer], ends: int) -> list[_Layer]:
    """From the last layer up, nodes with the same arcs become one, and those with none go."""
    renumbered, merged = np.zeros(ends, np.int64), []
    for layer in reversed(layers):
        targets = np.append(renumbered, _NO_ARC)[layer.targets]
        costs, alive = np.where(targets < 0, 0.0, layer.costs), np.flatnonzero((targets >= 0).any(axis=1))
        chosen, numbers = distinct_rows(np.hstack((targets, costs))[alive])
        merged.append(_Layer(targets[alive[chosen]], costs[alive[chosen]]))
        renumbered = np.full(len(targets), _NO_ARC)
        renumbered[alive] = numbers
    return merged[::-1]
