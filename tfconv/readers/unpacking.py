"""Unpacks a zip or tar.gz file: only plain files, only into one folder, and only so much."""

from __future__ import annotations

import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from tfconv.errors import ReadError
from tfconv.readers import limits
from tfconv.readers.storage import read_file

_BY_HAND = "if you trust it, unpack it yourself and pass the model inside"
_CHUNK = 2**20
# zipfile raises a RuntimeError for an encrypted member or an unknown method.
_FAILURES = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)


def zip_names(archive: Path) -> list[PureWindowsPath]:
    with _reporting(archive), zipfile.ZipFile(archive) as opened:
        return list(map(PureWindowsPath, opened.namelist()))


class Unpacker:
    """The limits hold for `archive` together with any archive inside it."""

    def __init__(self, archive: Path) -> None:
        self._archive = archive
        self._limit = max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * archive.stat().st_size)
        self._bytes = self._members = 0

    def unpack(self, file: Path, folder: Path) -> None:
        with _reporting(self._archive):
            (self._tar if read_file(file, 2) == b"\x1f\x8b" else self._zip)(file, folder)

    def _zip(self, file: Path, folder: Path) -> None:
        with zipfile.ZipFile(file) as opened:
            members = opened.infolist()
            for member in members:  # zipfile reads no more than a member declares.
                is_link = stat.S_ISLNK(member.external_attr >> 16)
                self._admit(member.filename, member.file_size, is_plain=not is_link)
            for member in members:
                if not member.filename.endswith(("/", "\\")):
                    with opened.open(member) as content:
                        _write(content, folder, member.filename)

    def _tar(self, file: Path, folder: Path) -> None:
        with gzip.open(file) as stream:
            metered: Any = _Metered(stream, self)
            with tarfile.open(fileobj=metered, mode="r|") as opened:
                for member in opened:
                    is_plain = member.isfile() or member.isdir()
                    self._admit(member.name, member.size, is_plain=is_plain)
                    if content := opened.extractfile(member):
                        _write(content, folder, member.name)
            while metered.read(_CHUNK):  # gzip checks its checksum only at the end.
                pass

    def _admit(self, name: str, size: int, *, is_plain: bool) -> None:
        path = PureWindowsPath(name)  # It takes both kinds of slash, and knows of drives.
        if path.anchor or any(part == ".." or PureWindowsPath(part).drive for part in path.parts):
            raise ReadError(f"{self._archive} holds {name!r}, which would lie outside its folder")
        if not is_plain:
            raise ReadError(f"{self._archive} holds the link or device {name!r}; {_BY_HAND}")
        self._bytes += max(size, 0)
        self._members += 1
        self.check_size(self._bytes)
        if self._members > limits.ARCHIVE_MEMBERS:
            raise ReadError(
                f"{self._archive} holds more than the limit of {limits.ARCHIVE_MEMBERS} files; "
                + _BY_HAND
            )

    def check_size(self, size: int) -> None:
        if size > self._limit:
            raise ReadError(
                f"{self._archive} expands beyond the limit of {self._limit // 2**20} MiB "
                f"for an archive of its size; {_BY_HAND}"
            )


class _Metered:
    """Counts what gzip expands, since a tar file's headers and padding can be of any length."""

    def __init__(self, stream: gzip.GzipFile, unpacker: Unpacker) -> None:
        self._stream, self._unpacker = stream, unpacker

    def read(self, size: int) -> bytes:
        self._unpacker.check_size(self._stream.tell())
        return self._stream.read(size)


def _write(content: IO[bytes], folder: Path, name: str) -> None:
    path = folder.joinpath(*PureWindowsPath(name).parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file, _CHUNK)


@contextmanager
def _reporting(archive: Path) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise ReadError(
            f"cannot unpack the archive {archive}: {error}; "
            "copy it again, or unpack it yourself and pass the model inside"
        ) from error
