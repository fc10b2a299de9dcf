"""MediaPipe's custom operators in NumPy, to verify models that LiteRT cannot run alone.

They share no code with the handlers, and reach each result in another way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfconv.ir import Array
from tfconv.readers.tflite import mediapipe, op_kinds

Attrs = Mapping[str, Any]


def _transposed_convolution(attrs: Attrs, x: Array, filters: Array, bias: Array) -> list[Array]:
    strides, kernel = (attrs["stride_h"], attrs["stride_w"]), filters.shape[1:3]
    whole = [(n - 1) * s + k for n, s, k in zip(x.shape[1:3], strides, kernel, strict=True)]
    y = np.zeros((len(x), whole[0] + strides[0], whole[1] + strides[1], len(filters)))
    for row, column in np.ndindex(*kernel):
        reached = y[:, row :: strides[0], column :: strides[1]][:, : x.shape[1], : x.shape[2]]
        reached += x @ filters[:, row, column].T
    kept = []
    for axis, (count, stride) in enumerate(zip(x.shape[1:3], strides, strict=True)):
        size = whole[axis] if attrs["padding"] == "VALID" else count * stride
        if attrs["padding"] == "SAME" and len(attrs["declared_size"]) == 2:
            declared = attrs["declared_size"][axis]
            size = declared if size - stride < declared <= size else size
        start = max(whole[axis] - size, 0) // 2
        kept.append(slice(start, start + size))
    return [y[:, kept[0], kept[1]] + bias]


def _pooling(attrs: Attrs, x: Array) -> list[Array]:
    kernel = attrs["filter_height"], attrs["filter_width"]
    strides, pads = (attrs["stride_h"], attrs["stride_w"]), []
    for size, reach, stride in zip(x.shape[1:3], kernel, strides, strict=True):
        total = max(reach - (size - 1) % stride - 1, 0) * (attrs["padding"] == "SAME")
        pads.append((total // 2, total - total // 2))
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=np.finfo(x.dtype).min)
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel, (1, 2))
    windows = windows[:, :: strides[0], :: strides[1]]
    flat = windows.reshape(*windows.shape[:4], -1)
    bounds = op_kinds.FUSED_RANGES.get(attrs["fused_activation_function"], (-math.inf, math.inf))
    return [np.clip(flat.max(-1), *bounds), flat.argmax(-1) + 0.1]


def _unpooling(attrs: Attrs, x: Array, indices: Array) -> list[Array]:
    height, width = attrs["filter_height"], attrs["filter_width"]
    y = np.zeros((len(x), x.shape[1] * height, x.shape[2] * width, x.shape[3]))
    for place, (row, column) in enumerate(np.ndindex(height, width)):
        y[:, row::height, column::width] = np.where(np.trunc(indices) == place, x, 0)
    return [y]


def _landmarks_to_matrix(attrs: Attrs, landmarks: Array) -> list[Array]:
    """Points are complex numbers here, so a rotation is a product."""
    matrices = np.tile(np.eye(4), (len(landmarks), 1, 1))
    for matrix, each in zip(matrices, landmarks.reshape(len(landmarks), -1, 3), strict=True):
        points = each[:, :2] @ np.array([1, 1j])
        line = points[attrs["right_rotation_idx"]] - points[attrs["left_rotation_idx"]]
        turn = np.exp(1j * (np.angle(line) - attrs["target_rotation_radians"]))
        box = points[attrs["subset_idxs"]] / turn
        center = turn * complex(box.real.min() + box.real.max(), box.imag.min() + box.imag.max())
        across = turn * np.ptp(box.real) * attrs["scale_x"]
        down = turn * np.ptp(box.imag) * attrs["scale_y"] * 1j
        steps = across / attrs["output_width"], down / attrs["output_height"]
        columns = np.array([*steps, 0, (center - across - down) / 2])
        matrix[:2] = columns.real, columns.imag
    return [matrices]


def _transform_landmarks(attrs: Attrs, landmarks: Array, matrices: Array) -> list[Array]:
    moved = landmarks.copy()
    for each, matrix in zip(moved, matrices.reshape(-1, 4, 4), strict=True):
        each[:, :2] = each[:, :2] @ matrix[:2, :2].T + matrix[:2, 3]
    return [moved]


def _transform_tensor(attrs: Attrs, images: Array, matrices: Array) -> list[Array]:
    size = attrs["output_height"], attrs["output_width"]
    _, height, width, channels = images.shape
    crops = np.zeros((len(images), *size, channels))
    padded = np.pad(images, [(0, 0), (0, 1), (0, 1), (0, 0)])
    for crop, image, matrix in zip(crops, padded, matrices.reshape(-1, 4, 4), strict=True):
        for row, column in np.ndindex(*size):
            x, y = matrix[:2] @ [column + 0.5, row + 0.5, 0, 1] - 0.5
            if 0 <= x <= width - 1 and 0 <= y <= height - 1:
                patch = image[int(y) : int(y) + 2, int(x) : int(x) + 2]
                crop[row, column] = [1 - y % 1, y % 1] @ ([1 - x % 1, x % 1] @ patch)
    return [crops]


KERNELS: dict[str, Callable[..., list[Array]]] = {
    mediapipe.TRANSPOSED_CONVOLUTION: _transposed_convolution,
    mediapipe.POOLING: _pooling,
    mediapipe.UNPOOLING: _unpooling,
    mediapipe.LANDMARKS_TO_MATRIX: _landmarks_to_matrix,
    mediapipe.TRANSFORM_LANDMARKS: _transform_landmarks,
    mediapipe.TRANSFORM_TENSOR: _transform_tensor,
}
