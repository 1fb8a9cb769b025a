"""Excel's arithmetic on plain numbers. Constants are folded with these functions, and the kernel compiles them."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SPAN_UNIT = 2**21
"""A stretch of a list is packed into one number: start + length * SPAN_UNIT."""
LOWEST = -1.7e308


def snap(result: float, first: float) -> float:
    """A formula's last + or -: a result within 7 units in the last place of the first operand is exactly 0."""
    magnitude = np.int64(np.float64(first).view(np.int64) & 0x7FF0000000000000).view(np.float64)
    return 0.0 if abs(result) < magnitude * 2.0**-49 else result


def fifteen_digits(x: float) -> float:
    if not 1e-290 < abs(x) < 1e290:
        return x
    scale = 10.0 ** (14 - np.floor(math.log10(abs(x))))
    return float(np.rint(x * scale) / scale)


def nearly(x: float, y: float) -> bool:
    """Whether two different numbers may be equal in their first 15 digits."""
    return (x != y) & (abs(x - y) < 1.1e-14 * abs(x))


def power(base: float, exponent: float) -> float:
    if (base - base) + (exponent - exponent) != 0 or (base == 0 and exponent <= 0):
        return math.nan
    if exponent == np.floor(exponent) and abs(exponent) <= 64:
        # The same products as the vector paths, so that a lane never depends on its neighbours.
        result, bits = 1.0, int(abs(exponent))
        while bits:
            if bits & 1:
                result *= base
            base *= base
            bits >>= 1
        return result if exponent >= 0 else 1.0 / result
    if base < 0 and abs(exponent) < 1 and fifteen_digits(1.0 / abs(exponent)) % 2 == 1:
        return -math.pow(-base, exponent)  # Excel takes odd roots of negative numbers
    return math.pow(base, exponent)


def find(items: Floats, count: int, key: float) -> float:
    for i in range(count):
        if items[i] == key:
            return i
    return -1


def bisect(items: Floats, count: int, key: float) -> float:
    low, high, found = 0, count - 1, -1
    while low <= high:
        middle = probe = (low + high) // 2
        while probe <= high and items[probe] != items[probe]:
            probe += 1
        if probe > high or items[probe] > key:
            high = middle - 1
        elif items[probe] == key:
            while probe + 1 < count and items[probe + 1] == key:
                probe += 1
            return probe
        else:
            low, found = probe + 1, probe
    return found


def drop_absent(items: Floats, count: int) -> int:
    kept = 0
    for i in range(count):
        if items[i] == items[i]:
            items[kept] = items[i]
            kept += 1
    return kept


def nth(items: Floats, count: int, rank: float) -> float:
    """Hoare's selection."""
    if not 0 <= rank < count:
        return math.nan
    wanted, low, high = int(rank), 0, count - 1
    while low < high:
        pivot, i, j = items[wanted], low, high
        while i <= j:
            while items[i] < pivot:
                i += 1
            while pivot < items[j]:
                j -= 1
            if i <= j:
                items[i], items[j] = items[j], items[i]
                i, j = i + 1, j - 1
        if j < wanted:
            low = i
        if wanted < i:
            high = j
    return float(items[wanted])


def irr(flows: Floats, count: int, rate: float) -> float:
    """Newton's method, halving the way to -100% where a step would pass it."""
    for _ in range(60):
        discount, value, slope = 1.0 / (1.0 + rate), 0.0, 0.0
        for i in range(count - 1, -1, -1):
            slope = slope * discount + value
            value = value * discount + flows[i]
        step = value / (slope * discount * discount)
        if abs(step) < 1e-11 * (1.0 + abs(rate)):
            return rate + step
        rate = rate + step if rate + step > -1 else (rate - 1.0) / 2
    return math.nan


def gcd(x: float, y: float) -> float:
    if not (0 <= x <= 2.0**53 and 0 <= y <= 2.0**53):
        return math.nan
    return float(math.gcd(int(x), int(y)))
