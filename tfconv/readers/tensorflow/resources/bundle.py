"""Tensor bundles, which hold saved variables: an index, and shards of raw bytes."""

from __future__ import annotations

import math
import os
import re

import google_crc32c
import numpy as np

from tfconv.errors import ReadError
from tfconv.ir import Array, DType, Tensor
from tfconv.ir.tensor import LARGE
from tfconv.readers.folder import Folder
from tfconv.readers.storage import DAMAGED, File, read_file
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.tensors import Sizes, dtype_from, full_shape, split_strings
from tfconv.readers.tensorflow.resources.sstable import masked, read_table

Region = list[range]
"""The indices that a slice covers along each axis."""

_CHECKED_AT_ONCE = 2**19  # Small enough to stay in the processor's cache.
_STRING, _VARIANT = 7, 21
_LENGTHS_CRC_SIZE = 4


class Bundle:
    """Opening a bundle checks all of it, so that damage is reported before any other work."""

    def __init__(self, folder: Folder, prefix: str) -> None:
        index = folder.file(f"{prefix}.index")
        data = read_file(index)
        try:
            table = read_table(data)
            header = protos.parse("BundleHeaderProto", table.pop(b"", b""))
            self._entries = {k: protos.parse("BundleEntryProto", v) for k, v in table.items()}
        except ReadError as error:
            raise ReadError(f"cannot read {index}: {error}") from error
        if header.endianness:
            raise ReadError(f"{index} is big-endian; save it again on a little-endian machine")
        self._shards = [
            _open_shard(folder, f"{prefix}.data-{shard:05}-of-{header.num_shards:05}")
            for shard in range(header.num_shards)
        ]
        stored = {key: entry for key, entry in self._entries.items() if not entry.slices}
        if sum(entry.size for entry in stored.values()) > sum(f.size for f in self._shards):
            shards = folder.path / f"{prefix}.data-*"
            raise ReadError(f"{shards} holds less than its index lists: {DAMAGED}")
        for key, entry in stored.items():
            self._check(key, entry)

    def tensor(self, key: bytes, spec: str = "") -> Tensor:
        """A saved tensor or, given a `spec` such as `10 4 0,5:-`, one partition of it."""
        entry = self._entries.get(key)
        if entry is None:
            raise ReadError(f"the saved variables lack {_shown(key)}; they are another graph's")
        if not spec and not entry.slices:
            return self._whole(key, entry)
        dtype, shape = dtype_from(entry.dtype), full_shape(entry.shape)
        wanted = _parse_region(spec, shape)
        parts = [self._slice(key, stored, dtype, shape) for stored in entry.slices]
        return _assembled(key, wanted, parts or [(_parse_region("", shape), self.tensor(key))])

    def _slice(
        self, key: bytes, stored: Message, dtype: DType, shape: Sizes
    ) -> tuple[Region, Tensor]:
        extents = [(e.start, e.length if e.HasField("length") else -1) for e in stored.extent]
        entry = self._entries.get(_slice_key(key, extents))
        if entry is not None and len(extents) == len(shape):
            tensor = self._whole(key, entry)
            region = [
                range(size) if length < 0 else range(start, start + length)
                for (start, length), size in zip(extents, shape, strict=True)
            ]
            if (tensor.dtype, tensor.shape) == (dtype, tuple(r.stop - r.start for r in region)):
                return region, tensor
        raise ReadError(f"a slice of {_shown(key)} is missing: {DAMAGED}")

    def _whole(self, key: bytes, entry: Message) -> Tensor:
        dtype, shape = dtype_from(entry.dtype), full_shape(entry.shape)
        shard, offset, size = self._shard(entry), entry.offset, entry.size
        if dtype is DType.STRING:
            return Tensor.of(self._strings(entry).reshape(shape))
        if dtype.is_handle or size != math.prod(shape) * dtype.numpy.itemsize:
            raise ReadError(f"{_shown(key)} is not a plain {dtype} tensor of shape {list(shape)}")

        def load() -> Array:
            return np.frombuffer(shard.read(offset, size), dtype.numpy).reshape(shape)

        if math.prod(shape) <= LARGE:
            return Tensor.of(load())
        return Tensor(dtype, shape, load, checksum=entry.crc32c)

    def _strings(self, entry: Message) -> Array:
        data = self._shard(entry).read(entry.offset, entry.size)
        return split_strings(data, math.prod(full_shape(entry.shape)), _LENGTHS_CRC_SIZE)

    def _shard(self, entry: Message) -> File:
        if not 0 <= entry.shard_id < len(self._shards):
            raise ReadError(f"the variables' index names a shard that it does not have: {DAMAGED}")
        return self._shards[entry.shard_id]

    def _check(self, key: bytes, entry: Message) -> None:
        if entry.dtype == _VARIANT:  # Such as an iterator's position. No conversion reads one.
            return
        shard, start, end, crc = self._shard(entry), entry.offset, entry.offset + entry.size, 0
        if entry.dtype == _STRING:  # The lengths count as 32-bit numbers, not as they are stored.
            lengths = [len(string) for string in self._strings(entry)]
            crc = google_crc32c.value(np.array(lengths, "<u4").tobytes())
            start = end - sum(lengths) - _LENGTHS_CRC_SIZE
        for offset in range(start, end, _CHECKED_AT_ONCE):
            chunk = shard.scan(offset, min(_CHECKED_AT_ONCE, end - offset))
            crc = google_crc32c.extend(crc, np.frombuffer(chunk, np.uint8))
        if masked(crc) != entry.crc32c:
            raise ReadError(f"{shard.path} fails its checksum at {_shown(key)}: {DAMAGED}")


def _open_shard(folder: Folder, name: str) -> File:
    path = folder.file(name)
    if not os.path.exists(path):
        raise ReadError(f"the variables' shard {path} is missing; copy the whole model")
    return File(path)


def _assembled(key: bytes, wanted: Region, parts: list[tuple[Region, Tensor]]) -> Tensor:
    overlaps = []
    for region, tensor in parts:
        if region == wanted:
            return tensor
        common = [
            range(max(a.start, b.start), min(a.stop, b.stop))
            for a, b in zip(region, wanted, strict=True)
        ]
        if all(common):
            overlaps.append((common, region, tensor))
    dtype, shape = parts[0][1].dtype, tuple(map(len, wanted))
    if sum(math.prod(map(len, common)) for common, _, _ in overlaps) != math.prod(shape):
        raise ReadError(f"the saved slices of {_shown(key)} do not cover it: {DAMAGED}")

    def load() -> Array:
        array = np.full(shape, dtype.blank, dtype.numpy)
        for common, region, tensor in overlaps:
            array[_within(common, wanted)] = tensor.load()[_within(common, region)]
        return array

    return Tensor(dtype, shape, load)


def _within(inner: Region, outer: Region) -> tuple[slice, ...]:
    return tuple(
        slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True)
    )


def _parse_region(spec: str, shape: Sizes) -> Region:
    if not spec:
        return [range(size) for size in shape]
    sizes, _, slices = spec.rpartition(" ")
    extents = [re.fullmatch(r"-|(\d{1,18}),(\d{1,18})", text) for text in slices.split(":")]
    if sizes.split() != list(map(str, shape)) or len(extents) != len(shape) or not all(extents):
        raise ReadError(f"the slice {spec!r} does not fit a saved tensor of shape {list(shape)}")
    return [
        range(int(found[1]), int(found[1]) + int(found[2])) if found and found[1] else range(size)
        for found, size in zip(extents, shape, strict=True)
    ]


def _slice_key(key: bytes, extents: list[tuple[int, int]]) -> bytes:
    """The name and extents in an encoding that sorts as they do."""
    name = b"".join({0: b"\0\xff", 255: b"\xff\0"}.get(byte, bytes([byte])) for byte in key)
    rank = bytes([1, len(extents) % 256]) if extents else b"\0"
    return b"\0" + name + b"\0\1" + rank + b"".join(_sortable(n) for pair in extents for n in pair)


def _sortable(number: int) -> bytes:
    size = max(number, ~number).bit_length() // 7 + 1
    marks = (2**size - 1) << 7 * size
    return (number % 256**size ^ marks).to_bytes(size, "big")


def _shown(key: bytes) -> str:
    return repr(key.decode(errors="replace"))
