"""Ops that make tensors, or arrange their elements anew."""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from tfconv.ir import Builder, DType, Node, Tensor, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.dims import unknown_shape
from tfconv.ir.idioms import (
    END,
    cast,
    dim,
    flatten,
    full,
    iota,
    product,
    rank_of,
    require_constant,
    reshape,
    sizes_of,
    slice_axis,
    static_dim,
    vector,
)
from tfconv.ir.intervals import LARGEST_SIZE
from tfconv.ir.ops.creation import arange
from tfconv.ir.ops.operands import listed
from tfconv.ir.shapes import is_non_negative
from tfconv.legalizer.lowerings.idioms import index, regroup, scalar, within_int32
from tfconv.legalizer.registry import LOWERINGS, lowering

_LONGEST_STORED_RANGE = 2**22


@lowering("Shape")
def part_of_a_shape(b: Builder, x: Value, *, start: int = 0, end: int = END) -> Value | None:
    return b.Slice(b.Shape(x), [start], [end], [0]) if (start, end) != (0, END) else None


@lowering("Size")
def size(b: Builder, x: Value) -> Value:
    return product(b, sizes_of(b, x))


@LOWERINGS.on("Reshape")
def only_ones_come_and_go(b: Builder, node: Node) -> Value | None:
    before, after = node.inputs[0].shape, node.output.shape
    if before is None or after is None:
        return None
    if [n for n in before if n != 1] != [n for n in after if n != 1]:
        return None
    x = node.inputs[0]
    dropped, added = ([i for i, n in enumerate(shape) if n == 1] for shape in (before, after))
    x = b.Squeeze(x, dropped) if dropped else x
    return b.Unsqueeze(x, added) if added else x


@lowering("Reshape")
def empty_where_a_size_is_zero(
    b: Builder, x: Value, shape: Value, *, allowzero: int = 0
) -> Value | None:
    """An old Reshape takes a 0 to copy the input's size. So make that size 0: `x` is empty then."""
    if not allowzero:
        return None
    count = static_dim(shape, 0, "the rank of the result")
    known = listed(shape) or [None] * count
    axes = [axis for axis, n in enumerate(known) if not isinstance(n, int) or n == 0]
    if missing := list(range(rank_of(x), max(axes, default=0) + 1)):
        x = b.Unsqueeze(x, missing)
    if not axes:
        return b.Reshape(x, shape)
    is_wanted = _one_unless_zero(b, b.Gather(shape, axes))
    if b.target.opset >= 10:
        x = b.Slice(x, [0] * len(axes), b.Mul(is_wanted, LARGEST_SIZE), axes)
    else:
        counts = [b.Gather(is_wanted, axes.index(a)) if a in axes else 1 for a in range(rank_of(x))]
        x = b.Tile(x, vector(b, *counts))
    return b.verbatim("Reshape", [x, shape], {}, [Value(x.dtype, unknown_shape(count))]).output


def _one_unless_zero(b: Builder, sizes: Value) -> Value:
    """Not through bool where that can be avoided: OpenVINO infers a wrong range for that Cast."""
    if not b.target.has("Min", DType.INT64):
        return cast(b, cast(b, sizes, DType.BOOL), DType.INT64)
    if is_non_negative(sizes):
        return b.Min(sizes, 1)
    sign = b.Min(sizes, 1)  # The only negative size is -1.
    return b.Mul(sign, sign)


@lowering("Flatten")
def flatten_by_reshaping(b: Builder, x: Value, *, axis: int = 1) -> Value:
    return regroup(b, x, sizes_of(b, x)[:axis], sizes_of(b, x)[axis:])


@LOWERINGS.on("Squeeze", "Unsqueeze")
def axes_given_at_run_time(b: Builder, node: Node) -> Value | None:
    """Each axis of the smaller tensor lies in the larger one past the listed axes before it."""
    x, axes = node.inputs[0], node.input_at(1)
    if axes is None or axes.is_constant:
        return None
    count = static_dim(flatten(b, axes), 0, "the number of axes")
    rank = rank_of(x) + count * (node.op == "Unsqueeze")
    listed_at = b.Equal(b.Unsqueeze(b.Mod(index(b, flatten(b, axes)), rank), [1]), np.arange(rank))
    is_kept = b.Sub(1, b.ReduceSum(cast(b, listed_at, DType.FLOAT32), [0], keepdims=0))
    place = b.Mul(b.MatMul(b.Unsqueeze(is_kept, [0]), np.tri(rank).T), is_kept)
    matches = b.Equal(cast(b, place, DType.INT64), np.arange(1, rank - count + 1)[:, None])
    mapping = cast(b, matches, DType.INT64)
    if node.op == "Squeeze":
        return reshape(b, x, b.ReduceSum(b.Mul(mapping, b.Shape(x)), [1], keepdims=0))
    excess = b.Mul(mapping, b.Unsqueeze(b.Sub(b.Shape(x), 1), [1]))
    return reshape(b, x, b.Add(b.ReduceSum(excess, [0], keepdims=0), 1))


@LOWERINGS.on("Split")
def split_by_slicing(b: Builder, node: Node) -> list[Value]:
    x, lengths = node.inputs[0], node.input_at(1)
    axis, count = node.attrs["axis"], len(node.outputs)
    if lengths is None:
        parts = [b.Div(dim(b, x, axis), count)] * count
    else:
        parts = [index(b, b.Gather(lengths, number)) for number in range(count)]
    ends = list(accumulate(parts, b.Add))
    return [slice_axis(b, x, axis, *span) for span in zip([0, *ends], ends, strict=False)]


@lowering("ConstantOfShape")
def filled(b: Builder, shape: Value, *, value: Tensor | None = None) -> Value:
    return b.Expand(scalar(b, b.const(value or [0.0])), shape)


@lowering("Range")
def stored_range(b: Builder, start: Value, limit: Value, delta: Value) -> Value | None:
    numbers = [start.scalar, limit.scalar, delta.scalar]
    if None in numbers or (numbers[1] - numbers[0]) / numbers[2] > _LONGEST_STORED_RANGE:
        return None
    return b.const(
        arange(*(require_constant(x, "a bound") for x in (start, limit, delta))), start.dtype
    )


@lowering("Range")
def scaled_count(b: Builder, start: Value, limit: Value, delta: Value) -> Value:
    if start.scalar == 0 and delta.scalar == 1 and start.dtype.is_integer:
        count = limit if is_non_negative(limit) else b.Max(cast(b, limit, DType.INT32), 0)
        return cast(b, _counted(b, cast(b, count, DType.INT64)), start.dtype)
    if start.dtype.is_float:
        count = b.Ceil(b.Div(b.Sub(limit, start), delta))
    else:
        # In int64, or the distance from the lowest int32 to the highest would wrap.
        first, last, step = (index(b, x) for x in (start, limit, delta))
        count = b.Div(b.Add(b.Sub(last, first), b.Sub(step, b.Sign(step))), step)
    steps = cast(b, iota(b, cast(b, count, DType.INT32)), start.dtype)
    return b.Add(steps if delta.scalar == 1 else b.Mul(steps, delta), start)


def _counted(b: Builder, count: Value) -> Value:
    """0, 1, ..., count - 1, without a Range."""
    if b.target.has("NonZero") and b.target.has("ConstantOfShape"):
        return b.Squeeze(b.NonZero(full(b, flatten(b, count), 1, DType.FLOAT32)), [0])
    # One iteration more than is needed, since the rows of no iterations have no agreed shape.
    iterations = b.Add(index(b, count), 1)
    numbers = loop(b, lambda _, iteration: Step([], [iteration]), [], count=iterations)[0]
    return slice_axis(b, numbers, 0, 0, -1)


@lowering("EyeLike")
def eye(b: Builder, x: Value, *, dtype: DType | None = None, k: int = 0) -> Value:
    return cast(b, b.Equal(_diagonal_numbers(b, x), k), dtype or x.dtype)


@lowering("Trilu")
def triangle(b: Builder, x: Value, k: Value | None = None, *, upper: int = 1) -> Value:
    diagonals = cast(b, _diagonal_numbers(b, x), DType.INT32)
    edge = within_int32(b, scalar(b, k)) if k else 0
    is_outside = b.Less(diagonals, edge) if upper else b.Greater(diagonals, edge)
    return b.Where(is_outside, x.dtype.blank, x)


def _diagonal_numbers(b: Builder, x: Value) -> Value:
    return b.Sub(iota(b, dim(b, x, -1)), b.Unsqueeze(iota(b, dim(b, x, -2)), [1]))


@lowering("DepthToSpace")
def depth_to_space(b: Builder, x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    batch, channels, height, width = sizes_of(b, x)
    depth = b.Div(channels, blocksize**2)
    if mode == "DCR":
        x = reshape(b, x, batch, blocksize, blocksize, depth, height, width)
    else:
        x = reshape(b, x, batch, depth, blocksize, blocksize, height, width)
    x = b.Transpose(x, perm=[0, 3, 4, 1, 5, 2] if mode == "DCR" else [0, 1, 4, 2, 5, 3])
    return reshape(b, x, batch, depth, b.Mul(height, blocksize), b.Mul(width, blocksize))


@lowering("SpaceToDepth")
def space_to_depth(b: Builder, x: Value, *, blocksize: int) -> Value:
    batch, channels, *space = sizes_of(b, x)
    height, width = (b.Div(length, blocksize) for length in space)
    x = reshape(b, x, batch, channels, height, blocksize, width, blocksize)
    x = b.Transpose(x, perm=[0, 3, 5, 1, 2, 4])
    return reshape(b, x, batch, b.Mul(channels, blocksize**2), height, width)
