"""The regularized incomplete gamma and beta functions, as Loops that run until they converge."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

from tfconv.handlers.elementwise.special_functions import lgamma
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.formulas import log1p
from tfconv.ir.idioms import cast, full

_MOST_TERMS = 100_000  # The number that is needed grows as the root of the parameters.
_CONVERGED = 1e-15
_TINY = 1e-300


@handler("Igamma")
def lower_gamma(b: Builder, a: Value, x: Value) -> Value:
    return cast(b, _gamma_shares(b, a, x)[0], x.dtype)


@handler("Igammac")
def upper_gamma(b: Builder, a: Value, x: Value) -> Value:
    return cast(b, _gamma_shares(b, a, x)[1], x.dtype)


def _gamma_shares(b: Builder, a: Value, x: Value) -> tuple[Value, Value]:
    """The shares below and above `x`. Each has a continued fraction that suits its own tail."""
    a, x = (cast(b, each, DType.FLOAT64) for each in (a, x))
    is_valid = b.And(b.Greater(a, 0), b.GreaterOrEqual(x, 0))
    a = b.Where(is_valid, a, math.nan)  # This also ends the Loop at once.
    is_low = b.Less(x, b.Add(a, 1))

    def term(b: Builder, n: Value) -> tuple[Value, Value]:
        half = b.Floor(b.Mul(n, 0.5))
        low = b.Mul(b.Where(b.Less(b.Add(half, half), n), b.Neg(b.Add(a, half)), half), x)
        numerator = b.Where(is_low, low, b.Mul(n, b.Sub(a, n)))
        high = b.Add(b.Sub(x, a), b.Add(b.Add(n, n), 1))
        return numerator, b.Where(is_low, b.Add(a, n), high)

    fraction = _continued_fraction(b, b.Where(is_low, a, b.Add(b.Sub(x, a), 1)), term)
    tail = b.Div(b.Exp(b.Sub(b.Sub(b.Mul(a, b.Log(x)), x), lgamma(b, a))), fraction)
    tail = b.Where(b.And(is_valid, b.Equal(x, math.inf)), 0, tail)
    rest = b.Sub(1, tail)
    # At zero TensorFlow gives the lower share before it looks at `a`.
    return b.Where(b.Equal(x, 0), 0, b.Where(is_low, tail, rest)), b.Where(is_low, rest, tail)


@handler("Betainc")
def incomplete_beta(b: Builder, first: Value, second: Value, x: Value) -> Value:
    """Beyond the mean, the fraction is that of the mirrored distribution."""
    dtype = x.dtype
    first, second, x = (cast(b, each, DType.FLOAT64) for each in (first, second, x))
    bounds = [b.GreaterOrEqual(each, 0) for each in (first, second, x, b.Sub(1, x))]
    total = b.Add(first, second)
    is_valid = reduce(b.And, bounds, b.Greater(total, 0))
    total = b.Where(is_valid, total, math.nan)  # This also ends the Loop at once.
    is_low = b.Less(b.Mul(x, b.Add(total, 2)), b.Add(first, 1))
    p, q = b.Where(is_low, first, second), b.Where(is_low, second, first)
    z = b.Where(is_low, x, b.Sub(1, x))

    def term(b: Builder, n: Value) -> tuple[Value, Value]:
        m = b.Floor(b.Mul(n, 0.5))
        odd, even = b.Neg(b.Mul(b.Add(p, m), b.Add(total, m))), b.Mul(m, b.Sub(q, m))
        return b.Mul(b.Where(b.Less(b.Add(m, m), n), odd, even), z), b.Add(p, n)

    logarithms = [b.Mul(first, b.Log(x)), b.Mul(second, log1p(b, b.Neg(x))), lgamma(b, total)]
    scale = b.Sub(reduce(b.Add, logarithms), b.Add(lgamma(b, first), lgamma(b, second)))
    tail = b.Div(b.Exp(scale), _continued_fraction(b, p, term))
    share = b.Where(is_low, tail, b.Sub(1, tail))
    share = b.Where(b.Equal(first, 0), 1, b.Where(b.Equal(second, 0), 0, share))
    return cast(b, b.Where(is_valid, share, math.nan), dtype)


def _continued_fraction(
    b: Builder, first: Value, term: Callable[[Builder, Value], tuple[Value, Value]]
) -> Value:
    """`first + a1 / (b1 + a2 / (b2 + ...))` by Lentz's method. `term` gives `an` and `bn`."""

    def nonzero(b: Builder, x: Value) -> Value:
        return b.Where(b.Less(b.Abs(x), _TINY), _TINY, x)

    def extend(b: Builder, k: Value, value: Value, c: Value, d: Value, is_open: Value) -> Step:
        numerator, denominator = term(b, cast(b, b.Add(k, 1), DType.FLOAT64))
        c = nonzero(b, b.Add(denominator, b.Div(numerator, c)))
        d = b.Div(1, nonzero(b, b.Add(denominator, b.Mul(numerator, d))))
        change = b.Mul(c, d)
        value = b.Where(is_open, b.Mul(value, change), value)
        is_open = b.And(is_open, b.Greater(b.Abs(b.Sub(change, 1)), _CONVERGED))
        left = b.ReduceSum(cast(b, is_open, DType.FLOAT32), keepdims=0)
        return Step([value, c, d, is_open], proceed=b.Greater(left, 0))

    shape = b.Shape(first)
    start = [first, first, full(b, shape, 0, first.dtype), full(b, shape, True, DType.BOOL)]
    value = loop(b, extend, start, count=_MOST_TERMS, condition=b.const(True))[0]
    return b.refine(value, first.shape)
