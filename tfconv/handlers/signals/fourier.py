"""The Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

from collections.abc import Callable

from tfconv.errors import Unsupported
from tfconv.handlers.common.complex_algebra import each_part
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.common.positions import elements
from tfconv.handlers.registry import handler
from tfconv.handlers.signals.dft import DFTS, Dft
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import cast, dim, iota, move_axis, slice_axis

_Transform = Callable[[Builder, Dft, Complex, Value], Complex]


@handler("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D", strategies=DFTS)
def fft(b: Builder, z: Complex, *, node: Node, strategy: Dft) -> Complex:
    count = int(node.op[-2]) if node.op.endswith("D") else 1
    return complex_fft(b, strategy, z, count, is_inverse=node.op.startswith("I"))


def complex_fft(b: Builder, strategy: Dft, z: Complex, count: int, *, is_inverse: bool) -> Complex:
    transform = _inverse if is_inverse else _forward
    lengths = {axis: dim(b, z.real, axis) for axis in range(-count, 0)}
    return _along_axes(b, strategy, transform, z, lengths)


@handler("RFFT", "RFFT2D", "RFFT3D", strategies=DFTS)
def rfft(b: Builder, x: Value, lengths: Value, *, strategy: Dft) -> Complex:
    outer, points = _lengths(b, lengths)
    spectrum = strategy(b, _first(b, x, points), points, b.Add(b.Div(points, 2), 1))
    return _along_axes(b, strategy, _forward, spectrum, outer)


@handler("IRFFT", "IRFFT2D", "IRFFT3D", strategies=DFTS)
def irfft(b: Builder, z: Complex, lengths: Value, *, strategy: Dft) -> Value:
    """Each frequency but the first and the middle one counts twice, for its conjugate."""
    outer, points = _lengths(b, lengths)
    bins = b.Add(b.Div(points, 2), 1)
    z = _along_axes(b, strategy, _inverse, each_part(lambda part: _first(b, part, bins), z), outer)
    twice = b.Mul(iota(b, bins), 2)
    is_mirrored = b.And(b.Greater(twice, 0), b.Less(twice, points))
    weights = b.Add(cast(b, is_mirrored, z.real.dtype), 1)
    return _inverse(b, strategy, each_part(lambda part: b.Mul(part, weights), z), points).real


def _lengths(b: Builder, lengths: Value) -> tuple[dict[int, Value], Value]:
    """The transform lengths of the outer axes, by axis, and that of the last axis."""
    *outer, points = sizes = elements(b, lengths, "fft_length")
    if any(size.is_constant and size.scalar < 1 for size in sizes):
        raise Unsupported("has an fft_length below 1")
    return dict(enumerate(outer, -len(sizes))), points


def _first(b: Builder, x: Value, count: Value) -> Value:
    """The first `count` elements along the last axis, which must have that many."""
    sliced = slice_axis(b, x, -1, 0, count)
    if sliced.shape and count.is_constant and not isinstance(sliced.shape[-1], int):
        b.refine(sliced, (*sliced.shape[:-1], count.scalar))
    return sliced


def _forward(b: Builder, dft: Dft, z: Complex, points: Value) -> Complex:
    return dft(b, z, points, points)


def _inverse(b: Builder, dft: Dft, z: Complex, points: Value) -> Complex:
    """Swapping the parts before and after gives the inverse transform."""
    swapped = dft(b, Complex(z.imag, z.real), points, points)
    scale = cast(b, points, z.real.dtype)
    return Complex(b.Div(swapped.imag, scale), b.Div(swapped.real, scale))


def _along_axes(
    b: Builder, dft: Dft, transform: _Transform, z: Complex, lengths: dict[int, Value]
) -> Complex:
    for axis, points in lengths.items():
        if points.scalar == 1 == dim(b, z.real, axis).scalar:  # One point is its own transform.
            continue
        moved = Complex(*(_first(b, move_axis(b, part, axis, -1), points) for part in z.parts()))
        transformed = transform(b, dft, moved, points)
        z = Complex(*(move_axis(b, part, -1, axis) for part in transformed.parts()))
    return z
