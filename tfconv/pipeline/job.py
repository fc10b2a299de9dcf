"""A source that has been read, with all that the later stages need to know."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tfconv.config import Boundary, Options
from tfconv.ir import Context, Graph, Origin
from tfconv.pipeline.boundary import plan_boundary
from tfconv.pipeline.cuts import infer_shapes_at_cuts
from tfconv.pipeline.fixed_inputs import drop_unread_inputs, fix_inputs, with_fixed_inputs_listed
from tfconv.pipeline.inference_mode import for_inference, suggest_fixed_inputs
from tfconv.pipeline.loading import load
from tfconv.pipeline.named_dims import name_dims
from tfconv.readers import Location, SourceModel
from tfconv.rewriters import rewrite_source


@dataclass(frozen=True)
class Job:
    """A source is read once, and may be built for many opsets and targets."""

    location: Location
    """What the user gave, which `source.original` may have been made from."""
    source: SourceModel
    boundary: Boundary
    options: Options
    float32_nodes: frozenset[Origin] = frozenset()
    """The source nodes that have been seen to leave float16's range."""
    add_outputs: Callable[[Graph, Context], list[str]] | None = None
    """Gives the optimized graph further outputs, and returns their names."""


def read_source(location: Location, options: Options) -> SourceModel:
    """Read the source and rewrite it to pure dataflow, ready for the handlers."""
    source = _read(location, options)
    if source.hints.is_prediction:
        source = for_inference(source, options, partial(_read, location))
    suggest_fixed_inputs(source)
    return source


def _read(location: Location, options: Options) -> SourceModel:
    options = with_fixed_inputs_listed(options)
    source = load(location, options)
    infer_shapes_at_cuts(source, options)
    name_dims(source)
    fix_inputs(source, options)
    rewrite_source(source, options)
    drop_unread_inputs(source, options)
    return source


def plan_job(location: Location, source: SourceModel, options: Options) -> Job:
    return Job(location, source, plan_boundary(source, options), options)
