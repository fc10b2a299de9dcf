"""Cut a window out of each image, at a place that is chosen at run time."""

from __future__ import annotations

from tfconv.handlers.common.positions import as_column
from tfconv.handlers.random.stateful import Source
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, dim, int64, iota, move_axis, vector


@handler("ExtractGlimpse", "ExtractGlimpseV2")
def extract_glimpse(
    b: Builder,
    x: Value,
    size: Value,
    offsets: Value,
    *,
    centered: bool,
    normalized: bool,
    uniform_noise: bool,
    noise: str,
    node: Node,
) -> Value:
    """The first version puts the window's middle at the offset. The second mostly its corner."""
    is_first = node.op == "ExtractGlimpse"
    glimpse, inside = x, []
    for index, axis in enumerate((1, 2)):
        old, new = dim(b, x, axis), b.Gather(int64(b, size), index)
        extent, start = cast(b, old, DType.FLOAT32), b.Gather(offsets, index, axis=1)
        start = b.Mul(start, extent) if normalized else start
        if centered:
            start = b.Add(b.Div(start, 2) if normalized or is_first else start, b.Div(extent, 2))
        if is_first or (centered and normalized):
            start = b.Sub(start, b.Div(cast(b, new, DType.FLOAT32), 2))
        pixels = b.Add(as_column(b, int64(b, start)), iota(b, new))
        inside.append(b.And(b.Greater(pixels, -1), b.Less(pixels, old)))
        at = b.Unsqueeze(b.Where(inside[-1], pixels, 0), [2])
        glimpse = move_axis(
            b, b.GatherND(move_axis(b, glimpse, axis, 1), at, batch_dims=1), 1, axis
        )
    is_inside = b.And(b.Unsqueeze(inside[0], [2, 3]), b.Unsqueeze(inside[1], [1, 3]))
    if noise == "zero":
        return b.Where(is_inside, glimpse, 0)

    source, shape = Source(b, node), vector(b, b.Shape(glimpse))
    is_uniform = noise == "uniform" or (not noise and uniform_noise)
    low, high = (b.apply(op, x, [1, 2, *[3] * is_uniform]) for op in ("ReduceMin", "ReduceMax"))
    if is_uniform:
        filling = b.Add(low, b.Mul(source.uniform(shape, x.dtype), b.Sub(high, low)))
    else:
        mean = b.ReduceMean(x, [1, 2])
        deviation = b.Sqrt(b.ReduceMean(b.Pow(b.Sub(x, mean), 2), [1, 2]))
        filling = b.Min(
            b.Max(b.Add(mean, b.Mul(source.normal(shape, x.dtype), deviation)), low), high
        )
    return b.Where(is_inside, glimpse, filling)
