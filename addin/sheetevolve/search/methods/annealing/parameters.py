"""The numbers of simulated annealing."""

from typing import NamedTuple


class AnnealingParameters(NamedTuple):
    """Jitted code takes these as an argument, because Numba's cache would not notice a change to this file."""

    share: float = 2.0
    """Of the effort, beside the other members."""
    fewest_genes: int = 6
    """A smaller problem is left to the other members."""
    least_pace: float = 2000.0
    """Trials a second. A slower model cannot afford a chain's many steps."""
    chains: int = 2
    """Chains that run side by side. The first starts from the best so far."""
    lanes: int = 32
    """Changes that are proposed and scored in one step."""

    # The cooling schedule
    first_heat_divisor: float = 10.0
    """A chain starts at the spread of the cost over this."""
    steps_to_warm: int = 400
    """Steps in which the heat is adjusted to the problem."""
    uphill_share: float = 0.42
    """The share of steps that go uphill, at which warming aims."""
    warming_rate: float = 0.1
    """How fast the logarithm of the heat follows that aim."""
    first_steps_for_a_gene: int = 15
    """The length of the first turn."""
    growth: int = 3
    """Each turn is so many times as long as the last."""
    growing_turns: int = 8
    """After so many, the turns grow no longer."""
    room_for_a_turn: float = 0.5
    """The share of the next turn that must fit in the time limit, or this turn is the last."""
    first_cooling: float = 300.0
    """By this factor the heat falls in the first turn, which shows where the problem freezes."""
    above_freezing: float = 6.0
    """Later turns start at so many times the freezing heat."""
    below_freezing: float = 1.5
    """Later turns end at the freezing heat over this."""
    most_freezing_rise: float = 2.0
    """The factor by which one turn may raise the estimate of the freezing heat."""

    # Effort
    seconds_at_a_time: float = 0.03
    """Nominal seconds between reports to the driver."""
    seconds_a_step: float = 1e-5
    """Nominal seconds for a step, without its trials."""
    kernel_saving: float = 0.5
    """The share of a trial's nominal time that is saved by scoring it within Numba."""
    clock_rate: float = 0.25
    """The weight of the latest timing in the running mean of a step's real time."""

    # Trips, in an order with returns to a depot
    looks_at_a_time: int = 8
    """At each chain, between two reports."""
    pooled_within: float = 0.05
    """An order gives its trips if its cost is within this share of the best."""
    longest_mean_trip: int = 25
    """Longer trips seldom fit together, and longer cooling serves them better."""
    growing_turns_with_trips: int = 2
    """Many short turns give more kinds of trip than a few long ones."""
    first_recombining: float = 1.0
    recombining_growth: float = 2.5
    """Trips are put together after so many nominal seconds, and again each time the effort has grown by this factor."""
    most_trips: int = 1800
    """For branch and bound."""
    seconds_to_score: float = 0.1
    """Real seconds before the time limit at which the solver gives its best."""
    nodes_for_trips: int = 200
    left_for_trips: tuple[float, float] = 0.1, 2.0
    """The share of the time that the last turn leaves for putting them together, and the most seconds."""

    # The choice among sorts of move
    weight_rate: float = 2e-4
    """The weight of the latest trial in its sort's running rate of success."""
    least_weight: float = 0.04
    """The share of the best sort's weight that every sort is given, so that it can come back into favour."""

    # Moves in an order
    tries_for_a_lane: int = 40
    """Exchanges that are drawn in search of one that is worth a trial."""
    neighbours: int = 16
    """The length of each item's list of nearest others."""
    neighbour_chance: float = 0.95
    """That an item's partner is drawn from that list, if there is one."""
    neighbour_bias: int = 2
    """The power of the draw from that list. A higher one favours the nearest."""
    far_chance: float = 0.6
    """That any other partner may lie anywhere in the order, and not just close by."""
    close_divisor: int = 6
    """Close by is within the order's size over this."""
    short_chance: float = 0.6
    """That a stretch of several items is a short one."""
    short_stretch: int = 3
    """The most items drawn for a short stretch."""
    long_divisor: int = 4
    """The most items drawn for a long stretch is the order's size over this."""
    turn_alike_chance: float = 0.7
    """That two stretches which change places are both reversed, or neither."""
    hoped_repair: float = 0.5
    """The share of the present penalty that an exchange is hoped to remove, when it is judged by its legs."""
    skip_idle_chance: float = 0.8
    """That an exchange which leaves the sum of the legs as it was is drawn again."""

    # Moves in numbers
    adjacent_chance: float = 0.3
    """That the second gene of a move lies beside the first."""
    same_line_chance: float = 0.8
    """That otherwise, in a table, it shares the first one's row or column."""
    longest_step: int = 5
    """The most by which a step changes a whole number."""
    step_bias: int = 4
    """The power of the draw of a step's length. A higher one favours short steps."""
    longest_trade: int = 4
    """The most genes in each of two runs that trade their values."""
    widest_redraw: float = 1e6
    """A gene with a range this wide takes a step, in place of being drawn afresh."""

    # The price of violation
    price_rate: float = 1.002
    """The factor by which the price rises in an infeasible step, and falls in a feasible one."""
    slow_rise: float = 0.25
    """The power of that factor by which a high price rises."""
    high_price_heats: float = 8.0
    """At a high price, a typical change of violation costs so many times the heat, plus the next."""
    high_price_steps: float = 3.0
    """At a high price, it also costs so many typical changes of cost."""
    first_price_divisor: float = 10.0
    """The first price is the high one over this."""
    least_price: float = 1e-3
    """As a multiple of the high one."""
    most_price: float = 1e3
    """As a multiple of the high one."""
    cost_step_rate: float = 1e-3
    """The weight of the latest trial in the typical change of cost."""
    miss_step_rate: float = 0.01
    """The weight of the latest step in the typical change of violation."""
    least_miss: float = 1e-9
    """A smaller change of violation is taken for rounding."""
    idle_margin: float = 1e-12
    """A loss below this share of the cost makes no difference."""


PARAMETERS = AnnealingParameters()
