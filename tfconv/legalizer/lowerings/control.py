"""Loops."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import iota
from tfconv.ir.rewrite import replace_all
from tfconv.legalizer.registry import LOWERINGS

_FIRST_PLAIN_SCAN = 9
_SIZED_BY_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique")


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


@LOWERINGS.on("Loop")
def scan_over_the_iterations(b: Builder, node: Node) -> list[Value] | None:
    """For a target that has Scan but no Loop, if the number of iterations is known at the start."""
    (count, condition, *initial), body = node.inputs, node.attrs["body"]
    iteration, going, *carried = body.inputs
    if b.target.has("Loop") or not b.target.has("Scan") or b.target.opset < _FIRST_PLAIN_SCAN:
        return None
    if count is None or not condition.scalar or body.outputs[0] is not going:
        return None
    if any(x.shape != y.shape for x, y in zip(initial, carried, strict=True)):
        return None
    if any(each.op in _SIZED_BY_DATA for each in body.walk()):
        return None  # tract keeps the first iteration's size for all of them.
    replace_all({going: condition})
    inner, first_row = Builder(b.context, body, node.origin), 1 + len(carried)
    # tract adds the stacking axis to a row in place, where the rest of the body would see it.
    rows = [
        inner.verbatim("Identity", [row], {}, [Value(row.dtype, row.shape)]).output
        for row in body.outputs[first_row:]
    ]
    body.inputs, body.outputs = [*carried, iteration], [*body.outputs[1:first_row], *rows]
    outputs = [Value(y.dtype, y.shape) for y in node.outputs]
    b.verbatim("Scan", [*initial, iota(b, count)], {"body": body, "num_scan_inputs": 1}, outputs)
    return outputs
