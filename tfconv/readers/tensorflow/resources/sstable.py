"""The sorted table in which a tensor bundle keeps its index. The format is LevelDB's."""

from __future__ import annotations

from collections.abc import Iterator

import google_crc32c

from tfconv.errors import ReadError
from tfconv.readers.storage import DAMAGED
from tfconv.readers.tensorflow.graphs.wire import read_varint
from tfconv.readers.tensorflow.resources import snappy

_MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER_SIZE = 48
_LONGEST_KEY = 2**14


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_SIZE or not data.endswith(_MAGIC):
        raise ReadError(DAMAGED)
    *_, position = _handle(data, len(data) - _FOOTER_SIZE)
    index_offset, index_size, _ = _handle(data, position)
    table: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _entries(_block(data, index_offset, index_size)):
        offset, size, _ = _handle(handle, 0)
        if offset < end:
            raise ReadError(DAMAGED)
        table.update(_entries(_block(data, offset, size)))
        end = offset + size
    return table


def masked(crc: int) -> int:
    """A CRC-32C as these files store it."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _handle(data: bytes, position: int) -> tuple[int, int, int]:
    offset, position = read_varint(data, position)
    size, position = read_varint(data, position)
    return offset, size, position


def _block(data: bytes, offset: int, size: int) -> bytes:
    """A block is followed by whether it is compressed, and the CRC of both."""
    block, crc = data[offset : offset + size + 1], data[offset + size + 1 : offset + size + 5]
    if len(crc) != 4 or masked(google_crc32c.value(block)) != int.from_bytes(crc, "little"):
        raise ReadError(DAMAGED)
    return snappy.decompress(block[:-1]) if block[-1] else block[:-1]


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key shares a prefix with the one before. The block ends in offsets that we skip."""
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    position, key = 0, b""
    while position < end:
        shared, position = read_varint(block, position)
        fresh, position = read_varint(block, position)
        size, position = read_varint(block, position)
        value = position + fresh
        if shared > len(key) or shared + fresh > _LONGEST_KEY or value + size > end:
            raise ReadError(DAMAGED)
        key = key[:shared] + block[position:value]
        position = value + size
        yield key, block[value:position]
