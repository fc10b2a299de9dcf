"""Reductions over the rows that share a segment id."""

from __future__ import annotations

from tfconv.handlers.arrays.accumulation import (
    EXTREMES,
    SUMS_AND_PRODUCTS,
    Accumulate,
    Reduction,
    accumulate,
    count_by_row,
    neutral,
    rows_like,
)
from tfconv.handlers.common.axes import merged
from tfconv.handlers.common.positions import as_column, last
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import cast, flatten, int64, rank_of, reshape, slice_axis, vector

_REDUCTIONS: dict[str, Reduction] = {"Sum": "Add", "Prod": "Mul", "Max": "Max", "Min": "Min"}


@handler("SegmentSum", "SegmentMean", linear=True)
@handler("SegmentProd", "SegmentMax", "SegmentMin")
def segment(b: Builder, x: Value, ids: Value, *, node: Node) -> Value:
    return _reduce_sorted(b, node.op.removeprefix("Segment"), x, ids)


@handler("SparseSegmentSum", "SparseSegmentSumWithNumSegments")
@handler("SparseSegmentMean", "SparseSegmentMeanWithNumSegments")
@handler("SparseSegmentSqrtN", "SparseSegmentSqrtNWithNumSegments")
def sparse_segment(
    b: Builder, x: Value, indices: Value, ids: Value, count: Value | None = None, *, node: Node
) -> Value:
    kind = node.op.removeprefix("SparseSegment").removesuffix("WithNumSegments")
    return _reduce_sorted(b, kind, b.Gather(x, indices), ids, count)


@handler("UnsortedSegmentSum", strategies=SUMS_AND_PRODUCTS, linear=True)
@handler("UnsortedSegmentProd", strategies=SUMS_AND_PRODUCTS)
@handler("UnsortedSegmentMax", "UnsortedSegmentMin", strategies=EXTREMES)
def unsorted_segment(
    b: Builder, x: Value, ids: Value, count: Value, *, node: Node, strategy: Accumulate
) -> Value:
    """A maximum starts from the lowest finite number, and a row with a negative id is dropped."""
    reduction = _REDUCTIONS[node.op.removeprefix("UnsortedSegment")]
    start = min(max(neutral(reduction, x.dtype), x.dtype.lowest), x.dtype.highest)
    rows = merged(b, x, rank_of(ids))
    return reduce_unsorted(b, reduction, rows, flatten(b, ids), count, start, strategy)


def reduce_unsorted(
    b: Builder,
    reduction: Reduction,
    x: Value,
    ids: Value,
    count: Value,
    start: float,
    strategy: Accumulate = accumulate,
) -> Value:
    """Reduce into `count` segments. Ids out of range go to an extra one, which is dropped."""
    ids, count = int64(b, ids), reshape(b, int64(b, count), [])
    rows = b.Where(b.And(b.Greater(ids, -1), b.Less(ids, count)), ids, count)
    totals = strategy(b, reduction, rows_like(b, x, b.Add(count, 1), start), rows, x)
    return slice_axis(b, totals, 0, 0, -1)


def _reduce_sorted(
    b: Builder, kind: str, x: Value, ids: Value, count: Value | None = None
) -> Value:
    """A segment without members is 0, except that its product is 1."""
    ids = int64(b, ids)
    count = count or b.Add(last(b, vector(b, -1, ids)), 1)
    reduction = _REDUCTIONS.get(kind, "Add")
    base = rows_like(b, x, count, neutral(reduction, x.dtype))
    totals = accumulate(b, reduction, base, ids, x, is_sorted=True)
    if kind in ("Sum", "Prod"):
        return totals
    members = as_column(b, count_by_row(b, ids, count, is_sorted=True), rank_of(x))
    if kind in ("Max", "Min"):
        return b.Where(b.Greater(members, 0), totals, 0)
    divisor = cast(b, b.Max(members, 1), x.dtype)
    return b.Div(totals, divisor if kind == "Mean" else b.Sqrt(divisor))
