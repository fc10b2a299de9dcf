"""The circular and hyperbolic functions of complex tensors, and their inverses."""

from __future__ import annotations

import math
from collections.abc import Callable

from tfconv.handlers.common.complex_algebra import each_part
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.elementwise.complex_numbers import divide, log, multiply, sqrt
from tfconv.handlers.elementwise.transcendental import has_sign_bit
from tfconv.handlers.registry import complex_handler
from tfconv.ir import Builder, DType
from tfconv.ir.idioms import cast

_Function = Callable[[Builder, Complex], Complex]


@complex_handler("Sinh")
def sinh(b: Builder, z: Complex) -> Complex:
    return Complex(b.Mul(b.Sinh(z.real), b.Cos(z.imag)), b.Mul(b.Cosh(z.real), b.Sin(z.imag)))


@complex_handler("Cosh")
def cosh(b: Builder, z: Complex) -> Complex:
    return Complex(b.Mul(b.Cosh(z.real), b.Cos(z.imag)), b.Mul(b.Sinh(z.real), b.Sin(z.imag)))


@complex_handler("Tanh")
def tanh(b: Builder, z: Complex) -> Complex:
    """Sinh over cosh, both divided by the real part's cosh so that neither overflows."""
    slope, cosine, sine = b.Tanh(z.real), b.Cos(z.imag), b.Sin(z.imag)
    return divide(b, Complex(b.Mul(slope, cosine), sine), Complex(cosine, b.Mul(slope, sine)))


@complex_handler("Asinh")
def asinh(b: Builder, z: Complex) -> Complex:
    """Taken in the right half plane, where the sum does not cancel."""
    sign = b.Where(has_sign_bit(b, z.real), b.const(-1, z.real.dtype), 1)
    w = _as(b, each_part(lambda part: b.Mul(part, sign), z), DType.FLOAT64)
    result = log(b, _sum(b, w, sqrt(b, _plus(b, multiply(b, w, w), 1))))
    return each_part(lambda part: b.Mul(part, sign), _as(b, result, z.real.dtype))


@complex_handler("Acosh")
def acosh(b: Builder, z: Complex) -> Complex:
    w = _as(b, z, DType.FLOAT64)
    root = multiply(b, sqrt(b, _plus(b, w, 1)), sqrt(b, _plus(b, w, -1)))
    return _as(b, log(b, _sum(b, w, root)), z.real.dtype)


@complex_handler("Atanh")
def atanh(b: Builder, z: Complex) -> Complex:
    w = _as(b, z, DType.FLOAT64)
    above, below = (log(b, _plus(b, each, 1)) for each in (w, each_part(b.Neg, w)))
    twice = _sum(b, above, each_part(b.Neg, below))
    return _as(b, each_part(lambda part: b.Mul(part, 0.5), twice), z.real.dtype)


@complex_handler("Sin")
def sin(b: Builder, z: Complex) -> Complex:
    return _circular(b, sinh, z)


@complex_handler("Cos")
def cos(b: Builder, z: Complex) -> Complex:
    return cosh(b, Complex(b.Neg(z.imag), z.real))


@complex_handler("Tan")
def tan(b: Builder, z: Complex) -> Complex:
    return _circular(b, tanh, z)


@complex_handler("Asin")
def asin(b: Builder, z: Complex) -> Complex:
    return _circular(b, asinh, z)


@complex_handler("Acos")
def acos(b: Builder, z: Complex) -> Complex:
    return _plus(b, each_part(b.Neg, asin(b, z)), math.pi / 2)


@complex_handler("Atan")
def atan(b: Builder, z: Complex) -> Complex:
    return _circular(b, atanh, z)


def _circular(b: Builder, hyperbolic: _Function, z: Complex) -> Complex:
    """`-i f(i z)`. For an odd `f` that is real on the real axis, swapping the parts does it."""
    result = hyperbolic(b, Complex(z.imag, z.real))
    return Complex(result.imag, result.real)


def _sum(b: Builder, x: Complex, y: Complex) -> Complex:
    return Complex(b.Add(x.real, y.real), b.Add(x.imag, y.imag))


def _plus(b: Builder, z: Complex, number: float) -> Complex:
    return Complex(b.Add(z.real, number), z.imag)


def _as(b: Builder, z: Complex, dtype: DType) -> Complex:
    return each_part(lambda part: cast(b, part, dtype), z)
