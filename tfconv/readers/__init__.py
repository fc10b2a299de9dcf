"""Reads a source into one graph. Only Keras files and live functions need TensorFlow."""

from __future__ import annotations

from importlib import import_module

from tfconv.config.requests import ReadOptions
from tfconv.readers.locating import locate
from tfconv.readers.model import Location, Original, SourceModel

__all__ = ["Location", "Original", "SourceModel", "locate", "read"]

# Each of these has a `read`, and is imported only for its own format.
_MODULES = {
    "graphdef": "tensorflow.graphdef",
    "saved_model": "tensorflow.saved_model",
    "checkpoint": "tensorflow.checkpoint",
    "keras": "keras.keras_models",
    "function": "keras.functions",
    "tflite": "tflite",
    "circle": "tflite",
}


def read(location: Location, options: ReadOptions) -> SourceModel:
    model = import_module(f"{__name__}.{_MODULES[location.format]}").read(location, options)
    model.notes[:0] = location.notes
    return model
