"""A linear program that gains columns between its solves, and starts each from where the last one ended."""

from typing import Any, NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats, Wholes

_PRIMAL, _DUAL = 4, 1  # HiGHS's numbers for the two simplex methods


class Optimum(NamedTuple):
    cost: float
    values: Floats
    """Of each column."""
    prices: Floats
    """Of each row."""
    reduced_costs: Floats
    steps: int


class GrowingProgram:
    def __init__(self, low: Floats, high: Floats) -> None:
        """The limits are those of its rows."""
        import highspy

        self._highs, self._optimal = highspy.Highs(), highspy.HighsModelStatus.kOptimal
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("presolve", "off")
        self._highs.addRows(len(low), low, high, 0, np.zeros(len(low), np.int32), np.empty(0, np.int32), np.empty(0))
        self._method = _DUAL

    def add(self, columns: Any, costs: Floats, low: Floats | float = 0.0, high: Floats | float = np.inf) -> None:
        """`columns` is a sparse matrix, compressed by column."""
        low, high = np.full(len(costs), low), np.full(len(costs), high)
        self._highs.addCols(
            len(costs), costs, low, high, columns.nnz, columns.indptr[:-1], columns.indices, columns.data
        )

    def forbid(self, columns: Wholes) -> None:
        self._highs.changeColsBounds(len(columns), columns, np.zeros(len(columns)), np.zeros(len(columns)))
        self._method = _DUAL

    def remove(self, columns: Wholes) -> None:
        self._highs.deleteCols(len(columns), columns)

    def solve(self) -> Optimum | None:
        """None if there is none."""
        highs = self._highs
        highs.setOptionValue("simplex_strategy", self._method)
        highs.run()
        self._method = _PRIMAL
        if highs.getModelStatus() != self._optimal:
            return None
        info, solution = highs.getInfo(), highs.getSolution()
        values, prices, reduced_costs = map(np.array, (solution.col_value, solution.row_dual, solution.col_dual))
        return Optimum(info.objective_function_value, values, prices, reduced_costs, info.simplex_iteration_count)
