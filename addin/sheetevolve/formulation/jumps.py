"""The parts of a graph that jump, and that read only one or two whole genes. A solver gets their values instead.

Values say the same however a test was typed. So SUMIFS, SUMPRODUCT and a grid of IFs all give one formulation.
"""

from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.definitions import Curve
from sheetevolve.formulation.space import Flags, Floats, Space
from sheetevolve.formulation.steps import Steps
from sheetevolve.formulation.tabulating import SIGNS, tables_of
from sheetevolve.graph.flat import Flat, Indices
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.supports import pass_upward, supports_of, topmost


class JumpParameters(NamedTuple):
    values: tuple[int, int] = 16, 256
    """A solver gets a switch for each value of a tabulated gene. That pays up to the first number of values, and up to
    the second while the switches of all genes stay below the next."""
    switches: int = 20_000
    most_values: int = 5000
    """Of a gene with more values, but no more than these, the parts that are level between their jumps are taken."""
    fewest_tests: int = 16
    """That is, if it has so many tests, as a starting day has in a calendar. Others are written out as they are."""
    entries: int = 1024
    """Of a table of two genes."""


PARAMETERS = JumpParameters()
_KINKS = (Op.MIN, Op.MAX, Op.ABS)
_CURVES = (Op.MULTIPLY, *Curve.OPS)
_TESTS = (Op.LESS, Op.BELOW, Op.EQUAL, Op.SAME, Op.FAILED)


class Jumps(NamedTuple):
    steps: Steps
    """Of the parts that read one gene."""
    tables: dict[int, Floats]
    """Of those that read two, by the node."""
    supports: Indices

    @property
    def nodes(self) -> Flags:
        nodes = self.steps.ends > self.steps.starts
        nodes[[*self.tables]] = True
        return nodes


def no_jumps(flat: Flat) -> Jumps:
    nothing = np.empty((0, 2), np.int32)
    return Jumps(Steps.of(flat, np.empty(0, np.int64), nothing[:, 0], np.empty(0), np.empty(0)), {}, nothing)


def may_be_tabulated(flat: Flat, space: Space) -> Flags:
    """For each node, whether it reads just one whole gene that has not too many values."""
    first, last = supports_of(flat).T
    is_narrow = ~space.real & (space.high - space.low < PARAMETERS.most_values)
    return np.asarray((first == last) & (first >= 0) & is_narrow[first.clip(0)])


def jumps_in(flat: Flat, low: Floats, high: Floats, is_real: Flags, of_curves: bool) -> Jumps:
    """The largest such parts. With `of_curves`, a curve counts as a jump."""
    supports, ops = supports_of(flat), flat.ops
    first, last = supports.T
    has_one, is_test = (first == last) & (first >= 0), np.isin(ops, _TESTS)
    counts = np.where(is_real, np.inf, high - low + 1)
    has_few = (counts > 1) & (counts <= np.clip(PARAMETERS.switches // len(low), *PARAMETERS.values))
    tests = np.bincount(first[has_one & is_test], minlength=len(low))
    is_much_tested = (counts > 1) & (counts <= PARAMETERS.most_values) & (tests >= PARAMETERS.fewest_tests)
    first, last = first.clip(0), last.clip(0)
    is_small = (supports[:, 0] >= 0) & has_few[first] & has_few[last]
    is_small &= has_one | (counts[first] * counts[last] <= PARAMETERS.entries)
    is_linear = _is_linear(flat)
    is_plain = is_linear | np.isin(ops, (*_KINKS, *(() if of_curves else _CURVES), Op.EXPONENT_SPAN, Op.LIST))
    jumps = (supports[:, 0] >= 0) & ~is_plain & (ops != Op.INPUT)
    slopes = ops == Op.INPUT
    pass_upward(ops, flat.operands, flat.entries, jumps, np.zeros(len(ops), bool))
    pass_upward(ops, flat.operands, flat.entries, slopes, is_test)
    is_suited = (is_small | (has_one & is_much_tested[first] & ~slopes)) & jumps & ~is_linear & (ops != Op.LIST)
    is_taken = topmost(ops, flat.operands, flat.entries, flat.outputs, is_suited)
    steps = Steps.of(flat, np.flatnonzero(is_taken & has_one), supports[:, 0], low, high)
    pairs = {x: supports[x].tolist() for x in np.flatnonzero(is_taken & ~has_one).tolist()}
    return Jumps(steps, tables_of(flat, pairs, low, np.where(has_few, counts, 1)), supports)


def _is_linear(flat: Flat) -> Flags:
    """Whether each node is a sum of its operands, each times a constant."""
    is_scaled = np.isin(flat.ops, (Op.MULTIPLY, Op.DIVIDE))
    factors = flat.operands[is_scaled, 1]
    is_scaled[is_scaled] = (flat.ops[factors] == Op.CONSTANT) & (np.abs(flat.numbers[factors]) > 0)
    return np.asarray(is_scaled | np.isin(flat.ops, (*SIGNS, Op.AFTER)))
