"""Finance.

The annuity functions all solve pv (1+r)^n + pmt (1 + r type) ((1+r)^n - 1) / r + fv = 0.
"""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import chain

from sheetevolve.errors import CellError
from sheetevolve.formula.syntax import Expression, Reference
from sheetevolve.graph.nodes import (
    ABSENT,
    ONE,
    ZERO,
    Items,
    Node,
    after,
    error,
    failed,
    floor,
    greatest,
    least,
    list_operation,
    node,
    require,
    total,
    where,
)
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.special import ln, special
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.functions.statistics import how_many
from sheetevolve.lowering.operands import Array
from sheetevolve.lowering.registry import Item, Numbers, Strict, as_item, doubting, function, numbers_among
from sheetevolve.lowering.running import accumulated, growing_columns
from sheetevolve.lowering.scalar import NUMBER, Scalar, to_number

_TEN_PERCENT, _DOUBLE = node(0.1), node(2)
_NEWTON_STEPS = 40


def _growth(rate: Node, periods: Node) -> Node:
    return (1 + rate) ** periods


def _annuity(rate: Node, periods: Node, in_advance: Node) -> Node:
    """What a payment of 1 each period has grown to at the end."""
    gain = where(abs(rate) < 0.01, special("expm1", periods * special("log1p", rate)), _growth(rate, periods) - 1)
    return where(rate, where(in_advance, 1 + rate, 1) * gain / rate, periods)


@function("FV")
def future_value(rate: Node, periods: Node, payment: Node, present: Node = ZERO, in_advance: Node = ZERO) -> Node:
    return -(present * _growth(rate, periods) + payment * _annuity(rate, periods, in_advance))


@function("PV")
def present_value(rate: Node, periods: Node, payment: Node, future: Node = ZERO, in_advance: Node = ZERO) -> Node:
    return -(future + payment * _annuity(rate, periods, in_advance)) / _growth(rate, periods)


@function("PMT")
def payment_of(rate: Node, periods: Node, present: Node, future: Node = ZERO, in_advance: Node = ZERO) -> Node:
    due = -(future + present * _growth(rate, periods))
    return require((rate > -1) & ~periods.equals(0), due / _annuity(rate, periods, in_advance))


@function("IPMT")
def interest_part(
    rate: Node, period: Node, periods: Node, present: Node, future: Node = ZERO, in_advance: Node = ZERO
) -> Node:
    payment = payment_of(rate, periods, present, future, in_advance)
    interest = future_value(rate, period - 1, payment, present, in_advance) * rate
    interest = where(in_advance, where(period.equals(1), 0, interest / (1 + rate)), interest)
    return require((period >= 1) & (period < periods + 1), after(payment, interest))


@function("PPMT")
def principal_part(
    rate: Node, period: Node, periods: Node, present: Node, future: Node = ZERO, in_advance: Node = ZERO
) -> Node:
    payment = payment_of(rate, periods, present, future, in_advance)
    return payment - interest_part(rate, period, periods, present, future, in_advance)


@function("CUMPRINC")
def principal_paid(
    rate: Strict, periods: Strict, present: Strict, first: Strict, last: Strict, in_advance: Strict
) -> Node:
    payment = payment_of(rate, periods, present, ZERO, in_advance)

    def owed_after(period: Node) -> Node:
        balance = -future_value(rate, period, payment, present, in_advance)
        return where(period, balance / where(in_advance, 1 + rate, 1), present)

    sound = (rate > 0) & (present > 0) & (first >= 1) & (last >= first) & (last <= periods)
    sound &= in_advance.equals(0) | in_advance.equals(1)
    return require(sound, owed_after(floor(last)) - owed_after(-floor(-first) - 1))


@function("CUMIPMT")
def interest_paid(
    rate: Strict, periods: Strict, present: Strict, first: Strict, last: Strict, in_advance: Strict
) -> Node:
    principal = principal_paid(rate, periods, present, first, last, in_advance)
    return payment_of(rate, periods, present, ZERO, in_advance) * (floor(last) + floor(-first) + 1) - principal


@function("NPER")
def period_count(rate: Node, payment: Node, present: Node, future: Node = ZERO, in_advance: Node = ZERO) -> Node:
    level = payment * where(in_advance, 1 + rate, 1)
    owed = level + present * rate
    grown = ln(require(owed, (level - future * rate) / owed)) / special("log1p", rate)
    return where(rate, grown, -(present + future) / payment)


@function("RATE")
def rate_of(
    periods: Node,
    payment: Node,
    present: Node,
    future: Node = ZERO,
    in_advance: Node = ZERO,
    guess: Node = _TEN_PERCENT,
) -> Node:
    """Newton's method, unrolled, on the shortfall at the end."""

    def shortfall(rate: Node) -> Node:
        return future - future_value(rate, periods, payment, present, in_advance)

    rate, step = guess, ZERO
    for _ in range(_NEWTON_STEPS):
        here = shortfall(rate)
        step = where(here, here * 1e-7 / (shortfall(rate + 1e-7) - here), 0)
        rate = greatest(rate - step, (rate - 1) / 2)
    settled = where(failed(step), 0, abs(step) < 1e-9)
    return require(settled & (periods > 0) & (guess > -1) & (rate > 1e-9 - 1), rate)


def _discounted(rate: Node, so_far: tuple[Node, Node], flow: Item) -> tuple[Node, Node]:
    """The value and the discount, after one more flow."""
    discount = where(flow.counted, so_far[1] / (1 + rate), so_far[1])
    return so_far[0] + flow.value * discount, discount


def _running_present_value(context: Context, arguments: Sequence[Expression]) -> Node | None:
    if len(arguments) != 2 or not isinstance(arguments[1], Reference) or context.arrays:
        return None
    if not (areas := growing_columns(arguments[1], [context.operand(arguments[1])])):
        return None
    given = context.value(context.operand(arguments[0]))
    if not isinstance(given, Scalar):
        return None
    rate, key = to_number(given), ("NPV", given.identity)
    value, _ = accumulated(context, key, areas, (ZERO, ONE), lambda x, row: _discounted(rate, x, as_item(row[0])))
    return after(rate, value)


@function("NPV", shortcut=_running_present_value)
def net_present_value(rate: Node, *flows: Numbers) -> Node:
    return reduce(partial(_discounted, rate), chain(*flows), (ZERO, ONE))[0]


@function("IRR", evolving_size=True)
def internal_rate(flows: Array, guess: Node = _TEN_PERCENT) -> Node:
    items = numbers_among(flows)
    found = list_operation(Op.IRR, guess, Items(where(counted, flow, ABSENT) for flow, counted in items))
    changes, last_sign = ZERO, ZERO
    for flow, _ in items:
        changes, last_sign = changes + (flow * last_sign < 0), where(flow, flow, last_sign)
    # Flows that change sign once have one rate. With more, which one Excel finds is its own affair.
    ambiguous = (changes > 1) | ((changes > 0) & failed(found))
    result = require(changes, require(guess > -1, found, CellError.VALUE))
    return doubting(ambiguous, result, "on flows that may have several rates")


@function("MIRR", evolving_size=True)
def modified_rate(flows: Array, finance_rate: Node, reinvest_rate: Node) -> Node:
    items = numbers_among(flows)
    periods = how_many(items) - 1
    spent = net_present_value(finance_rate, [Item(least(x, 0), counted) for x, counted in items]) * (1 + finance_rate)
    earned = ZERO
    for flow, counted in items:
        earned = where(counted, earned * (1 + reinvest_rate), earned) + greatest(flow, 0)
    return doubting(finance_rate <= -1, (earned / -spent) ** (1 / periods) - 1, "at a rate of -100%")


@function("XNPV")
def dated_present_value(rate: Strict, flows: Array, dates: Array) -> Node:
    if flows.count != dates.count:
        return error(CellError.NUM)
    amounts, days = (
        [after(x.data, require(x.is_kind(NUMBER), x.data)) for x in a.every_item()] for a in (flows, dates)
    )
    days = [require((day >= floor(days[0])) & (day >= 0) & (day < 2958466), floor(day)) for day in days]
    return require(rate > 0, total(x / _growth(rate, (day - days[0]) / 365) for x, day in zip(amounts, days)))


@function("EFFECT")
def effective_rate(rate: Strict, periods: Strict) -> Node:
    return require((rate > 0) & (periods >= 1), _growth(rate / floor(periods), floor(periods)) - 1)


@function("NOMINAL")
def nominal_rate(rate: Strict, periods: Strict) -> Node:
    return require((rate > 0) & (periods >= 1), (_growth(rate, 1 / floor(periods)) - 1) * floor(periods))


@function("RRI")
def equivalent_rate(periods: Node, present: Node, future: Node) -> Node:
    return require((periods > 0) & ~present.equals(0), (future / present) ** (1 / periods) - 1)


@function("PDURATION")
def periods_to_grow(rate: Node, present: Node, future: Node) -> Node:
    return require(rate > 0, (ln(future) - ln(present)) / special("log1p", rate))


@function("ISPMT")
def straight_interest(rate: Node, period: Node, periods: Node, present: Node) -> Node:
    return present * rate * (period / periods - 1)


@function("SLN")
def straight_depreciation(cost: Node, salvage: Node, life: Node) -> Node:
    return (cost - salvage) / life


@function("SYD")
def digits_depreciation(cost: Node, salvage: Node, life: Node, period: Node) -> Node:
    sound = (period > 0) & (period <= life) & (salvage >= 0)
    return require(sound, (cost - salvage) * (life - period + 1) * 2 / (life * (life + 1)))


@function("DDB")
def declining_depreciation(cost: Node, salvage: Node, life: Node, period: Node, factor: Node = _DOUBLE) -> Node:
    share = least(factor / life, 1)
    before = cost * where(period > 1, (1 - share) ** (period - 1), 1)
    sound = (cost >= 0) & (salvage >= 0) & (period > 0) & (period <= life) & (factor > 0)
    return require(sound, greatest(least(before * share, before - salvage), 0))
