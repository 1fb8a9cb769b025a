"""The numbers of large neighbourhood search."""

from typing import NamedTuple


class NeighbourhoodParameters(NamedTuple):
    """Times are nominal seconds, and sizes are numbers of genes."""

    round_seconds: float = 0.2
    """For a solver, on one part."""
    most_nodes: int = 300
    """The same, for a solver that counts nodes."""
    overrun: float = 2.0
    """A part that took so many times its allowance was too large, even if it was solved."""
    seconds_a_term: float = 2e-5
    """To fold a part and to write it out."""
    least_seconds: float = 0.005
    turn_seconds: float = 1.0
    seconds_to_finish: float = 0.1
    """Real seconds before the time limit at which solvers give their best."""
    most_at_once: int = 16

    # Sizes
    first_share: float = 0.1
    least_first_size: int = 20
    least_size: int = 4
    first_size_to_mend: int = 60
    first_growth: float = 0.5
    """The share by which a size changes. It falls with the root of the rounds."""
    least_growth: float = 0.08

    # The choice of a part
    memory: float = 0.8
    """The weight of a way's earlier rounds, beside its latest."""
    explore_chance: float = 0.3
    """That a way is chosen for having had the least time, and not for its gains."""
    costly_chance: float = 0.5
    """That a part lies around a term of the goal that has room to fall."""
    stretch_range: tuple[float, float] = 0.35, 0.75
    """A stretch's share of its lines' length is the part's share of all, to a power within this range."""
    price_of_a_miss: float = 100.0
    """Of missing a row by its own size, in multiples of the cost's spread."""
    least_share: float = 0.25
    """Of the effort, beside the other members. It halves after each turn without a gain."""

    # Blocks
    dive_seconds: float = 0.2
    first_share_of_a_dive: float = 0.35
    stretch_powers: tuple[float, ...] = 0.0, 0.5, 1.0
    """Dives are made on whole blocks, on a long stretch of some, and on a short stretch of all."""
    rounding: float = 1e-7
    """A dive may end on a plan that seems dearer than the incumbent by this share."""
    most_nodes_a_block: int = 20_000
    longest_inner_sum: int = 10
    """A sum over more genes is left out of a diagram if there is no room for it."""
    beam: int = 96


PARAMETERS = NeighbourhoodParameters()
