"""The formats that are archives. They are two, since their models run in different runtimes."""

from __future__ import annotations

import re
from pathlib import Path

from tfconv.readers.model import Format, Match, Runner, lazy_reader
from tfconv.readers.tensorflow.formats import SAVED_MODEL_FILES

_ZIP = rb"\0{0,3}PK\x03\x04"  # MediaPipe pads the start, so that its models are aligned.
_READ = lazy_reader("tfconv.readers.archives.entry")


def _match_archive(file: Path) -> Match:
    return Match(file, re.sub(r"\.tar$", "", file.stem))


def _match_bundle(file: Path) -> Match | None:
    from tfconv.readers.unpacking import zip_names

    names = [path.name for path in zip_names(file)]
    has_lite = any(name.endswith((".tflite", ".task")) for name in names) or file.suffix == ".task"
    return _match_archive(file) if has_lite and set(names).isdisjoint(SAVED_MODEL_FILES) else None


BUNDLE = Format(
    "bundle", _READ, Runner.LITERT, magic=_ZIP, suffixes=(".task",), match_file=_match_bundle
)
ARCHIVE = Format(
    "archive",
    _READ,
    Runner.SAVED_MODEL,
    magic=_ZIP + rb"|\x1f\x8b",
    suffixes=(".zip", ".tgz"),
    match_file=_match_archive,
)
