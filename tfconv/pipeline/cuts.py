"""Cuts in the middle of a model: where to make one, and what shapes it has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tfconv.config import Options
from tfconv.errors import Problem, ReadError, UnsupportedModelError
from tfconv.handlers.translate import translate
from tfconv.ir import Context, Graph, Node, Value
from tfconv.ir.graph import operands
from tfconv.pipeline.loading import load
from tfconv.readers import SourceModel
from tfconv.rewriters import rewrite_source
from tfconv.target import Target


def cut_before(source: Graph, problems: Sequence[Problem]) -> list[str]:
    """The source's last tensors that depend on its inputs and on no node of `problems`."""
    refused = {(problem.op, problem.node) for problem in problems}
    fed, lost = set(source.inputs), set[Value]()
    frontier: dict[Value, None] = {}
    for node in source.nodes():
        reads = operands(node)
        if not lost.isdisjoint(reads) or _holds_any(node, refused):
            lost.update(node.outputs)
            frontier.update({x: None for x in reads if x in fed and x.producer})
        elif not fed.isdisjoint(reads):
            fed.update(node.outputs)
    frontier.update({y: None for y in source.outputs if y in fed and y.producer})
    tensors = [x for x in frontier if not x.dtype.is_handle and not x.dtype.is_complex]
    return [f"{x.producer.name}:{x.producer.outputs.index(x)}" for x in tensors if x.producer]


def _holds_any(node: Node, origins: set[tuple[str, str]]) -> bool:
    return any(each.origin in origins for each in (node, *node.inner_nodes()))


def infer_shapes_at_cuts(model: SourceModel, options: Options) -> None:
    """Give the inputs that lack a shape the one that the part cut off would have given them."""
    unshaped = [x for x in model.graph.inputs if x.shape is None] if options.inputs else []
    original = model.original
    if not unshaped or original.concrete_function is not None:
        return
    tensors = tuple(original.feeds[x.name] for x in unshaped)
    before_cut = replace(options, inputs=None, outputs=tensors, expose_state=False)
    try:
        head = load(original.location, before_cut)
        rewrite_source(head, before_cut)
        results = translate(head.graph, Context(Target()), {}).outputs
    except (ReadError, UnsupportedModelError):
        return  # That may be why it is cut off. The user is asked for the shapes if they matter.
    for value, result in zip(unshaped, results, strict=False):
        value.shape = result.shape
