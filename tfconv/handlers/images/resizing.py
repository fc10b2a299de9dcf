"""The Resize ops: an ONNX Resize where that gives the same pixels, and Gathers elsewhere."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.images.resampling import (
    as_float,
    as_image,
    clamped,
    counting,
    last_pixel,
    lerp,
    renormalized,
    weighted_sum,
)
from tfconv.handlers.images.windows import Layout
from tfconv.handlers.registry import handler
from tfconv.ir import Array, Builder, DType, Value
from tfconv.ir.formulas import keys_cubic, round_half_away
from tfconv.ir.idioms import dim, dims, int64, vector
from tfconv.ir.ops.operands import listed

_NHWC = Layout("NHWC", 4)
_CUBIC_TABLE_STEPS = 1024
_CUBIC_COEFFICIENTS = {True: -0.5, False: -0.75}  # By half_pixel_centers.


@dataclass(frozen=True)
class _Grid:
    """Where the pixels of an image of `size` lie in the image `x`."""

    b: Builder
    x: Value
    size: Value
    align_corners: bool
    half_pixel_centers: bool

    def __post_init__(self) -> None:
        if self.align_corners and self.half_pixel_centers:
            raise Unsupported("has both align_corners and half_pixel_centers")

    @property
    def mode(self) -> str:
        if self.align_corners:
            return "align_corners"
        return "half_pixel" if self.half_pixel_centers else "asymmetric"

    def count(self, axis: int) -> Value:
        return self.b.Gather(int64(self.b, self.size), axis - 1)

    def step(self, axis: int) -> Value:
        """The distance between new pixels, in float32 just as TensorFlow works it out."""
        b = self.b
        old, new = as_float(b, dim(b, self.x, axis)), as_float(b, self.count(axis))
        corner = b.Min(b.Sub(new, 1), 1) if self.align_corners else None
        return b.Div(b.Sub(old, corner), b.Sub(new, corner)) if corner else b.Div(old, new)

    def offsets(self, axis: int) -> Value:
        """How far each new pixel lies from the start of the image."""
        b, indices = self.b, counting(self.b, self.count(axis))
        return b.Mul(b.Add(indices, 0.5) if self.half_pixel_centers else indices, self.step(axis))

    def positions(self, axis: int) -> Value:
        """Each new pixel as a fractional index of the old ones."""
        offsets = self.offsets(axis)
        return self.b.Sub(offsets, 0.5) if self.half_pixel_centers else offsets

    def nearest(self, axis: int) -> Value:
        b, offsets = self.b, self.offsets(axis)
        whole = round_half_away(b, offsets) if self.align_corners else b.Floor(offsets)
        return int64(b, b.Min(whole, last_pixel(b, self.x, axis)))

    def scales(self) -> list[float] | None:
        """Constants that scale the height and the width to `size`, if there are any."""
        scales = []
        for axis in (1, 2):
            old, new = (self.x.shape or [None] * 4)[axis], (listed(self.count(axis)) or [None])[0]
            if isinstance(old, int) and isinstance(new, int):
                if min(old, new) < 1:
                    raise Unsupported(f"cannot resize {old} pixels to {new}")
                scale = np.float32(new / old)
                # Resize rounds the scaled size down, so the scale must not fall short.
                falls_short = float(scale) * old < new
                scales.append(float(np.nextafter(scale, scale + scale) if falls_short else scale))
            elif old and new and isinstance(factor := new // old, int) and old * factor == new:
                scales.append(float(factor))
            else:
                return None
        return scales

    def resized(self, x: Value, mode: str, **attributes: Any) -> Value:
        b, scales = self.b, self.scales()
        x = _NHWC.to_onnx(b, x)
        amount = [[1.0, 1.0, *scales]] if scales else [None, vector(b, dims(b, x, 0, 2), self.size)]
        attributes = {"coordinate_transformation_mode": self.mode, **attributes}
        return _NHWC.from_onnx(b, b.Resize(x, None, *amount, mode=mode, **attributes))


@handler("ResizeBilinear")
def bilinear_by_gathers(
    b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool = False
) -> Value:
    x = as_image(b, x)
    grid = _Grid(b, x, size, align_corners, half_pixel_centers)
    for axis in (2, 1):
        positions = clamped(b, grid.positions(axis), last_pixel(b, x, axis))
        below, above = b.Floor(positions), b.Ceil(positions)
        fraction = b.Unsqueeze(b.Sub(positions, below), list(range(1, 4 - axis)))
        start, end = (b.Gather(x, int64(b, pixel), axis=axis) for pixel in (below, above))
        x = lerp(b, start, end, fraction)
    return x


@handler("ResizeBilinear", since=11, needs="Resize")
def bilinear_by_resize(
    b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool = False
) -> Value:
    x = as_image(b, x)
    return _Grid(b, x, size, align_corners, half_pixel_centers).resized(x, "linear")


@handler("ResizeNearestNeighbor")
def nearest_by_gathers(
    b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool = False
) -> Value:
    """Enlarging by whole factors needs no gathers: every opset has an op for that."""
    grid = _Grid(b, x, size, align_corners, half_pixel_centers)
    if _holds_on_both_axes(_repeats_pixels, grid):
        return grid.resized(
            x, "nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )
    return b.Gather(b.Gather(x, grid.nearest(2), axis=2), grid.nearest(1), axis=1)


@handler("ResizeNearestNeighbor", since=11, needs="Resize")
def nearest_by_resize(
    b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool = False
) -> Value:
    """Where a sample falls between two pixels, the last bit of a float32 decides between them."""
    grid = _Grid(b, x, size, align_corners, half_pixel_centers)
    if _holds_on_both_axes(_repeats_pixels, grid) or not _holds_on_both_axes(_picks_alike, grid):
        return nearest_by_gathers(
            b, x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
        )
    rounding = "floor" if grid.mode == "asymmetric" else "round_prefer_ceil"
    return grid.resized(x, "nearest", nearest_mode=rounding)


def _holds_on_both_axes(test: Callable[[_Grid, int, float], bool], grid: _Grid) -> bool:
    scales = grid.scales() if grid.x.dtype in (DType.FLOAT16, DType.FLOAT32) else None
    return scales is not None and test(grid, 1, scales[0]) and test(grid, 2, scales[1])


def _repeats_pixels(grid: _Grid, axis: int, scale: float) -> bool:
    """Whether each pixel is simply repeated `scale` times."""
    if not scale.is_integer():
        return False
    if (picked := grid.nearest(axis).array) is not None:
        return np.array_equal(picked, np.arange(picked.size) // scale)
    # In float32, 41 * (1 / 41) falls short of 1.
    is_safe = grid.half_pixel_centers or float(np.float32(1 / scale)) * scale >= 1
    return is_safe and not grid.align_corners


def _picks_alike(grid: _Grid, axis: int, scale: float) -> bool:
    """Whether Resize picks TensorFlow's pixels, in whichever precision a runtime works."""
    picked, old = grid.nearest(axis).array, dim(grid.b, grid.x, axis).scalar
    if picked is None:
        return False
    for precision in (np.float32, np.float64):
        indices: Array = np.arange(picked.size, dtype=precision)
        if grid.align_corners:
            offsets = indices * (old - 1) / max(picked.size - 1, 1) + 0.5
        else:
            offsets = (indices + 0.5 * grid.half_pixel_centers) / precision(scale)
        if not np.array_equal(picked, np.minimum(np.floor(offsets), old - 1)):
            return False
    return True


@handler("ResizeBicubic")
def bicubic_by_gathers(
    b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool = False
) -> Value:
    """TensorFlow reads its weights from a table, which rounds each position to 1/1024 pixel."""
    x = as_image(b, x)
    grid = _Grid(b, x, size, align_corners, half_pixel_centers)
    a = _CUBIC_COEFFICIENTS[half_pixel_centers]
    neighbors = b.const([-1.0, 0.0, 1.0, 2.0])
    for axis in (1, 2):
        positions = b.Unsqueeze(grid.positions(axis), [1])
        below = b.Floor(positions)
        entry = b.Round(b.Mul(b.Sub(positions, below), _CUBIC_TABLE_STEPS))
        weights = keys_cubic(b, b.Abs(b.Sub(b.Div(entry, _CUBIC_TABLE_STEPS), neighbors)), a)
        taps = b.Add(below, neighbors)
        if half_pixel_centers:
            weights = renormalized(b, weights, taps, last_pixel(b, x, axis))
        x = weighted_sum(b, x, axis, taps, weights)
    return x


@handler("ResizeBicubic", since=11, needs="Resize")
def bicubic_by_resize(
    b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool = False
) -> Value:
    """Resize gives the same pixels at those scales whose positions TensorFlow need not round."""
    x = as_image(b, x)
    grid = _Grid(b, x, size, align_corners, half_pixel_centers)
    scales = None if align_corners else grid.scales()
    if scales and all(scale in (1, 2, 4, 8, 16, 32) for scale in scales):
        a = _CUBIC_COEFFICIENTS[half_pixel_centers]
        return grid.resized(x, "cubic", cubic_coeff_a=a, exclude_outside=half_pixel_centers)
    return bicubic_by_gathers(
        b, x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


@handler("ResizeArea")
def resize_area(b: Builder, x: Value, size: Value, *, align_corners: bool) -> Value:
    """An old pixel counts by how much of it the new pixel covers."""
    x = as_image(b, x)
    grid = _Grid(b, x, size, align_corners, half_pixel_centers=False)
    for axis in (1, 2):
        step = grid.step(axis)
        indices = b.Unsqueeze(counting(b, grid.count(axis)), [1])
        start, end = b.Mul(indices, step), b.Mul(b.Add(indices, 1), step)
        taps = b.Add(b.Floor(start), counting(b, b.Add(b.Ceil(step), 1)))
        covered = b.Max(b.Sub(b.Min(b.Add(taps, 1), end), b.Max(taps, start)), 0)
        x = weighted_sum(b, x, axis, taps, b.Div(covered, step))
    return x
