"""Save a model as one file, as two, or as an archive."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from tfconv.errors import WriteError
from tfconv.ir import Array
from tfconv.text import valid_utf8
from tfconv.writer.arrays import write_arrays
from tfconv.writer.atomic import replacing
from tfconv.writer.model import OnnxModel


def save(
    model: OnnxModel,
    path: Path,
    *,
    external_data: bool = False,
    arrays: Mapping[Path, Mapping[str, Array]] | None = None,
) -> list[Path]:
    """Write the model, and its weights beside it if asked or if it is too large for one file.

    `arrays` are `.npz` files that belong to the model. All files appear together, or none does.
    """
    writers: dict[Path, Callable[[Path], None]]
    if external_data and path.suffix == ".zip":
        writers = {path: partial(_write_zip, model)}
    elif external_data or model.needs_external_data:
        data = data_path(path)
        skeleton = model.with_external_data(data.name).SerializeToString()
        writers = {path: partial(_write, [skeleton]), data: partial(_write, model.data_chunks())}
    else:
        writers = {path: partial(_write, model.chunks())}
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


def _write(chunks: Iterable[Any], path: Path) -> None:
    with path.open("wb") as stream:
        for chunk in chunks:
            _preallocate(stream, len(chunk))
            stream.write(chunk)


def _preallocate(stream: BinaryIO, size: int) -> None:
    """For speed: ext4 delays a rename until blocks that it has yet to allocate are on the disk."""
    if size and hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(stream.fileno(), stream.tell(), size)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
                raise


def _write_zip(model: OnnxModel, path: Path) -> None:
    """The archive that scripts written for tf2onnx's --large_model unpack."""
    import zipfile

    files = {
        "__MODEL_PROTO.onnx": iter([model.with_external_data("weights.data").SerializeToString()]),
        "weights.data": model.data_chunks(),
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, chunks in files.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as stream:
                stream.writelines(chunks)
