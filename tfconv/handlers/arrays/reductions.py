"""Reductions, and the search for the largest elements."""

from __future__ import annotations

import math

from tfconv.errors import Unsupported
from tfconv.handlers.common.indices import one_hot_mask
from tfconv.handlers.elementwise.logic import is_finite
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import along_axis
from tfconv.ir.idioms import axis_of, cast, dim, flatten, vector
from tfconv.ir.rewrite import P, match
from tfconv.ir.shapes import may_be_nan

# What `axis=None` is for a tensor whose rank is open.
_EVERY_AXIS = P.Cast(P.Range(0, P.Cast(P.Size(P.Shape("x"))), 1))


def reduce(b: Builder, op: str, x: Value, axes: Value, keep_dims: bool) -> Value:
    """An empty list of axes reduces nothing, where ONNX's default is to reduce all."""
    axes = vector(b, axes)
    if axes.shape == (0,):
        return x
    if not keep_dims and (found := match(_EVERY_AXIS, axes)) and found["x"] is x:
        return b.apply(op, flatten(b, x), [0], keepdims=0)
    attrs = {"keepdims": keep_dims, "noop_with_empty_axes": None if axes.is_constant else 1}
    return b.apply(op, x, axes, **attrs)


@handler("Sum", linear=True)
def reduce_sum(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return reduce(b, "ReduceSum", x, axes, keep_dims)


@handler("Prod")
def reduce_prod(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return reduce(b, "ReduceProd", x, axes, keep_dims)


@handler("Max")
def reduce_max(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return reduce(b, "ReduceMax", x, axes, keep_dims)


@handler("Min")
def reduce_min(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return reduce(b, "ReduceMin", x, axes, keep_dims)


@handler("Mean", linear=True)
def reduce_mean(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    """ONNX leaves the mean of integers, and of no elements, to the runtime."""
    if x.dtype.is_float and not _may_reduce_nothing(x, axes):
        return reduce(b, "ReduceMean", x, axes, keep_dims)
    count = b.ReduceProd(b.Gather(b.Shape(x), vector(b, axes)), [0], keepdims=0)
    if x.dtype.is_float:
        wide = DType.FLOAT64 if x.dtype is DType.FLOAT64 else DType.FLOAT32
    else:
        wide, count = DType.UINT64 if x.dtype is DType.UINT64 else DType.INT64, b.Max(count, 1)
    total = reduce(b, "ReduceSum", cast(b, x, wide), axes, keep_dims)
    return cast(b, b.Div(total, cast(b, count, wide)), x.dtype)


def _may_reduce_nothing(x: Value, axes: Value) -> bool:
    """Whether the first axis, or an empty one, is reduced. The legalizer guards other means."""
    if not x.shape or axes.array is None:
        return False
    reduced = [axis % len(x.shape) for axis in axes.array.flat]
    is_open = 0 in reduced and not isinstance(x.shape[0], int)
    return is_open or any(x.shape[axis] == 0 for axis in reduced)


@handler("Any")
def reduce_any(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return b.Greater(reduce(b, "ReduceSum", cast(b, x, DType.FLOAT32), axes, keep_dims), 0)


@handler("All")
def reduce_all(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return b.Not(reduce_any(b, b.Not(x), axes, keep_dims=keep_dims))


@handler("EuclideanNorm")
def euclidean_norm(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    total = reduce(b, "ReduceSum", b.Mul(x, x), axes, keep_dims)
    return cast(b, b.Sqrt(total if x.dtype.is_float else cast(b, total, DType.FLOAT64)), x.dtype)


@handler("L2Loss")
def l2_loss(b: Builder, x: Value) -> Value:
    return b.Mul(b.ReduceSum(b.Mul(x, x), keepdims=0), 0.5)


@handler("ArgMax", "ArgMin")
def position_of_extreme(
    b: Builder, x: Value, axis: Value, *, output_type: DType, node: Node, xla_compiled: bool = False
) -> Value:
    """TensorFlow takes an element only if it beats the dtype's limit, which NaN never does."""
    if may_be_nan(x) and not _is_softmax_along(x, axis):
        limit = math.inf if xla_compiled else x.dtype.highest
        if node.op == "ArgMax":
            x = b.Where(b.Greater(x, -limit), x, -limit)
        else:
            x = b.Where(b.Less(x, limit), x, limit)
    return first_extreme(b, node.op, x, axis, output_type)


def first_extreme(b: Builder, op: str, x: Value, axis: Value, dtype: DType) -> Value:
    """ONNX's ArgMax or ArgMin, along an axis that may come at run time."""
    (index,) = along_axis(b, x, axis, lambda b, along: [b.apply(op, x, axis=along, keepdims=0)])
    return cast(b, index, dtype)


def _is_softmax_along(x: Value, axis: Value) -> bool:
    """Whether `x` is a Softmax along `axis`, so that a row is all NaN or has none."""
    if not (x.producer and x.op == "Softmax" and x.rank and axis.scalar is not None):
        return False
    return bool((x.producer.attrs.get("axis", -1) - axis.scalar) % x.rank == 0)


@handler("TopKV2")
def top_k(b: Builder, x: Value, k: Value, *, index_type: DType = DType.INT32) -> list[Value]:
    values, indices = b.multi("TopK", 2, x, vector(b, k), axis=-1)
    return [values, cast(b, indices, index_type)]


@handler("ApproxTopK", limits="with aggregate_to_topk")
def approximate_top_k(
    b: Builder,
    x: Value,
    *,
    k: int,
    reduction_dimension: int,
    is_max_k: bool,
    aggregate_to_topk: bool,
) -> list[Value]:
    """Exact, as on TensorFlow's CPU."""
    if not aggregate_to_topk:
        raise Unsupported("has aggregate_to_topk off, so its result depends on the device")
    axis = axis_of(x, reduction_dimension)
    values, indices = b.multi("TopK", 2, x, [k], axis=axis, largest=None if is_max_k else 0)
    return [values, cast(b, indices, DType.INT32)]


@handler("InTopKV2")
def in_top_k(
    b: Builder, scores: Value, targets: Value, k: Value, *, xla_compiled: bool = False
) -> Value:
    """Ties count as inside. A target out of range, or a non-finite row, gives False.

    XLA looks only at the target's own score, and takes that of one out of range to be 0.
    """
    last = b.const([-1])
    is_target = one_hot_mask(b, targets, dim(b, scores, -1))
    own = b.ReduceSum(b.Where(is_target, scores, 0), last, keepdims=1)
    better = b.ReduceSum(cast(b, b.Greater(scores, own), DType.FLOAT32), last, keepdims=0)
    is_valid = b.And(
        reduce_any(b, is_target, last, keep_dims=False),
        reduce_all(b, is_finite(b, scores), last, keep_dims=False),
    )
    if xla_compiled:
        is_valid = b.Squeeze(is_finite(b, own), last)
    return b.And(is_valid, b.Less(better, cast(b, k, DType.FLOAT32)))


@handler("InTopK")
def in_top_k_as_attribute(b: Builder, scores: Value, targets: Value, *, k: int) -> Value:
    return in_top_k(b, scores, targets, b.const(k))
