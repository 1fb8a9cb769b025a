"""Local solvers for the real genes. Each derivative is one batched call of the evaluator."""

import math
import warnings
from collections.abc import Callable

import numpy as np

from sheetevolve.formulation.space import Flags, Floats, Kind, Space
from sheetevolve.search.protocol import Structure
from sheetevolve.search.repair import budget_rows

_STEP = 6e-6  # the cube root of the rounding error, which is best for central differences
_DAMPINGS = np.array([0.0, 1e-12, 1e-9, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e2, 1e4])
_MOST_FOR_SLSQP = 600
_NEWTON_STEPS, _MOST_NEWTON_STEPS = 8, 40  # more than the first only while each still gains
_DUST = 1e-7  # as a share of the step, whose slopes are no more exact than that
_FAILED = 1e30
_Bounds = list[tuple[float | None, float | None]]


class _Scaled:
    """A function of the free real genes alone, measured from x in units of their own size."""

    def __init__(self, function: Callable[[Floats], Floats], space: Space, x: Floats) -> None:
        self._function, self._space, self._x = function, space, x
        self.free = np.flatnonzero(space.real & (space.high > space.low))
        scale = space.scale_at(x)[self.free]
        self.scale = np.maximum(scale, np.minimum(np.median(scale) * 0.1, (space.high - space.low)[self.free]))
        self.low, self.high = ((edge - x)[self.free] / self.scale for edge in space.box)

    def candidates(self, steps: Floats) -> Floats:
        points = np.repeat(self._x[None], len(steps), axis=0)
        points[:, self.free] += np.nan_to_num(steps) * self.scale
        return np.clip(points, *self._space.box, out=points)

    def candidate(self, step: Floats) -> Floats:
        return self.candidates(step[None]).ravel()

    def __call__(self, steps: Floats) -> Floats:
        return self._function(self.candidates(steps))

    def with_slopes(self, step: Floats) -> tuple[Floats, Floats]:
        """Values (m,) and their derivatives (m, free): one-sided at a bound or beside an error."""
        count = len(step)
        width = _STEP * np.maximum(1.0, np.abs(step))
        ups, downs = np.minimum(step + width, self.high), np.maximum(step - width, self.low)
        centre, *ends = self.candidates(np.array([step, ups, downs]))
        points = np.repeat(centre[None], 2 * count + 1, axis=0)
        points[np.arange(1, 2 * count + 1), np.tile(self.free, 2)] = np.concatenate([end[self.free] for end in ends])
        values = self._function(points)
        here, above, below = values[0], values[1 : count + 1], values[count + 1 :]
        up_works, down_works = np.isfinite(above), np.isfinite(below)
        rise = np.where(up_works, above, here) - np.where(down_works, below, here)
        run = up_works * (ups - step)[:, None] + down_works * (step - downs)[:, None]
        return here, np.nan_to_num(rise / run, nan=0.0, posinf=0.0, neginf=0.0).T


def refine(space: Space, structure: Structure, x: Floats, iterations: int) -> Floats:
    """A better candidate near x, with luck. The caller scores it."""
    if structure.details is None or not (space.real & (space.high > space.low)).any():
        return x
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if structure.residuals and not structure.equalities and not budget_rows(space):
            return _least_squares(_Scaled(structure.residuals, space, x), iterations)
        return _quasi_newton(space, structure, _Scaled(structure.details, space, x), iterations)


def restore(space: Space, structure: Structure, x: Floats) -> Floats:
    """Newton steps of least length onto the hard constraints, from a point that nearly meets them."""
    if structure.details is None or not (space.real & (space.high > space.low)).any():
        return x
    is_hard, is_equality = np.isinf(structure.prices), np.array(structure.equalities, bool)
    budgets = [terms for terms, *_ in budget_rows(space)]
    best = math.inf, x
    with np.errstate(all="ignore"):
        for number in range(_MOST_NEWTON_STEPS):
            details = _Scaled(structure.details, space, x)
            values, slopes = details.with_slopes(np.zeros(len(details.free)))
            excess = [x[part.genes].sum() - part.total for part in space.parts(Kind.BUDGET)]
            miss = values[1] + sum(abs(error) > 1e-13 * np.abs(x).sum() for error in excess)
            has_stalled = number >= _NEWTON_STEPS and not miss < 0.7 * best[0]
            best = min(best, (miss, x), key=lambda pair: pair[0])
            if has_stalled or not miss > 0 or not np.isfinite(values).all():
                break
            sums = np.reshape([[j in terms for j in details.free] for terms in budgets], (-1, len(details.free)))
            rows, gaps = np.vstack((slopes[3:][is_hard], sums * details.scale)), np.append(values[3:][is_hard], excess)
            step = _shortest_step(rows, gaps, np.append(is_equality[is_hard], np.ones(len(sums), bool)), details)
            x = details.candidate(step)
            for edge in (0.0, *space.box):  # dust beside a bound or 0 would count as a miss
                x = np.where(
                    np.abs(x - edge) < _DUST * np.abs(step).max() * details.scale.max(), np.clip(edge, *space.box), x
                )
    return best[1]


def _shortest_step(rows: Floats, gaps: Floats, is_equality: Flags, details: _Scaled) -> Floats:
    """Each inequality and bound that the step would break is made to hold exactly, and the step is found again."""
    norms = np.linalg.norm(rows, axis=1)
    rows, gaps, is_held = (
        rows[norms > 0] / norms[norms > 0, None],
        gaps[norms > 0] / norms[norms > 0],
        is_equality[norms > 0],
    )
    is_held, step, is_free = is_held | (gaps > 0), np.zeros(rows.shape[1]), np.ones(rows.shape[1], bool)
    for _ in range(_NEWTON_STEPS):
        wanted = -gaps[is_held] - rows[is_held][:, ~is_free] @ step[~is_free]
        step[is_free] = np.linalg.lstsq(rows[is_held][:, is_free], wanted, rcond=1e-9)[0]
        is_outside, is_broken = (step < details.low) | (step > details.high), ~is_held & (gaps + rows @ step > 0)
        step, is_free, is_held = np.clip(step, details.low, details.high), is_free & ~is_outside, is_held | is_broken
        if not (is_outside.any() or is_broken.any()):
            break
    return step


def residual_slopes(space: Space, residuals: Callable[[Floats], Floats], x: Floats) -> tuple[Floats, Floats]:
    """The residuals, and their slopes in the free real genes."""
    scaled = _Scaled(residuals, space, x)
    with np.errstate(all="ignore"):
        values, slopes = scaled.with_slopes(np.zeros(len(scaled.free)))
    return values, slopes / scaled.scale


def multipliers_at(space: Space, structure: Structure, x: Floats) -> tuple[Floats, Flags, bool]:
    """At a local optimum: what a unit of each gap is worth, and which hard gaps the free reals do not move.

    The last result says whether x is such an optimum, and no other multipliers would fit it as well.
    """
    prices = np.array(structure.prices)
    if structure.details is None or not (space.real & (space.high > space.low)).any():
        return np.zeros(len(prices)), np.isinf(prices), False
    details = _Scaled(structure.details, space, x)
    with np.errstate(all="ignore"):
        values, slopes = details.with_slopes(np.zeros(len(details.free)))
    norms, is_inside = np.linalg.norm(slopes[3:], axis=1), (details.low < -1e-9) & (details.high > 1e-9)
    is_binding = (norms > 0) & (values[3:] > -1e-7 * norms)
    sums = [[j in terms for j in details.free] * details.scale for terms, *_ in budget_rows(space)]
    rows = np.vstack((slopes[3:][is_binding], *sums))
    found = np.zeros(len(prices))
    rows, wanted = rows[:, is_inside].T, -slopes[2, is_inside]
    lengths = np.maximum(np.linalg.norm(rows, axis=0), 1e-300)
    weights, _, rank, _ = np.linalg.lstsq(rows / lengths, wanted, rcond=1e-7)
    found[is_binding] = (weights / lengths)[: is_binding.sum()]
    is_stationary = np.linalg.norm(rows / lengths @ weights - wanted) <= 1e-4 * (
        np.linalg.norm(wanted) + 1e-3 * abs(values[2])
    )
    return found, (norms == 0) & np.isinf(prices), bool(is_stationary and rank == rows.shape[1] and values[1] == 0)


def _least_squares(residuals: _Scaled, iterations: int) -> Floats:
    """Levenberg-Marquardt, with every damping tried in one batch and genes held at bounds they push on."""
    step = np.zeros(len(residuals.free))
    for _ in range(iterations):
        values, slopes = residuals.with_slopes(step)
        pull = slopes.T @ values
        slopes = slopes * ~((step <= residuals.low) & (pull > 0) | (step >= residuals.high) & (pull < 0))
        norms = np.linalg.norm(slopes, axis=0)
        norms[norms == 0] = 1.0
        normal = (slopes / norms).T @ (slopes / norms)
        if not np.isfinite(pull).all() or not np.isfinite(normal).all():
            break
        curvatures, axes = np.linalg.eigh(normal)
        moves = (axes.T @ (slopes.T @ values / norms)) / (np.maximum(curvatures, 1e-15) + _DAMPINGS[:, None]) @ axes.T
        trials = np.clip(step - moves / norms, residuals.low, residuals.high)
        costs = np.nan_to_num(np.square(residuals(trials)).sum(axis=1), nan=np.inf)
        if costs.min() < values @ values:
            step = trials[costs.argmin()]
        if not costs.min() < values @ values * (1 - 1e-10):
            break
    return residuals.candidate(step)


class _Program:
    """The smooth problem for SLSQP. Its variables are the steps, then one slack for each soft gap.

    Row 0 is the cost and the others are gaps, each scaled by its gradient at the start.
    """

    def __init__(self, details: _Scaled, structure: Structure, space: Space) -> None:
        self._details, self.count = details, len(details.free)
        values, slopes = (part[2:] for part in details.with_slopes(np.zeros(self.count)))
        norms = np.linalg.norm(slopes, axis=1)
        # A gap that the real genes do not move can only mislead the solver.
        live = (norms > 0) | (structure.smooth and bool(space.real.all()))
        live[0] = False
        self._norms = np.where(norms > 0, norms, 1.0)
        self._norms[0] = max(self._norms[0], 1e-3 * abs(values[0]))
        prices = np.array([np.inf, *structure.prices])
        soft = np.flatnonzero(np.isfinite(prices))
        self._slacks = np.zeros((len(values), len(soft)))
        self._slacks[soft, np.arange(len(soft))] = -1.0
        self._slacks[0] = prices[soft] * self._norms[soft] / self._norms[0]
        self.origin = np.concatenate((np.zeros(self.count), np.maximum(values / self._norms, 0)[soft]))
        self.sound = bool(np.isfinite(values).all())
        self._last = self.origin[: self.count].tobytes(), values, slopes
        sums = [[row[0].get(j, 0.0) for j in details.free.tolist()] * details.scale for row in budget_rows(space)]
        self._sums = np.pad(np.reshape(sums, (-1, self.count)), ((0, 0), (0, len(soft))))
        self.rows = len(values) + len(sums)
        equal = np.array([False, *structure.equalities])
        self._fixed, self._capped = live & equal, live & ~equal
        if self.sound:
            implied = _dependent_rows(self._sums, self.slopes(self.origin)[self._fixed])
            self._fixed[np.flatnonzero(self._fixed)[implied]] = False

    def values(self, z: Floats) -> Floats:
        key, step = z[: self.count].tobytes(), z[: self.count]
        if key != self._last[0]:
            self._last = key, self._details(step[None])[0, 2:], np.empty(0)
        return np.nan_to_num(self._last[1] / self._norms + self._slacks @ z[self.count :], nan=_FAILED, posinf=_FAILED)

    def slopes(self, z: Floats) -> Floats:
        key = z[: self.count].tobytes()
        if key != self._last[0] or not self._last[2].size:
            values, slopes = self._details.with_slopes(z[: self.count])
            self._last = key, values[2:], slopes[2:]
        return np.hstack((self._last[2] / self._norms[:, None], self._slacks))

    def penalised(self, z: Floats, multipliers: Floats, stiffness: float) -> tuple[float, Floats, Floats]:
        """The augmented Lagrangian, its slopes, and the next multipliers, of the rows and then the budgets."""
        slopes, values = np.vstack((self.slopes(z), self._sums)), np.concatenate((self.values(z), self._sums @ z))
        pulls = multipliers + stiffness * values
        rows = pulls[: len(self._fixed)]
        rows[:] = np.where(self._fixed | (self._capped & (rows > 0)), rows, 0.0)
        value = values[0] + (pulls @ pulls - multipliers @ multipliers) / (2 * stiffness)
        return value, slopes[0] + pulls @ slopes, pulls

    def constraints(self) -> list[dict[str, object]]:
        fixed, capped, sums = self._fixed, self._capped, self._sums
        equal = {
            "type": "eq",
            "fun": lambda z: np.concatenate((sums @ z, self.values(z)[fixed])),
            "jac": lambda z: np.vstack((sums, self.slopes(z)[fixed])),
        }
        unequal = {
            "type": "ineq",
            "fun": lambda z: -self.values(z)[capped],
            "jac": lambda z: -self.slopes(z)[capped],
        }
        return [equal] * bool(fixed.any() or len(sums)) + [unequal] * bool(capped.any())


def _quasi_newton(space: Space, structure: Structure, details: _Scaled, iterations: int) -> Floats:
    """SLSQP (Kraft, 1988) under constraints, unless its dense matrices would be too slow; else L-BFGS-B."""
    from scipy.optimize import minimize  # a fifth of a second, which most runs need not pay

    program = _Program(details, structure, space)
    z, constraints = program.origin, program.constraints()
    bounds: _Bounds = [
        (low if low > -1e20 else None, high if high < 1e20 else None) for low, high in zip(details.low, details.high)
    ]
    bounds += [(0, None)] * (len(z) - program.count)
    if program.sound and constraints and len(z) > _MOST_FOR_SLSQP:
        z = _by_multipliers(program, bounds, iterations)
    elif program.sound:
        z = minimize(
            lambda z: program.values(z)[0],
            z,
            jac=lambda z: program.slopes(z)[0],
            method="SLSQP" if constraints else "L-BFGS-B",
            bounds=bounds,
            constraints=constraints,
            options={"maxiter": iterations, "ftol": 1e-14} | ({} if constraints else {"gtol": 1e-12, "maxcor": 20}),
        ).x
    return details.candidate(z[: program.count])


def _by_multipliers(program: _Program, bounds: _Bounds, iterations: int) -> Floats:
    """The method of multipliers (Rockafellar, 1974) around L-BFGS-B."""
    from scipy.optimize import minimize

    z, multipliers, stiffness, miss = program.origin, np.zeros(program.rows), 1.0, np.inf
    for _ in range(max(3, iterations // 16)):
        z = minimize(
            lambda *arguments: program.penalised(*arguments)[:2],
            z,
            (multipliers, stiffness),
            "L-BFGS-B",
            jac=True,
            bounds=bounds,
            options={"maxiter": 25, "ftol": 1e-13, "gtol": 1e-10, "maxcor": 20},
        ).x
        pulls = program.penalised(z, multipliers, stiffness)[2]
        earlier, miss, multipliers = miss, np.abs(pulls - multipliers).max() / stiffness, pulls
        if miss < 1e-11:
            break
        stiffness *= 1 if miss < earlier / 4 else 5
    return z


def _dependent_rows(given: Floats, rows: Floats) -> list[int]:
    """Rows that earlier ones imply, as in a balanced transport table. SLSQP fails on them."""
    basis, dependent = np.empty((0, rows.shape[1])), []
    for i, row in enumerate(np.vstack((given, rows)), -len(given)):
        rest = row - basis.T @ (basis @ row)
        if np.linalg.norm(rest) > 1e-7 * np.linalg.norm(row):
            basis = np.vstack((basis, rest / np.linalg.norm(rest)))
        elif i >= 0:
            dependent.append(i)
    return dependent
