"""Smooth formulations go to Ipopt (Waechter and Biegler, 2006), with exact sparse derivatives.

Convex kinks become rows, so that it sees none. A test keeps the outcome that it has, and a row keeps it so.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sheetevolve.formulation.constraints import Matrix, Penalty, Row
from sheetevolve.formulation.definitions import Floor, Greatest, Tail, Unknown
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.reductions import greatest, penalties, tails
from sheetevolve.formulation.space import Flags, Floats, Space
from sheetevolve.formulation.tangent import Values
from sheetevolve.formulation.tightening import propagate
from sheetevolve.graph.memory import without_collection
from sheetevolve.solvers.local import LocalSolver

if TYPE_CHECKING:
    from sheetevolve.solvers.derivatives.nonlinear_program import Callback


class IpoptParameters(NamedTuple):
    few_genes: int = 10
    """With no more free reals, differences on the tape are as quick as exact derivatives, and need no set-up."""
    many_genes: int = 200
    """With more, it also gets models that jump, which a dense solver would have to take a part at a time."""
    iterations_for_one: int = 4
    """A caller counts the steps of a quasi-Newton method. An interior-point method is allowed so many for each."""
    plain_sizes: tuple[float, float] = 2.0**-8, 2.0**8
    """A variable or a slope between these is left in the sheet's own units."""
    clearance: float = 1e-9
    """The share of a threshold by which a test's operand stays on its side."""
    no_room: float = 1e-9
    """Bounds nearer than this share are one value. An interior-point method needs room, or a fixed variable."""
    small_miss: float = 1e-6
    inset: float = 4.0
    """Times such a miss: by how much the constraints are narrowed for a second try."""
    steps_to_set_up: int = 4
    seconds_a_step: float = 4e-4
    seconds_an_entry: float = 3e-7
    """Nominal, for each iteration, and for each entry or instruction of the derivatives in one."""


PARAMETERS = IpoptParameters()
_OPTIONS: dict[str, object] = {
    "print_time": False,
    "show_eval_warnings": False,
    "no_nlp_grad": True,
    "calc_lam_p": False,
    "ipopt.print_level": 0,
    "ipopt.sb": "yes",
    "ipopt.option_file_name": "",  # or it would obey a file named ipopt.opt in the user's folder
    "ipopt.bound_relax_factor": 0.0,  # the sheet may be an error just outside a bound
    "ipopt.tol": 1e-9,
    "ipopt.max_iter": 10**6,  # the watcher counts them
}
_FROM_AFAR: dict[str, object] = {"ipopt.mu_strategy": "adaptive"}
_FROM_NEARBY = {
    f"ipopt.{name}": 1e-6 for name in ("mu_init", "bound_push", "bound_frac", "slack_bound_push", "slack_bound_frac")
}


def smoothed(formulation: Formulation) -> Formulation:
    if Penalty in formulation.kinds:
        formulation = penalties.apply(formulation)
    if Tail in formulation.kinds:
        formulation = tails.apply(formulation, only_convex=True)
    return greatest.apply(formulation, only_convex=True) if Greatest in formulation.kinds else formulation


class Ipopt(LocalSolver):
    name, title = "ipopt", "Ipopt, a local solver for smooth models"
    rank, is_sparse = 1, True

    def suits(self) -> bool:
        knowledge, free = self.problem.knowledge, len(self.problem.space.free_reals)
        if free <= PARAMETERS.few_genes or knowledge.is_tall or (formulation := knowledge.formulation) is None:
            return False
        if Unknown in formulation.kinds:
            return False
        self._formulation = formulation
        if knowledge.is_smooth or free > PARAMETERS.many_genes:
            return True
        return not any(x.jumps or isinstance(x, Greatest | Tail) for x in self._smoothed.definitions.values())

    @cached_property
    def _smoothed(self) -> Formulation:
        return smoothed(self._formulation)

    @cached_property
    def _model(self) -> "_Model":
        with without_collection():
            return _Model(self._smoothed, self.problem.space)

    def improve(self, x: Floats, space: Space, iterations: int, is_near: bool = False) -> Iterator[Floats]:
        if (found := self._solve(x, space, iterations, is_near)) is None:
            yield x
            return
        yield found.on_bounds
        if (found.x != found.on_bounds).any():
            yield found.x
        # Where a constraint is flat, as at the tip of a cone, no step along its tangent mends the last small miss.
        if 0 < found.miss < PARAMETERS.small_miss and (
            inside := self._solve(found.x, space, iterations, True, found.miss * PARAMETERS.inset)
        ):
            yield inside.x

    def _solve(self, x: Floats, space: Space, iterations: int, is_near: bool, inset: float = 0.0) -> "_Found | None":
        model, problem, steps = self._model, self.problem, 0
        # A variable that a kink has left behind starts at the kink's value.
        start = x if self._smoothed is self._formulation else np.array(Values.at(self._formulation, x).values)

        def should_stop() -> bool:
            nonlocal steps
            steps += 1
            return steps > iterations * PARAMETERS.iterations_for_one or problem.seconds_left() <= 0

        model.should_stop = should_stop
        with np.errstate(all="ignore"):
            found = model.solve(start, space, is_near, inset)
        problem.add_work(
            steps,
            (steps + PARAMETERS.steps_to_set_up)
            * (PARAMETERS.seconds_a_step + PARAMETERS.seconds_an_entry * model.size),
        )
        return found


class _Found(NamedTuple):
    x: Floats
    on_bounds: Floats
    """An interior point never quite reaches a bound. Here each that pushes harder than it is far has been reached."""
    miss: float
    """The most by which a curved inequality is missed."""


class _Model:
    def __init__(self, formulation: Formulation, space: Space) -> None:
        from sheetevolve.solvers.derivatives.curves import Lifted  # CasADi takes a quarter of a second to load
        from sheetevolve.solvers.derivatives.nonlinear_program import NonlinearProgram

        self._lifted = lifted = Lifted(formulation)
        variables = lifted.formulation.variables
        rows = [row for row in lifted.formulation.constraints if not _is_a_bound(row, space)]
        self._program = NonlinearProgram(lifted, rows)
        self._numbers, self.size = self._program.derivatives.numbers, self._program.derivatives.size
        self._row_low = np.array([row.low for row in rows])
        self._row_high = np.array([row.high - row.margin for row in rows])
        self._is_curved = np.zeros(self._program.count - 1, bool)
        self._is_curved[: len(rows)] = [not lifted.curves.keys().isdisjoint(row.expression.terms) for row in rows]
        self._is_held = np.isin(self._numbers, [*lifted.held])
        # A lifted sum keeps only a bound of 0, which a root or a logarithm of it may need.
        is_lifted, low = np.isin(self._numbers, [*lifted.sums, *lifted.outside]), np.array(variables.low)[self._numbers]
        self._low = np.where(is_lifted, np.where(low >= 0, 0.0, -np.inf), low)
        self._high = np.full(len(low), np.inf)
        self._gene_rows = Matrix.of([row for row in rows if max(row.expression.terms, default=0) < space.size])
        self._solvers: dict[bool, tuple[Any, Callback]] = {}
        self.should_stop: Callable[[], bool] = lambda: False

    def _solver(self, is_near: bool) -> Any:
        if is_near not in self._solvers:
            from sheetevolve.solvers.derivatives.nonlinear_program import watcher

            watch = watcher(self._program, lambda: self.should_stop())
            options = _OPTIONS | (_FROM_NEARBY if is_near else _FROM_AFAR) | {"iteration_callback": watch}
            self._solvers[is_near] = self._program.solver(options), watch
        return self._solvers[is_near][0]

    def solve(self, start: Floats, space: Space, is_near: bool, inset: float) -> _Found | None:
        """Curved inequalities are narrowed by `inset`. None if the held genes break a row that nothing can mend."""
        program, genes = self._program, space.size
        values = Values.at(self._lifted.formulation, start).values
        z = np.nan_to_num(np.array(values)[self._numbers], posinf=0.0, neginf=0.0)
        low, high = self._bounds(z, space)
        z, is_free = np.clip(z, low, high), low < high
        row_low, row_high = self._limits(values)
        here = program.values(z)
        is_live = np.bincount(program.entry_rows, is_free[program.entry_columns], len(here))[1:] > 0
        miss = np.maximum(row_low - here[1:], here[1:] - row_high)
        if not is_free[:genes].any() or (miss[~is_live] > PARAMETERS.small_miss * max(1.0, np.abs(z).max())).any():
            return None
        is_curved = is_live & self._is_curved & (row_low < row_high)
        row_low, row_high = row_low + inset * is_curved, row_high - inset * is_curved
        units = _units(z, low, high, space)
        factors = self._factors(z, here[0], units * is_free)
        found = self._solver(is_near)(
            x0=z / units,
            p=np.concatenate((units, factors)),
            lbx=low / units,
            ubx=high / units,
            lbg=np.where(is_live, row_low, -np.inf) * factors[1:],
            ubg=np.where(is_live, row_high, np.inf) * factors[1:],
        )
        z, multipliers, values = (found[name].full().ravel() for name in ("x", "lam_x", "g"))
        z, edge = np.clip(np.nan_to_num(z) * units, low, high), np.where(multipliers < 0, low, high)
        is_reached = np.abs(z - edge) / units < np.minimum(np.abs(multipliers), PARAMETERS.small_miss)
        miss = np.maximum(row_low - values / factors[1:], values / factors[1:] - row_high)[is_curved].max(initial=0.0)
        return _Found(z[:genes], np.where(is_reached, edge, z)[:genes], float(miss))

    def _bounds(self, z: Floats, space: Space) -> tuple[Floats, Floats]:
        """A gene is fixed too if the rows leave it no room, as they do an amount whose switch is off."""
        x = z[: space.size]
        least, most = np.where(space.real, space.low, x), np.where(space.real, space.high, x)
        narrow_low, narrow_high = least.copy(), most.copy()
        propagate(*self._gene_rows, narrow_low, narrow_high, ~space.real)
        has_no_room = narrow_high - narrow_low <= PARAMETERS.no_room * np.abs(np.clip(0.0, narrow_low, narrow_high))
        only = np.where(narrow_low == least, least, np.where(narrow_high == most, most, (narrow_low + narrow_high) / 2))
        low, high = np.where(self._is_held, z, self._low), np.where(self._is_held, z, self._high)
        low[: space.size], high[: space.size] = np.where(has_no_room, only, least), np.where(has_no_room, only, most)
        return low, high

    def _limits(self, values: list[float]) -> tuple[Floats, Floats]:
        walls = []
        for j, step in self._lifted.steps.items():
            value, room = np.nan_to_num(values[j]), PARAMETERS.clearance * max(1.0, abs(step.operands[0].constant))
            if isinstance(step, Floor):
                walls.append((value, value + 1 - PARAMETERS.clearance * max(1.0, abs(value))))
            else:
                walls.append((room, math.inf) if value else (-math.inf, 0.0))
        equations = np.zeros(len(self._lifted.sums) + len(self._lifted.outside))
        lows, highs = np.reshape(walls, (-1, 2)).T
        return np.concatenate((self._row_low, lows, equations)), np.concatenate((self._row_high, highs, equations))

    def _factors(self, z: Floats, goal: float, units: Floats) -> Floats:
        """Ipopt scales down what is steep, but not up what is flat, and its tolerances are absolute."""
        program = self._program
        steepest = np.zeros(program.count)
        slopes = np.abs(np.nan_to_num(program.slopes(z), posinf=1.0, neginf=1.0)) * units[program.entry_columns]
        np.maximum.at(steepest, program.entry_rows, slopes)
        steepest[0] = max(steepest[0], abs(np.nan_to_num(goal)))
        is_flat: Flags = (steepest > 0) & (steepest < PARAMETERS.plain_sizes[0])
        return np.where(is_flat, np.minimum(1 / steepest, 1e12), 1.0)


def _is_a_bound(row: Row, space: Space) -> bool:
    """Whether the bounds of its one gene say as much."""
    if len(row.expression.terms) != 1 or (j := min(row.expression.terms)) >= space.size or row.margin:
        return False
    ends = [row.expression.constant + row.expression.terms[j] * edge for edge in (space.low[j], space.high[j])]
    return bool(row.low <= min(ends) and max(ends) <= row.high)


def _units(z: Floats, low: Floats, high: Floats, space: Space) -> Floats:
    """Powers of 2, which multiply without rounding. Only a whole range of small values shows a gene to be small."""
    least, most = PARAMETERS.plain_sizes
    sizes = np.where(np.abs(z) > most, np.abs(z), 1.0)
    sizes = np.where((low < high) & (high - low < least), high - low, sizes)
    for part in space.chromosomes:
        if 0 < (largest := np.abs(z[part.genes]).max()) < least and part.size > 1:
            sizes[part.genes] = np.minimum(sizes[part.genes], largest)
    return np.asarray(2.0 ** np.rint(np.log2(sizes)))


LOCAL_SOLVER = Ipopt
