"""Ops that pick elements by index, as a plain Gather from the flattened data."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    along,
    axis_of,
    cast,
    dim,
    flatten,
    iota,
    move_axis,
    rank_of,
    reshape,
    sizes_of,
    static_dim,
)
from tfconv.ir.shapes import is_non_negative
from tfconv.legalizer.lowerings.idioms import from_the_front, index, regroup, scalar
from tfconv.legalizer.registry import LOWERINGS, lowering


def flat_positions(b: Builder, coordinates: Sequence[Value], shape: Sequence[Value]) -> Value:
    """Where each point lies when `shape` is flattened. The coordinates broadcast."""
    position = index(b, coordinates[0])
    for coordinate, size in zip(coordinates[1:], shape[1:], strict=True):
        position = b.Add(b.Mul(position, index(b, size)), index(b, coordinate))
    return position


def element_positions(b: Builder, x: Value, indices: Value, axis: int) -> Value:
    """The flat positions in `x` that GatherElements reads and ScatterElements writes."""
    rank, shape = rank_of(x), sizes_of(b, x)
    coordinates = [
        from_the_front(b, indices, shape[axis])
        if each == axis
        else along(b, iota(b, dim(b, indices, each)), each, rank)
        for each in range(rank)
    ]
    return flat_positions(b, coordinates, shape)


def rows_and_positions(
    b: Builder, x: Value, indices: Value, batch_dims: int = 0
) -> tuple[Value, Value]:
    """`x` with its indexed axes merged into one, and where GatherND's indices lie along that."""
    depth = batch_dims + static_dim(indices, -1, "the length of an index")
    last, shape = rank_of(indices) - 1, sizes_of(b, x)
    coordinates = [along(b, iota(b, shape[axis]), axis, last) for axis in range(batch_dims)]
    for number, size in enumerate(shape[batch_dims:depth]):
        coordinates.append(from_the_front(b, b.Gather(indices, number, axis=last), size))
    rows = regroup(b, x, shape[:depth], *([size] for size in shape[depth:]))
    return rows, flat_positions(b, coordinates, shape[:depth])


@LOWERINGS.on("Gather", "GatherElements", "ScatterElements")
def indices_from_the_front(b: Builder, node: Node) -> Value | None:
    x, indices, *rest = node.inputs
    if is_non_negative(indices) or not b.target.has(node.op, x.dtype):
        return None
    # The Max changes no valid index, but lets a profile's rule see that none is negative.
    indices = b.Max(from_the_front(b, indices, dim(b, x, node.attrs["axis"])), 0)
    return b.apply(node.op, x, indices, *rest, **node.attrs)


@lowering("Gather")
def strings_along_the_last_axis(b: Builder, x: Value, indices: Value, *, axis: int) -> Value | None:
    if x.dtype is not DType.STRING or axis == rank_of(x) - 1:
        return None
    kept, added = rank_of(x) - 1, rank_of(indices)
    picked = b.Gather(move_axis(b, x, axis, -1), indices, axis=kept)
    order = [*range(axis), *range(kept, kept + added), *range(axis, kept)]
    return b.Transpose(picked, perm=order)


@lowering("GatherElements")
def gather_elements(b: Builder, x: Value, indices: Value, *, axis: int) -> Value:
    return b.Gather(flatten(b, x), element_positions(b, x, indices, axis))


@lowering("GatherND")
def gather_nd(b: Builder, x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    return b.Gather(*rows_and_positions(b, x, indices, batch_dims))


@lowering("OneHot")
def one_hot(b: Builder, indices: Value, depth: Value, values: Value, *, axis: int = -1) -> Value:
    rank = rank_of(indices) + 1
    indices, depth = cast(b, indices, DType.INT64), cast(b, scalar(b, depth), DType.INT64)
    indices, classes = b.Unsqueeze(indices, [axis % rank]), iota(b, depth)
    is_hot = b.Equal(indices, along(b, classes, axis % rank, rank))
    if not is_non_negative(indices):
        is_hot = b.Or(is_hot, b.Equal(indices, along(b, b.Sub(classes, depth), axis % rank, rank)))
    return b.Gather(values, cast(b, is_hot, DType.INT32))


@lowering("ReverseSequence")
def reverse_sequence(
    b: Builder, x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0
) -> Value:
    x = move_axis(b, x, batch_axis, 0)
    times = cast(b, iota(b, dim(b, x, 1)), DType.INT32)
    lengths = b.Unsqueeze(cast(b, lengths, DType.INT32), [1])
    sources = b.Where(b.Less(times, lengths), b.Sub(b.Sub(lengths, 1), times), times)
    sources = b.Unsqueeze(b.Abs(sources), [2])
    reordered = b.GatherND(x, cast(b, sources, DType.INT64), batch_dims=1)
    return move_axis(b, reordered, 0, 1 - time_axis)


@lowering("Compress")
def compress(b: Builder, x: Value, condition: Value, *, axis: int | None = None) -> Value:
    x, axis = (flatten(b, x), 0) if axis is None else (x, axis_of(x, axis))
    return b.Gather(x, reshape(b, b.NonZero(condition), -1), axis=axis)


@lowering("NonZero")
def non_zero(b: Builder, x: Value) -> Value | None:
    """Cast to bool first, since a cast to float32 could round a tiny float64 to zero."""
    if x.dtype in (DType.BOOL, DType.STRING) or not b.target.has("NonZero"):
        return None
    return b.NonZero(cast(b, x, DType.BOOL))
