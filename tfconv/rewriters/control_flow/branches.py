"""Replace an If whose predicate is a constant by the branch that it takes.

This comes before variables are resolved, so that a training branch's writes are not seen as state.
"""

from __future__ import annotations

from tfconv.ir import Graph, Node, Value
from tfconv.rewriters.editing import BRANCHES, LOOPS, copy_into, pass_on, through_identities
from tfconv.rewriters.stage import SourceStage

_KEEP_TRUTH = ("Squeeze", "Reshape")


def run(stage: SourceStage) -> None:
    take_constant_branches(stage.graph)


def take_constant_branches(graph: Graph, arguments: dict[Value, bool] | None = None) -> None:
    """`arguments` holds what is known of the truth of the graph's inputs."""
    arguments = arguments or {}
    for node in graph.nodes():
        if node.op in BRANCHES or node.op in LOOPS:
            _look_inside(node, arguments)
        if node.op in ("If", "StatelessIf"):
            taken = _truth(node.inputs[0], arguments)
            if taken is not None:
                _inline(node, node.attrs["then_branch" if taken else "else_branch"])


def _look_inside(node: Node, arguments: dict[Value, bool]) -> None:
    truths = [_truth(value, arguments) for value in node.inputs[node.op in BRANCHES :]]
    if node.op in LOOPS:
        body = node.attrs["body"]
        iterations = zip(truths, body.inputs, body.outputs, strict=False)
        truths = [
            truth if through_identities(new) is old else None for truth, old, new in iterations
        ]
    for subgraph in node.subgraphs():
        known = zip(subgraph.inputs, truths, strict=False)
        take_constant_branches(subgraph, {v: truth for v, truth in known if truth is not None})


def _truth(value: Value, arguments: dict[Value, bool]) -> bool | None:
    negated = False
    while (value := through_identities(value)).producer:
        if value.op not in (*_KEEP_TRUTH, "LogicalNot"):
            return None
        negated ^= value.op == "LogicalNot"
        value = value.producer.inputs[0]
    truth = value.scalar if value.shape == () and value.is_constant else arguments.get(value)
    return truth ^ negated if isinstance(truth, bool) else None


def _inline(node: Node, branch: Graph) -> None:
    arguments = dict(zip(branch.inputs, node.inputs[1:], strict=False))
    values, copies = copy_into(node.graph, branch.nodes(), arguments)
    for copy in copies.values():
        copy.after = [*copy.after, *node.after]
    effects = [copies[effect] for effect in branch.sink.after]
    pass_on(node, [values.get(value, value) for value in branch.outputs], [*node.after, *effects])
