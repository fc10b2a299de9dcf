"""The Keras and function formats, and how they are recognized without importing Keras."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tfconv.errors import ReadError
from tfconv.readers.model import Format, Match, Runner, lazy_reader
from tfconv.readers.storage import read_file


def _refuse_unzipped(path: Path) -> None:
    if (path / "config.json").exists() and (path / "model.weights.h5").exists():
        raise ReadError(f"{path} is an unzipped Keras model; load it and save it as a .keras file")


def _match_file(file: Path) -> Match | None:
    """Any HDF5 file, or a zip archive with a model's configuration."""
    if read_file(file, 2) != b"PK":
        return Match(file, file.stem)
    import zipfile

    try:
        with zipfile.ZipFile(file) as archive:
            return Match(file, file.stem) if "config.json" in archive.namelist() else None
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise ReadError(f"{file} is a damaged zip archive; copy or export it again") from error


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
    magic=rb"\x89HDF\r\n|PK\x03\x04",
    suffixes=(".keras", ".h5"),
    find_file=_refuse_unzipped,
    match_file=_match_file,
    match_object=_match_model,
)
FUNCTION = Format(
    "function",
    lazy_reader("tfconv.readers.keras.functions"),
    Runner.SAVED_MODEL,
    match_object=_match_function,
)
