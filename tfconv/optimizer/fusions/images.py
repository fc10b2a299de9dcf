"""Fusions around convolutions and pools."""

from __future__ import annotations

import numpy as np

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.rewrite import Attr, Constant, Ints, Maybe, P, Rules, Var
from tfconv.ir.shapes import has_pixels
from tfconv.optimizer.queries import is_moderate, varies_only_along

RULES = Rules()

_ZERO_PADDED = P.Pad("x", Ints("widths"), Maybe(0), mode=lambda mode: mode in (None, "constant"))


@RULES.matching(P["AveragePool", "Conv", "MaxPool"](_ZERO_PADDED, ..., auto_pad=Attr("auto", "")))
def absorb_padding(b: Builder, node: Node, x: Value, widths: list[int], auto: str) -> Value | None:
    begins, ends = widths[: len(widths) // 2], widths[len(widths) // 2 :]
    if min(widths) < 0 or any(begins[:2] + ends[:2]) or auto.startswith("SAME"):
        return None
    widths = begins[2:] + ends[2:]
    own = node.attrs.get("pads", [0] * len(widths))
    pads = [before + added for before, added in zip(own, widths, strict=True)]
    attrs = {**node.attrs, "auto_pad": None, "pads": pads}
    if node.op != "Conv" and not _pool_can_pad(node, x, pads):
        return None
    if node.op == "AveragePool":
        if b.target.opset < 7 or (any(own) and not attrs.get("count_include_pad")):
            return None
        attrs["count_include_pad"] = 1
    return b.apply(node.op, x, *node.inputs[1:], **attrs)


def _pool_can_pad(pool: Node, x: Value, pads: list[int]) -> bool:
    """Every window must hold a pixel. MaxPool skips its padding, which suits only x >= 0."""
    if len(pool.outputs) > 1 or pool.attrs.get("ceil_mode") or "dilations" in pool.attrs:
        return False
    reaches = all(
        pad < size for pad, size in zip(pads, pool.attrs["kernel_shape"] * 2, strict=True)
    )
    return reaches and has_pixels(x) and (pool.op == "AveragePool" or x.op == "Relu")


@RULES.matching(P.ReduceMean(Var("x").having(dtype=DType.FLOAT32), Ints("axes")))
def global_average_pool(b: Builder, node: Node, x: Value, axes: list[int]) -> Value | None:
    if x.rank not in (4, 5) or axes != list(range(2, x.rank)):
        return None
    if not has_pixels(x) or not b.target.has("GlobalAveragePool", x.dtype):
        return None
    pooled = b.GlobalAveragePool(x)
    return pooled if node.attrs.get("keepdims", 1) else b.Squeeze(pooled, axes)


@RULES.matching(P.Add(P.Mul("x", Constant("scale")).single_use(), Constant("offset")))
def as_batch_norm(b: Builder, x: Value, scale: Value, offset: Value) -> Value | None:
    """One node, which onnxruntime runs in the same blocked layout as its convolutions."""
    if not x.shape or len(x.shape) < 4 or not b.target.has("BatchNormalization", x.dtype):
        return None
    channels, parts = x.shape[1], (scale, offset)
    is_per_channel = all(varies_only_along(p, x, 1) and is_moderate(p) for p in parts)
    if not is_per_channel or not channels or all(p.scalar is not None for p in parts):
        return None
    gamma, beta = (b.Expand(b.Reshape(p, [-1]), [channels]) for p in parts)
    mean, variance = (b.const(np.full(channels, n), x.dtype) for n in (0, 1))
    return b.BatchNormalization(x, gamma, beta, mean, variance, epsilon=0.0)
