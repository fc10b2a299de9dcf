"""Loads the weights of a `.keras` or `.weights.h5` file from any release of Keras 2.

A group's name is the path by which the saving release first reached the layer. The releases walk
a model in different ways, and each loads only its own files. This repeats the walk of the release
that wrote the file, so no weight is placed by its shape or its position.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from tfconv.readers.keras import hdf5
from tfconv.readers.keras.architectures import entries
from tfconv.readers.keras.keras_files import Form, KerasFile

_OLD_ROOT = "_layer_checkpoint_dependencies"
"""Before 2.15, a model's layers were reached through this dict, which lists some of them twice."""


def load(keras: Any, model: Any, file: KerasFile) -> None:
    groups, assets = _groups(file.weights), file.weights.with_name("assets")
    unread = {path for path in groups if path.parent.name in ("layers", _OLD_ROOT) and groups[path]}
    for path, layer in _Walk(keras, file).below(model, PurePosixPath()):
        layer.load_own_variables(groups.get(path, {}))
        unread.discard(path)
        if file.form is Form.ARCHIVE and hasattr(layer, "load_assets") and assets.is_dir():
            layer.load_assets(str(assets / path) if (assets / path).exists() else None)
    if unread:
        raise ValueError(f"no layer takes the weights {str(min(unread))!r}")


def _groups(file: Path) -> dict[PurePosixPath, dict[str, Any]]:
    """The variables of each saved object, by its path."""
    groups = {}

    def keep(name: str, item: Any) -> None:
        path = PurePosixPath(name.replace("\\", "/"))  # As Keras joined them on Windows.
        if path.name == "vars" and "optimizer" not in path.parts:
            groups[path.parent] = {key: np.asarray(item[key]) for key in item}

    with hdf5.opened(file) as opened:
        opened.visititems(keep)
    return groups


class _Walk:
    def __init__(self, keras: Any, file: KerasFile) -> None:
        self._keras, self._file = keras, file
        self._is_reversed = file.version >= (2, 15)
        self._numbers_repeats = file.version < (2, 14)
        skipped = import_module(f"{keras.__name__}.src.saving.saving_lib").ATTR_SKIPLIST
        self._skipped = skipped | {_OLD_ROOT} if self._is_reversed else skipped - {_OLD_ROOT}
        self._seen: set[int] = set()
        # A layer that two inner models share was saved once, and Keras 2 builds it twice.
        marked = [entry for entry in entries(file.config) if "shared_object_id" in entry]
        self._shared = {entry["config"].get("name") for entry in marked if "inbound_nodes" in entry}
        self._originals: dict[str, PurePosixPath] = {}

    def below(self, layer: Any, path: PurePosixPath) -> Iterator[tuple[PurePosixPath, Any]]:
        """The layer and those in it that were not reached before, each with its group's path."""
        if id(layer) in self._seen:
            return
        self._seen.add(id(layer))
        if layer.name in self._shared and self._originals.setdefault(layer.name, path) != path:
            yield from _Walk(self._keras, self._file).below(layer, self._originals[layer.name])
            return
        yield path, layer
        for name in sorted(dir(layer), reverse=self._is_reversed):
            child = None if name.startswith("__") or name in self._skipped else _peek(layer, name)
            if self._is_layer(child):
                yield from self.below(child, path / name)
            elif isinstance(child, list | tuple | set | dict):
                yield from self._among(child, path / name)

    def _among(self, container: Any, path: PurePosixPath) -> Iterator[tuple[PurePosixPath, Any]]:
        """The layers in a list or a dict, with their paths: `dense`, `dense_1` and so on."""
        snake_case = import_module(f"{self._keras.__name__}.src.utils.generic_utils").to_snake_case
        counts: Counter[str] = Counter()
        for layer in list(container.values() if isinstance(container, dict) else container):
            if self._is_layer(layer):
                kind = snake_case(type(layer).__name__)
                name = f"{kind}_{counts[kind]}" if counts[kind] else kind
                is_repeat = id(layer) in self._seen or layer.name in self._originals
                counts[kind] += self._numbers_repeats or not is_repeat
                yield from self.below(layer, path / name)

    def _is_layer(self, thing: Any) -> bool:
        """Whether it is a layer and no metric, whose totals play no part in inference."""
        layer, metric = self._keras.layers.Layer, self._keras.metrics.Metric
        return isinstance(thing, layer) and not isinstance(thing, metric)


def _peek(layer: Any, name: str) -> Any:
    try:
        return getattr(layer, name)
    except Exception:  # noqa: BLE001 - Keras saved nothing under a property that raises.
        return None
