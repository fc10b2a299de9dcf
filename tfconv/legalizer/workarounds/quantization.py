"""Choose between signed and unsigned quantization, by what the target's kernels get right."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, zeros
from tfconv.ir.rewrite import Constant, Maybe, P, Var
from tfconv.ir.shapes import fits
from tfconv.legalizer.registry import WORKAROUNDS
from tfconv.optimizer.queries import may_stay_signed

_SIGNED_WEIGHTS = P.DequantizeLinear(
    Var("levels").having(dtype=DType.INT8), "scale", Maybe("zero"), node="weights"
)


@WORKAROUNDS.matching(P["Conv", "Gemm", "MatMul"](P.DequantizeLinear(...), _SIGNED_WEIGHTS, ...))
def unsigned_weights(
    b: Builder, node: Node, weights: Node, levels: Value, scale: Value, zero: Value | None = None
) -> Value | None:
    """On x86 without VNNI, the fused kernel for int8 weights adds pairs of products in 16 bits.

    Large weights saturate that. The kernel for uint8 weights is exact, as is the depthwise one.
    """
    # onnxruntime makes a pair of ops unsigned by itself.
    if levels.op == "QuantizeLinear" or _is_depthwise(node):
        return None
    if not b.target.has("DequantizeLinear", DType.UINT8) or may_stay_signed(b, levels):
        return None

    def raised(signed: Value) -> Value:
        return cast(b, b.Add(cast(b, signed, DType.INT32), 128), DType.UINT8)

    center = raised(zero or zeros(b, b.Shape(scale), DType.INT8))
    unsigned = b.DequantizeLinear(raised(levels), scale, center, **weights.attrs)
    return b.apply(node.op, node.inputs[0], unsigned, *node.inputs[2:], **node.attrs)


@WORKAROUNDS.matching(
    P["Reshape", "Squeeze", "Transpose", "Unsqueeze"](
        P.DequantizeLinear(
            Constant("levels").having(dtype=DType.INT32), Var("scale").having(rank=0), Maybe("zero")
        ),
        ...,
    )
)
def bias_is_arranged_as_integers(
    b: Builder, node: Node, levels: Value, scale: Value, zero: Value | None = None
) -> Value:
    """Up to 1.23, onnxruntime would quantize the result to int32, which no QuantizeLinear gives."""
    return b.DequantizeLinear(b.apply(node.op, levels, *node.inputs[1:], **node.attrs), scale, zero)


def _is_depthwise(node: Node) -> bool:
    groups, shape = node.attrs.get("group", 1), node.inputs[1].shape
    return groups > 1 and shape is not None and shape[:2] == (groups, 1)


@WORKAROUNDS.matching(
    P.DequantizeLinear(
        Constant("levels") | P.QuantizeLinear("_", "_", "zero", node="source"),
        "scale",
        Constant("zero").where(lambda zero: zero.dtype.bits == 8 and zero.scalar),
    )
)
def centered_quantization(
    b: Builder,
    node: Node,
    scale: Value,
    zero: Value,
    levels: Value | None = None,
    source: Node | None = None,
) -> Value | None:
    """For a target that lacks uint8 here: the same numbers in int8, with a zero point of 0.

    No kernel is at fault, but this must see the pair of ops before either is lowered.
    """
    if b.target.has("DequantizeLinear", DType.UINT8):
        return None
    center = cast(b, b.Sub(zero, zero), DType.INT8)
    if source and zero.scalar == 128:
        signed = b.QuantizeLinear(*source.inputs[:2], center, **source.attrs)
        return b.DequantizeLinear(signed, scale, center, **node.attrs)
    shifted = levels and b.Sub(cast(b, levels, DType.INT32), cast(b, zero, DType.INT32))
    if shifted and fits(shifted, DType.INT8):
        return b.DequantizeLinear(cast(b, shifted, DType.INT8), scale, center, **node.attrs)
    return None
