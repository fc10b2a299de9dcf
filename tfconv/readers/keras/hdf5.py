"""What an HDF5 file of Keras's says about itself. None of this imports Keras."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from tfconv.errors import ReadError
from tfconv.readers import limits
from tfconv.readers.keras.failures import as_read_error

_TOP_LAYER = re.compile(r"(?:layers|_layer_checkpoint_dependencies)[/\\](?!input_layer)(\w+)")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    with (
        as_read_error(f"cannot read {path}", "copy or export it again"),
        h5py.File(path, "r", locking=False) as file,
    ):
        yield file


def holds_model(path: Path) -> bool:
    with opened(path) as file:
        return "model_config" in file.attrs


def copy_with_config(path: Path, copy: Path, config: str) -> None:
    shutil.copyfile(path, copy)
    with h5py.File(copy, "a", locking=False) as file:
        file.attrs["model_config"] = config


def text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def layer_names(path: Path) -> list[str] | None:
    """The layers with weights, in order, or None if the file has the layout of `.keras`."""
    with opened(path) as file:
        root = file.get("model_weights", file)
        if not any(key.startswith("layer_names") for key in root.attrs):
            return None
        names = map(text, root.attrs.get("layer_names", ()))
        return [name for name in names if len(root[name])]


def check_self_contained(path: Path) -> None:
    """Refuse a file that takes data from other files, or declares far more than it holds."""
    limit = max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * path.stat().st_size)

    def complaint(name: str, link: Any) -> str | None:
        item = file[name] if isinstance(link, h5py.HardLink) else None
        is_dataset = isinstance(item, h5py.Dataset)
        if isinstance(link, h5py.ExternalLink) or (is_dataset and _is_elsewhere(item)):
            return f"keeps {name!r} in another file; save the model as one file"
        if item is not None and is_dataset and item.nbytes > limit:
            return f"declares {item.nbytes} bytes for {name!r}, far more than it holds"
        return None

    with opened(path) as file:
        found = file.visititems_links(complaint)
    if found:
        raise ReadError(f"{path} {found}")


def _is_elsewhere(dataset: Any) -> bool:
    return bool(dataset.external or dataset.is_virtual)


def layer_count(path: Path) -> int:
    """The model's own layers, less its inputs, in a file with the layout of `.keras`."""
    names: list[str] = []
    with opened(path) as file:
        file.visit(names.append)
    return len({found[1] for name in names if (found := _TOP_LAYER.match(name))})
