"""Resize as weighted Gathers, one axis at a time."""

from __future__ import annotations

from functools import reduce
from typing import Any

from tfconv.ir import Builder, DType, Value
from tfconv.ir.formulas import keys_cubic
from tfconv.ir.idioms import along, axis_of, cast, dim, iota, rank_of, shape_of
from tfconv.ir.ops.operands import listed
from tfconv.legalizer.lowerings.idioms import as_number
from tfconv.legalizer.registry import lowering


@lowering("Resize")
def resize_by_gathering(
    b: Builder, x: Value, roi: Any = None, scales: Any = None, sizes: Any = None, **attrs: Any
) -> Value | None:
    is_cropping = attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    keeps_aspect = attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch"
    is_blending = attrs.get("mode", "nearest") != "nearest"
    if (
        is_cropping
        or keeps_aspect
        or attrs.get("antialias")
        or (is_blending and not x.dtype.is_float)
    ):
        return None
    axes = [axis_of(x, axis) for axis in attrs.get("axes", range(rank_of(x)))]
    for number, axis in enumerate(axes):
        old = cast(b, dim(b, x, axis), DType.FLOAT32)
        if sizes:
            if (listed(sizes) or [None] * len(axes))[number] == shape_of(x)[axis]:
                continue
            new = cast(b, b.Gather(sizes, number), DType.FLOAT32)
            scale = b.Div(new, old)
        else:
            scale = b.Gather(scales, number)
            if scale.scalar == 1:
                continue
            new = b.Floor(b.Mul(old, scale))
        x = _sampled(b, x, axis, _coordinates(b, old, new, scale, attrs), attrs)
    return x


def _coordinates(b: Builder, old: Value, new: Value, scale: Value, attrs: dict[str, Any]) -> Value:
    """Where each output pixel lies in the input."""
    pixels = cast(b, iota(b, cast(b, new, DType.INT32)), DType.FLOAT32)
    mode = attrs.get("coordinate_transformation_mode", "half_pixel")
    if mode == "asymmetric":
        return b.Div(pixels, scale)
    if mode == "align_corners":
        return b.Div(b.Mul(pixels, b.Sub(old, 1)), b.Max(b.Sub(new, 1), 1))
    centers = b.Sub(b.Div(b.Add(pixels, 0.5), scale), 0.5)
    if mode == "pytorch_half_pixel":
        return b.Mul(centers, as_number(b, b.Greater(new, 1), new))
    return centers


def _sampled(b: Builder, x: Value, axis: int, at: Value, attrs: dict[str, Any]) -> Value:
    last = b.Sub(cast(b, dim(b, x, axis), DType.FLOAT32), 1)

    def pixels(positions: Value) -> Value:
        return b.Gather(x, cast(b, b.Clip(positions, 0, last), DType.INT64), axis=axis)

    def spread(weights: Value) -> Value:
        return along(b, cast(b, weights, x.dtype), axis, rank_of(x))

    mode, floor = attrs.get("mode", "nearest"), b.Floor(at)
    if mode == "nearest":
        return pixels(_rounded(b, at, attrs.get("nearest_mode", "round_prefer_floor")))
    if mode == "linear":
        left, right = pixels(floor), pixels(b.Add(floor, 1))
        return b.Add(left, b.Mul(b.Sub(right, left), spread(b.Sub(at, floor))))
    taps = [b.Add(floor, offset) for offset in (-1, 0, 1, 2)]
    weights = [
        keys_cubic(b, b.Abs(b.Sub(at, tap)), attrs.get("cubic_coeff_a", -0.75)) for tap in taps
    ]
    if attrs.get("exclude_outside"):
        outside = [b.Or(b.Less(tap, 0), b.Greater(tap, last)) for tap in taps]
        weights = [b.Where(out, 0, weight) for out, weight in zip(outside, weights, strict=True)]
        weights = [b.Div(weight, reduce(b.Add, weights)) for weight in weights]
    return reduce(b.Add, (b.Mul(pixels(t), spread(w)) for t, w in zip(taps, weights, strict=True)))


def _rounded(b: Builder, at: Value, mode: str) -> Value:
    if mode == "round_prefer_floor":
        return b.Ceil(b.Sub(at, 0.5))
    if mode == "round_prefer_ceil":
        return b.Floor(b.Add(at, 0.5))
    return b.Floor(at) if mode == "floor" else b.Ceil(at)
