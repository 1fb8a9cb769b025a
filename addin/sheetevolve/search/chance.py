"""Random numbers for kernels. The whole state is one number in an array, so threads do not share any."""

from sheetevolve.formulation.space import Wholes
from sheetevolve.jit import jit


@jit(_nrt=False, forceinline=True)
def chance(seed: Wholes) -> float:
    """Between 0 and 1, by a linear congruence (Knuth's constants), whose top bits are good."""
    seed[0] = seed[0] * 6364136223846793005 + 1442695040888963407
    return float(((seed[0] >> 12) & (2**52 - 1)) + 0.5) * 2.0**-52


@jit(_nrt=False, forceinline=True)
def below(seed: Wholes, count: int) -> int:
    return int(chance(seed) * count)
