"""Formulas that both handlers and lowerings build."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.ir.builder import Builder
from tfconv.ir.graph import Value


def polynomial(b: Builder, x: Value, coefficients: Sequence[float]) -> Value:
    """A polynomial in `x` by Horner's rule. The coefficient of the lowest power comes first."""
    result = b.const(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        result = b.Add(b.Mul(result, x), coefficient)
    return result


def expm1(b: Builder, x: Value) -> Value:
    """Unlike exp(x) - 1, this keeps its digits near zero."""
    return b.Mul(b.Tanh(b.Mul(x, 0.5)), b.Add(b.Exp(x), 1))


def log1p(b: Builder, x: Value) -> Value:
    """Near zero, take back what rounding 1 + x has added."""
    rounded = b.Add(x, 1)
    excess = b.Div(b.Sub(b.Sub(rounded, 1), x), rounded)
    return b.Sub(b.Log(rounded), b.Where(b.Less(b.Abs(x), 0.5), excess, 0))


def cubic_kernel(b: Builder, distance: Value, near: Sequence[float], far: Sequence[float]) -> Value:
    """The weight of a pixel: one polynomial up to a distance of 1, and another up to 2."""
    beyond_one = b.Where(b.Less(distance, 2), polynomial(b, distance, far), 0)
    return b.Where(b.Less(distance, 1), polynomial(b, distance, near), beyond_one)


def keys_cubic(b: Builder, distance: Value, a: float = -0.5) -> Value:
    return cubic_kernel(b, distance, [1, 0, -a - 3, a + 2], [-4 * a, 8 * a, -5 * a, a])


def round_half_away(b: Builder, x: Value) -> Value:
    """C's `roundf`. Adding a half would carry the float just below 0.5 up to 1."""
    size = b.Abs(x)
    return b.Mul(b.Sign(x), b.Sub(b.Floor(b.Add(size, size)), b.Floor(size)))
