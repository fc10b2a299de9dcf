"""Reads a source into one graph. Only Keras files and live functions need TensorFlow."""

from __future__ import annotations

from tfconv.config import Options
from tfconv.errors import UsageError
from tfconv.readers.formats import ARCHIVES
from tfconv.readers.locating import locate
from tfconv.readers.model import Location, Original, Runner, SourceModel

__all__ = ["Location", "Original", "Runner", "SourceModel", "locate", "read"]


def read(location: Location, options: Options) -> SourceModel:
    if options.member is not None and location.format not in ARCHIVES:
        source = location.path or "the source"
        raise UsageError(f"{source} is not an archive of models; leave out --member")
    model = location.format.read(location, options)
    model.notes[:0] = location.notes
    return model
