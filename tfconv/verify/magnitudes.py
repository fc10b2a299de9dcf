"""How large a tensor's elements are, as a scale for errors."""

from __future__ import annotations

import numpy as np

from tfconv.ir import Array

SENTINEL = 1e30  # A marker such as "the lowest float" says nothing of its neighbors' scale.


def magnitudes(array: Array) -> Array:
    """Absolute values as floats, with 0 for NaN, infinity and markers."""
    sizes = np.abs(array, dtype=np.result_type(array.dtype, np.float32))
    return np.where(sizes < SENTINEL, sizes, 0)


def magnitude(array: Array) -> float:
    return float(magnitudes(array).max(initial=0))
