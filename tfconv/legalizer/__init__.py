"""Restate a graph in the words, dtypes and limits of its target.

The graph stays in opset-18 ops while the nodes that the target cannot take are replaced.
Only then is every node adapted to the target's opset.
"""

from __future__ import annotations

from tfconv.errors import UnsupportedModelError
from tfconv.ir import Builder, Context, Graph, Node
from tfconv.legalizer.casts import merge_casts
from tfconv.legalizer.search import Search
from tfconv.legalizer.versions import adapt_to_opset
from tfconv.legalizer.workarounds import apply_workarounds
from tfconv.target import Target

__all__ = ["legalize"]


def legalize(graph: Graph, context: Context) -> None:
    """Edit `graph` in place, or raise UnsupportedModelError with every node that is in the way."""
    target = context.target
    assert isinstance(target, Target)
    graph.prune()
    nodes = graph.walk()
    if apply_workarounds(nodes, context):
        nodes = graph.walk()

    search = Search(context, target)
    search.settle_all(nodes)
    if search.has_changed_the_graph:
        merge_casts(graph, context)
        nodes = graph.walk()
    search.settle_casts(nodes)
    if search.has_changed_the_graph:
        search.settle_stragglers(graph)
    if problems := search.problems(graph):
        raise UnsupportedModelError(problems)

    if search.has_changed_the_graph:
        nodes = graph.walk()
    _note_narrowing(nodes, context, target)
    forms = [
        adapt_to_opset(node, target.opset) for node in nodes
    ]  # All first: some look at neighbours.
    for node, form in zip(nodes, forms, strict=True):
        node.op, node.attrs = form.op, form.attrs
        if form.inputs != node.inputs:
            node.set_inputs(form.inputs)


def _note_narrowing(nodes: list[Node], context: Context, target: Target) -> None:
    """Integers that the model computes are mostly sizes, so only those fed to it earn a note."""
    for wide, narrow in target.profile.narrows.items():
        for node in nodes:
            values = [x for x in node.inputs if x and x.dtype is wide and x.graph]
            if any(wide.is_float or not (x.producer or x.graph.parent) for x in values):
                b = Builder(context, node.graph, node.origin)
                b.note(f"works on {wide}, which {target.name} narrows to {narrow}")
