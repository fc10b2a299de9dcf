"""The discrete Fourier transform along a tensor's last axis.

In onnxruntime a product with a constant basis beats the DFT op below 1,024 points. That op is
also slow and imprecise in float32 unless the length is a power of two.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tfconv.handlers.common.axes import transposed
from tfconv.handlers.common.complex_algebra import bilinear, each_part, from_real
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.common.positions import as_column
from tfconv.handlers.registry import Strategy
from tfconv.ir import Array, Builder, DType, Tensor, Value
from tfconv.ir.idioms import (
    cast,
    dim,
    dims,
    iota,
    pad_axis,
    product,
    rank_of,
    reshape,
    slice_axis,
    stack,
    unstack,
)

_LONG = 1024

Dft: TypeAlias = Callable[[Builder, Value | Complex, Value, Value], Complex]
"""Takes `x`, `points` and `bins`. Gives the first `bins` frequencies of `x` padded to `points`."""


def by_products(
    b: Builder, x: Value | Complex, points: Value, bins: Value, inner: Dft | None = None
) -> Complex:
    """A long transform is split into two shorter ones, which `inner` computes."""
    n = points.scalar
    if n is None or n < _LONG or (rows := _factor(n)) == 1:
        return _by_one_product(b, x, points, bins)
    spectrum = _by_factors(b, _padded(b, x, points), rows, n // rows, inner or by_products)
    return _first_bins(b, spectrum, x, points, bins)


def by_dft_op(b: Builder, x: Value | Complex, points: Value, bins: Value) -> Complex:
    """The DFT op for a long power of two, a long prime, or a length given at run time."""
    n = points.scalar
    is_power_of_two = n is not None and n.bit_count() == 1
    if n is not None and (n < _LONG or (not is_power_of_two and _factor(n) > 1)):
        return by_products(b, x, points, bins, by_dft_op)
    return _first_bins(b, _by_op(b, _padded(b, x, points), is_power_of_two), x, points, bins)


DFTS = Strategy(by_products), Strategy(by_dft_op, since=17, needs="DFT")


def _factor(n: int) -> int:
    """The largest divisor of `n` that does not exceed its square root."""
    return max(d for d in range(1, math.isqrt(n) + 1) if n % d == 0)


def _first_bins(
    b: Builder, spectrum: Complex, x: Value | Complex, points: Value, bins: Value
) -> Complex:
    spectrum = each_part(lambda part: slice_axis(b, part, -1, 0, bins), spectrum)
    if isinstance(x, Complex):
        return spectrum
    # These are exactly real, and the sign of any noise would change their angle by 2 pi.
    is_real = b.Or(*(b.Equal(b.Mul(iota(b, bins), 2), twice) for twice in (0, points)))
    return Complex(spectrum.real, b.Where(is_real, 0, spectrum.imag))


def _by_one_product(b: Builder, x: Value | Complex, points: Value, bins: Value) -> Complex:
    samples = x.real if isinstance(x, Complex) else x
    basis = _roots_of_unity(b, dim(b, samples, -1), bins, points, samples.dtype)
    if isinstance(x, Complex):
        return bilinear(b, b.MatMul, x, basis)
    return each_part(lambda part: b.MatMul(x, part), basis)


def _by_factors(b: Builder, z: Complex, rows: int, cols: int, dft: Dft) -> Complex:
    """Cooley and Tukey's step: transform the columns of a grid, twiddle, then its rows."""
    batch, points = dims(b, z.real, 0, -1), b.const(rows * cols)
    height, width = b.const(rows), b.const(cols)
    z = each_part(lambda part: transposed(b, reshape(b, part, batch, rows, cols)), z)
    twiddles = _roots_of_unity(b, width, height, points, z.real.dtype)
    z = bilinear(b, b.Mul, dft(b, z, height, height), twiddles)
    z = dft(b, each_part(lambda part: transposed(b, part), z), width, width)
    return each_part(lambda part: reshape(b, transposed(b, part), batch, points), z)


def _by_op(b: Builder, z: Complex, is_power_of_two: bool) -> Complex:
    count = product(b, [dim(b, z.real, axis) for axis in range(rank_of(z.real) - 1)])
    signals = reshape(b, stack(b, z.parts(), axis=-1), count, dim(b, z.real, -1), 2)
    spectra = b.DFT(signals if is_power_of_two else cast(b, signals, DType.FLOAT64))
    parts = unstack(b, cast(b, spectra, signals.dtype), 2, axis=2)
    return Complex(*(reshape(b, part, b.Shape(z.real)) for part in parts))


def _padded(b: Builder, x: Value | Complex, points: Value) -> Complex:
    def pad(part: Value) -> Value:
        return pad_axis(b, part, -1, 0, b.Sub(points, dim(b, part, -1)))

    return each_part(pad, x) if isinstance(x, Complex) else from_real(b, pad(x))


def _roots_of_unity(b: Builder, rows: Value, cols: Value, points: Value, dtype: DType) -> Complex:
    """The matrix of exp(-2 pi i row col / points)."""
    shape, n = (rows.scalar, cols.scalar), points.scalar
    if n is None or None in shape or math.prod(shape) > _LONG**2:
        powers = b.Mod(b.Mul(as_column(b, iota(b, rows)), iota(b, cols)), points)
        angles = b.Mul(b.Div(cast(b, powers, dtype), cast(b, points, dtype)), -2 * math.pi)
        return Complex(b.Cos(angles), b.Where(b.Equal(b.Mul(powers, 2), points), 0, b.Sin(angles)))

    def matrix(circle: Array) -> Value:
        # Rounded, so that the roots on the axes are exact.
        entries = (circle.round(15) + 0).astype(dtype.numpy)
        return b.const(Tensor(dtype, shape, lambda: entries[np.outer(*map(np.arange, shape)) % n]))

    roots = np.exp(-2j * np.pi * np.arange(n) / n)
    return Complex(matrix(roots.real), matrix(roots.imag))
