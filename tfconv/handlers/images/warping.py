"""Read images at positions that are computed at run time: crops and projective transforms."""

from __future__ import annotations

from collections.abc import Callable

from tfconv.errors import Unsupported
from tfconv.handlers.images.resampling import (
    as_float,
    as_image,
    clamped,
    counting,
    last_pixel,
    lerp,
)
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.formulas import round_half_away
from tfconv.ir.idioms import cast, dim, int64, iota, split

_Reader = Callable[[Value, Value], Value]


@handler("CropAndResize")
def crop_and_resize(
    b: Builder,
    images: Value,
    boxes: Value,
    box_indices: Value,
    crop_size: Value,
    *,
    method: str,
    extrapolation_value: float,
) -> Value:
    """Not RoiAlign, which takes no flipped box and extrapolates differently."""
    images = as_image(b, images)
    top, left, bottom, right = split(b, boxes, 4, 1)
    last_row, last_column = last_pixel(b, images, 1), last_pixel(b, images, 2)
    rows = b.Unsqueeze(_spread(b, top, bottom, b.Gather(crop_size, 0), last_row), [2])
    columns = b.Unsqueeze(_spread(b, left, right, b.Gather(crop_size, 1), last_column), [1])
    y, is_row = _confined(b, rows, last_row)
    x, is_column = _confined(b, columns, last_column)

    read = _reader(b, images, box_indices)
    if method == "nearest":
        crops = read(round_half_away(b, y), round_half_away(b, x))
    else:
        across, down = (b.Unsqueeze(b.Sub(each, b.Floor(each)), [3]) for each in (x, y))
        upper, lower = (
            lerp(b, read(row, b.Floor(x)), read(row, b.Ceil(x)), across)
            for row in (b.Floor(y), b.Ceil(y))
        )
        crops = lerp(b, upper, lower, down)
    return b.Where(b.Unsqueeze(b.And(is_row, is_column), [3]), crops, extrapolation_value)


def _spread(b: Builder, start: Value, end: Value, count: Value, last: Value) -> Value:
    """For each box, `count` positions from one edge to the other. A single one is the middle."""
    gaps = b.Sub(as_float(b, count), 1)
    step = b.Div(b.Mul(b.Sub(end, start), last), b.Max(gaps, 1))
    middle = b.Mul(b.Mul(b.Add(start, end), 0.5), last)
    first = b.Where(b.Greater(gaps, 0), b.Mul(start, last), middle)
    return b.Add(first, b.Mul(counting(b, count), step))


@handler("ImageProjectiveTransformV3")
def projective_transform(
    b: Builder,
    images: Value,
    transforms: Value,
    output_shape: Value,
    fill_value: Value,
    *,
    interpolation: str,
    fill_mode: str,
) -> Value:
    """Each transform takes a pixel of the result to the position that it is read from."""
    if fill_mode not in _FILL_MODES or interpolation not in ("BILINEAR", "NEAREST"):
        raise Unsupported(f"has an unknown mode: {interpolation!r} with {fill_mode!r}")
    rows = b.Unsqueeze(counting(b, b.Gather(output_shape, 0)), [1])
    columns = counting(b, b.Gather(output_shape, 1))
    a0, a1, a2, b0, b1, b2, c0, c1 = split(b, b.Unsqueeze(transforms, [2]), 8, 1)

    def plane(across: Value, down: Value, offset: Value | int) -> Value:
        return b.Add(b.Add(b.Mul(across, columns), b.Mul(down, rows)), offset)

    depth = plane(c0, c1, 1)
    last_row, last_column = last_pixel(b, images, 1), last_pixel(b, images, 2)
    x = _FILL_MODES[fill_mode](b, b.Div(plane(a0, a1, a2), depth), last_column)
    y = _FILL_MODES[fill_mode](b, b.Div(plane(b0, b1, b2), depth), last_row)

    source = images if interpolation == "NEAREST" else as_float(b, images)
    fill = cast(b, cast(b, fill_value, images.dtype), source.dtype)
    read = _reader(b, source, iota(b, dim(b, images, 0)))

    def read_or_fill(row: Value, column: Value) -> Value:
        row, is_row = _confined(b, row, last_row)
        column, is_column = _confined(b, column, last_column)
        return b.Where(b.Unsqueeze(b.And(is_row, is_column), [3]), read(row, column), fill)

    if interpolation == "NEAREST":
        result = read_or_fill(round_half_away(b, y), round_half_away(b, x))
    else:
        result = _blend(b, y, lambda row: _blend(b, x, lambda column: read_or_fill(row, column)))
    is_finite = b.Unsqueeze(b.Greater(b.Abs(depth), 0), [3])
    return cast(b, b.Where(is_finite, result, fill), images.dtype)


@handler("ImageProjectiveTransformV2")
def projective_transform_v2(
    b: Builder,
    images: Value,
    transforms: Value,
    shape: Value,
    *,
    interpolation: str,
    fill_mode: str,
) -> Value:
    zero = b.const(0, DType.FLOAT32)
    return projective_transform(
        b, images, transforms, shape, zero, interpolation=interpolation, fill_mode=fill_mode
    )


def _blend(b: Builder, position: Value, read: Callable[[Value], Value]) -> Value:
    """Interpolate in TensorFlow's order of operations, which affects integer results."""
    below = b.Floor(position)
    above = b.Add(below, 1)
    return b.Add(
        b.Mul(b.Unsqueeze(b.Sub(above, position), [3]), read(below)),
        b.Mul(b.Unsqueeze(b.Sub(position, below), [3]), read(above)),
    )


def _reader(b: Builder, images: Value, chosen: Value) -> _Reader:
    """`read(rows, columns)[i]` is the pixels of `images[chosen[i]]` at those whole positions."""
    pixels = b.Flatten(images, axis=3)
    first_row = b.Mul(b.Unsqueeze(int64(b, chosen), [1, 2]), dim(b, images, 1))

    def read(rows: Value, columns: Value) -> Value:
        starts = b.Mul(b.Add(first_row, int64(b, rows)), dim(b, images, 2))
        return b.Gather(pixels, b.Add(starts, int64(b, columns)))

    return read


def _confined(b: Builder, position: Value, last: Value) -> tuple[Value, Value]:
    """`position` with 0 where it is outside the image or NaN, and a mask of the rest."""
    is_inside = b.And(b.GreaterOrEqual(position, 0), b.LessOrEqual(position, last))
    return b.Where(is_inside, position, 0), is_inside


def _reflected(b: Builder, position: Value, last: Value) -> Value:
    size = b.Add(last, 1)
    period = b.Mul(size, 2)
    rest = b.Sub(position, b.Mul(b.Mul(period, b.Sign(position)), _periods(b, position, period)))
    negative = b.Where(b.Less(rest, b.Neg(size)), b.Add(rest, period), b.Sub(-1, rest))
    positive = b.Where(b.Less(rest, size), rest, b.Sub(b.Sub(period, rest), 1))
    return clamped(b, b.Where(b.Less(position, 0), negative, positive), last)


def _wrapped(b: Builder, position: Value, last: Value) -> Value:
    """TensorFlow counts periods of `size - 1`, and then subtracts that many times `size`."""
    size, periods = b.Add(last, 1), _periods(b, position, b.Max(last, 1))
    negative = b.Add(position, b.Mul(size, b.Add(periods, 1)))
    positive = b.Where(b.Greater(position, last), b.Sub(position, b.Mul(size, periods)), position)
    return clamped(b, b.Where(b.Less(position, 0), negative, positive), last)


def _periods(b: Builder, position: Value, period: Value) -> Value:
    return b.Floor(b.Div(b.Abs(position), period))


_FILL_MODES: dict[str, Callable[[Builder, Value, Value], Value]] = {
    "CONSTANT": lambda _b, position, _last: position,
    "NEAREST": clamped,
    "REFLECT": _reflected,
    "WRAP": _wrapped,
}
