"""Workarounds for onnxruntime's reductions, which skip NaN and compute integers in float64."""

from __future__ import annotations

import math
from functools import partial, reduce
from typing import Any

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import (
    axis_of,
    cast,
    dim,
    flatten,
    flip,
    full,
    iota,
    rank_of,
    reshape,
    shape_of,
    slice_axis,
    vector,
)
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import constant_ints
from tfconv.ir.shapes import magnitude, may_be_nan
from tfconv.legalizer.registry import WORKAROUNDS, workaround
from tfconv.target import profile_of

_KEEPING_SIZES = ops_with(Trait.MOVES_DATA) | {"Cast"}
_EXACT = 2**53
"""float64 holds every whole number up to this."""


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
    if not x.dtype.is_integer:
        return b.ReduceSum(x, axes, **attrs)
    count, largest = _most_terms(x, axes), magnitude(x)
    if largest * count <= min(x.dtype.highest, _EXACT):
        return b.ReduceSum(x, axes, **attrs)
    wide = cast(b, x, DType.INT64)
    if not b.target.has("Div", DType.INT64) or _narrows_int64(b):
        return cast(b, b.ReduceSum(wide, axes, **attrs), x.dtype)
    # Digits in this base are so small that their sum is exact.
    base, digits = min(_EXACT >> max(count - 1, 0).bit_length(), 2**32), []
    while largest * count > _EXACT:
        high = b.Div(wide, base)
        digits.append(b.Sub(wide, b.Mul(high, base)))
        wide, largest = high, largest // base
    total = b.ReduceSum(wide, axes, **attrs)
    for digit in reversed(digits):
        total = b.Add(b.Mul(total, base), b.ReduceSum(digit, axes, **attrs))
    return cast(b, total, x.dtype)


def _most_terms(x: Value, axes: Value | list[int] | None) -> int:
    along = constant_ints(axes) if isinstance(axes, Value) else axes
    sizes: Any = [x.shape[axis] for axis in along] if x.shape and along else x.shape
    is_known = sizes is not None and all(isinstance(size, int) for size in sizes)
    return math.prod(sizes) if is_known else 2**31 - 1


def _narrows_int64(b: Builder) -> bool:
    return DType.INT64 in profile_of(b).narrows


@workaround("ReduceProd")
def product_of_integers(
    b: Builder, x: Value, axes: Value | None = None, *, keepdims: int = 1, **attrs: Any
) -> Value | None:
    """The kernel multiplies in float64, and saturates. That is harmless for a shape."""
    if not x.dtype.is_integer or magnitude(x) <= 1 or _is_a_shape(x):
        return None
    along = constant_ints(axes) if axes else []
    if along == [] and attrs.get("noop_with_empty_axes"):
        return x
    if x.rank and along is not None:
        along = along or list(range(x.rank))
        product = reduce(partial(_multiplied, b), along, x)
        return product if keepdims else b.Squeeze(product, along)
    # With axes or a rank that only the run knows, sort the elements by the result they go to.
    kept = b.Shape(b.ReduceSum(x, axes, **attrs))
    cells = reshape(b, iota(b, b.ReduceProd(kept, keepdims=0)), kept)
    _, order = b.multi("TopK", 2, flatten(b, b.Expand(cells, b.Shape(x))), vector(b, b.Size(x)))
    terms = b.Div(b.Size(x), b.Max(b.Size(cells), 1))
    rows = reshape(b, b.Gather(flatten(b, x), flip(b, order, 0)), b.Size(cells), terms)
    shape = b.Shape(b.ReduceSum(x, axes, keepdims=keepdims, **attrs))
    return reshape(b, _multiplied(b, rows, 1), shape)


def _is_a_shape(x: Value) -> bool:
    while x.elements is None and x.producer and x.op in _KEEPING_SIZES:
        x = x.producer.inputs[0]
    if x.producer and x.op == "Concat":
        return all(map(_is_a_shape, x.producer.inputs))
    is_listed = x.elements is not None and all(size is not None for size in x.elements.flat)
    return is_listed or x.is_constant or x.op == "Shape"


def _multiplied(b: Builder, x: Value, axis: int) -> Value:
    """The product along one axis, which is kept."""
    size = shape_of(x)[axis]
    if isinstance(size, int) and size:
        return _multiplied_in_pairs(b, x, axis, size)

    def multiply(b: Builder, index: Value, total: Value) -> Step:
        return Step([b.Mul(total, b.Gather(x, b.Unsqueeze(index, [0]), axis=axis))])

    sizes = [1 if i == axis_of(x, axis) else dim(b, x, i) for i in range(rank_of(x))]
    return loop(b, multiply, [full(b, vector(b, *sizes), 1, x.dtype)], count=dim(b, x, axis))[0]


def _multiplied_in_pairs(b: Builder, x: Value, axis: int, size: int) -> Value:
    while size > 1:
        half = size // 2
        pairs = b.Mul(slice_axis(b, x, axis, 0, half), slice_axis(b, x, axis, half, 2 * half))
        x = b.Concat(pairs, slice_axis(b, x, axis, 2 * half), axis=axis) if size % 2 else pairs
        size -= half
    return x
