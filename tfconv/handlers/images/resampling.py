"""Resize by weighing the pixels near each sample, for the filters that ONNX's Resize lacks."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from tfconv.errors import Unsupported
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.formulas import cubic_kernel, keys_cubic
from tfconv.ir.idioms import cast, dim, int64, iota

_LEAST_TOTAL_WEIGHT = 1000 * 2.0**-126


def as_float(b: Builder, x: Value) -> Value:
    return cast(b, x, DType.FLOAT32)


def as_image(b: Builder, x: Value) -> Value:
    """TensorFlow resizes in float32, and only tensors of rank 4."""
    if x.rank not in (None, 4):
        raise Unsupported(f"needs an input of rank 4, and gets one of rank {x.rank}")
    return as_float(b, x)


def counting(b: Builder, count: Value) -> Value:
    """0, 1, ..., count - 1 in float32."""
    return as_float(b, iota(b, count))


def last_pixel(b: Builder, x: Value, axis: int) -> Value:
    return b.Sub(as_float(b, dim(b, x, axis)), 1)


def clamped(b: Builder, position: Value, last: Value) -> Value:
    return b.Max(b.Min(position, last), 0)


def lerp(b: Builder, start: Value, end: Value, fraction: Value) -> Value:
    return b.Add(start, b.Mul(b.Sub(end, start), fraction))


def weighted_sum(b: Builder, x: Value, axis: int, taps: Value, weights: Value) -> Value:
    """Resample an NHWC image along `axis`. `taps` and `weights` have a row for each new pixel.

    A tap beyond the image reads the pixel at its edge.
    """
    pixels = b.Gather(x, int64(b, clamped(b, taps, last_pixel(b, x, axis))), axis=axis)
    weights = b.Unsqueeze(weights, list(range(2, 5 - axis)))
    return b.ReduceSum(b.Mul(pixels, weights), [axis + 1], keepdims=0)


def renormalized(b: Builder, weights: Value, taps: Value, last: Value) -> Value:
    """Each row of `weights` without the taps beyond the image, and scaled to add up to 1."""
    weights = _unless(b, b.Or(b.Less(taps, 0), b.Greater(taps, last)), weights)
    total = b.ReduceSum(weights, [1])
    return b.Div(weights, b.Where(b.Less(b.Abs(total), _LEAST_TOTAL_WEIGHT), 1, total))


@handler("ScaleAndTranslate")
def scale_and_translate(
    b: Builder,
    x: Value,
    size: Value,
    scale: Value,
    translation: Value,
    *,
    kernel_type: str,
    antialias: bool,
) -> Value:
    """When it shrinks an image, antialiasing widens the kernel to match."""
    if kernel_type.lower() not in _KERNELS:
        raise Unsupported(f"has the unknown kernel {kernel_type!r}")
    radius, kernel = _KERNELS[kernel_type.lower()]
    x = as_image(b, x)
    for index, axis in enumerate((1, 2)):
        step = b.Reciprocal(b.Gather(scale, index))
        centers = b.Unsqueeze(b.Add(counting(b, b.Gather(size, index)), 0.5), [1])
        samples = b.Sub(b.Mul(centers, step), b.Mul(b.Gather(translation, index), step))
        stretch = b.Max(step, 1) if antialias else b.const(1.0)
        reach = b.Mul(stretch, radius)
        first = b.Ceil(b.Sub(b.Sub(samples, reach), 0.5))
        taps = b.Add(first, counting(b, b.Add(b.Floor(b.Mul(reach, 2)), 2)))
        distance = b.Abs(b.Mul(b.Sub(b.Add(taps, 0.5), samples), b.Reciprocal(stretch)))

        last = last_pixel(b, x, axis)
        weights = renormalized(b, kernel(b, distance), taps, last)
        is_outside = b.Or(b.Less(samples, 0), b.Greater(samples, b.Add(last, 1)))
        x = weighted_sum(b, x, axis, taps, _unless(b, is_outside, weights))
    return x


# Kernels give the weight of a pixel at a distance, which is not negative.


def _mitchell_cubic(b: Builder, distance: Value) -> Value:
    return cubic_kernel(b, distance, [8 / 9, 0, -2, 7 / 6], [16 / 9, -10 / 3, 2, -7 / 18])


def _lanczos(radius: int, b: Builder, distance: Value) -> Value:
    angle = b.Mul(distance, math.pi)
    waves = b.Mul(b.Mul(b.Sin(angle), radius), b.Sin(b.Div(angle, radius)))
    weight = b.Where(b.Greater(distance, 1e-3), b.Div(waves, b.Mul(angle, angle)), 1)
    return _unless(b, b.Greater(distance, radius), weight)


def _gaussian(b: Builder, distance: Value) -> Value:
    """A standard deviation of 0.5, truncated at three deviations."""
    return b.Where(b.Less(distance, 1.5), b.Exp(b.Mul(b.Mul(distance, distance), -2)), 0)


def _box(b: Builder, distance: Value) -> Value:
    return b.Mul(b.Add(b.Sign(b.Sub(0.5, distance)), 1), 0.5)


def _triangle(b: Builder, distance: Value) -> Value:
    return b.Max(b.Sub(1, distance), 0)


def _unless(b: Builder, condition: Value, weights: Value) -> Value:
    return b.Where(condition, 0, weights)


_KERNELS: dict[str, tuple[float, Callable[[Builder, Value], Value]]] = {
    "box": (1, _box),
    "gaussian": (1.5, _gaussian),
    "keyscubic": (2, keys_cubic),
    "lanczos1": (1, partial(_lanczos, 1)),
    "lanczos3": (3, partial(_lanczos, 3)),
    "lanczos5": (5, partial(_lanczos, 5)),
    "mitchellcubic": (2, _mitchell_cubic),
    "triangle": (1, _triangle),
}
