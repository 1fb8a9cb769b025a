"""Shadow prices: how much the fitness rises if a constraint's limit rises by 1."""

from sheetevolve.formulation.space import Floats
from sheetevolve.model.definition import Sense
from sheetevolve.search.protocol import Conclusion
from sheetevolve.solvers.differences import multipliers_at
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.model_cells import Rule


def sign_of_prices(compiled: Compiled) -> float:
    """From the cost to the fitness; 0 for a model whose limits have no one price."""
    model = compiled.problem.model
    if len(model.goals) != 1 or model.goals[0].sense is Sense.TARGET or not compiled.problem.space.real.all():
        return 0.0
    return -1.0 if model.goals[0].sense is Sense.MAXIMIZE else 1.0


def loosening(rule: Rule) -> float:
    """By how much more its excess may be, if its limit rises by 1."""
    return -1.0 if rule.constraint.relation == ">=" else 1.0


def shadow_prices(compiled: Compiled, conclusion: Conclusion, winner: Floats | None) -> dict[Rule, float]:
    knowledge, space, sign = compiled.knowledge, compiled.problem.space, sign_of_prices(compiled)
    rules, prices, open_rules = compiled.problem.cells.rules, conclusion.prices, compiled.problem.layout.open_rules
    is_curved = sign and knowledge.is_smooth and not knowledge.is_linear
    if is_curved and open_rules and all(rule.hard for rule in open_rules):
        found = multipliers_at(space, compiled.details, space.start if winner is None else winner)
        prices = dict(zip(compiled.details.rules.tolist(), (-found.values).tolist())) if found.are_sure else None
    return {rules[i]: sign * loosening(rules[i]) * price + 0.0 for i, price in (prices or {}).items() if sign}
