"""Keep onnxruntime from fusing a residual sum with the normalization after it.

On a CPU its SkipLayerNormalization takes about five times as long as the two nodes that it
replaces. It looks for an Add, so the sum is written as a Sum.
"""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.rewrite import Constant, P, Rules, Var, match

RULES = Rules()

_TERM = Var().having(rank=3, dtype=DType.FLOAT32, is_constant=False)
_RESIDUAL = P.Add(_TERM, _TERM, node="residual").single_use()
_HEADS = P.Reshape(P.Transpose(P.MatMul(P.Softmax("_"), "_")), "_")
_AFTER_ATTENTION = P.Add(P.Add(P.MatMul(_HEADS, Constant()), Constant()), "_")


@RULES.matching(P.LayerNormalization(_RESIDUAL, ...))
def residual_as_sum(b: Builder, residual: Node) -> dict[Value, Value] | None:
    # onnxruntime's transformer optimizer finds an attention layer from the Add after it.
    if match(_AFTER_ATTENTION, residual.output) or not b.target.has("Sum", DType.FLOAT32):
        return None
    x, y = residual.inputs
    return {residual.output: b.Sum(x, y)} if x.shape == y.shape else None
