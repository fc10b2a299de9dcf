"""Adds to a refusal the options with which the model converts. Only what was tried is named."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tfconv.config import InputSpec
from tfconv.config.flags import as_flags
from tfconv.errors import Problem, ReadError, UnsupportedModelError, UsageError
from tfconv.handlers.inexpressible import is_preprocessing
from tfconv.ir import Node, Value
from tfconv.ir.idioms import GIVE_SHAPES
from tfconv.pipeline.build import Built
from tfconv.pipeline.cuts import Cut, cut_after, cut_before, refused_nodes
from tfconv.pipeline.example_shapes import Sizes, fitting_ranks, fixed_sizes
from tfconv.pipeline.inference_mode import inputs_for_inference
from tfconv.pipeline.job import Job, plan_job, read_source
from tfconv.pipeline.opsets import build_at_opset
from tfconv.rewriters.editing import ancestors, producers
from tfconv.target import Target

_MOST_TRIALS = 10
WITH_SHAPES = "to convert it with example shapes"


class _Advice(NamedTuple):
    purpose: str
    changes: dict[str, Any]
    """Fields of `Options`."""


class _Size(NamedTuple):
    weights: int
    nodes: int


def build_or_advise(job: Job, target: Target) -> Built:
    try:
        return build_at_opset(job, target)
    except UnsupportedModelError as refusal:
        if refusal.opset or not (advice := _Search(target).advice_for(job, refusal.problems)):
            raise
        raise UnsupportedModelError(
            refusal.problems,
            cut=advice.changes.get("outputs", ()),
            advice=f"{advice.purpose}, pass {as_flags(advice.changes)}",
        ) from refusal.__cause__


class _Search:
    """Tries a change, and goes on from whatever refusal that meets."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._trials = iter(range(_MOST_TRIALS))

    def advice_for(self, job: Job, problems: Sequence[Problem]) -> _Advice | None:
        for proposal, _ in zip(_proposals(job, problems), self._trials, strict=False):
            if advice := self._completed(job, proposal):
                return advice
        return None

    def _completed(self, job: Job, proposal: _Advice) -> _Advice | None:
        """With whatever else it takes. None if it leads nowhere."""
        options = replace(job.options, **proposal.changes)
        try:
            job = plan_job(job.location, read_source(job.location, options), options)
            build_at_opset(job, self._target)
        except UnsupportedModelError as refusal:
            if refusal.opset:
                return proposal._replace(changes=proposal.changes | {"opset": refusal.opset})
            if not (further := self.advice_for(job, refusal.problems)):
                return None
            purpose = further.purpose if proposal.purpose == WITH_SHAPES else proposal.purpose
            return _Advice(purpose, proposal.changes | further.changes)
        except (ReadError, UsageError):
            return None  # The proposal is at fault, so the user is not told of it.
        return proposal


def _proposals(job: Job, problems: Sequence[Problem]) -> Iterator[_Advice]:
    """The likeliest first."""
    from tfconv.batching import KEEP_THE_BATCH

    model, graph = job.source, job.source.graph
    inputs = {x.name: x for x in graph.inputs if x.name not in model.state}
    problems = [problem for problem in problems if problem.opset is None] or problems
    remedies = {problem.remedy for problem in problems}
    if values := inputs_for_inference(model):
        values = dict(job.options.set_inputs or {}) | values
        yield _Advice("to convert it for inference alone", {"set_inputs": values})
    if KEEP_THE_BATCH in remedies:
        yield _Advice("to keep it fixed", {"inputs": _specs(job, inputs, _with_fixed_batch(job))})
    elif any(x.shape is None for x in inputs.values()):
        yield _Advice(WITH_SHAPES, {"inputs": _specs(job, inputs, fitting_ranks(graph))})
    else:
        for sizes in filter(None, fixed_sizes(graph)) if GIVE_SHAPES in remedies else ():
            yield _Advice(WITH_SHAPES, {"inputs": _specs(job, inputs, sizes)})
        yield from _cuts(job, problems)


def _cuts(job: Job, problems: Sequence[Problem]) -> list[_Advice]:
    """Other outputs, or the side with more of the model. A target gets what comes before."""
    model, cuts = job.source, list[_Advice]()
    if not (refused := refused_nodes(model, problems)):
        return []
    before, after = cut_before(model, refused), cut_after(model, refused)
    head, tail = _size(list(before.values()), ()), _size(model.graph.outputs, refused)
    if before:
        cuts.append(_Advice("to convert what comes before", {"outputs": tuple(before)}))
    if after and tail.nodes:
        prepares = any(is_preprocessing(problem.op) for problem in problems) and not head.weights
        comes_first = prepares or (tail > head and not job.options.target)
        step = "that whole loop or branch" if any(x.subgraphs() for x in refused) else "that step"
        purpose = f"to do {step} beforehand and convert what comes after"
        cuts.insert(0 if comes_first else 1, _Advice(purpose, {"inputs": _specs(job, after, {})}))
    kept = {name: y for name, y in before.items() if name in model.output_names}
    if kept and not job.options.target and _size(list(kept.values()), ()).weights >= tail.weights:
        cuts.insert(0, _Advice("to convert the other outputs", {"outputs": tuple(kept)}))
    return cuts


def _with_fixed_batch(job: Job) -> Sizes:
    return {
        x: tuple(size if isinstance(size, int) else -1 for size in x.shape or ())
        for x in job.source.graph.inputs
        if x.name in job.boundary.batch_axes
    }


def _specs(job: Job, inputs: Cut, sizes: Mapping[Value, tuple[int, ...]]) -> tuple[InputSpec, ...]:
    """An input without new `sizes` keeps the shape that the user gave it."""
    asked = job.source.asked
    return tuple(
        InputSpec(name, sizes[x]) if x in sizes else asked.get(name, InputSpec(name))
        for name, x in inputs.items()
    )


def _size(outputs: Sequence[Value], without: Sequence[Node]) -> _Size:
    """How much of a model gives `outputs`."""
    nodes = set(ancestors(producers(outputs), set(without).__contains__)).difference(without)
    tensors = {x.tensor for node in nodes for x in node.inputs if x and x.tensor}
    return _Size(sum(x.size for x in tensors if x.dtype.is_float and x.size > 1), len(nodes))
