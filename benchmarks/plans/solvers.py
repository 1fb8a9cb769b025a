"""How the hand-written models call HiGHS and Ipopt. A solver is imported only when called, so that this is timed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    import casadi

MIP_GAP = 1e-6


class Optimum(NamedTuple):
    fitness: float
    values: np.ndarray
    """From a solver, of its variables. From a plan, of the adjustable cells: each range row by row."""


class Columns(NamedTuple):
    """Variables of one kind in a linear model."""

    cost: np.ndarray
    low: np.ndarray | float = 0.0
    high: np.ndarray | float = np.inf
    integer: bool = False


class Rows(NamedTuple):
    """Constraints of one kind: low <= blocks @ variables <= high."""

    blocks: Sequence[sparse.sparray | np.ndarray | None]
    """A matrix for each kind of variable, or None for zeros."""
    low: np.ndarray | float = -np.inf
    high: np.ndarray | float = np.inf

    @property
    def size(self) -> int:
        return next(block.shape[0] for block in self.blocks if block is not None)


def minimize_by_highs(columns: Sequence[Columns], rows: Sequence[Rows]) -> Optimum:
    import highspy

    matrix = sparse.block_array([kind.blocks for kind in rows], format="csc")
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", MIP_GAP)
    objective_offset = 0.0
    highs.passModel(
        matrix.shape[1],
        matrix.shape[0],
        matrix.nnz,
        highspy.MatrixFormat.kColwise,
        highspy.ObjSense.kMinimize,
        objective_offset,
        np.concatenate([kind.cost for kind in columns]),
        np.concatenate([np.full(len(kind.cost), kind.low) for kind in columns]),
        np.concatenate([np.full(len(kind.cost), kind.high) for kind in columns]),
        np.concatenate([np.full(kind.size, kind.low) for kind in rows]),
        np.concatenate([np.full(kind.size, kind.high) for kind in rows]),
        matrix.indptr,
        matrix.indices,
        matrix.data,
        np.concatenate([np.full(len(kind.cost), kind.integer, np.int32) for kind in columns]),
    )
    highs.run()
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return Optimum(highs.getObjectiveValue(), np.array(highs.getSolution().col_value))


def minimize_by_ipopt(
    variables: "casadi.MX",
    objective: "casadi.MX",
    at_most_zero: "casadi.MX",
    *,
    start: np.ndarray,
    low: np.ndarray | float = -np.inf,
    high: np.ndarray | float = np.inf,
    **options: object,
) -> Optimum:
    import casadi

    ipopt = {"print_level": 0, "sb": "yes", "bound_relax_factor": 0, **options}
    problem = {"x": variables, "f": objective, "g": at_most_zero}
    solver = casadi.nlpsol("plan", "ipopt", problem, {"print_time": False, "ipopt": ipopt})
    answer = solver(x0=start, lbx=low, ubx=high, ubg=0)
    assert solver.stats()["return_status"] == "Solve_Succeeded"
    return Optimum(float(answer["f"]), answer["x"].full().ravel())
