"""Exact sparse derivatives of a formulation's expressions, by CasADi.

An expression is A z + B c(z): z are the variables that a solver moves or holds, and c the curves. Only the curves
are differentiated, and each reads only a few of z, because a long operand gets a variable of its own. So the cost
stays in step with the model, even where one row reads every cell and one cell is in every row.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import casadi
import numpy as np

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.constraints import Matrix, Row
from sheetevolve.formulation.definitions import Balance, Choice, Curve, Definition, Greatest, Product, Special
from sheetevolve.formulation.formulation import Domain, Formulation
from sheetevolve.formulation.linear import Linear, variable
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.graph.primitives import Op

_MOST_READ = 12
"""The variables that one curve may depend on. Its second derivatives are a dense block of that size."""
_FUNCTIONS: dict[object, Callable[..., Any]] = {
    Product: operator.mul,
    "square": lambda x, _: x**2,
    Greatest: casadi.fmax,
    Choice: lambda flag, chosen, otherwise: casadi.if_else(flag > 0.5, chosen, otherwise),
    Op.DIVIDE: operator.truediv,
    Op.POWER: casadi.power,
    Op.SQRT: casadi.sqrt,
    Op.EXP: casadi.exp,
    Op.LN: casadi.log,
    Op.SIN: casadi.sin,
    Op.COS: casadi.cos,
    Op.TAN: casadi.tan,
    Op.TANH: casadi.tanh,
    Op.ATAN2: casadi.atan2,
    Op.NORMAL: lambda x: (1 + casadi.erf(x / 2**0.5)) / 2,
}


def _function_of(definition: Definition) -> Callable[..., Any] | None:
    if isinstance(definition, Curve | Special):
        return _FUNCTIONS.get(definition.op)
    if isinstance(definition, Greatest) and len(definition.operands) > 2:
        return None
    return _FUNCTIONS.get("square" if isinstance(definition, Product) and definition.is_square else type(definition))


def sparse(rows: Wholes, columns: Wholes, weights: Floats, shape: tuple[int, int]) -> Any:
    return casadi.DM.triplet(rows.tolist(), columns.tolist(), casadi.DM(weights), *shape)


class Lifted:
    """A formulation with its definitions sorted by how a local solver treats them."""

    def __init__(self, formulation: Formulation) -> None:
        self.curves: dict[int, Definition] = {}
        """Written out by CasADi."""
        self.sums: dict[int, Linear] = {}
        """Balances, and operands too long for that. Each is a variable, with an equation."""
        self.outside: dict[int, Definition] = {}
        """Unknown to CasADi. Each is a variable too, and its equation calls back to us."""
        self.held: set[int] = set()
        """Those that no real gene moves, and those that only jump. They keep their values."""
        self.steps: dict[int, Definition] = {}
        """Those held that a real gene could make jump."""
        self._supports: dict[int, frozenset[int]] = {}
        self._domains = formulation.variables.domains
        self.formulation = rewrite(formulation, self._sort)

    def _support(self, operands: Sequence[Linear]) -> frozenset[int]:
        return frozenset[int]().union(*(self._support_of(j) for operand in operands for j in operand.terms))

    def _support_of(self, j: int) -> frozenset[int]:
        if j not in self._supports:
            is_held = j < len(self._domains) and self._domains[j] == Domain.INTEGER
            self._supports[j] = frozenset(() if is_held else (j,))
        return self._supports[j]

    def _sort(self, builder: Builder, j: int, definition: Definition) -> Linear | None:
        support = self._support(definition.operands)
        if not support or definition.jumps:
            self.held.add(j)
            self.steps.update({j: definition} if support else {})
            self._supports[j] = frozenset()
        elif isinstance(definition, Balance):
            self.sums[j] = definition.operands[0]
        elif _function_of(definition) is None:
            self.outside[j] = definition
        elif len(support) <= _MOST_READ:
            self.curves[j], self._supports[j] = definition, support
        else:
            operands = tuple(self._shortened(builder, operand) for operand in definition.operands)
            self.curves[j] = builder.definitions[j] = replace(definition, operands=operands)
            self._supports[j] = self._support(operands)
            return variable(j)
        return None

    def _shortened(self, builder: Builder, operand: Linear) -> Linear:
        if len(self._support([operand])) <= _MOST_READ // 2:
            return operand
        short = builder.define(Balance((operand,)))
        self.sums[min(short.terms)] = operand
        return short


class Derivatives:
    def __init__(self, lifted: Lifted, expressions: Sequence[Linear]) -> None:
        matrix = Matrix.of([Row(expression) for expression in expressions])
        read = {j for curve in lifted.curves.values() for operand in curve.operands for j in operand.terms}
        read.update(matrix.columns.tolist(), range(lifted.formulation.genes))
        self.numbers = np.array(sorted(read - lifted.curves.keys()), np.int64)
        """Of the variables in z. The genes come first."""
        is_curve = np.isin(matrix.columns, [*lifted.curves])
        outermost, rows = np.unique(matrix.columns[is_curve]), matrix.rows

        def part(is_in: Any, numbers: Wholes) -> Any:
            columns = numbers.searchsorted(matrix.columns[is_in])
            return sparse(rows[is_in], columns, matrix.weights[is_in], (len(expressions), len(numbers)))

        self._a, self._b, self._constants = part(~is_curve, self.numbers), part(is_curve, outermost), -matrix.high
        self._z = casadi.SX.sym("z", len(self.numbers))
        self._c = self._written_out(lifted, outermost)
        self._curves = casadi.Function("curves", [self._z], [self._c])
        self._slopes = casadi.Function("slopes", [self._z], [casadi.jacobian(self._c, self._z)])
        self.size = int(self._slopes.n_instructions() + len(matrix.weights))

    def _written_out(self, lifted: Lifted, wanted: Wholes) -> Any:
        """All curves of one kind at one depth are made by one call, since CasADi's calls cost more than its nodes."""
        depths: dict[int, int] = {}
        groups: dict[tuple[int, Callable[..., Any] | None], list[int]] = defaultdict(list)
        for j, curve in lifted.curves.items():
            depths[j] = 1 + max(depths.get(k, 0) for operand in curve.operands for k in operand.terms)
            groups[depths[j], _function_of(curve)].append(j)
        values = casadi.SX.zeros(len(lifted.formulation.variables.low))
        values.nz[self.numbers.tolist()] = self._z

        def evaluated(linears: Sequence[Linear]) -> Any:
            matrix = Matrix.of([Row(linear) for linear in linears])
            read, columns = np.unique(matrix.columns, return_inverse=True)
            if not len(read):
                return casadi.SX(-matrix.high)
            weights = sparse(matrix.rows, columns, matrix.weights, (len(linears), len(read)))
            return casadi.densify(casadi.mtimes(weights, values.nz[read.tolist()])) + -matrix.high

        for (_, function), group in sorted(groups.items(), key=lambda item: item[0][0]):
            if function:
                values.nz[group] = function(*map(evaluated, zip(*(lifted.curves[j].operands for j in group))))
        return values.nz[wanted.tolist()] if len(wanted) else casadi.SX(0, 1)

    def values(self, z: Any) -> Any:
        return casadi.mtimes(self._a, z) + casadi.mtimes(self._b, self._curves(z)) + self._constants

    def jacobian(self, z: Any) -> Any:
        return self._a + casadi.mtimes(self._b, self._slopes(z))

    @cached_property
    def _curvatures(self) -> Any:
        weights = casadi.SX.sym("weights", self._c.numel())
        hessian = casadi.hessian(casadi.dot(weights, self._c), self._z)[0]
        return casadi.Function("curvatures", [self._z, weights], [casadi.triu(hessian)])

    def hessian(self, z: Any, weights: Any) -> Any:
        """The upper triangle, for the expressions' sum with these weights."""
        return self._curvatures(z, casadi.mtimes(self._b.T, weights))
