"""Loops that pick the best box again and again, for the suppression that ONNX's operator lacks."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast, full, int64, pad_axis, split

_FLOAT = DType.FLOAT32

GONE = -math.inf
"""The score of a box that is out of the running. No threshold lets it pass."""


@dataclass(frozen=True)
class _Contest:
    """At most `limit` boxes win, and only with a score above `threshold`."""

    limit: Value
    threshold: Value

    def entrants(self, b: Builder, scores: Value) -> Value:
        """With one more box, which never wins, so that even an empty list has a best score."""
        return self.passing(b, pad_axis(b, cast(b, scores, _FLOAT), 0, 0, 1, GONE))

    def passing(self, b: Builder, scores: Value) -> Value:
        return b.Where(b.Greater(scores, cast(b, self.threshold, _FLOAT)), scores, GONE)

    def goes_on(self, b: Builder, scores: Value, kept: Value) -> Value:
        has_room = b.Less(b.Size(kept), int64(b, self.limit))
        return b.And(has_room, b.Greater(b.ReduceMax(scores, keepdims=0), GONE))


@handler("NonMaxSuppressionWithOverlaps")
def suppress_by_overlaps(
    b: Builder, overlaps: Value, scores: Value, limit: Value, most_overlap: Value, threshold: Value
) -> Value:
    contest = _Contest(limit, threshold)
    overlaps = pad_axis(b, overlaps, 0, 0, 1)

    def iterate(b: Builder, _: Value, scores: Value, kept: Value) -> Step:
        best = b.ArgMax(scores)
        overlap = b.Squeeze(b.Gather(overlaps, best, axis=1), [1])
        scores = b.Where(b.Greater(overlap, most_overlap), GONE, scores)
        scores, kept = b.ScatterElements(scores, best, [GONE]), b.Concat(kept, best, axis=0)
        return Step([scores, kept], proceed=contest.goes_on(b, scores, kept))

    initial = [contest.entrants(b, scores), b.const([])]
    return cast(
        b, loop(b, iterate, initial, condition=contest.goes_on(b, *initial))[1], DType.INT32
    )


def suppress_softly(
    b: Builder,
    boxes: Value,
    scores: Value,
    limit: Value,
    threshold: Value,
    sigma: Value,
    cutoff: Value | None = None,
) -> list[Value]:
    """The indices and the scores of the winners, each of which fades the boxes that it overlaps.

    With a `cutoff`, as in TFLite, a box that overlaps a winner that much drops out.
    TensorFlow fades a score only once its box comes up. That shows for negative scores alone,
    which fading raises, so for those the factors wait in `owed`.
    """
    contest = _Contest(limit, threshold)
    rate = b.Div(-0.5, cast(b, sigma, _FLOAT))
    corners = split(b, pad_axis(b, cast(b, boxes, _FLOAT), 0, 0, 1), 2, 1)
    low, high = b.Min(*corners), b.Max(*corners)
    areas = b.ReduceProd(b.Sub(high, low), [1], keepdims=0)

    def overlap_with(b: Builder, best: Value) -> Value:
        sides = b.Sub(b.Min(high, b.Gather(high, best)), b.Max(low, b.Gather(low, best)))
        shared = b.ReduceProd(b.Relu(sides), [1], keepdims=0)
        union = b.Sub(b.Add(areas, b.Gather(areas, best)), shared)
        return b.Where(b.Greater(shared, 0), b.Div(shared, union), 0)

    def iterate(
        b: Builder, _: Value, scores: Value, kept: Value, faded: Value, owed: Value
    ) -> Step:
        best = b.ArgMax(scores)
        score = b.Gather(scores, best)
        settled = b.Mul(score, b.Gather(owed, best))
        wins = b.Not(b.Greater(settled, score))
        overlap = overlap_with(b, best)
        if cutoff:
            scores = b.Where(b.And(wins, b.GreaterOrEqual(overlap, cutoff)), GONE, scores)
        factors = b.Where(wins, b.Exp(b.Mul(b.Mul(rate, overlap), overlap)), 1)
        scores = b.Where(b.Greater(scores, 0), b.Mul(scores, factors), scores)
        owed = b.ScatterElements(b.Where(b.Less(scores, 0), b.Mul(owed, factors), owed), best, [1])
        scores = contest.passing(b, b.ScatterElements(scores, best, b.Where(wins, GONE, settled)))
        kept = b.Concat(kept, b.Compress(best, wins, axis=0), axis=0)
        faded = b.Concat(faded, b.Compress(score, wins, axis=0), axis=0)
        return Step([scores, kept, faded, owed], proceed=contest.goes_on(b, scores, kept))

    entrants = contest.entrants(b, scores)
    initial = [entrants, b.const([]), b.const([], _FLOAT), full(b, b.Shape(entrants), 1, _FLOAT)]
    _, kept, faded, _ = loop(b, iterate, initial, condition=contest.goes_on(b, *initial[:2]))
    return [cast(b, kept, DType.INT32), cast(b, faded, scores.dtype)]
