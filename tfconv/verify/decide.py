"""The policy of verification: one function from measurements to a verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from tfconv.readers.names import quoted
from tfconv.verify.compare.distance import distance, is_alike, is_non_finite
from tfconv.verify.measurements import Allowance, EarlierTensor, Measurement, OutputMeasurement
from tfconv.verify.outcome import Counterexample, Verification
from tfconv.verify.traits import UNSTABLE, Trait

_MOST_GROSS_ERRORS = 0.1
"""An allowance that has excused gross errors in more of an output would excuse a fault too."""
_ENOUGH_FAR_SAMPLES = 3
_MOST_NANS = 0.5

_WITHOUT_A_BOUND = (Allowance.LAYERS, Allowance.PIECES, Allowance.DRAWS)
"""These rest on comparisons inside the model, so the outputs' distance does not matter."""

BARELY_VARIES = "the outputs are constant or empty, or vary less than the tolerance"


class Verdict(NamedTuple):
    verification: Verification
    is_final: bool = False
    """Whether more samples could not change it."""
    constant_outputs: Sequence[str] = ()
    """Those that should follow the inputs, and for which a constant would have passed as well."""
    is_unexplained: bool = False
    """Whether a difference stands, so that no further sample can make the model verified."""


class _Run(NamedTuple):
    measurement: Measurement
    output: OutputMeasurement


_Runs = Mapping[str, Sequence[_Run]]


def decide(measurements: Sequence[Measurement], earlier: Sequence[EarlierTensor] = ()) -> Verdict:
    """A mismatch needs proof of a fault, and "verified" a comparison that could have failed."""
    runs: dict[str, list[_Run]] = defaultdict(list)
    for measurement in measurements:
        for output in measurement.outputs:
            runs[output.name].append(_Run(measurement, output))
    if verdict := _mismatch(measurements, runs):
        return verdict
    varying = [name for name, each in runs.items() if Trait.VARIES in each[0].output.traits]
    constant = [name for name in varying if not _is_informative([x.output for x in runs[name]])]
    remarks = [f"{quoted(constant)} did not vary"] * bool(constant)
    doubt = next(_doubts(measurements, runs), "")
    if constant and constant == varying and not doubt:
        if stand_in := _stand_in(earlier):
            remarks = [f"the outputs barely vary, so node {stand_in!r} was compared too"]
        else:
            doubt = BARELY_VARIES
    if doubt:
        is_unexplained = any(_is_unexplained(x.output) for each in runs.values() for x in each)
        return Verdict(Verification("not verified", doubt), False, constant, is_unexplained)
    return Verdict(_verified(measurements, runs, remarks), False, constant)


def _mismatch(measurements: Sequence[Measurement], runs: _Runs) -> Verdict | None:
    for measurement in measurements:
        if layer := measurement.wrong_layer:
            reason = f"a quantized layer differs on LiteRT's own operands{_given(measurement)}"
            found = Verification(
                "mismatch", reason, divergence=layer, counterexample=_counterexample(measurement)
            )
            return Verdict(found, is_final=True)
    for each in runs.values():
        for run in each:
            if _is_wrong(run.output):
                return Verdict(_described(run), is_final=True)
    # After a discontinuous op, noise can make one sample far off. Only a fault does that to most.
    for each in runs.values():
        ordinary = _ordinary(each)
        far = [x for x in ordinary if _is_unexplained(x.output) and _is_gross(x.output)]
        # A cast that is out of range does so too, since TensorFlow may wrap it.
        if 2 * len(far) > len(ordinary) and Trait.INNER_CAST not in far[0].output.traits:
            return Verdict(_described(far[0]), len(far) >= _ENOUGH_FAR_SAMPLES, is_unexplained=True)
    return None


def _doubts(measurements: Sequence[Measurement], runs: _Runs) -> Iterator[str]:
    """The reasons why the model cannot be called verified."""
    for measurement in measurements:
        if measurement.failure:
            yield f"{measurement.failure}{_given(measurement)}"
    for name, each in runs.items():
        for measurement, output in each:
            if _is_unexplained(output):
                found = f"output {name!r} {output.comparisons[0].difference}{_given(measurement)}"
                doubt = "it follows a discontinuous op, so that may be a rounding error"
                if Trait.INNER_CAST in output.traits:
                    doubt = "it follows a cast in a loop or a branch, which may be out of range"
                yield "; ".join(filter(None, [found, doubt, output.note]))
        outputs, ordinary = ([run.output for run in some] for some in (each, _ordinary(each)))
        random = [output for output in ordinary if not output.agreement]
        if random and not _is_informative(ordinary):
            yield "; ".join(filter(None, [f"output {name!r} is random", random[0].note]))
        if (loose := [x for x in ordinary if _is_loose(x)]) and 2 * len(loose) >= len(ordinary):
            cause = (
                loose[0].note or f"it agrees only within {loose[0].comparisons[-1].allowance.value}"
            )
            yield (
                f"output {name!r} {loose[0].comparisons[0].difference}; {cause}, "
                "so a wrong model would pass as well"
            )
        if Trait.VARIES in outputs[0].traits and all(map(_is_mostly_nan, outputs)):
            yield f"output {name!r} is mostly NaN or infinite on every sample"


def _verified(measurements: Sequence[Measurement], runs: _Runs, remarks: list[str]) -> Verification:
    counted = [run for each in runs.values() for run in each if _counts(run.output)]
    used = {run.output.comparisons[-1].allowance for run in counted}
    allowances = tuple(x.value for x in Allowance if x in used and x is not Allowance.ROUNDING)
    if allowances:
        remarks = [f"allowing for {', and for '.join(allowances)}", *remarks]
    remarks = [*remarks, *dict.fromkeys(x.note for x in measurements if x.note)]
    loose = sum(any(map(_is_loose, measurement.outputs)) for measurement in measurements)
    if loose:
        remarks = [*remarks, f"on {loose} of the samples, noise was too large to compare an output"]
    error = max((run.output.comparisons[-1].error for run in _ordinary(counted)), default=None)
    return Verification(
        "verified", "; ".join(remarks), error, len(measurements), allowances=allowances
    )


def _described(run: _Run) -> Verification:
    measurement, output = run
    found = f"output {output.name!r} {output.comparisons[-1].difference}{_given(measurement)}"
    has_gap = is_alike(output.actual, output.expected)
    return Verification(
        "mismatch",
        "; ".join(filter(None, [found, output.note])),
        float(distance(output.actual, output.expected).max(initial=0)) if has_gap else None,
        divergence=output.divergence,
        counterexample=_counterexample(measurement),
    )


def _counterexample(measurement: Measurement) -> Counterexample:
    actual = {output.name: output.actual for output in measurement.outputs}
    return Counterexample(measurement.sample.feed, measurement.sample.expected, actual)


def _given(measurement: Measurement) -> str:
    feed, aim = measurement.sample.feed, measurement.sample.aim
    shapes = ", ".join(f"{name!r} {list(x.shape)}" for name, x in islice(feed.items(), 4))
    return f", given {shapes}{f' ({aim})' * bool(aim)}" if feed else ""


def _ordinary(runs: Sequence[_Run]) -> list[_Run]:
    return [run for run in runs if not run.measurement.sample.aim]


def _is_wrong(output: OutputMeasurement) -> bool:
    if output.agreement:
        return False
    actual, expected = output.actual, output.expected
    is_other_kind = (actual.dtype, actual.ndim) != (expected.dtype, expected.ndim)
    return bool(output.divergence) or is_other_kind or not output.traits & UNSTABLE


def _is_unexplained(output: OutputMeasurement) -> bool:
    return not output.agreement and Trait.RANDOM not in output.traits


def _is_gross(output: OutputMeasurement) -> bool:
    return output.gross_share > _MOST_GROSS_ERRORS


def _is_loose(output: OutputMeasurement) -> bool:
    """Whether it agrees only within a bound so wide that a wrong model would agree too."""
    agreement = output.agreement
    if not agreement or agreement.allowance in _WITHOUT_A_BOUND:
        return False
    is_unbounded = agreement.allowance is Allowance.MAGNIFICATION and np.isinf(output.allowed).all()
    return bool(is_unbounded) or _is_gross(output)


def _counts(output: OutputMeasurement) -> bool:
    return bool(output.agreement) and not _is_loose(output)


def _is_mostly_nan(output: OutputMeasurement) -> bool:
    expected = output.expected
    if expected.dtype.kind != "f" or not expected.size:
        return False
    return bool(is_non_finite(expected).all() or np.isnan(expected).mean() > _MOST_NANS)


def _stand_in(earlier: Sequence[EarlierTensor]) -> str:
    """The name of the last inner node whose value varies and agrees on every sample, if any."""
    return next(
        (x.node for x in earlier if all(map(_counts, x.runs)) and _is_informative(x.runs)), ""
    )


def _is_informative(outputs: Sequence[OutputMeasurement]) -> bool:
    counted = [output for output in outputs if _counts(output)]
    return _varies(counted) or (Trait.RANDOM in outputs[0].traits and _varies(counted[:1]))


def _varies(outputs: Sequence[OutputMeasurement]) -> bool:
    """Whether the samples' results differ by more than is allowed, or a lone one's elements do."""
    flat = [(x.expected.ravel(), x.allowed.ravel()) for x in outputs]
    if len(flat) == 1:
        values, allowed = flat[0]
        others = values[::-1] if values.size > 1 else np.zeros_like(values)
        flat += [(others, allowed[::-1]), (np.roll(values, 1), np.roll(allowed, 1))]
    for (a, a_allowed), (b, b_allowed) in combinations(flat, 2):
        common = slice(min(a.size, b.size))
        a, b, allowed = a[common], b[common], np.maximum(a_allowed[common], b_allowed[common])
        if ((distance(a, b) > allowed) & ~is_non_finite(a) & ~is_non_finite(b)).any():
            return True
    return False
