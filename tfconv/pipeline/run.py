"""The way from a source to a verified ONNX model."""

from __future__ import annotations

import gc
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfconv import readers, writer
from tfconv.config.requests import Boundary
from tfconv.config.settings import Names, Settings
from tfconv.errors import MismatchError
from tfconv.pipeline.boundary import plan_boundary
from tfconv.pipeline.build import build, build_or_advise
from tfconv.pipeline.cuts import infer_shapes_at_cuts
from tfconv.pipeline.result import Conversion
from tfconv.readers.model import Location, SourceModel
from tfconv.rewriters import rewrite_source
from tfconv.target import Target
from tfconv.verify.outcome import Verification

if TYPE_CHECKING:
    from tfconv.verify.verifier import Verifier


def convert_graph(
    source: Any,
    *,
    opset: int | str | None = None,
    inputs: Names | Mapping[str, Any] | None = None,
    outputs: Names | None = None,
    verify: bool = True,
    **more: Any,
) -> Conversion:
    """Convert a model's path, a GraphDef, a `tf.Graph`, a function or a Keras model to ONNX.

    `opset` is a number or "auto". It is 18 by default, or the target's newest if that is lower.
    `inputs` and `outputs` name tensors, an input perhaps with its shape: "x:0[1,-1,3]".
    docs/library.md lists the other arguments. Raises a subclass of `ConversionError`.
    """
    settings = Settings(opset=opset, inputs=inputs, outputs=outputs, verify=verify, **more)
    target = first_target(settings)
    location = readers.locate(source)
    with ExitStack() as stack:
        # First, so that TensorFlow loads while we convert.
        verifier = stack.enter_context(start_verifier(location, settings)) if verify else None
        with collector_paused():
            settings.progress("reading")
            model = read_source(location, settings)
            settings.progress("converting")
            boundary = plan_boundary(model, settings)
            built = build_or_advise(model, target, boundary, settings)
        if verifier is None:
            return Conversion(model, built, Verification("not verified", "verification is off"))

        def rebuild(variant: SourceModel, path: Path) -> None:
            rebuilt = build(variant, target.at(built.model.opset), Boundary(), settings)
            writer.save(rebuilt.model, path)

        settings.progress("verifying")
        draft = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model.onnx")
        writer.save(built.model, draft)
        verification = verifier.check(model, draft, boundary, rebuild)
    if verification.status == "mismatch":
        raise MismatchError(verification)
    return Conversion(model, built, verification)


def verify_file(source: Any, path: Path, settings: Settings) -> Verification:
    """Check an ONNX file against the source that it was made from."""
    from tfconv.verify import foreign

    location, declared = readers.locate(source), foreign.declared_inputs(path)
    with start_verifier(location, settings) as verifier:
        settings.progress("reading")
        model = read_source(location, settings)
        boundary = plan_boundary(model, settings)
        remarks = foreign.fix_sizes(model, declared, boundary)
        settings.progress("verifying")
        verification = verifier.check(model, path, boundary, None)
    if verification.status == "mismatch":
        raise MismatchError(verification)
    return replace(verification, reason="; ".join(filter(None, [verification.reason, *remarks])))


def read_source(location: Location, settings: Settings) -> SourceModel:
    """The source as pure dataflow, ready for the handlers."""
    options = settings.for_reading()
    model = readers.read(location, options)
    infer_shapes_at_cuts(model, options)
    rewrite_source(model, options)
    return model


def first_target(settings: Settings) -> Target:
    """The target to try first: for "auto", at its lowest opset."""
    profile = None if settings.target is None else os.fspath(settings.target)
    if isinstance(settings.opset, str):
        target = Target(None, profile)
        return target.at(target.opsets[0])
    return Target(settings.opset and int(settings.opset), profile)


def start_verifier(location: Location, settings: Settings) -> Verifier:
    from tfconv.verify.verifier import Verifier

    return Verifier(location, settings.for_verifying())


@contextmanager
def collector_paused() -> Iterator[None]:
    """Graphs are many small objects and no garbage, so collecting would only cost time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
