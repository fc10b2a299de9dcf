"""Save a model as one file, as two, or as an archive."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, TypeAlias

from tfconv.errors import WriteError
from tfconv.ir import Array
from tfconv.text import valid_utf8
from tfconv.writer.arrays import write_arrays
from tfconv.writer.atomic import replacing
from tfconv.writer.model import OnnxModel
from tfconv.writer.weights import Chunks

Progress: TypeAlias = Callable[[int, int], object]
"""Takes the bytes written so far, and the size of the file that holds the weights."""


def save(
    model: OnnxModel,
    path: Path,
    *,
    external_data: bool = False,
    arrays: Mapping[Path, Mapping[str, Array]] | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Write the model, and its weights beside it if asked or if it is too large for one file.

    `arrays` are `.npz` files that belong to the model. All files appear together, or none does.
    """
    writers: dict[Path, Callable[[Path], None]]
    if external_data and path.suffix == ".zip":
        writers = {path: partial(_write_zip, model, progress)}
    elif external_data or model.needs_external_data:
        data = data_path(path)
        skeleton = Chunks(model.with_external_data(data.name).SerializeToString())
        writers = {
            path: partial(_write, skeleton, None),
            data: partial(_write, model.data_chunks(), progress),
        }
    else:
        writers = {path: partial(_write, model.chunks(), progress)}
    writers |= {file: partial(write_arrays, arrays=each) for file, each in (arrays or {}).items()}
    with replacing(*reversed(writers)) as drafts:  # The model is moved last.
        for draft, write in zip(drafts, reversed(writers.values()), strict=True):
            write(draft)
    return list(writers)


def data_path(path: Path) -> Path:
    """Where the weights of the model at `path` go."""
    if valid_utf8(path.name) != path.name:
        raise WriteError(
            f"cannot write {path}.data: ONNX needs the name of a weights file to be UTF-8; "
            "choose another --output"
        )
    return path.with_name(f"{path.name}.data")


def _write(chunks: Chunks, progress: Progress | None, path: Path) -> None:
    with path.open("wb") as stream:
        _preallocate(stream, chunks.size)
        _copy(chunks, stream, progress)


def _copy(chunks: Chunks, stream: IO[bytes], progress: Progress | None) -> None:
    written = 0
    with closing(iter(chunks)) as pieces:  # After an error, this stops the threads.
        for piece in pieces:
            written += stream.write(piece)
            del piece  # Free it before the next weight is loaded.
            if progress:
                progress(written, chunks.size)


def _preallocate(stream: IO[bytes], size: int) -> None:
    """For speed: ext4 delays a rename until blocks that it has yet to allocate are on the disk."""
    if size and hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(stream.fileno(), 0, size)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
                raise


def _write_zip(model: OnnxModel, progress: Progress | None, path: Path) -> None:
    """The archive that scripts written for tf2onnx's --large_model unpack."""
    import zipfile

    skeleton = Chunks(model.with_external_data("weights.data").SerializeToString())
    files = ("__MODEL_PROTO.onnx", skeleton, None), ("weights.data", model.data_chunks(), progress)
    with zipfile.ZipFile(path, "w") as archive:
        for name, chunks, report in files:
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as stream:
                _copy(chunks, stream, report)
