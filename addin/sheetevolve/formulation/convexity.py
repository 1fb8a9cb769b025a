"""Proves a formulation convex, so that its local optimum is the best of all.

The rules are those of disciplined convex programming (Grant, Boyd and Ye, 2006): what is pushed down must be convex,
and what is pushed up concave. Products of different operands are judged together, as a quadratic form.
"""

import math
from dataclasses import replace

import numpy as np

from sheetevolve.formulation.constraints import Matrix, Row
from sheetevolve.formulation.definitions import Balance, Curvature, Curve, Definition, Product
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.pushes import net_goal, pushes_of
from sheetevolve.graph.primitives import Op

_FLAT = 1e-10
"""A curvature below this share of a variable's own counts as none."""


def is_convex(formulation: Formulation) -> bool:
    variables, definitions = formulation.variables, formulation.definitions
    if any(variables.domains[j] and variables.low[j] < variables.high[j] for j in range(formulation.genes)):
        return False
    forms = _Forms(formulation)
    # A product that a quadratic form accounts for is left out of what is judged one definition at a time.
    goal = forms.remainder(net_goal(formulation), is_down=True, is_up=False)
    rows = []
    for row in formulation.constraints:
        rest = forms.remainder(row.expression, row.high < math.inf, row.low > -math.inf)
        if forms.has_a_saddle(rest):
            return False
        rows.append(replace(row, expression=rest))
    norms = {j for j, definition in definitions.items() if forms.is_norm(definition)}
    others = {j: definition for j, definition in definitions.items() if j not in norms}
    pushes = pushes_of(replace(formulation, goal=goal, constraints=rows, definitions=others))
    if not norms.isdisjoint(pushes.up):
        return False
    for j, definition in others.items():
        if j in pushes.down or j in pushes.up:
            curvature = definition.curvature(variables.spans(definition))
            is_held_down = j not in pushes.down or Curvature.CONVEX in curvature
            if not is_held_down or (j in pushes.up and Curvature.CONCAVE not in curvature):
                return False
    return True


class _Forms:
    def __init__(self, formulation: Formulation) -> None:
        self._definitions = formulation.definitions
        self._curved: set[int] = set()
        """The variables that are not linear in the genes."""
        self._products: dict[int, Product] = {}
        """Those of two linear operands."""
        for j, definition in formulation.definitions.items():
            has_linear_operands = all(self._curved.isdisjoint(operand.terms) for operand in definition.operands)
            if isinstance(definition, Product) and has_linear_operands:
                self._products[j] = definition
            if not (isinstance(definition, Balance) and has_linear_operands):
                self._curved.add(j)

    def remainder(self, linear: Linear, is_down: bool, is_up: bool) -> Linear:
        """Without its products, if together they curve the right way."""
        products = {j: weight for j, weight in linear.terms.items() if j in self._products}
        if is_down == is_up or not self.has_a_saddle(linear):
            return linear
        if not self._is_semidefinite(Linear(products) * (1.0 if is_down else -1.0), with_constants=False):
            return linear
        return Linear({j: weight for j, weight in linear.terms.items() if j not in products})

    def has_a_saddle(self, linear: Linear) -> bool:
        return any(j in self._products and not self._products[j].is_square for j in linear.terms)

    def is_norm(self, definition: Definition) -> bool:
        """A distance or a standard deviation: the root of a quadratic that is never negative."""
        if not isinstance(definition, Curve) or definition.op is not Op.SQRT:
            return False
        inner = definition.operands[0]
        if inner.sole_variable is not None and isinstance(
            shared := self._definitions.get(inner.sole_variable), Balance
        ):
            inner = shared.operands[0]
        if not inner.terms.keys() <= self._products.keys() or inner.constant < 0:
            return False
        are_squares = all(weight > 0 and self._products[j].is_square for j, weight in inner.terms.items())
        return are_squares or self._is_semidefinite(inner, with_constants=True)

    def _is_semidefinite(self, products: Linear, with_constants: bool) -> bool:
        """By sparse elimination down the diagonal: a symmetric matrix is definite if every pivot is positive."""
        from scipy import sparse  # most runs need not pay for these imports
        from scipy.sparse.linalg import splu

        sides = [Matrix.of([Row(self._products[j].operands[side]) for j in products.terms]) for side in (0, 1)]
        read, count = np.unique(np.concatenate([side.columns for side in sides])), len(products.terms)
        left, right = (
            sparse.csr_array((side.weights, read.searchsorted(side.columns), side.starts), (count, len(read)))
            for side in sides
        )
        if with_constants:
            left, right = (sparse.hstack((x, -side.high[:, None])) for x, side in zip((left, right), sides))
        form = left.T @ sparse.diags_array([*products.terms.values()]) @ right
        form = (form + form.T).tocsc()
        diagonal = form.diagonal()
        if (diagonal < 0).any() or abs(form)[:, diagonal == 0].sum() > 0:
            return False
        units = sparse.diags_array(1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0)))
        form = (units @ form @ units + sparse.eye_array(len(diagonal)) * _FLAT).tocsc()
        try:
            factors = splu(form, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
        except RuntimeError:  # it is singular
            return False
        return bool((factors.U.diagonal() > 0).all() and (factors.perm_r == factors.perm_c).all())
