"""Finds the model that a path or an object stands for, and its format."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from tfconv.errors import ReadError, UsageError
from tfconv.readers.formats import FORMATS
from tfconv.readers.model import Format, Location, Match
from tfconv.readers.names import quoted
from tfconv.readers.storage import read_file
from tfconv.readers.tensorflow.formats import GRAPHDEF, graph_file

_UNPACK = "unpack it and pass the model inside"
_NOT_MODELS = {
    rb"\Z": "is empty; copy or export it again",
    rb"BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": f"is a compressed archive; {_UNPACK}",
    rb"(?s).{257}ustar": f"is a tar archive; {_UNPACK}",
    rb"(?i)\s*<(!doctype|html|\?xml)": "is a web page; download the model itself",
    rb"\s*\{\s*\"[^\x00-\x08\x12]*\Z": "is JSON, not a model; pass a SavedModel or a Keras file",
    rb"\x08[\x03-\x1f]\x12.(?:[ -~]{3})": "looks like an ONNX model; pass the TensorFlow source",
    rb"\xff\xfe|\xfe\xff": "is UTF-16 text; save it as UTF-8",
}


def locate(source: Any) -> Location:
    """Find the model that `source` stands for. This is quick, and never imports TensorFlow."""
    if not isinstance(source, str | os.PathLike):
        return _location(*_match_object(source))
    path = Path(source)
    try:
        # The file's content decides its format: a saved_model.pb is sometimes a frozen graph.
        found = next(filter(None, (format.find_file(path) for format in FORMATS)), Match(path))
        format, match = _match_file(found.path or path)
    except OSError as error:
        raise ReadError(f"cannot read {error.filename or path}: {error.strerror}") from error
    notes = found.notes + match.notes
    return _location(format, match._replace(name=found.name or match.name, notes=notes))


def _location(format: Format, match: Match) -> Location:
    return Location(format, **match._replace(name=match.name or "model")._asdict())


def _match_object(source: Any) -> tuple[Format, Match]:
    for format in FORMATS:
        if match := format.match_object(source):
            return format, match
    if hasattr(source, "signatures"):
        raise UsageError("pass the SavedModel's folder, or one of the loaded model's .signatures")
    raise UsageError(
        f"cannot convert the type {type(source).__name__}; pass a path, a GraphDef, a tf.Graph, "
        "a Keras model, a tf.function, a concrete function or a jax.export result"
    )


def _match_file(path: Path) -> tuple[Format, Match]:
    """By its content, else by its suffix. A GraphDef has no magic number and any suffix."""
    if path.is_dir():
        suffixes = {suffix for format in FORMATS for suffix in format.suffixes}
        models = [c.name for c in sorted(path.iterdir()) if c.suffix in suffixes or graph_file(c)]
        remedy = (
            f"pass a model in it: {quoted(models)}" if models else "pass the model's own folder"
        )
        raise ReadError(
            f"{path} holds no saved_model.pb, checkpoint's .meta, model.json or Keras "
            f"config.json; {remedy}"
        )
    head = read_file(path, 4096)
    for format in FORMATS:
        if format.magic and re.match(format.magic, head) and (match := format.match_file(path)):
            return format, match
    for magic, complaint in _NOT_MODELS.items():
        if re.match(magic, head):
            raise ReadError(f"{path} {complaint}")
    format = next((format for format in FORMATS if path.suffix in format.suffixes), GRAPHDEF)
    if format.needs_magic or not (match := format.match_file(path)):
        raise ReadError(f"{path} does not start as a {path.suffix} file does; export it again")
    return format, match
