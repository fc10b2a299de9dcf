"""Drop what a Loop or an If computes and nothing uses.

Later and outer nodes go first, since what they drop may free earlier and inner ones.
"""

from __future__ import annotations

from tfconv.ir import Builder, Graph, Node, Value, replace
from tfconv.ir.graph import operands
from tfconv.ir.rewrite import EDITED, Replacement, Rules, only

RULES = Rules()

# A Loop's inputs start with the count and the condition, and its body's with the iteration and the
# condition. The body's outputs start with the condition.
_LEADING_INPUTS = 2


@RULES.on("If")
def trim_if(b: Builder, node: Node) -> Replacement:
    used = {index for index, value in enumerate(node.outputs) if value.users}
    node.outputs = only(node.outputs, used)
    for branch in node.subgraphs():
        branch.outputs = only(branch.outputs, used)
    return EDITED


@RULES.on("Loop")
def trim_loop(b: Builder, loop: Node) -> Replacement:
    _bypass_unchanging(loop)
    if loop.is_live:
        _drop_unused_results(loop)
    return EDITED


def _bypass_unchanging(loop: Node) -> None:
    """Read from outside the loop each carried value that no iteration changes."""
    body = loop.attrs["body"]
    initial, inner = loop.inputs[_LEADING_INPUTS:], body.inputs[_LEADING_INPUTS:]
    for index, (first, taken) in enumerate(zip(initial, inner, strict=True)):
        if loop.is_live and body.outputs[1 + index] in (taken, first):
            replace(taken, first)
            replace(loop.outputs[index], first)


def _drop_unused_results(loop: Node) -> None:
    body = loop.attrs["body"]
    used = _needed_results(loop)
    carried = len(body.inputs) - _LEADING_INPUTS
    inputs = {*range(_LEADING_INPUTS), *(_LEADING_INPUTS + i for i in used if i < carried)}
    loop.outputs = only(loop.outputs, used)
    body.outputs = [body.outputs[0], *only(body.outputs[1:], used)]
    body.inputs = only(body.inputs, inputs)
    loop.set_inputs(only(loop.inputs, inputs))


def _needed_results(loop: Node) -> set[int]:
    """Those that are used after the loop, and the carried ones that feed them or the condition."""
    body: Graph = loop.attrs["body"]
    index_of = {value: index for index, value in enumerate(body.inputs[_LEADING_INPUTS:])}
    needed = {index for index, value in enumerate(loop.outputs) if value.users}
    pending = [body.outputs[0], *(body.outputs[1 + index] for index in needed)]
    seen: set[Value] = set()
    while pending:
        value = pending.pop()
        if value in seen or value.graph is not body:
            continue
        seen.add(value)
        if value in index_of:
            needed.add(index_of[value])
            pending.append(body.outputs[1 + index_of[value]])
        elif value.producer:
            pending += operands(value.producer)
    return needed
