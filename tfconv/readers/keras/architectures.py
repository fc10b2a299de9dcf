"""An architecture JSON, as `model.to_json()` writes it, and the weights file that goes with it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from tfconv.errors import ReadError
from tfconv.readers.names import quoted
from tfconv.readers.storage import DAMAGED, read_file

Config: TypeAlias = dict[str, Any]

CONFIG_FILE, METADATA_FILE, WEIGHTS_FILE = "config.json", "metadata.json", "model.weights.h5"
"""What a `.keras` archive holds."""

_WEIGHTS_SUFFIXES = (".h5", ".hdf5", ".index")
_FILLER_WORDS = frozenset({"model", "weights", "weight", "architecture", "arch", "config"})


def read_json(file: Path) -> Any:
    try:
        content = json.loads(read_file(file))
        # `json.dump(model.to_json(), file)` encodes it twice.
        return json.loads(content) if isinstance(content, str) else content
    except (ValueError, RecursionError) as error:
        raise ReadError(f"{file.name} is not valid JSON ({error}): {DAMAGED}") from error


def is_architecture(file: Path) -> bool:
    """Whether a JSON file starts as `model.to_json()` does, and is not TensorFlow.js's."""
    head = read_file(file, 4096).replace(b"\0", b"")  # Half of UTF-16's bytes.
    keys = set(re.findall(rb'"(\w+)\\?"\s*:', head))
    return keys >= {b"class_name", b"config"} and b"modelTopology" not in keys


def entries(config: Any) -> Iterator[Config]:
    """Every dict in a configuration, at any depth."""
    pending = [config]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item


def weights_for(architecture: Path) -> Path:
    weights = _beside(architecture, *_WEIGHTS_SUFFIXES)
    if not weights:
        raise ReadError(
            f"{architecture} is a Keras architecture without weights; "
            "put the .h5 file from model.save_weights beside it"
        )
    if partner := _partner(architecture, _architectures_beside(architecture), weights):
        return partner
    raise ReadError(
        f"cannot tell which weights are those of {architecture}, among "
        f"{quoted(each.name for each in weights)}; pass the weights file instead"
    )


def architecture_for(weights_file: Path) -> Path:
    architectures = _architectures_beside(weights_file)
    if not architectures:
        raise ReadError(
            f"{weights_file} holds weights but no model; put the JSON from model.to_json() "
            "beside it, or save the model whole with model.save"
        )
    # One architecture often serves several weights files, as from each epoch.
    if partner := _partner(weights_file, [], architectures):
        return partner
    raise ReadError(
        f"cannot tell which architecture is that of {weights_file}, among "
        f"{quoted(each.name for each in architectures)}; put the two in a folder of their own"
    )


def _architectures_beside(file: Path) -> list[Path]:
    return list(filter(is_architecture, _beside(file, ".json")))


def _beside(file: Path, *suffixes: str) -> list[Path]:
    """Hidden files are left out: macOS writes `._NAME` beside each file that it copies."""
    files = sorted(file.parent.glob("[!.]*"))
    return [each for each in files if each.suffix.lower() in suffixes and each.is_file()]


def _partner(file: Path, others: list[Path], candidates: list[Path]) -> Path | None:
    """The file that goes with `file`: its namesake, or the only candidate if that is unclaimed."""
    namesakes = [each for each in candidates if _subject(each) == _subject(file)]
    if len(namesakes or candidates) != 1:
        return None
    if namesakes:
        return namesakes[0]
    return None if _subject(candidates[0]) in map(_subject, others) else candidates[0]


def _subject(file: Path) -> list[str]:
    """The words of a file's name without fillers: `net` for `net_weights.h5`."""
    words = re.findall(r"[^\W_]+", file.stem.lower())
    return [word for word in words if word not in _FILLER_WORDS]
