"""Loads a file of graphs, and leaves its weights on disk."""

from __future__ import annotations

import re
from typing import NamedTuple

from tfconv.errors import ReadError
from tfconv.readers.storage import DAMAGED, Memory, Storage
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.protos import Message

_SMALLEST_SCANNED_FILE = 2**23
_SMALLEST_WEIGHT = 2**14
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5

# By field number, the way from each message down to the content of its tensors.
_TOWARD_CONTENT = {
    "SavedModel": {2: "MetaGraphDef"},
    "MetaGraphDef": {2: "GraphDef"},
    "GraphDef": {1: "NodeDef", 2: "FunctionDefLibrary"},
    "FunctionDefLibrary": {1: "FunctionDef"},
    "FunctionDef": {3: "NodeDef"},
    "NodeDef": {5: "AttrEntry"},
    "AttrEntry": {2: "AttrValue"},
    "AttrValue": {8: "TensorProto"},
    "TensorProto": {4: "content"},
}


class Loaded(NamedTuple):
    message: Message
    storage: Storage
    """What the `file_range` of its tensors refers to."""


def is_text(head: bytes) -> bool:
    return not re.search(rb"[\x00-\x08\x0e-\x19]", head)


def load(kind: str, storage: Storage) -> Loaded:
    """Parse a binary or text message."""
    if is_text(bytes(storage.scan(0, min(storage.size, 4096)))):
        storage = Memory(protos.binary_from_text(kind, bytes(storage.scan(0, storage.size))))
    if storage.size < _SMALLEST_SCANNED_FILE:
        data = bytes(storage.scan(0, storage.size))
    else:
        data = _without_weights(kind, storage, 0, storage.size)
    return Loaded(protos.parse(kind, data), storage)


def read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    number = shift = 0
    while position < len(data) and shift < 64:
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
        shift += 7
    raise ReadError(DAMAGED)


def _without_weights(kind: str, storage: Storage, start: int, end: int) -> bytes:
    """The message in that range, with a `file_range` in place of each large `tensor_content`."""
    parts: list[bytes | memoryview] = []
    position = start
    while position < end:
        number, body, after = _field_at(storage, position, end)
        inner = _TOWARD_CONTENT[kind].get(number)
        if inner and after - body >= _SMALLEST_WEIGHT:
            parts.append(storage.scan(start, position - start))
            if inner == "content":
                parts.append(_field(protos.FILE_RANGE_FIELD, varint(body) + varint(after - body)))
            else:
                parts.append(_field(number, _without_weights(inner, storage, body, after)))
            start = after
        position = after
    return b"".join([*parts, storage.scan(start, end - start)])


def _field_at(storage: Storage, position: int, end: int) -> tuple[int, int, int]:
    """A field's number, where its body starts, and where it ends."""
    head = storage.scan(position, min(20, end - position))
    tag, used = read_varint(head, 0)
    size = {_FIXED64: 8, _FIXED32: 4}.get(tag & 7, end)
    if tag & 7 in (_VARINT, _BYTES):
        number, used = read_varint(head, used)
        size = number if tag & 7 == _BYTES else 0
    if position + used + size > end:
        raise ReadError(f"cannot parse the graph: {DAMAGED}")
    return tag >> 3, position + used, position + used + size


def _field(number: int, body: bytes) -> bytes:
    return varint(number << 3 | _BYTES) + varint(len(body)) + body


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])
