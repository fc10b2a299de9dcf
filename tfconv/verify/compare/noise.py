"""Two experiments that tell noise from a fault, once a plain comparison has failed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tfconv.ir import Array, Value
from tfconv.verify.compare.distance import (
    Tolerance,
    difference,
    distance,
    distribution_difference,
    largest_error,
    precision,
)
from tfconv.verify.localize.variants import Laboratory, Trial
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.source import End, Feed, Key, Source
from tfconv.verify.traits import FRAGILE, Trait, cut_points, is_draw

_NUDGES = 4
_ENOUGH_DRAWS = 1000
_MOST_REPEATS = 40


def sensitivity(
    source: Source, feed: Feed, ends: Mapping[Key, End], expected: Mapping[Key, Array], size: float
) -> dict[Key, Array]:
    """How far each element moves in the source when the float inputs move by this fraction."""
    spread = {key: np.zeros(expected[key].shape) for key in ends}
    floats = {name: array for name, array in feed.items() if array.dtype.kind == "f"}
    rng = np.random.default_rng(0)
    for _ in range(_NUDGES if floats else 0):
        # Whole numbers may be ids, and a nudge below the dtype's own step would be none.
        steps = {
            name: x * (x != np.rint(x)) * rng.normal(0, max(size, np.finfo(x.dtype).eps), x.shape)
            for name, x in (
                (name, np.nan_to_num(x, posinf=0, neginf=0)) for name, x in floats.items()
            )
        }
        for sign in (1, -1):
            nudged = {n: np.asarray(x + sign * steps[n], x.dtype) for n, x in floats.items()}
            try:
                results = source.run(feed | nudged, ends)
            except Rejection:
                continue  # The nudge left the model's domain, so it shows nothing.
            for key, result in results.items():
                is_reshaped = result.shape != expected[key].shape
                moved = np.inf if is_reshaped else distance(result, expected[key])
                spread[key] = np.maximum(spread[key], moved)
    return spread


def rounding_noise(
    source: Source, feed: Feed, ends: Mapping[Key, End], expected: Mapping[Key, Array], trait: Trait
) -> dict[Key, Array]:
    """How far rounding errors can move each element, where the model magnifies them."""
    spread = sensitivity(source, feed, ends, expected, precision(trait) / 100)
    return {key: 10 * (moved + typical(moved)) for key, moved in spread.items()}


def typical(spread: Array) -> float:
    finite = spread[np.isfinite(spread)]
    return float(np.median(finite)) if finite.size else 0


class Split(NamedTuple):
    settled: dict[Value, float]
    """The values that proved right, with their largest errors."""
    faults: dict[Value, str]


def split(
    lab: Laboratory, feed: Feed, traits: Mapping[Value, Trait], tolerance: Tolerance
) -> Split:
    """Compare piece by piece, with each discontinuous op and each use of a random draw given the
    source's own operands. Then no rounding error can grow into a jump.
    """
    source = lab.source
    cuts = source.ends_of(cut_points(lab.model.graph, traits))
    ends = cuts | source.ends_of(list(source.output_values.values()))
    expected, actual, left = trial = lab.trial(feed, ends, list(cuts))

    firm = {x: end for x, end in ends.items() if not left[x] & FRAGILE}
    allowed = {x: tolerance.allowed(expected[x], left[x]) for x in firm}

    def faults() -> dict[Value, str]:
        found = {x: difference(actual[x], expected[x], allowed[x]) for x in firm}
        return {value: fault for value, fault in found.items() if fault}

    if faults():
        for value, noise in source.quantization_noise(feed, firm, expected, actual).items():
            allowed[value] = allowed[value].clip(noise)
    smooth = {x: firm[x] for x in faults() if Trait.NOISY in left[x] and not traits[x] & FRAGILE}
    if smooth and tolerance.is_default:
        for value, spread in rounding_noise(source, feed, smooth, expected, Trait.FLOAT32).items():
            allowed[value] = allowed[value] + spread
    drawn = [value for value in cuts if value.producer and is_draw(value.producer)]
    found = _draw_faults(lab, feed, ends, list(cuts), drawn, trial) | faults()
    is_whole = all(value in firm or value in drawn for value in cuts)
    errors = {x: largest_error(actual[x], expected[x], allowed[x]) for x in firm}
    return Split(errors | dict.fromkeys(drawn, 0) if is_whole else {}, found)


def _draw_faults(
    lab: Laboratory,
    feed: Feed,
    ends: Mapping[Value, End],
    cuts: list[Value],
    draws: list[Value],
    first: Trial,
) -> dict[Value, str]:
    fewest = min((first.expected[value].size for value in draws), default=_ENOUGH_DRAWS)
    repeats = min(_ENOUGH_DRAWS // (fewest + 1), _MOST_REPEATS)
    trials = [first, *(lab.trial(feed, ends, cuts) for _ in range(repeats))]
    faults = {}
    for value in draws:
        actual, expected = first.actual[value], first.expected[value]
        fault = difference(actual, expected, np.full(expected.shape, np.inf))
        pools = ([t.actual[value] for t in trials], [t.expected[value] for t in trials])
        if fault := fault or distribution_difference(*map(_pooled, pools)):
            faults[value] = fault
    return faults


def _pooled(draws: list[Array]) -> Array:
    """An op that gives the same numbers in every run has made only one draw."""
    is_fixed = all(np.array_equal(draw, draws[0]) for draw in draws)
    return np.concatenate([draw.ravel() for draw in (draws[:1] if is_fixed else draws)])
