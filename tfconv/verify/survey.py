"""Takes samples until they settle the matter: ordinary ones, then those aimed at the graph."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from tfconv.ir import Graph, Tensor
from tfconv.readers.model import SourceModel
from tfconv.verify.decide import BARELY_VARIES, Verdict, decide
from tfconv.verify.inputs.branches import Branches
from tfconv.verify.inputs.later_calls import CALLS_IN_A_ROW, later_calls
from tfconv.verify.inputs.samples import GIVE_DATA, Sample, Sampler
from tfconv.verify.localize.variants import VariantError
from tfconv.verify.measure import Measurer
from tfconv.verify.measurements import Measurement
from tfconv.verify.outcome import CannotVerify, Counterexample, Reach, Verification
from tfconv.verify.runtimes.candidate import Candidate, Fault
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.source import Feed
from tfconv.verify.runtimes.worker import Worker
from tfconv.verify.traits import UNSTABLE, Trait, union

_FEWEST_SAMPLES = 2
_MOST_SAMPLES = 8
_SAMPLES_FOR_A_DOUBT = 4
_PATIENCE_S = 60
"""After this long, the samples so far must do."""

# A run's cost is counted in weights. No clock is read, so a model always gets the same samples.
_WORK_FOR_AIMS = 2e7
_WORK_OF_A_NODE, _WORK_OF_AN_INPUT_ELEMENT = 5e3, 400
_SLOWDOWN_BY_STATE = 10  # The source is loaded anew for each run.
_FEWEST_AIMS, _FEWEST_SPECIFIC_AIMS, _MOST_AIMS = 1, 4, 32
_SLOWEST_AIM = 10  # As a multiple of what the ordinary samples took, and a second.
_ATTEMPTS_FOR_AN_AIM = 4
"""A run that is rejected, or that only counts branches, costs far less than a sample."""


class Survey:
    def __init__(self, candidate: Candidate, measurer: Measurer, workers: Sequence[Worker]) -> None:
        self._workers, self._start = workers, time.monotonic()
        self._candidate, self._measurer = candidate, measurer
        self._measurements: list[Measurement] = []
        self._verdict = Verdict(Verification("not verified", "there is no sample"))
        self._remarks: list[str] = []
        self._branches = Branches(measurer.variants)
        self._missed = dict.fromkeys(self._branches.names)
        self._can_count = bool(self._missed)

    @property
    def first_calls(self) -> list[Sample]:
        """The samples taken so far that start from the saved state."""
        return [x.sample for x in self._measurements if not x.sample.is_later_call]

    def of_given(self, samples: Iterable[Sample]) -> Verification:
        for sample in samples:
            self._take(sample)
            if self._verdict.is_final:
                break
        self._take_later_calls()
        return self._conclusion()

    def of_generated(self, sampler: Sampler) -> Verification:
        ordinary = islice(sampler, _MOST_SAMPLES)
        first = next(ordinary)
        started = [(first, self._candidate.start(first.feed))]
        # In a large model, an aimed sample with a batch of 1 takes the place of the second.
        model = self._measurer.variants.model
        is_large = _affordable(model, first.feed) == _FEWEST_AIMS and not model.state
        if not (is_large and sampler.has_fixed_rows and not first.is_void):
            # The source works on its second sample while the ONNX runtime works on the first.
            started += [(x, self._candidate.start(x.feed)) for x in islice(ordinary, 1)]
        for sample, run in started:
            if not self._verdict.is_final:
                self._take(sample, run)
        self._take_later_calls()
        aimed = self._aimed(sampler)
        while True:
            try:
                sample = next(aimed)
            except StopIteration:
                break
            except CannotVerify as obstacle:  # An odd input has crashed or hung the source.
                self._remarks.append(f"not every aimed sample was run: {obstacle}")
                return self._conclusion()
            self._take(sample)
        while self._wants_more() and (another := next(ordinary, None)):
            self._take(another)
        self._remarks += ["the source took only one size"] * sampler.has_one_size
        return self._conclusion()

    def _take(self, sample: Sample, run: Future[Any] | None = None) -> None:
        try:
            actual = self._candidate.finish(run or self._candidate.start(sample.feed))
        except Fault as fault:
            self._on_failure(sample, fault)
        else:
            self._measurements.append(self._measurer.measure(sample, actual))
        if not self._verdict.is_final:
            self._verdict = decide(self._measurements)
        if self._can_count and self._missed and not self._verdict.is_final:
            try:
                self._count(self._branches.taken(sample.feed))
            except VariantError as obstacle:
                self._can_count = False
                self._remarks.append(f"its branches could not be counted: {obstacle}")

    def _take_later_calls(self) -> None:
        """Compare several calls in a row, with each `NAME_next` fed back."""
        model, source = self._measurer.variants.model, self._measurer.source
        if self._verdict.is_final or not (model.state or model.reset_state):
            return
        following = model.graph.outputs[len(source.outputs) :]
        traits = union(self._measurer.traits[value] for value in following)
        if model.reset_state or Trait.RANDOM in traits:
            cause = "not all state is exposed" if model.reset_state else "the state is random"
            self._remarks.append(f"only first calls were compared, since {cause}")
            return
        feeds = [measurement.sample.feed for measurement in self._measurements]
        try:
            with closing(later_calls(model, source, self._candidate, feeds)) as samples:
                for sample in samples:
                    self._take(sample)
                    if self._verdict.is_final:
                        break
        except Rejection as rejection:
            self._remarks.append(f"{source.runtime} rejected a later call: {rejection.summary}")
            return
        if self._verdict.is_final and traits & UNSTABLE:
            doubt = "the state follows a discontinuous op, so that may be a rounding error"
            raise CannotVerify(f"{self._verdict.verification.reason}; {doubt}")
        self._remarks.append(f"{CALLS_IN_A_ROW} calls in a row were compared")

    def _on_failure(self, sample: Sample, fault: Fault) -> None:
        if sample.aim:
            self._measurements.append(Measurement(sample, (), failure=str(fault)))
        elif sample.is_void:
            doubt = "the source's outputs are empty or NaN there, so the input may be too small"
            raise CannotVerify(f"{fault}; {doubt}; {GIVE_DATA}") from fault
        else:
            example = Counterexample(sample.feed, sample.expected, {})
            found = Verification("mismatch", str(fault), counterexample=example)
            self._verdict = Verdict(found, is_final=True)

    def _count(self, taken: set[str]) -> None:
        self._missed = {name: None for name in self._missed if name not in taken}

    def _is_over(self) -> bool:
        has_failed = any(measurement.failure for measurement in self._measurements)
        return self._verdict.is_final or has_failed or time.monotonic() > self._start + _PATIENCE_S

    def _wants_more(self) -> bool:
        if self._is_over():
            return False
        ordinary = sum(not measurement.sample.aim for measurement in self._measurements)
        if self._verdict.is_unexplained:
            return ordinary < _SAMPLES_FOR_A_DOUBT
        if len(self._measurements) < _FEWEST_SAMPLES:
            return True
        if self._verdict.constant_outputs and ordinary < _SAMPLES_FOR_A_DOUBT:
            return True
        return self._verdict.verification.status != "verified" and not self._compare_earlier()

    def _aimed(self, sampler: Sampler) -> Iterator[Sample]:
        if self._is_over() or self._verdict.is_unexplained:
            return
        for worker in self._workers:  # An odd input can keep a loop from ever ending.
            worker.longest_wait = _SLOWEST_AIM * (1 + time.monotonic() - self._start)
        smallest = min((x.sample.feed for x in self._measurements), key=_size)
        budget = _affordable(self._measurer.variants.model, smallest)
        left = {True: budget, False: max(budget, _FEWEST_SPECIFIC_AIMS)}  # By `is_general`.
        attempts = _ATTEMPTS_FOR_AN_AIM * left[False]
        for aim in islice((x for x in sampler.direct_aims() if left[x.is_general]), attempts):
            if self._is_over() or self._verdict.is_unexplained:
                return
            if sample := sampler.aimed(aim, sampler.feed_for(aim)):
                left[aim.is_general] -= 1
                yield sample
        for aim in islice(sampler.exploring_aims(), attempts):
            if self._is_over() or not (self._can_count and self._missed):
                break
            feed = sampler.feed_for(aim)
            if self._is_new(feed) and (sample := sampler.aimed(aim, feed)):
                yield sample

    def _is_new(self, feed: Feed) -> bool:
        """Whether it takes a branch that has not run."""
        with suppress(VariantError):  # Most mixtures are inputs that the model does not take.
            return not self._branches.taken(feed).isdisjoint(self._missed)
        return False

    def _compare_earlier(self) -> bool:
        """Whether an earlier tensor shows what outputs that barely vary cannot."""
        if self._verdict.verification.reason != BARELY_VARIES:
            return False
        samples = [measurement.sample for measurement in self._measurements[:_FEWEST_SAMPLES]]
        try:
            verdict = decide(self._measurements, self._measurer.earlier_tensors(samples))
        except VariantError as obstacle:
            self._remarks.append(f"no earlier tensor could be compared: {obstacle}")
            return False
        if verdict.verification.status == "verified":
            self._verdict = verdict
        return verdict.verification.status == "verified"

    def _conclusion(self) -> Verification:
        self._compare_earlier()
        found = self._verdict.verification
        if found.status == "mismatch":
            return found
        reason = "; ".join(dict.fromkeys(filter(None, [found.reason, *self._remarks])))
        reach = Reach(len(self._branches.names), tuple(self._missed)) if self._can_count else None
        return replace(found, reason=reason, samples=len(self._measurements), reach=reach)


def _size(feed: Feed) -> int:
    return sum(array.size for array in feed.values())


def weights_of(graph: Graph) -> set[Tensor]:
    return {x.tensor for node in graph.walk() for x in node.inputs if x and x.tensor}


def _affordable(model: SourceModel, feed: Feed) -> int:
    """How many aimed samples a model of this size gets."""
    weights = sum(tensor.size for tensor in weights_of(model.graph))
    work = weights + _WORK_OF_A_NODE * len(model.graph.walk())
    work += _WORK_OF_AN_INPUT_ELEMENT * _size(feed)
    if model.state or model.reset_state:
        work *= _SLOWDOWN_BY_STATE
    return min(max(math.floor(_WORK_FOR_AIMS / max(work, 1)), _FEWEST_AIMS), _MOST_AIMS)
