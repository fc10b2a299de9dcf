"""Ranges of whole numbers."""

from __future__ import annotations

import math
from typing import NamedTuple

from tfconv.ir.dtypes import DType

LARGEST_SIZE = 2**31 - 1
"""Sizes are taken to fit in int32, as TensorFlow's own Shape op takes them."""

_SIGNIFICANT_BITS = {
    DType.FLOAT8E4M3FN: 4,
    DType.BFLOAT16: 8,
    DType.FLOAT16: 11,
    DType.FLOAT32: 24,
    DType.FLOAT64: 53,
}


class Bounds(NamedTuple):
    """Every element is a whole number from `low` to `high`, which may be infinite."""

    low: float
    high: float

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    def fit(self, dtype: DType) -> bool:
        limits = whole_numbers(dtype)
        return limits.low <= self.low and self.high <= limits.high


ANY = Bounds(-math.inf, math.inf)
SIZE = Bounds(0, LARGEST_SIZE)


def whole_numbers(dtype: DType) -> Bounds:
    """The range in which `dtype` has every whole number."""
    if dtype.is_float:
        return Bounds(-(2 ** _SIGNIFICANT_BITS[dtype]), 2 ** _SIGNIFICANT_BITS[dtype])
    return Bounds(dtype.lowest, dtype.highest) if dtype.is_integer else Bounds(0, 1)


def union(*parts: Bounds | None) -> Bounds | None:
    known = [part for part in parts if part]
    if len(known) < len(parts):
        return None
    return Bounds(min((p.low for p in known), default=0), max((p.high for p in known), default=0))


def add(a: Bounds, b: Bounds) -> Bounds:
    return Bounds(a.low + b.low, a.high + b.high)


def multiply(a: Bounds, b: Bounds) -> Bounds:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return Bounds(min(corners), max(corners))


def largest(*parts: Bounds) -> Bounds:
    return Bounds(max(part.low for part in parts), max(part.high for part in parts))


def smallest(*parts: Bounds) -> Bounds:
    return Bounds(min(part.low for part in parts), min(part.high for part in parts))
