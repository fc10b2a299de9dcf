"""The TensorFlow.js format: a JSON file, and the shards of weights that it names."""

from __future__ import annotations

import os
import re
from pathlib import Path

from tfconv.errors import ReadError
from tfconv.readers.model import Format, Match, Runner, lazy_reader
from tfconv.readers.storage import read_file

MODEL_FILE = "model.json"

_OWN_WORDS = re.compile(rb'"(modelTopology|weightsManifest|graph-model|layers-model)"')
_SHARD = re.compile(r"group\d+-shard\d+of\d+(\.bin)?|.*\.bin")


def is_model_file(file: Path) -> bool:
    """It does not parse the file, so one that is cut short is still recognized."""
    return file.is_file() and bool(_OWN_WORDS.search(read_file(file)))


def _find_file(path: Path) -> Match | None:
    if path.is_dir():
        return Match(path / MODEL_FILE) if is_model_file(path / MODEL_FILE) else None
    for file in (path.with_suffix(".json"), path.with_name(MODEL_FILE)):
        is_beside = _SHARD.fullmatch(path.name) and is_model_file(file)
        if is_beside and os.fsencode(f'{path.name}"') in read_file(file):
            raise ReadError(f"{path} holds only weights of a TensorFlow.js model; pass {file}")
    return None


def _match_file(file: Path) -> Match | None:
    if not is_model_file(file):
        return None
    from tfconv.readers.tfjs.description import Description

    name = Path(os.path.abspath(file)).parent.name if file.name == MODEL_FILE else file.stem
    shards = [file.parent / shard for group in Description(file).groups for shard in group.shards]
    return Match(file, name, other_files=tuple(shards))


TFJS = Format(
    "tfjs",
    lazy_reader("tfconv.readers.tfjs.entry"),
    Runner.SAVED_MODEL,
    magic=rb"(\xef\xbb\xbf)?\s*\{",
    suffixes=(".json",),
    find_file=_find_file,
    match_file=_match_file,
)
