"""The options of MediaPipe's custom operators: C structs for the layers, else flexbuffers."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from flatbuffers import flexbuffers

from tfconv.readers.tflite.container import ModelFile
from tfconv.readers.tflite.custom import decoding
from tfconv.readers.tflite.flatbuffer import Table
from tfconv.readers.tflite.tensors import TensorInfo

TRANSPOSED_CONVOLUTION = "Custom:Convolution2DTransposeBias"
POOLING = "Custom:MaxPoolingWithArgmax2D"
UNPOOLING = "Custom:MaxUnpooling2D"
LANDMARKS_TO_MATRIX = "Custom:Landmarks2TransformMatrix"
TRANSFORM_LANDMARKS = "Custom:TransformLandmarks"
TRANSFORM_TENSOR = "Custom:TransformTensorBilinear"

_STRIDES = ("padding", "stride_w", "stride_h")
_WINDOW = (*_STRIDES, "filter_width", "filter_height")
_STRUCTS = {
    TRANSPOSED_CONVOLUTION: _STRIDES,
    POOLING: (*_WINDOW, "fused_activation_function"),
    UNPOOLING: _WINDOW,
}
_ENUMS = {
    "padding": ("UNKNOWN", "SAME", "VALID"),
    "fused_activation_function": ("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"),
}
_SIZE = ("output_height", "output_width")
_MAPS = {
    LANDMARKS_TO_MATRIX: (
        *_SIZE,
        *("left_rotation_idx", "right_rotation_idx", "subset_idxs"),
        *("scale_x", "scale_y", "target_rotation_radians"),
    ),
    TRANSFORM_LANDMARKS: (),
    TRANSFORM_TENSOR: _SIZE,
}

OPERATORS = frozenset({*_STRUCTS, *_MAPS})
_TRANSFORM_VERSION = 2
"""The transforms' first version computes otherwise, and MediaPipe runs it only on a GPU."""


def mediapipe_options(
    file: ModelFile, operator: Table, tensors: Sequence[TensorInfo], name: str
) -> dict[str, Any]:
    op, data = file.operator_name(operator), file.custom_options(operator)
    version = file.versions[operator["opcode_index"]]
    with decoding(name):
        if op in _MAPS:
            keys = _MAPS[op] if version == _TRANSFORM_VERSION else ()
            return {"version": version} | {key: _entry(data, key) for key in keys}
        numbers = struct.unpack_from(f"<{len(_STRUCTS[op])}I", data)
        options: dict[str, Any] = {
            key: _ENUMS[key][number] if key in _ENUMS else number
            for key, number in zip(_STRUCTS[op], numbers, strict=True)
        }
        if op == TRANSPOSED_CONVOLUTION:
            options["declared_size"] = list(tensors[operator["outputs"][0]].shape[1:3])
        return options


def _entry(data: bytes, key: str) -> Any:
    entries = flexbuffers.GetRoot(data).AsMap
    if key == "target_rotation_radians" and key not in entries.Keys.Value:
        return 0.0
    if key == "subset_idxs":
        return [int(index) for index in entries[key].Value]
    return entries[key].AsInt if key in _SIZE or key.endswith("_idx") else entries[key].AsFloat
