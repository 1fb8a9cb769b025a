"""Numba's compiler with our settings, typed so that a jitted function keeps its annotations."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def jit(signature: object = None, **options: object) -> Callable[[F], F]:
    """Cached on disk, free of the GIL, and with IEEE division. With a signature it is compiled on import,
    so that compiling never counts against a time limit."""
    return cast(Callable[[F], F], numba.njit(signature, cache=True, nogil=True, error_model="numpy", **options))
