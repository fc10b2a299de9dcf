"""Loops and recurrent layers."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.legalizer.registry import LOWERINGS
from tfconv.legalizer.workarounds.recurrent.layer import OPS, time_major


@LOWERINGS.on("Loop")
def carry_a_dummy(b: Builder, node: Node) -> list[Value] | None:
    """Before opset 11, and in some runtimes, a Loop must carry a value."""
    if len(node.inputs) > 2 or not b.target.has("Loop"):
        return None
    body = node.attrs["body"]
    dummy = body.add_input(DType.FLOAT32, ())
    body.outputs = [body.outputs[0], dummy, *body.outputs[1:]]
    outputs = [Value(DType.FLOAT32, ()), *(Value(y.dtype, y.shape) for y in node.outputs)]
    return b.verbatim("Loop", [*node.inputs, b.const(0.0)], node.attrs, outputs).outputs[1:]


LOWERINGS.on(*OPS)(time_major)
