"""Programs with curves go to SCIP, whose spatial branch and bound gives a bound on the best possible cost."""

import math
import operator
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.graph.primitives import Op
from sheetevolve.search.protocol import Form, Program
from sheetevolve.search.repair import budget_rows

_FIRST_WORK, _FIRST_NODES = 20_000, (10, 200)
"""Nodes times columns in the first allowance; and its least and most nodes."""
_GROWTH, _MOST_NODES, _MOST_BRIEF_NODES = 3, 500_000, 700
_PROGRESS = 0.9
"""More nodes are allowed while each allowance shrinks the gap to this share of what it was."""
_LARGEST_COPY = 30
"""A shared curve with more parts gets a variable of its own. The others are written out, to show their shape."""
_DEEPEST = 40
_SETTINGS = {
    "misc/catchctrlc": False,
    "limits/gap": 1e-6,
    "constraints/nonlinear/linearizeheursol": "i",
    # With tighter tolerances than these, its LP solver prints warnings that nothing can switch off.
    "constraints/nonlinear/tightenlpfeastol": False,
    "propagating/obbt/dualfeastol": 1e-7,
}


class Solved(NamedTuple):
    points: list[Floats]
    """The best first."""
    bound: float
    """On the objective. It is infinite if there is no feasible point."""
    precision: float = 0.0
    """Of the bound."""


class Scip:
    def __init__(self, program: Program, genes: int, known: Floats | None, typical: float) -> None:
        """`known` is a feasible candidate, and `typical` the size of the objective near its optimum."""
        import pyscipopt  # a tenth of a second, which most runs need not pay

        self._library, self._program = pyscipopt, program
        self._model = model = pyscipopt.Model()
        model.hideOutput()
        model.setParams(_SETTINGS)
        # SCIP's tolerances are absolute below 1.
        self._scale = float(np.clip(10 / max(typical, 1e-300), 1.0, 1e4))
        self._columns: list[Any] = []
        self._add_columns()
        self._genes = self._columns[:genes]
        objective = {j: weight * self._scale for j, weight in enumerate(program.objective.tolist()) if weight}
        self._set_objective(objective)
        for terms, low, high, _ in (*program.rows, *budget_rows(program.space)):
            sides = (x if math.isfinite(x) else None for x in (low, high))
            model.addCons(pyscipopt.scip.ExprCons(self._sum((terms, 0.0)), *sides))
        if known is not None:
            start = model.createPartialSol()
            for variable, value in zip(self._genes, known.tolist()):
                model.setSolVal(start, variable, value)
            model.addSol(start)

    def _variable(self, column: int) -> Any:
        space = self._program.space
        low, high = (float(x) if abs(x) < 1e19 else None for x in (space.low[column], space.high[column]))
        kind = "C" if space.real[column] else "B" if (low, high) == (0, 1) else "I"
        return self._model.addVar(vtype=kind, lb=low, ub=high)

    def _add_columns(self) -> None:
        program, library = self._program, self._library
        forms = [
            *(terms for x in program.curves.values() for terms, _ in x.operands),
            *(row[0] for row in program.rows),
        ]
        readers, sizes, depths = Counter(j for terms in forms for j in terms), Counter[int](), Counter[int]()
        functions: dict[Op, Callable[..., Any]] = {
            **{Op.MULTIPLY: operator.mul, Op.DIVIDE: operator.truediv, Op.SQRT: library.sqrt},
            **{Op.EXP: library.exp, Op.LN: library.log, Op.SIN: library.sin, Op.COS: library.cos},
        }
        for column in range(program.space.size):
            if column not in program.curves:
                self._columns.append(self._variable(column))
                continue
            op, forms_read = program.curves[column]
            operands = [library.scip.buildGenExprObj(self._sum(form)) for form in forms_read]
            value = operands[0] ** forms_read[1][1] if op is Op.POWER else functions[op](*operands)
            read = [j for terms, _ in forms_read for j in terms]
            sizes[column], depths[column] = 1 + sum(sizes[j] for j in read), 1 + max(depths[j] for j in read)
            if (readers[column] > 1 and sizes[column] > _LARGEST_COPY) or depths[column] > _DEEPEST:
                variable, sizes[column], depths[column] = self._variable(column), 0, 0
                self._model.addCons(value - variable == 0)
                value = variable
            self._columns.append(value)

    def _sum(self, form: Form) -> Any:
        scip, columns = self._library.scip, self._columns
        plain = self._library.quicksum(
            columns[j] * w for j, w in form[0].items() if isinstance(columns[j], scip.Variable)
        )
        curved = [columns[j] * weight for j, weight in form[0].items() if not isinstance(columns[j], scip.Variable)]
        parts = [*curved, plain + form[1]] if plain.terms or form[1] or not curved else curved
        while len(parts) > 1:  # in pairs, because each addition copies its operands
            parts = [*map(operator.add, parts[::2], parts[1::2]), *parts[len(parts) // 2 * 2 :]]
        return parts[0]

    def _set_objective(self, terms: dict[int, float]) -> None:
        curved = {j: weight for j, weight in terms.items() if j in self._program.curves}
        objective = self._sum(({j: weight for j, weight in terms.items() if j not in curved}, 0.0))
        if curved:
            top = self._model.addVar(lb=None)
            self._model.addCons(self._sum((curved, 0.0)) - top <= 0)
            objective += top
        self._model.setObjective(objective)

    def solve(self, seconds_left: Callable[[], float], is_brief: bool) -> Solved:
        """It is stopped by counting nodes, so that only the time limit can change its result."""
        model, nodes, gap, best = (
            self._model,
            int(np.clip(_FIRST_WORK / self._program.space.size, *_FIRST_NODES)),
            math.inf,
            math.inf,
        )
        stalls_left = 1 + (not self._program.space.real.all())
        while stalls_left and nodes < (_MOST_BRIEF_NODES if is_brief else _MOST_NODES) and seconds_left() > 0:
            model.setParams(
                {"limits/totalnodes": nodes, "limits/time": min(1e9, model.getSolvingTime() + seconds_left())}
            )
            try:
                model.optimizeNogil()
            except Exception:  # this is all that PySCIPOpt raises for numerical trouble, after which no bound holds
                return self._solved(-math.inf)
            if model.getStatus() != "totalnodelimit":
                break
            found, bound = model.getPrimalbound(), model.getDualbound()
            has_progress = (
                model.getNSols() == 0 or found < best - 1e-4 * abs(found) or found - bound < _PROGRESS * min(gap, 1e19)
            )
            # With reals alone, the other members find the answer, and SCIP is there for a proof that is within reach.
            if self._program.space.real.all() and best < 1e19 and found - bound > abs(found):
                break
            nodes, gap, best, stalls_left = nodes * _GROWTH, found - bound, found, stalls_left - (not has_progress)
        if model.getStatus() in ("unknown", "unbounded", "inforunbd"):
            return self._solved(-math.inf)
        bound = model.getDualbound()
        return self._solved(bound if abs(bound) < 1e19 else math.copysign(math.inf, bound))

    def _solved(self, bound: float) -> Solved:
        found = self._model.getSols()[:3] if self._model.getStage() > 1 else []
        points = [np.array([self._model.getSolVal(x, gene) for gene in self._genes]) for x in found]
        return Solved(points, bound / self._scale, 1e-6 / self._scale)

    def interrupt(self) -> None:
        """From another thread."""
        with suppress(Exception):  # it refuses between stages
            self._model.interruptSolve()
