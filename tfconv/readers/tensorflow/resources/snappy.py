"""Snappy, with which TensorFlow 1.0 compressed a bundle's index."""

from __future__ import annotations

from tfconv.errors import ReadError
from tfconv.readers.storage import DAMAGED
from tfconv.readers.tensorflow.graphs.wire import read_varint

_LITERAL, _NEAR_COPY = 0, 1


def decompress(data: bytes) -> bytes:
    size, position = read_varint(data, 0)
    result = bytearray()

    def take(count: int) -> bytes:
        nonlocal position
        position += count
        return data[position - count : position]

    while position < len(data):
        high, kind = divmod(take(1)[0], 4)
        if kind == _LITERAL:
            result += take(1 + (high if high < 60 else int.from_bytes(take(high - 59), "little")))
            continue
        if kind == _NEAR_COPY:
            length, distance = 4 + high % 8, high // 8 * 256 + int.from_bytes(take(1), "little")
        else:
            length, distance = 1 + high, int.from_bytes(take(2 * kind - 2), "little")
        if not 0 < distance <= len(result):
            raise ReadError(DAMAGED)
        for _ in range(length):  # A copy may run into its own bytes.
            result.append(result[-distance])
    if len(result) != size:
        raise ReadError(DAMAGED)
    return bytes(result)
