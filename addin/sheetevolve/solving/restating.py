"""Restates a model's graph as a program for HiGHS or, if it has curves, for SCIP.

A part that reads only one or two genes with few values becomes a table, whatever functions it uses.
Errors are ignored, which can only let more candidates in, unless the model catches one or steps around it.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from sheetevolve.formulation.space import Chromosome, Floats, Space
from sheetevolve.formulation.tabulating import MOST_NODES, Parts
from sheetevolve.graph.flat import Flat, flatten
from sheetevolve.graph.nodes import ZERO, Node, make, node
from sheetevolve.graph.primitives import PRIMITIVES, Fails, Op
from sheetevolve.search.protocol import Program, Row
from sheetevolve.solving.scoring import Scoring
from sheetevolve.solving.switches import MOST_VALUES, Columns, NeedsBounds, Sum, Unsuited, weighted

_MOST_COLUMNS, _MOST_SWITCHES, _MOST_WORK = 20_000, 400, 3_000_000
_FEW_VALUES = 16
_MOST_IN_A_TABLE = 1024
_MOST_CURVES, _CURVES_FOR_A_GENE = 5000, 40
_TRUSTED_NUMBERS = 1e-7, 1e9
"""SCIP's tolerances are absolute, so it proves nothing of a program with a coefficient or limit outside these."""
_ONE_OPERAND = (Op.SQRT, Op.EXP, Op.LN, Op.SIN, Op.COS)
_CURVES = (*_ONE_OPERAND, Op.MULTIPLY, Op.DIVIDE, Op.POWER, Op.TAN, Op.TANH)
_POLYNOMIAL = (
    Op.INPUT,
    Op.CONSTANT,
    Op.ADD,
    Op.SUBTRACT,
    Op.FINAL_ADD,
    Op.FINAL_SUBTRACT,
    Op.MULTIPLY,
    Op.SQRT,
    Op.AFTER,
)
_KINKS = (Op.MIN, Op.MAX, Op.ABS)


def restate(scoring: Scoring, space: Space, linear_rows: Sequence[Row], with_cost: bool = True) -> Program | None:
    """None if the model has no such form. Where limits are missing they are guessed, and it is not `complete`."""
    cost = scoring.exact_costs[0] if with_cost else ZERO
    if space.real.all() and len(linear_rows) == len(scoring.prices) and all(row[3] == math.inf for row in linear_rows):
        program = _polynomial_cost(cost, tuple(space.low.tolist()), tuple(space.high.tolist()), space.chromosomes)
        if program:
            return program._replace(rows=(*program.rows, *linear_rows))
    hard = {i: is_equality for i, is_equality in enumerate(scoring.equalities) if scoring.prices[i] == math.inf}
    return _restate(flatten([cost, *scoring.gaps]), hard, space, linear_rows)


@lru_cache(maxsize=1)
def _polynomial_cost(
    cost: Node, low: tuple[float, ...], high: tuple[float, ...], chromosomes: tuple[Chromosome, ...]
) -> Program | None:
    """It needs no bounds from the constraints. So a sweep that moves only their limits restates it once."""
    flat = flatten([cost])
    if np.isin(flat.ops, _POLYNOMIAL, invert=True).any():
        return None
    lows, highs = np.array(low), np.array(high)
    program = _restate(flat, {}, Space(chromosomes, lows, highs, np.clip(0.0, lows, highs)), ())
    return program if program and program.complete else None


def _restate(flat: Flat, equalities: Mapping[int, bool], space: Space, linear_rows: Sequence[Row]) -> Program | None:
    """The outputs of `flat` are the cost, and then each constraint's gap.

    `equalities` tells for each hard constraint, by its number, whether it is an equality.
    """
    if len(flat.ops) > MOST_NODES or space.size > _MOST_COLUMNS:
        return None
    if space.real.all() and np.isin(flat.ops, (*_ONE_OPERAND, Op.POWER)).sum() > _MOST_CURVES:
        return None
    parts, (low, high) = Parts(flat), _implied_bounds(space, linear_rows)
    constants = np.abs(flat.numbers[flat.ops == Op.CONSTANT])
    reach = 4 * max(1.0, np.nansum(constants[constants < 1e15]), np.abs(space.start).max())
    guessed = np.where(np.isinf(low), -reach, low), np.where(np.isinf(high), reach, high)

    def attempt(tabulates_curves: bool) -> Program:
        try:
            return _Restating(parts, space, low, high, tabulates_curves).program(equalities)
        except NeedsBounds:
            return _Restating(parts, space, *guessed, tabulates_curves).program(equalities)._replace(complete=False)

    try:
        # Tables pay if they leave nothing curved. Otherwise SCIP does better with the curves themselves.
        program = attempt(tabulates_curves=True)
        return attempt(tabulates_curves=False) if program.curves and not space.real.all() else program
    except (Unsuited, NeedsBounds):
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


class _Restating:
    def __init__(self, parts: Parts, space: Space, low: Floats, high: Floats, tabulates_curves: bool) -> None:
        self._parts, self._genes, self._columns = parts, space.size, Columns(space, low, high)
        most_values = min(MOST_VALUES, max(_FEW_VALUES, _MOST_COLUMNS // space.size))
        self._low, self._counts = low, np.where(space.real | (high - low >= most_values), 1, high - low + 1)
        self._has_few_values = (self._counts > 1).tolist()
        self._tabulates_curves = tabulates_curves
        self._sums: dict[int, Sum] = {}
        self._can_fail: set[int] = set()
        """The nodes that rest on a curve which is not defined everywhere within the bounds."""
        self._is_complete = True

    def program(self, equalities: Mapping[int, bool]) -> Program:
        parts, columns = self._parts, self._columns
        top, *outputs = parts.flat.outputs.tolist()
        hard = [(outputs[i], is_equality) for i, is_equality in equalities.items()]
        top, root = self._inside_root(top)
        self._restate([top, *(x for x, _ in hard)])
        cost = self._sums[top]
        rows = columns.rows_for(cost, [(self._sums[x], is_equality) for x, is_equality in hard])
        # With few genes and many switches or curves, as in a simulation, evolution is much the quicker.
        if columns.switch_count > min(_MOST_SWITCHES, 20 + 3 * self._genes):
            raise Unsuited
        space = columns.space()
        objective = np.zeros(space.size)
        objective[list(cost.terms)] = list(cost.terms.values())
        forms = [
            (cost.terms, 0.0),
            *((row[0], row[2]) for row in rows),
            *(x for c in columns.curves.values() for x in c.operands),
        ]
        numbers = np.abs([x for terms, constant in forms for x in (*terms.values(), constant) if x] or [1.0])
        if not np.isfinite(numbers).all():
            raise Unsuited
        least_weight = min((abs(x) for terms, _ in forms for x in terms.values()), default=1.0)
        is_moderate = not columns.curves or (
            _TRUSTED_NUMBERS[0] <= least_weight and numbers.max() <= _TRUSTED_NUMBERS[1]
        )
        complete = self._is_complete and columns.is_well_scaled and bool(is_moderate)
        return Program(
            space,
            objective,
            cost.constant,
            tuple(rows),
            complete,
            columns.is_exact,
            columns.curves,
            root,
            columns.switch_count > 0,
        )

    def _inside_root(self, top: int) -> tuple[int, float]:
        """A standard deviation is least where the variance is, whose convexity a solver can see."""
        x, factor = top, 1.0
        while (operands := self._parts.weighted_operands(x)) and len(operands) == 1:
            x, factor = operands[0][0], factor * operands[0][1]
        return (self._parts.operands[x][0], factor) if self._parts.ops[x] == Op.SQRT and factor > 0 else (top, 0.0)

    def _needs(self, x: int) -> list[int]:
        parts, op, operands = self._parts, self._parts.ops[x], self._parts.operands[x]
        if op == Op.SELECT and (sound := [y for y in operands[1:] if not self._is_error(y)]) != operands[1:]:
            return sound
        if op == Op.GATHER:
            return [operands[0], *(y for y in parts.operands[operands[1]] if not self._is_error(y))]
        return (
            [] if op == Op.FAILED else operands[1:] if op == Op.AFTER else operands[:2] if op == Op.POWER else operands
        )

    def _is_error(self, x: int) -> bool:
        return self._parts.ops[x] == Op.CONSTANT and math.isnan(self._parts.numbers[x])

    def _tabulated(self) -> set[int]:
        parts, jumps, found = self._parts, set[int](), set[int]()
        for x, (op, genes) in enumerate(zip(parts.ops, parts.supports)):
            if not genes or not all(self._has_few_values[j] for j in genes) or op in (Op.INPUT, Op.LIST):
                continue
            is_linear = parts.weighted_operands(x) is not None
            is_plain = (
                is_linear or op in _KINKS or (op in _CURVES and not self._tabulates_curves) or op == Op.EXPONENT_SPAN
            )
            if not is_plain or not jumps.isdisjoint(parts.operands[x]):
                jumps.add(x)
                found.update([] if is_linear or self._counts[list(genes)].prod() > _MOST_IN_A_TABLE else [x])
        return found

    def _restate(self, roots: list[int]) -> None:
        parts, tabulated, readers = self._parts, self._tabulated(), Counter(roots)
        for x in range(max(roots), -1, -1):
            if readers[x] and x not in tabulated:
                readers.update(self._needs(x))
        nodes = sorted(readers)
        tables = parts.tables([x for x in nodes if x in tabulated], self._low, self._counts)
        work = 0
        for x in nodes:
            needs = [] if x in tables else self._needs(x)
            self._can_fail.update([] if self._can_fail.isdisjoint(needs) else [x])
            self._sums[x] = self._of_table(x, tables[x]) if x in tables else self._of(x, [self._sums[y] for y in needs])
            work += len(self._sums[x].terms)
            if work > _MOST_WORK or len(self._columns.curves) > min(_MOST_CURVES, _CURVES_FOR_A_GENE * self._genes):
                raise Unsuited

    def _of_table(self, x: int, table: Floats) -> Sum:
        flags = [[*self._columns.choices(Sum({j: 1.0})).values()] for j in self._parts.supports[x] or ()]
        table = np.where(np.isnan(table), np.nan_to_num(np.fmin.reduce(table, axis=None)), table)
        return weighted(flags[0], table[:, 0]) if len(flags) == 1 else self._columns.of_pair(flags[0], flags[1], table)

    def _of(self, x: int, sums: list[Sum]) -> Sum:
        columns, op = self._columns, Op(self._parts.ops[x])
        if op in (Op.SELECT, Op.GATHER) and len(sums) > 1 and x in self._can_fail:
            self._is_complete = False  # the solver would demand that even the branch not taken is defined
        match op, sums:
            case Op.INPUT, _:
                return Sum({int(self._parts.numbers[x]): 1.0})
            case Op.CONSTANT, _ if not self._is_error(x):
                return Sum({}, self._parts.numbers[x])
            case Op.FAILED, _:
                self._is_complete &= self._never_fails(self._parts.operands[x][0])
                return Sum({})
            case Op.AFTER | Op.SELECT, [value]:
                return value
            case Op.ADD | Op.FINAL_ADD, [a, b]:
                return a + b
            case Op.SUBTRACT | Op.FINAL_SUBTRACT, [a, b]:
                return a - b
            case Op.MULTIPLY, [a, b]:
                return columns.product(a, b)
            case Op.DIVIDE, [a, b] if b.constant and not b.terms:
                return a * (1 / b.constant)
            case Op.MAX, [a, b]:
                return columns.greater(a, b)
            case Op.MIN, [a, b]:
                return -columns.greater(-a, -b)
            case Op.ABS, [a]:
                return columns.greater(a, -a)
            case Op.BELOW | Op.LESS, [a, b]:
                return columns.is_positive(b - a)
            case Op.SAME | Op.EQUAL, [a, b]:
                return -columns.is_not_zero(a - b) + 1
            case Op.SELECT, [condition, a, b]:
                return b + columns.switched(columns.is_not_zero(condition), a - b)
            case Op.FLOOR | Op.INT, [a]:
                return columns.rounded_down(a)
            case Op.GATHER, [position, *_]:
                return self._picked(self._parts.operands[x][1], position)
        return self._curved(x, op, sums)

    def _never_fails(self, top: int) -> bool:
        parts, waiting, seen = self._parts, [top], {top}
        for x in waiting:
            may_fail = PRIMITIVES[Op(parts.ops[x])].fails is Fails.SOMETIMES and parts.ops[x] not in (
                Op.INPUT,
                Op.CONSTANT,
            )
            if (
                self._is_error(x)
                or (may_fail and parts.weighted_operands(x) is None)
                or len(seen) > _MOST_IN_A_TABLE * 10
            ):
                return False
            waiting += (fresh := set(parts.operands[x]) - seen)
            seen |= fresh
        return True

    def _picked(self, items: int, position: Sum) -> Sum:
        flat = self._parts.flat
        start, count, is_table = flat.operands[items].tolist()
        if is_table:
            options = [Sum({}, value) for value in np.nan_to_num(flat.tables[start : start + count]).tolist()]
        else:
            options = [self._sums.get(x, Sum({})) for x in self._parts.operands[items]]
        flags = self._columns.choices(position)
        taken = [self._columns.switched(flag, options[i]) for i, flag in flags.items() if 0 <= i < count]
        return weighted(taken, [1.0] * len(taken))

    def _curved(self, x: int, op: Op, sums: list[Sum]) -> Sum:
        columns, curve = self._columns, self._columns.curve
        if op not in _CURVES:
            raise Unsuited
        if not any(part.terms for part in sums):
            value = make(op, *(node(part.constant) for part in sums), *[ZERO] * (op is Op.POWER))
            return Sum({}, value.value)
        a, b = sums[0], sums[-1]
        low, high = columns.span(b if op is Op.DIVIDE else a)
        is_polynomial = op is Op.POWER and not b.terms and b.constant > 0 and b.constant % 1 == 0
        if (
            op in (Op.DIVIDE, Op.LN, Op.SQRT, Op.POWER)
            and low <= 0
            and not is_polynomial
            and (op is not Op.DIVIDE or high >= 0)
        ):
            self._can_fail.add(x)
        if op is Op.POWER and b.terms:
            self._is_complete &= low > 0  # Excel also raises 0 to a power, and a negative number to a whole one
            if not a.terms and low <= 0:
                raise Unsuited
            return curve(Op.EXP, columns.product(b, curve(Op.LN, a) if a.terms else Sum({}, math.log(a.constant))))
        if op is Op.POWER and low < 0 and b.constant % 1 and round(1 / abs(b.constant), 9) % 2 == 1:
            self._is_complete = False  # Excel takes odd roots of negative numbers
        if op is Op.TAN:
            return curve(Op.DIVIDE, curve(Op.SIN, a), curve(Op.COS, a))
        if op is Op.TANH:
            return curve(Op.DIVIDE, Sum({}, -2.0), curve(Op.EXP, a * 2) + 1) + 1
        return curve(op, *sums)
