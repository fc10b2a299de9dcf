"""sort and top-k. Every sort is stable, since TopK puts the lower index first in a tie."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tfconv.errors import Unsupported
from tfconv.handlers.common.operands import Call
from tfconv.handlers.registry import handler
from tfconv.handlers.stablehlo.bodies import Body
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    Size,
    along,
    cast,
    dim,
    int64,
    iota,
    rank_of,
    sizes_of,
    slice_axis,
    vector,
)
from tfconv.ir.regions import Region
from tfconv.ir.rewrite import Attr, P, Scalar, match
from tfconv.ir.shapes import may_be_nan

_COMPARE, _SELECT = P["stablehlo.compare"], P["stablehlo.select"]
_ORDERED = _COMPARE(
    "x", "y", comparison_direction=Attr("direction", ""), compare_type=Attr("kind", "")
)
_TIE = P["stablehlo.and"](_COMPARE("x", "y", comparison_direction="EQ"), "rest")
_LEXICOGRAPHIC = P["stablehlo.or"](_ORDERED, _TIE) | _ORDERED
# JAX makes all zeros alike, and all NaNs, before it compares floats.
_ONE_ZERO = _SELECT(_COMPARE("x", 0, comparison_direction="EQ"), 0, "x")
_CANONICAL = _SELECT(_COMPARE("x", "x", comparison_direction="NE"), Scalar("nan"), _ONE_ZERO)
_BEYOND_FLOAT32, _BELOW_FLOAT32 = 1e300, 1e-300


class _Key(NamedTuple):
    x: Value
    is_descending: bool
    has_signed_zeros: bool


@handler("stablehlo.sort", limits="quadratic time and memory for a comparator that is not by keys")
def sort(
    b: Builder, xs: list[Value], *, dimension: int = -1, body: Region, call: Call
) -> list[Value]:
    axis = dimension % rank_of(xs[0])
    if (count := dim(b, xs[0], axis)).scalar in (0, 1):
        return xs
    keys = _keys(body, xs)
    order = _order(b, keys, axis, count) if keys else _by_ranks(b, Body(body, call), xs, axis)
    return [b.GatherElements(x, order, axis=axis) for x in xs]


def ascending(b: Builder, x: Value) -> Value:
    """Sorted along the last axis, in the total order."""
    return _best(b, x, _Key(x, False, True), rank_of(x) - 1, dim(b, x, -1))[0]


def _keys(comparator: Region, xs: Sequence[Value]) -> list[_Key] | None:
    """The operands that the comparator orders by, the most significant first."""
    keys, arguments = [], comparator.graph.inputs
    rest: Value | None = comparator.graph.outputs[0]
    while rest:
        found = match(_LEXICOGRAPHIC, rest)
        if not found or found["direction"] not in ("LT", "GT"):
            return None
        sides = [_uncanonical(found[name]) for name in "xy"]
        if sides[0] not in arguments[::2]:
            return None
        position = arguments.index(sides[0])
        is_raw = sides[0] is found["x"]
        if sides[1] is not arguments[position + 1] or is_raw != (sides[1] is found["y"]):
            return None
        is_signed = is_raw and found["kind"] == "TOTALORDER"
        keys.append(_Key(xs[position // 2], found["direction"] == "GT", is_signed))
        rest = found.get("rest")
    return keys


def _uncanonical(x: Value) -> Value:
    found = match(_CANONICAL, x)
    return found["x"] if found and math.isnan(found["nan"]) else x


def _order(b: Builder, keys: Sequence[_Key], axis: int, count: Size) -> Value:
    """The first `count` positions in sorted order, by one pass for each key."""
    passes = [(part, key.is_descending) for key in keys for part in _comparable(b, key)]
    order = None
    for number, (part, is_descending) in reversed(list(enumerate(passes))):
        part = b.GatherElements(part, order, axis=axis) if order else part
        taken = vector(b, dim(b, part, axis) if number else count)
        _, step = b.multi("TopK", 2, part, taken, axis=axis, largest=None if is_descending else 0)
        order = b.GatherElements(order, step, axis=axis) if order else step
    assert order
    return order


def _comparable(b: Builder, key: _Key) -> list[Value]:
    """Keys that TopK can order, the most significant first. NaN is above infinity."""
    x = key.x
    if x.dtype is DType.UINT64:
        return [b.Add(int64(b, x), DType.INT64.lowest)]
    if not x.dtype.is_float:
        return [x if x.dtype is DType.INT32 else int64(b, x)]
    if not may_be_nan(x):
        return [x]
    wide = cast(b, x, DType.FLOAT64)
    is_nan, sign = b.IsNaN(wide), b.Clip(b.Reciprocal(wide), -1, 1)
    if x.dtype is DType.FLOAT64:
        parts = [wide, sign] if key.has_signed_zeros else [wide]
        return [cast(b, is_nan, DType.INT32), *(b.Where(is_nan, 0, part) for part in parts)]
    wide = b.Min(wide, _BEYOND_FLOAT32)
    wide = b.Add(wide, b.Mul(sign, _BELOW_FLOAT32)) if key.has_signed_zeros else wide
    return [b.Where(is_nan, math.inf, wide)]


def _by_ranks(b: Builder, comparator: Body, xs: Sequence[Value], axis: int) -> Value:
    """Count for each element those that come before it."""
    b.note("compares every pair of elements, in quadratic time and memory")
    sizes = sizes_of(b, xs[0])
    pairs, rank = vector(b, *sizes[: axis + 1], *sizes[axis:]), len(sizes) + 1
    own, others = ([b.Expand(b.Unsqueeze(x, [at]), pairs) for x in xs] for at in (axis + 1, axis))

    def less(left: list[Value], right: list[Value]) -> Value:
        return comparator(b, *(x for pair in zip(left, right, strict=True) for x in pair))[0]

    line = iota(b, sizes[axis])
    is_earlier = b.Less(along(b, line, axis + 1, rank), along(b, line, axis, rank))
    before, after = less(others, own), less(own, others)
    precedes = b.Where(b.Xor(before, after), int64(b, before), int64(b, is_earlier))
    ranks = b.ReduceSum(precedes, [axis + 1], keepdims=0)
    return _order(b, [_Key(ranks, False, False)], axis, sizes[axis])


@handler("stablehlo.chlo.top_k")
def top_k(b: Builder, x: Value, count: Value | None = None, *, k: int = 0) -> list[Value]:
    values, order = _best(b, x, _Key(x, True, True), rank_of(x) - 1, count or k)
    return [values, cast(b, order, DType.INT32)]


@handler("stablehlo.ApproxTopK", limits="exact, with aggregate_to_topk")
def approx_top_k(
    b: Builder, x: Value, labels: Value, *rest: Value, reduction_dim: int, body: Region, node: Node
) -> list[Value]:
    """The CPU finds the exact elements too."""
    keys = _keys(body, [x, labels])
    if not keys or len(keys) > 1 or not node.attrs.get("aggregate_to_topk"):
        raise Unsupported("needs aggregate_to_topk=True, and JAX's own comparator")
    count = rest[2] if len(rest) > 2 else node.attrs["top_k"]
    values, order = _best(b, x, keys[0], reduction_dim, count)
    return [values, b.GatherElements(labels, order, axis=reduction_dim)]


def _best(b: Builder, x: Value, key: _Key, axis: int, count: Size) -> list[Value]:
    if int64(b, count).scalar == 0:  # TopK's k must be positive.
        return [nothing := slice_axis(b, x, axis, 0, 0), int64(b, nothing)]
    order = _order(b, [key], axis, count)
    return [b.GatherElements(x, order, axis=axis), order]
