"""SciPy's SLSQP (Kraft, 1988), or L-BFGS-B where there is no constraint, with derivatives by differences.

It needs only trials. So it serves a model that is recalculated, and one with so few genes that Ipopt would not pay.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from sheetevolve.formulation.space import Floats, Space
from sheetevolve.solvers.differences import MOST_AT_A_TIME, Scaled, steering_and_gaps
from sheetevolve.solvers.local import Details, LocalSolver

_FAILED = 1e30
_NO_BOUND = 1e20
_INDEPENDENT = 1e-7


class Slsqp(LocalSolver):
    name, title = "slsqp", "SLSQP, a local solver for small smooth models"
    rank = 2

    def suits(self) -> bool:
        return True

    def improve(self, x: Floats, space: Space, iterations: int, is_near: bool = False) -> Iterator[Floats]:
        details, free = _with_few_soft_gaps(self.problem.details), space.free_reals
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            for first in range(0, len(free), MOST_AT_A_TIME):
                scaled = Scaled(steering_and_gaps(details), space, x, free[first : first + MOST_AT_A_TIME])
                moves_all = len(scaled.free) == space.size and self.problem.knowledge.is_smooth
                x = _minimise(_Program(scaled, details, keeps_flat_gaps=moves_all), iterations)
        yield x


def _with_few_soft_gaps(details: Details) -> Details:
    """Each soft gap takes a variable. Where they are many, it steers by the cost with their penalties instead."""
    is_hard = np.isinf(details.prices)
    if (~is_hard).sum() <= MOST_AT_A_TIME:
        return details

    def evaluate(candidates: Floats) -> Floats:
        detail = details(candidates)
        return np.column_stack((detail.cost, detail.violation, detail.cost, detail.gaps[:, is_hard]))

    return Details(evaluate, details.is_equality[is_hard], details.prices[is_hard], details.rules[is_hard])


class _Program:
    """Its variables are the steps, then one slack for each soft gap.

    Row 0 is the cost and the others are gaps, each scaled by its gradient at the start.
    """

    def __init__(self, scaled: Scaled, details: Details, keeps_flat_gaps: bool) -> None:
        self.scaled, self.count = scaled, len(scaled.free)
        values, jacobian = scaled.with_jacobian(np.zeros(self.count))
        norms = np.linalg.norm(jacobian, axis=1)
        is_live = (norms > 0) | keeps_flat_gaps  # a gap that these genes do not move can only mislead the solver
        is_live[0] = False
        self._norms = np.where(norms > 0, norms, 1.0)
        self._norms[0] = max(self._norms[0], 1e-3 * abs(values[0]))
        prices = np.append(np.inf, details.prices)
        soft = np.flatnonzero(np.isfinite(prices))
        self._slacks = np.zeros((len(values), len(soft)))
        self._slacks[soft, np.arange(len(soft))] = -1.0
        self._slacks[0] = prices[soft] * self._norms[soft] / self._norms[0]
        self.origin = np.concatenate((np.zeros(self.count), np.maximum(values / self._norms, 0)[soft]))
        self.is_sound = bool(np.isfinite(values).all())
        self._step, self._values, self._jacobian = self.origin[: self.count].tobytes(), values, jacobian
        self._budgets = np.pad(scaled.budget_gradients(), ((0, 0), (0, len(soft))))
        is_equality = np.append(False, details.is_equality)
        self._equalities, self._inequalities = is_live & is_equality, is_live & ~is_equality
        if self.is_sound:
            implied = _dependent_rows(self._budgets, self.jacobian(self.origin)[self._equalities])
            self._equalities[np.flatnonzero(self._equalities)[implied]] = False

    def values(self, z: Floats) -> Floats:
        step, slacks = z[: self.count], z[self.count :]
        if step.tobytes() != self._step:
            self._step, self._values, self._jacobian = step.tobytes(), self.scaled(step[None])[0], np.empty(0)
        return np.nan_to_num(self._values / self._norms + self._slacks @ slacks, nan=_FAILED, posinf=_FAILED)

    def jacobian(self, z: Floats) -> Floats:
        step = z[: self.count]
        if step.tobytes() != self._step or not self._jacobian.size:
            self._step, (self._values, self._jacobian) = step.tobytes(), self.scaled.with_jacobian(step)
        return np.hstack((self._jacobian / self._norms[:, None], self._slacks))

    def constraints(self) -> list[dict[str, object]]:
        equalities, inequalities, budgets = self._equalities, self._inequalities, self._budgets
        found: list[dict[str, object]] = []
        if equalities.any() or len(budgets):
            found.append(
                {
                    "type": "eq",
                    "fun": lambda z: np.concatenate((budgets @ z, self.values(z)[equalities])),
                    "jac": lambda z: np.vstack((budgets, self.jacobian(z)[equalities])),
                }
            )
        if inequalities.any():
            found.append(
                {
                    "type": "ineq",
                    "fun": lambda z: -self.values(z)[inequalities],
                    "jac": lambda z: -self.jacobian(z)[inequalities],
                }
            )
        return found


def _minimise(program: _Program, iterations: int) -> Floats:
    from scipy.optimize import minimize  # a fifth of a second, which most runs need not pay

    z, constraints, scaled = program.origin, program.constraints(), program.scaled
    bounds = [
        (low if low > -_NO_BOUND else None, high if high < _NO_BOUND else None)
        for low, high in zip(scaled.low, scaled.high)
    ]
    if program.is_sound:
        z = minimize(
            lambda z: program.values(z)[0],
            z,
            jac=lambda z: program.jacobian(z)[0],
            method="SLSQP" if constraints else "L-BFGS-B",
            bounds=[*bounds, *[(0, None)] * (len(z) - program.count)],
            constraints=constraints,
            options={"maxiter": iterations, "ftol": 1e-14} | ({} if constraints else {"gtol": 1e-12, "maxcor": 20}),
        ).x
    return scaled.candidate(z[: program.count])


def _dependent_rows(given: Floats, rows: Floats) -> list[int]:
    """Rows that earlier ones imply, as in a balanced transport table. SLSQP fails on them."""
    basis, dependent = np.empty((0, rows.shape[1])), []
    for i, row in enumerate(np.vstack((given, rows)), -len(given)):
        rest = row - basis.T @ (basis @ row)
        if np.linalg.norm(rest) > _INDEPENDENT * np.linalg.norm(row):
            basis = np.vstack((basis, rest / np.linalg.norm(rest)))
        elif i >= 0:
            dependent.append(i)
    return dependent


LOCAL_SOLVER = Slsqp
