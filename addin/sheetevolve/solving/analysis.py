"""What the graph shows of a model, in the terms of the search."""

import math
from collections.abc import Sequence

import numpy as np

from sheetevolve.graph.nodes import ZERO, Node
from sheetevolve.graph.structure import Affine, Shape
from sheetevolve.model.definition import Sense
from sheetevolve.search.protocol import Row
from sheetevolve.search.space import Floats
from sheetevolve.solving.model_cells import Rule
from sheetevolve.solving.scoring import Scoring


class Analysis:
    def __init__(self, scoring: Scoring, rules: Sequence[Rule], whole: Sequence[bool]) -> None:
        goals, nodes = scoring.model.goals, scoring.nodes
        fitness = scoring.fitness or [ZERO]
        shape = Shape([*fitness, *(nodes[rule.left] - nodes[rule.right] for rule in rules)])
        forms = shape.affine()
        self.linear = all(forms)
        self.smooth = self.linear or shape.smooth(whole)
        """In the real genes, while the whole ones are held."""
        self._shape, self._genes = shape, len(whole)
        self.rows: list[Row] = []
        self.row_of: dict[Rule, int] = {}
        for rule, form in zip(rules, forms[len(fitness) :]):
            if form:
                self.row_of[rule] = len(self.rows)
                self.rows.append(_row(form, rule.constraint.relation, rule.constraint.tolerance, scoring.price(rule)))
        self.objective: Floats | None = None
        self.residuals: list[Node] = []
        self.squares = False
        sense = goals[0].sense if goals else Sense.MINIMIZE
        if len(fitness) > 1:
            return
        if self.linear and (form := forms[0]):
            self.objective = np.zeros(len(whole))
            if sense is Sense.TARGET:
                self.rows.append(_row(form._replace(constant=form.constant - goals[0].target), "=", 0.0, 1.0))
            else:
                self.objective[list(form.terms)] = np.multiply(
                    list(form.terms.values()), -1 if sense is Sense.MAXIMIZE else 1
                )
        elif sense is not Sense.MAXIMIZE and (found := shape.squares(0)) and not (goals and goals[0].target):
            self.residuals, self.squares = found
        elif sense is Sense.TARGET:
            self.residuals = [fitness[0] - goals[0].target]

    @property
    def smooth_throughout(self) -> bool:
        """Whether the formulas have no kink or jump in any adjustable cell, whole or not."""
        return self._shape.smooth([False] * self._genes)


def _row(form: Affine, relation: str, tolerance: float, price: float) -> Row:
    low = -math.inf if relation == "<=" else -form.constant - tolerance
    return form.terms, low, math.inf if relation == ">=" else -form.constant + tolerance, price
