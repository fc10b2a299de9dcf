"""Runs the source again, to see how far noise moves its own results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfconv.ir import Array
from tfconv.verify.compare.distance import distance, largest_gap
from tfconv.verify.compare.tolerance import neighbor_scale, precision, rounding_size
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.source import End, Feed, Source
from tfconv.verify.traits import Trait

QUANTIZATION_STEPS = 3.001
"""What is allowed after several quantized layers."""

_PERTURBATIONS = 4
_MAGNIFICATION = 10
_JUMP = 2


def widened(moved: Array) -> Array:
    """A bound on the effect of rounding, from how far a few perturbations moved each element."""
    return _MAGNIFICATION * (moved + neighbor_scale(moved))


class Noise:
    """The experiments on one sample. Each gives ever wider bounds, so its caller can stop early.

    `thresholds` holds, for each input, the values at which the graph takes one side or the other.
    """

    def __init__(
        self, source: Source, feed: Feed, thresholds: Mapping[str, Sequence[float]]
    ) -> None:
        self._source, self._feed, self._thresholds = source, feed, thresholds

    def magnified_rounding(self, end: End, expected: Array, trait: Trait) -> Iterator[Array]:
        return map(widened, self._movements(end, expected, trait, rounding_size(trait)))

    def within_tolerance(self, end: End, expected: Array, trait: Trait) -> Iterator[Array]:
        """Bounds from perturbing the inputs by as much as the tolerance."""
        return map(
            widened, self._movements(end, expected, trait, precision(trait) / _MAGNIFICATION)
        )

    def jumps(self, end: End, expected: Array, trait: Trait) -> Iterator[Array]:
        """Bounds for a value after a discontinuous op. Infinite if even its shape changes."""
        for moved in self._movements(end, expected, trait, precision(trait)):
            finite = moved[np.isfinite(moved)]
            yield _JUMP * (moved + _JUMP * (np.median(finite) if finite.size else 0))

    def quantization(self, end: End, expected: Array) -> Iterator[float]:
        """Bounds from other valid runs of a quantized source. There are none for plain floats."""
        if self._source.quantization_step(end, expected):
            spread = 0.0
            for factor, results in self._source.equally_good_runs(self._feed, {end: end}):
                spread = max(spread, factor * largest_gap(results[end], expected))
                yield spread

    def _movements(self, end: End, expected: Array, trait: Trait, size: float) -> Iterator[Array]:
        """How far each element has moved so far, with the float inputs moved by this fraction."""
        floats = {name: array for name, array in self._feed.items() if array.dtype.kind == "f"}
        reaches = {name: self._reach(name, x, trait, size) for name, x in floats.items()}
        if not any(reach.any() for reach in reaches.values()):
            return
        moved, rng = np.zeros(expected.shape), np.random.default_rng(0)
        for _ in range(_PERTURBATIONS):
            steps = {name: rng.normal(0, 1, x.shape) * x for name, x in reaches.items()}
            for sign in (1, -1):
                nudged = {n: np.asarray(x + sign * steps[n], x.dtype) for n, x in floats.items()}
                try:
                    result = self._source.run(self._feed | nudged, {end: end})[end]
                except Rejection:
                    continue  # The input left the model's domain, so it shows nothing.
                is_reshaped = result.shape != expected.shape
                moved = np.maximum(moved, np.inf if is_reshaped else distance(result, expected))
                yield moved

    def _reach(self, name: str, x: Array, trait: Trait, size: float) -> Array:
        """The size of each element's perturbation. A mask gets none."""
        x = np.nan_to_num(x, posinf=0, neginf=0)
        is_fixed = np.full(x.shape, x.any() and np.isin(x, (0, 1)).all())
        if Trait.STEPPED in trait:  # Crossing a threshold would excuse a fault right on it.
            thresholds = np.array(self._thresholds.get(name, ()), x.dtype)
            is_fixed |= (2 * x == np.rint(2 * x)) | np.isin(x, thresholds)
        fraction = max(size, float(np.finfo(x.dtype).eps))
        return np.where(is_fixed, 0, fraction * (np.abs(x, dtype=float) if x.any() else 1))
