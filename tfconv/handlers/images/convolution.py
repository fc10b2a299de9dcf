"""Convolutions, and the transposed ones that TensorFlow calls BackpropInput."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfconv.errors import Unsupported
from tfconv.handlers.images.windows import NO_WIDE_GAPS, Layout, Window
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Dim, Node, Value
from tfconv.ir.idioms import dim, dims, int64, reshape, shape_of, static_dim
from tfconv.ir.ops.operands import listed


@handler("Conv1D", "Conv2D")
@handler("Conv3D", limits=NO_WIDE_GAPS)
def convolution(
    b: Builder,
    x: Value,
    filters: Value,
    *,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = (),
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    groups: int | None = None,
) -> Value:
    """`filters` is [*kernel, channels in a group, output channels]."""
    layout = Layout(data_format, len(strides))
    x, weights = layout.to_onnx(b, x), _onnx_weights(b, filters, layout.rank)
    window = layout.window(shape_of(weights)[2:], strides, padding, dilations, explicit_paddings)
    groups = groups or _groups(shape_of(x)[1], weights)
    x, attributes = window.prepared(b, x)
    return layout.from_onnx(b, b.Conv(x, weights, group=groups, **attributes))


@handler("DepthwiseConv2d", "DepthwiseConv2dNative")
def depthwise_convolution(b: Builder, x: Value, filters: Value, *, node: Node) -> Value:
    filters, groups = _as_grouped(b, filters)
    return convolution(b, x, filters, groups=groups, **geometry(node))


@handler("Conv", limits=NO_WIDE_GAPS)
def batched_convolution(
    b: Builder, x: Value, filters: Value, *, batch_dims: int, groups: int, node: Node
) -> Value:
    """A convolution over any number of batch axes."""
    images = x if batch_dims == 1 else reshape(b, x, -1, dims(b, x, batch_dims))
    y = convolution(b, images, filters, groups=groups if groups > 1 else None, **geometry(node))
    return y if batch_dims == 1 else reshape(b, y, dims(b, x, 0, batch_dims), dims(b, y, 1))


@handler("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def transposed_convolution(
    b: Builder,
    output_shape: Value,
    filters: Value,
    x: Value,
    *,
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = (),
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    groups: int | None = None,
) -> Value:
    """The transpose of the convolution that takes `output_shape` to the shape of `x`."""
    layout = Layout(data_format, len(strides))
    x, weights = layout.to_onnx(b, x), _onnx_weights(b, filters, layout.rank)
    window = layout.window(shape_of(weights)[2:], strides, padding, dilations, explicit_paddings)
    sizes = int64(b, output_shape)
    if sizes.shape != (layout.rank - 2,):  # It may give the spatial sizes alone.
        (channels,) = listed(b.Gather(sizes, layout.channel_axis)) or [None]
        groups = groups or _groups(channels, weights)
        sizes = b.Gather(sizes, layout.spatial_axes)

    attributes = {"group": groups, **window.unpadded_attributes()}
    if trimming := _constant_trimming(window, shape_of(x)[2:], listed(sizes) or []):
        return layout.from_onnx(b, b.ConvTranspose(x, weights, **attributes, **trimming))
    spare = [stride - 1 for stride in window.strides]
    whole = b.ConvTranspose(x, weights, output_padding=spare, **attributes)
    if window.fixed_pads is None:
        starts = b.Div(b.Max(b.Sub(b.Sub(dims(b, whole, 2), spare), sizes), 0), 2)
    else:
        starts = b.const(window.fixed_pads[: len(spare)])
    axes = list(range(2, layout.rank))
    return layout.from_onnx(b, b.Slice(whole, starts, b.Add(starts, sizes), axes))


@handler("DepthwiseConv2dNativeBackpropInput")
def transposed_depthwise_convolution(
    b: Builder, output_shape: Value, filters: Value, x: Value, *, node: Node
) -> Value:
    filters, groups = _as_grouped(b, filters)
    return transposed_convolution(b, output_shape, filters, x, groups=groups, **geometry(node))


def _constant_trimming(
    window: Window, sizes: Sequence[Dim], wanted: Sequence[Dim | None]
) -> dict[str, Any] | None:
    """The attributes that cut a ConvTranspose of `sizes` to `wanted`, if constants can."""
    starts, ends = [], []
    for axis, (size, reach) in enumerate(zip(sizes, window.reaches, strict=True)):
        target, stride = wanted[axis], window.strides[axis]
        excess = None if target is None else (size - 1) * stride + reach - target
        if not isinstance(excess, int):
            return None
        starts.append(max(excess, 0) // 2 if window.fixed_pads is None else window.fixed_pads[axis])
        ends.append(excess - starts[-1])
        if ends[-1] <= -stride:
            raise Unsupported("has an output shape that does not fit its input")
    pads = starts + [max(end, 0) for end in ends]
    return {
        "pads": pads if any(pads) else None,
        "output_padding": [max(-end, 0) for end in ends] if min(ends) < 0 else None,
    }


def geometry(node: Node) -> dict[str, Any]:
    """The node's strides, dilations, padding and data format."""
    names = ("strides", "padding", "dilations", "explicit_paddings", "data_format")
    return {name: node.attrs[name] for name in names if name in node.attrs}


def _onnx_weights(b: Builder, filters: Value, rank: int) -> Value:
    return b.Transpose(filters, perm=[rank - 1, rank - 2, *range(rank - 2)])


def _as_grouped(b: Builder, filters: Value) -> tuple[Value, int]:
    """Depthwise filters, [height, width, channels, multiplier], have a group for each channel."""
    channels = static_dim(filters, 2, "the number of channels")
    outputs = b.Mul(dim(b, filters, 3), channels)
    return reshape(b, filters, dims(b, filters, 0, 2), 1, outputs), channels


def _groups(channels: Dim | None, weights: Value) -> int:
    """The group count. If the shapes do not give it, assume 1; a runtime rejects a mismatch."""
    in_a_group = shape_of(weights)[1]
    if isinstance(channels, int) and isinstance(in_a_group, int):
        return max(channels // in_a_group, 1)
    return 1
