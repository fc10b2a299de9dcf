"""Bessel functions, each from an integral that the midpoint rule gives to full precision."""

from __future__ import annotations

import math

import numpy as np

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.formulas import polynomial
from tfconv.ir.idioms import cast

_BESSEL_SERIES_FROM = 50
_ANGLES = np.pi * (np.arange(32) + 0.5) / 32
_FINE_STEPS = (np.arange(128) + 0.5) / 128
_DECAYED = 40  # An integrand ends where its exponent has fallen by this much.


@handler("BesselI0", "BesselI0e", "BesselI1", "BesselI1e")
def modified_bessel(b: Builder, x: Value, *, node: Node) -> Value:
    """Poisson's integral as a mean over [0, pi], and the asymptotic series for large x."""
    order = int("I1" in node.op)
    wide = cast(b, x, DType.FLOAT32) if x.dtype.bits == 16 else x
    size = b.Abs(wide)
    heights = b.Exp(b.Mul(b.Unsqueeze(size, [-1]), np.cos(_ANGLES) - 1))
    heights = b.Mul(heights, np.sin(_ANGLES) ** 2) if order else heights
    near = b.ReduceMean(heights, [-1], keepdims=0)
    series = b.const(1, size.dtype)
    for k in range(8, 0, -1):
        series = b.Add(b.Div(b.Mul(series, ((2 * k - 1) ** 2 - 4 * order) / (8 * k)), size), 1)
    far = b.Div(series, b.Sqrt(b.Mul(size, 2 * math.pi)))
    if order:
        near, far = b.Mul(near, wide), b.Mul(far, b.Sign(wide))
    scaled = b.Where(b.Less(size, _BESSEL_SERIES_FROM), near, far)
    return cast(b, scaled if node.op.endswith("e") else b.Mul(scaled, b.Exp(size)), x.dtype)


@handler("BesselK0", "BesselK0e", "BesselK1", "BesselK1e")
def decaying_bessel(b: Builder, x: Value, *, node: Node) -> Value:
    """The integral of `exp(-x cosh t) cosh(n t)`, in terms of `sinh(t / 2)`."""
    wide = cast(b, x, DType.FLOAT64)
    last = b.Sqrt(b.Div(_DECAYED / 2, wide))
    end = b.Log(b.Add(last, b.Sqrt(b.Add(b.Mul(last, last), 1))))
    growth = b.Exp(b.Mul(b.Unsqueeze(end, [-1]), _FINE_STEPS))
    rise = b.Mul(b.Pow(b.Sub(growth, b.Div(1, growth)), 2), 0.5)  # This is cosh t - 1.
    heights = b.Exp(b.Neg(b.Mul(b.Unsqueeze(wide, [-1]), rise)))
    heights = b.Mul(heights, b.Add(rise, 1)) if "K1" in node.op else heights
    scaled = b.Mul(b.ReduceSum(heights, [-1], keepdims=0), b.Mul(end, 2 / len(_FINE_STEPS)))
    scaled = b.Where(b.LessOrEqual(wide, 0), math.inf, b.Where(b.Equal(wide, math.inf), 0, scaled))
    return cast(b, scaled if node.op.endswith("e") else b.Mul(scaled, b.Exp(b.Neg(wide))), x.dtype)


@handler("BesselJ0", "BesselJ1")
def bessel(b: Builder, x: Value, *, node: Node) -> Value:
    """Bessel's integral over a quarter turn, and Hankel's series for large x."""
    order = int(node.op[-1])
    wide = cast(b, x, DType.FLOAT64)
    size, sines = b.Abs(wide), np.sin(_ANGLES / 2)
    phases = b.Mul(b.Unsqueeze(size, [-1]), sines)
    heights = b.Mul(b.Sin(phases), sines) if order else b.Cos(phases)
    near = b.Div(b.ReduceSum(heights, [-1], keepdims=0), len(sines))
    factors = [(4 * order - (2 * k - 1) ** 2) / (8 * k) for k in range(1, 10)]
    terms, step = np.cumprod([1, *factors]).tolist(), b.Div(-1, b.Mul(size, size))
    even, odd = polynomial(b, step, terms[::2]), b.Div(polynomial(b, step, terms[1::2]), size)
    phase = b.Sub(size, (2 * order + 1) * math.pi / 4)
    far = b.Sub(b.Mul(even, b.Cos(phase)), b.Mul(odd, b.Sin(phase)))
    far = b.Mul(far, b.Sqrt(b.Div(2 / math.pi, size)))
    result = b.Where(b.Less(size, _BESSEL_SERIES_FROM), near, far)
    return cast(b, b.Mul(result, b.Sign(wide)) if order else result, x.dtype)
