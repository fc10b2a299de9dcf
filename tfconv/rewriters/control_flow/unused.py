"""Take out of loops and branches what nothing needs, such as values kept for gradients."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.ir import Graph, Node, Value
from tfconv.ir.rewrite import Rules, only
from tfconv.rewriters.editing import BRANCHES, LOOPS, ancestors, producers
from tfconv.rewriters.stage import SourceBuilder, SourceStage

IDENTITIES = Rules()


@IDENTITIES.on("Identity", "IdentityN")
def drop_identity(b: SourceBuilder, node: Node) -> list[Value]:
    return node.inputs


def run(stage: SourceStage) -> None:
    drop_unused(stage.graph)


def drop_unused(graph: Graph) -> bool:
    """`graph` must be pruned, and have no control edges. True if anything changed."""
    changed = False
    for node in reversed(graph.nodes()):
        if node.is_live and (node.op in LOOPS or node.op in BRANCHES):
            trim = _trim_loop if node.op in LOOPS else _trim_branches
            changed |= trim(node)
            # What a nested node no longer takes may leave more unused here.
            while sum(map(drop_unused, node.subgraphs())) and trim(node):
                changed = True
    return changed


def _trim_loop(loop: Node) -> bool:
    cond, body = loop.attrs["cond"], loop.attrs["body"]
    positions = {value: position for position, value in enumerate(body.inputs)}
    needed = _used(loop.outputs) | _used(cond.inputs)
    newly_needed, visited = set(needed), set[Node]()
    while newly_needed:
        results = only(body.outputs, newly_needed)
        nodes = ancestors(producers(results), visited.__contains__)
        visited.update(nodes)
        read = [*results, *(value for node in nodes for value in node.inputs)]
        newly_needed = {positions[value] for value in read if value in positions} - needed
        needed |= newly_needed
    if len(needed) == len(loop.outputs):
        return False
    body.outputs, loop.outputs = only(body.outputs, needed), only(loop.outputs, needed)
    cond.inputs, body.inputs = only(cond.inputs, needed), only(body.inputs, needed)
    loop.set_inputs(only(loop.inputs, needed))
    return True


def _trim_branches(node: Node) -> bool:
    selector, *arguments = node.inputs
    results, needed = _used(node.outputs), set[int]()
    for branch in node.subgraphs():
        branch.outputs = only(branch.outputs, results)
        needed |= _used(branch.inputs)
    if len(results) == len(node.outputs) and len(needed) == len(arguments):
        return False
    for branch in node.subgraphs():
        branch.inputs = only(branch.inputs, needed)
    node.outputs = only(node.outputs, results)
    node.set_inputs([selector, *only(arguments, needed)])
    return True


def _used(values: Sequence[Value]) -> set[int]:
    return {position for position, value in enumerate(values) if value.users}
