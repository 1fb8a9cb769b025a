"""Transcendental primitives: our own, and scipy.special's called from inside the kernel."""

import ctypes
from functools import cache

from sheetevolve.graph.nodes import Node, Term, make, node
from sheetevolve.graph.primitives import Op


def exp(x: Node) -> Node:
    return make(Op.EXP, x)


def ln(x: Node) -> Node:
    return make(Op.LN, x)


def normal_cdf(x: Node) -> Node:
    return make(Op.NORMAL, x)


def sqrt(x: Node) -> Node:
    return make(Op.SQRT, x)


def special(name: str, *arguments: Term) -> Node:
    """scipy.special's function of that name, of one to three numbers."""
    op = (Op.CALL1, Op.CALL2, Op.CALL3)[len(arguments) - 1]
    return make(op, *map(node, arguments), value=_address(name, len(arguments)))


@cache
def _address(name: str, count: int) -> int:
    """Cython exports one variant for each type of argument, told apart by the capsule's name."""
    from scipy.special import cython_special

    signature = f"double ({'double, ' * count}int __pyx_skip_dispatch)".encode()
    shape = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_IsValid", ctypes.pythonapi)
    )
    for exported, capsule in cython_special.__pyx_capi__.items():
        if exported.removeprefix("__pyx_fuse").lstrip("_0123456789") == name and is_named(capsule, signature):
            return int(shape(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature))
    raise LookupError(f"scipy.special has no {name} of {count} numbers")
