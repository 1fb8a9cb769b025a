"""Builds a formulation. Each method gives a value as a linear expression, and defines a variable only if it must."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

from sheetevolve.formulation.constraints import Implication, Row
from sheetevolve.formulation.definitions import (
    Balance,
    Choice,
    Count,
    Curve,
    Definition,
    Floor,
    Greatest,
    Lookup,
    Positive,
    Product,
    Ranked,
    Tail,
)
from sheetevolve.formulation.formulation import NO_NODE, Caveat, Domain, Formulation, Variables
from sheetevolve.formulation.linear import ONE, ZERO, Linear, as_linear, total, variable
from sheetevolve.formulation.steps import Runs
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.ranges import Interval

D = TypeVar("D", bound=Definition)

_FIFTEEN_DIGITS = 1e-14
"""Two numbers nearer than this share of their size may be equal to Excel."""
_DECIMALS = (1, 10, 100, 1000, 10_000)
_FEW_OPERANDS = 3
"""A definition with more is seldom repeated, and slow to compare."""
_MARGIN = 1e-6
"""The share of its threshold by which an answer clears a strict test."""
_KEEP_WHOLE = (Balance, Greatest, Choice, Lookup, Ranked, Tail, Product)


class _Power(NamedTuple):
    weight: float
    base: Linear
    exponent: float


class Builder:
    def __init__(self, start: Formulation) -> None:
        """It has the variables of `start`, but as yet none of its definitions or constraints."""
        old, self._start = start.variables, start
        self.low, self.high, self.domains, self.origins = [*old.low], [*old.high], [*old.domains], [*old.origins]
        self.variables = Variables(self.low, self.high, self.domains, self.origins)
        self.span, self.is_whole = self.variables.span, self.variables.is_whole
        self.definitions: dict[int, Definition] = {}
        self.constraints: list[Row] = []
        self.caveats = [*start.caveats]
        self.origin = NO_NODE
        """Where new variables come from."""
        self._known: dict[Definition, Linear] = {}

    def finish(self, goal: Linear) -> Formulation:
        """Without the definitions that nothing reads."""
        read = {*goal.terms}
        for row in self.constraints:
            read.update(row.expression.terms, row.flag.terms if isinstance(row, Implication) else ())
        seen = set()
        for j, definition in reversed(self.definitions.items()):
            if j in read and id(definition.operands) not in seen:  # the ranks of a list share its items
                seen.add(id(definition.operands))
                for operand in definition.operands:
                    read.update(operand.terms)
        return replace(
            self._start,
            variables=self.variables,
            definitions={j: definition for j, definition in self.definitions.items() if j in read},
            constraints=self.constraints,
            goal=goal,
            caveats=tuple(dict.fromkeys(self.caveats)),
        )

    def new_variable(self, low: float, high: float, domain: Domain = Domain.REAL) -> Linear:
        self.low.append(low)
        self.high.append(high)
        self.domains.append(domain)
        self.origins.append(self.origin)
        return variable(len(self.low) - 1)

    def new_switch(self) -> Linear:
        return self.new_variable(0.0, 1.0, Domain.INTEGER)

    def one_of(self, count: int) -> list[Linear]:
        """Switches, of which just one is on."""
        flags = [self.new_switch() for _ in range(count)]
        self.require_zero(total(flags) - 1)
        return flags

    def define(self, definition: Definition, span: Interval | None = None, is_whole: bool = False) -> Linear:
        is_short = len(definition.operands) <= _FEW_OPERANDS
        if is_short and (known := self._known.get(definition)):
            return known
        low, high = span or definition.interval(self.variables.spans(definition))
        is_whole = is_whole or (isinstance(definition, _KEEP_WHOLE) and all(map(self.is_whole, definition.operands)))
        result = self.new_variable(low, high, Domain.WHOLE if is_whole else Domain.REAL)
        self.definitions[len(self.low) - 1] = definition
        if is_short:
            self._known[definition] = result
        return result

    def definition_of(self, linear: Linear, kind: type[D]) -> D | None:
        """If the expression is just one variable, and is defined so."""
        j = linear.sole_variable
        definition = None if j is None else self.definitions.get(j)
        return definition if isinstance(definition, kind) else None

    def warn(self, reason: str, is_slight: bool = False) -> None:
        self.caveats.append(Caveat(self.origin, reason, is_slight=is_slight))

    def require(self, excess: Linear, when: Linear = ONE, most_excess: float = math.inf, margin: float = 0.0) -> None:
        """That `excess` is at most 0 where the flag `when` is 1; with a margin, that it is below 0."""
        if when.terms:
            row = Implication(excess, margin=margin, flag=when, most_excess=most_excess, origin=self.origin)
            self.constraints.append(row)
        elif when.constant:
            self.constraints.append(Row(excess, margin=margin))

    def require_zero(self, difference: Linear) -> None:
        self.constraints.append(Row(difference, 0.0, 0.0))

    def below_zero(self, a: Linear) -> Row:
        """The row for a < 0."""
        if steps := self.in_whole_steps(a):
            return Row(steps[0] + 1 - math.ceil(_whole_if_nearly(-a.constant * steps[1])))
        low, high = self.span(a)
        return Row(a, margin=_MARGIN * (max(min(1.0, high - low), abs(a.constant)) or 1.0))

    def named(self, a: Linear) -> Linear:
        """The same value in one term."""
        return a if len(a.terms) <= 1 else self.define(Balance((a,)))

    def greatest(self, *items: Linear) -> Linear:
        spans = [*map(self.span, items)]
        leader = max(range(len(items)), key=spans.__getitem__)
        rivals = [item for i, item in enumerate(items) if i == leader or spans[i][1] > spans[leader][0]]
        if len(rivals) == 2 and not rivals[0].terms.keys().isdisjoint(rivals[1].terms):
            low, high = self.span(rivals[0] - rivals[1])
            rivals = rivals[:1] if low >= 0 else rivals[1:] if high <= 0 else rivals
        if len(rivals) == 1:
            return rivals[0]
        definition = Greatest(tuple(rivals))
        low, high = definition.interval(spans)
        if (
            len(rivals) == 2 and rivals[0].terms.keys() == rivals[1].terms.keys()
        ):  # as in ABS, it is at least their mean
            low = max(low, self.span(rivals[0] + rivals[1])[0] / 2)
        return self.define(definition, (low, high))

    def least(self, *items: Linear) -> Linear:
        return -self.greatest(*(-item for item in items))

    def in_whole_steps(self, a: Linear) -> tuple[Linear, float] | None:
        """If `a` moves in steps: its varying part counted in those, and how many of them make 1."""
        if not a.terms or not all(self.domains[j] for j in a.terms):
            return None
        for scale in (*_DECIMALS, 1 / min(map(abs, a.terms.values()))):
            weights = {j: _whole_if_nearly(weight * scale) for j, weight in a.terms.items()}
            if all(weight % 1 == 0 for weight in weights.values()):
                return Linear(weights), scale
        return None

    def is_positive(self, a: Linear) -> Linear:
        """A test is folded only if it has one outcome by Excel's rule of 15 digits."""
        if steps := self.in_whole_steps(a):
            a = steps[0] - math.floor(_whole_if_nearly(-a.constant * steps[1]))
        low, high = self.span(a)
        if high <= 0 or low > _FIFTEEN_DIGITS * abs(a.constant):
            return ZERO if high <= 0 else ONE
        return a if steps and (low, high) == (0, 1) else self.define(Positive((a,)), is_whole=True)

    def is_not_zero(self, a: Linear) -> Linear:
        return self.greatest(self.is_positive(a), self.is_positive(-a))

    def floor(self, a: Linear) -> Linear:
        if not a.terms:
            return as_linear(Floor((a,)).value([a.constant]))
        return a if self.is_whole(a) else self.define(Floor((a,)), is_whole=True)

    def choice(self, flag: Linear, chosen: Linear, otherwise: Linear) -> Linear:
        if not flag.terms:
            return chosen if flag.constant else otherwise
        if flag.constant == 1:
            flag, chosen, otherwise = 1 - flag, otherwise, chosen
        if (inner := self.definition_of(chosen, Choice)) and inner.operands[0] == flag:
            chosen = inner.operands[1]
        if (inner := self.definition_of(otherwise, Choice)) and inner.operands[0] == flag:
            otherwise = inner.operands[2]
        difference = chosen - otherwise
        if not difference.terms:
            return otherwise + flag * difference.constant
        test = self.definition_of(flag, Positive)
        if slope := test and difference.multiple_of(test.operands[0]):  # the sides meet, as in IF(a>b,a,b)
            return self.greatest(chosen, otherwise) if slope > 0 else self.least(chosen, otherwise)
        return self.define(Choice((flag, chosen, otherwise)))

    def lookup(self, position: Linear, items: Sequence[Linear]) -> Linear:
        """A position outside the list, which is an error in the sheet, takes the nearest item."""
        position = self.least(self.greatest(self.floor(position), ZERO), as_linear(len(items) - 1))
        low, high = self.span(position)
        first, last = math.ceil(max(low, 0)), math.floor(min(high, len(items) - 1))
        if last - first <= 1:
            return self.choice(position - first, items[last], items[first])
        return self.define(Lookup((position - first, *items[first : last + 1])))

    def count(self, runs: Runs) -> Linear:
        """A gene whose runs rise or fall in equal steps over all its values becomes a plain term."""
        by_gene: dict[int, list[tuple[float, float, float]]] = {}
        for j, run in zip(runs.genes.tolist(), zip(runs.lows.tolist(), runs.highs.tolist(), runs.weights.tolist())):
            by_gene.setdefault(j, []).append(run)
        slopes, constant = {}, runs.constant
        operands, kept = list[Linear](), list[tuple[float, float, float]]()
        for j, own in by_gene.items():
            low, high = self.low[j], self.high[j]
            if len(own) == high - low and (slope := _slope_of(own, low, high)):
                slopes[j], constant = slope, constant - slope * (low if slope > 0 else high)
            else:
                operands += [_gene(j)] * len(own)
                kept += own
        if not kept:
            return Linear(slopes, constant)
        lows, highs, weights = zip(*kept)
        unit = weights[0] if len(set(weights)) == 1 else 1.0  # so that a flag is one variable, whatever it is worth
        [j] = self.define_count(Count(tuple(operands), lows, highs, tuple(weight / unit for weight in weights))).terms
        return Linear({**slopes, j: unit}, constant)

    def define_count(self, count: Count) -> Linear:
        most = dict[int, float]()
        for j, weight in zip(count.genes, count.weights):
            most[j] = max(weight, most.get(j, 0.0))
        is_whole = not any(weight % 1 for weight in count.weights)
        return self.define(count, (0.0, sum(most.values()) * (1 if is_whole else 1 + _FIFTEEN_DIGITS)), is_whole)

    def tail(self, items: tuple[Linear, ...], count: int) -> Linear:
        if count in (0, len(items)):
            return total(items[:count])
        if 2 * count > len(items):  # a solver is far quicker with the few that are left out
            return total(items) + self.tail(tuple(-item for item in items), len(items) - count)
        return self.greatest(*items) if count == 1 else self.define(Tail(items, count))

    def product(self, a: Linear, b: Linear) -> Linear:
        if not (a.terms and b.terms):
            return a * b.constant if a.terms else b * a.constant
        for factor, other in ((a, b), (b, a)):
            if len(factor.terms) == 1 and isinstance(self.definitions.get(j := min(factor.terms)), Positive):
                return self.choice(variable(j), other * (factor.terms[j] + factor.constant), other * factor.constant)
        if weight := a.multiple_of(b):
            return self.define(Product((b, b))) * weight
        return self._as_one_power(a, b, 1.0) or self.define(Product((a, b)))

    def quotient(self, a: Linear, b: Linear) -> Linear:
        if not b.terms and b.constant:
            return a * (1 / b.constant)
        if whole_part := a.varying.multiple_of(b.varying):  # x/(x+k) is 1-k/(x+k), whose shape is plain to see
            rest = a - b * whole_part
            return self.curve(Op.DIVIDE, ONE, b) * rest.constant + whole_part
        return self._as_one_power(a, b, -1.0) or self.curve(Op.DIVIDE, a, b)

    def _as_power(self, a: Linear) -> _Power:
        if len(a.terms) == 1 and not a.constant:
            [(j, weight)] = a.terms.items()
            match self.definitions.get(j):
                case Product() as square if square.is_square:
                    return _Power(weight, square.operands[0], 2.0)
                case Curve() as curve if exponent := 0.5 if curve.op is Op.SQRT else curve.exponent:
                    return _Power(weight, curve.operands[0], exponent)
            return _Power(weight, variable(j), 1.0)
        return _Power(1.0, a, 1.0) if a.terms else _Power(a.constant, ONE, 0.0)

    def _as_one_power(self, a: Linear, b: Linear, sign: float) -> Linear | None:
        """a * b ^ sign, if both are powers of one base. Written so, 1/x^4.87 and x^2*x show their shape."""
        first, second = self._as_power(a), self._as_power(b)
        if not b.terms or (second.exponent == 1 and first.exponent in (0, 1)):
            return None
        base, exponent = second.base, first.exponent + sign * second.exponent
        are_whole = first.exponent % 1 == second.exponent % 1 == 0
        if (first.exponent and first.base != base) or not (are_whole or self.span(base)[0] >= 0):
            return None
        power = ONE if exponent == 0 else base if exponent == 1 else self.curve(Op.POWER, base, as_linear(exponent))
        return power * (first.weight * second.weight if sign > 0 else first.weight / second.weight)

    def curve(self, op: Op, *operands: Linear) -> Linear:
        definition = Curve(operands, op)
        if not any(x.terms for x in operands) and math.isfinite(y := definition.value([x.constant for x in operands])):
            return as_linear(y)
        if op is Op.POWER and not operands[0].terms and operands[0].constant > 0:
            return self.curve(Op.EXP, operands[1] * math.log(operands[0].constant))
        return self.define(definition)

    def restate(self, definition: Definition) -> Linear | None:
        """Folded anew, after an operand has become constant. None if that makes no difference to its kind."""
        operands = definition.operands
        match definition:
            case Balance():
                return operands[0]
            case Positive():
                return self.is_positive(*operands)
            case Floor():
                return self.floor(*operands)
            case Choice():
                return self.choice(*operands)
            case Product():
                return self.product(*operands)
            case Curve(op=op):
                return self.quotient(*operands) if op is Op.DIVIDE else self.curve(op, *operands)
        return None


@cache
def _gene(number: int) -> Linear:
    return variable(number)


def _slope_of(runs: list[tuple[float, float, float]], low: float, high: float) -> float:
    """Of runs that each hold one value, and leave out the lowest or the highest. It is 0 unless they lie on a line."""
    zero, step = (low, runs[0][2]) if runs[0][0] > low else (high, -runs[-1][2])
    return step if all(weight == step * (x - zero) for x, _, weight in runs) else 0.0


def _whole_if_nearly(x: float) -> float:
    return float(round(x)) if abs(x - round(x)) <= _FIFTEEN_DIGITS * abs(x) else x


DefinitionRule = Callable[[Builder, int, Definition], Linear | None]
RowRule = Callable[[Builder, Row], Iterable[Row]]


def rewrite(
    formulation: Formulation,
    for_definition: DefinitionRule | None = None,
    for_row: RowRule | None = None,
    for_goal: Callable[[Builder, Linear], Linear] = lambda _, goal: goal,
) -> Formulation:
    """The one pass that reductions are made of.

    `for_definition` gives what a defined variable is replaced by, or None to keep its definition. If it gives the
    variable itself, that stays without a definition. `for_row` gives the rows that stand for a constraint.
    """
    builder, replacements = Builder(formulation), dict[int, Linear]()
    substituted: dict[int, tuple[Linear, ...]] = {}  # by the old operands, which the ranks of a list share
    for j, old in formulation.definitions.items():
        builder.origin, definition, result = builder.origins[j], old, None
        if replacements:
            if id(old.operands) not in substituted:
                operands = tuple(x.substituted(replacements) for x in old.operands)
                substituted[id(old.operands)] = old.operands if operands == old.operands else operands
            if (operands := substituted[id(old.operands)]) is not old.operands:
                definition = replace(old, operands=operands)
        if for_definition:
            result = for_definition(builder, j, definition)
        if result is None and definition is not old and not all(x.terms for x in definition.operands):
            result = builder.restate(definition)
        if result is None:
            builder.definitions[j] = definition
        elif result.sole_variable != j:
            replacements[j] = result
    for row in formulation.constraints:
        if (expression := row.expression.substituted(replacements)) is not row.expression:
            row = replace(row, expression=expression)
        if isinstance(row, Implication) and replacements:
            row = replace(row, flag=row.flag.substituted(replacements))
        builder.constraints.extend([*for_row(builder, row)] if for_row else [row])
    return builder.finish(for_goal(builder, formulation.goal.substituted(replacements)))


def without_balances(formulation: Formulation) -> Formulation:
    return rewrite(formulation, lambda _, __, x: x.operands[0] if type(x) is Balance else None)
