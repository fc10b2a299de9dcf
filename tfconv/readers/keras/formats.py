"""The Keras and function formats, and how they are recognized without importing Keras."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import Any

from tfconv.errors import ReadError
from tfconv.readers.keras import architectures
from tfconv.readers.keras.architectures import CONFIG_FILE, METADATA_FILE, WEIGHTS_FILE
from tfconv.readers.model import Format, Match, Runner, lazy_reader
from tfconv.readers.storage import read_file
from tfconv.readers.tensorflow.formats import SAVED_MODEL_FILES

_PARTS_OF_A_FOLDER = re.compile(r"(config|metadata|task)\.json|(model|task).*\.weights\.(h5|json)")


def _find_folder(path: Path) -> Match | None:
    """An unzipped `.keras` file or a keras-hub preset, from the folder or one of its files."""
    is_part = path.name in (METADATA_FILE, WEIGHTS_FILE) and path.is_file()
    is_unzipped = is_part and path.with_name(METADATA_FILE).is_file()
    config = (path.parent if is_unzipped else path) / CONFIG_FILE
    return Match(config) if config.is_file() and architectures.is_architecture(config) else None


def _match_file(file: Path) -> Match | None:
    start = read_file(file, 4)
    if start == b"\x89HDF":
        return _match_hdf5(file)
    if start.startswith(b"PK"):
        return _match_archive(file)
    if not architectures.is_architecture(file):
        return None
    folder = file.parent
    name = Path(os.path.abspath(folder)).name.removesuffix(".keras")
    if file.name == CONFIG_FILE and (folder / METADATA_FILE).is_file():
        parts = [part for part in folder.iterdir() if _PARTS_OF_A_FOLDER.fullmatch(part.name)]
        return Match(folder, name, other_files=(*parts, *(folder / "assets").rglob("*")))
    weights = architectures.weights_for(file)
    return _pair(file, weights, name if file.name == CONFIG_FILE else file.stem)


def _match_hdf5(file: Path) -> Match:
    from tfconv.readers.keras import hdf5

    if hdf5.holds_model(file):
        return Match(file, file.stem)
    return _pair(architectures.architecture_for(file), file, file.stem.removesuffix(".weights"))


def _match_archive(file: Path) -> Match | None:
    import zipfile

    try:
        with zipfile.ZipFile(file) as archive:
            names = set(archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise ReadError(f"{file} is a damaged zip archive; copy or export it again") from error
    is_keras = CONFIG_FILE in names and names.isdisjoint(SAVED_MODEL_FILES)
    return Match(file, file.stem) if is_keras else None


def _pair(architecture: Path, weights: Path, name: str) -> Match:
    """The first of `other_files` is the weights file. A checkpoint's shards follow."""
    shards = weights.parent.glob(f"{glob.escape(weights.stem)}.data-*")
    note = f"Read the architecture {architecture.name!r} with the weights {weights.name!r}."
    return Match(architecture, name, notes=(note,), other_files=(weights, *shards))


def _match_model(source: Any) -> Match | None:
    return Match(name=source.name, live=source) if _inherits(source, "Layer") else None


def _match_function(source: Any) -> Match | None:
    is_function = _inherits(source, "ConcreteFunction") or hasattr(source, "get_concrete_function")
    return Match(live=source) if is_function else None


def _inherits(source: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(source).__mro__)


KERAS = Format(
    "keras",
    lazy_reader("tfconv.readers.keras.keras_models"),
    Runner.SAVED_MODEL,
    magic=rb'\x89HDF\r\n|PK\x03\x04|(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*[{"]',
    suffixes=(".keras", ".h5"),
    find_file=_find_folder,
    match_file=_match_file,
    match_object=_match_model,
)
FUNCTION = Format(
    "function",
    lazy_reader("tfconv.readers.keras.functions"),
    Runner.SAVED_MODEL,
    match_object=_match_function,
)
