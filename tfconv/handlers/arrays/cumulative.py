"""Running sums and products."""

from __future__ import annotations

import math
from collections.abc import Callable

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.formulas import log1p
from tfconv.ir.idioms import Size, dim, flip, pad_axis, require_int, reshape, slice_axis


@handler("Cumsum", linear=True)
def cumsum(b: Builder, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return b.CumSum(x, axis, exclusive=exclusive, reverse=reverse)


@handler("Cumprod", limits="a constant axis")
def cumprod(b: Builder, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return scan_by_doubling(b, lambda b, x, y: b.Mul(x, y), 1, x, axis, exclusive, reverse)


@handler("CumulativeLogsumexp", limits="a constant axis")
def cumulative_logsumexp(
    b: Builder, x: Value, axis: Value, *, exclusive: bool, reverse: bool
) -> Value:
    return scan_by_doubling(b, _log_add_exp, -math.inf, x, axis, exclusive, reverse)


def _log_add_exp(b: Builder, x: Value, y: Value) -> Value:
    gap = b.Where(b.Equal(x, y), 0, b.Abs(b.Sub(x, y)))  # inf - inf would be NaN.
    return b.Add(b.Max(x, y), log1p(b, b.Exp(b.Neg(gap))))


def scan_by_doubling(
    b: Builder,
    combine: Callable[[Builder, Value, Value], Value],
    neutral: float,
    x: Value,
    axis: Value,
    exclusive: bool,
    reverse: bool,
) -> Value:
    """Combine each element with the one 1, 2, 4, ... places before it: log2(n) steps in all."""
    along = require_int(axis, "the axis")
    length = dim(b, x, along)

    def delayed(b: Builder, y: Value, places: Size) -> Value:
        padded = pad_axis(b, y, along, places, 0, neutral)
        return reshape(b, slice_axis(b, padded, along, 0, length), b.Shape(y))

    def double(inner: Builder, _: Value, y: Value, places: Value) -> Step:
        further = inner.Mul(places, 2)
        combined = combine(inner, delayed(inner, y, places), y)
        return Step([combined, further], proceed=inner.Less(further, length))

    y = flip(b, x, along) if reverse else x
    if length.scalar is None:
        y, _ = loop(b, double, [y, b.const(1)], condition=b.Less(1, length))
    else:
        for step in range(max(length.scalar - 1, 0).bit_length()):
            y = combine(b, delayed(b, y, 2**step), y)
    y = delayed(b, y, 1) if exclusive else y
    return flip(b, y, along) if reverse else y
