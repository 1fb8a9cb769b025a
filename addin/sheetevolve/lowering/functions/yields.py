"""Rates of return on dated flows, and bonds."""

from collections.abc import Sequence
from itertools import accumulate, count, pairwise

from sheetevolve.graph.nodes import ZERO, Node, failed, floor, greatest, node, require, total, where
from sheetevolve.graph.special import exp, ln
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.functions.dates import day_count_of, days_of_360, end_of_month, months_later
from sheetevolve.lowering.operands import Array
from sheetevolve.lowering.registry import Strict, doubting, function, known, refuse
from sheetevolve.lowering.scalar import NUMBER

_NEWTON_STEPS = 9
_SETTLED = 1e-9


def _growth_rate(flows: Sequence[Node], times: Sequence[Node]) -> Node:
    """The u at which the flows, each times exp(-u time), come to 0.

    Newton's method is applied to the logarithm of inflows over outflows, which is nearly straight.
    """
    sides = [[greatest(flow * sign, 0) for flow in flows] for sign in (1, -1)]
    rate = step = ZERO
    for _ in range(_NEWTON_STEPS):
        discounts = [exp(-rate * time) for time in times]
        values = [[x * discount for x, discount in zip(side, discounts)] for side in sides]
        (gained, spent), (late, early) = (
            map(total, values),
            (total(x * t for x, t in zip(side, times)) for side in values),
        )
        step = ln(gained / spent) / (late / gained - early / spent)
        rate += step
    return require(abs(step) < _SETTLED, rate)


def _sign_changes(values: Sequence[Node]) -> Node:
    changes, last = ZERO, ZERO
    for value in values:
        changes, last = changes + (value * last < 0), where(value, value, last)
    return changes


@function("XIRR")
def dated_rate(flows: Array, dates: Array, guess: Node = ZERO) -> Node:
    items = [array.every_item() for array in (flows, dates)]
    if flows.count != dates.count or min(flows.shape) > 1 or any(x.kinds != NUMBER for side in items for x in side):
        refuse("on anything but two lines of numbers")
    amounts, days = [x.data for x in items[0]], [floor(x.data) for x in items[1]]
    rate = _growth_rate(amounts, [(day - days[0]) / 365 for day in days])
    # The rate is the only one if the flows, or for a gain their running total, change sign once (Norstrom, 1972).
    changes = _sign_changes(amounts)
    is_single = changes.equals(1) | (_sign_changes([*accumulate(amounts)]).equals(1) & where(failed(rate), 0, rate > 0))
    is_unusual = amounts[0].equals(0) | (total(b < a for a, b in pairwise(days)) > 0) | (days[0] < 61) | (guess <= -1)
    is_unsure = is_unusual | ((changes > 0) & (~is_single | where(failed(rate), 1, abs(rate) > 2.3)))
    return doubting(
        is_unsure, require(changes, exp(rate) - 1), "on flows for which Excel may find another rate, or none"
    )


def _coupon_times(
    context: Context, settlement: Node, maturity: Node, frequency: Node, basis: Node
) -> tuple[list[float], float]:
    """In periods from the settlement; and the share of the present period that has passed."""
    bought, due = (int(known(x, "date")) for x in (settlement, maturity))
    often, code = known(frequency, "frequency"), known(basis, "basis")
    if often not in (1, 2, 4) or code not in range(5) or not 400 < bought < due < bought + 100_000:
        refuse("with unusual dates or terms")
    is_month_end = end_of_month(context, node(due), ZERO).value == due
    earlier = (
        (end_of_month if is_month_end else months_later)(context, node(due), node(-12 * n / often)) for n in count()
    )
    dates = [next(earlier)]
    while dates[-1].value > bought:
        dates.append(next(earlier))
    previous, following = dates[-1].value, dates[-2].value
    period = following - previous if code == 1 else (365 if code == 3 else 360) / often
    passed = bought - previous
    if code in (0, 4):
        passed = days_of_360(day_count_of(context, dates[-1]), day_count_of(context, node(bought)), code == 4).value
    return [n + 1 - passed / period for n in range(len(dates) - 1)], passed / period


@function("PRICE")
def bond_price(
    context: Context,
    settlement: Strict,
    maturity: Strict,
    rate: Strict,
    gain: Strict,
    redemption: Strict,
    frequency: Strict,
    basis: Strict = ZERO,
) -> Node:
    times, passed = _coupon_times(context, settlement, maturity, frequency, basis)
    coupon, growth = rate * 100 / frequency, gain / frequency
    if len(times) == 1:
        value = (redemption + coupon) / (1 + growth * times[0])
    else:
        value = total(coupon / (1 + growth) ** time for time in times) + redemption / (1 + growth) ** times[-1]
    return require((rate >= 0) & (gain >= 0) & (redemption > 0), value - coupon * passed)


@function("YIELD")
def bond_yield(
    context: Context,
    settlement: Strict,
    maturity: Strict,
    rate: Strict,
    price: Strict,
    redemption: Strict,
    frequency: Strict,
    basis: Strict = ZERO,
) -> Node:
    times, passed = _coupon_times(context, settlement, maturity, frequency, basis)
    coupon = rate * 100 / frequency
    paid = price + coupon * passed
    if len(times) == 1 and basis.value in (2, 3):
        refuse("in the last period, with this basis")
    if len(times) == 1:
        growth = ((redemption + coupon) / paid - 1) / times[0]
    else:
        growth = (
            exp(_growth_rate([-paid, *[coupon] * len(times), redemption], [*map(node, (0, *times, times[-1]))])) - 1
        )
    return require((rate >= 0) & (price > 0) & (redemption > 0), growth * frequency)
