"""Levenberg-Marquardt, for a sum of squares with no constraints but bounds.

A fit of few parameters has a dense Jacobian, by differences. One of many has an exact sparse one.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sheetevolve.formulation.knowledge import Residuals
from sheetevolve.formulation.space import Floats, Kind, Space
from sheetevolve.formulation.tangent import Values
from sheetevolve.solvers.differences import Scaled
from sheetevolve.solvers.local import LocalSolver


class LeastSquaresParameters(NamedTuple):
    few_genes: int = 100
    """Up to so many free reals, the Jacobian is dense."""
    dampings: tuple[float, ...] = (0.0, 1e-12, 1e-9, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e2, 1e4)
    """All are tried at each step of a dense fit, since one decomposition serves them all."""
    sparse_dampings: tuple[float, ...] = (1e-12, 1e-6, 1e-3, 1e-1, 1e1, 1e4)
    least_gain: float = 1e-10
    """A step that gains a smaller share of the cost is the last."""
    seconds_a_step: float = 8e-5
    seconds_an_entry: float = 1e-6
    """Nominal, for each entry of a sparse Jacobian."""


PARAMETERS = LeastSquaresParameters()


class LeastSquares(LocalSolver):
    name, title = "least_squares", "Levenberg-Marquardt, a local solver for least squares"
    rank = 0

    def suits(self) -> bool:
        knowledge, space = self.problem.knowledge, self.problem.space
        if knowledge.residuals is None or len(self.problem.details.prices) or space.parts(Kind.BUDGET):
            return False
        self._residuals = knowledge.residuals
        self.is_sparse = len(space.free_reals) > PARAMETERS.few_genes and not knowledge.is_tall
        return not self.is_sparse or self._sparse_jacobian is not None

    @cached_property
    def _sparse_jacobian(self) -> Callable[[Floats], Any] | None:
        return _sparse_jacobian(self._residuals)

    def _evaluate(self, candidates: Floats) -> Floats:
        self.problem.add_work(len(candidates), PARAMETERS.seconds_a_step)
        return self._residuals.evaluate(candidates)

    def improve(self, x: Floats, space: Space, iterations: int, is_near: bool = False) -> Iterator[Floats]:
        residuals = Scaled(self._evaluate, space, x)
        step = np.zeros(len(residuals.free))
        with np.errstate(all="ignore"):
            for _ in range(iterations):
                values, jacobian = self._linearised(residuals, step)
                gradient = jacobian.T @ values
                is_blocked = (step <= residuals.low) & (gradient > 0) | (step >= residuals.high) & (gradient < 0)
                moves = _damped_moves(jacobian * ~is_blocked, values) if np.isfinite(gradient).all() else None
                if moves is None:
                    break
                trials = np.clip(step - moves, residuals.low, residuals.high)
                costs = np.nan_to_num(np.square(residuals(trials)).sum(axis=1), nan=np.inf)
                if costs.min() < values @ values:
                    step = trials[costs.argmin()]
                if not costs.min() < values @ values * (1 - PARAMETERS.least_gain) or self.problem.seconds_left() <= 0:
                    break
        yield residuals.candidate(step)

    def _linearised(self, residuals: Scaled, step: Floats) -> tuple[Floats, Any]:
        if not self.is_sparse or self._sparse_jacobian is None:
            return residuals.with_jacobian(step)
        jacobian = self._sparse_jacobian(residuals.candidate(step))[:, residuals.free] * residuals.scale
        self.problem.add_work(0, jacobian.nnz * PARAMETERS.seconds_an_entry)
        return residuals(step[None])[0], jacobian


def _damped_moves(jacobian: Any, values: Floats) -> Floats | None:
    """(dampings, free): the Gauss-Newton step for each damping, with Marquardt's scaling."""
    norms = np.sqrt((jacobian * jacobian).sum(axis=0))
    norms[norms == 0] = 1.0
    scaled = jacobian * (1 / norms)
    normal, gradient = scaled.T @ scaled, scaled.T @ values
    if not np.isfinite(normal.sum()):
        return None
    if isinstance(normal, np.ndarray):
        curvatures, axes = np.linalg.eigh(normal)
        moves = (axes.T @ gradient) / np.add.outer(PARAMETERS.dampings, np.maximum(curvatures, 1e-15)) @ axes.T
    else:
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import spsolve

        moves = [spsolve((normal + eye_array(len(norms)) * x).tocsc(), gradient) for x in PARAMETERS.sparse_dampings]
    return np.asarray(moves / norms)


def _sparse_jacobian(residuals: Residuals) -> Callable[[Floats], Any] | None:
    """None if a residual reads many genes, as along a recurrence. Ipopt keeps such a model sparse."""
    import casadi  # a quarter of a second, which most fits need not pay
    from scipy.sparse import csc_array

    from sheetevolve.solvers.derivatives.curves import Derivatives, Lifted

    lifted = Lifted(residuals.formulation())
    if lifted.sums or lifted.outside or not all(x.operands for x in lifted.formulation.definitions.values()):
        return None
    rows = sorted(lifted.formulation.constraints, key=lambda row: row.rule)
    derivatives = Derivatives(lifted, [row.expression for row in rows])
    z = casadi.MX.sym("z", len(derivatives.numbers))
    function = casadi.Function("jacobian", [z], [derivatives.jacobian(z)])

    def jacobian(x: Floats) -> Any:
        values = np.array(Values.at(lifted.formulation, x).values)[derivatives.numbers] if lifted.held else x
        return csc_array(function(values).sparse())

    return jacobian


LOCAL_SOLVER = LeastSquares
