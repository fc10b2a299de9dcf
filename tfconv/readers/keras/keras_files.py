"""Checks a Keras file before Keras loads it, and refuses one that is incomplete or unsafe."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.readers.keras.tracing import as_read_error

_RUN_CODE = frozenset({"Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper"})
_KERAS_MODULES = frozenset({"keras", "tf_keras", "builtins"})

# Keras 2 stores a TensorFlow call as a layer. Those in these namespaces only compute.
_PURE_CALL = re.compile(
    r"(compat\.v1\.)?((__operators__|bitwise|image|linalg|math|nn|ragged|random|signal|sparse"
    r"|strings)\.\w+|(?!load_|print|py_func|numpy_func|\w*file)\w+)"
)


def inspect(path: Path, options: Options) -> int:
    """Returns the major version of the Keras that wrote the file."""
    with as_read_error(f"cannot read {path}", "copy or export it again"):
        version, config = (_archive if zipfile.is_zipfile(path) else _hdf5)(path)
        check_config(path, config, options)
    return 3 if version.startswith("3") else 2


def check_config(path: Path, config: Any, options: Options) -> None:
    """Refuse a configuration that would run code or read another file."""
    for entry in _dicts(config):
        if not options.allow_unsafe_keras and (code := _code_in(entry)):
            raise ReadError(
                f"{path} holds {code}, and loading that can run any code; "
                "if you trust the file, pass --allow-unsafe-keras"
            )
        if isinstance(entry.get("vocabulary"), str) and not options.allow_outside_files:
            raise ReadError(
                f"{path} refers to the vocabulary file {entry['vocabulary']!r}; "
                "if you trust it, pass --allow-outside-files"
            )


def _archive(path: Path) -> tuple[str, Any]:
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".h5"):
                with h5py.File(io.BytesIO(archive.read(name))) as weights:
                    _check_self_contained(path, weights)
        metadata = json.loads(archive.read("metadata.json"))
        return metadata["keras_version"], json.loads(archive.read("config.json"))


def _hdf5(path: Path) -> tuple[str, Any]:
    with h5py.File(path, "r", locking=False) as file:
        if "model_config" not in file.attrs:
            raise ReadError(
                f"{path} holds weights but no model; build the model, call load_weights, "
                "and save it whole with model.save"
            )
        _check_self_contained(path, file)
        version = file.attrs.get("keras_version", "2")
        version = version.decode() if isinstance(version, bytes) else version
        return version, json.loads(file.attrs["model_config"])


def _check_self_contained(path: Path, file: Any) -> None:
    def leads_outside(name: str, link: Any) -> str | None:
        item = file[name] if isinstance(link, h5py.HardLink) else None
        is_elsewhere = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        return name if is_elsewhere or isinstance(link, h5py.ExternalLink) else None

    if name := file.visititems_links(leads_outside):
        raise ReadError(f"{path} keeps {name!r} in another file; save the model as one file")


def _code_in(entry: dict[str, Any]) -> str:
    kind, module, config = (entry.get(key) for key in ("class_name", "module", "config"))
    if isinstance(kind, str) and kind in _RUN_CODE:
        return f"a {kind.strip('_')} layer"
    if kind and isinstance(module, str) and module.partition(".")[0] not in _KERAS_MODULES:
        return f"a {kind!r} from the Python module {module!r}"
    if kind == "TFOpLambda" and config and not _PURE_CALL.fullmatch(config["function"]):
        return f"a call of {'tf.' + config['function']!r}"
    return ""


def _dicts(config: Any) -> Iterator[dict[str, Any]]:
    pending = [config]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item
