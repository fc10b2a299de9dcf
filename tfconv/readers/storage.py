"""Bytes that stay on disk until they are needed."""

from __future__ import annotations

import mmap
import os
import stat
import weakref
from pathlib import Path
from typing import Protocol

from tfconv.errors import ReadError
from tfconv.readers.tensorflow.graphs.protos import DAMAGED

_SMALLEST_MAPPED = 2**16


class Storage(Protocol):
    size: int

    def read(self, offset: int, size: int) -> memoryview: ...


class Memory:
    def __init__(self, data: bytes) -> None:
        self._data = memoryview(data)
        self.size = len(data)

    def read(self, offset: int, size: int) -> memoryview:
        if not 0 <= offset <= offset + size <= self.size:
            raise ReadError(DAMAGED)
        return self._data[offset : offset + size]


class File:
    """An open file. Each range is mapped by itself, so it leaves memory with its last user."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise ReadError(f"{path} is not a regular file")
            self._file = path.open("rb")
        except OSError as error:
            raise ReadError(f"cannot read {path}: {error.strerror}") from error
        weakref.finalize(self, self._file.close)
        self.size = os.fstat(self._file.fileno()).st_size
        if self.size < 1024 and self._file.read().startswith(b"version https://git-lfs"):
            raise ReadError(f"{path} is a Git LFS pointer; run `git lfs pull`")

    def read(self, offset: int, size: int) -> memoryview:
        if not 0 <= offset <= offset + size <= self.size:
            raise ReadError(f"{self.path} ends too soon: {DAMAGED}")
        start = offset - offset % mmap.ALLOCATIONGRANULARITY
        try:
            if size < _SMALLEST_MAPPED:
                self._file.seek(offset)
                return memoryview(self._file.read(size))
            pages = mmap.mmap(
                self._file.fileno(), offset + size - start, access=mmap.ACCESS_READ, offset=start
            )
        except (OSError, ValueError) as error:
            raise ReadError(f"cannot read {self.path}: {error}") from error
        return memoryview(pages)[offset - start :]


def read_file(path: Path, most: int | None = None) -> bytes:
    file = File(path)
    return bytes(file.read(0, file.size if most is None else min(most, file.size)))
