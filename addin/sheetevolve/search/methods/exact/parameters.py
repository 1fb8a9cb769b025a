"""The numbers that govern an exact solver's part in a run."""

from typing import NamedTuple


class ExactParameters(NamedTuple):
    first_nodes: int = 500
    """Of branch and bound. After so many it goes on while it makes progress. A linear model has no such rule."""
    most_nodes: int = 500_000
    most_work: float = 6.0
    """Nominal seconds, for a solver that counts its work and not its nodes."""
    brief_nodes: int = 700
    """For a run that counts generations, and for a simulation."""
    nodes_for_a_runner_up: int = 2000
    left_to_polish: tuple[float, float] = 0.1, 1.0
    """The share of the time that the solver must leave, and the most seconds."""
    left_on_one_core: float = 0.35
    """The share that it must leave to the other members, if they cannot work beside it."""
    head_start: float = 0.5
    """The share of the time for which it has the machine to itself, on a model of many real genes."""
    many_genes: int = 20
    very_many_genes: int = 200
    """With more real genes, the other members would only slow it, and wait until it has ended."""
    most_cuts: int = 20
    pull_in: float = 1e-7
    """As a share of a row's largest term: ten times the tolerance that HiGHS is given."""
    rounding: float = 1e-9
    """The share of the goal's terms by which a solver's tolerances can move it."""
    farthest_proof: float = 1e9
    """Beyond this a gene is so large that a solver with absolute tolerances proves nothing."""
    polishing_steps: int = 60


PARAMETERS = ExactParameters()
