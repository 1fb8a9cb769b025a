"""Restates a model that is linear but for IF, MIN, MAX, ABS, INT and switches as a mixed-integer program.

Each such node gets a column. Its defining rows are added last, and only on the side from which the rest
of the program pushes it, so a MAX that is minimised needs no binary (Williams, Model Building in
Mathematical Programming).
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sheetevolve.graph.flat import flatten, written_out
from sheetevolve.graph.nodes import Node, input_node, post_order
from sheetevolve.graph.primitives import Op
from sheetevolve.search.protocol import Program, Row
from sheetevolve.search.space import Chromosome, Floats, Kind, Space
from sheetevolve.solving.scoring import Scoring

_MOST_COLUMNS, _MOST_SWITCHES, _MOST_WORK = 3000, 400, 2_000_000
_MOST_NODES = 100_000
_RESTATED = [
    *(Op.INPUT, Op.CONSTANT, Op.FAILED, Op.AFTER, Op.ADD, Op.FINAL_ADD, Op.SUBTRACT, Op.FINAL_SUBTRACT, Op.MULTIPLY),
    *(Op.DIVIDE, Op.MAX, Op.MIN, Op.ABS, Op.BELOW, Op.LESS, Op.SAME, Op.EQUAL, Op.SELECT, Op.FLOOR, Op.INT),
]
_SAFE_SPAN = 1e6  # beyond this, a switch that is off within the solver's tolerance still lets an amount through
_STRICT = 1e-6  # by how much a real must exceed another to be greater


class _Unsuited(Exception):
    """The model is curved, or too large for this to pay."""


class _NeedsBounds(Exception):
    """A switch governs an amount that has no limit."""


@dataclass(frozen=True)
class _Sum:
    terms: dict[int, float]
    constant: float = 0.0

    def __add__(self, other: "_Sum | float") -> "_Sum":
        if not isinstance(other, _Sum):
            return _Sum(self.terms, self.constant + other)
        terms = dict(self.terms)
        for column, weight in other.terms.items():
            terms[column] = terms.get(column, 0.0) + weight
            if not terms[column]:
                del terms[column]
        return _Sum(terms, self.constant + other.constant)

    def __mul__(self, factor: float) -> "_Sum":
        return _Sum({j: weight * factor for j, weight in self.terms.items() if factor}, self.constant * factor)

    def __neg__(self) -> "_Sum":
        return self * -1.0

    def __sub__(self, other: "_Sum | float") -> "_Sum":
        return self + -other

    def multiple_of(self, other: "_Sum") -> float:
        """The factor that turns the other into this, or 0."""
        if self.terms.keys() != other.terms.keys():
            return 0.0
        pairs = [(weight, other.terms[j]) for j, weight in self.terms.items()] + [(self.constant, other.constant)]
        factor = pairs[0][0] / pairs[0][1]
        return factor * all(math.isclose(mine, factor * theirs, rel_tol=1e-12) for mine, theirs in pairs)


_Definition = Callable[[], Iterable[_Sum]]
"""Gives sums that must be at most 0."""


def restate(scoring: Scoring, space: Space, linear_rows: Sequence[Row]) -> Program | None:
    """None if the model has no such form. Where limits are missing they are guessed, and it is not `complete`."""
    flat = flatten([scoring.exact_costs[0], *scoring.gaps])
    kinks = np.isin(flat.ops, (Op.MAX, Op.MIN, Op.ABS, Op.SELECT)).sum()
    if (
        len(flat.ops) > _MOST_NODES
        or max(space.size, kinks / 2) > _MOST_COLUMNS
        or not np.isin(flat.ops, _RESTATED).all()
    ):
        return None
    outputs = written_out(flat, [*map(input_node, range(space.size))])
    low, high = _implied_bounds(space, linear_rows)
    try:
        program = _Program(space, low, high)
        try:
            return program.restate(scoring, outputs, complete=True)
        except _NeedsBounds:
            reach = 4 * max(program.largest_constant, np.abs(space.start).max())
            low, high = np.where(np.isinf(low), -reach, low), np.where(np.isinf(high), reach, high)
            return _Program(space, low, high).restate(scoring, outputs, complete=False)
    except (_Unsuited, _NeedsBounds):
        return None


def _implied_bounds(space: Space, rows: Sequence[Row]) -> tuple[Floats, Floats]:
    """A capacity on a sum of amounts also limits each of them."""
    low, high = space.low.copy(), space.high.copy()
    for terms, least, most, price in [*rows, *rows]:
        columns = np.array([*terms], int)
        for sign, limit in ((1.0, most), (-1.0, -least)) if price == math.inf else ():
            weights = sign * np.array([*terms.values()])
            lowest = weights * np.where(weights > 0, low[columns], high[columns])
            if math.isfinite(room := limit - lowest.sum()) and room >= 0:
                edges = (lowest + room) / weights
                high[columns] = np.minimum(high[columns], np.where(weights > 0, edges, np.inf))
                low[columns] = np.maximum(low[columns], np.where(weights < 0, edges, -np.inf))
    return np.where(space.real, low, np.ceil(low - 1e-9)), np.where(space.real, high, np.floor(high + 1e-9))


class _Program:
    def __init__(self, space: Space, low: Floats, high: Floats) -> None:
        self._space = space
        self._low: list[float] = low.tolist()
        self._high: list[float] = high.tolist()
        self._whole: list[bool] = (~space.real).tolist()
        self._kinds: list[Kind] = []
        self._definitions: list[tuple[int, _Definition, _Definition]] = []
        """A column, what holds it up, and what holds it down."""
        self._flags: dict[tuple[frozenset[tuple[int, float]], float], _Sum] = {}
        self._tested: dict[int, _Sum] = {}
        """By a flag's column, the sum that it says is positive."""
        self._widest = 0.0
        self.largest_constant = 1.0

    def restate(self, scoring: Scoring, outputs: Sequence[Node], complete: bool) -> Program:
        """`outputs` are the cost and the gaps."""
        hard = [i for i, price in enumerate(scoring.prices) if price == math.inf]
        cost, *gaps = self._sums([outputs[0], *(outputs[1 + i] for i in hard)])
        rows: list[Row] = []
        pushes = {(j, weight > 0) for j, weight in cost.terms.items()}

        def require(gap: _Sum, equality: bool = False) -> None:
            rows.append((gap.terms, -gap.constant if equality else -math.inf, -gap.constant, math.inf))
            pushes.update((j, down) for j, w in gap.terms.items() for down in (w > 0, (w > 0) != equality))

        for gap, i in zip(gaps, hard):
            require(gap, scoring.equalities[i])
        for column, from_below, from_above in reversed(self._definitions):
            for define in [from_below] * ((column, True) in pushes) + [from_above] * ((column, False) in pushes):
                for gap in define():
                    require(gap)
        # With few genes and many switches, as in a simulation, evolution is much the quicker.
        if self._kinds.count(Kind.INTEGER) > min(_MOST_SWITCHES, 20 + 3 * self._space.size):
            raise _Unsuited
        low, high, objective = np.array(self._low), np.array(self._high), np.zeros(len(self._low))
        objective[list(cost.terms)] = list(cost.terms.values())
        added = (Chromosome(kind, j, j + 1) for j, kind in enumerate(self._kinds, self._space.size))
        space = Space((*self._space.chromosomes, *added), low, high, np.clip(0.0, low, high))
        return Program(space, objective, cost.constant, tuple(rows), complete and self._widest <= _SAFE_SPAN)

    def _sums(self, outputs: Sequence[Node]) -> list[_Sum]:
        sums: dict[Node, _Sum] = {}
        work = 0
        for x in post_order(outputs):
            sums[x] = self._of(x, [sums[arg] for arg in x.args])
            self.largest_constant = max(self.largest_constant, abs(sums[x].constant))
            work += len(sums[x].terms)
            if work > _MOST_WORK or len(self._kinds) > _MOST_COLUMNS:
                raise _Unsuited
        return [sums[x] for x in outputs]

    def _of(self, x: Node, parts: list[_Sum]) -> _Sum:
        match x.op, parts:
            case Op.INPUT, _:
                return _Sum({int(x.value): 1.0})
            case Op.CONSTANT, _ if x.safe:
                return _Sum({}, x.value)
            case Op.FAILED, _:  # nothing that is restated can fail
                return _Sum({})
            case Op.AFTER, [_, value]:
                return value
            case Op.ADD | Op.FINAL_ADD, [a, b]:
                return a + b
            case Op.SUBTRACT | Op.FINAL_SUBTRACT, [a, b]:
                return a - b
            case Op.MULTIPLY, [a, b]:
                return self._product(a, b)
            case Op.DIVIDE, [a, b] if b.constant and not b.terms:
                return a * (1 / b.constant)
            case Op.MAX, [a, b]:
                return self._greater(a, b)
            case Op.MIN, [a, b]:
                return -self._greater(-a, -b)
            case Op.ABS, [a]:
                return self._greater(a, -a)
            case Op.BELOW | Op.LESS, [a, b]:
                return self._is_positive(b - a)
            case Op.SAME | Op.EQUAL, [a, b]:
                return -self._is_not_zero(a - b) + 1
            case Op.SELECT, [condition, a, b]:
                return b + self._switched(self._is_not_zero(condition), a - b)
            case Op.FLOOR | Op.INT, [a]:
                return self._rounded_down(a)
        raise _Unsuited

    def _range(self, a: _Sum) -> tuple[float, float]:
        ends = [sorted((weight * self._low[j], weight * self._high[j])) for j, weight in a.terms.items()]
        return a.constant + sum(low for low, _ in ends), a.constant + sum(high for _, high in ends)

    def _most(self, a: _Sum) -> float:
        """The big M of a row that a switch turns off."""
        if math.isinf(most := self._range(a)[1]):
            raise _NeedsBounds
        self._widest = max(self._widest, abs(most))
        return most

    def _is_whole(self, a: _Sum) -> bool:
        return a.constant % 1 == 0 and all(self._whole[j] and weight % 1 == 0 for j, weight in a.terms.items())

    def _column(self, kind: Kind, low: float, high: float, whole: bool = True) -> _Sum:
        self._kinds.append(kind)
        self._low.append(low)
        self._high.append(high)
        self._whole.append(whole)
        return _Sum({len(self._low) - 1: 1.0})

    def _define(self, column: _Sum, from_below: _Definition, from_above: _Definition) -> _Sum:
        self._definitions.append((min(column.terms), from_below, from_above))
        return column

    def _greater(self, a: _Sum, b: _Sum) -> _Sum:
        least, most = self._range(a - b)
        if least >= 0 or most <= 0:
            return a if least >= 0 else b
        low, high = map(max, self._range(a), self._range(b))
        y = self._column(Kind.REAL, low, high, self._is_whole(a) and self._is_whole(b))

        def from_above() -> list[_Sum]:
            takes_b = self._column(Kind.INTEGER, 0, 1)
            return [y - a - takes_b * self._most(b - a), y - b + (takes_b - 1) * self._most(a - b)]

        return self._define(y, lambda: [a - y, b - y], from_above)

    def _is_positive(self, a: _Sum) -> _Sum:
        (least, most), whole = self._range(a), self._is_whole(a)
        if least > 0 or most <= 0:
            return _Sum({}, float(least > 0))
        if whole and (least, most) == (0, 1):
            return a
        key, step = (
            (frozenset(a.terms.items()), a.constant),
            1.0 if whole else _STRICT * max(min(1.0, most - least), abs(a.constant)),
        )
        if key not in self._flags:
            y = self._flags[key] = self._column(Kind.INTEGER, 0, 1)
            self._tested[min(y.terms)] = a
            self._define(y, lambda: [a - y * self._most(a)], lambda: [-a + step + (y - 1) * self._most(-a + step)])
        return self._flags[key]

    def _is_not_zero(self, a: _Sum) -> _Sum:
        return self._is_positive(a) + self._is_positive(-a)

    def _switched(self, flag: _Sum, a: _Sum) -> _Sum:
        """`a` where the flag is 1, and 0 where it is 0 (McCormick, 1976)."""
        if not flag.terms or not a.terms:
            return flag * a.constant if flag.terms else a * flag.constant
        (column, weight), *others = flag.terms.items()
        if not others and column in self._tested and (slope := a.multiple_of(self._tested[column])):
            # The branches meet, as in IF(stock>0, 2*stock, -7*stock), so this is a MAX.
            return a * flag.constant + self._greater(self._tested[column], _Sum({})) * (slope * weight)
        least, most = self._range(a)
        y = self._column(Kind.REAL, min(least, 0.0), max(most, 0.0), self._is_whole(a))
        return self._define(
            y,
            lambda: [-y - flag * self._most(-a), a - y + (flag - 1) * self._most(a)],
            lambda: [y - flag * self._most(a), y - a + (flag - 1) * self._most(-a)],
        )

    def _product(self, a: _Sum, b: _Sum) -> _Sum:
        """One factor must be a constant, or made of a few columns that are 0 or 1."""
        for factor, other in sorted(((a, b), (b, a)), key=lambda pair: len(pair[0].terms)):
            if len(factor.terms) <= 4 and all(
                self._whole[j] and self._low[j] >= 0 and self._high[j] <= 1 for j in factor.terms
            ):
                parts = (self._switched(_Sum({j: 1.0}), other) * weight for j, weight in factor.terms.items())
                return sum(parts, other * factor.constant)
        raise _Unsuited

    def _rounded_down(self, a: _Sum) -> _Sum:
        if self._is_whole(a):
            return a
        y = self._column(Kind.INTEGER, *np.floor(np.add(self._range(a), (0.0, 1e-9))).tolist())
        return self._define(y, lambda: [a - y - (1 - _STRICT)], lambda: [y - a])
