"""Comparisons, tests and Where."""

from __future__ import annotations

import math

import numpy as np

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, flatten, iota, reshape, stack
from tfconv.ir.ops.operands import broadcast
from tfconv.ir.shapes import may_be_nan
from tfconv.legalizer.lowerings.idioms import as_number, computes, index, scalar
from tfconv.legalizer.registry import LOWERINGS, lowering


def _unless_nan(b: Builder, condition: Value, *operands: Value) -> Value:
    for x in filter(may_be_nan, operands):
        condition = b.And(condition, b.Not(b.IsNaN(x)))
    return condition


@LOWERINGS.on("GreaterOrEqual", "LessOrEqual")
def at_least(b: Builder, node: Node) -> Value:
    x, y = node.inputs
    strict, opposite = (b.Greater, b.Less) if node.op == "GreaterOrEqual" else (b.Less, b.Greater)
    if (may_be_nan(x) or may_be_nan(y)) and b.target.has("Equal", x.dtype):
        return b.Or(strict(x, y), b.Equal(x, y))
    return _unless_nan(b, b.Not(opposite(x, y)), x, y)


@LOWERINGS.on("Greater", "Less")
def order_of_large_integers(b: Builder, node: Node) -> Value | None:
    """Rounding keeps the order or makes a tie, and in a tie the difference cannot overflow."""
    x, y = node.inputs if node.op == "Greater" else reversed(node.inputs)
    if not x.dtype.is_integer or b.target.has(node.op, x.dtype):
        return None
    rough_x, rough_y = cast(b, x, DType.FLOAT32), cast(b, y, DType.FLOAT32)
    if y.scalar == 0 or x.scalar == 0:
        return b.Greater(rough_x, rough_y)
    difference = b.Sub(cast(b, x, DType.INT64), cast(b, y, DType.INT64))
    wins_tie = b.And(
        b.Not(b.Less(rough_x, rough_y)), b.Greater(cast(b, difference, DType.FLOAT32), 0)
    )
    return b.Or(b.Greater(rough_x, rough_y), wins_tie)


@lowering("Equal")
def equal(b: Builder, x: Value, y: Value) -> Value | None:
    if b.target.has("Equal", x.dtype):
        return None
    if x.dtype is DType.STRING:
        return b.Equal(*_numbered(b, x, y))
    return _unless_nan(b, b.Not(b.Or(b.Less(x, y), b.Greater(x, y))), x, y)


def _numbered(b: Builder, x: Value, y: Value) -> list[Value]:
    """Integers that are equal where the strings are."""
    for known, other in ((x, y), (y, x)):
        if known.array is not None:
            words, codes = np.unique(known.array.ravel(), return_inverse=True)
            looked_up = b.LabelEncoder(
                other,
                keys_strings=words.tolist(),
                values_int64s=range(len(words)),
                default_int64=-1,
            )
            return [looked_up, b.const(codes.reshape(known.array.shape), DType.INT64)]
    numbers = b.multi("Unique", 3, b.Concat(flatten(b, x), flatten(b, y), axis=0), sorted=0)[2]
    border = flatten(b, b.Size(x))
    halves = b.Slice(numbers, [0], border), b.Slice(numbers, border, flatten(b, b.Size(numbers)))
    return [reshape(b, half, b.Shape(z)) for half, z in zip(halves, (x, y), strict=True)]


@lowering("Xor")
def xor(b: Builder, x: Value, y: Value) -> Value:
    return b.And(b.Or(x, y), b.Not(b.And(x, y)))


@lowering("IsNaN")
def is_nan(b: Builder, x: Value) -> Value:
    return b.Not(b.Or(b.Greater(x, 0), b.Less(x, 1)))


@lowering("IsInf")
def is_inf(b: Builder, x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    # Not the dtype's own limit where the target narrows it.
    dtype = x.dtype if computes(b, "Greater", x.dtype) else DType.FLOAT32
    if detect_negative and detect_positive:
        return b.Greater(b.Abs(x), dtype.highest)
    if detect_negative:
        return b.Less(x, dtype.lowest)
    return b.Greater(x, dtype.highest if detect_positive else math.inf)


@lowering("Where")
def where_between_two_constants(b: Builder, condition: Value, x: Value, y: Value) -> Value | None:
    if x.scalar is None or y.scalar is None or x.rank or y.rank:
        return None
    return b.Gather(stack(b, [y, x]), cast(b, condition, DType.INT32))


@lowering("Where")
def where_by_arithmetic(b: Builder, condition: Value, x: Value, y: Value) -> Value | None:
    if x.dtype is DType.STRING:
        return None
    if x.dtype is DType.BOOL:
        return b.Or(b.And(condition, x), b.And(b.Not(condition), y))
    chosen, rejected = as_number(b, condition, x), as_number(b, b.Not(condition), x)
    if x.dtype.is_integer:
        return b.Add(b.Mul(x, chosen), b.Mul(y, rejected))
    # A mask would let NaN and infinity through, but anything to the power of 0 is 1.
    return b.Mul(b.Pow(x, chosen), b.Pow(y, rejected))


@lowering("Where")
def where_by_gathering(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    if broadcast(x.shape, y.shape) == () and condition.rank == 0:
        return b.Gather(stack(b, [y, x]), cast(b, scalar(b, condition), DType.INT32))
    first, second = (reshape(b, index(b, iota(b, b.Size(z))), b.Shape(z)) for z in (x, y))
    positions = b.Where(condition, first, b.Add(second, index(b, b.Size(x))))
    return b.Gather(b.Concat(flatten(b, x), flatten(b, y), axis=0), positions)
