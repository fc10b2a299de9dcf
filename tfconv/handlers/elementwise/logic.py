"""Comparisons, logical ops and Select."""

from __future__ import annotations

import math

from tfconv.handlers.registry import handler, same_as_onnx
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, rank_of

same_as_onnx("Greater", "Less", GreaterEqual="GreaterOrEqual", LessEqual="LessOrEqual")
same_as_onnx("IsInf", IsNan="IsNaN", LogicalAnd="And", LogicalNot="Not", LogicalOr="Or")


@handler("ApproximateEqual")
def approximate_equal(b: Builder, x: Value, y: Value, *, tolerance: float) -> Value:
    return b.Less(b.Abs(b.Sub(x, y)), tolerance)


@handler("IsFinite")
def is_finite(b: Builder, x: Value) -> Value:
    return b.Less(b.Abs(x), math.inf)


@handler("Select", linear=True)
def select(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    """A vector of conditions chooses rows, where broadcasting would choose columns."""
    if rank_of(condition) == 1 and (rank := rank_of(y if x.shape is None else x)) > 1:
        condition = b.Unsqueeze(condition, list(range(1, rank)))
    return b.Where(condition, x, y)


@handler("SelectV2", linear=True)
def select_broadcasting(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    return b.Where(condition, x, y)


@handler("Where")
def true_positions(b: Builder, x: Value) -> Value:
    return b.Transpose(b.NonZero(x), perm=[1, 0])


@handler("Bucketize")
def bucketize(
    b: Builder, x: Value, *, boundaries: list[float], xla_compiled: bool = False
) -> Value:
    """NaN goes to the last bucket, and under XLA to the first."""
    x = cast(b, x, DType.FLOAT64 if x.dtype is DType.FLOAT64 else DType.FLOAT32)
    compare = b.GreaterOrEqual if xla_compiled else b.Less
    marks = cast(b, compare(b.Unsqueeze(x, [-1]), boundaries), DType.FLOAT32)
    count = b.ReduceSum(marks, [-1], keepdims=0)
    return cast(b, count if xla_compiled else b.Sub(len(boundaries), count), DType.INT32)
