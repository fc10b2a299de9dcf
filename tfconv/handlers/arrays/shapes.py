"""Ops that read a shape, change it, or make a tensor from one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeGuard

from tfconv.handlers.common.heads import reshape_heads
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Dim, DType, Value, idioms
from tfconv.ir.dims import is_at_least
from tfconv.ir.idioms import (
    Size,
    cast,
    dim,
    full,
    int64,
    iota,
    pad_axis,
    require_ints,
    slice_axis,
    vector,
)
from tfconv.ir.ops.operands import listed
from tfconv.ir.rewrite import P, Var, match
from tfconv.ir.shapes import has_pixels

_FROM_INTEGER = P.Cast(Var("n").where(lambda n: n.dtype.is_integer))


@handler("Shape")
def shape(b: Builder, x: Value | Complex, *, out_type: DType) -> Value:
    return cast(b, b.Shape(_either_part(x)), out_type)


@handler("ShapeN")
def shapes(b: Builder, *xs: Value | Complex, out_type: DType) -> list[Value]:
    return [shape(b, x, out_type=out_type) for x in xs]


@handler("Size")
def size(b: Builder, x: Value | Complex, *, out_type: DType) -> Value:
    return cast(b, b.Size(_either_part(x)), out_type)


@handler("Rank")
def rank(b: Builder, x: Value | Complex) -> Value:
    return cast(b, b.Size(b.Shape(_either_part(x))), DType.INT32)


def _either_part(x: Value | Complex) -> Value:
    return x.real if isinstance(x, Complex) else x


@handler("Reshape", linear=True)
def reshape(b: Builder, x: Value, shape: Value) -> Value:
    shape = vector(b, shape)
    sizes = listed(shape) or []
    if -1 in sizes and (heads := reshape_heads(b, x, shape)):
        return heads
    if -1 in sizes and any(map(_may_be_zero, sizes)):
        shape = _without_wildcard(b, x, shape, sizes.index(-1))
    if 0 in sizes:
        return empty(b, shape, dtype=x.dtype)
    return idioms.reshape(b, x, shape)


def _may_be_zero(size: Dim | None) -> bool:
    return size is None or (size != -1 and not is_at_least(size, 1))


def _without_wildcard(b: Builder, x: Value, shape: Value, axis: int) -> Value:
    """Replace the -1 at `axis` with its size, which ONNX cannot work out beside a 0."""
    sizes = listed(shape) or []
    inferred = (idioms.reshape(b, x, shape).shape or ())[axis]
    if isinstance(inferred, int) and 0 not in sizes:
        rest: Size = inferred
    else:
        others = sizes[:axis] + sizes[axis + 1 :]
        rest = _from_remaining_axes(b, x, others) or _from_nonzero_sizes(b, x, shape)
    return vector(b, slice_axis(b, shape, 0, 0, axis), rest, slice_axis(b, shape, 0, axis + 1))


def _from_remaining_axes(b: Builder, x: Value, given: list[Dim | None]) -> Value | None:
    """The size that is left over, if each dynamic size in `given` is that of an axis of `x`.

    If both a given axis and a remaining one are empty, TensorFlow counts neither. That is left to
    `_from_nonzero_sizes`, unless the -1 is just one axis of `x`: a transformer's sequence length
    must stay the same symbol in every layer.
    """
    if x.shape is None or 0 in (*given, *x.shape):
        return None
    remaining = {axis: size for axis, size in enumerate(x.shape) if not isinstance(size, int)}
    for size in (size for size in given if not isinstance(size, int)):
        axis = next((axis for axis, own in remaining.items() if own == size), None)
        if axis is None:
            return None
        del remaining[axis]
    ratio = _fixed_ratio(x.shape, given)
    is_one_axis = len(remaining) == 1 and ratio == (1, 1)
    if remaining and not is_one_axis and not has_pixels(x):
        return None
    return _scaled(b, idioms.product(b, [dim(b, x, axis) for axis in remaining]), ratio)


def _from_nonzero_sizes(b: Builder, x: Value, shape: Value) -> Value:
    """If `shape` has a 0, TensorFlow leaves all zeros out of the count, on both sides."""
    sizes = listed(shape) or []
    given = [b.Gather(shape, [axis]) for axis, size in enumerate(sizes) if _may_be_zero(size)]
    has_zero = b.Sub(1, b.Min(idioms.product(b, given), 1))
    if x.shape is None:
        have = b.ReduceProd(b.Max(b.Shape(x), has_zero))
    else:
        own = [dim(b, x, axis) for axis, size in enumerate(x.shape) if not _is_fixed(size)]
        have = idioms.product(b, [b.Max(size, has_zero) for size in own])
    open_axes = [axis for axis, size in enumerate(sizes) if not isinstance(size, int)]
    taken = idioms.product(b, [b.Max(b.Gather(shape, [axis]), 1) for axis in open_axes])
    return b.Div(_scaled(b, have, _fixed_ratio(x.shape or (), sizes)), taken)


def _fixed_ratio(above: Sequence[object], below: Sequence[object]) -> tuple[int, int]:
    """The product of the fixed sizes `above`, over that of those `below`, in lowest terms."""
    top, bottom = (math.prod(filter(_is_fixed, sizes)) for sizes in (above, below))
    common = math.gcd(top, bottom)  # Importing `fractions` for this would slow every conversion.
    return top // common, bottom // common


def _scaled(b: Builder, size: Value, ratio: tuple[int, int]) -> Value:
    return b.Div(b.Mul(size, ratio[0]), ratio[1])


def _is_fixed(size: object) -> TypeGuard[int]:
    return isinstance(size, int) and size > 0


@handler("Flatten", linear=True)
def flatten(b: Builder, x: Value) -> Value:
    """ONNX's Flatten differs where the batch and another axis are both empty."""
    if has_pixels(x) or x.rank == 2 or (x.shape and b.shapes.proves(x.shape[0] >= 1)):
        return b.Flatten(x, axis=1)
    return reshape(b, x, vector(b, dim(b, x, 0), -1))


@handler("ExpandDims", linear=True)
def expand_dims(b: Builder, x: Value, axis: Value) -> Value:
    return b.Unsqueeze(x, idioms.reshape(b, vector(b, axis), [1]))


@handler("Squeeze", linear=True)
def squeeze(b: Builder, x: Value, *, squeeze_dims: list[int]) -> Value:
    if not squeeze_dims and x.static_shape is not None:
        squeeze_dims = [axis for axis, size in enumerate(x.static_shape) if size == 1]
    return b.Squeeze(x, list(squeeze_dims) or None)


@handler("Transpose", linear=True)
def transpose(b: Builder, x: Value, perm: Value) -> Value:
    if not perm.is_constant:
        return _transpose_by_position(b, x, int64(b, perm))
    order = require_ints(perm, "the permutation")
    return b.Transpose(x, perm=[axis + len(order) * (axis < 0) for axis in order])


def _transpose_by_position(b: Builder, x: Value, perm: Value) -> Value:
    """ONNX's permutation is an attribute, so this works out where each element comes from."""
    axes = range(idioms.rank_of(x))
    strides = vector(b, *(b.ReduceProd(vector(b, 1, idioms.dims(b, x, axis + 1))) for axis in axes))
    perm = b.Mod(perm, max(len(axes), 1), fmod=0)
    sources = b.const(0)
    for axis in axes:
        old = b.Gather(perm, axis)
        offsets = b.Mul(iota(b, b.Gather(b.Shape(x), old)), b.Gather(strides, old))
        sources = b.Add(b.Unsqueeze(sources, [axis]), offsets)
    return b.Gather(idioms.flatten(b, x), sources)


@handler("Tile", linear=True)
def tile(b: Builder, x: Value, multiples: Value) -> Value:
    return b.Tile(x, vector(b, multiples))


@handler("BroadcastTo", linear=True)
def broadcast_to(b: Builder, x: Value, shape: Value) -> Value:
    return b.Expand(x, vector(b, shape))


@handler("BroadcastArgs")
def broadcast_args(b: Builder, first: Value, second: Value) -> Value:
    lengths = dim(b, first, 0), dim(b, second, 0)
    longest = b.Max(*lengths)
    left = pad_axis(b, first, 0, b.Sub(longest, lengths[0]), 0, 1)
    right = pad_axis(b, second, 0, b.Sub(longest, lengths[1]), 0, 1)
    return b.Where(b.Equal(left, 1), right, left)


@handler("Fill", linear=True)
def fill(b: Builder, shape: Value, value: Value) -> Value:
    if value.scalar is not None:
        return full(b, shape, value.scalar, value.dtype)
    return b.Expand(idioms.reshape(b, value, []), vector(b, shape))


@handler("ZerosLike", linear=True)
def zeros_like(b: Builder, x: Value) -> Value:
    return idioms.zeros(b, b.Shape(x), x.dtype)


@handler("OnesLike")
def ones_like(b: Builder, x: Value) -> Value:
    return full(b, b.Shape(x), 1, x.dtype)


@handler("Empty")
def empty(b: Builder, shape: Value, *, dtype: DType) -> Value:
    return idioms.zeros(b, shape, dtype)


@handler("Range")
def range_(b: Builder, start: Value, limit: Value, delta: Value) -> Value:
    """ONNX's Range accumulates the step, so in floats its rounding error would grow."""
    start, limit, delta = (idioms.reshape(b, x, []) for x in (start, limit, delta))
    if start.dtype.is_integer:
        return b.Range(start, limit, delta)
    length = _whole_span(start, limit) if delta.scalar == 1 else None
    span = b.Sub(limit, start)
    steps = iota(b, b.Ceil(b.Abs(b.Div(span, delta))) if length is None else span)
    return b.Add(b.Mul(cast(b, b.refine(steps, [length]), start.dtype), delta), start)


def _whole_span(start: Value, limit: Value) -> Dim | None:
    """`limit - start`, if both are integers that were cast and it is a size, as for positions."""
    if limit.dtype.bits < 32 or not (last := match(_FROM_INTEGER, limit)):
        return None
    if start.scalar == 0:
        span = last["n"]
    elif first := match(_FROM_INTEGER, start):
        sums = P.Add("first", "span").search(last["n"], {"first": first["n"]})
        span = sums[0]["span"] if sums else None
    else:
        return None
    (length,) = (span and listed(span)) or [None]
    return length if length is not None and is_at_least(length, 0) else None


@handler("LinSpace")
def linspace(b: Builder, start: Value, stop: Value, count: Value) -> Value:
    step = b.Div(b.Sub(stop, start), b.Max(b.Sub(cast(b, count, start.dtype), 1), 1))
    return b.Add(b.Mul(cast(b, iota(b, count), start.dtype), step), start)
