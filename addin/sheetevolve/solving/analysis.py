"""What the graph shows of a model, in the terms of the search."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from sheetevolve.formulation.space import Space
from sheetevolve.graph.flat import Flat, flatten
from sheetevolve.graph.linear import Affine, linear_forms
from sheetevolve.graph.nodes import ZERO, Node
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.squares import residuals_of
from sheetevolve.graph.structure import is_smooth, without_needless_tests
from sheetevolve.model.definition import Sense
from sheetevolve.search.protocol import Program, Row
from sheetevolve.solving.model_cells import Rule
from sheetevolve.solving.scoring import Comparison, Scoring, comparisons


class Analysis:
    def __init__(self, scoring: Scoring, rules: Sequence[Rule], space: Space) -> None:
        self._scoring, self._space = scoring, space
        fitness = scoring.fitness or [ZERO]
        every = comparisons(rules, scoring.readings)
        self._outputs = without_needless_tests([*fitness, *(x.left - x.right for x in every)])
        columns = map(Comparison.output, every, self._outputs[len(fitness) :])
        flat = flatten([*self._outputs[: len(fitness)], *columns])
        self.genes_read = flat.numbers[flat.ops == Op.INPUT].astype(int)
        self.counted = _tested_against_zero(flat, space)
        forms, self.definitions = linear_forms(flat, space.size)
        """Of the extra variables that stand for running balances. They are numbered after the genes."""
        self._fitness = forms[0] if len(fitness) == 1 else None
        self.linear = all(forms)
        self.smooth = self.linear or is_smooth(self._outputs, (~space.real).tolist())
        """In the real genes, while the whole ones are held."""
        self.linear_rules = {
            rule: _row(form, rule.constraint.relation, rule.constraint.tolerance, price)
            for rule, form, price in zip(rules, forms[len(fitness) :], chain(*map(scoring.prices_of, every)))
            if form
        }
        self.residuals: list[Node] = []
        self.squares = False
        goals = scoring.model.goals
        if len(goals) == 1 and not self.linear:
            found = residuals_of(self._outputs[0]) if goals[0].sense is not Sense.MAXIMIZE else None
            if found and not goals[0].target:
                self.residuals, self.squares = found
            elif goals[0].sense is Sense.TARGET:
                self.residuals = [fitness[0] - goals[0].target]

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        """The linear rules that need no extra variable."""
        size = self._space.size
        return tuple(row for row in self.linear_rules.values() if not self.definitions or max(row[0], default=0) < size)

    @property
    def defining_rows(self) -> list[Row]:
        forms = enumerate(self.definitions, self._space.size)
        return [
            _row(Affine(terms | {column: -1.0}, constant), "=", 0.0, math.inf) for column, (terms, constant) in forms
        ]

    @cached_property
    def program(self) -> Program | None:
        """The model itself, if it is linear. Its first rows are the rules, in their order."""
        if not (self.linear and (form := self._fitness)):
            return None
        space, goals = self._space.with_free_columns(len(self.definitions)), self._scoring.model.goals
        rows, objective = [*self.linear_rules.values(), *self.defining_rows], np.zeros(space.size)
        sense = goals[0].sense if goals else Sense.MINIMIZE
        if sense is Sense.TARGET:
            rows.append(_row(form._replace(constant=form.constant - goals[0].target), "=", 0.0, 1.0))
        else:
            objective[list(form.terms)] = np.multiply(list(form.terms.values()), -1 if sense is Sense.MAXIMIZE else 1)
        return Program(space, objective, 0.0, tuple(rows), complete=True)

    @property
    def smooth_throughout(self) -> bool:
        """Whether the formulas have no kink or jump in any adjustable cell, whole or not."""
        return is_smooth(self._outputs, [False] * self._space.size)


def _tested_against_zero(flat: Flat, space: Space) -> tuple[int, ...]:
    """A test against a tiny amount, as in ">0.0001", means the same."""
    sides = flat.operands[np.isin(flat.ops, (Op.LESS, Op.BELOW, Op.EQUAL, Op.SAME)), :2]
    sides = np.vstack((sides, sides[:, ::-1]))
    genes, limits = flat.numbers[sides[(flat.ops[sides] == (Op.INPUT, Op.CONSTANT)).all(axis=1)]].T
    genes = genes.astype(int)
    is_tiny = (limits >= 0) & (limits <= 0.01 * np.minimum(space.high[genes], 1.0))
    return tuple(np.unique(genes[is_tiny & space.real[genes] & (space.low[genes] == 0)]).tolist())


def _row(form: Affine, relation: str, tolerance: float, price: float) -> Row:
    low = -math.inf if relation == "<=" else -form.constant - tolerance
    return form.terms, low, math.inf if relation == ">=" else -form.constant + tolerance, price
