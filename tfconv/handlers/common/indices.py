"""Index tensors: their type, one-hot masks, and indices that are out of range.

TensorFlow's own kernels stop on an index that is out of range, and XLA does not.
"""

from __future__ import annotations

from functools import reduce

from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, dim, int64, iota, rank_of


def clamped(b: Builder, indices: Value, size: Value, *, from_the_end: bool = False) -> Value:
    """Each index moved to the nearest one that an axis of `size` has, as in an XLA read.

    With `from_the_end`, a negative index counts back from `size`.
    """
    size = cast(b, size, indices.dtype)
    return b.Min(b.Max(indices, b.Neg(size) if from_the_end else 0), b.Sub(size, 1))


def clamped_writes(b: Builder, start: Value, rows: Value, size: Value) -> tuple[Value, Value]:
    """The first index and the rows that remain, if each row is written at its clamped index."""
    count = dim(b, rows, 0)
    first, last = (clamped(b, at, size) for at in (start, b.Sub(b.Add(start, count), 1)))
    slots = b.Add(first, iota(b, b.Min(b.Add(b.Sub(last, first), 1), count)))
    latest = b.Where(b.Equal(slots, last), b.Sub(count, 1), b.Sub(slots, start))
    return first, b.Gather(rows, latest, axis=0)


def is_loop_counter(index: Value) -> bool:
    """A read at the counter needs no clamp, which would hide a recurrent layer from fusion.

    The counter is never negative, and past the end of the axis the runtime stops.
    """
    while index.producer and index.op in ("Cast", "Squeeze", "Unsqueeze"):
        index = index.producer.inputs[0]
    body = index.graph
    return body is not None and body.parent is not None and body.inputs[:1] == [index]


def within_bounds(b: Builder, coordinates: list[Value], sizes: list[Value]) -> Value:
    """Where every coordinate is from 0 to its size less one."""
    pairs = zip(coordinates, sizes, strict=True)
    return reduce(b.And, [b.And(b.Greater(at, -1), b.Less(at, size)) for at, size in pairs])


def as_indices(b: Builder, indices: Value) -> Value:
    return indices if indices.dtype is DType.INT32 else int64(b, indices)


def one_hot_mask(b: Builder, indices: Value, depth: Value, axis: int = -1) -> Value:
    indices = as_indices(b, indices)
    classes = cast(b, iota(b, depth), indices.dtype)
    if axis != -1 and (later := rank_of(indices) - axis):
        classes = b.Unsqueeze(classes, list(range(1, 1 + later)))
    return b.Equal(b.Unsqueeze(indices, [axis]), classes)
