"""Signs, extremes, rounding and remainders."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast
from tfconv.ir.shapes import is_non_negative
from tfconv.legalizer.lowerings.idioms import as_number, scalar
from tfconv.legalizer.registry import LOWERINGS, lowering
from tfconv.target import profile_of


@lowering("Reciprocal")
def reciprocal(b: Builder, x: Value) -> Value:
    return b.Div(1, x)


@lowering("Neg")
def neg(b: Builder, x: Value) -> Value:
    return b.Mul(x, -1)


@lowering("Abs")
def absolute(b: Builder, x: Value) -> Value:
    return x if x.dtype.is_unsigned else b.Mul(x, b.Sign(x))


@lowering("Sign")
def sign(b: Builder, x: Value) -> Value:
    signs = b.Sub(as_number(b, b.Greater(x, 0), x), as_number(b, b.Less(x, 0), x))
    return b.Add(signs, b.Mul(b.Tanh(x), 0)) if x.dtype.is_float else signs  # NaN stays NaN.


@lowering("Ceil", "Floor", "Round")
def already_whole(b: Builder, x: Value) -> Value | None:
    return None if x.dtype.is_float else x


@lowering("Round")
def round_half_to_even(b: Builder, x: Value) -> Value:
    floor = b.Floor(x)
    fraction, half = b.Sub(x, floor), b.Mul(floor, 0.5)
    is_odd = b.Greater(half, b.Floor(half))
    goes_up = b.Or(b.Greater(fraction, 0.5), b.And(is_odd, b.Not(b.Less(fraction, 0.5))))
    return b.Add(floor, as_number(b, goes_up, x))


@lowering("Sum")
def sum_in_pairs(b: Builder, *xs: Value) -> Value:
    return reduce(b.Add, xs)


@lowering("Mean")
def mean(b: Builder, *xs: Value) -> Value:
    return b.Div(b.Sum(*xs), len(xs))


@LOWERINGS.on("Max", "Min")
def extreme_in_pairs(b: Builder, node: Node) -> Value | None:
    return reduce(getattr(b, node.op), node.inputs) if len(node.inputs) > 2 else None


@LOWERINGS.on("Max", "Min")
def extreme_by_choosing(b: Builder, node: Node) -> Value | None:
    if len(node.inputs) != 2:
        return None
    x, y = node.inputs
    takes_x = b.Greater(x, y) if node.op == "Max" else b.Less(x, y)
    return b.Where(b.Or(takes_x, b.IsNaN(x)) if x.dtype.is_float else takes_x, x, y)


@lowering("Clip")
def clip(b: Builder, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    if low and low.scalar != -math.inf:
        x = b.Max(x, scalar(b, low))
    return b.Min(x, scalar(b, high)) if high and high.scalar != math.inf else x


@lowering("Pow")
def small_whole_power(b: Builder, x: Value, exponent: Value) -> Value | None:
    if exponent.rank or exponent.scalar not in range(1, 9):
        return None
    return reduce(b.Mul, [x] * int(exponent.scalar))


@lowering("Mod")
def remainder(b: Builder, x: Value, y: Value, *, fmod: int = 0) -> Value:
    if x.dtype.is_float:
        return _float_remainder(b, x, y)
    rest = b.Sub(x, b.Mul(b.Div(x, y), y))
    if fmod or (is_non_negative(x) and is_non_negative(y)):
        return rest
    signs = b.Mul(cast(b, rest, DType.FLOAT32), cast(b, y, DType.FLOAT32))
    return b.Add(rest, b.Mul(y, as_number(b, b.Less(signs, 0), y)))


def _float_remainder(b: Builder, x: Value, y: Value) -> Value:
    """C's fmod, by long division in binary, in which every subtraction is exact."""
    size, divisor = b.Abs(x), b.Abs(y)
    is_defined = b.And(b.Less(size, math.inf), b.Greater(divisor, 0))
    must_divide = b.And(is_defined, b.Not(b.Less(size, divisor)))
    dividend, unit = b.Where(must_divide, size, 0), b.Where(must_divide, divisor, 1)

    def marks_where_it_fits(b: Builder, step: Value, rest: Value) -> Value:
        return as_number(b, b.Not(b.Less(rest, step)), x)

    def has_any(b: Builder, marks: Value) -> Value:
        return b.Greater(b.ReduceSum(marks, keepdims=0), 0)

    def double(b: Builder, _: Value, step: Value) -> Step:
        marks = marks_where_it_fits(b, step, b.Sub(dividend, step))
        return Step([b.Add(step, b.Mul(step, marks))], proceed=has_any(b, marks))

    def subtract(b: Builder, _: Value, rest: Value, step: Value) -> Step:
        rest = b.Sub(rest, b.Mul(step, marks_where_it_fits(b, step, rest)))
        step = b.Max(b.Mul(step, 0.5), unit)
        return Step([rest, step], proceed=has_any(b, marks_where_it_fits(b, unit, rest)))

    (largest,) = _over_binades(b, double, [unit])
    rest, _ = _over_binades(b, subtract, [dividend, largest])
    return b.Where(must_divide, b.Mul(rest, b.Sign(x)), b.Where(is_defined, x, math.nan))


def _over_binades(b: Builder, body: Callable[..., Step], initial: list[Value]) -> list[Value]:
    """Loop until `body` is done or, if the target needs a fixed count, once for each exponent."""
    if not profile_of(b).restricts("Loop", "fixed_condition"):
        return loop(b, body, initial, condition=b.const(True))
    limits = np.finfo(initial[0].dtype.numpy)
    count = limits.maxexp - limits.minexp + limits.nmant + 1
    return loop(b, lambda *arguments: Step(body(*arguments).carried), initial, count=int(count))
