"""Collects the comparisons of one output, until they are frozen into its measurement."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from tfconv.ir import Array
from tfconv.verify.compare.distance import (
    difference,
    distance,
    is_alike,
    largest_error,
)
from tfconv.verify.compare.tolerance import neighbor_scale
from tfconv.verify.magnitudes import magnitudes
from tfconv.verify.measurements import (
    Allowance,
    Comparison,
    OutputMeasurement,
)
from tfconv.verify.outcome import Divergence
from tfconv.verify.traits import Trait

_GROSS = 0.1
_NEGLIGIBLE = 1e-5
_SLIGHTLY = 10
"""Rounding that piles up through a deep network stays within this many times the tolerance."""


class Record:
    """An output's measurement while it is being taken."""

    def __init__(self, expected: Array, actual: Array, rounding: Array) -> None:
        self.expected, self.actual = expected, actual
        self.rounding = self.allowed = rounding
        self.comparisons: list[Comparison] = []
        self.divergence: Divergence | None = None
        self.note = ""
        self.is_real = expected.dtype.kind == "f"  # Or levels of a real number; not a label.
        self.can_stretch = self.is_real
        self.compare(Allowance.ROUNDING, [rounding])

    @property
    def is_open(self) -> bool:
        """Whether there is a difference that another experiment might explain."""
        is_comparable = self.actual.dtype == self.expected.dtype and not self.divergence
        return is_comparable and bool(self.comparisons[-1].difference)

    @property
    def is_slightly_off(self) -> bool:
        """Whether it is within a few times the tolerance. Quantization steps are not stretched."""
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
        if self.is_real:
            scale = magnitudes(self.expected) + neighbor_scale(self.expected)
            limit = np.maximum(limit, _GROSS * scale + _NEGLIGIBLE)
        return float(np.mean(distance(self.actual, self.expected) > limit))

    def frozen(self, name: str, traits: Trait) -> OutputMeasurement:
        share = self.gross_share if self.comparisons[0].difference else 0
        found = tuple(self.comparisons), self.allowed, share, self.divergence, self.note
        return OutputMeasurement(name, traits, self.expected, self.actual, *found)
