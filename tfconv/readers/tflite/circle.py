"""Rewrites a Circle file as an equivalent TFLite file, so that LiteRT can verify it."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from tfconv.readers.storage import read_file
from tfconv.readers.tflite.container import SCHEMA_VERSION, ModelFile


def as_tflite(path: Path) -> bytes | None:
    """The file as LiteRT reads it. None for a Circle file with an operator of Circle's own."""
    file, data = ModelFile(path), read_file(path)
    if not file.is_circle:
        return data
    if min(file.codes, default=0) < 0:
        return None

    from ai_edge_litert.schema_py_generated import BufferT, ModelT
    from flatbuffers import Builder

    model, builder = ModelT.InitFromPackedBuf(data), Builder(len(data))
    model.version = SCHEMA_VERSION
    spans = map(file.buffer, range(len(model.buffers or ())))
    # LiteRT takes a tensor whose buffer holds an empty vector for a constant of the wrong size.
    model.buffers = [
        BufferT(np.frombuffer(data, np.uint8, size, start) if size else None)
        for start, size in spans
    ]
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
