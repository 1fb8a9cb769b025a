"""What in a formulation keeps every exact solver from a proof, and how the sheet could say it instead."""

from sheetevolve.formulation.definitions import Choice, Curve, Lookup, Special, Unknown
from sheetevolve.formulation.formulation import Caveat, Formulation
from sheetevolve.graph.primitives import Op

_BY_TABLE = (
    "uses a function that no exact solver knows. "
    "Write it with + - * / ^, EXP, LN or SQRT, or look its values up in a table"
)
_IN_A_LIST = "looks a value up in a list that changes, or is not in order. Use a fixed list in rising order"
_BY_FLAGS = "sums or counts over a range or a key that changes. Use SUMPRODUCT over the whole range, with a test"
_REASONS = {
    Op.IRR: "uses IRR, which no exact solver knows. For a least return, require NPV(rate,flows)>=0 instead",
    Op.NTH: "ranks cells that come and go, or by a rank that changes. Rank all the cells, with a fixed rank",
    Op.SELECT: "takes the MIN or MAX of cells that come and go. Give those that do not count a harmless number",
    Op.FAILED: "catches an error that no solver can foresee. Test for its cause with IF instead",
    **dict.fromkeys((Op.FIND, Op.BISECT, Op.COUNT_BELOW), _IN_A_LIST),
    **dict.fromkeys((Op.SPAN_SUM, Op.SPAN_MAX, Op.SPAN_FIRST), _BY_FLAGS),
    **dict.fromkeys((Op.NEW_TALLY, Op.TALLY_ADD, Op.TALLY_MAX, Op.TALLY_READ), _BY_FLAGS),
}
_GUARDED = (
    "has a division, a root or a logarithm that is an error in some cases, which an IF or IFERROR steps around. "
    "Bound the adjustable cells so that it is never an error"
)


def obstacles_in(formulation: Formulation) -> list[Caveat]:
    origins, found = formulation.variables.origins, list[Caveat]()
    for j, definition in formulation.definitions.items():
        if isinstance(definition, Special | Unknown):
            found.append(Caveat(origins[j], _REASONS.get(definition.op, _BY_TABLE)))
    if Curve in formulation.kinds and not formulation.kinds.isdisjoint({Choice, Lookup}):
        found += [Caveat(origins[j], _GUARDED) for j in _guarded_curves(formulation)]
    return [*found, *formulation.caveats]


def _guarded_curves(formulation: Formulation) -> list[int]:
    """A solver demands that a curve is defined even in a branch that is not taken, and so loses candidates."""
    always = {*formulation.goal.terms}.union(*(row.expression.terms for row in formulation.constraints))
    guarded = []
    for j, definition in reversed(formulation.definitions.items()):
        if j in always:
            operands = definition.operands[:1] if isinstance(definition, Choice | Lookup) else definition.operands
            always.update(*(operand.terms for operand in operands))
        elif isinstance(definition, Curve) and definition.may_fail(formulation.variables.spans(definition)):
            guarded.append(j)
    return guarded[::-1]
