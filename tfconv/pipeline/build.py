"""Builds a checked ONNX model from a source graph, for one opset and target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tfconv.config import Options
from tfconv.errors import Problem, UnsupportedModelError
from tfconv.handlers.calling import Handler
from tfconv.handlers.custom import ops_without_rows, own_handlers
from tfconv.handlers.translate import below_their_rows, translate
from tfconv.ir import Context, Graph, Origin
from tfconv.ir.dialects import unqualified
from tfconv.ir.rewrite import Pass
from tfconv.ir.shapes import ShapeEnv
from tfconv.legalizer import legalize
from tfconv.optimizer import KEEP_QUANTIZED, PASSES, optimize
from tfconv.pipeline.batch import carry_batch, fix_rows, fixed_rows
from tfconv.pipeline.boundary import (
    apply_boundary,
    assume_output_ranks,
    require_input_ranks,
    require_output_ranks,
)
from tfconv.pipeline.job import Job
from tfconv.readers.model import SourceModel
from tfconv.target import Target
from tfconv.writer import OnnxModel


class Built(NamedTuple):
    model: OnnxModel
    notes: list[str]
    details: list[str]
    shapes: ShapeEnv
    """What the model requires of the source's input sizes."""


def build(job: Job, target: Target) -> Built:
    """Translate, optimize and legalize. The source only learns a batch that it implies."""
    source, options = job.source, job.options
    domains = _custom_domains(source, options)
    require_input_ranks(source.graph.inputs)
    own = own_handlers(options.handlers, domains)
    graph, context = _translated(job, target, own)
    output_names = apply_boundary(graph, source.output_names, job.boundary, context)
    if options.optimize:
        skipped = KEEP_QUANTIZED if options.dequantize else None
        optimize(graph, context, [each for each in PASSES if each is not skipped])
    if options.float16:
        from tfconv.optimizer.precision.float16 import use_float16

        halve = partial(use_float16, excluded=job.float32_nodes)
        optimize(graph, context, [Pass("use float16", halve)])
    if job.add_outputs:
        output_names += job.add_outputs(graph, context)
    if not domains:
        require_output_ranks(graph.outputs)
    # After optimizing, since an op that has been folded or fused away needs no row.
    problems = below_their_rows((node.origin for node in graph.walk()), context)
    try:
        legalize(graph, context)
    except UnsupportedModelError as refusal:
        problems += refusal.problems
    if problems:
        raise UnsupportedModelError(one_per_node(problems))
    assume_output_ranks(graph.outputs, context)
    name = options.name or source.original.location.name
    model = OnnxModel(graph, output_names, name, target.opset, options.extra_opsets)
    model.check()
    notes = _notes(context, graph)
    present = {unqualified(node.op) for node in source.graph.walk()} if own else set()
    notes += [
        f"The model has no {op} to pass through or handle." for op in own if op not in present
    ]
    return Built(model, notes, [*source.details, *context.details], context.shapes)


def _translated(job: Job, target: Target, own: Mapping[str, Handler]) -> tuple[Graph, Context]:
    """A fixed batch is translated as it is, and then made dynamic if the user asked for that."""
    source, axes, context = job.source, job.boundary.batch_axes, Context(target)
    if (rows := fixed_rows(source.graph, axes)) is None:
        graph = translate(source.graph, context, own)
        if (rows := fixed_rows(graph, axes)) is None:  # Else a constant shape fixes it.
            return graph, context
    fix_rows(source, axes, rows)
    context = Context(target)
    context.keeps_reductions = True
    graph = translate(source.graph, context, own)
    context.keeps_reductions = False
    return carry_batch(graph, source, axes, rows, context), context


def related_sizes(job: Job) -> ShapeEnv:
    """What the source requires of its input sizes, as far as it can be translated."""
    context, graph = Context(Target()), job.source.graph
    if any(value.static_shape is None for value in graph.inputs):
        with suppress(UnsupportedModelError):  # What was learned up to there still holds.
            translate(graph, context, {})
    return context.shapes


def one_per_node(problems: Sequence[Problem]) -> list[Problem]:
    by_node: dict[tuple[str, str], Problem] = {}
    for problem in problems:
        by_node.setdefault((problem.op, problem.node), problem)
    return list(by_node.values())


def _custom_domains(source: SourceModel, options: Options) -> dict[str, str]:
    kept = dict.fromkeys(ops_without_rows(source.graph) if options.keep_unsupported else (), "")
    asked = options.custom_ops or {}
    present = {unqualified(node.op) for node in source.graph.walk()} if asked else set()
    # A TFLite custom op may be named without its prefix.
    return kept | {f"Custom:{op}" if f"Custom:{op}" in present else op: asked[op] for op in asked}


def _notes(context: Context, graph: Graph) -> list[str]:
    """A draw that was folded away, as dropout's is at a rate of 0, needs no note."""
    kept = {node.origin for node in graph.walk()} if context.notes else set()
    notes = {
        text: [origin for origin in origins if origin in kept or "Random" not in origin.op]
        for text, origins in context.notes.items()
    }
    return [_describe(text, origins) for text, origins in notes.items() if origins]


def _describe(note: str, origins: list[Origin]) -> str:
    op, name = origins[0]
    more = f" and {len(origins) - 1} more" if len(origins) > 1 else ""
    return f"{op} (node {name!r}{more}) {note}"
