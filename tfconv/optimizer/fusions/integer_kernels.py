"""Write a convolution that is uint8 throughout as the integer op that it stands for.

A runtime that leaves the Q/DQ pairs unfused sums in floats, and a deep network amplifies the
differences in rounding. An int8 model keeps its pairs, since accelerators expect them.
"""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.rewrite import Constant, Maybe, P, Rules, Scalar, Var
from tfconv.optimizer.fusions.products import is_close

RULES = Rules()

_UINT8 = Constant().having(shape=()), Var().having(dtype=DType.UINT8)  # A scale and a zero point.
_CONVOLUTION = P.Conv(
    P.DequantizeLinear("_", *_UINT8, node="data"),
    P.DequantizeLinear("_", *_UINT8, node="weights"),
    Maybe(P.DequantizeLinear(Var("bias").having(dtype=DType.INT32), Scalar("step"), Maybe(0))),
    node="conv",
)


@RULES.matching(P.QuantizeLinear(_CONVOLUTION.single_use(), *_UINT8))
def integer_convolution(
    b: Builder,
    node: Node,
    conv: Node,
    data: Node,
    weights: Node,
    bias: Value | None = None,
    step: float = 0,
) -> Value | None:
    """QLinearConv takes its bias in steps of the product of the two input scales."""
    product = data.inputs[1].scalar * weights.inputs[1].scalar
    if not b.target.has("QLinearConv") or (bias and not is_close(step, product)):
        return None
    inputs = [*data.inputs, *weights.inputs, *node.inputs[1:], *([bias] if bias else [])]
    result = Value(DType.UINT8, node.output.shape)
    return b.verbatim("QLinearConv", inputs, dict(conv.attrs), [result]).output
