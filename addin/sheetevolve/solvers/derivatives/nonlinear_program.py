"""A formulation as the functions that Ipopt calls, in units that are parameters, so that each solve can choose them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import casadi
import numpy as np

from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Definition
from sheetevolve.formulation.linear import variable
from sheetevolve.formulation.space import Floats
from sheetevolve.solvers.derivatives.curves import Derivatives, Lifted


class Callback(casadi.Callback):
    """A Python function from CasADi's inputs to the entries of one matrix."""

    def __init__(self, inputs: Sequence[Any], output: Any, function: Callable[[Floats], Sequence[float]]) -> None:
        super().__init__()
        self._inputs, self._output, self._function = inputs, output, function
        self.construct("callback", {})

    def get_n_in(self) -> int:
        return len(self._inputs)

    def get_sparsity_in(self, i: int) -> Any:
        return self._inputs[i]

    def get_sparsity_out(self, _: int) -> Any:
        return self._output

    def has_eval_buffer(self) -> bool:
        return True

    def eval_buffer(self, arguments: Sequence[Any], results: Sequence[Any]) -> int:
        np.frombuffer(results[0])[:] = self._function(np.frombuffer(arguments[0]))
        return 0


class NonlinearProgram:
    """Its rows are the constraints, the operands of the steps, and then the equations of the lifted variables."""

    def __init__(self, lifted: Lifted, rows: Sequence[Row]) -> None:
        self._outside = [*lifted.outside.values()]
        expressions = [lifted.formulation.goal, *(row.expression for row in rows)]
        expressions += [step.operands[0] for step in lifted.steps.values()]
        expressions += [linear - variable(j) for j, linear in lifted.sums.items()]
        expressions += [-variable(j) for j in lifted.outside]
        self.count = len(expressions)
        self.derivatives = Derivatives(lifted, [*expressions, *(x for item in self._outside for x in item.operands)])
        self.has_hessian = not self._outside
        z = casadi.MX.sym("z", len(self.derivatives.numbers))
        values, jacobian = self.derivatives.values(z), self.derivatives.jacobian(z)
        if self._outside:
            values, jacobian = self._with_outside(values, jacobian)
        self._values, self._jacobian = (
            casadi.Function("values", [z], [values]),
            casadi.Function("jacobian", [z], [jacobian]),
        )
        rows_, columns = jacobian.sparsity().get_triplet()
        self.entry_rows, self.entry_columns = np.array(rows_, np.int64), np.array(columns, np.int64)
        """Of the Jacobian, whose row 0 is the goal."""

    def _with_outside(self, values: Any, jacobian: Any) -> tuple[Any, Any]:
        """Adds each function that CasADi lacks to its equation, by the chain rule through its operands."""
        count, ends = self.count, np.cumsum([len(item.operands) for item in self._outside])

        def each(operands: Floats) -> Iterator[tuple[Definition, list[float]]]:
            return zip(self._outside, (part.tolist() for part in np.split(operands, ends[:-1])))

        def slopes(operands: Floats) -> list[float]:
            found = [(item.slopes(own), len(own)) for item, own in each(operands)]
            return [by_place.get(place, 0.0) for by_place, length in found for place in range(length)]

        first, inputs = count - len(self._outside), [casadi.Sparsity.dense(int(ends[-1]))]
        owners = first + ends.searchsorted(np.arange(ends[-1]), side="right")
        self._callbacks = (  # CasADi does not keep them alive
            Callback(
                inputs,
                casadi.Sparsity.triplet(count, 1, [*range(first, count)], [0] * len(ends)),
                lambda operands: [item.value(own) for item, own in each(operands)],
            ),
            Callback(
                inputs, casadi.Sparsity.triplet(count, int(ends[-1]), owners.tolist(), [*range(ends[-1])]), slopes
            ),
        )
        own_values, own_slopes = (callback(values[count:]) for callback in self._callbacks)
        return values[:count] + own_values, jacobian[:count, :] + casadi.mtimes(own_slopes, jacobian[count:, :])

    def values(self, z: Floats) -> Floats:
        return np.asarray(self._values(z).full().ravel())

    def slopes(self, z: Floats) -> Floats:
        """The Jacobian's entries."""
        return np.array(self._jacobian(z).nonzeros())

    def solver(self, options: dict[str, Any]) -> Any:
        """Its parameters are each variable's unit, and then the factor of the goal and of each row."""
        size = len(self.derivatives.numbers)
        x, p = casadi.MX.sym("x", size), casadi.MX.sym("p", size + self.count)
        units, factors = casadi.diag(p[:size]), p[size:]
        z = p[:size] * x
        values = self._values(z) * factors
        jacobian = casadi.mtimes([casadi.diag(factors), self._jacobian(z), units])
        functions = {
            "grad_f": casadi.Function("grad_f", [x, p], [values[0], casadi.densify(jacobian[0, :].T)]),
            "jac_g": casadi.Function("jac_g", [x, p], [values[1:, 0], jacobian[1:, :]]),
        }
        if self.has_hessian:
            of_goal, of_rows = casadi.MX.sym("of_goal"), casadi.MX.sym("of_rows", self.count - 1)
            hessian = self.derivatives.hessian(z, casadi.vertcat(of_goal, of_rows) * factors)
            functions["hess_lag"] = casadi.Function("hess_lag", [x, p, of_goal, of_rows], [units @ hessian @ units])
        else:
            options = options | {"ipopt.hessian_approximation": "limited-memory"}
        problem: dict[str, Any] = {"x": x, "p": p, "f": values[0], "g": values[1:, 0]}
        return casadi.nlpsol("ipopt", "ipopt", problem, options | functions)


def watcher(program: NonlinearProgram, should_stop: Callable[[], bool]) -> Callback:
    """Ipopt calls it after each iteration."""
    variables, rows = len(program.derivatives.numbers), program.count - 1
    sizes = {"x": variables, "f": 1, "g": rows, "lam_x": variables, "lam_g": rows, "lam_p": variables + rows + 1}
    inputs = [casadi.Sparsity.dense(sizes[name]) for name in casadi.nlpsol_out()]
    return Callback(inputs, casadi.Sparsity.dense(1), lambda _: [should_stop()])
