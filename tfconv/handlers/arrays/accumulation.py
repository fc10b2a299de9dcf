"""Combine updates into the rows of a tensor, where several may be meant for one row.

ScatterND's `reduction` is never used: onnxruntime's threads race on a repeated index.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

from tfconv.handlers.common.positions import argsort, as_column, length, positions, true_positions
from tfconv.handlers.registry import Strategy, handler_of
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import Size, cast, dims, full, rank_of, slice_axis, vector

Reduction: TypeAlias = Literal["Add", "Mul", "Max", "Min"]
Combine: TypeAlias = Callable[[Builder, Value, Value], Value]
Accumulate: TypeAlias = Callable[..., Value]
"""A function with the signature of `accumulate`."""

_SEGMENT_OPS = {
    "Add": "UnsortedSegmentSum",
    "Mul": "UnsortedSegmentProd",
    "Max": "UnsortedSegmentMax",
    "Min": "UnsortedSegmentMin",
}
_COMBINED_AS = {
    DType.BOOL: DType.INT32,
    DType.FLOAT16: DType.FLOAT32,
    DType.BFLOAT16: DType.FLOAT32,
}


def neutral(reduction: Reduction, dtype: DType) -> float:
    """The reduction's identity element."""
    if reduction in ("Add", "Mul"):
        return int(reduction == "Mul")
    if dtype.is_float:
        return -math.inf if reduction == "Max" else math.inf
    return dtype.lowest if reduction == "Max" else dtype.highest


def rows_like(b: Builder, x: Value, count: Size, fill: float) -> Value:
    """`count` rows that are shaped like those of `x` and hold `fill`, or empty strings."""
    blank = "" if x.dtype is DType.STRING else fill
    return full(b, vector(b, count, dims(b, x, 1)), blank, x.dtype)


def accumulate(
    b: Builder,
    reduction: Reduction,
    base: Value,
    rows: Value,
    updates: Value,
    is_sorted: bool = False,
) -> Value:
    """Combine each `updates[i]` into row `rows[i]` of `base`. NaNs propagate.

    It uses the strategy that the table selects for the segment op with that reduction.
    """
    strategy: Accumulate = handler_of(b, _SEGMENT_OPS[reduction]).strategy
    return strategy(b, reduction, base, rows, updates, is_sorted)


def by_sorting(
    b: Builder,
    reduction: Reduction,
    base: Value,
    rows: Value,
    updates: Value,
    is_sorted: bool = False,
) -> Value:
    """Sort the updates by row and combine each run in a Loop."""
    dtype = base.dtype
    base, updates = (cast(b, x, _COMBINED_AS.get(dtype, dtype)) for x in (base, updates))

    def combine(b: Builder, x: Value, y: Value) -> Value:
        return b.apply("StringConcat" if dtype is DType.STRING else reduction, x, y)

    rows, totals = reduce_by_row(b, combine, rows, updates, is_sorted=is_sorted)
    return cast(b, place(b, base, rows, combine(b, b.Gather(base, rows), totals)), dtype)


def by_scatter(
    b: Builder,
    reduction: Reduction,
    base: Value,
    rows: Value,
    updates: Value,
    is_sorted: bool = False,
) -> Value:
    """One ScatterElements, which adds and multiplies from opset 16 and compares from 18."""
    dtype = base.dtype
    if dtype is DType.STRING:
        return by_sorting(b, reduction, base, rows, updates, is_sorted)
    base, updates = (cast(b, x, _COMBINED_AS.get(dtype, dtype)) for x in (base, updates))
    if updates.rank != 1:
        rows = b.Expand(as_column(b, rows, rank_of(updates)), b.Shape(updates))
    result = b.ScatterElements(base, rows, updates, reduction=reduction.lower())
    if reduction in ("Max", "Min") and dtype.is_float:
        # onnxruntime's max and min drop a NaN if a later update is a number.
        base_nans, new_nans = (b.Where(b.IsNaN(x), x, 0) for x in (base, updates))
        result = b.Add(result, b.ScatterElements(base_nans, rows, new_nans, reduction="add"))
    return cast(b, result, dtype)


SUMS_AND_PRODUCTS = Strategy(by_sorting), Strategy(by_scatter, since=16, needs="ScatterElements")
EXTREMES = Strategy(by_sorting), Strategy(by_scatter, since=18, needs="ScatterElements")


def count_by_row(b: Builder, rows: Value, count: Size, *, is_sorted: bool = False) -> Value:
    """How often each of 0 to `count` - 1 occurs in `rows`."""
    ones = full(b, b.Shape(rows), 1, DType.INT64)
    return accumulate(b, "Add", rows_like(b, ones, count, 0), rows, ones, is_sorted=is_sorted)


def place(b: Builder, base: Value, rows: Value, updates: Value) -> Value:
    """Replace rows of `base`. No row may be given two different updates."""
    return b.ScatterND(base, as_column(b, rows), updates)


def overwrite(b: Builder, base: Value, rows: Value, updates: Value) -> Value:
    """Replace rows of `base`. If a row has several updates, the last wins."""
    if rows.array is not None and len(set(rows.array.flat)) == rows.array.size:
        return place(b, base, rows, updates)
    candidates = b.Add(positions(b, rows), length(b, base))
    winners = accumulate(b, "Max", positions(b, base), rows, candidates)
    return b.Gather(b.Concat(base, updates, axis=0), winners)


def reduce_by_row(
    b: Builder, combine: Combine, rows: Value, updates: Value, *, is_sorted: bool = False
) -> tuple[Value, Value]:
    """The distinct `rows`, and for each its updates combined in their order."""
    if not is_sorted:
        order = argsort(b, rows)
        rows, updates = b.Gather(rows, order), b.Gather(updates, order)
    order = positions(b, rows)

    def same_row(b: Builder, distance: Value) -> tuple[Value, Value]:
        earlier = b.Sub(order, distance)
        exists = b.Greater(earlier, -1)
        earlier = b.Mul(earlier, cast(b, exists, DType.INT64))
        return earlier, b.And(exists, b.Equal(b.Gather(rows, earlier), rows))

    def double_reach(b: Builder, _: Value, totals: Value, reach: Value) -> Step:
        earlier, same = same_row(b, reach)
        combined = combine(b, b.Gather(totals, earlier), totals)
        totals = b.Where(as_column(b, same, rank_of(totals)), combined, totals)
        reach = b.Mul(reach, 2)
        return Step([totals, reach], proceed=_any(b, same_row(b, reach)[1]))

    one = b.const(1)
    totals, _ = loop(b, double_reach, [updates, one], condition=_any(b, same_row(b, one)[1]))
    following = slice_axis(b, vector(b, rows, -1), 0, 1)
    ends = true_positions(b, b.Not(b.Equal(rows, following)))
    return b.Gather(rows, ends), b.Gather(totals, ends)


def _any(b: Builder, mask: Value) -> Value:
    return b.Greater(b.Size(b.NonZero(mask)), 0)
