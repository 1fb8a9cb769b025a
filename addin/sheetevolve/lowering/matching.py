"""Finding a value among others, as the lookup functions do. Positions count from 0; -1 is not found."""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache

from sheetevolve.graph.arithmetic import LOWEST
from sheetevolve.graph.nodes import (
    ABSENT,
    Items,
    Node,
    after,
    failed,
    gather,
    greatest,
    list_operation,
    node,
    total,
    where,
)
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.operands import Array
from sheetevolve.lowering.scalar import BLANK, BOOLEAN, NUMBER, TEXT, Scalar, by_text, sort_key

_WILDCARD = re.compile(r"~[*?~]|[*?]")
NOT_FOUND = node(-1)


def has_wildcards(text: str) -> bool:
    return _WILDCARD.search(text) is not None


@lru_cache(maxsize=4096)
def wildcard_matcher(pattern: str) -> Callable[[str], bool]:
    """* and ?, with ~ to escape them. Each stretch between stars is matched once, so time stays linear."""
    stretches = [""]
    for token in re.findall(r"~[*?~]|.", pattern.lower(), re.DOTALL):
        if token == "*":
            stretches.append("")
        else:
            stretches[-1] += "." if token == "?" else re.escape(token[-1])
    middle = "".join(f"(?>.*?{stretch})" for stretch in stretches[1:-1])
    compiled = re.compile(stretches[0] + middle + (".*" + stretches[-1] if len(stretches) > 1 else ""), re.DOTALL)
    return lambda text: compiled.fullmatch(text.lower()) is not None


def _text_rank(vector: Array) -> Callable[[str], float]:
    """A text's place among the vector's, and half way between two places if it is none of them."""
    keys = vector.remember(
        "texts", lambda: sorted({x.lower() for item in vector.items for x in item.texts}, key=sort_key)
    )

    def rank(text: str) -> float:
        place = bisect_left(keys, sort_key(text), key=sort_key)
        return place if keys[place : place + 1] == [text.lower()] else place - 0.5

    return vector.remember("rank", lambda: lru_cache(maxsize=None)(rank))


def _ordinal(value: Scalar, kind: int, vector: Array) -> Node:
    return by_text(value, _text_rank(vector), value.data) if kind == TEXT else value.data


def _entries(vector: Array, kind: int, sign: int) -> Items:
    def entry(item: Scalar) -> Node:
        if item.kinds == kind and (item.data.safe or item.constant):
            return _ordinal(item, kind, vector) * sign
        return where(item.holds(kind), _ordinal(item, kind, vector) * sign, ABSENT)

    items = vector.items if vector.rest.kinds == BLANK else vector.every_item()
    return vector.remember((kind, sign), lambda: Items(map(entry, items)))


def _by_kind(key: Scalar, vector: Array, search: Callable[[Node, Items], Node], sign: int = 1) -> Node:
    """Only values of the key's own kind are looked at."""
    position = NOT_FOUND
    for kind in (NUMBER, TEXT, BOOLEAN):
        if key.kinds & kind:
            found = search(_ordinal(key, kind, vector) * sign, _entries(vector, kind, sign))
            position = where(key.is_kind(kind), found, position)
    return after(key.data, position)


def find_exact(key: Scalar, vector: Array, wildcards: bool) -> Node:
    position = _by_kind(key, vector, lambda x, items: list_operation(Op.FIND, x, items))
    if not wildcards or not any(map(has_wildcards, key.texts)):
        return position
    by_pattern = Items(_find_pattern(text, vector) if has_wildcards(text) else position for text in key.texts)
    return where(after(key.data, key.is_kind(TEXT)), gather(key.data, by_pattern), position)


def _find_pattern(pattern: str, vector: Array) -> Node:
    flags = Items(by_text(item, wildcard_matcher(pattern), ABSENT) for item in vector.items)
    return list_operation(Op.FIND, node(1), flags)


def find_blank(vector: Array) -> Node:
    flags = [item.holds(BLANK) for item in (*vector.items, *[vector.rest] * (vector.block != vector.shape))]
    return list_operation(Op.FIND, node(1), Items(flags))


def find_sorted(key: Scalar, vector: Array) -> Node:
    """Binary search for the last item at most the key."""
    return _by_kind(key, vector, lambda x, items: list_operation(Op.BISECT, x, items))


def find_descending(key: Scalar, vector: Array) -> Node:
    """Excel reads from the top, and stops at an item equal to the key or just before a smaller one."""

    def running_extreme(items: Items) -> Items:
        extreme, found = node(LOWEST), []
        for item in items.entries:
            extreme = where(failed(item), extreme, greatest(extreme, item))
            found.append(after(item, extreme))
        return Items(found)

    def search(x: Node, items: Items) -> Node:
        ordered = vector.remember(("running", items), lambda: running_extreme(items))
        equal = list_operation(Op.FIND, x, ordered)
        return where(equal < 0, list_operation(Op.BISECT, x, ordered), equal)

    return _by_kind(key, vector, search, sign=-1)


def find_nearest(key: Scalar, vector: Array, sign: int) -> Node:
    """In any order: the largest item at most the key or, with sign -1, the smallest at least the key."""

    def search(x: Node, items: Items) -> Node:
        if items.table is not None:
            firsts = {item.value: i for i, item in reversed(list(enumerate(items.entries))) if item.safe}
            place = list_operation(Op.BISECT, x, Items(sorted(firsts)))
            return gather(place + 1, Items([-1, *(firsts[value] for value in sorted(firsts))]))
        count = total(where(failed(item), 0, item <= x) for item in items.entries)
        return where(count, list_operation(Op.FIND, list_operation(Op.NTH, count - 1, items), items), -1)

    return _by_kind(key, vector, search, sign)
