"""Non-maximum suppression: plain, soft, and combined over a batch and its classes."""

from __future__ import annotations

from tfconv.handlers.images.greedy_selection import GONE, suppress_softly
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import branch
from tfconv.ir.idioms import cast, dim, flatten, full, int64, iota, pad_axis, reshape, vector
from tfconv.ir.ops import Trait, ops_with

_FLOAT, _INDEX = DType.FLOAT32, DType.INT32
_BLANK = -1
"""The score and the class of an unused slot in combined suppression."""


@handler("NonMaxSuppression")
def non_max_suppression_v1(
    b: Builder, boxes: Value, scores: Value, limit: Value, *, iou_threshold: float
) -> Value:
    return non_max_suppression(b, boxes, scores, limit, b.const(iou_threshold, _FLOAT))


@handler("NonMaxSuppressionV2", "NonMaxSuppressionV3")
def non_max_suppression(
    b: Builder,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value | None = None,
) -> Value:
    """The indices of the boxes that are kept, best first."""
    least = score_threshold or b.const(_FLOAT.lowest, _FLOAT)
    boxes, scores = b.Unsqueeze(boxes, [0]), b.Unsqueeze(scores, [0, 1])
    kept = _suppress(b, boxes, scores, limit, iou_threshold, least)
    return cast(b, b.Gather(kept, 2, axis=1), _INDEX)


@handler("NonMaxSuppressionV4")
def non_max_suppression_v4(
    b: Builder,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
    *,
    pad_to_max_output_size: bool,
) -> list[Value]:
    kept = non_max_suppression(b, boxes, scores, limit, iou_threshold, score_threshold)
    return with_count(b, [kept], limit if pad_to_max_output_size else None)


@handler("NonMaxSuppressionV5")
def non_max_suppression_v5(
    b: Builder,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
    sigma: Value,
    *,
    pad_to_max_output_size: bool,
) -> list[Value]:
    """With a positive `sigma` overlaps lower a box's score, and `iou_threshold` has no effect."""

    def hard(b: Builder) -> list[Value]:
        kept = non_max_suppression(b, boxes, scores, limit, iou_threshold, score_threshold)
        return [kept, b.Gather(scores, kept)]

    def soft(b: Builder) -> list[Value]:
        return suppress_softly(b, boxes, scores, limit, score_threshold, sigma)

    results = branch(b, b.Greater(sigma, 0), soft, hard)
    return with_count(b, results, limit if pad_to_max_output_size else None)


@handler("CombinedNonMaxSuppression")
def combined_non_max_suppression(
    b: Builder,
    boxes: Value,
    scores: Value,
    class_limit: Value,
    total_limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> list[Value]:
    """`boxes` is [batch, anchors, 1 or classes, 4], and `scores` [batch, anchors, classes]."""
    batch, anchors, classes = (dim(b, scores, axis) for axis in range(3))
    size = int64(b, total_limit)
    if pad_per_class:
        size = b.Min(size, b.Mul(int64(b, class_limit), classes))

    by_class = b.Transpose(scores, perm=[0, 2, 1])
    if dim(b, boxes, 2).scalar == 1:
        problems = b.Squeeze(boxes, [2]), by_class
    else:  # Each class has its own boxes, so treat it as an image with one class.
        own = b.Expand(b.Transpose(boxes, perm=[0, 2, 1, 3]), vector(b, 1, classes, 1, 1))
        count = b.Mul(batch, classes)
        problems = reshape(b, own, count, anchors, 4), reshape(b, by_class, count, 1, anchors)
    kept = _suppress(b, *problems, class_limit, iou_threshold, score_threshold)
    image, label, anchor = (b.Gather(kept, column, axis=1) for column in range(3))
    places = b.Add(b.Mul(b.Add(b.Mul(image, dim(b, problems[1], 1)), label), anchors), anchor)

    flat = flatten(b, by_class)
    survivors = b.ScatterElements(
        full(b, b.Shape(flat), GONE, _FLOAT), places, b.Gather(flat, places)
    )
    survivors = reshape(b, survivors, batch, b.Mul(classes, anchors))
    least = score_threshold.scalar
    if (least is None or least < _BLANK) and not _are_probabilities(scores):
        slots = b.Mul(classes, b.Min(int64(b, class_limit), anchors))
        best, place, is_valid = _ranked_among_blanks(b, survivors, size, slots)
        is_box = b.And(is_valid, b.Less(place, dim(b, survivors, 1)))
    else:
        best, place = b.multi("TopK", 2, pad_axis(b, survivors, 1, 0, size, GONE), vector(b, size))
        is_box = is_valid = b.Greater(best, GONE)

    label = b.Div(place, b.Max(anchors, 1))
    anchor = b.Sub(place, b.Mul(label, anchors))
    shown = cast(b, label, _FLOAT)
    return [
        _chosen_boxes(b, boxes, anchor, label, is_box, clip_boxes),
        b.Where(is_valid, best, 0),
        b.Where(is_valid, shown if is_box is is_valid else b.Where(is_box, shown, _BLANK), 0),
        b.ReduceSum(cast(b, is_valid, _INDEX), [1], keepdims=0),
    ]


def _are_probabilities(scores: Value) -> bool:
    while scores.producer and scores.op in ops_with(Trait.MOVES_DATA):
        scores = scores.producer.inputs[0]
    return scores.op in ("Sigmoid", "Softmax")


def _ranked_among_blanks(b: Builder, survivors: Value, size: Value, slots: Value) -> list[Value]:
    """The best scores of each image, their places, and which of them count.

    TensorFlow fills the `slots` that no box takes with blanks, and sorts those in with the boxes.
    """
    counts = b.ReduceSum(int64(b, b.Greater(survivors, GONE)), [1], keepdims=1)
    order = iota(b, size)
    blanks = b.Where(b.Less(order, b.Sub(slots, counts)), b.const(_BLANK, _FLOAT), GONE)
    ranked = b.multi("TopK", 2, b.Concat(survivors, blanks, axis=1), vector(b, size))
    return [*ranked, b.Less(order, counts)]


def _chosen_boxes(
    b: Builder, boxes: Value, anchor: Value, label: Value, is_valid: Value, clip: bool
) -> Value:
    batch, anchors, variants = (dim(b, boxes, axis) for axis in range(3))
    row = b.Add(b.Unsqueeze(b.Mul(iota(b, batch), anchors), [1]), anchor)
    if variants.scalar != 1:
        row = b.Add(b.Mul(row, variants), b.Mod(label, variants))
    after_zeros = pad_axis(b, b.Flatten(boxes, axis=3), 0, 1, 0)
    chosen = b.Gather(after_zeros, b.Mul(b.Add(row, 1), int64(b, is_valid)))
    return b.Clip(chosen, 0, 1) if clip else chosen


def _suppress(b: Builder, boxes: Value, scores: Value, limit: Value, *thresholds: Value) -> Value:
    """ONNX's operator, which gives a row of (image, class, box) for each box that it keeps."""
    bounds = [flatten(b, cast(b, threshold, _FLOAT)) for threshold in thresholds]
    boxes, scores = cast(b, boxes, _FLOAT), cast(b, scores, _FLOAT)
    return b.NonMaxSuppression(boxes, scores, vector(b, limit), *bounds)


def with_count(b: Builder, results: list[Value], padded_size: Value | None) -> list[Value]:
    """Pad `results` with zeros to `padded_size`, and append the number of valid entries."""
    count = dim(b, results[0], 0)
    if padded_size:
        missing = b.Sub(int64(b, padded_size), count)
        results = [b.Concat(x, full(b, missing, 0, x.dtype), axis=0) for x in results]
    return [*results, cast(b, count, _INDEX)]
