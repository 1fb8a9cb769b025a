"""A limit on a counter, such as the days worked in a row, becomes the patterns of genes that it forbids.

With the counter IF(shift>0,previous+1,0), a limit of 5 says that one of any six days is off. A solver does far
better with that row than with the counter. A rule is taken apart into clauses, of which each must have a true test.
"""

import math
from collections import defaultdict
from functools import cache

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Balance, Choice, Count, Greatest, Positive, Product, Table
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO, Linear, total
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.steps import Runs

_LOGICAL = Choice, Greatest, Product, Table
_MOST_CLAUSES = 16
_DEEPEST = 64
_MOST_VALUES = 256

Clause = dict[int, int]
"""For some genes, the values that make it true, as bits from the lowest value up."""
Clauses = list[Clause] | None
"""All must be true. None if a rule cannot be said so in a few."""
_ALWAYS: list[Clause] = []
_NEVER: list[Clause] = [{}]


class _Patterns:
    def __init__(self, formulation: Formulation) -> None:
        self._definitions, self._variables, self._genes = (
            formulation.definitions,
            formulation.variables,
            formulation.genes,
        )
        sizes = zip(self._variables.low[: self._genes], self._variables.high, self._variables.domains)
        self._every_value = [
            (1 << round(high - low + 1)) - 1 if domain and high - low < _MOST_VALUES else 0
            for low, high, domain in sizes
        ]
        self._known: dict[tuple[int, bool, float], Clauses] = {}
        self._depth = 0

    def at_most(self, linear: Linear, limit: float) -> Clauses:
        if not linear.terms:
            return _ALWAYS if linear.constant <= limit else _NEVER
        if len(linear.terms) > 1 or self._depth > _DEEPEST:
            return None
        [(j, weight)] = linear.terms.items()
        if not self._variables.domains[j] or weight % 1 or linear.constant % 1 or limit % 1:
            return None
        key = j, weight > 0, (limit - linear.constant) // abs(weight)
        if key not in self._known:
            self._depth += 1
            self._known[key] = self._of_variable(j, 1.0 if weight > 0 else -1.0, key[2])
            self._depth -= 1
        return self._known[key]

    def _of_variable(self, j: int, sign: float, limit: float) -> Clauses:
        """That the variable times the sign is at most the limit."""
        least, most = sorted((self._variables.low[j] * sign, self._variables.high[j] * sign))
        if most <= limit or least > limit:
            return _ALWAYS if most <= limit else _NEVER
        if j < self._genes:
            return self._within(j, [(-math.inf, limit) if sign > 0 else (-limit, math.inf)], is_inside=True)
        match definition := self._definitions.get(j):
            case Count() if len({*definition.genes}) == 1:
                runs = zip(definition.lows, definition.highs, definition.weights)
                high_runs = [(low, high) for low, high, weight in runs if (weight * sign > limit) == (sign > 0)]
                return self._within(definition.genes[0], high_runs, is_inside=sign < 0)
            case Table(operands=sides, entries=entries):
                first, second = (min(side.terms) for side in sides)
                return self._pairs(first, second, (entries * sign <= limit).tolist())
            case Balance(operands=[value]):
                return self.at_most(value * sign, limit)
            case Positive(operands=[tested]):
                return self.at_most(tested, 0) if sign > 0 else self.at_most(-tested, -1)
            case Greatest(operands=items):
                parts = [self.at_most(item * sign, limit) for item in items]
                return _all_of(parts) if sign > 0 else self._any_of(parts)
            case Choice(operands=[flag, chosen, otherwise]):
                return self._chosen(flag, chosen * sign, otherwise * sign, limit)
            case Product(operands=factors):
                for flag, other in (factors, factors[::-1]):
                    if self._variables.span(flag) == (0, 1):
                        return self._chosen(flag, other * sign, ZERO, limit)
        return None

    def _pairs(self, first: int, second: int, is_allowed: list[list[bool]]) -> Clauses:
        """A clause for the values of the first gene that allow the same values of the second."""
        alike: dict[int, int] = defaultdict(int)
        for place, line in enumerate(is_allowed):
            alike[sum(1 << other for other, allows in enumerate(line) if allows)] |= 1 << place
        alike.pop(self._every_value[second], None)
        clauses = [{first: self._every_value[first] - values, second: allowed} for allowed, values in alike.items()]
        return _all_of([[{j: values for j, values in clause.items() if values} for clause in clauses]])

    def strongest(self, first: int, second: int, clauses: list[Clause]) -> list[Clause]:
        """The same rule on two genes, in clauses that each forbid as many pairs as they can. A solver's bound gains."""
        allowed = [self._every_value[second]] * self._every_value[first].bit_length()
        for clause in clauses:
            allowed = [x if clause[first] >> place & 1 else x & clause[second] for place, x in enumerate(allowed)]
        limits = sorted({*allowed} - {self._every_value[second]})
        escapes = [sum(1 << place for place, x in enumerate(allowed) if x & ~limit) for limit in limits]
        return [{first: values, second: limit} for values, limit in zip(escapes, limits)]

    def _chosen(self, flag: Linear, chosen: Linear, otherwise: Linear, limit: float) -> Clauses:
        if_on = self._any_of([self.at_most(flag, 0), self.at_most(chosen, limit)])
        return _all_of([if_on, self._any_of([self.at_most(-flag, -1), self.at_most(otherwise, limit)])])

    def _within(self, j: int, runs: list[tuple[float, float]], is_inside: bool) -> Clauses:
        if not self._every_value[j]:
            return None
        first, last, values = self._variables.low[j], self._variables.high[j], 0
        for low, high in runs:
            values |= (1 << round(min(high, last) - first + 1)) - (1 << round(max(low, first) - first))
        values = values if is_inside else self._every_value[j] - values
        return _ALWAYS if values == self._every_value[j] else [{j: values} if values else {}]

    def _any_of(self, parts: list[Clauses]) -> Clauses:
        if _ALWAYS in parts:
            return _ALWAYS
        clauses = _NEVER
        for part in parts:
            if part is None or len(clauses) * len(part) > _MOST_CLAUSES**2:
                return None
            joined = ({**a, **{j: values | a.get(j, 0) for j, values in b.items()}} for a in clauses for b in part)
            clauses = [x for x in joined if all(values != self._every_value[j] for j, values in x.items())]
        return clauses


def _all_of(parts: list[Clauses]) -> Clauses:
    """Without any clause that follows from a shorter one."""
    if None in parts or sum(len(part or ()) for part in parts) > _MOST_CLAUSES:
        return None
    kept: list[Clause] = []
    for clause in sorted((clause for part in parts for clause in part or ()), key=len):
        if not any(all(values & ~clause.get(j, 0) == 0 for j, values in other.items()) for other in kept):
            kept.append(clause)
    return kept


def apply(formulation: Formulation) -> Formulation:
    if not any(formulation.variables.domains[: formulation.genes]):
        return formulation
    patterns, variables = _Patterns(formulation), formulation.variables
    logical = {j for j, x in formulation.definitions.items() if isinstance(x, (*_LOGICAL, Positive))}

    @cache
    def flag_of(j: int, values: int) -> Linear:
        levels = [values >> place & 1 for place in range(round(variables.high[j] - variables.low[j]) + 1)]
        return builder.count(Runs.of_levels(j, variables.low[j], levels))

    rows, builder = list[Row](), Builder(formulation)
    builder.definitions.update(formulation.definitions)
    said: dict[tuple[int, ...], tuple[Row, list[Clause]]] = {}  # by the genes that the clauses read
    for row in formulation.constraints:
        clauses = None
        if type(row) is Row and not row.margin and not logical.isdisjoint(row.expression.terms):
            sides = ((row.expression, row.high), (-row.expression, -row.low))
            clauses = _all_of([patterns.at_most(*side) for side in sides if side[1] < math.inf])
        if clauses is None:
            rows.append(row)
        for clause in clauses or ():
            said.setdefault(tuple(sorted(clause)), (row, []))[1].append(clause)
    if len(rows) == len(formulation.constraints):
        return formulation
    for genes, (row, clauses) in said.items():
        for clause in patterns.strongest(*genes, clauses) if len(genes) == 2 else clauses:
            true_tests = total(flag_of(j, values) for j, values in clause.items())
            rows.append(Row(1 - true_tests, rule=row.rule, is_restated=True))
    builder.constraints += rows
    return builder.finish(formulation.goal)


REDUCTION = Reduction(Stage.PATTERNS, {*_LOGICAL}, apply)
