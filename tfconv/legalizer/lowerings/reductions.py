"""Reductions, running sums and rankings."""

from __future__ import annotations

from functools import reduce
from typing import Any

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import Step, along_axis, loop
from tfconv.ir.idioms import (
    axis_of,
    cast,
    dim,
    flip,
    full,
    move_axis,
    pad_axis,
    product,
    rank_of,
    require_int,
    require_ints,
    shape_of,
    slice_axis,
    static_dim,
    vector,
)
from tfconv.ir.ops import Trait, ops_with
from tfconv.legalizer.lowerings.idioms import scalar
from tfconv.legalizer.registry import LOWERINGS, lowering
from tfconv.legalizer.workarounds.reductions import exact_sum


def _axes(x: Value, axes: Value | None) -> list[int]:
    return (require_ints(axes, "the axes") if axes else []) or list(range(rank_of(x)))


@LOWERINGS.on(*ops_with(Trait.REDUCES))
def over_no_axes(b: Builder, node: Node) -> Value | None:
    x, axes = node.inputs[0], node.input_at(1)
    if not node.attrs.get("noop_with_empty_axes") or (axes and axes.shape != (0,)):
        return None
    return b.apply(node.op, b.Unsqueeze(x, [0]), [0], keepdims=0)


@lowering("ReduceL1")
def l1(b: Builder, x: Value, *axes: Value, **attrs: Any) -> Value:
    return exact_sum(b, b.Abs(x), *axes, **attrs)


@lowering("ReduceSumSquare")
def sum_square(b: Builder, x: Value, *axes: Value, **attrs: Any) -> Value:
    return exact_sum(b, b.Mul(x, x), *axes, **attrs)


@lowering("ReduceL2")
def l2(b: Builder, x: Value, *axes: Value, **attrs: Any) -> Value:
    return b.Sqrt(b.ReduceSumSquare(x, *axes, **attrs))


@lowering("ReduceLogSum")
def log_sum(b: Builder, x: Value, *axes: Value, **attrs: Any) -> Value:
    return b.Log(b.ReduceSum(x, *axes, **attrs))


@lowering("ReduceMean")
def mean(b: Builder, x: Value, axes: Value | None = None, *, keepdims: int = 1, **_: Any) -> Value:
    count = product(b, [dim(b, x, axis) for axis in _axes(x, axes)])
    return b.Div(exact_sum(b, x, axes, keepdims=keepdims), cast(b, count, x.dtype))


@LOWERINGS.on("ArgMax", "ArgMin", "ReduceMax", "ReduceMin", "TopK")
def extreme_of_uint64(b: Builder, node: Node) -> list[Value] | None:
    """Flipping the top bit turns the order of uint64 into that of int64."""
    x, *rest = node.inputs
    if x.dtype is not DType.UINT64:
        return None
    top = DType.INT64.lowest
    signed = b.Add(cast(b, x, DType.INT64), top)
    results = b.emit(node.op, [signed, *rest], node.attrs, len(node.outputs))
    if not node.op.startswith("Arg"):
        results[0] = cast(b, b.Add(results[0], top), x.dtype)
    return results


@LOWERINGS.on("ArgMax", "ArgMin")
def last_extreme(b: Builder, node: Node) -> Value | None:
    x, attrs = node.inputs[0], dict(node.attrs)
    if not attrs.pop("select_last_index", 0):
        return None
    from_the_end = b.apply(node.op, flip(b, x, attrs["axis"]), **attrs)
    return b.Sub(b.Sub(dim(b, x, attrs["axis"]), 1), from_the_end)


@lowering("GlobalAveragePool")
def global_average(b: Builder, x: Value) -> Value:
    return b.ReduceMean(x, list(range(2, rank_of(x))))


@lowering("GlobalMaxPool")
def global_max(b: Builder, x: Value) -> Value:
    return b.ReduceMax(x, list(range(2, rank_of(x))))


@lowering("TopK")
def smallest_by_negation(
    b: Builder, x: Value, k: Value, *, largest: int = 1, **attrs: Any
) -> list[Value] | None:
    if largest or x.dtype.is_unsigned:
        return None

    def reversed_order(z: Value) -> Value:
        return b.Neg(z) if z.dtype.is_float else b.Sub(-1, z)

    values, indices = b.multi("TopK", 2, reversed_order(x), k, **attrs)
    return [reversed_order(values), indices]


@lowering("TopK")
def always_sorted(
    b: Builder, x: Value, k: Value, *, sorted: int = 1, **attrs: Any
) -> list[Value] | None:
    return None if sorted else b.multi("TopK", 2, x, k, **attrs)


@lowering("TopK")
def sort_and_cut(b: Builder, x: Value, k: Value, *, axis: int, **attrs: Any) -> list[Value] | None:
    if k.is_constant:
        return None
    size = static_dim(x, axis, "the size of the sorted axis")
    ranked = b.multi("TopK", 2, x, [size], axis=axis, **attrs)
    return [slice_axis(b, part, axis, 0, k) for part in ranked]


@LOWERINGS.on(*ops_with(Trait.REDUCES))
def over_a_run_time_axis(b: Builder, node: Node) -> list[Value] | None:
    """Old opsets take the axes as an attribute, so branch on a single one."""
    x, axes = node.inputs[0], node.input_at(1)
    if axes is None or axes.is_constant or axes.shape != (1,) or not x.shape:
        return None
    keepdims = node.attrs.get("keepdims", 1)
    return along_axis(b, x, axes, lambda b, axis: [b.apply(node.op, x, [axis], keepdims=keepdims)])


@lowering("CumSum")
def running_sum(
    b: Builder, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0
) -> Value:
    """Not a product with a triangle of ones, whose zeros would spread NaN and infinity."""
    along = axis_of(x, require_int(axis, "the axis"))
    size = shape_of(x)[along]
    x = flip(b, x, along) if reverse else x
    if not isinstance(size, int):
        sums = _sums_in_a_loop(b, move_axis(b, x, along, 0))
        sums = slice_axis(b, sums, 0, 0, -1) if exclusive else slice_axis(b, sums, 0, 1)
        sums = move_axis(b, sums, 0, along)
    else:

        def delayed(z: Value, steps: int) -> Value:
            return slice_axis(b, pad_axis(b, z, along, steps, 0), along, 0, size)

        steps = [2**power for power in range(max(size - 1, 0).bit_length())]
        sums = reduce(lambda z, n: b.Add(z, delayed(z, n)), steps, delayed(x, exclusive))
    return flip(b, sums, along) if reverse else sums


def _sums_in_a_loop(b: Builder, x: Value) -> Value:
    """Sums of the first 0, 1, ..., n rows. The extra sum keeps the Loop from being empty."""
    padded = pad_axis(b, x, 0, 1, 0)

    def iterate(inner: Builder, row: Value, total: Value) -> Step:
        total = inner.Add(total, inner.Gather(padded, row))
        return Step([total], [total])

    zeros = full(b, vector(b, *(dim(b, x, axis) for axis in range(1, rank_of(x)))), 0, x.dtype)
    return loop(b, iterate, [zeros], count=scalar(b, dim(b, padded, 0)))[1]
