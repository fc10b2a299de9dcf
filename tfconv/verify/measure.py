"""Measures the ONNX model on a sample, with only as many experiments as a difference calls for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from tfconv.ir import Array, Value
from tfconv.verify.compare.distance import (
    difference,
    distance,
    is_alike,
    largest_gap,
)
from tfconv.verify.compare.noise import QUANTIZATION_STEPS, Noise
from tfconv.verify.compare.tolerance import Tolerance, precision, rounding_size
from tfconv.verify.inputs.samples import Sample
from tfconv.verify.localize.divergence import Magnification, find_cause
from tfconv.verify.localize.layers import LayerCheck, Layers
from tfconv.verify.localize.pieces import Pieces
from tfconv.verify.localize.variants import VariantError, Variants
from tfconv.verify.measurements import (
    Allowance,
    EarlierTensor,
    Measurement,
    OutputMeasurement,
)
from tfconv.verify.outcome import Divergence
from tfconv.verify.recording import Record
from tfconv.verify.runtimes.source import End, Feed
from tfconv.verify.source_ops import BOUNDS, family
from tfconv.verify.traits import UNSTABLE, Trait, find_traits, is_discontinuous

_MARGIN = 4
"""Two conversions round differently, so one may be this many times as far off as the other."""
_AIMED_PRECISION, _SATURATED_PRECISION = 1e-3, 1e-2
_MOST_RECUTS = 3
_MOST_EARLIER_NODES = 8


class Measurer:
    """`is_foreign` says that the model was made elsewhere, so `variants` cannot show its faults."""

    def __init__(
        self,
        variants: Variants,
        tolerance: Tolerance,
        thresholds: Mapping[str, Sequence[float]],
        layers: Layers | None,
        is_foreign: bool,
    ) -> None:
        self.variants, self.source, self.is_foreign = variants, variants.source, is_foreign
        self.traits = find_traits(variants.model.graph, variants.rounding)
        self._tolerance, self._thresholds, self._layers = tolerance, thresholds, layers

    def measure(self, sample: Sample, actual: Feed) -> Measurement:
        tolerance = replace(self._tolerance, skips_infinity=bool(sample.aim))
        noise = Noise(self.source, sample.feed, self._thresholds)
        layers = LayerCheck()
        if self._layers and tolerance.is_default and not sample.is_later_call:
            layers = self._layers.check(sample.feed)
        trials = _Experiments(self, sample, tolerance, noise, layers)
        outputs = [trials.output(name, x, actual[name]) for name, x in sample.expected.items()]
        return Measurement(sample, tuple(outputs), layers.fault, note=layers.obstacle)

    def earlier_tensors(self, samples: Sequence[Sample]) -> list[EarlierTensor]:
        """Compare the tensors just before outputs that barely vary, such as a softmax's logits.

        Only smooth nodes are passed on the way back, since a constant output says nothing of the
        other side of a threshold.
        """
        values = list(self.source.output_values.values())
        for value in values:
            node = value.producer
            is_smooth = node and not (is_discontinuous(node) or family(node) in BOUNDS)
            if node and is_smooth and len(values) < _MOST_EARLIER_NODES + len(self.source.outputs):
                values += [x for x in node.inputs if Trait.VARIES in self.traits.get(x, Trait.NONE)]
        inner = [x for x in values[len(self.source.outputs) :] if not self.traits[x] & UNSTABLE]
        ends = {} if self.is_foreign else self.source.ends_of(inner)
        if not ends:
            return []
        trials = [self.variants.trial(sample.feed, ends) for sample in samples]
        return [
            EarlierTensor(
                value.producer.name,
                tuple(self._plainly(value, t.expected[value], t.actual[value]) for t in trials),
            )
            for value in ends
            if value.producer
        ]

    def _plainly(self, value: Value, expected: Array, actual: Array) -> OutputMeasurement:
        record = Record(expected, actual, self._tolerance.allowed(expected, self.traits[value]))
        return record.frozen(value.name, self.traits[value])


class _Experiments:
    """Those on one sample, cheapest first. All its outputs share the pieces."""

    def __init__(
        self,
        owner: Measurer,
        sample: Sample,
        tolerance: Tolerance,
        noise: Noise,
        layers: LayerCheck,
    ) -> None:
        self._owner, self._feed, self._tolerance = owner, sample.feed, tolerance
        self._sample = sample
        self._noise, self._layers = noise, layers
        self._is_wrong = layers.fault is not None

    def output(self, name: str, expected: Array, actual: Array) -> OutputMeasurement:
        value = self._owner.source.output_values[name]
        trait = self._owner.traits[value]
        record = Record(expected, actual, self._tolerance.allowed(expected, trait))
        if record.is_open and not self._is_wrong:
            try:
                self._explain(record, name, value, trait)
            except VariantError as obstacle:
                record.note = f"the cause was not traced: {obstacle}"
        self._is_wrong |= record.divergence is not None
        return record.frozen(name, trait)

    def _explain(self, record: Record, name: str, value: Value, trait: Trait) -> None:
        end, expected = self._owner.source.outputs[name], record.expected
        if self._tolerance.is_default:
            self._by_fixed_bounds(record, name, value, trait)
        rounding, layered = record.rounding, self._layers.outputs.get(name)
        if layered is not None and record.is_open and not difference(layered, expected, rounding):
            record.add(Allowance.LAYERS, "")
        if self._tolerance.is_default and record.can_stretch:
            self._by_slight_noise(record, end, trait)
        if trait & UNSTABLE:
            if record.is_open:
                self._by_pieces(record, value, trait)
            if Trait.RANDOM in trait or self._is_wrong:
                return
        if self._tolerance.is_default:
            noise = self._noise.quantization(end, expected)
            record.compare(Allowance.QUANTIZATION_NOISE, map(rounding.clip, noise))
            if Trait.NOISY in trait and not trait & UNSTABLE:
                spreads = self._noise.magnified_rounding(end, expected, trait)
                record.compare(Allowance.CONDITIONING, (rounding + x for x in spreads))
        if Trait.JUMPY in trait:
            jumps = self._noise.jumps(end, expected, trait)
            record.compare(Allowance.JUMPS, (rounding + x for x in jumps))
        if record.is_open and not trait & UNSTABLE:
            self._by_search(record, value)

    def _by_fixed_bounds(self, record: Record, name: str, value: Value, trait: Trait) -> None:
        source = self._owner.source
        if record.is_real and (terms := self._owner.variants.inner_terms.get(value)):
            record.rounding = record.rounding + rounding_size(trait) * terms
            record.compare(Allowance.APPROXIMATION, [record.rounding])
        if step := source.quantization_step(source.outputs[name], record.expected):
            record.rounding = record.rounding.clip(QUANTIZATION_STEPS * step)
            record.is_real, record.can_stretch = True, False
            record.compare(Allowance.STEPS, [record.rounding])

    def _by_slight_noise(self, record: Record, end: End, trait: Trait) -> None:
        if self._sample.aim and not self._sample.is_later_call:
            # Its values are extreme, and the faults that it seeks are gross.
            widest = _SATURATED_PRECISION if self._sample.is_saturating else _AIMED_PRECISION
            record.compare(
                Allowance.EXTREMES, [max(widest / precision(trait), 1) * record.rounding]
            )
        elif Trait.NOISY in trait and record.is_open and record.is_slightly_off:
            spreads = self._noise.within_tolerance(end, record.expected, trait)
            record.compare(Allowance.CONDITIONING, (record.rounding + x for x in spreads))

    def _by_search(self, record: Record, value: Value) -> None:
        is_foreign = self._owner.is_foreign
        if is_foreign and record.gross_share:
            return  # No search could show that it is right.
        cause = self._cause(value)
        if isinstance(cause, Divergence):
            record.divergence = None if is_foreign else cause
            return
        if cause.node and cause.gap:
            op, name = cause.node.origin
            record.note = f"node {name!r} ({op}) magnifies rounding errors"
            record.compare(Allowance.MAGNIFICATION, [record.rounding + _MARGIN * cause.gap])
        if record.is_open and self._tolerance.is_default and record.is_slightly_off:
            # Fused nodes round otherwise than watched ones, so the search may have seen no gap.
            own = self._owner.variants.run(self._feed, [value], {})[value]
            gap = largest_gap(own, record.expected)
            record.compare(Allowance.MAGNIFICATION, [record.rounding + _MARGIN * gap])
        if record.is_open and not is_foreign:
            record.note = "no node differs when its value is watched, which points at the optimizer"

    def _by_pieces(self, record: Record, value: Value, trait: Trait) -> None:
        pieces, is_foreign = self._pieces, self._owner.is_foreign
        if isinstance(pieces, str):
            record.note = f"it cannot be compared piece by piece: {pieces}"
        elif isinstance(pieces, Divergence):
            record.divergence = None if is_foreign else pieces
        elif value not in pieces.settled:
            return
        elif Trait.RANDOM in trait:
            if not is_foreign and record.actual.ndim == record.expected.ndim:
                record.add(Allowance.DRAWS, "")
        else:
            self._with_joined_pieces(record, value, trait, pieces)

    def _with_joined_pieces(
        self, record: Record, value: Value, trait: Trait, pieces: Pieces
    ) -> None:
        """Accept the output if it equals what the verified pieces give when they are chained."""
        try:
            joined = pieces.joined.get(value)
        except VariantError as obstacle:
            record.note = f"its pieces cannot be joined: {obstacle}"
            return
        if joined is None or not is_alike(record.actual, joined):
            return
        end = self._owner.source.ends_of([value])[value]
        allowed = self._owner.variants.allowed(value, end, joined, trait, self._tolerance)
        agrees = distance(record.actual, joined) <= allowed
        if is_alike(joined, record.expected):
            agrees |= distance(record.actual, record.expected) <= record.rounding
        if agrees.all():
            record.add(Allowance.PIECES, "")

    @cached_property
    def _pieces(self) -> Pieces | Divergence | str:
        """The pieces if they are right; otherwise the wrong node, or what stood in the way."""
        owner, cuts = self._owner, list[Value]()
        for _ in range(_MOST_RECUTS):
            try:
                pieces = Pieces(
                    owner.variants, self._feed, owner.traits, self._tolerance, self._noise, cuts
                )
            except VariantError as obstacle:
                return str(obstacle)
            if not pieces.faults:
                return pieces
            culprit, fault = next(iter(pieces.faults.items()))
            op, name = culprit.producer.origin if culprit.producer else ("", culprit.name)
            try:
                cause = self._cause(culprit)
            except VariantError:
                return Divergence(name, op, (), fault)
            if isinstance(cause, Divergence):
                return cause
            if cause.node is None:
                return Divergence(name, op, (), fault)
            cuts += cause.cuts
        return "too many of its nodes magnify rounding errors"

    def _cause(self, value: Value) -> Divergence | Magnification:
        return find_cause(self._owner.variants, self._feed, value, self._tolerance, self._noise)
