"""Convolutions, pools, products, normalizations and activations that are TFLite's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfconv.errors import Unsupported
from tfconv.handlers.images.convolution import convolution, transposed_convolution
from tfconv.handlers.images.pooling import average_pool, max_pool
from tfconv.handlers.images.windows import Layout
from tfconv.handlers.registry import handler
from tfconv.handlers.tflite.quantized import permuted, rearranged
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import dim, dims, rank_of, reshape, shape_of, static_dim, vector

_NHWC = Layout("NHWC", 4)
_LEAST_NORM = 1e-6


@handler("tflite.CONV_2D")
def conv_2d(
    b: Builder, x: Value, filters: Value, bias: Value | None = None, *, node: Node
) -> Value:
    """`filters` is [outputs, height, width, channels in a group]."""
    channels, in_a_group = shape_of(x)[-1], static_dim(filters, 3, "the filter's shape")
    groups = channels // in_a_group if isinstance(channels, int) else 1
    return _convolve(b, x, permuted(b, filters, [0, 3, 1, 2]), bias, groups, node)


@handler("tflite.DEPTHWISE_CONV_2D")
def depthwise_conv_2d(
    b: Builder, x: Value, filters: Value, bias: Value | None = None, *, node: Node
) -> Value:
    """`filters` is [1, height, width, outputs]. The option for the multiplier may be stale."""
    groups = shape_of(x)[-1]
    if not isinstance(groups, int):
        outputs = static_dim(filters, 3, "the filter's shape")
        groups = outputs // max(node.attrs["depth_multiplier"], 1)
    return _convolve(b, x, permuted(b, filters, [3, 0, 1, 2]), bias, groups, node)


def _convolve(
    b: Builder, x: Value, weights: Value, bias: Value | None, groups: int, node: Node
) -> Value:
    """The bias is an input of the Conv, which is the only form that fuses to a QLinearConv."""
    x, window = _NHWC.to_onnx(b, x), _NHWC.window(shape_of(weights)[2:], **_geometry(node, "hw"))
    x, attributes = window.prepared(b, x)
    return _NHWC.from_onnx(b, b.Conv(x, weights, _flat(b, bias), group=groups, **attributes))


@handler("tflite.CONV_3D")
def conv_3d(
    b: Builder, x: Value, filters: Value, bias: Value | None = None, *, node: Node
) -> Value:
    return _biased(b, convolution(b, x, filters, **_geometry(node, "dhw")), bias)


@handler("tflite.TRANSPOSE_CONV")
def transpose_conv(
    b: Builder, shape: Value, filters: Value, x: Value, bias: Value | None = None, *, node: Node
) -> Value:
    filters = permuted(b, filters, [1, 2, 0, 3])
    return _biased(b, transposed_convolution(b, shape, filters, x, **_geometry(node, "hw")), bias)


@handler("tflite.CONV_3D_TRANSPOSE")
def conv_3d_transpose(
    b: Builder, shape: Value, filters: Value, x: Value, bias: Value | None = None, *, node: Node
) -> Value:
    return _biased(b, transposed_convolution(b, shape, filters, x, **_geometry(node, "dhw")), bias)


@handler("tflite.AVERAGE_POOL_2D")
def average_pool_2d(b: Builder, x: Value, *, node: Node) -> Value:
    return average_pool(b, x, **_pooling(node))


@handler("tflite.MAX_POOL_2D")
def max_pool_2d(b: Builder, x: Value, *, node: Node) -> Value:
    return max_pool(b, x, **_pooling(node))


@handler("tflite.L2_POOL_2D")
def l2_pool_2d(b: Builder, x: Value, *, node: Node) -> Value:
    """The root of the mean square, where ONNX's LpPool takes the sum."""
    return b.Sqrt(average_pool(b, b.Mul(x, x), **_pooling(node)))


@handler("tflite.FULLY_CONNECTED", limits="weights that are not shuffled")
def fully_connected(
    b: Builder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    keep_num_dims: bool = False,
    weights_format: int = 0,
    quant_spec: Sequence[int] = (0, 0),
) -> Value:
    """`weights` is [outputs, width], and `x` is cut into rows of that width."""
    if weights_format:
        raise Unsupported("has its weights shuffled for one processor")
    if quant_spec[1]:  # Its offset in the file, and its size.
        raise Unsupported("has a quant_spec, whose meaning the file format does not give")
    is_quantized = x.op == "DequantizeLinear"
    if keep_num_dims and x.rank != 2 and not is_quantized:
        return _biased(b, b.MatMul(x, permuted(b, weights, [1, 0])), bias)
    rows = rearranged(b, x, lambda each: reshape(b, each, -1, dim(b, weights, 1)))
    if weights.op == "DequantizeLinear" and not is_quantized:
        # Only this way round does onnxruntime multiply by the 8-bit weights as they are.
        y = _biased(b, b.MatMul(rows, permuted(b, weights, [1, 0])), bias)
    else:
        y = b.Gemm(rows, weights, _flat(b, bias), transB=1)
    return reshape(b, y, dims(b, x, 0, -1), dim(b, weights, 0)) if keep_num_dims else y


@handler("tflite.SOFTMAX")
def softmax(b: Builder, x: Value, *, beta: float) -> Value:
    return b.Softmax(x if beta == 1 else b.Mul(x, beta), axis=-1)


@handler("tflite.L2_NORMALIZATION")
def l2_normalization(b: Builder, x: Value) -> Value:
    return b.Div(x, b.Max(b.ReduceL2(x, [-1]), _LEAST_NORM))


@handler("tflite.INSTANCE_NORM", limits="images of rank 4, in Circle files")
def instance_norm(b: Builder, x: Value, gamma: Value, beta: Value, *, epsilon: float) -> Value:
    """`gamma` and `beta` hold a number for each channel, or one for all."""
    if rank_of(x) != 4:
        raise Unsupported("is supported only on images, of rank 4")
    x = _NHWC.to_onnx(b, x)
    gamma, beta = (b.Expand(reshape(b, v, -1), vector(b, dim(b, x, 1))) for v in (gamma, beta))
    return _NHWC.from_onnx(b, b.InstanceNormalization(x, gamma, beta, epsilon=epsilon))


@handler("tflite.PRELU")
def prelu(b: Builder, x: Value, slope: Value) -> Value:
    return b.PRelu(x, slope)


@handler("tflite.RELU_N1_TO_1")
def relu_n1_to_1(b: Builder, x: Value) -> Value:
    return b.Clip(x, -1, 1)


@handler("tflite.RELU_0_TO_1")
def relu_0_to_1(b: Builder, x: Value) -> Value:
    return b.Clip(x, 0, 1)


@handler("tflite.HARD_SWISH")
def hard_swish(b: Builder, x: Value) -> Value:
    return b.HardSwish(x)


@handler("tflite.GELU")
def gelu(b: Builder, x: Value, *, approximate: bool = False) -> Value:
    return b.Gelu(x, approximate="tanh" if approximate else None)


def _biased(b: Builder, y: Value, bias: Value | None) -> Value:
    return b.Add(y, _flat(b, bias)) if bias else y


def _flat(b: Builder, bias: Value | None) -> Value | None:
    """LiteRT reads a bias of any shape as a vector."""
    return bias if bias is None or bias.rank == 1 else reshape(b, bias, -1)


def _geometry(node: Node, axes: str) -> dict[str, Any]:
    """The options as TensorFlow's attributes."""
    return {
        "padding": _padding(node),
        "strides": [1, *(node.attrs[f"stride_{axis}"] for axis in axes), 1],
        "dilations": [1, *(node.attrs.get(f"dilation_{axis}_factor", 1) for axis in axes), 1],
    }


def _pooling(node: Node) -> dict[str, Any]:
    return {
        "padding": _padding(node),
        "strides": [1, node.attrs["stride_h"], node.attrs["stride_w"], 1],
        "ksize": [1, node.attrs["filter_height"], node.attrs["filter_width"], 1],
    }


def _padding(node: Node) -> str:
    if node.attrs.get("padding") not in ("SAME", "VALID"):
        raise Unsupported("has no valid padding")
    return node.attrs["padding"]
