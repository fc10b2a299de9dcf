"""How far apart two tensors are."""

from __future__ import annotations

import math

import numpy as np

from tfconv.ir import Array, DType
from tfconv.verify.magnitudes import SENTINEL, magnitude

_FALSE_ALARM_RATE = 1e-9
_BLUR = 1e-3  # Draws that differ by rounding alone count as ties.


def is_non_finite(array: Array) -> Array:
    """Which elements are NaN or infinite."""
    return ~np.isfinite(array) if array.dtype.kind == "f" else np.zeros(array.shape, bool)


def distance(actual: Array, expected: Array) -> Array:
    """For each element. Unequal strings are 1 apart, and NaN is infinitely far from a number."""
    differs = np.asarray(actual != expected)
    if expected.dtype.kind not in "fiu":
        return differs.astype(float)
    with np.errstate(all="ignore"):
        gaps = np.abs(np.subtract(actual, expected, dtype=float))
    if expected.dtype.kind != "f":
        return np.maximum(gaps, differs)  # Neighbors among large integers are one float.
    differs = differs & ~(np.isnan(actual) & np.isnan(expected))
    return np.where(differs, np.where(np.isnan(gaps), np.inf, gaps), 0)


def is_alike(actual: Array, expected: Array) -> bool:
    return (actual.shape, actual.dtype) == (expected.shape, expected.dtype)


def largest_gap(actual: Array, expected: Array) -> float:
    """The largest finite distance; 0 if the shapes differ."""
    gaps = distance(actual, expected) if actual.shape == expected.shape else np.zeros(0)
    return float(gaps.max(initial=0, where=np.isfinite(gaps)))


def difference(actual: Array, expected: Array, allowed: Array) -> str:
    """How `actual` fails, as the end of a sentence. Empty if it agrees."""
    if actual.dtype != expected.dtype:
        return f"has the dtype {DType.of(actual.dtype)}, not {DType.of(expected.dtype)}"
    if actual.shape != expected.shape:
        return f"has the shape {list(actual.shape)}, not {list(expected.shape)}"
    gaps = distance(actual, expected)
    beyond = gaps > allowed
    if not beyond.any():
        return ""
    worst = np.unravel_index(np.argmax(np.where(beyond, gaps, -1)), gaps.shape)
    got, wanted = (_shown(array[worst]) for array in (actual, expected))
    error = f" (error {gaps[worst]:.2g}, allowed {allowed[worst]:.2g})"
    return (
        f"differs in {np.count_nonzero(beyond)} of its {list(gaps.shape)} values: at "
        f"{list(map(int, worst))} it is {got}, not {wanted}{error * (expected.dtype.kind in 'fiu')}"
    )


def largest_error(actual: Array, expected: Array, allowed: Array) -> float:
    """The largest error within the tolerance, ignoring huge sentinel values."""
    if actual.shape != expected.shape or expected.dtype.kind not in "fiu":
        return 0
    gaps = distance(actual, expected)
    counts = (gaps <= allowed) & (np.abs(expected, dtype=float) < SENTINEL) & np.isfinite(gaps)
    return float(np.max(gaps, initial=0, where=counts))


def distribution_difference(actual: Array, expected: Array) -> str:
    """Kolmogorov and Smirnov's test of whether two sets of draws have one distribution."""
    if not (actual.size and expected.size):
        return ""
    actual, expected = np.sort(actual, None), np.sort(expected, None)
    blur = _BLUR * magnitude(expected) if expected.dtype.kind == "f" else 0
    gap = max(_lead(actual, expected, blur), _lead(expected, actual, blur))
    limit = math.sqrt(-math.log(_FALSE_ALARM_RATE / 2) / 2 * (1 / actual.size + 1 / expected.size))
    if gap <= limit:
        return ""
    got, wanted = (f"{_shown(x[0])} to {_shown(x[-1])}" for x in (actual, expected))
    return f"draws from another distribution: its values run from {got}, the source's from {wanted}"


def _lead(first: Array, second: Array, blur: float) -> float:
    """How far one sorted sample's cumulative distribution rises above another's."""
    reached = np.searchsorted(second, first + blur if blur else first, "right") / second.size
    return float((np.arange(1, first.size + 1) / first.size - reached).max())


def _shown(element: object) -> str:
    return repr(element[:60]) if isinstance(element, bytes) else str(element)
