"""Small things that several lowerings need."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, product, reshape, vector
from tfconv.ir.intervals import LARGEST_SIZE
from tfconv.ir.shapes import fits, is_non_negative
from tfconv.target import profile_of


def computes(b: Builder, op: str, dtype: DType) -> bool:
    """Whether the target runs `op` in `dtype` itself, and not in a narrower type."""
    return b.target.has(op, dtype) and dtype not in profile_of(b).narrows


def index(b: Builder, x: Value) -> Value:
    """Valid indices, in a dtype that the target can do exact arithmetic on."""
    return cast(b, x, DType.INT64 if b.target.has("Add", DType.INT64) else DType.INT32)


def within_int32(b: Builder, bound: Value) -> Value:
    """A bound beyond any size means the same when it is clipped."""
    if bound.array is not None:
        return b.const(np.clip(bound.array, -LARGEST_SIZE, LARGEST_SIZE), DType.INT32)
    if not fits(bound, DType.INT32):
        is_clippable = b.target.has("Min", bound.dtype) or not computes(b, "Abs", DType.FLOAT64)
        bound = bound if is_clippable else cast(b, bound, DType.FLOAT64)
        bound = b.Clip(bound, -LARGEST_SIZE, LARGEST_SIZE)
    return cast(b, bound, DType.INT32)


def from_the_front(b: Builder, indices: Value, size: Value) -> Value:
    """Indices into an axis of `size`, with none that counts from its end."""
    indices = index(b, indices)
    if is_non_negative(indices):
        return indices
    is_negative = b.Less(cast(b, indices, DType.FLOAT32), 0)
    return b.Add(indices, b.Mul(cast(b, is_negative, indices.dtype), index(b, size)))


def regroup(b: Builder, x: Value, *groups: Sequence[Value]) -> Value:
    """Reshape so that each axis is the product of a group of sizes."""
    return reshape(b, x, vector(b, *(product(b, group) for group in groups)))


def as_number(b: Builder, condition: Value, like: Value) -> Value:
    return cast(b, condition, like.dtype)


def scalar(b: Builder, x: Value) -> Value:
    """A tensor of one element, without axes."""
    return b.Squeeze(x, list(range(x.rank))) if x.rank else x
