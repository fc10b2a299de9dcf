"""The gradient ops that `tf.gradients` leaves in models such as Grad-CAM and saliency maps."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.accumulation import accumulate
from tfconv.handlers.arrays.reductions import reduce_all
from tfconv.handlers.arrays.slicing import strided_slice_update
from tfconv.handlers.common.positions import as_column, length, true_positions
from tfconv.handlers.images.convolution import (
    convolution,
    geometry,
    transposed_depthwise_convolution,
)
from tfconv.handlers.images.pooling import max_pool_with_argmax
from tfconv.handlers.images.windows import Layout
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    cast,
    dim,
    flatten,
    full,
    int64,
    iota,
    pad_axis,
    rank_of,
    require_ints,
    reshape,
    static_dim,
    vector,
)

_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772
_CHANNELS_LAST = "the data format NHWC"


@handler("ReluGrad")
def relu_grad(b: Builder, gradient: Value, x: Value) -> Value:
    return b.Mul(gradient, cast(b, b.Greater(x, 0), x.dtype))


@handler("Relu6Grad")
def relu6_grad(b: Builder, gradient: Value, x: Value) -> Value:
    return b.Mul(gradient, cast(b, b.And(b.Greater(x, 0), b.Less(x, 6)), x.dtype))


@handler("LeakyReluGrad")
def leaky_relu_grad(b: Builder, gradient: Value, x: Value, *, alpha: float) -> Value:
    return b.Where(b.Greater(x, 0), gradient, b.Mul(gradient, alpha))


@handler("EluGrad")
def elu_grad(b: Builder, gradient: Value, y: Value) -> Value:
    return b.Mul(gradient, b.Where(b.Less(y, 0), b.Add(y, 1), 1))


@handler("SeluGrad")
def selu_grad(b: Builder, gradient: Value, y: Value) -> Value:
    return b.Mul(gradient, b.Where(b.Less(y, 0), b.Add(y, _SELU_SCALE * _SELU_ALPHA), _SELU_SCALE))


@handler("SoftplusGrad")
def softplus_grad(b: Builder, gradient: Value, x: Value) -> Value:
    return b.Mul(gradient, b.Sigmoid(x))


@handler("SoftsignGrad")
def softsign_grad(b: Builder, gradient: Value, x: Value) -> Value:
    denominator = b.Add(b.Abs(x), 1)
    return b.Div(gradient, b.Mul(denominator, denominator))


@handler("SigmoidGrad")
def sigmoid_grad(b: Builder, y: Value, gradient: Value) -> Value:
    return b.Mul(gradient, b.Mul(y, b.Sub(1, y)))


@handler("TanhGrad")
def tanh_grad(b: Builder, y: Value, gradient: Value) -> Value:
    return b.Mul(gradient, b.Sub(1, b.Mul(y, y)))


@handler("SqrtGrad")
def sqrt_grad(b: Builder, y: Value, gradient: Value) -> Value:
    return b.Div(b.Mul(gradient, 0.5), y)


@handler("RsqrtGrad")
def rsqrt_grad(b: Builder, y: Value, gradient: Value) -> Value:
    return b.Mul(b.Mul(b.Mul(gradient, -0.5), y), b.Mul(y, y))


@handler("InvGrad", "ReciprocalGrad")
def reciprocal_grad(b: Builder, y: Value, gradient: Value) -> Value:
    return b.Neg(b.Mul(b.Mul(gradient, y), y))


@handler("BiasAddGrad")
def bias_add_grad(b: Builder, gradient: Value, *, data_format: str) -> Value:
    layout = Layout(data_format, rank_of(gradient))
    return b.ReduceSum(gradient, [0, *layout.spatial_axes], keepdims=0)


@handler(
    *("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"),
    limits="not in training; the gradient of the input",
)
def batch_norm_grad(
    b: Builder, gradient: Value, x: Value, scale: Value, *saved: Value, node: Node
) -> Value:
    if node.attrs["is_training"]:
        raise Unsupported("is in training mode")
    gain = b.Div(scale, b.Sqrt(b.Add(saved[1], node.attrs["epsilon"])))
    if node.attrs["data_format"].startswith("NC"):
        gain = b.Unsqueeze(gain, list(range(1, rank_of(gradient) - 1)))
    return cast(b, b.Mul(cast(b, gradient, gain.dtype), gain), gradient.dtype)


@handler("LRNGrad")
def lrn_grad(
    b: Builder,
    gradient: Value,
    x: Value,
    y: Value,
    *,
    depth_radius: int,
    bias: float,
    alpha: float,
    beta: float,
) -> Value:
    channels = iota(b, dim(b, x, -1))
    distance = b.Abs(b.Sub(as_column(b, channels), channels))
    neighbors = cast(b, b.Less(distance, depth_radius + 1), x.dtype)
    norm = b.Add(b.Mul(b.MatMul(b.Mul(x, x), neighbors), alpha), bias)
    indirect = b.Mul(b.MatMul(b.Div(b.Mul(gradient, y), norm), neighbors), x)
    return b.Sub(b.Mul(gradient, b.Pow(norm, -beta)), b.Mul(indirect, 2 * alpha * beta))


@handler("BroadcastGradientArgs")
def broadcast_axes(b: Builder, first: Value, second: Value) -> list[Value]:
    """For each of two shapes, the axes along which it is broadcast."""
    rank = b.Max(length(b, first), length(b, second))
    shapes = [pad_axis(b, x, 0, b.Sub(rank, length(b, x)), 0, 1) for x in (first, second)]
    agree = b.And(
        reduce_all(b, b.Equal(*shapes), b.const([0]), keep_dims=False),
        b.Equal(length(b, first), length(b, second)),
    )
    stretched = [b.And(b.Equal(shape, 1), b.Not(agree)) for shape in shapes]
    return [cast(b, true_positions(b, mask), first.dtype) for mask in stretched]


@handler("ConcatOffset")
def concat_offsets(b: Builder, axis: Value, *shapes: Value) -> list[Value]:
    """Where each of the joined tensors starts."""
    rank = length(b, shapes[0])
    along = b.Mod(int64(b, axis), rank, fmod=0)
    is_along = cast(b, b.Equal(b.Range(0, rank, 1), along), shapes[0].dtype)
    offsets = [full(b, b.Shape(is_along), 0, is_along.dtype)]
    for shape in shapes[:-1]:
        offsets.append(b.Add(offsets[-1], b.Mul(shape, is_along)))
    return offsets


@handler("StridedSliceGrad", linear=True)
def strided_slice_grad(
    b: Builder,
    shape: Value,
    begin: Value,
    end: Value,
    strides: Value,
    gradient: Value,
    *,
    node: Node,
) -> Value:
    zeros = full(b, shape, 0, gradient.dtype)
    return strided_slice_update(b, zeros, begin, end, strides, gradient, node=node)


@handler("MaxPoolGrad", "MaxPoolGradV2", limits=_CHANNELS_LAST)
def max_pool_grad(
    b: Builder, x: Value, y: Value, gradient: Value, *window: Value, padding: str, node: Node
) -> Value:
    """Each window's gradient goes to its first maximum."""
    if node.attrs["data_format"] != "NHWC" or padding == "EXPLICIT":
        raise Unsupported(f"needs {_CHANNELS_LAST}, and SAME or VALID padding")
    given = [require_ints(each, "the window's size and strides") for each in window]
    ksize, strides = given or (node.attrs["ksize"], node.attrs["strides"])
    _, at = max_pool_with_argmax(
        b,
        x,
        ksize=ksize,
        strides=strides,
        padding=padding,
        include_batch_in_index=True,
        Targmax=DType.INT64,
    )
    return max_pool_grad_at(b, x, gradient, at, include_batch_in_index=True)


@handler("MaxPoolGradWithArgmax")
def max_pool_grad_at(
    b: Builder, x: Value, gradient: Value, at: Value, *, include_batch_in_index: bool
) -> Value:
    at = int64(b, at)
    if not include_batch_in_index:
        starts = b.Mul(iota(b, length(b, x)), b.ReduceProd(b.Shape(x, start=1)))
        at = b.Add(at, as_column(b, starts, 4))
    zeros = full(b, vector(b, b.Size(x)), 0, x.dtype)
    return reshape(b, accumulate(b, "Add", zeros, flatten(b, at), flatten(b, gradient)), b.Shape(x))


@handler("AvgPoolGrad", limits="a fixed number of channels")
def average_pool_grad(
    b: Builder,
    shape: Value,
    gradient: Value,
    *,
    ksize: Sequence[int],
    data_format: str,
    node: Node,
) -> Value:
    """Each window's gradient is divided among its pixels, excluding the padding."""
    layout = Layout(data_format, 4)
    kernel = layout.steps(ksize, "window sizes")
    channels = static_dim(gradient, layout.channel_axis, "the number of channels")
    image = b.Where([axis in layout.spatial_axes for axis in range(4)], int64(b, shape), 1)
    ones = [full(b, sizes, 1, gradient.dtype) for sizes in (image, [*kernel, 1, 1])]
    shares = b.Div(gradient, convolution(b, ones[0], ones[1], **geometry(node)))
    filters = full(b, [*kernel, channels, 1], 1, gradient.dtype)
    return transposed_depthwise_convolution(b, shape, filters, shares, node=node)
