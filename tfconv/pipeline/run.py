"""The way from a source to a verified ONNX model."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfconv import readers, writer
from tfconv.config import Boundary, Options
from tfconv.config.keywords import takes_fields_of
from tfconv.errors import MismatchError
from tfconv.pipeline.boundary import plan_boundary
from tfconv.pipeline.build import build, build_or_advise
from tfconv.pipeline.cuts import infer_shapes_at_cuts
from tfconv.pipeline.loading import load
from tfconv.pipeline.result import Conversion
from tfconv.readers.model import Location, SourceModel
from tfconv.readers.scratch import Scratch
from tfconv.rewriters import rewrite_source
from tfconv.target import Target
from tfconv.verify.outcome import Verification

if TYPE_CHECKING:
    from tfconv.verify.verifier import Verifier


@takes_fields_of(Options)
def convert_graph(options: Options) -> Conversion:
    """Convert a model's path, a GraphDef, a `tf.Graph`, a function or a Keras model to ONNX.

    `opset` is a number or "auto". It is 18 by default, or the target's newest if that is lower.
    `inputs` and `outputs` name tensors, an input perhaps with its shape: "x:0[1,-1,3]".
    docs/library.md lists the other arguments. Raises a subclass of `ConversionError`.
    """
    target = first_target(options)
    location = readers.locate(options.source)
    with ExitStack() as stack:
        verifier = None
        if options.verify:  # First, so that TensorFlow loads during the conversion.
            # Removed after the runtimes have ended, since Windows cannot remove an open file.
            draft = stack.enter_context(Scratch()) / "model.onnx"
            verifier = stack.enter_context(start_verifier(location, options))
        options.progress("reading")
        model = read_source(location, options)
        options.progress("converting")
        boundary = plan_boundary(model, options)
        built = build_or_advise(model, target, boundary, options)
        if verifier is None:
            return Conversion(
                model, boundary, built, Verification("not verified", "verification is off")
            )

        def rebuild(variant: SourceModel, path: Path) -> None:
            rebuilt = build(variant, target.at(built.model.opset), Boundary(), options)
            writer.save(rebuilt.model, path)

        options.progress("verifying")
        writer.save(built.model, draft)
        verification = verifier.check(model, draft, boundary, rebuild)
    if verification.status == "mismatch":
        raise MismatchError(verification)
    return Conversion(model, boundary, built, verification)


def verify_file(options: Options, path: Path) -> Verification:
    """Check an ONNX file against the source that it was made from."""
    from tfconv.verify.runtimes import foreign

    location, declared = readers.locate(options.source), foreign.declared_inputs(path)
    with start_verifier(location, options) as verifier:
        options.progress("reading")
        model = _read_with_state_of(location, options, len(declared))
        boundary = plan_boundary(model, options)
        remarks = foreign.fix_sizes(model, declared, boundary)
        options.progress("verifying")
        verification = verifier.check(model, path, boundary, None)
    if verification.status == "mismatch":
        raise MismatchError(verification)
    return replace(verification, reason="; ".join(filter(None, [verification.reason, *remarks])))


def _read_with_state_of(location: Location, options: Options, input_count: int) -> SourceModel:
    """The source with the state exposed that an ONNX model of so many inputs has."""
    model = read_source(location, options)
    if options.expose_state is None and input_count > len(model.graph.inputs):
        return read_source(location, replace(options, expose_state=True))
    without_state = len(model.graph.inputs) - len(model.state)
    if options.expose_state is None and model.state and input_count <= without_state:
        return read_source(location, replace(options, expose_state=False))
    return model


def read_source(location: Location, options: Options) -> SourceModel:
    """The source as pure dataflow, ready for the handlers."""
    model = load(location, options)
    infer_shapes_at_cuts(model, options)
    rewrite_source(model, options)
    return model


def first_target(options: Options) -> Target:
    """The target to try first: for "auto", at its lowest opset."""
    if isinstance(options.opset, str):
        target = Target(None, options.target)
        return target.at(target.opsets[0])
    return Target(options.opset and int(options.opset), options.target)


def start_verifier(location: Location, options: Options) -> Verifier:
    from tfconv.verify.verifier import Verifier

    return Verifier(location, options)
