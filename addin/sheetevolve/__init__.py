"""A spreadsheet optimiser: mark adjustable cells and a fitness cell, and get the best values back."""

from importlib import import_module
from typing import TYPE_CHECKING

from sheetevolve.errors import UserError

if TYPE_CHECKING:
    from sheetevolve.api.batch import batch
    from sheetevolve.api.discover import discover
    from sheetevolve.api.mirror import Mirror, compile_mirror
    from sheetevolve.api.search import Budget, Group, Integer, Order, Real, Search
    from sheetevolve.api.solve import solve
    from sheetevolve.hosts.result import Result

__all__ = [
    "Budget",
    "Group",
    "Integer",
    "Mirror",
    "Order",
    "Real",
    "Result",
    "Search",
    "UserError",
    "batch",
    "compile_mirror",
    "discover",
    "solve",
]

_MODULES = {
    "Mirror": "api.mirror",
    "compile_mirror": "api.mirror",
    "Result": "hosts.result",
    "solve": "api.solve",
    "discover": "api.discover",
    "batch": "api.batch",
}
_MODULES |= dict.fromkeys(("Budget", "Group", "Integer", "Order", "Real", "Search"), "api.search")


def __getattr__(name: str) -> object:
    """Imports on first use, so that `--help` and the ribbon's launcher do not wait for Numba."""
    if name not in _MODULES:
        raise AttributeError(f"module 'sheetevolve' has no attribute {name!r}")
    return getattr(import_module(f"sheetevolve.{_MODULES[name]}"), name)
