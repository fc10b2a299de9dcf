"""Fusions round convolutions and pools."""

from __future__ import annotations

import numpy as np

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.inference.rules import constant_ints
from tfconv.ir.rewrite import Rules
from tfconv.optimizer.queries import (
    absorbable,
    both_ways,
    has_pixels,
    is_all,
    is_moderate,
    optional,
    producer,
    varies_only_along,
)

RULES = Rules()


@RULES.on("AveragePool", "Conv", "MaxPool")
def absorb_padding(b: Builder, node: Node) -> Value | None:
    pad = producer(node.inputs[0], "Pad")
    widths = pad and _spatial_zeros(pad)
    if pad is None or not widths or node.attrs.get("auto_pad", "NOTSET").startswith("SAME"):
        return None
    x, own = pad.inputs[0], node.attrs.get("pads", [0] * len(widths))
    pads = [before + added for before, added in zip(own, widths, strict=True)]
    attrs = {**node.attrs, "auto_pad": None, "pads": pads}
    if node.op != "Conv" and not _pool_can_pad(node, x, pads):
        return None
    if node.op == "AveragePool":
        if b.target.opset < 7 or (any(own) and not attrs.get("count_include_pad")):
            return None
        attrs["count_include_pad"] = 1
    return b.apply(node.op, x, *node.inputs[1:], **attrs)


def _spatial_zeros(pad: Node) -> list[int] | None:
    """A Pad's widths as a window's `pads`, if it only puts zeros round the pixels."""
    widths, fill = constant_ints(pad.inputs[1]), optional(pad, 2)
    if not widths or min(widths) < 0 or optional(pad, 3) or not (fill is None or is_all(fill, 0)):
        return None
    begins, ends = widths[: len(widths) // 2], widths[len(widths) // 2 :]
    if pad.attrs.get("mode", "constant") != "constant" or any(begins[:2] + ends[:2]):
        return None
    return begins[2:] + ends[2:]


def _pool_can_pad(pool: Node, x: Value, pads: list[int]) -> bool:
    """Every window must hold a pixel. MaxPool skips its padding, which suits only x >= 0."""
    if len(pool.outputs) > 1 or pool.attrs.get("ceil_mode") or "dilations" in pool.attrs:
        return False
    reaches = all(
        pad < size for pad, size in zip(pads, pool.attrs["kernel_shape"] * 2, strict=True)
    )
    return reaches and has_pixels(x) and (pool.op == "AveragePool" or x.op == "Relu")


@RULES.on("ReduceMean")
def global_average_pool(b: Builder, node: Node) -> Value | None:
    x, axes = node.inputs[0], constant_ints(optional(node, 1))
    if x.rank not in (4, 5) or axes != list(range(2, x.rank)) or x.dtype is not DType.FLOAT32:
        return None
    if not has_pixels(x) or not b.target.has("GlobalAveragePool", x.dtype):
        return None
    pooled = b.GlobalAveragePool(x)
    return pooled if node.attrs.get("keepdims", 1) else b.Squeeze(pooled, axes)


@RULES.on("Add")
def as_batch_norm(b: Builder, node: Node) -> Value | None:
    """One node, which onnxruntime runs in the same blocked layout as its convolutions."""
    for scaled, offset in both_ways(node):
        mul = absorbable(node, scaled, "Mul") if offset.is_constant else None
        for x, scale in both_ways(mul) if mul else ():
            if (x.rank or 0) < 4 or not b.target.has("BatchNormalization", x.dtype):
                continue
            channels = (x.shape or ())[1]
            parts = [p for p in (scale, offset) if varies_only_along(p, x, 1) and is_moderate(p)]
            if len(parts) == 2 and any(p.scalar is None for p in parts) and channels:
                gamma, beta = (b.Expand(b.Reshape(p, [-1]), [channels]) for p in parts)
                mean, variance = (b.const(np.full(channels, n), x.dtype) for n in (0, 1))
                return b.BatchNormalization(x, gamma, beta, mean, variance, epsilon=0.0)
    return None
