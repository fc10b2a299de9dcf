"""A random crop that covers enough of an object. All attempts are drawn at once."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.handlers.random.stateful import Source
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, dim, reshape, slice_axis, stack

_FLOAT = DType.FLOAT32


@handler("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2")
def sample_distorted_bounding_box(
    b: Builder,
    image_size: Value,
    boxes: Value,
    least_share: Value | None = None,
    *,
    min_object_covered: float = 0,
    aspect_ratio_range: Sequence[float],
    area_range: Sequence[float],
    max_attempts: int,
    node: Node,
) -> list[Value]:
    """The first attempt that succeeds, or else the whole image. Pairs are (height, width)."""
    source, image = Source(b, node), cast(b, slice_axis(b, image_size, 0, 0, 2), _FLOAT)

    def draw(*shape: int) -> Value:
        return source.uniform(b.const([max_attempts, *shape]), _FLOAT)

    low, high = aspect_ratio_range
    ratios = b.Add(b.Mul(draw(), high - low), low)
    sizes, fits = _sizes(b, image, ratios, draw(), area_range)
    starts = b.Floor(b.Mul(draw(2), b.Sub(image, sizes)))
    crops, whole = b.Concat(starts, b.Add(starts, sizes), axis=1), b.const([[0, 0, 1, 1]], _FLOAT)

    scale = b.Concat(image, image, axis=0)
    boxes = reshape(b, boxes, b.Div(b.Size(boxes), 4), 4)
    objects = slice_axis(b, b.Concat(boxes, whole, axis=0), 0, 0, b.Max(dim(b, boxes, 0), 1))
    covers = _covers(b, crops, b.Floor(b.Mul(objects, scale)), least_share or min_object_covered)
    succeeds = b.Concat(cast(b, b.And(fits, covers), _FLOAT), [1.0], axis=0)
    first = b.ArgMax(succeeds, axis=0, keepdims=0)
    crop = b.Gather(b.Concat(crops, b.Mul(whole, scale), axis=0), first)
    start, end = _corners(b, crop)
    begin, size = b.Concat(start, [0.0], axis=0), b.Concat(b.Sub(end, start), [-1.0], axis=0)
    box = reshape(b, b.Div(crop, scale), [1, 1, 4])
    return [cast(b, begin, image_size.dtype), cast(b, size, image_size.dtype), box]


def _sizes(
    b: Builder, image: Value, ratios: Value, draws: Value, area_range: Sequence[float]
) -> tuple[Value, Value]:
    """For each aspect ratio a size, with any possible height as likely, and whether it fits."""
    rows, columns = b.Gather(image, 0), b.Gather(image, 1)
    least, most = (b.Mul(b.Mul(columns, share), rows) for share in area_range)

    def width_of(heights: Value) -> Value:
        return b.Round(b.Mul(heights, ratios))

    def area_of(heights: Value) -> Value:
        return b.Mul(heights, width_of(heights))

    def less_one(heights: Value, where: Value) -> Value:
        return b.Sub(heights, cast(b, where, _FLOAT))

    shortest, tallest = (b.Round(b.Sqrt(b.Div(area, ratios))) for area in (least, most))
    tallest = b.Min(tallest, b.Floor(b.Div(b.Add(columns, 0.5), ratios)))
    tallest = b.Min(less_one(tallest, b.Greater(width_of(tallest), columns)), rows)
    shortest = b.Min(shortest, tallest)
    heights = b.Add(shortest, b.Floor(b.Mul(draws, b.Add(b.Sub(tallest, shortest), 1))))
    # Rounding may have put the area just outside its range.
    heights = b.Add(heights, cast(b, b.Less(area_of(heights), least), _FLOAT))
    heights = less_one(heights, b.Greater(area_of(heights), most))
    fits = b.And(b.GreaterOrEqual(area_of(heights), least), b.LessOrEqual(area_of(heights), most))
    is_inside = b.And(b.LessOrEqual(heights, rows), b.LessOrEqual(width_of(heights), columns))
    return stack(b, [heights, width_of(heights)], 1), b.And(fits, is_inside)


def _covers(b: Builder, crops: Value, objects: Value, least_share: Value | float) -> Value:
    """Whether each crop has that share of any object that has pixels."""
    (start, end), (first, last) = _corners(b, b.Unsqueeze(crops, [1])), _corners(b, objects)
    shared = b.ReduceProd(b.Relu(b.Sub(b.Min(end, last), b.Max(start, first))), [-1], keepdims=0)
    areas = b.ReduceProd(b.Sub(last, first), [-1], keepdims=0)
    is_covered = b.And(b.Greater(areas, 0), b.GreaterOrEqual(b.Div(shared, areas), least_share))
    return b.Greater(b.ReduceSum(cast(b, is_covered, _FLOAT), [-1], keepdims=0), 0)


def _corners(b: Builder, boxes: Value) -> tuple[Value, Value]:
    return slice_axis(b, boxes, -1, 0, 2), slice_axis(b, boxes, -1, 2)
