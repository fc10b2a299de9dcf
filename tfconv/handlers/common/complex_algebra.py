"""Arithmetic on complex tensors, in terms of their real and imaginary parts."""

from __future__ import annotations

from collections.abc import Callable

from tfconv.handlers.common.operands import Complex
from tfconv.ir import Builder, Value
from tfconv.ir.idioms import full

Product = Callable[[Value, Value], Value]


def each_part(function: Callable[[Value], Value], z: Complex) -> Complex:
    return Complex(function(z.real), function(z.imag))


def from_real(b: Builder, x: Value) -> Complex:
    return Complex(x, full(b, b.Shape(x), 0, x.dtype))


def conjugate(b: Builder, z: Complex) -> Complex:
    return Complex(z.real, b.Neg(z.imag))


def bilinear(b: Builder, product: Product, x: Complex, y: Complex) -> Complex:
    """A product of real tensors, such as Mul or MatMul, extended to complex ones."""
    return Complex(
        b.Sub(product(x.real, y.real), product(x.imag, y.imag)),
        b.Add(product(x.real, y.imag), product(x.imag, y.real)),
    )


def squared_magnitude(b: Builder, z: Complex) -> Value:
    return b.Add(b.Mul(z.real, z.real), b.Mul(z.imag, z.imag))
