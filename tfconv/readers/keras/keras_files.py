"""Opens a Keras source in any of its forms, and checks it. None of this imports Keras."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.readers.folder import Folder
from tfconv.readers.keras import hdf5
from tfconv.readers.keras.architectures import (
    CONFIG_FILE,
    METADATA_FILE,
    WEIGHTS_FILE,
    Config,
    read_json,
)
from tfconv.readers.keras.failures import as_read_error
from tfconv.readers.keras.safety import check_config
from tfconv.readers.model import Location
from tfconv.readers.storage import read_file
from tfconv.readers.unpacking import Unpacker

TASK_FILE, TASK_WEIGHTS_FILE = "task.json", "task.weights.h5"

_SHARD_INDEX = "model.weights.json"
_PRESET_KEYS = frozenset({"keras_hub_version", "keras_nlp_version", "parameter_count"})


class Form(Enum):
    ARCHIVE = auto()
    """A `.keras` file, or the folder that it unzips to."""
    HDF5 = auto()
    """A whole model in an `.h5` file."""
    PAIR = auto()
    """An architecture JSON and a weights file."""
    PRESET = auto()
    """A keras-hub preset."""


@dataclass(frozen=True)
class KerasFile:
    form: Form
    path: Path
    version: tuple[int, ...]
    """Of the Keras that wrote it."""
    config: Config
    weights: Path
    """In an archive's case, in the folder that it was unpacked to."""


def open_file(location: Location, options: Options, scratch: Path) -> KerasFile:
    """Refuses a source that is incomplete or unsafe. An archive is unpacked into `scratch`."""
    path, unpacked = location.path, scratch / "unpacked"
    assert path
    with as_read_error(f"cannot read {path}", "copy or export it again"):
        if path.is_dir():
            file = _folder(path, path, options)
        elif location.other_files:
            file = _pair(path, location.other_files[0])
        elif read_file(path, 2) == b"PK":
            Unpacker(path).unpack(path, unpacked)
            try:
                file = _folder(path, unpacked, options)
            except ReadError as error:
                raise ReadError(str(error).replace(str(unpacked), str(path))) from error
        else:
            file = _whole_hdf5(path)
        if not isinstance(file.config, dict) or not {"class_name", "config"} <= set(file.config):
            raise ReadError(f"{path} does not describe a Keras model")
        file.config.pop("compile_config", None)  # Losses and metrics are never loaded.
        check_config(path, file.config, options, imports=True)
    return file


def _folder(path: Path, folder: Path, options: Options) -> KerasFile:
    own = Folder(folder / CONFIG_FILE, options.allow_outside_files)
    config, metadata = (read_json(own.file(name)) for name in (CONFIG_FILE, METADATA_FILE))
    is_preset = path.is_dir() and not _PRESET_KEYS.isdisjoint(metadata)
    names = [WEIGHTS_FILE]
    if is_preset and not (folder / WEIGHTS_FILE).exists() and (folder / _SHARD_INDEX).exists():
        names = _shards(read_json(own.file(_SHARD_INDEX)))
    if is_preset and (folder / TASK_WEIGHTS_FILE).exists():
        names.append(TASK_WEIGHTS_FILE)
    for name in names:
        if not own.file(name).exists():
            raise ReadError(f"{path} lacks its weights file {name!r}; copy the whole model")
        read_file(own.file(name), 0)  # This names a Git LFS pointer for what it is.
        hdf5.check_self_contained(own.file(name))
    for asset in (folder / "assets").rglob("*"):
        own.file(asset.relative_to(folder))
    if is_preset:
        has_task = (folder / TASK_FILE).exists()
        config |= {"task": read_json(own.file(TASK_FILE))} if has_task else {}
        return KerasFile(Form.PRESET, path, (3,), config, folder / WEIGHTS_FILE)
    version = _version(metadata["keras_version"])
    return KerasFile(Form.ARCHIVE, path, version, config, folder / WEIGHTS_FILE)


def _shards(index: Config) -> list[str]:
    places = index["weight_map"].values()
    return sorted({name for each in places for name in ([each] if isinstance(each, str) else each)})


def _pair(path: Path, weights: Path) -> KerasFile:
    config = read_json(path)
    read_file(weights, 0)
    if weights.suffix != ".index":
        hdf5.check_self_contained(weights)
    # Keras 3 leaves its version out.
    version = config.get("keras_version", "3" if "module" in config else "2")
    return KerasFile(Form.PAIR, path, _version(version), config, weights)


def _whole_hdf5(path: Path) -> KerasFile:
    hdf5.check_self_contained(path)
    with hdf5.opened(path) as file:
        version = _version(hdf5.text(file.attrs.get("keras_version", "2")))
        return KerasFile(Form.HDF5, path, version, json.loads(file.attrs["model_config"]), path)


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:2]))
