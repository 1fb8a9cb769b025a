"""The numbers of differential evolution on islands."""

from typing import NamedTuple


class EvolutionParameters(NamedTuple):
    """Jitted code takes these as an argument, because Numba's cache would not notice a change to this file."""

    longest_spell: float = 0.3
    """Nominal seconds, after which a turn is paused for the other members."""
    longest_order: int = 60
    """On a longer order with no other genes, annealing does better with the same effort."""

    # The islands
    islands: int = 4
    """For a model of usual pace."""
    slow_islands: int = 2
    """For a slow model."""
    fast_islands: int = 8
    """For a fast model."""
    fast_pace: float = 500_000.0
    """Trials a second, above which a model is fast."""
    members_for_a_gene: int = 6
    """On each island."""
    members: tuple[int, int] = (32, 64)
    """The fewest and the most on an island."""
    slow_members_for_a_gene: int = 4
    """On each island, for a slow model."""
    slow_members: tuple[int, int] = (8, 20)
    """The fewest and the most on an island, for a slow model."""
    reaches: tuple[float, ...] = (1.0, 1.0, 10.0, 100.0, 0.1, 1e3, 1e4, 1e6)
    """The scales on which the islands sample genes of wide range, in rotation."""
    wide_cycle: int = 4
    """With genes of wide range, one island in so many is scattered over all scales, and one is near the start."""
    solved_islands: int = 4
    """While nothing is feasible, so many islands get a member that meets the linear constraints."""
    solver_nodes: int = 50
    """The solver's limit in finding such a member."""

    # The length of a turn
    order_generations: int = 20
    """If all genes are orders."""
    least_generations: int = 20
    """Otherwise the first turn has these, and more for each gene."""
    generations_for_a_gene: int = 4
    """In the first turn."""
    most_generations: int = 200
    """In the first turn."""
    growth: float = 1.6
    """Each turn has so many times the generations of the last."""
    growing_turns: int = 9
    """After so many, the turns grow no longer."""
    converged: float = 1e-10
    """An island has converged when its scores differ by less than this share."""

    # The trials
    first_weights: tuple[float, float] = (0.3, 0.9)
    """The range of the differential weight F at the start."""
    least_weight: float = 0.1
    """A new F is drawn between this and 1."""
    renewal_chance: float = 0.1
    """That a trial draws a new F, and likewise a new crossover rate CR. It is jDE's tau."""
    stray_chance: float = 0.25
    """That one more gene changes: a whole number by 1, or a label to any other."""
    edge_chance: float = 0.25
    """That a real gene which passes a bound stops on it, and not halfway to it."""
    order_chance: float = 0.2
    """That an order is varied even if the gene that must change lies elsewhere."""
    swap_chance: float = 0.25
    """That an order is varied by a swap."""
    guided_chance: float = 0.45
    """That it is varied by a reversal which copies a pair from another member. Other reversals are random."""

    # Leniency towards equalities
    lenient_divisor: int = 5
    """At first the violation of the member whose rank is the island's size over this is let pass."""
    lenient_share: float = 0.7
    """The share of the generations in which that allowance falls to 0."""
    lenient_power: int = 6
    """The power by which it falls."""

    # Local search
    always_improved: int = 2
    """So many of the islands' leaders are improved, whatever it takes."""
    improving_seconds: float = 0.3
    """Further leaders are improved until the turn has taken these nominal seconds, plus the next."""
    improving_ratio: float = 4.0
    """A multiple of the effort of the evolution itself."""
    leader_kicks_for_a_gene: float = 0.5
    """The failed kicks that end the hopping from a leader, times the number of the turn."""
    leader_growing_turns: int = 4
    """After so many turns, that patience grows no more."""
    best_kicks_for_a_gene: int = 20
    """The failed kicks that end the hopping from the best."""
    far_ahead: float = 0.01
    """The best is far ahead if it beats the last restart by this share."""
    kicking: float = 1.0
    """The effort for hopping from the best, as a multiple of the turn's effort so far."""
    kicking_if_agreed: float = 0.1
    """The same, if restarts agree on the best."""
    kicking_if_far_ahead: float = 3.0
    """The same, if the best is far ahead."""


PARAMETERS = EvolutionParameters()
