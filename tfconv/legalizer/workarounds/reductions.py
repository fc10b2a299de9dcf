"""Workarounds for onnxruntime's reductions, which skip NaN and compute integers in float64."""

from __future__ import annotations

import math
from typing import Any

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, slice_axis
from tfconv.ir.ops.operands import constant_ints
from tfconv.ir.shapes import fits, magnitude, may_be_nan
from tfconv.legalizer.registry import WORKAROUNDS, workaround
from tfconv.target import profile_of

_WORD = 2**32


@WORKAROUNDS.on("ReduceMax", "ReduceMin")
def extreme_keeps_nan(b: Builder, node: Node) -> Value | None:
    is_float = node.output.dtype.is_float
    return exact_extreme(b, node.op, *node.inputs, **node.attrs) if is_float else None


def exact_extreme(b: Builder, op: str, x: Value, axes: Any = None, **attrs: Any) -> Value:
    """ReduceMax or ReduceMin, whose kernels skip a NaN. The L1 norm bounds both, and keeps it."""
    extreme = b.apply(op, x, axes, **attrs)
    if not may_be_nan(x):
        return extreme
    norm = b.ReduceL1(x, axes, **attrs)
    return b.Min(extreme, norm) if op == "ReduceMax" else b.Max(extreme, b.Neg(norm))


@workaround("ReduceSum")
def sum_of_integers(b: Builder, x: Value, axes: Value | None = None, **attrs: Any) -> Value | None:
    return exact_sum(b, x, axes, **attrs) if x.dtype.is_integer else None


def exact_sum(b: Builder, x: Value, axes: Any = None, **attrs: Any) -> Value:
    """ReduceSum, whose kernel adds integers up in float64 and saturates where they should wrap."""
    count = math.prod(x.static_shape) if x.static_shape is not None else 2**31 - 1
    if not x.dtype.is_integer or magnitude(x) * count <= min(x.dtype.highest, 2**53):
        return b.ReduceSum(x, axes, **attrs)
    wide = cast(b, x, DType.INT64)
    if magnitude(x) <= _WORD or not b.target.has("Div", DType.INT64) or _narrows_int64(b):
        return cast(b, b.ReduceSum(wide, axes, **attrs), x.dtype)
    high = b.Div(wide, _WORD)
    sums = [b.ReduceSum(half, axes, **attrs) for half in (high, b.Sub(wide, b.Mul(high, _WORD)))]
    return cast(b, b.Add(b.Mul(sums[0], _WORD), sums[1]), x.dtype)


def _narrows_int64(b: Builder) -> bool:
    return DType.INT64 in profile_of(b).narrows


@workaround("ReduceProd")
def product_of_integers(
    b: Builder, x: Value, axes: Value | None = None, *, keepdims: int = 1, **_: Any
) -> Value | None:
    """The kernel multiplies in float64, and saturates. That is harmless for a shape."""
    if not x.dtype.is_integer or x.elements is not None or magnitude(x) <= 1:
        return None
    along = constant_ints(axes) if axes else list(range(x.rank or 0))
    sizes: list[Any] = [x.shape[axis] for axis in along] if x.shape and along else [None]
    if not along or not all(isinstance(size, int) and size for size in sizes):
        if not _is_a_shape(x):
            b.note("gives a product that saturates on overflow, and is exact up to 2**53")
        return None
    for axis, size in zip(along, sizes, strict=True):
        x = _multiplied_in_pairs(b, x, axis, size)
    return x if keepdims else b.Squeeze(x, along)


def _is_a_shape(x: Value) -> bool:
    return x.rank == 1 and fits(x, DType.UINT32) and fits(x, DType.INT32)


def _multiplied_in_pairs(b: Builder, x: Value, axis: int, size: int) -> Value:
    while size > 1:
        half = size // 2
        pairs = b.Mul(slice_axis(b, x, axis, 0, half), slice_axis(b, x, axis, half, 2 * half))
        x = b.Concat(pairs, slice_axis(b, x, axis, 2 * half), axis=axis) if size % 2 else pairs
        size -= half
    return x
