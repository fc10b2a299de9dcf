"""The convolutions that Grappler and `optimize_for_inference` merge with their neighbors."""

from __future__ import annotations

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.joining import mirror_pad
from tfconv.handlers.images.convolution import convolution, geometry
from tfconv.handlers.images.normalization import normalized
from tfconv.handlers.images.windows import Layout
from tfconv.handlers.registry import handler, handler_of
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import cast, dim, reshape


@handler("_FusedConv2D", limits="float types; a bias or a batch norm, then an activation")
def convolve_and_activate(
    b: Builder,
    x: Value,
    filters: Value,
    *arguments: Value,
    fused_ops: list[str],
    data_format: str,
    filter_format: str,
    epsilon: float,
    leakyrelu_alpha: float,
    node: Node,
) -> Value:
    if not x.dtype.is_float or filter_format != "HWIO":
        raise Unsupported(f"cannot take {x.dtype} with filters in {filter_format}")
    layout = Layout(data_format, 4)
    y = convolution(b, x, filters, **geometry(node))
    for op in fused_ops:
        if op == "BiasAdd":
            y = b.Add(y, reshape(b, arguments[0], -1, [1] * (3 - layout.channel_axis)))
        elif op == "FusedBatchNorm":
            y = normalized(b, y, arguments, epsilon, layout)
        elif op in ("Elu", "Relu", "Sigmoid", "Tanh"):
            y = b.apply(op, y)
        elif op == "Relu6":
            y = b.Clip(y, 0, 6)
        elif op == "LeakyRelu":
            y = b.LeakyRelu(y, alpha=leakyrelu_alpha)
        else:
            raise Unsupported(f"has {op!r} fused into it")
    return y


@handler("FusedPadConv2D", limits="one image")
def pad_and_convolve(
    b: Builder, x: Value, paddings: Value, filters: Value, *, mode: str, node: Node
) -> Value:
    if dim(b, x, 0).scalar != 1:
        raise Unsupported(
            "needs a batch of one image, since TensorFlow's kernel mixes up those of a larger one",
            remedy="fix the batch with --inputs, or convert the unfused graph",
        )
    return convolution(b, mirror_pad(b, x, paddings, mode=mode), filters, **geometry(node))


@handler("FusedResizeAndPadConv2D", limits="one image")
def resize_pad_and_convolve(
    b: Builder,
    x: Value,
    size: Value,
    paddings: Value,
    filters: Value,
    *,
    resize_align_corners: bool,
    mode: str,
    node: Node,
) -> Value:
    resize = handler_of(b, "ResizeBilinear").function
    resized = cast(b, resize(b, x, size, align_corners=resize_align_corners), x.dtype)
    return pad_and_convolve(b, resized, paddings, filters, mode=mode, node=node)
