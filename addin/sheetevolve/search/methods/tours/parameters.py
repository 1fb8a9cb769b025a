"""The numbers of chained Lin-Kernighan."""

from typing import NamedTuple


class TourParameters(NamedTuple):
    """Jitted code takes these as an argument, because Numba's cache would not notice a change to this file."""

    neighbours: int = 10
    """A new link goes to one of so many nearest items."""
    depth: int = 25
    """The most steps in a chain."""
    breadth: tuple[int, ...] = (5, 3, 2, 1)
    """The alternatives that are tried for the first steps of a chain, and then for all the rest."""
    longest_kick: int = 50
    """The most items in each stretch of a double bridge."""
    margin: float = 1e-12
    """A gain below this share is taken for rounding."""
    restarts_at_a_time: int = 2
    """Tours that are shortened side by side."""
    kicks_at_a_time: int = 200
    """Kicks between reports to the driver."""
    kicks_for_an_item: int = 3
    """A restart ends after so many kicks for each item without a gain, times the number of the turn."""
    seconds_a_kick: float = 1e-4
    """Nominal seconds for a kick and the descent after it."""


PARAMETERS = TourParameters()
