"""Judges the ONNX model's outputs on one sample."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from tfconv.ir import Array, Value
from tfconv.readers.model import SourceModel
from tfconv.verify.compare import noise
from tfconv.verify.compare.distance import (
    Tolerance,
    difference,
    distance,
    largest_error,
    magnitude,
    precision,
)
from tfconv.verify.inputs.samples import Sample
from tfconv.verify.localize.variants import Laboratory, Opaque
from tfconv.verify.runtimes.source import Source
from tfconv.verify.traits import FRAGILE, Trait, find_traits

_FEW_ELEMENTS = 0.1
_SLIGHTLY = 0.05


class Grade(Enum):
    RIGHT = auto()
    WRONG = auto()
    NEAR = auto()
    """It differs in a few places after a discontinuous op, and nothing shows why."""
    FAR = auto()
    """Likewise, but in many places. Noise does that to one sample, and a fault to most."""
    RIGHT_IN_PIECES = auto()
    """It is far, though each piece is right. If that is so on most samples, the whole is wrong."""
    RANDOM = auto()
    """It depends on draws that could not be shared, so its values were not compared."""


@dataclass
class Finding:
    """How one output fared on one sample."""

    sample: Sample
    name: str
    actual: Array
    allowed: Array
    grade: Grade = Grade.WRONG
    difference: str = ""
    error: float = 0
    remarks: list[str] = field(default_factory=list)
    culprit: tuple[Value, str] | None = None
    """An earlier value that differs, and how."""

    @property
    def expected(self) -> Array:
        return self.sample.expected[self.name]

    def compare(self, allowed: Array, remark: str = "") -> bool:
        """Grade it as right if it is within `allowed`."""
        fault = difference(self.actual, self.expected, allowed)
        if fault:
            self.difference = fault
        else:
            self.allowed = allowed
            self.accept(largest_error(self.actual, self.expected, allowed), remark)
        return not fault

    def accept(self, error: float, remark: str) -> None:
        self.grade, self.error = Grade.RIGHT, error
        self.remarks += [remark] if remark else []

    @property
    def largest_gap(self) -> float | None:
        if (self.actual.shape, self.actual.dtype) != (self.expected.shape, self.expected.dtype):
            return None
        return float(distance(self.actual, self.expected).max(initial=0))

    @property
    def is_near(self) -> bool:
        if self.actual.shape != self.expected.shape:
            return False
        leeway = _SLIGHTLY * magnitude(self.expected) if self.expected.dtype.kind == "f" else 0
        return bool(np.mean(distance(self.actual, self.expected) > leeway) <= _FEW_ELEMENTS)


class Judge:
    def __init__(
        self, model: SourceModel, source: Source, tolerance: Tolerance, lab: Laboratory | None
    ) -> None:
        self._source, self._tolerance, self._lab = source, tolerance, lab
        self._traits = find_traits(model.graph)
        self.traits = {name: self._traits[value] for name, value in source.output_values.items()}

    def assess(self, sample: Sample, actual: dict[str, Array]) -> list[Finding]:
        """Each step takes up the outputs that the ones before have not found right."""
        findings = []
        for name, expected in sample.expected.items():
            allowed = self._tolerance.allowed(expected, self.traits[name])
            findings.append(Finding(sample, name, actual[name], allowed))
            findings[-1].compare(allowed)
        open_cases = [each for each in findings if each.actual.dtype == each.expected.dtype]
        for step in (self._by_quantization, self._by_conditioning, self._by_pieces, self._by_jumps):
            open_cases = [each for each in open_cases if each.grade is not Grade.RIGHT]
            if open_cases:
                step(sample, open_cases)
        return findings

    def _by_quantization(self, sample: Sample, cases: list[Finding]) -> None:
        for case in cases:
            if self._tolerance.is_default:
                # After a jump the source's own noise says little, so only the few steps count.
                is_fragile = bool(self.traits[case.name] & FRAGILE)
                case.allowed = case.allowed.clip(self._quantization_noise(case, least=is_fragile))
                case.compare(case.allowed, "judged in quantization steps")

    def _quantization_noise(self, case: Finding, *, least: bool = False) -> float:
        (feed, expected), name = case.sample, case.name
        ends, actual = (
            {name: self._source.outputs[name]},
            {name: case.expected if least else case.actual},
        )
        return self._source.quantization_noise(feed, ends, expected, actual).get(name, 0)

    def _by_conditioning(self, sample: Sample, cases: list[Finding]) -> None:
        for case in cases:
            trait = self.traits[case.name]
            if self._tolerance.is_default and Trait.NOISY in trait and not trait & FRAGILE:
                ends = {case.name: self._source.outputs[case.name]}
                spread = noise.rounding_noise(
                    self._source, sample.feed, ends, sample.expected, trait
                )
                remark = "allowing for the rounding errors that the source itself magnifies"
                case.compare(case.allowed + spread[case.name], remark)

    def _by_pieces(self, sample: Sample, cases: list[Finding]) -> None:
        fragile = [case for case in cases if self.traits[case.name] & FRAGILE]
        for case in fragile:
            is_random = Trait.RANDOM in self.traits[case.name]
            if case.actual.ndim == case.expected.ndim:
                case.grade = (
                    Grade.RANDOM if is_random else Grade.NEAR if case.is_near else Grade.FAR
                )
        if not fragile or self._lab is None:
            return
        try:
            settled, faults = noise.split(self._lab, sample.feed, self._traits, self._tolerance)
        except Opaque as obstacle:
            fragile[0].remarks.append(f"it cannot be compared piece by piece: {obstacle}")
            return
        for case in fragile:
            value = self._source.output_values[case.name]
            if faults:
                case.grade, case.culprit = Grade.WRONG, next(iter(faults.items()))
            elif value in settled and case.grade is Grade.RANDOM:
                case.accept(settled[value], "random draws were compared by their distribution")
            elif value in settled and self._is_plausible(case):
                case.accept(settled[value], "compared piece by piece at discontinuous ops")
            elif value in settled and case.grade is Grade.FAR:
                case.grade = Grade.RIGHT_IN_PIECES

    def _is_plausible(self, case: Finding) -> bool:
        """The pieces are another model than the written one, which must at least be near."""
        return case.grade is Grade.NEAR or (case.grade is Grade.FAR and self._may_jump(case))

    def _by_jumps(self, sample: Sample, cases: list[Finding]) -> None:
        for case in cases:
            if case.grade in (Grade.NEAR, Grade.FAR) and self._may_jump(case):
                error = largest_error(case.actual, case.expected, case.allowed)
                case.accept(error, "allowing for jumps that the source itself makes under noise")

    def _may_jump(self, case: Finding) -> bool:
        """Whether noise in the inputs moves the source's own output as far."""
        source, (feed, expected), name = self._source, case.sample, case.name
        ends, size = {name: source.outputs[name]}, precision(self.traits[name])
        spread = noise.sensitivity(source, feed, ends, expected, size)[name]
        if case.actual.shape != case.expected.shape:
            return bool(np.isinf(spread).all() and spread.size)
        allowed = case.allowed + 2 * spread + 4 * noise.typical(spread)
        allowed = allowed.clip(self._quantization_noise(case))
        return not difference(case.actual, case.expected, allowed)
