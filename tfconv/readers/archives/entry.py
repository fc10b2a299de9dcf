"""Unpacks an archive into a temporary folder, chooses a model in it, and reads that."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.readers.model import Format, Location, Runner, SourceModel
from tfconv.readers.names import not_found, quoted
from tfconv.readers.scratch import Scratch
from tfconv.readers.storage import read_file
from tfconv.readers.tensorflow.formats import SAVED_MODEL, SAVED_MODEL_FILES
from tfconv.readers.tfjs.formats import TFJS, is_model_file
from tfconv.readers.tflite.formats import TFLITE
from tfconv.readers.unpacking import Unpacker

_Found = tuple[Format, Path]


def read(location: Location, options: Options) -> SourceModel:
    assert location.path
    archive, scratch = location.path, Scratch()
    unpacker, folder = Unpacker(archive), scratch.path / "unpacked"
    try:
        unpacker.unpack(archive, folder)
        is_bundle = location.format.runner is Runner.LITERT
        found = _lite_models(folder, unpacker) if is_bundle else _tensorflow_models(folder)
        models = {path.relative_to(folder).as_posix(): (format, path) for format, path in found}
        member = _choose(archive, list(models), options.member, folder)
        format, path = models[member]
        model = format.read(Location(format, path, location.name), options)
    except ReadError as error:
        scratch.close()
        raise ReadError(str(error).replace(str(folder), str(archive))) from error
    model.keep_alive.append(scratch)
    if member != ".":
        model.notes.insert(0, f"Read {member!r} from the archive.")
    return model


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _tensorflow_models(folder: Path) -> Iterator[_Found]:
    for file in _files(folder):
        if file.name in SAVED_MODEL_FILES:
            yield SAVED_MODEL, file.parent
        elif file.suffix == ".json" and is_model_file(file):
            yield TFJS, file


def _lite_models(folder: Path, unpacker: Unpacker) -> Iterator[_Found]:
    """A bundle may hold bundles, as the gesture recognizer's does. Each becomes a folder."""
    for file in _files(folder):
        if file.suffix == ".task" and not file.name.startswith("._"):  # Those are macOS's notes.
            unpacker.unpack(file.replace(folder.parent / "inner"), file)
    for file in _files(folder):
        if re.match(TFLITE.magic, read_file(file, 8)):
            yield TFLITE, file


def _choose(archive: Path, models: list[str], asked: str | None, folder: Path) -> str:
    if not models:
        names = [file.relative_to(folder).as_posix() for file in _files(folder)]
        raise ReadError(
            f"the archive {archive} holds {quoted(names) if names else 'no files'}, and no "
            "model that is read from an archive; unpack it and pass the model inside"
        )
    if asked is not None and asked in models:
        return asked
    fitting = [
        model
        for model in models
        if asked in (None, PurePosixPath(model).name, PurePosixPath(model).stem)
    ]
    if not fitting:
        raise not_found("model", str(asked), models)
    if len(fitting) > 1:
        raise ReadError(f"{archive} holds the models {quoted(fitting)}; pick one with --member")
    return fitting[0]
