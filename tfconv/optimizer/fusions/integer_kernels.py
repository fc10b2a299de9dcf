"""Write a convolution that is uint8 throughout as the integer op that it stands for.

A runtime that leaves the Q/DQ pairs unfused sums in floats, and a deep network amplifies each
rounding that tips over. A model made for int8 keeps its pairs, since accelerators want it so.
"""

from __future__ import annotations

import numpy as np

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.rewrite import Rules

RULES = Rules()


@RULES.on("QuantizeLinear")
def integer_convolution(b: Builder, node: Node) -> Value | None:
    conv = node.inputs[0].producer
    if not (conv and conv.op == "Conv" and len(conv.output.users) == 1):
        return None
    sources = [value.producer for value in conv.inputs]
    if not b.target.has("QLinearConv") or any(v.op != "DequantizeLinear" for v in conv.inputs):
        return None
    data, weights, *bias = sources
    if not all(map(_is_uint8_with_one_scale, (data, weights, node))):
        return None
    if bias and not _is_in_steps_of(bias[0], data.inputs[1].scalar * weights.inputs[1].scalar):
        return None
    inputs = [*data.inputs, *weights.inputs, *node.inputs[1:], *(each.inputs[0] for each in bias)]
    result = Value(DType.UINT8, node.output.shape)
    return b.verbatim("QLinearConv", inputs, dict(conv.attrs), [result]).output


def _is_uint8_with_one_scale(node: Node) -> bool:
    _, scale, *zero_point = node.inputs
    is_uint8 = [value.dtype for value in zero_point] == [DType.UINT8]
    return is_uint8 and scale.is_constant and scale.shape == ()


def _is_in_steps_of(bias: Node, step: float) -> bool:
    integers, scale, *_ = bias.inputs
    is_close = scale.scalar is not None and np.isclose(scale.scalar, step, rtol=1e-6, atol=0)
    return integers.dtype is DType.INT32 and bool(is_close)
