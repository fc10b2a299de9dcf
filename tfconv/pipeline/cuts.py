"""Cuts in the middle of a model: where to make one, and what shapes it has."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from tfconv.config import Options
from tfconv.errors import Problem, ReadError, UnsupportedModelError
from tfconv.handlers.translate import translate
from tfconv.ir import Context, Node, Value
from tfconv.ir.graph import operands
from tfconv.pipeline.loading import load
from tfconv.readers import Runner, SourceModel
from tfconv.rewriters import rewrite_source
from tfconv.target import Target

Cut = dict[str, Value]
"""Tensors, by the names that `--inputs` and `--outputs` take."""


def refused_nodes(model: SourceModel, problems: Sequence[Problem]) -> list[Node]:
    """The top-level nodes that have one of `problems`, or hold a node that has."""
    origins = {(problem.op, problem.node) for problem in problems}
    return [
        node
        for node in model.graph.nodes()
        if any(each.origin in origins for each in (node, *node.inner_nodes()))
    ]


def cut_before(model: SourceModel, refused: Collection[Node]) -> Cut:
    """The last tensors that depend on the inputs and on none of the `refused` nodes."""
    nodes, fed, lost = model.graph.nodes(), set(model.graph.inputs), set[Value]()
    for node in nodes:
        reads = operands(node)
        if node in refused or not lost.isdisjoint(reads):
            lost.update(node.outputs)
        elif not fed.isdisjoint(reads):
            fed.update(node.outputs)
    wanted, inner = set(model.graph.outputs), Cut()
    kept = {name: y for name, y in _outputs(model).items() if y in fed and y.producer}
    for node in reversed(nodes):
        for value in reversed([y for y in node.outputs if y in wanted and y not in kept.values()]):
            if value in fed and (name := _name_of(model, value)):
                inner[name] = value
            else:
                wanted.update(operands(node))
    return dict(reversed(inner.items())) | kept


def cut_after(model: SourceModel, refused: Collection[Node]) -> Cut:
    """The inputs of a model that lacks the `refused` nodes.

    A tensor that cannot be fed, such as the list that `map_fn` fills, moves the cut further on.
    """
    nodes, unfit = model.graph.nodes(), set[Value]()
    dropped = set(refused)
    for node in nodes:
        if node in dropped or not unfit.isdisjoint(node.inputs):
            dropped.add(node)
            unfit.update(y for y in node.outputs if not _name_of(model, y))
    needed, inner = set(model.graph.outputs), list[Value]()
    for node in reversed(nodes):
        used = [value for value in node.outputs if value in needed]
        if node in dropped:
            inner[:0] = used
        elif used:
            needed.update(operands(node))
    if not unfit.isdisjoint(inner):
        return {}
    inputs = {x.name: x for x in model.graph.inputs if x in needed and x.name not in model.state}
    return inputs | {_name_of(model, x): x for x in inner}


def _outputs(model: SourceModel) -> Cut:
    named = zip(model.output_names, model.graph.outputs, strict=True)
    return {name: value for name, value in named if name in model.original.fetches}


def _name_of(model: SourceModel, value: Value) -> str:
    """Empty if it cannot be an input or output. The rewriters renumber a loop's or a branch's."""
    node = value.producer
    if node is None or node.subgraphs() or value.dtype.is_handle or value.dtype.is_complex:
        return ""
    port = node.outputs.index(value)
    if model.original.location.format.runner is Runner.LITERT:
        return "" if port else node.name  # An operator has the name of its first result.
    tensor = f"{node.name}:{port}"
    return model.hints.features.get(tensor, tensor)


def infer_shapes_at_cuts(model: SourceModel, options: Options) -> None:
    """Give the inputs that lack a shape the one that the part cut off would have given them."""
    unshaped = [x for x in model.graph.inputs if x.shape is None] if options.inputs else []
    original = model.original
    if not unshaped or original.concrete_function is not None:
        return
    tensors = tuple(original.feeds[x.name] for x in unshaped)
    before_cut = replace(options, inputs=None, outputs=tensors, set_inputs=None, expose_state=False)
    try:
        head = load(original.location, before_cut)
        rewrite_source(head, before_cut)
        results = translate(head.graph, Context(Target()), {}).outputs
    except (ReadError, UnsupportedModelError):
        return  # That may be why it is cut off. The user is asked for the shapes if they matter.
    for value, result in zip(unshaped, results, strict=False):
        value.shape = result.shape
