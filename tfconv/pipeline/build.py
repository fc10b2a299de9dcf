"""From a source graph to a checked ONNX model, at the opset asked for or the lowest that works."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from tfconv.config import Boundary, Options
from tfconv.errors import Problem, UnsupportedModelError
from tfconv.handlers.custom import ops_without_rows, own_handlers
from tfconv.handlers.translate import below_their_rows, translate
from tfconv.ir import Context, Origin
from tfconv.ir.dialects import unqualified
from tfconv.legalizer import legalize
from tfconv.optimizer import optimize
from tfconv.pipeline.boundary import (
    apply_boundary,
    assume_output_ranks,
    require_input_ranks,
    require_output_ranks,
)
from tfconv.pipeline.cuts import cut_before
from tfconv.readers.model import SourceModel
from tfconv.target import Target
from tfconv.writer import OnnxModel


class Built(NamedTuple):
    model: OnnxModel
    notes: list[str]
    details: list[str]


def build(source: SourceModel, target: Target, boundary: Boundary, options: Options) -> Built:
    """One attempt, at the target's opset. `source` is left as it is."""
    context = Context(target)
    domains = _custom_domains(source, options)
    require_input_ranks(source.graph.inputs)
    own = own_handlers(options.handlers, domains)
    graph = translate(source.graph, context, own)
    output_names = apply_boundary(graph, source.output_names, boundary, context)
    if options.optimize:
        optimize(graph, context)
    if not domains:
        require_output_ranks(graph.outputs)
    # Only now, since a row does not bind an op that has been folded or fused away.
    problems = below_their_rows((node.origin for node in graph.walk()), context)
    try:
        legalize(graph, context)
    except UnsupportedModelError as refusal:
        problems += refusal.problems
    if problems:
        raise UnsupportedModelError(_distinct(problems))
    assume_output_ranks(graph.outputs, context)
    name = options.name or source.original.location.name
    model = OnnxModel(graph, output_names, name, target.opset, options.extra_opsets)
    model.check()
    notes = [_describe(text, list(origins)) for text, origins in context.notes.items()]
    present = {unqualified(node.op) for node in source.graph.walk()} if own else set()
    notes += [
        f"The model has no {op} to pass through or handle." for op in own if op not in present
    ]
    return Built(model, notes, list(context.details))


def build_or_advise(
    source: SourceModel, target: Target, boundary: Boundary, options: Options
) -> Built:
    """Like `build`, but a refusal names the lowest opset that works, and "auto" takes it."""
    causes: dict[int, BaseException | None] = {}  # For the traceback that --debug shows.

    @cache
    def attempt(opset: int) -> Built | tuple[Problem, ...]:
        try:
            return build(source, target.at(opset), boundary, options)
        except UnsupportedModelError as refusal:
            causes[opset] = refusal.__cause__
            return refusal.problems

    first = attempt(target.opset)
    if isinstance(first, Built):
        return first
    opset, outcome = target.opset, attempt(target.opset)
    while not isinstance(outcome, Built):
        bounds = [problem.opset for problem in outcome]
        opset = max(opset + 1, *(bound or target.opsets.stop for bound in bounds))
        if opset not in target.opsets:  # What is left now is what no opset cures.
            problems = _distinct(outcome if options.opset == "auto" else (*outcome, *first))
            cut = (
                cut_before(source.graph, outcome) if options.target and _are_nodes(outcome) else ()
            )
            raise UnsupportedModelError(problems, cut=cut) from causes[target.opset]
        outcome = attempt(opset)
    while isinstance(lower := attempt(opset - 1), Built):  # A problem's opset is an estimate.
        opset, outcome = opset - 1, lower
    if options.opset == "auto":
        return outcome
    raise UnsupportedModelError(_distinct(first), opset)


def _are_nodes(problems: Sequence[Problem]) -> bool:
    """No cut helps with an input."""
    return all(problem.op != "input" for problem in problems)


def _distinct(problems: Sequence[Problem]) -> list[Problem]:
    """One for each source node."""
    by_node: dict[tuple[str, str], Problem] = {}
    for problem in problems:
        by_node.setdefault((problem.op, problem.node), problem)
    return list(by_node.values())


def _custom_domains(source: SourceModel, options: Options) -> dict[str, str]:
    kept = dict.fromkeys(ops_without_rows(source.graph) if options.keep_unsupported else (), "")
    return {**kept, **(options.custom_ops or {})}


def _describe(note: str, origins: list[Origin]) -> str:
    op, name = origins[0]
    more = f" and {len(origins) - 1} more" if len(origins) > 1 else ""
    return f"{op} (node {name!r}{more}) {note}"
