"""Index arithmetic that the ops on sets, segments, and sparse and ragged tensors share.

Positions, ids and coordinates are int64 vectors throughout.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import (
    Size,
    along,
    cast,
    dim,
    flatten,
    full,
    int64,
    iota,
    reshape,
    slice_axis,
    stack,
    static_dim,
    vector,
)


class Distinct(NamedTuple):
    """The outputs of ONNX's Unique."""

    values: Value
    first: Value
    inverse: Value
    counts: Value


def length(b: Builder, x: Value) -> Value:
    return dim(b, x, 0)


def positions(b: Builder, x: Value) -> Value:
    return iota(b, length(b, x))


def true_positions(b: Builder, mask: Value) -> Value:
    """The indices at which a vector is true."""
    return b.Gather(b.NonZero(mask), 0)


def last(b: Builder, x: Value) -> Value:
    """A vector's last element, as a scalar."""
    return reshape(b, slice_axis(b, x, 0, -1), [])


def count_to_hold(b: Builder, ids: Value) -> Value:
    """One more than the largest id; 0 if there are none."""
    return b.Add(b.ReduceMax(vector(b, -1, ids), keepdims=0), 1)


def as_column(b: Builder, x: Value, rank: int = 2) -> Value:
    """A vector, ready to broadcast along the first axis of a tensor of `rank`."""
    return along(b, x, 0, rank)


def elements(b: Builder, x: Value, what: str) -> list[Value]:
    """The scalars of a short vector, such as a shape."""
    return [b.Gather(int64(b, x), i) for i in range(static_dim(x, 0, f"the length of {what}"))]


def columns(b: Builder, indices: Value, count: int) -> list[Value]:
    return [b.Gather(int64(b, indices), i, axis=1) for i in range(count)]


def ravel(b: Builder, coordinates: Sequence[Value], sizes: Sequence[Value]) -> Value:
    """Coordinates as positions in the flattened tensor."""
    flat = coordinates[0]
    for coordinate, size in zip(coordinates[1:], sizes[1:], strict=True):
        flat = b.Add(b.Mul(flat, size), coordinate)
    return flat


def unravel(b: Builder, flat: Value, sizes: Sequence[Value]) -> list[Value]:
    coordinates = []
    for size in reversed(sizes[1:]):
        outer = b.Div(flat, b.Max(size, 1))  # A zero divisor fails even with nothing to divide.
        coordinates.append(b.Sub(flat, b.Mul(outer, size)))
        flat = outer
    return [flat, *reversed(coordinates)]


def inverse(b: Builder, permutation: Value) -> Value:
    order = positions(b, permutation)
    return b.ScatterElements(order, permutation, order)


def argsort(b: Builder, keys: Value) -> Value:
    """The order that sorts a vector of floats or of ids. Equal keys keep their order."""
    count = length(b, keys)
    if count.scalar == 0:  # TopK's k must be positive.
        return iota(b, 0)
    if not count.is_constant and b.target.opset < 10:  # There, TopK's k is an attribute.
        return inverse(b, _ranks_by_comparison(b, keys))
    if b.target.opset < 11:
        negated = b.Neg(cast(b, keys, DType.FLOAT64))
        return b.multi("TopK", 2, negated, vector(b, count))[1]
    return b.multi("TopK", 2, keys, vector(b, count), largest=False)[1]


def _ranks_by_comparison(b: Builder, keys: Value) -> Value:
    b.note("sorts in quadratic time and memory below opset 10")
    order = positions(b, keys)
    wins_tie = b.And(b.Equal(keys, as_column(b, keys)), b.Less(order, as_column(b, order)))
    precedes = b.Or(b.Less(keys, as_column(b, keys)), wins_tie)
    return int64(b, b.ReduceSum(cast(b, precedes, DType.INT32), [1], keepdims=0))


def distinct(b: Builder, keys: Value, *, ordered: bool = False) -> Distinct:
    """The distinct keys of a vector, sorted if `ordered` and else in order of appearance."""
    return Distinct(*b.multi("Unique", 4, keys, sorted=ordered))


def places(b: Builder, ids: Value) -> Value:
    """For each of the sorted ids, its index within its run of equal ids."""
    runs = distinct(b, ids)
    return b.Sub(positions(b, ids), b.Gather(runs.first, runs.inverse))


def packed_left(b: Builder, rows: Value, sizes: Sequence[Value]) -> tuple[Value, Value]:
    """The indices and shape of a sparse tensor whose entries start each of their sorted `rows`.

    A row is a position in a flattened tensor of `sizes`.
    """
    within = places(b, rows)
    indices = stack(b, [*unravel(b, rows, sizes), within], axis=1)
    return indices, vector(b, *sizes, count_to_hold(b, within))


def splits_of(b: Builder, lengths: Value) -> Value:
    return b.CumSum(vector(b, 0, lengths), 0)


def lengths_of(b: Builder, splits: Value) -> Value:
    return b.Sub(slice_axis(b, splits, 0, 1), slice_axis(b, splits, 0, 0, -1))


def rows_and_places(b: Builder, splits: Value, total: Size | None = None) -> tuple[Value, Value]:
    """For each value of a ragged tensor, its row and its place in that row."""
    order = iota(b, last(b, splits) if total is None else total)
    filled = true_positions(b, b.Greater(lengths_of(b, splits), 0))
    starts = b.ScatterElements(
        full(b, b.Shape(order), 0, DType.INT64),
        b.Gather(splits, filled),
        full(b, b.Shape(filled), 1, DType.INT64),
    )
    rows = b.Gather(filled, b.Sub(b.CumSum(starts, 0), 1))
    return rows, b.Sub(order, b.Gather(splits, rows))


def repeated(b: Builder, x: Value, count: Size) -> Value:
    """A scalar as a vector of `count` elements. A vector of that length stays as it is."""
    return b.Expand(flatten(b, x), vector(b, count))


def located(b: Builder, indices: Value, shape: Value) -> tuple[list[Value], list[Value]]:
    """The entries' coordinates and the dense sizes, one of each for each axis."""
    if shape.static_shape is None and indices.shape and isinstance(indices.shape[-1], int):
        shape = reshape(b, shape, indices.shape[-1])
    sizes = elements(b, shape, "the dense shape")
    return columns(b, indices, len(sizes)), sizes
