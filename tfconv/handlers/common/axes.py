"""Merge and transpose axes."""

from __future__ import annotations

from tfconv.ir import Builder, Value
from tfconv.ir.idioms import dim, dims, move_axis, product, reshape


def merged(b: Builder, x: Value, count: int) -> Value:
    """Reshape `x` so that its first `count` axes become one."""
    if count == 1:
        return x
    return reshape(b, x, product(b, [dim(b, x, axis) for axis in range(count)]), dims(b, x, count))


def transposed(b: Builder, x: Value, when: bool = True) -> Value:
    """Each matrix in `x` transposed."""
    return move_axis(b, x, -1, -2) if when else x
