"""MediaPipe's attention ops, which crop features around landmarks and map landmarks back.

A matrix is [batch, 4, 4]. Its first two rows map (x, y, 0, 1) in the crop to x and y in the image.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.elementwise.transcendental import atan2
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    cast,
    dim,
    iota,
    rank_of,
    reshape,
    slice_axis,
    stack,
    unstack,
    vector,
)

_LIMITS = "version 2"
_LARGEST_CROP = 2**24


@handler("tflite.Custom:Landmarks2TransformMatrix", limits=_LIMITS)
def landmarks_to_matrix(b: Builder, landmarks: Value, *, node: Node) -> Value:
    """The crop is the box around some landmarks, turned to follow the line between two others."""
    _check(node, landmarks, rank=3)
    options = node.attrs
    size = np.array([options["output_width"], options["output_height"]], np.float32)
    ends: Sequence[int] = options["left_rotation_idx"], options["right_rotation_idx"]
    if min(*ends, *options["subset_idxs"]) < 0 or not options["subset_idxs"] or size.min() < 1:
        raise Unsupported("has a negative index, no landmarks or an empty crop")
    points = slice_axis(b, reshape(b, landmarks, dim(b, landmarks, 0), -1, 3), 2, 0, 2)
    left, right = (b.Gather(points, index, axis=1) for index in ends)
    across, down = unstack(b, b.Sub(right, left), 2, 1)
    angle = b.Sub(atan2(b, down, across), options["target_rotation_radians"])
    cos, sin = b.Cos(angle), b.Sin(angle)
    rotation = reshape(b, stack(b, [cos, b.Neg(sin), sin, cos], 1), -1, 2, 2)
    upright = b.MatMul(b.Gather(points, options["subset_idxs"], axis=1), rotation)
    low, high = b.ReduceMin(upright, [1]), b.ReduceMax(upright, [1])
    extent = b.Mul(b.Sub(high, low), [options["scale_x"], options["scale_y"]])
    corner = b.Mul(b.Sub(b.Add(low, high), extent), 0.5)
    linear = b.Mul(rotation, b.Div(extent, b.const(size)))
    shift = b.MatMul(rotation, b.Transpose(corner, perm=[0, 2, 1]))
    rows = b.Concat(b.Pad(linear, [0, 0, 0, 0, 0, 1]), shift, axis=2)
    return b.Add(b.Pad(rows, [0, 0, 0, 0, 2, 0]), b.const(np.diag([0, 0, 1, 1]), DType.FLOAT32))


@handler("tflite.Custom:TransformLandmarks", limits=_LIMITS)
def transform_landmarks(b: Builder, landmarks: Value, matrix: Value, *, node: Node) -> Value:
    """`landmarks` is [batch, count, 2 or 3]. A third coordinate stays as it is."""
    _check(node, landmarks, rank=3)
    moved = _mapped(b, slice_axis(b, landmarks, 2, 0, 2), matrix)
    return b.Concat(moved, slice_axis(b, landmarks, 2, 2), axis=2)


@handler("tflite.Custom:TransformTensorBilinear", limits=_LIMITS)
def transform_tensor(b: Builder, x: Value, matrix: Value, *, node: Node) -> Value:
    """Samples `x` where the crop's pixel centers fall. Beyond its own outer centers it is zero."""
    _check(node, x, rank=4)
    size = node.attrs["output_height"], node.attrs["output_width"]
    if min(size) < 1 or size[0] * size[1] > _LARGEST_CROP:
        raise Unsupported(f"needs a crop of 1 to {_LARGEST_CROP} pixels")
    batch, height, width, channels = (dim(b, x, axis) for axis in range(4))
    centers = np.indices(size, np.float32)[::-1].reshape(2, -1).T + np.float32(0.5)
    points = b.Sub(_mapped(b, b.const(centers[None]), matrix), 0.5)
    last = cast(b, b.Sub(vector(b, width, height), 1), x.dtype)
    is_within = b.And(b.GreaterOrEqual(points, 0), b.LessOrEqual(points, last))
    points = b.Where(is_within, points, 0)
    low = b.Floor(points)
    (left, top), (right, bottom) = (
        unstack(b, cast(b, corner, DType.INT64), 2, 2)
        for corner in (low, b.Min(b.Add(low, 1), last))
    )
    across, down = (slice_axis(b, b.Sub(points, low), 2, axis, axis + 1) for axis in (0, 1))
    pixels = reshape(b, x, -1, channels)
    first_row = b.Unsqueeze(b.Mul(iota(b, batch), height), [1])

    def along(row: Value) -> Value:
        start = b.Mul(b.Add(first_row, row), width)
        near, far = (b.Gather(pixels, b.Add(start, column)) for column in (left, right))
        return _between(b, near, far, across)

    is_inside = b.And(slice_axis(b, is_within, 2, 0, 1), slice_axis(b, is_within, 2, 1))
    crop = b.Where(is_inside, _between(b, along(top), along(bottom), down), 0)
    return reshape(b, crop, batch, size, channels)


def _between(b: Builder, near: Value, far: Value, fraction: Value) -> Value:
    return b.Add(near, b.Mul(b.Sub(far, near), fraction))


def _mapped(b: Builder, points: Value, matrix: Value) -> Value:
    """`points` is [batch, count, 2]."""
    columns = b.Transpose(slice_axis(b, reshape(b, matrix, -1, 4, 4), 1, 0, 2), perm=[0, 2, 1])
    return b.Add(b.MatMul(points, slice_axis(b, columns, 1, 0, 2)), slice_axis(b, columns, 1, 3))


def _check(node: Node, x: Value, *, rank: int) -> None:
    if (version := node.attrs["version"]) != 2:
        raise Unsupported(f"is of version {version}, and only version 2 converts")
    if rank_of(x) != rank or x.dtype is not DType.FLOAT32:
        raise Unsupported(f"needs a float32 input of rank {rank}")
