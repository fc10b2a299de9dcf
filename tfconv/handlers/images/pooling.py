"""Pooling, and the other ops that look at an image through a sliding window."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.images.windows import NO_WIDE_GAPS, Layout, Window
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import (
    GIVE_SHAPES,
    cast,
    dim,
    dims,
    full,
    iota,
    require_ints,
    reshape,
    shape_of,
    vector,
)

_FINITE_BELOW = frozenset(
    """Abs Conv ConvTranspose Elu Exp Gemm MatMul Relu Selu Sigmoid Softmax Softplus Tanh""".split()
)


@handler("AvgPool")
@handler("AvgPool3D", limits=NO_WIDE_GAPS)
def average_pool(
    b: Builder,
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
) -> Value:
    """The padding does not count towards an average."""
    layout = Layout(data_format, len(ksize))
    window = layout.window(layout.steps(ksize, "window sizes"), strides, padding)
    x = layout.to_onnx(b, x)
    if attributes := window.attributes(x):
        return layout.from_onnx(b, b.AveragePool(x, **attributes))
    ones = full(b, vector(b, 1, 1, dims(b, x, 2)), 1, x.dtype)
    mean, share = (
        b.AveragePool(window.padded(b, each), **window.unpadded_attributes()) for each in (x, ones)
    )
    return layout.from_onnx(b, b.Div(mean, share))


@handler("MaxPool")
@handler("MaxPool3D", limits=NO_WIDE_GAPS)
def max_pool(
    b: Builder,
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    xla_compiled: bool = False,
) -> Value:
    """A window of minus infinity gives the lowest finite number, and under XLA minus infinity."""
    layout = Layout(data_format, len(ksize))
    if list(ksize) == list(strides) == [1, 1, 1, ksize[-1]] and layout.channel_axis == 3:
        groups = reshape(b, x, dims(b, x, 0, 3), b.Div(dim(b, x, 3), ksize[3]), ksize[3])
        return b.ReduceMax(groups, [4], keepdims=0)
    kernel = layout.steps(ksize, "window sizes")
    window = layout.window(kernel, strides, padding, (), explicit_paddings)
    x = layout.to_onnx(b, x)
    y = _window_maxima(b, x, window)
    if may_be_masked(x) and xla_compiled:
        has_more = _window_maxima(b, cast(b, b.Greater(x, -math.inf), x.dtype), window)
        y = b.Where(b.Greater(has_more, 0), y, -math.inf)
    elif may_be_masked(x):
        y = b.Max(y, x.dtype.lowest)
    return layout.from_onnx(b, y)


def _window_maxima(b: Builder, x: Value, window: Window) -> Value:
    attributes = window.attributes(x)
    # Runtimes reject a window that lies wholly in the padding.
    if attributes is None or any(map(int.__ge__, window.fixed_pads or [], window.reaches * 2)):
        x, attributes = window.padded(b, x, x.dtype.lowest), window.unpadded_attributes()
    return b.MaxPool(x, **attributes)


def may_be_masked(x: Value) -> bool:
    """Whether `x` may hold minus infinity, other than from a layer that overflows."""
    reached, seen = [x], {x}
    for value in reached:
        if not value.dtype.is_float or value.op in _FINITE_BELOW:
            continue
        if value.array is not None:
            if np.isneginf(value.array).any():
                return True
        elif value.producer is None or value.op in ("If", "Log", "Loop"):
            return True
        else:
            earlier = [each for each in value.producer.inputs if each and each not in seen]
            seen.update(earlier)
            reached += earlier
    return False


@handler("MaxPoolV2", limits="constant window sizes and strides")
def max_pool_v2(
    b: Builder,
    x: Value,
    ksize: Value,
    strides: Value,
    *,
    padding: str,
    data_format: str,
    xla_compiled: bool = False,
) -> Value:
    sizes, steps = require_ints(ksize, "the window's size"), require_ints(strides, "the strides")
    return max_pool(
        b,
        x,
        ksize=sizes,
        strides=steps,
        padding=padding,
        data_format=data_format,
        xla_compiled=xla_compiled,
    )


@handler("MaxPoolWithArgmax", limits="a fixed image size if SAME windows leave gaps")
def max_pool_with_argmax(
    b: Builder,
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    include_batch_in_index: bool,
    Targmax: DType,
) -> list[Value]:
    """Both count positions in the flattened input: ONNX as NCHW, and TensorFlow as NHWC."""
    layout = Layout("NHWC", 4)
    x = layout.to_onnx(b, x)
    attributes = layout.window(layout.steps(ksize, "window sizes"), strides, padding).attributes(x)
    if attributes is None:
        raise Unsupported("needs a fixed image size for strides this long", remedy=GIVE_SHAPES)
    y, position = b.multi("MaxPool", 2, x, **attributes)
    channels, area = dim(b, x, 1), b.Mul(dim(b, x, 2), dim(b, x, 3))
    plane, pixel = _divmod(b, position, area)
    image, channel = _divmod(b, plane, channels)
    if include_batch_in_index:
        pixel = b.Add(b.Mul(image, area), pixel)
    index = cast(b, b.Add(b.Mul(pixel, channels), channel), Targmax)
    y = b.Max(y, x.dtype.lowest) if may_be_masked(x) else y
    return [layout.from_onnx(b, y), layout.from_onnx(b, index)]


def _divmod(b: Builder, x: Value, divisor: Value) -> tuple[Value, Value]:
    quotient = b.Div(x, divisor)
    return quotient, b.Sub(x, b.Mul(quotient, divisor))


@handler("Dilation2D", limits="float types")
def dilation(
    b: Builder, x: Value, filters: Value, *, strides: list[int], rates: list[int], padding: str
) -> Value:
    """The maximum, over each window, of the pixels plus the filter."""
    if not x.dtype.is_float:
        raise Unsupported(f"cannot take {x.dtype}")
    window = Layout("NHWC", 4).window(shape_of(filters)[:2], strides, padding, rates)
    return b.ReduceMax(b.Add(_patches(b, x, window, x.dtype.lowest), filters), [3, 4], keepdims=0)


@handler("ExtractImagePatches")
@handler("ExtractVolumePatches", limits=NO_WIDE_GAPS)
def extract_patches(
    b: Builder,
    x: Value,
    *,
    ksizes: list[int],
    strides: list[int],
    padding: str,
    rates: Sequence[int] = (),
) -> Value:
    layout = Layout("NHWC", len(ksizes))
    window = layout.window(layout.steps(ksizes, "window sizes"), strides, padding, rates)
    patches = _patches(b, x, window)
    depth = b.ReduceProd(dims(b, patches, layout.rank - 1))
    return reshape(b, patches, dims(b, patches, 0, layout.rank - 1), depth)


def _patches(b: Builder, x: Value, window: Window, fill: float | None = None) -> Value:
    """The windows of a channels-last `x`, as [batch, *positions, *kernel, channels]."""
    x = window.padded(b, x, fill, first_axis=1)
    count = len(window.kernel)
    for index in reversed(range(count)):
        reach, stride = window.reaches[index], window.strides[index]
        places = b.Div(b.Add(dim(b, x, 1 + index), stride - reach), stride)
        starts = b.Unsqueeze(b.Mul(iota(b, places), stride), [1])
        taps = list(range(0, reach, window.dilations[index]))
        x = b.Gather(x, b.Add(starts, taps), axis=1 + index)
    last = 2 * count + 1
    return b.Transpose(x, perm=[0, *range(1, last, 2), *range(2, last, 2), last])
