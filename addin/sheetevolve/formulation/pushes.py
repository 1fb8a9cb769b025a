"""Which way the goal and the constraints push each defined variable.

A definition need only be enforced from the side that it is pushed towards. So a MAX that is minimised needs no
switch (Williams, Model Building in Mathematical Programming).
"""

import math
from typing import NamedTuple

from sheetevolve.formulation.constraints import Implication
from sheetevolve.formulation.definitions import FALLS, RISES, Balance, Choice, Curve, Product
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import CANCELS, Linear


class Pushes(NamedTuple):
    down: set[int]
    """The variables that a solver would gain by making smaller than they truly are."""
    up: set[int]

    def add(self, linear: Linear, is_down: bool, is_up: bool) -> None:
        for j, weight in linear.terms.items():
            if is_down:
                (self.down if weight > 0 else self.up).add(j)
            if is_up:
                (self.up if weight > 0 else self.down).add(j)


def pushes_of(formulation: Formulation) -> Pushes:
    pushes = Pushes(set(), set())
    pushes.add(net_goal(formulation), is_down=True, is_up=False)
    for row in formulation.constraints:
        pushes.add(row.expression, row.high < math.inf, row.low > -math.inf)
        if isinstance(row, Implication):
            pushes.add(row.flag, is_down=True, is_up=False)
    passed_on = set()
    for j, definition in reversed(formulation.definitions.items()):
        is_down, is_up = j in pushes.down, j in pushes.up
        if not (is_down or is_up) or (key := (id(definition.operands), is_down, is_up, type(definition))) in passed_on:
            continue
        if isinstance(definition, Choice | Product | Curve):
            spans = formulation.variables.spans(definition)
        else:  # its directions do not depend on its operands' signs
            spans = [(-math.inf, math.inf)] * len(definition.operands)
            passed_on.add(key)
        for operand, direction in zip(definition.operands, definition.directions(spans)):
            if direction == RISES:
                pushes.add(operand, is_down, is_up)
            elif direction == FALLS:
                pushes.add(operand, is_up, is_down)
            else:
                pushes.add(operand, is_down=True, is_up=True)
    return pushes


def net_goal(formulation: Formulation) -> Linear:
    """With its balances written out, so that a cost in one subtotal and an income in another are judged together."""
    weights = dict(formulation.goal.terms)
    for j, definition in reversed(formulation.definitions.items()):
        if type(definition) is Balance and (factor := weights.pop(j, 0.0)):
            for k, weight in definition.operands[0].terms.items():
                net = weights.get(k, 0.0) + factor * weight
                weights[k] = 0.0 if abs(net) <= CANCELS * abs(factor * weight) else net
    return Linear({j: weight for j, weight in weights.items() if weight})
