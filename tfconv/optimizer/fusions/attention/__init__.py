"""Recognize scaled dot-product attention, in whatever layout the source computes it."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.rewrite import Attr, Declined, Ints, OnnxStage, P, Rules, Scalar
from tfconv.optimizer.fusions.attention.layers import Layer, read_layer
from tfconv.optimizer.fusions.attention.paths import Path, find_path
from tfconv.optimizer.fusions.attention.views import VIEW_OPS, unfused
from tfconv.optimizer.fusions.attention.writing import as_attention, as_plain_ops
from tfconv.optimizer.simplify.measuring import SizeBuilder

_SHIFTS = Rules()
_LAYERS = Rules()

_ROW_MAXIMUM = P.ReduceMax("x", Ints("axes"), keepdims=lambda keeps: keeps != 0)


def fuse_attention(stage: OnnxStage) -> bool:
    return _SHIFTS.apply(stage) | _LAYERS.sweep(stage)


@_SHIFTS.matching(P.Softmax(P.Add("x", Scalar("shift")), axis=Attr("axis")))
def drop_small_shift(b: Builder, x: Value, shift: float, axis: int) -> Value | None:
    """Hugging Face adds 1e-9 to every score, and a Softmax ignores what all of them share."""
    return b.Softmax(x, axis=axis) if abs(shift) <= 1 and x.shape is not None else None


@_SHIFTS.matching(P.Softmax(P.Sub("x", _ROW_MAXIMUM), axis=Attr("axis")))
def drop_maximum(b: Builder, x: Value, axes: list[int], axis: int) -> Value | None:
    return b.Softmax(x, axis=axis) if axes == [axis] else None


@_LAYERS.on("Softmax")
def attention(b: Builder, softmax: Node) -> dict[Value, Value] | None:
    if (path := find_path(softmax)) is None:
        return None
    layer = read_layer(path)
    sizer = SizeBuilder(b, layer.tensors)
    try:
        y = _fused(sizer, layer, path)
    except Declined as reason:
        is_rearranged = any(link.node.op in VIEW_OPS for link in path.links)
        plain = _is_float32(path) and as_plain_ops(sizer, layer, is_rearranged=is_rearranged)
        if not plain:
            raise
        b.detail(f"{softmax.origin.op} (node {softmax.name!r}) {reason}")
        y = plain
    result = layer.result.value
    return {**_sizes_within(b, path, result), result: b.refine(y, result.shape)}


def _is_float32(path: Path) -> bool:
    return all(link.input.dtype is DType.FLOAT32 for link in path.links)


def _fused(sizer: SizeBuilder, layer: Layer, path: Path) -> Value:
    if not _is_float32(path) or not sizer.b.target.has("Attention", DType.FLOAT32):
        raise unfused("that takes float32, opset 23 and a target that has the op")
    return as_attention(sizer, layer)


def _sizes_within(b: Builder, path: Path, result: Value) -> dict[Value, Value]:
    """Replace the Shape nodes on the layer's inner tensors, so that those can be removed."""
    sizer, sizes = SizeBuilder(b, []), {}
    inner: set[Value] = set()
    for node in [path.scores, *(link.node for link in path.links), *path.tail]:
        if node.output is result:
            break
        sizer.add(x for x in node.inputs if x and x not in inner)
        inner.add(node.output)
        for user in [user for user in node.output.users if user.op == "Shape"]:
            dims = (node.output.shape or ())[user.attrs.get("start") : user.attrs.get("end")]
            sizes[user.output] = sizer.vector(dims)
    return sizes
