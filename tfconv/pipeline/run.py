"""The entry points: convert a source and verify the result, or verify an existing ONNX file."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfconv import readers, writer
from tfconv.config import Boundary, Options
from tfconv.config.keywords import takes_fields_of
from tfconv.errors import MismatchError, NotVerifiedError
from tfconv.pipeline.advice import build_or_advise
from tfconv.pipeline.build import build, related_sizes
from tfconv.pipeline.job import plan_job, read_source
from tfconv.pipeline.mismatches import check_folder, keep_mismatch
from tfconv.pipeline.opsets import build_at_opset, first_target
from tfconv.pipeline.result import Conversion
from tfconv.readers.model import Location, SourceModel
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
    check_folder(options, location.path)
    # The runtimes start first, so that they load during the conversion.
    runtime = target.profile.runtime
    with (
        _start_verifier(location, options, runtime) if options.verify else nullcontext() as verifier
    ):
        options.progress("reading")
        job = plan_job(location, read_source(location, options), options)
        options.progress("converting")
        built = build_or_advise(job, target)
        if options.float16:
            from tfconv.pipeline.calibration import calibrated

            job = calibrated(job, built.model.opset, verifier)
            built = build_or_advise(job, target) if job.float32_nodes else built
        if verifier is None:
            return Conversion(job, built, Verification("not verified", "verification is off"))

        def rebuild(variant: SourceModel, path: Path) -> None:
            inner = replace(job, source=variant, boundary=Boundary())
            writer.save(build(inner, target.at(built.model.opset)).model, path)

        options.progress("verifying")
        draft = verifier.scratch / "model.onnx"
        writer.save(built.model, draft)
        verification = verifier.check(job.source, draft, job.boundary, rebuild, built.shapes)
        verification = keep_mismatch(verification, draft, options.save_mismatch)
    conversion = Conversion(job, built, verification)
    if verification.status == "mismatch":
        raise MismatchError(verification, conversion.model)
    if options.require_verified and verification.status != "verified":
        raise NotVerifiedError(verification)
    return conversion


def verify_file(options: Options, path: Path) -> Verification:
    """Check an ONNX file against the source that it was made from."""
    from tfconv.verify.runtimes import foreign

    location, declared = readers.locate(options.source), foreign.declared_inputs(path)
    check_folder(options, location.path, path)
    with _start_verifier(location, options) as verifier:
        options.progress("reading")
        job = plan_job(location, _read_with_state_of(location, options, len(declared)), options)
        remarks = foreign.fix_sizes(job.source, declared, job.boundary)

        def rebuild(variant: SourceModel, path: Path) -> None:
            any_opset = replace(options, opset="auto")
            inner = replace(job, source=variant, boundary=Boundary(), options=any_opset)
            writer.save(build_at_opset(inner, Target()).model, path)

        options.progress("verifying")
        shapes = related_sizes(job)
        verification = verifier.check(
            job.source, path, job.boundary, rebuild, shapes, is_foreign=True
        )
    verification = keep_mismatch(verification, path, options.save_mismatch)
    if verification.status == "mismatch":
        raise MismatchError(verification)
    return replace(verification, reason="; ".join(filter(None, [verification.reason, *remarks])))


def _read_with_state_of(location: Location, options: Options, input_count: int) -> SourceModel:
    """Read the source, and expose its state if the ONNX model has inputs for it."""
    model = read_source(location, options)
    if options.expose_state is None and input_count > len(model.graph.inputs):
        return read_source(location, replace(options, expose_state=True))
    without_state = len(model.graph.inputs) - len(model.state)
    if options.expose_state is None and model.state and input_count <= without_state:
        return read_source(location, replace(options, expose_state=False))
    return model


def _start_verifier(location: Location, options: Options, runtime: str | None = None) -> Verifier:
    from tfconv.verify.verifier import Verifier

    return Verifier(location, options, runtime)
