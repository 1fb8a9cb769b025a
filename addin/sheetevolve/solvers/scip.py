"""Formulations with curves go to SCIP, whose spatial branch and bound gives a bound on the best possible goal."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Balance, Curve, Definition, Product
from sheetevolve.formulation.formulation import NO_NODE, Caveat, Domain, Formulation
from sheetevolve.formulation.linear import Linear, variable
from sheetevolve.formulation.tightening import tightened, unbounded_gene
from sheetevolve.graph.primitives import Op
from sheetevolve.solvers.exact import ExactSolver, Progress, Request, Solution, Status

_FIRST_WORK, _FIRST_NODES = 20_000, (10, 200)
"""Nodes times variables before the first look at its progress; and their least and most."""
_LARGEST_COPY = 30
"""A shared curve with more parts gets a variable of its own. The others are written out, to show their shape."""
_DEEPEST = 40
_INFINITE = 1e19
"""SCIP takes 1e20 for infinite, and so ignores every candidate at which a curve passes that."""
_LEAST_LOGARITHM = 1e-9
"""It also keeps the argument of a logarithm above this."""
_TRUSTED_NUMBERS = 1e-7, 1e9
"""Its tolerances are absolute, so it proves nothing of a formulation with a weight or a limit outside these."""
_PRECISION = 1e-6
_MOST_POINTS = 3
_SETTINGS = {
    "misc/catchctrlc": False,
    "limits/gap": _PRECISION,
    "constraints/nonlinear/linearizeheursol": "i",
    # With tighter tolerances than these, its LP solver prints warnings that nothing can switch off.
    "constraints/nonlinear/tightenlpfeastol": False,
    "propagating/obbt/dualfeastol": 1e-7,
}
_UNBOUNDED = "has a curve that can grow without limit. Give {} a lower and an upper bound"
_TOO_LARGE = "has a curve that can pass 1E+19, where the global solver is blind. Narrow the bounds behind it"
_NEAR_ZERO = "can take the logarithm or a power of a number below 1E-9, where the global solver is blind. Keep it above"
_NEGATIVE_ROOT = "can take a root of a negative number, which the global solver cannot. Keep the number at 0 or above"
_EXTREME = (
    "rests on numbers below 1E-7 or above 1E+9, which the global solver cannot be trusted with. Change their units"
)


def caveats(formulation: Formulation, cutoff: float) -> list[Caveat]:
    within_reach = [Row(formulation.goal, high=cutoff + _PRECISION * abs(cutoff))] if cutoff < math.inf else []
    narrowed = tightened(formulation, within_reach)
    found: dict[str, Caveat] = {}
    for j, definition in narrowed.definitions.items():
        if (reason := _blind_spot(narrowed, j, definition)) and reason not in found:
            gene = unbounded_gene(narrowed, variable(j)) if reason == _TOO_LARGE else None
            found[reason] = Caveat(narrowed.variables.origins[j], reason if gene is None else _UNBOUNDED, gene or 0)
    origins = formulation.variables.origins
    linears = [(origins[j], x) for j, definition in formulation.definitions.items() for x in definition.operands]
    linears += [(origins[max(row.expression.terms, default=0)], row.expression) for row in formulation.constraints]
    for origin, linear in (*linears, (NO_NODE, formulation.goal.varying)):
        weights = [*map(abs, linear.terms.values())] or [1.0]
        if min(weights) < _TRUSTED_NUMBERS[0] or max(*weights, abs(linear.constant)) > _TRUSTED_NUMBERS[1]:
            found.setdefault(_EXTREME, Caveat(origin, _EXTREME))
    return [*found.values()]


def _blind_spot(formulation: Formulation, j: int, definition: Definition) -> str:
    variables = formulation.variables
    if isinstance(definition, Balance):
        return ""
    if max(-variables.low[j], variables.high[j]) >= _INFINITE:
        return _TOO_LARGE
    if not isinstance(definition, Curve):
        return ""
    spans = variables.spans(definition)
    (low, high), op = spans[0], definition.op
    if op is Op.TANH and 2 * high >= math.log(_INFINITE):
        return _TOO_LARGE
    if (op is Op.LN or (op is Op.POWER and definition.exponent is None)) and low < _LEAST_LOGARITHM:
        return _NEAR_ZERO
    return _NEGATIVE_ROOT if definition.takes_negative_roots(spans) else ""


def solve(formulation: Formulation, request: Request) -> Solution:
    import pyscipopt  # a tenth of a second, which most runs need not pay

    model = pyscipopt.Model()
    model.hideOutput()
    model.setParams(_SETTINGS)
    scale = float(np.clip(10 / max(request.typical, 1e-300), 1.0, 1e4))  # its tolerances are absolute below 1
    writer = _Writer(pyscipopt, model, formulation)
    for _ in writer.write(formulation.goal.varying * scale):
        if request.seconds_left() <= 0:
            return Solution(Status.STOPPED)
    if request.known is not None:
        start = model.createPartialSol()
        for gene, value in zip(writer.genes, request.known.tolist()):
            model.setSolVal(start, gene, value)
        model.addSol(start)
    request.interrupts.append(lambda: _interrupt(model))
    failure = _branch(model, formulation, request)
    found = model.getSols()[:_MOST_POINTS] if model.getStage() > pyscipopt.SCIP_STAGE.PROBLEM else []
    points = [np.array([model.getSolVal(x, gene) for gene in writer.genes]) for x in found]
    if failure or model.getStatus() in ("unknown", "unbounded", "inforunbd"):
        return Solution(Status.STOPPED, points, failure=failure)
    status = {"optimal": Status.OPTIMAL, "gaplimit": Status.OPTIMAL, "infeasible": Status.INFEASIBLE}
    bound = _number(model.getDualbound()) / scale + formulation.goal.constant
    return Solution(status.get(model.getStatus(), Status.STOPPED), points, bound, _PRECISION / scale)


def _number(x: float) -> float:
    return x if abs(x) < _INFINITE else math.copysign(math.inf, x)


def _interrupt(model: Any) -> None:
    # Between two of its stages SCIP refuses to be interrupted, and PySCIPOpt raises a plain Exception for that.
    # Nothing is lost, because `Exact.stop` keeps asking until the solver has ended or its wait is over.
    with suppress(Exception):
        model.interruptSolve()


def _branch(model: Any, formulation: Formulation, request: Request) -> str:
    """Gives SCIP's message if it breaks down."""
    has_wholes = bool(formulation.is_integer.any())
    size = formulation.genes + len(formulation.definitions)
    first_nodes = min(request.first_nodes, float(np.clip(_FIRST_WORK / size, *_FIRST_NODES)))
    progress, has_looked = Progress(first_nodes, request.most_nodes, stalls=3 if has_wholes else 1), False
    while (seconds := request.seconds_left()) > 0:
        model.setParams(
            {"limits/totalnodes": int(progress.next_look), "limits/time": min(1e9, model.getSolvingTime() + seconds)}
        )
        try:
            model.optimizeNogil()
        except Exception as error:  # this is all that PySCIPOpt raises for numerical trouble
            return str(error)
        if model.getStatus() != "totalnodelimit":
            break
        best, bound = _number(model.getPrimalbound()), _number(model.getDualbound())
        # With reals alone, the other methods find the answer, and SCIP is there for a proof that is within reach.
        is_out_of_reach = has_looked and not has_wholes and math.inf > best > bound + abs(best)
        if is_out_of_reach or not progress.goes_on(best, bound):
            break
        has_looked = best < math.inf
    return ""


class _Writer:
    def __init__(self, library: Any, model: Any, formulation: Formulation) -> None:
        self._library, self._model, self._formulation = library, model, formulation
        self._values: dict[int, Any] = {}
        self.genes = [*map(self._value, range(formulation.genes))]

    def write(self, goal: Linear) -> Iterator[None]:
        """It yields between its steps, so that a large model can be given up."""
        formulation, model = self._formulation, self._model
        linears = [x for definition in formulation.definitions.values() for x in definition.operands]
        linears += [row.expression for row in formulation.constraints]
        readers, sizes, depths = Counter(j for linear in linears for j in linear.terms), Counter[int](), Counter[int]()
        for j, definition in formulation.definitions.items():
            value, read = self._of(definition), [k for operand in definition.operands for k in operand.terms]
            sizes[j], depths[j] = 1 + sum(sizes[k] for k in read), 1 + max((depths[k] for k in read), default=0)
            if isinstance(definition, Balance) or (readers[j] > 1 and sizes[j] > _LARGEST_COPY) or depths[j] > _DEEPEST:
                sizes[j] = depths[j] = 0
                model.addCons(value - self._value(j) == 0)
            else:
                self._values[j] = value
            yield
        for row in formulation.constraints:
            sides = (x - row.expression.constant if math.isfinite(x) else None for x in (row.low, row.high))
            model.addCons(self._library.scip.ExprCons(self._sum(row.expression.varying), *sides))
            yield
        curved = Linear({j: weight for j, weight in goal.terms.items() if not self._is_variable(j)})
        objective = self._sum(goal - curved)
        if curved.terms:
            top = model.addVar(lb=None)
            model.addCons(self._sum(curved) - top <= 0)
            objective += top
        model.setObjective(objective)

    def _value(self, j: int) -> Any:
        if j not in self._values:
            variables = self._formulation.variables
            low, high = (x if abs(x) < _INFINITE else None for x in (variables.low[j], variables.high[j]))
            kind = "C" if variables.domains[j] != Domain.INTEGER else "B" if (low, high) == (0, 1) else "I"
            self._values[j] = self._model.addVar(vtype=kind, lb=low, ub=high)
        return self._values[j]

    def _is_variable(self, j: int) -> bool:
        return isinstance(self._value(j), self._library.scip.Variable)

    def _sum(self, linear: Linear) -> Any:
        plain = self._library.quicksum(self._value(j) * w for j, w in linear.terms.items() if self._is_variable(j))
        curved = [self._value(j) * weight for j, weight in linear.terms.items() if not self._is_variable(j)]
        parts = [*curved, plain + linear.constant] if plain.terms or linear.constant or not curved else curved
        while len(parts) > 1:  # in pairs, because each addition copies its operands
            parts = [*map(operator.add, parts[::2], parts[1::2]), *parts[len(parts) // 2 * 2 :]]
        return parts[0]

    def _of(self, definition: Definition) -> Any:
        if isinstance(definition, Balance):
            return self._sum(definition.operands[0])
        library = self._library
        operands = [library.scip.buildGenExprObj(self._sum(operand)) for operand in definition.operands]
        if not isinstance(definition, Curve):
            return (
                operands[0] ** 2
                if isinstance(definition, Product) and definition.is_square
                else operator.mul(*operands)
            )
        if definition.exponent is not None:
            return operands[0] ** definition.exponent
        functions: dict[Op, Callable[..., Any]] = {
            Op.DIVIDE: operator.truediv,
            Op.POWER: lambda base, exponent: library.exp(exponent * library.log(base)),
            Op.SQRT: library.sqrt,
            Op.EXP: library.exp,
            Op.LN: library.log,
            Op.SIN: library.sin,
            Op.COS: library.cos,
            Op.TAN: lambda x: library.sin(x) / library.cos(x),
            Op.TANH: lambda x: 1 - 2 / (library.exp(2 * x) + 1),
        }
        return functions[definition.op](*operands)


SOLVER = ExactSolver(
    "scip", "SCIP, a global solver for curved models", 1, frozenset({Row, Balance, Product, Curve}), solve, caveats
)
