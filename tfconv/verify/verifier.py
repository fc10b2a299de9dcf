"""Verification from end to end: start the runtimes, gather evidence, and give the outcome."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from tfconv.config import Boundary, Options
from tfconv.ir import DType
from tfconv.readers.model import Location, Runner, SourceModel
from tfconv.verify.compare.distance import Tolerance
from tfconv.verify.evidence import Evidence
from tfconv.verify.inputs.samples import GIVE_DATA, Sample, Sampler, fed_inputs
from tfconv.verify.inputs.user_data import load_arrays, user_feed
from tfconv.verify.judging import Finding, Grade, Judge
from tfconv.verify.localize.divergence import IllConditioned, first_divergence
from tfconv.verify.localize.variants import Laboratory, Opaque, Rebuild
from tfconv.verify.outcome import CannotVerify, Divergence, Verification
from tfconv.verify.runtimes import lite_model, onnx_model, tensorflow_model
from tfconv.verify.runtimes.candidate import Candidate, Fault
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.lite_source import LiteSource
from tfconv.verify.runtimes.source import Source
from tfconv.verify.runtimes.tensorflow_source import TensorFlowSource
from tfconv.verify.runtimes.worker import Worker, uninterrupted

_FEWEST_SAMPLES = 2
_MOST_SAMPLES = 8
_SAMPLES_FOR_A_DULL_OUTPUT = 4
_PATIENCE_S = 60
"""After this long, the samples so far must do."""


class Verifier:
    """Entering starts the runtimes, so that they load during the conversion. Leaving ends them."""

    def __init__(self, location: Location, options: Options) -> None:
        self._location, self._options = location, options
        self._is_lite = location.format.runner is Runner.LITERT
        self._arrays = None if options.verify_data is None else load_arrays(options.verify_data)
        self._tolerance = Tolerance(
            options.rtol, options.atol, skips_nan=options.verify_data is None
        )

    def __enter__(self) -> Verifier:
        # A GraphDef may name a vocabulary that lies beside it.
        path = self._location.path
        folder = path.parent if path and path.is_file() else None
        with ExitStack() as stack:
            with uninterrupted():
                self._source_worker = Worker("LiteRT" if self._is_lite else "TensorFlow", folder)
                stack.callback(self._source_worker.close)
                self._onnx_worker = Worker("onnxruntime")
                stack.callback(self._onnx_worker.close)
            warm_up = lite_model.interpreter_module if self._is_lite else tensorflow_model.warm_up
            self._source_worker.send("runtime", warm_up)
            self._onnx_worker.send("runtime", onnx_model.warm_up)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def check(
        self, model: SourceModel, path: Path, boundary: Boundary, rebuild: Rebuild | None = None
    ) -> Verification:
        """Compare the ONNX file with the source. `rebuild` lets us look inside the conversion."""
        for worker in (self._source_worker, self._onnx_worker):
            worker.restart_clock()
        try:
            with np.errstate(all="ignore"):
                outcome = self._check(model, Path(path), boundary, rebuild)
        except CannotVerify as obstacle:
            outcome = Verification("not verified", str(obstacle))
        except Fault as fault:
            outcome = Verification("mismatch", str(fault))
        return replace(outcome, runtime=self._source_worker.runtime)

    def _check(
        self, model: SourceModel, path: Path, boundary: Boundary, rebuild: Rebuild | None
    ) -> Verification:
        _require_runnable(model)
        candidate = Candidate(self._onnx_worker, "model", path, model, boundary)
        try:
            source = self._open_source(model)
            sampler = Sampler(model, source)
            is_generated = self._arrays is None
            samples = iter(sampler) if is_generated else self._given(model, source, boundary)
            lab = rebuild and Laboratory(model, source, self._onnx_worker, rebuild)
            evidence = _gather(samples, candidate, Judge(model, source, self._tolerance, lab))
        except CannotVerify:
            candidate.load()  # A model that does not load is wrong, whatever the source does.
            raise
        if finding := evidence.conviction():
            return self._mismatch(finding, source, lab)
        if gap := evidence.gap():
            raise CannotVerify(f"{gap}; {GIVE_DATA}" if is_generated else gap)
        remarks = evidence.remarks()
        remarks += ["the source took only one size"] * sampler.has_one_size
        remarks += ["the state for the next call was not compared"] * bool(model.state)
        error = max(finding.error for finding in evidence.graded(Grade.RIGHT))
        return Verification("verified", "; ".join(remarks), error, evidence.samples)

    def _open_source(self, model: SourceModel) -> Source:
        if self._is_lite:
            return LiteSource(model, self._source_worker)
        return TensorFlowSource(model, self._source_worker, self._options.op_libraries)

    def _given(self, model: SourceModel, source: Source, boundary: Boundary) -> Iterator[Sample]:
        feed = user_feed(self._arrays or {}, fed_inputs(model), boundary)
        try:
            yield Sample(feed, source.run(feed, source.outputs))
        except Rejection as rejection:
            raise CannotVerify(
                f"{source.runtime} rejects the data: {rejection.summary}"
            ) from rejection

    def _mismatch(self, finding: Finding, source: Source, lab: Laboratory | None) -> Verification:
        feed = finding.sample.feed
        shapes = ", ".join(f"{name!r} {list(x.shape)}" for name, x in islice(feed.items(), 4))
        reason = f"output {finding.name!r} {finding.difference}{f', given {shapes}' * bool(feed)}"
        found = Verification("mismatch", reason, finding.largest_gap)
        if lab is None:
            return found
        value, fault = finding.culprit or (source.output_values[finding.name], "")
        try:
            return replace(found, divergence=first_divergence(lab, feed, value, self._tolerance))
        except IllConditioned as excuse:
            raise CannotVerify(f"{excuse}, so {reason}") from excuse
        except (Opaque, CannotVerify) as obstacle:
            if fault and value.producer:
                op, name = value.producer.origin
                return replace(found, divergence=Divergence(name, op, (), fault))
            return replace(found, reason=f"{reason}; the cause was not traced: {obstacle}")


def _require_runnable(model: SourceModel) -> None:
    if model.original.hazard:
        raise CannotVerify(model.original.hazard)
    names = [*(value.name for value in model.graph.inputs), *model.output_names]
    for name, value in zip(names, [*model.graph.inputs, *model.graph.outputs], strict=True):
        if value.dtype is DType.BFLOAT16 or value.dtype.is_complex:
            raise CannotVerify(f"{name!r} is {value.dtype}, which onnxruntime cannot pass to numpy")


def _gather(samples: Iterator[Sample], candidate: Candidate, judge: Judge) -> Evidence:
    """Take samples until they settle the matter."""
    evidence, deadline = Evidence(judge.traits), time.monotonic() + _PATIENCE_S
    runs = ((sample, candidate.start(sample.feed)) for sample in islice(samples, _MOST_SAMPLES))
    # The source works on its second sample while onnxruntime works on the first.
    for sample, run in chain(list(islice(runs, _FEWEST_SAMPLES)), runs):
        try:
            evidence.add(judge.assess(sample, candidate.finish(run)))
        except Fault as fault:
            if not sample.is_void:
                raise
            doubt = "the source's outputs are empty or NaN there, so the input may be too small"
            raise CannotVerify(f"{fault}; {doubt}; {GIVE_DATA}") from fault
        wanted = _SAMPLES_FOR_A_DULL_OUTPUT if evidence.dull_outputs() else _FEWEST_SAMPLES
        is_enough = evidence.samples >= wanted and not evidence.gap()
        is_late = evidence.samples >= _FEWEST_SAMPLES and time.monotonic() > deadline
        if is_enough or is_late or evidence.graded(Grade.WRONG):
            break
    return evidence
