"""The options of custom operators, which are flexbuffers."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flatbuffers import flexbuffers

from tfconv.errors import ReadError
from tfconv.readers.storage import DAMAGED, Memory
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.forms import Form, Forms

_DETECTION_OPTIONS = """max_detections max_classes_per_detection detections_per_class num_classes
    use_regular_nms nms_score_threshold nms_iou_threshold y_scale x_scale h_scale w_scale""".split()


def detection_options(data: bytes, name: str) -> dict[str, Any]:
    options = {}
    with decoding(name):
        entries = flexbuffers.GetRoot(data).AsMap
        for key in _DETECTION_OPTIONS:
            try:
                entry = entries[key]
            except KeyError:
                continue  # The handler knows which of them have defaults.
            options[key] = entry.AsFloat if key.endswith(("scale", "threshold")) else entry.AsInt
    return options


def flex_node(data: bytes, name: str) -> tuple[str, Form]:
    """A Flex op's options are its name and its NodeDef."""
    with decoding(name):
        serialized = bytes(flexbuffers.GetRoot(data).AsVector[1].AsStringBytes)
    node = protos.parse("NodeDef", serialized)
    return node.op, Forms(Memory(b""), ()).of(node)


@contextmanager
def decoding(name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError, struct.error) as error:
        raise ReadError(f"cannot read the options of node {name!r}: {DAMAGED}") from error
