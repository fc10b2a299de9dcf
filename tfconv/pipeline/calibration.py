"""Finds the nodes that leave float16's range, by running the model in float32.

Comparing results would not: on a CPU, onnxruntime does most float16 work in float32, so it hides
the overflows that a GPU has.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from tfconv import writer
from tfconv.ir import Context, DType, Graph, Origin
from tfconv.ir.rewrite import OnnxStage
from tfconv.optimizer.precision.float16 import add_peak_outputs
from tfconv.optimizer.precision.half_nodes import SMALLEST_NORMAL
from tfconv.pipeline.build import build
from tfconv.pipeline.job import Job
from tfconv.target import Target
from tfconv.verify.outcome import CannotVerify

if TYPE_CHECKING:
    from tfconv.verify.verifier import Verifier

_HEADROOM = 4  # For inputs that reach further than the samples.


def calibrated(job: Job, opset: int, verifier: Verifier | None) -> Job:
    """The job, with the source nodes that must stay in float32."""
    if verifier is None:
        _note_unmeasured(job, "verification is off")
        return job
    origins: dict[str, set[Origin]] = {}

    def add_peaks(graph: Graph, context: Context) -> list[str]:
        touching = add_peak_outputs(OnnxStage("calibration", graph, context))
        origins.update({f"tfconv/peak_{i}": each for i, each in enumerate(touching)})
        return list(origins)

    in_float32 = replace(job, options=replace(job.options, float16=False), add_outputs=add_peaks)
    probe = build(in_float32, Target(opset))
    path = verifier.scratch / "probe.onnx"
    writer.save(probe.model, path)
    try:
        runs = verifier.observe(job.source, path, job.boundary, probe.shapes, list(origins))
    except CannotVerify as obstacle:
        _note_unmeasured(job, str(obstacle))
        return job
    found = set[Origin]().union(
        *(origins[name] for run in runs for name, peak in run.items() if not _fits(float(peak)))
    )
    return replace(job, float32_nodes=frozenset(found))


def _fits(peak: float) -> bool:
    """An empty tensor's peak is below 0."""
    return peak <= 0 or SMALLEST_NORMAL <= peak <= DType.FLOAT16.highest / _HEADROOM


def _note_unmeasured(job: Job, reason: str) -> None:
    job.source.notes.append(f"No activation was checked against float16's range: {reason}.")
