"""Access to a source's bytes, which stay on disk until they are needed."""

from __future__ import annotations

import mmap
import os
import stat
import threading
import weakref
from collections import Counter
from io import BufferedReader
from pathlib import Path
from typing import Protocol

import google_crc32c
import numpy as np

from tfconv.errors import ReadError

DAMAGED = "the file is damaged or cut short; copy or export it again"

_PAGE = 2**16
_READS_BEFORE_CACHING = 8  # Each slice of a weight reads all of it, and there may be thousands.
_open_streams: weakref.WeakSet[BufferedReader] = weakref.WeakSet()


class Storage(Protocol):
    size: int

    def read(self, offset: int, size: int) -> memoryview:
        """These bytes as they were when the source was opened, or a `ReadError`."""

    def scan(self, offset: int, size: int) -> memoryview:
        """A quicker `read`, for parsing just after opening, that does not look for changes."""


class Memory:
    def __init__(self, data: bytes) -> None:
        self._data = memoryview(data)
        self.size = len(data)

    def read(self, offset: int, size: int) -> memoryview:
        if not 0 <= offset <= offset + size <= self.size:
            raise ReadError(DAMAGED)
        return self._data[offset : offset + size]

    scan = read


class File:
    """An open file. It is never mapped, since a mapped file that shrinks kills the process.

    A range that is read again must have its first checksum, so the weights that are saved are
    those that were verified. Before a range is first read, the file's status must be unchanged.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise ReadError(f"{path} is not a regular file")
            self._stream = path.open("rb")
        except OSError as error:
            raise ReadError(f"cannot read {path}: {error.strerror}") from error
        weakref.finalize(self, self._stream.close)
        _open_streams.add(self._stream)
        self._status = os.fstat(self._stream.fileno())
        self._checksums: dict[tuple[int, int], int] = {}
        self._reads: Counter[tuple[int, int]] = Counter()
        self._cached: dict[tuple[int, int], memoryview] = {}
        self._lock = threading.Lock()
        self.size = self._status.st_size
        if self.size < 1024 and self._stream.read().startswith(b"version https://git-lfs"):
            raise ReadError(f"{path} is a Git LFS pointer; run `git lfs pull`")

    def read(self, offset: int, size: int) -> memoryview:
        span = offset, size
        if span in self._cached:
            return self._cached[span]
        data = self.scan(offset, size)
        checksum = google_crc32c.value(np.frombuffer(data, np.uint8))
        with self._lock:
            if span not in self._checksums and not self._was_modified():
                self._checksums[span] = checksum
            if self._checksums.get(span) != checksum:
                raise self._changed()
            self._reads[span] += 1
            if self._reads[span] == _READS_BEFORE_CACHING:
                self._cached[span] = data
        return data

    def scan(self, offset: int, size: int) -> memoryview:
        if not 0 <= offset <= offset + size <= self.size:
            raise ReadError(f"{self.path} ends too soon: {DAMAGED}")
        data = np.empty(size, np.uint8).data  # numpy asks for huge pages, which fill faster.
        try:
            with self._lock:
                self._stream.seek(offset)
                count = self._stream.readinto(data)
        except OSError as error:
            raise ReadError(f"cannot read {self.path}: {error.strerror}") from error
        if count < size:
            raise self._changed()
        return data.toreadonly()

    def _was_modified(self) -> bool:
        old, new = self._status, os.fstat(self._stream.fileno())
        # A writer can restore the mtime but not the ctime. Unlinking moves the ctime too.
        is_touched = new.st_ctime_ns != old.st_ctime_ns and new.st_nlink == old.st_nlink
        return is_touched or (new.st_size, new.st_mtime_ns) != (old.st_size, old.st_mtime_ns)

    def _changed(self) -> ReadError:
        return ReadError(f"{self.path} has changed since it was read; convert it again")


class SparseCopy:
    """A buffer as long as a file, for random access. Only fetched pages take memory."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._fetched: set[int] = set()
        self.data = memoryview(mmap.mmap(-1, storage.size + 1))[: storage.size]

    def fetch(self, offset: int, size: int) -> None:
        """Fill this range, as far as it lies within the file."""
        for start in range(offset - offset % _PAGE, min(offset + size, len(self.data)), _PAGE):
            if start not in self._fetched:
                self._fetched.add(start)
                page = self._storage.scan(start, min(_PAGE, len(self.data) - start))
                self.data[start : start + len(page)] = page


def read_file(path: Path, most: int | None = None) -> bytes:
    file = File(path)
    return bytes(file.scan(0, file.size if most is None else min(most, file.size)))


def close_files_in(folder: Path) -> None:
    """Windows cannot remove a file that is open."""
    for stream in list(_open_streams):
        if Path(stream.name).is_relative_to(folder):
            stream.close()
