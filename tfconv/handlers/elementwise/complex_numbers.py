"""Elementwise ops on complex tensors. Those that treat both parts alike need nothing here."""

from __future__ import annotations

import numpy as np

from tfconv.handlers.common.complex_algebra import (
    bilinear,
    conjugate,
    each_part,
    from_real,
    squared_magnitude,
)
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.elementwise import casts, transcendental
from tfconv.handlers.registry import complex_handler, handler, handler_of
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, full

_PART_DTYPES = {DType.COMPLEX64: DType.FLOAT32, DType.COMPLEX128: DType.FLOAT64}


@handler("Complex")
def make_complex(b: Builder, real: Value, imag: Value) -> Complex:
    return Complex(b.Expand(real, b.Shape(imag)), b.Expand(imag, b.Shape(real)))


@handler("Real")
def real_part(b: Builder, z: Complex) -> Value:
    return z.real


@handler("Imag")
def imaginary_part(b: Builder, z: Complex) -> Value:
    return z.imag


@handler("Conj")
def conj(b: Builder, z: Complex) -> Complex:
    return conjugate(b, z)


@handler("ConjugateTranspose", limits="a constant permutation")
def conjugate_transpose(b: Builder, x: Value | Complex, perm: Value) -> Value | Complex:
    transpose = handler_of(b, "Transpose").function
    if isinstance(x, Value):
        return transpose(b, x, perm)
    return each_part(lambda part: transpose(b, part, perm), conjugate(b, x))


@handler("ComplexAbs")
def magnitude(b: Builder, z: Complex) -> Value:
    """The parts are scaled first, so that their squares neither overflow nor vanish."""
    limits = np.finfo(z.real.dtype.numpy)
    scale = b.Clip(b.Add(b.Abs(z.real), b.Abs(z.imag)), limits.tiny, 1 / limits.tiny)
    unit = each_part(lambda part: b.Div(part, scale), z)
    return b.Mul(b.Sqrt(squared_magnitude(b, unit)), scale)


@handler("Angle")
def angle(b: Builder, z: Complex) -> Value:
    return transcendental.atan2(b, z.imag, z.real)


@complex_handler("Cast")
def cast_complex(b: Builder, x: Value | Complex, *, DstT: DType) -> Value | Complex:
    """A cast to a real type drops the imaginary part."""
    if isinstance(x, Value):
        return from_real(b, cast(b, x, _PART_DTYPES[DstT]))
    if DstT.is_complex:
        return each_part(lambda part: cast(b, part, _PART_DTYPES[DstT]), x)
    return casts.cast_to(b, x.real, DstT=DstT)


@complex_handler("OnesLike")
def ones_like(b: Builder, z: Complex) -> Complex:
    return from_real(b, full(b, b.Shape(z.real), 1, z.real.dtype))


@complex_handler("Mul")
def multiply(b: Builder, x: Complex, y: Complex) -> Complex:
    return bilinear(b, b.Mul, x, y)


@complex_handler("Square")
def square(b: Builder, z: Complex) -> Complex:
    return multiply(b, z, z)


@complex_handler("RealDiv", "Div")
def divide(b: Builder, x: Complex, y: Complex) -> Complex:
    """The divisor is scaled first, so that its square neither overflows nor vanishes."""
    scale = b.Max(b.Abs(y.real), b.Abs(y.imag))
    is_zero = b.Equal(scale, 0)
    unit = Complex(
        b.Where(is_zero, 1, b.Div(y.real, scale)), b.Where(is_zero, 0, b.Div(y.imag, scale))
    )
    divisor = b.Mul(squared_magnitude(b, unit), scale)
    return each_part(lambda part: b.Div(part, divisor), multiply(b, x, conjugate(b, unit)))


@complex_handler("DivNoNan")
def divide_or_zero(b: Builder, x: Complex, y: Complex) -> Complex:
    return each_part(lambda part: b.Where(_is_zero(b, y), 0, part), divide(b, x, y))


@complex_handler("Reciprocal", "Inv")
def reciprocal(b: Builder, z: Complex) -> Complex:
    return divide(b, from_real(b, b.const(1, z.real.dtype)), z)


@complex_handler("Sign")
def sign(b: Builder, z: Complex) -> Complex:
    return divide_or_zero(b, z, from_real(b, magnitude(b, z)))


@complex_handler("Exp")
def exp(b: Builder, z: Complex) -> Complex:
    radius = b.Exp(z.real)
    return Complex(b.Mul(radius, b.Cos(z.imag)), b.Mul(radius, b.Sin(z.imag)))


@complex_handler("Log")
def log(b: Builder, z: Complex) -> Complex:
    return Complex(b.Log(magnitude(b, z)), angle(b, z))


@complex_handler("Sqrt")
def sqrt(b: Builder, z: Complex) -> Complex:
    radius, half_angle = b.Sqrt(magnitude(b, z)), b.Mul(angle(b, z), 0.5)
    return Complex(b.Mul(radius, b.Cos(half_angle)), b.Mul(radius, b.Sin(half_angle)))


@complex_handler("Pow")
def power(b: Builder, x: Complex, y: Complex) -> Complex:
    """Zero to the power of zero is 1, and to any other power 0."""
    result = exp(b, multiply(b, y, log(b, x)))
    at_zero = cast(b, _is_zero(b, y), x.real.dtype)
    is_zero = _is_zero(b, x)
    return Complex(b.Where(is_zero, at_zero, result.real), b.Where(is_zero, 0, result.imag))


def _is_zero(b: Builder, z: Complex) -> Value:
    return b.And(b.Equal(z.real, 0), b.Equal(z.imag, 0))
