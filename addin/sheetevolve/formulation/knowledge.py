"""What the search may know of a model beyond its scores. Each part is worked out when it is first asked for."""

# A cached property can be assigned to, so it may stand for an attribute.
# mypy: disable-error-code="override"

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Balance
from sheetevolve.formulation.extraction import NONLINEAR, Extraction, extract
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.jumps import may_be_tabulated
from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.order_costs import Flows, Legs, flows_of, legs_of
from sheetevolve.formulation.reducing import simplified
from sheetevolve.formulation.separating import Pieces, pieces_of
from sheetevolve.formulation.shops import Shop, shop_of
from sheetevolve.formulation.space import Flags, Floats, Kind, Space
from sheetevolve.formulation.translation import Limit, budget_rows, formulate, linear_part
from sheetevolve.graph.flat import Flat, flatten
from sheetevolve.graph.memory import without_collection
from sheetevolve.graph.nodes import ZERO, Node
from sheetevolve.graph.primitives import PRIMITIVES, Op
from sheetevolve.graph.squares import residuals_of
from sheetevolve.graph.structure import is_smooth, without_needless_tests
from sheetevolve.tape.assembly import assemble

_FEW_GENES = 300
_TALL = 3000, 40
"""A model of few genes is tall if it has more nonlinear parts than the first number, plus the second for each gene."""
_MOST_WRITTEN_OUT = 200_000
"""Terms in all. Candidates are moved onto running balances only up to this, or that would cost more than a trial."""
_TINY_AMOUNT = 0.01
_SHARE_IF_TABULATED = 0.02
"""Of the time that it takes to restate a nonlinear part."""


class Statement(NamedTuple):
    """A model as nodes of the graph."""

    space: Space
    costs: Sequence[Node]
    """One for each goal, with the penalties."""
    goal: Node
    """The first cost without them, or 0 if that is the distance from a target."""
    miss: Node | None
    """The fitness less its target, if it has one."""
    excesses: Sequence[Node]
    """Columns, with a row for each rule."""
    limits: Sequence[Limit]
    hard_gaps: Sequence[Node] | None
    """Of the hard rules that are not bounds, what must be at most 0. None if one is an equality."""


class Residuals(NamedTuple):
    """The cost is least where their squares have the least sum."""

    evaluate: Callable[[Floats], Floats]
    """(n, genes) to (n, residuals)."""
    formulation: Callable[[], Formulation]
    """With a row for each."""
    is_the_cost: bool
    """Whether the cost is that sum itself."""


class Knowledge:
    """Of a function that can only be called: nothing but its budgets."""

    is_known = False
    can_be_formulated = False
    is_linear = False
    is_smooth = False
    """In the real genes, while the whole ones are held."""
    is_smooth_throughout = False
    may_jump = True
    is_tall = False
    """Whether so few genes feed so many formulas that trials are cheap beside a formulation."""
    is_cheap_to_formulate = False
    """Whether a formulation repays its time even if no exact solver is to run."""
    nonlinear_parts = 0
    has_curves = False
    counted: tuple[int, ...] = ()
    """Real genes from 0 upward, of which the model asks whether they are above 0."""
    residuals: Residuals | None = None
    formulation: Formulation | None = None
    """Simplified. There is none for an order, or for several goals."""
    linear_part: Formulation | None = None
    pieces: Pieces | None = None
    legs: Legs | None = None
    flows: Flows | None = None
    shop: Shop | None = None

    def __init__(self, space: Space) -> None:
        self.space = space

    @cached_property
    def unread(self) -> Flags:
        """The genes that neither a goal nor a constraint reads."""
        return np.zeros(self.space.size, bool)

    @cached_property
    def gene_rows(self) -> Sequence[Row]:
        """Hard linear constraints on the genes alone, with the budgets last."""
        return budget_rows(self.space)

    def as_stated(self) -> Formulation | None:
        """With just one row for each rule, and nothing taken for granted from them."""
        return None

    def graph_with(self, cells: Sequence[Node]) -> Flat | None:
        """The graph that a formulation's origins number, with these nodes as its last outputs."""
        return None


class GraphKnowledge(Knowledge):
    def __init__(self, statement: Statement, is_sure: bool, threads: int) -> None:
        """`is_sure` says that no candidate can be in doubt, so that any part of the graph gives Excel's values."""
        super().__init__(statement.space)
        self.is_known, self._statement, self._is_sure, self._threads = True, statement, is_sure, threads
        self.can_be_formulated = len(statement.costs) == 1 and not self.space.parts(Kind.ORDER)
        aims = [] if statement.miss is None else [statement.miss]
        self._limits = [*statement.limits, *(Limit(0.0, 0.0, 1.0) for _ in aims)]
        others = statement.costs if len(statement.costs) > 1 else ()
        self._roots = [statement.goal, *statement.excesses, *aims, *others]
        self._outputs = without_needless_tests(self._roots)
        self._whole_graph = flatten(self._outputs)
        self._flat = self._whole_graph._replace(outputs=self._whole_graph.outputs[: 1 + len(self._limits)].copy())

    @cached_property
    def _extraction(self) -> Extraction:
        return extract(self._whole_graph, self.space.size, np.zeros(len(self._flat.ops), bool))

    @cached_property
    def is_linear(self) -> bool:
        return bool(self._extraction.is_linear[self._whole_graph.outputs].all())

    @cached_property
    def is_smooth(self) -> bool:
        return self.is_linear or is_smooth(self._outputs, (~self.space.real).tolist())

    @cached_property
    def is_smooth_throughout(self) -> bool:
        return is_smooth(self._outputs, [False] * self.space.size)

    @cached_property
    def may_jump(self) -> bool:
        jumps = [op for op in Op if not PRIMITIVES[op].is_smooth and op not in (Op.MIN, Op.MAX, Op.ABS, Op.NTH)]
        return not self.is_smooth and bool(np.isin(self._flat.ops, jumps).any())

    @cached_property
    def nonlinear_parts(self) -> int:
        ops, operands = self._flat[:2]
        searches = np.isin(ops, (Op.FIND, Op.BISECT, Op.COUNT_BELOW))  # each becomes a test for every item
        parts = (self._extraction.roles == NONLINEAR) * 1.0
        parts[searches] += operands[operands[searches, 1], 1]
        return int(np.where(may_be_tabulated(self._flat, self.space), parts * _SHARE_IF_TABULATED, parts).sum())

    @cached_property
    def has_curves(self) -> bool:
        curves = [op for op in Op if PRIMITIVES[op].is_smooth and op not in (Op.CONSTANT, Op.LIST, Op.AFTER)]
        return bool(np.isin(self._flat.ops[self._extraction.roles == NONLINEAR], curves).any())

    @cached_property
    def is_tall(self) -> bool:
        return self.space.size <= _FEW_GENES and self.nonlinear_parts > _TALL[0] + _TALL[1] * self.space.size

    @cached_property
    def is_cheap_to_formulate(self) -> bool:
        return not self.is_tall and bool(self.space.real.any() or self.nonlinear_parts <= _TALL[0])

    @cached_property
    def unread(self) -> Flags:
        unread = np.ones(self.space.size, bool)
        unread[self._flat.numbers[self._flat.ops == Op.INPUT].astype(int)] = False
        return unread

    @cached_property
    def counted(self) -> tuple[int, ...]:
        """A test against a tiny amount, as in ">0.0001", means the same."""
        flat, space = self._flat, self.space
        sides = flat.operands[np.isin(flat.ops, (Op.LESS, Op.BELOW, Op.EQUAL, Op.SAME)), :2]
        sides = np.vstack((sides, sides[:, ::-1]))
        genes, limits = flat.numbers[sides[(flat.ops[sides] == (Op.INPUT, Op.CONSTANT)).all(axis=1)]].T
        genes = genes.astype(int)
        is_tiny = (limits >= 0) & (limits <= _TINY_AMOUNT * np.minimum(space.high[genes], 1.0))
        return tuple(np.unique(genes[is_tiny & space.real[genes] & (space.low[genes] == 0)]).tolist())

    @cached_property
    def residuals(self) -> Residuals | None:
        statement = self._statement
        if len(statement.costs) > 1 or self.is_linear or not self._is_sure:
            return None
        found = residuals_of(self._outputs[0 if statement.miss is None else -1])
        if found is None and statement.miss is None:
            return None
        nodes, is_the_cost = found or ([self._outputs[-1]], False)
        tape = cache(lambda: assemble(nodes))

        def formulation() -> Formulation:
            flat = flatten([ZERO, *nodes])
            with without_collection():
                return formulate(flat, self.space, [Limit(0.0, 0.0, 1.0)] * (len(flat.outputs) - 1), trusts_rows=False)

        return Residuals(lambda candidates: tape()(candidates, self._threads), formulation, is_the_cost)

    @cached_property
    def formulation(self) -> Formulation | None:
        if not self.can_be_formulated:
            return None
        with without_collection():
            return self.linear_part if self.is_linear else simplified(formulate(self._flat, self.space, self._limits))

    def as_stated(self) -> Formulation | None:
        if self.space.parts(Kind.ORDER):
            return None
        return formulate(self._flat, self.space, self._limits, trusts_rows=False)

    @cached_property
    def linear_part(self) -> Formulation | None:
        return linear_part(self._flat, self.space, self._limits)

    @cached_property
    def gene_rows(self) -> Sequence[Row]:
        has_rules = any(limit.price == math.inf for limit in self._limits)
        source = has_rules and ((self.is_cheap_to_formulate and self.formulation) or self.linear_part)
        return [*(_on_genes(source) if source else ()), *budget_rows(self.space)]

    @cached_property
    def pieces(self) -> Pieces | None:
        statement = self._statement
        if self.is_linear or not self._is_sure or statement.hard_gaps is None:
            return None
        if self.space.of_kind(Kind.ORDER, Kind.BUDGET).any():
            return None
        return pieces_of(flatten([statement.costs[0], *statement.hard_gaps]), self.space.size)

    @cached_property
    def _cost_of_an_order(self) -> Flat | None:
        is_one_order = [(part.kind, part.precedence) for part in self.space.chromosomes] == [(Kind.ORDER, ())]
        return flatten(self._statement.costs) if is_one_order else None

    @cached_property
    def legs(self) -> Legs | None:
        return self._cost_of_an_order and legs_of(self._cost_of_an_order, self.space.size)

    @cached_property
    def flows(self) -> Flows | None:
        return self._cost_of_an_order and flows_of(self._cost_of_an_order, self.space.size)

    @cached_property
    def shop(self) -> Shop | None:
        has_one_order = len(self.space.parts(Kind.ORDER)) == 1 and self._is_sure
        return shop_of(flatten(self._statement.costs), self.space) if has_one_order else None

    def graph_with(self, cells: Sequence[Node]) -> Flat | None:
        return flatten(without_needless_tests([*self._roots, *cells]))


def _on_genes(formulation: Formulation) -> list[Row]:
    """Its rules that are hard and linear. Balances are written out, if that is not too long."""
    genes, lengths = formulation.genes, dict[int, int]()
    """Of each balance that is linear in the genes, written out."""

    def length_of(linear: Linear) -> float:
        return sum(1 if j < genes else lengths.get(j, math.inf) for j in linear.terms)

    balances = {j: x.operands[0] for j, x in formulation.definitions.items() if type(x) is Balance}
    for j, linear in balances.items():
        if (length := length_of(linear)) < math.inf:
            lengths[j] = min(genes, int(length))
    rows = [row for row in formulation.constraints if type(row) is Row and row.rule >= 0]
    rows = [row for row in rows if length_of(row.expression) < math.inf]
    with_balances = [row for row in rows if not lengths.keys().isdisjoint(row.expression.terms)]
    if sum(lengths.values()) + sum(min(genes, length_of(row.expression)) for row in with_balances) > _MOST_WRITTEN_OUT:
        return [row for row in rows if lengths.keys().isdisjoint(row.expression.terms)]
    written: dict[int, Linear] = {}
    for j in lengths:
        written[j] = balances[j].substituted(written)
    return [replace(row, expression=row.expression.substituted(written)) for row in rows]
