"""Histograms, ranks, and searches in sorted rows."""

from __future__ import annotations

from collections.abc import Callable

from tfconv.handlers.arrays.segments import reduce_unsorted
from tfconv.handlers.common.positions import (
    as_column,
    columns,
    length,
    positions,
    rows_and_places,
)
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import (
    cast,
    dim,
    flatten,
    full,
    int64,
    rank_of,
    reshape,
    slice_axis,
    static_dim,
    vector,
)

_SHORT_ROW = 32
"""Up to this length, comparing with a whole row needs no Loop and little memory."""


@handler("Bincount")
def bincount(
    b: Builder, x: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    """An empty `weights` tensor means a weight of 1 for each element."""
    ids = flatten(b, x)
    amounts = full(b, b.Shape(ids), 1, weights.dtype)
    if not binary_output and 0 not in (weights.shape or ()):
        either = b.Concat(flatten(b, weights), amounts, axis=0)
        amounts = slice_axis(b, either, 0, 0, length(b, ids))
    return reduce_unsorted(b, "Max" if binary_output else "Add", amounts, ids, size, 0)


@handler("DenseBincount")
def dense_bincount(
    b: Builder, x: Value, size: Value, weights: Value, *, binary_output: bool
) -> Value:
    if rank_of(x) < 2:
        return bincount(b, x, size, weights, binary_output=binary_output)
    rows = as_column(b, positions(b, x))
    return _bincount_by_row(b, rows, length(b, x), x, size, weights, binary_output)


@handler("SparseBincount")
def sparse_bincount(
    b: Builder,
    indices: Value,
    x: Value,
    shape: Value,
    size: Value,
    weights: Value,
    *,
    binary_output: bool,
) -> Value:
    if static_dim(shape, 0, "the rank of the sparse tensor") == 1:
        return bincount(b, x, size, weights, binary_output=binary_output)
    (rows,) = columns(b, indices, 1)
    return _bincount_by_row(b, rows, b.Gather(shape, 0), x, size, weights, binary_output)


@handler("RaggedBincount")
def ragged_bincount(
    b: Builder, splits: Value, x: Value, size: Value, weights: Value, *, binary_output: bool
) -> Value:
    rows, _ = rows_and_places(b, splits, length(b, x))
    return _bincount_by_row(b, rows, b.Sub(length(b, splits), 1), x, size, weights, binary_output)


def _bincount_by_row(
    b: Builder, rows: Value, count: Value, x: Value, size: Value, weights: Value, binary: bool
) -> Value:
    x, size = int64(b, x), reshape(b, int64(b, size), [])
    ids = b.Where(b.Less(x, size), b.Add(b.Mul(rows, size), x), -1)
    bins = bincount(b, ids, b.Mul(count, size), weights, binary_output=binary)
    return reshape(b, bins, count, size)


@handler("HistogramFixedWidth")
def histogram(b: Builder, x: Value, bounds: Value, count: Value, *, dtype: DType) -> Value:
    """Values outside the bounds count for the first or the last bin."""
    low, high, bins = b.Gather(bounds, 0), b.Gather(bounds, 1), cast(b, count, DType.FLOAT64)
    low_end, high_end = (b.Div(cast(b, end, DType.FLOAT64), bins) for end in (low, high))
    offsets = cast(b, b.Sub(b.Max(x, low), low), DType.FLOAT64)
    ids = b.Min(b.Div(offsets, b.Sub(high_end, low_end)), b.Sub(bins, 1))
    return bincount(b, int64(b, ids), count, b.const([], dtype))


@handler("NthElement")
def nth_element(b: Builder, x: Value, n: Value, *, reverse: bool) -> Value:
    leaders, _ = b.multi("TopK", 2, x, vector(b, b.Add(n, 1)), largest=reverse)
    return b.Gather(leaders, n, axis=-1)


@handler("LowerBound")
def lower_bound(b: Builder, rows: Value, x: Value, *, out_type: DType) -> Value:
    return cast(b, _count_leading(b, rows, x, lambda b, entry, x: b.Less(entry, x)), out_type)


@handler("UpperBound")
def upper_bound(b: Builder, rows: Value, x: Value, *, out_type: DType) -> Value:
    counts = _count_leading(b, rows, x, lambda b, entry, x: b.Not(b.Less(x, entry)))
    return cast(b, counts, out_type)


def _count_leading(
    b: Builder, rows: Value, x: Value, precedes: Callable[[Builder, Value, Value], Value]
) -> Value:
    """For each element of `x`, how many entries of its sorted row precede it."""
    width = dim(b, rows, 1)
    if width.is_constant and width.scalar <= _SHORT_ROW:
        before = precedes(b, b.Unsqueeze(rows, [1]), b.Unsqueeze(x, [2]))
        return b.ReduceSum(cast(b, before, DType.INT32), [2], keepdims=0)

    def bisect(b: Builder, _: Value, counts: Value, stride: Value) -> Step:
        stride = b.Div(b.Add(stride, 1), 2)
        guess = b.Min(b.Add(counts, stride), width)
        entries = b.GatherElements(rows, b.Sub(guess, 1), axis=1)
        counts = b.Where(precedes(b, entries, x), guess, counts)
        return Step([counts, stride], proceed=b.Greater(stride, 1))

    start = [full(b, b.Shape(x), 0, DType.INT64), b.Add(width, 1)]
    return loop(b, bisect, start, condition=b.Greater(width, 0))[0]
