"""Non-maximum suppression, and the custom operator that ends an SSD model."""

from __future__ import annotations

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.images.detection import non_max_suppression, with_count
from tfconv.handlers.images.greedy_selection import suppress_softly
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import branch
from tfconv.ir.idioms import cast, dim, dims, pad_axis, reshape, slice_axis, split, vector

_JUST_UNDER_ONE = 1 - 2.0**-24


@handler("tflite.NON_MAX_SUPPRESSION_V4")
def suppression(
    b: Builder, boxes: Value, scores: Value, limit: Value, overlap: Value, least: Value
) -> list[Value]:
    return with_count(b, [_survivors(b, boxes, scores, limit, overlap, least)], limit)


@handler("tflite.NON_MAX_SUPPRESSION_V5")
def soft_suppression(
    b: Builder,
    boxes: Value,
    scores: Value,
    limit: Value,
    overlap: Value,
    least: Value,
    sigma: Value,
) -> list[Value]:
    """Unlike TensorFlow, it applies `overlap` even where `sigma` is positive."""

    def hard(b: Builder) -> list[Value]:
        kept = _survivors(b, boxes, scores, limit, overlap, least)
        return [kept, b.Gather(scores, kept)]

    def soft(b: Builder) -> list[Value]:
        return suppress_softly(b, boxes, scores, limit, least, sigma, overlap)

    return with_count(b, branch(b, b.Greater(sigma, 0), soft, hard), limit)


def _survivors(
    b: Builder, boxes: Value, scores: Value, limit: Value, overlap: Value, least: Value
) -> Value:
    """An overlap that equals the threshold suppresses a box here, and not in TensorFlow."""
    return non_max_suppression(b, boxes, scores, limit, b.Mul(overlap, _JUST_UNDER_ONE), least)


@handler("tflite.TFLite_Detection_PostProcess", limits="one image, as in LiteRT")
def detection_post_process(
    b: Builder,
    encodings: Value,
    scores: Value,
    anchors: Value,
    *,
    num_classes: int,
    max_detections: int,
    max_classes_per_detection: int,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
    node: Node,
) -> list[Value]:
    """Boxes, classes and scores, best first and padded with zeros, and their count."""
    if min(num_classes, max_detections, max_classes_per_detection) < 1:
        raise Unsupported("needs its numbers of classes and detections to be positive")
    boxes = _decoded(b, b.Squeeze(encodings, [0]), anchors, node)
    scores = slice_axis(b, b.Squeeze(scores, [0]), 1, -num_classes)  # Without the background.
    if use_regular_nms:
        found = _best_of_each_class(b, boxes, scores, detections_per_class, max_detections, node)
    else:
        width = min(max_classes_per_detection, num_classes)
        found = _best_boxes(b, boxes, scores, width, max_detections, node)
    kept, classes, best = found
    count, width = dims(b, kept, 0, 1), 1 if use_regular_nms else max_classes_per_detection
    corners = b.Expand(b.Unsqueeze(b.Gather(boxes, kept), [1]), vector(b, 1, dim(b, best, 1), 1))

    def padded(rows: Value, *trailing: int) -> Value:
        size = max_detections * max_classes_per_detection
        rows = reshape(b, pad_axis(b, rows, 1, 0, b.Sub(width, dim(b, rows, 1))), -1, trailing)
        rows = pad_axis(b, rows, 0, 0, b.Sub(size, dim(b, rows, 0)))
        return reshape(b, rows, 1, size, trailing)

    classes, count = cast(b, classes, DType.FLOAT32), cast(b, count, DType.FLOAT32)
    return [padded(corners, 4), padded(classes), padded(best), count]


def _decoded(b: Builder, encodings: Value, anchors: Value, node: Node) -> Value:
    """Decode box corners from offsets and log-scales relative to center-size anchors."""
    scales = [node.attrs[f"{name}_scale"] for name in "yxhw"]
    shifts, scalings = split(b, b.Div(slice_axis(b, encodings, 1, 0, 4), scales), 2, 1)
    centers, sizes = split(b, anchors, 2, 1)
    centers = b.Add(b.Mul(shifts, sizes), centers)
    halves = b.Mul(b.Exp(scalings), b.Mul(sizes, 0.5))
    return b.Concat(b.Sub(centers, halves), b.Add(centers, halves), axis=1)


def _best_boxes(
    b: Builder, boxes: Value, scores: Value, width: int, limit: int, node: Node
) -> list[Value]:
    """One suppression, by each box's best score. Gives boxes, and `width` classes for each."""
    _, kept = _suppressed(b, boxes, reshape(b, b.ReduceMax(scores, [1]), 1, -1), limit, node)
    best, classes = b.multi("TopK", 2, b.Gather(scores, kept), [width], axis=1)
    return [kept, classes, best]


def _best_of_each_class(
    b: Builder, boxes: Value, scores: Value, per_class: int, limit: int, node: Node
) -> list[Value]:
    """A suppression for each class, then the best of all that are left."""
    classes, kept = _suppressed(b, boxes, b.Transpose(scores, perm=[1, 0]), per_class, node)
    own = b.Gather(reshape(b, scores, -1), b.Add(b.Mul(kept, dim(b, scores, 1)), classes))
    best, order = b.multi("TopK", 2, own, b.Min(b.Shape(own), limit), axis=0)
    columns = [b.Unsqueeze(each, [1]) for each in (b.Gather(classes, order), best)]
    return [b.Gather(kept, order), *columns]


def _suppressed(b: Builder, boxes: Value, scores: Value, limit: int, node: Node) -> list[Value]:
    """The class and the box of each survivor. `scores` is [classes, boxes]."""
    # A score that equals the threshold passes here, and fails in ONNX.
    least = np.nextafter(np.float32(node.attrs["nms_score_threshold"]), np.float32("-inf"))
    overlap = node.attrs["nms_iou_threshold"]
    if not 0 < overlap <= 1:
        raise Unsupported(f"has the overlap threshold {overlap}, which is no fraction")
    batched = [b.Unsqueeze(each, [0]) for each in (boxes, scores)]
    kept = b.NonMaxSuppression(*batched, [limit], [overlap], [least])
    return [b.Gather(kept, column, axis=1) for column in (1, 2)]
