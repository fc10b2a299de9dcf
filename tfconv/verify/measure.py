"""Measures the ONNX model on a sample, with only as many experiments as a difference calls for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tfconv.ir import Array, Value
from tfconv.verify.compare.distance import (
    difference,
    distance,
    is_alike,
    largest_error,
    largest_gap,
)
from tfconv.verify.compare.noise import QUANTIZATION_STEPS, Noise
from tfconv.verify.compare.tolerance import Tolerance, neighbour_scale, precision, rounding_size
from tfconv.verify.inputs.samples import Sample
from tfconv.verify.localize.divergence import Magnification, find_cause
from tfconv.verify.localize.layers import LayerCheck, Layers
from tfconv.verify.localize.pieces import Pieces
from tfconv.verify.localize.variants import VariantError, Variants
from tfconv.verify.magnitudes import magnitudes
from tfconv.verify.measurements import (
    Allowance,
    Comparison,
    EarlierTensor,
    Measurement,
    OutputMeasurement,
)
from tfconv.verify.outcome import Divergence
from tfconv.verify.runtimes.source import End, Feed
from tfconv.verify.source_ops import BOUNDS, family
from tfconv.verify.traits import UNSTABLE, Trait, find_traits, is_discontinuous

_GROSS = 0.1
_NEGLIGIBLE = 1e-5
_MARGIN = 4
"""Two conversions round differently, so one may be this many times as far off as the other."""
_SLIGHTLY = 10
"""Rounding that piles up through a deep network stays within this many times the tolerance."""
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
        self.traits = find_traits(variants.model.graph)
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
        """A network with fresh weights may end in a softmax over logits that all but vanish.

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
        record = _Record(expected, actual, self._tolerance.allowed(expected, self.traits[value]))
        return record.frozen(value.name, self.traits[value])


class _Record:
    """An output's measurement while it is being taken."""

    def __init__(self, expected: Array, actual: Array, rounding: Array) -> None:
        self.expected, self.actual = expected, actual
        self.rounding = self.allowed = rounding
        self.comparisons: list[Comparison] = []
        self.divergence: Divergence | None = None
        self.note = ""
        self.is_measured = expected.dtype.kind == "f"  # As opposed to counted, like a label.
        self.can_stretch = self.is_measured
        self.compare(Allowance.ROUNDING, [rounding])

    @property
    def is_open(self) -> bool:
        """Whether there is a difference that another experiment might explain."""
        is_comparable = self.actual.dtype == self.expected.dtype and not self.divergence
        return is_comparable and bool(self.comparisons[-1].difference)

    @property
    def is_slightly_off(self) -> bool:
        """Never so in quantization steps."""
        return self.can_stretch and not difference(
            self.actual, self.expected, _SLIGHTLY * self.rounding
        )

    def compare(self, allowance: Allowance, bounds: Iterable[Array]) -> None:
        """Try ever wider bounds, until the output is within one."""
        if self.comparisons and not self.is_open:
            return
        fault = None
        for allowed in bounds:
            is_any_shape = allowance is Allowance.JUMPS and allowed.size and np.isinf(allowed).all()
            fault = "" if is_any_shape else difference(self.actual, self.expected, allowed)
            if not fault:
                self.allowed = allowed
                break
        if fault is not None:
            self.add(allowance, fault)

    def add(self, allowance: Allowance, fault: str) -> None:
        error = 0 if fault else largest_error(self.actual, self.expected, self.allowed)
        self.comparisons.append(Comparison(allowance, fault, error))

    @cached_property
    def gross_share(self) -> float:
        if not is_alike(self.actual, self.expected):
            return 1
        limit = self.rounding
        if self.is_measured:
            scale = magnitudes(self.expected) + neighbour_scale(self.expected)
            limit = np.maximum(limit, _GROSS * scale + _NEGLIGIBLE)
        return float(np.mean(distance(self.actual, self.expected) > limit))

    def frozen(self, name: str, traits: Trait) -> OutputMeasurement:
        share = self.gross_share if self.comparisons[0].difference else 0
        found = tuple(self.comparisons), self.allowed, share, self.divergence, self.note
        return OutputMeasurement(name, traits, self.expected, self.actual, *found)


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
        record = _Record(expected, actual, self._tolerance.allowed(expected, trait))
        if record.is_open and not self._is_wrong:
            try:
                self._explain(record, name, value, trait)
            except VariantError as obstacle:
                record.note = f"the cause was not traced: {obstacle}"
        self._is_wrong |= record.divergence is not None
        return record.frozen(name, trait)

    def _explain(self, record: _Record, name: str, value: Value, trait: Trait) -> None:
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

    def _by_fixed_bounds(self, record: _Record, name: str, value: Value, trait: Trait) -> None:
        source = self._owner.source
        if record.is_measured and (terms := self._owner.variants.inner_terms.get(value)):
            record.rounding = record.rounding + rounding_size(trait) * terms
            record.compare(Allowance.APPROXIMATION, [record.rounding])
        if step := source.quantization_step(source.outputs[name], record.expected):
            record.rounding = record.rounding.clip(QUANTIZATION_STEPS * step)
            record.is_measured, record.can_stretch = True, False
            record.compare(Allowance.STEPS, [record.rounding])

    def _by_slight_noise(self, record: _Record, end: End, trait: Trait) -> None:
        if self._sample.aim and not self._sample.is_later_call:
            # Its values are extreme, and the faults that it seeks are gross.
            widest = _SATURATED_PRECISION if self._sample.is_saturating else _AIMED_PRECISION
            record.compare(
                Allowance.EXTREMES, [max(widest / precision(trait), 1) * record.rounding]
            )
        elif Trait.NOISY in trait and record.is_open and record.is_slightly_off:
            spreads = self._noise.within_tolerance(end, record.expected, trait)
            record.compare(Allowance.CONDITIONING, (record.rounding + x for x in spreads))

    def _by_search(self, record: _Record, value: Value) -> None:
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

    def _by_pieces(self, record: _Record, value: Value, trait: Trait) -> None:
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
        self, record: _Record, value: Value, trait: Trait, pieces: Pieces
    ) -> None:
        """The pieces are another model than the one that is checked, so the two must agree."""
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
