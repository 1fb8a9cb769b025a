"""The numbers of large neighbourhood search."""

from typing import NamedTuple


class NeighbourhoodParameters(NamedTuple):
    """Times are nominal seconds, and sizes are numbers of genes."""

    round_seconds: float = 0.2
    """For the solver, on one part."""
    seconds_a_row: float = 5e-5
    """To fold a part and to write it out, for each of its rows and definitions."""
    least_seconds: float = 0.005
    most_nodes: int = 300
    turn_seconds: float = 1.0
    first_share: float = 0.1
    least_first_size: int = 20
    least_size: int = 4
    first_size_to_mend: int = 60
    first_growth: float = 0.5
    """The share by which a size changes. It falls with the root of the rounds."""
    least_growth: float = 0.08
    memory: float = 0.8
    """The weight of a shape's earlier rounds, beside its latest."""
    explore_chance: float = 0.3
    """That a shape is chosen for having had the least time, and not for its gains."""
    costly_chance: float = 0.5
    """That a part lies around a term of the goal that has room to fall."""
    beam: int = 96
    longest_inner_sum: int = 10
    most_nodes_a_block: int = 40_000
    guide: float = 1e-3


import os
PARAMETERS = NeighbourhoodParameters(**eval(os.environ.get("NB", "{}")))
