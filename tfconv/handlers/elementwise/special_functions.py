"""The gamma and zeta functions' family."""

from __future__ import annotations

import math

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.formulas import polynomial
from tfconv.ir.idioms import cast, flatten

_SHIFT = 8  # From here on, the terms below give float64's precision.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4, ...


@handler("Lgamma")
def lgamma(b: Builder, x: Value) -> Value:
    """Stirling's series in float64, shifted up, and reflected for the left half."""
    wide = cast(b, x, DType.FLOAT64)
    is_left = b.Less(wide, 0.5)
    z = b.Where(is_left, b.Sub(1, wide), wide)
    far = b.Add(z, _SHIFT)
    terms = [bernoulli / (2 * n * (2 * n - 1)) for n, bernoulli in enumerate(_BERNOULLI, 1)]
    series = b.Div(polynomial(b, b.Reciprocal(b.Mul(far, far)), terms), far)
    right = b.Add(b.Mul(b.Sub(far, 0.5), b.Sub(b.Log(far), 1)), series)
    right = b.Add(right, (math.log(2 * math.pi) - 1) / 2)
    for step in range(_SHIFT):
        right = b.Sub(right, b.Log(b.Add(z, step)))
    size = b.Abs(wide)
    sine = b.Sin(b.Mul(b.Sub(size, b.Floor(size)), math.pi))
    left = b.Sub(b.Log(b.Div(math.pi, sine)), right)
    result = b.Where(b.Equal(size, math.inf), math.inf, b.Where(is_left, left, right))
    return cast(b, result, x.dtype)


@handler("Digamma")
def digamma(b: Builder, x: Value) -> Value:
    """The derivative of the series in `lgamma`. TensorFlow gives NaN at the poles below zero."""
    wide = cast(b, x, DType.FLOAT64)
    is_left = b.Less(wide, 0)
    z = b.Where(is_left, b.Sub(1, wide), wide)
    far = b.Add(z, _SHIFT)
    terms = [0, *(bernoulli / (2 * n) for n, bernoulli in enumerate(_BERNOULLI, 1))]
    series = polynomial(b, b.Reciprocal(b.Mul(far, far)), terms)
    right = b.Sub(b.Sub(b.Log(far), b.Div(0.5, far)), series)
    for step in range(_SHIFT):
        right = b.Sub(right, b.Reciprocal(b.Add(z, step)))
    angle = b.Mul(b.Sub(wide, b.Floor(wide)), math.pi)
    left = b.Sub(right, b.Div(b.Mul(b.Cos(angle), math.pi), b.Sin(angle)))
    left = b.Where(b.Equal(angle, 0), math.nan, left)
    return cast(b, b.Where(is_left, left, right), x.dtype)


@handler("Zeta")
def zeta(b: Builder, x: Value, q: Value) -> Value:
    """Hurwitz's function: its first terms, and Euler and Maclaurin's formula for the rest."""
    s, start = (cast(b, each, DType.FLOAT64) for each in (x, q))
    is_whole = b.Equal(b.Floor(s), s)
    is_pole = b.And(b.LessOrEqual(start, 0), b.Equal(b.Floor(start), start))
    below_zero = b.Where(b.Or(is_pole, b.Not(b.Less(start, 0))), 0, b.Ceil(b.Neg(start)))
    count = b.Add(b.ReduceMax(b.Pad(flatten(b, below_zero), [0, 1]), keepdims=0), 2 * _SHIFT)

    def add_term(b: Builder, k: Value, total: Value) -> Step:
        return Step([b.Add(total, b.Pow(b.Add(start, cast(b, k, s.dtype)), b.Neg(s)))])

    far = b.Add(start, count)
    power = b.Pow(far, b.Neg(s))
    rest = b.Add(b.Div(b.Pow(far, b.Sub(1, s)), b.Sub(s, 1)), b.Mul(power, 0.5))
    derivative = b.Div(b.Mul(power, s), far)
    for n, bernoulli in enumerate(_BERNOULLI, 1):
        rest = b.Add(rest, b.Mul(derivative, bernoulli / math.factorial(2 * n)))
        rising = b.Mul(b.Add(s, 2 * n - 1), b.Add(s, 2 * n))
        derivative = b.Mul(derivative, b.Div(rising, b.Mul(far, far)))
    total = b.refine(loop(b, add_term, [rest], count=count)[0], rest.shape)
    is_even = b.Equal(b.Mul(b.Floor(b.Mul(s, 0.5)), 2), s)
    total = b.Where(is_pole, b.Where(is_even, b.const(math.inf, s.dtype), math.nan), total)
    is_undefined = b.Or(b.Less(s, 1), b.And(b.Less(start, 0), b.Not(is_whole)))
    return cast(
        b, b.Where(b.Equal(s, 1), math.inf, b.Where(is_undefined, math.nan, total)), x.dtype
    )


@handler("Polygamma")
def polygamma(b: Builder, n: Value, x: Value) -> Value:
    order, wide = (cast(b, each, DType.FLOAT64) for each in (n, x))
    sign = b.Sub(b.Mul(b.Sub(order, b.Mul(b.Floor(b.Mul(order, 0.5)), 2)), 2), 1)
    following = b.Add(order, 1)
    result = b.Mul(b.Mul(sign, b.Exp(lgamma(b, following))), zeta(b, following, wide))
    result = b.Where(b.Equal(order, 0), digamma(b, wide), result)
    return cast(b, b.Where(b.Equal(b.Floor(order), order), result, math.nan), x.dtype)
