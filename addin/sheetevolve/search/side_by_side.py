"""Runs pieces of work that release the GIL on several cores. The results do not depend on how many."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(64, "search")


def for_each(work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    return [*(_pool().map(work, items) if threads > 1 else map(work, items))]
