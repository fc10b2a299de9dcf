"""Batch normalization and local response normalization."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.handlers.images.windows import Layout
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Value
from tfconv.ir.idioms import cast, dim, full


def normalized(
    b: Builder, x: Value, parameters: Sequence[Value], epsilon: float, layout: Layout
) -> Value:
    """`parameters` are the scale, the offset, the mean and the variance."""
    wide = layout.to_onnx(b, cast(b, x, parameters[0].dtype))
    y = b.BatchNormalization(wide, *parameters, epsilon=epsilon)
    return cast(b, layout.from_onnx(b, y), x.dtype)


@handler(
    "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", limits="in training, three outputs"
)
def fused_batch_norm(
    b: Builder,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
) -> list[Value]:
    """In training mode it normalizes by the batch's moments and updates the running ones."""
    layout = Layout(data_format, len(data_format))
    if not is_training:
        y = normalized(b, x, [scale, offset, mean, variance], epsilon, layout)
        # Only its gradient takes the last three, which TensorFlow leaves undefined.
        return [y, mean, variance, mean, variance, b.const(0, mean.dtype)]

    wide, axes = cast(b, x, scale.dtype), [0, *layout.spatial_axes]
    center = b.ReduceMean(wide, axes)
    deviation = b.Sub(wide, center)
    own_mean = b.Squeeze(center, axes)
    own_variance = b.ReduceMean(b.Mul(deviation, deviation), axes, keepdims=0)
    if dim(b, x, 0).scalar == 1:
        alone = b.InstanceNormalization(layout.to_onnx(b, wide), scale, offset, epsilon=epsilon)
        y = cast(b, layout.from_onnx(b, alone), x.dtype)
    else:
        y = normalized(b, x, [scale, offset, own_mean, own_variance], epsilon, layout)

    count = cast(b, b.ReduceProd(b.Gather(b.Shape(x), axes), keepdims=0), scale.dtype)
    unbiased = b.Mul(own_variance, b.Div(count, b.Max(b.Sub(count, 1), 1)))

    def updated(running: Value, own: Value) -> Value:
        factor = exponential_avg_factor
        return own if factor == 1 else b.Add(b.Mul(running, 1 - factor), b.Mul(own, factor))

    return [y, updated(mean, own_mean), updated(variance, unbiased)]


@handler("BatchNormWithGlobalNormalization")
def global_batch_norm(
    b: Builder,
    x: Value,
    mean: Value,
    variance: Value,
    offset: Value,
    scale: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    if not scale_after_normalization:
        scale = full(b, b.Shape(mean), 1, x.dtype)
    return normalized(b, x, [scale, offset, mean, variance], variance_epsilon, Layout("NHWC", 4))


@handler("LRN")
def local_response_norm(
    b: Builder, x: Value, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Value:
    """TensorFlow's `alpha` scales the sum of the squares, and ONNX's their mean."""
    size = 2 * depth_radius + 1
    if alpha > 0 and beta > 0:  # onnxruntime's LRN takes no others.
        layout = Layout("NHWC", 4)
        y = b.LRN(layout.to_onnx(b, x), size=size, bias=bias, alpha=alpha * size, beta=beta)
        return layout.from_onnx(b, y)
    squares = b.Pad(b.Mul(x, x), [0, 0, 0, depth_radius] * 2)
    mean = b.AveragePool(squares, kernel_shape=[1, size])
    return b.Div(x, b.Pow(b.Add(b.Mul(mean, alpha * size), bias), beta))
