"""Greedy box selection in a Loop, for the kinds of suppression that ONNX's op lacks."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast, full, int64, pad_axis, split

_FLOAT = DType.FLOAT32

GONE = -math.inf
"""The score of a removed box. It passes no threshold."""


@dataclass(frozen=True)
class _Selection:
    """At most `limit` boxes are selected, each with a score above `threshold`."""

    limit: Value
    threshold: Value

    def candidates(self, b: Builder, scores: Value) -> Value:
        """Append a box that is never selected, so that even an empty list has a best score."""
        return self.passing(b, pad_axis(b, cast(b, scores, _FLOAT), 0, 0, 1, GONE))

    def passing(self, b: Builder, scores: Value) -> Value:
        return b.Where(b.Greater(scores, cast(b, self.threshold, _FLOAT)), scores, GONE)

    def continues(self, b: Builder, scores: Value, kept: Value) -> Value:
        has_room = b.Less(b.Size(kept), int64(b, self.limit))
        return b.And(has_room, b.Greater(b.ReduceMax(scores, keepdims=0), GONE))


@handler("NonMaxSuppressionWithOverlaps")
def suppress_by_overlaps(
    b: Builder, overlaps: Value, scores: Value, limit: Value, most_overlap: Value, threshold: Value
) -> Value:
    selection = _Selection(limit, threshold)
    overlaps = pad_axis(b, overlaps, 0, 0, 1)

    def iterate(b: Builder, _: Value, scores: Value, kept: Value) -> Step:
        best = b.ArgMax(scores)
        overlap = b.Squeeze(b.Gather(overlaps, best, axis=1), [1])
        scores = b.Where(b.Greater(overlap, most_overlap), GONE, scores)
        scores, kept = b.ScatterElements(scores, best, [GONE]), b.Concat(kept, best, axis=0)
        return Step([scores, kept], proceed=selection.continues(b, scores, kept))

    initial = [selection.candidates(b, scores), b.const([])]
    return cast(
        b, loop(b, iterate, initial, condition=selection.continues(b, *initial))[1], DType.INT32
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
    """Soft-NMS: the selected boxes' indices and scores. Each decays the scores that it overlaps.

    With a `cutoff`, as in TFLite, a box that overlaps a selected one that much is removed.
    TensorFlow decays a score only once its box is the best. That matters only for negative scores,
    which decay raises, so their factors are kept in `pending` until then.
    """
    selection = _Selection(limit, threshold)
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
        b: Builder, _: Value, scores: Value, kept: Value, decayed: Value, pending: Value
    ) -> Step:
        best = b.ArgMax(scores)
        score = b.Gather(scores, best)
        final = b.Mul(score, b.Gather(pending, best))
        is_kept = b.Not(b.Greater(final, score))
        overlap = overlap_with(b, best)
        if cutoff:
            scores = b.Where(b.And(is_kept, b.GreaterOrEqual(overlap, cutoff)), GONE, scores)
        factors = b.Where(is_kept, b.Exp(b.Mul(b.Mul(rate, overlap), overlap)), 1)
        scores = b.Where(b.Greater(scores, 0), b.Mul(scores, factors), scores)
        pending = b.ScatterElements(
            b.Where(b.Less(scores, 0), b.Mul(pending, factors), pending), best, [1]
        )
        scores = selection.passing(
            b, b.ScatterElements(scores, best, b.Where(is_kept, GONE, final))
        )
        kept = b.Concat(kept, b.Compress(best, is_kept, axis=0), axis=0)
        decayed = b.Concat(decayed, b.Compress(score, is_kept, axis=0), axis=0)
        return Step([scores, kept, decayed, pending], proceed=selection.continues(b, scores, kept))

    candidates = selection.candidates(b, scores)
    initial = [
        candidates,
        b.const([]),
        b.const([], _FLOAT),
        full(b, b.Shape(candidates), 1, _FLOAT),
    ]
    _, kept, decayed, _ = loop(b, iterate, initial, condition=selection.continues(b, *initial[:2]))
    return [cast(b, kept, DType.INT32), cast(b, decayed, scores.dtype)]
