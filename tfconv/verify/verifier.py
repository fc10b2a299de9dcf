"""Verification from end to end: start the runtimes, gather evidence, and give the outcome."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from tfconv.config import Boundary, Options
from tfconv.ir import DType
from tfconv.ir.shapes import ShapeEnv
from tfconv.readers.model import Location, Runner, SourceModel
from tfconv.verify.compare.tolerance import Tolerance
from tfconv.verify.inputs.samples import GIVE_DATA, Sample, Sampler, fed_inputs
from tfconv.verify.inputs.user_data import load_arrays, user_feeds
from tfconv.verify.localize.layers import Layers
from tfconv.verify.localize.variants import Rebuild, Variants
from tfconv.verify.measure import Measurer
from tfconv.verify.outcome import CannotVerify, Verification
from tfconv.verify.runtimes import lite_model, onnx_model, tensorflow_model
from tfconv.verify.runtimes.candidate import Candidate, Fault
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.lite_source import LiteSource
from tfconv.verify.runtimes.source import Feed, Source
from tfconv.verify.runtimes.tensorflow_source import TensorFlowSource
from tfconv.verify.runtimes.upgrades import upgrade_advice
from tfconv.verify.runtimes.worker import Worker, uninterrupted
from tfconv.verify.second_runtime import SecondRuntime
from tfconv.verify.survey import Survey, weights_of
from tfconv.verify.traits import Trait

_OBSERVED_SAMPLES = 3


class Verifier:
    """Entering starts the runtimes, so that they load during the conversion. Leaving ends them."""

    def __init__(self, location: Location, options: Options, runtime: str | None = None) -> None:
        """`runtime` is that of the target's profile, which `options.runtime` overrides."""
        self._options = options
        self._second: SecondRuntime | None = None
        if name := options.runtime or runtime:
            self._second = SecondRuntime(name, is_required=bool(options.runtime))
        self._is_lite = location.format.runner is Runner.LITERT
        self._data = list(map(load_arrays, options.verify_data))
        self._tolerance = Tolerance(options.rtol, options.atol, skips_nan=not self._data)

    def __enter__(self) -> Verifier:
        with ExitStack() as stack:
            with uninterrupted():
                self._source_worker = Worker("LiteRT" if self._is_lite else "TensorFlow")
                stack.callback(self._source_worker.close)
                self._onnx_worker = Worker("onnxruntime")
                stack.callback(self._onnx_worker.close)
            self.scratch = self._onnx_worker.scratch  # For the files that onnxruntime opens.
            warm_up = lite_model.interpreter_module if self._is_lite else tensorflow_model.warm_up
            self._source_worker.send("runtime", warm_up)
            self._onnx_worker.send("runtime", onnx_model.warm_up)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def check(
        self,
        model: SourceModel,
        path: Path,
        boundary: Boundary,
        rebuild: Rebuild,
        shapes: ShapeEnv,
        *,
        is_foreign: bool = False,
    ) -> Verification:
        """Compare the ONNX file with the source.

        `rebuild` converts a variant of the source, and a foreign file is one that it did not make.
        `shapes` relates the sizes of the inputs.
        """
        self._restart_clocks(model)
        try:
            with np.errstate(all="ignore"):
                outcome = self._check(model, Path(path), boundary, rebuild, shapes, is_foreign)
        except CannotVerify as obstacle:
            outcome = Verification("not verified", str(obstacle))
        except Fault as fault:
            outcome = Verification("mismatch", str(fault))
        if outcome.status == "mismatch" and (advice := upgrade_advice()):
            outcome = replace(outcome, reason=f"{outcome.reason}; {advice}")
        if outcome.status == "verified":
            remarks = filter(None, [model.original.remark, outcome.reason])
            outcome = replace(outcome, reason="; ".join(remarks))
        return replace(outcome, runtime=self._source_worker.runtime)

    def observe(
        self, model: SourceModel, path: Path, boundary: Boundary, shapes: ShapeEnv, names: list[str]
    ) -> list[Feed]:
        """These further outputs of the ONNX file, on the user's data or on the first samples."""
        _require_runnable(model)
        self._restart_clocks(model)
        candidate = Candidate(self._onnx_worker, "model", path, model, boundary)
        source = self._open_source(model)
        try:
            with np.errstate(all="ignore"):
                if self._data:
                    samples = self._given(model, source, boundary)
                else:
                    samples = islice(Sampler(model, source, shapes), _OBSERVED_SAMPLES)
                return [candidate.run_with(sample.feed, {}, names)[0] for sample in samples]
        except Fault as fault:
            raise CannotVerify(str(fault)) from fault

    def _restart_clocks(self, model: SourceModel, *others: Worker) -> None:
        gigabytes = sum(x.size * x.dtype.numpy.itemsize for x in weights_of(model.graph)) / 1e9
        for worker in (self._source_worker, self._onnx_worker, *others):
            worker.restart_clock(gigabytes)

    def _check(
        self,
        model: SourceModel,
        path: Path,
        boundary: Boundary,
        rebuild: Rebuild,
        shapes: ShapeEnv,
        is_foreign: bool,
    ) -> Verification:
        _require_runnable(model)
        candidate = Candidate(self._onnx_worker, "model", path, model, boundary, is_foreign)
        try:
            source = self._open_source(model)
            sampler = Sampler(model, source, shapes)
            rounding = Trait.FLOAT16 if self._options.float16 else Trait.NONE
            variants = Variants(model, source, self._onnx_worker, rebuild, rounding)
            survey = self._survey(candidate, variants, sampler, is_foreign)
            if self._data:
                found = survey.of_given(self._given(model, source, boundary))
            else:
                found = survey.of_generated(sampler)
        except CannotVerify:
            candidate.load()  # A model that does not load is wrong, whatever the source does.
            raise
        if found.status == "not verified" and not self._data:
            found = replace(found, reason=f"{found.reason}; {GIVE_DATA}")

        def repeat(worker: Worker, session: Callable[[Path], object]) -> Verification:
            self._restart_clocks(model, worker)
            other = Candidate(worker, "model", path, model, boundary, is_foreign, session)
            other.load()
            # The variants run in onnxruntime, so they cannot show this runtime's faults.
            return self._survey(other, variants, sampler, True).of_given(survey.first_calls)

        return self._second.confirm(found, repeat) if self._second else found

    def _survey(
        self, candidate: Candidate, variants: Variants, sampler: Sampler, is_foreign: bool
    ) -> Survey:
        source, layers = variants.source, None
        if isinstance(source, LiteSource) and source.layers:
            layers = Layers(source, candidate, self.scratch)
        measurer = Measurer(variants, self._tolerance, sampler.aims.thresholds, layers, is_foreign)
        return Survey(candidate, measurer, [self._source_worker, self._onnx_worker])

    def _open_source(self, model: SourceModel) -> Source:
        if self._is_lite:
            return LiteSource(model, self._source_worker)
        return TensorFlowSource(model, self._source_worker, self._options.op_libraries)

    def _given(self, model: SourceModel, source: Source, boundary: Boundary) -> Iterator[Sample]:
        feeds = [
            x for arrays in self._data for x in user_feeds(arrays, fed_inputs(model), boundary)
        ]
        try:
            for feed in feeds:
                yield Sample(feed, source.run(feed, source.outputs))
        except Rejection as rejection:
            raise CannotVerify(
                f"{source.runtime} rejects the data: {rejection.summary}"
            ) from rejection


def _require_runnable(model: SourceModel) -> None:
    if model.original.hazard:
        raise CannotVerify(model.original.hazard)
    names = [*(value.name for value in model.graph.inputs), *model.output_names]
    for name, value in zip(names, [*model.graph.inputs, *model.graph.outputs], strict=True):
        if value.dtype.is_complex or value.dtype is DType.FLOAT8E4M3FN:
            raise CannotVerify(f"{name!r} is {value.dtype}, which onnxruntime cannot pass to numpy")
