"""Keras models, in memory or as `.keras` and `.h5` files. These need TensorFlow."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tfconv.config import Options
from tfconv.errors import ReadError, UsageError
from tfconv.readers.keras import keras_files, tracing
from tfconv.readers.model import Location, SourceModel
from tfconv.readers.scratch import Scratch, link
from tfconv.text import valid_utf8

_FOR_KERAS_2 = "this is a Keras 2 file, so install tf_keras: pip install 'tfconv[keras2]'"
_FOR_CUSTOM_LAYERS = "if it has custom layers, load it in Python and pass it to convert_graph()"


def read(location: Location, options: Options) -> SourceModel:
    keras_model = _load(location.path, options) if location.path else location.live
    function = _flattened(keras_model, options.input_signature)
    return tracing.read_function(function, location.name, options)


def _load(path: Path, options: Options) -> Any:
    is_keras_2 = keras_files.inspect(path, options) == 2
    package = "tf_keras" if is_keras_2 and find_spec("tf_keras") else "keras"
    remedy = _FOR_KERAS_2 if is_keras_2 and package == "keras" else _FOR_CUSTOM_LAYERS
    with Scratch() as folder, tracing.as_read_error(f"Keras cannot load {path}", remedy):
        if valid_utf8(str(path)) != str(path):  # TensorFlow's file functions would refuse it.
            path = link(path, folder / valid_utf8(path.name))
        safe_mode = not options.allow_unsafe_keras
        keras = import_module(package)
        return keras.models.load_model(str(path), compile=False, safe_mode=safe_mode)


def _flattened(model: Any, input_signature: Any) -> tracing.FlatFunction:
    """The model in inference mode, with its inputs and outputs under Keras's names."""
    import tensorflow as tf

    if _is_keras_3(model) and (backend := import_module("keras").backend.backend()) != "tensorflow":
        raise ReadError(f"Keras is using {backend}; set KERAS_BACKEND=tensorflow")
    structure = _input_structure(model, input_signature)
    leaves = tf.nest.flatten(structure)

    def call(*tensors: Any) -> dict[str, Any]:
        results = model(tf.nest.pack_sequence_as(structure, list(tensors)), training=False)
        return tracing.named_results(results, _output_names(model))

    if isinstance(structure, dict) and len(structure) == len(leaves):
        names = [
            _own_name(leaf) or key for key, leaf in zip(sorted(structure), leaves, strict=True)
        ]
    else:
        known = [tensor.name for tensor in getattr(model, "inputs", None) or ()]
        known = known if len(known) == len(leaves) else ["input"] * len(leaves)
        names = [leaf.name or name or "input" for leaf, name in zip(leaves, known, strict=True)]
    return tracing.FlatFunction(call, tracing.named_specs(leaves, names))


def _input_structure(model: Any, input_signature: Any) -> Any:
    """What the model's call takes, with something that has a shape and a dtype for each tensor."""
    if input_signature is None:
        input_signature = getattr(model, "input", None)
    if input_signature is None:
        input_signature = getattr(model, "inputs", None)
    if input_signature is None and getattr(model, "built", False) and hasattr(model, "save_spec"):
        input_signature = (model.save_spec() or [None])[0]  # Keras 2 remembers the first call.
    if input_signature is None:
        raise UsageError(
            f"the Keras model {model.name!r} does not declare its inputs; "
            "convert it from Python, with an input_signature"
        )
    is_single = isinstance(input_signature, list | tuple) and len(input_signature) == 1
    return input_signature[0] if is_single else input_signature


def _output_names(model: Any) -> list[str]:
    if names := getattr(model, "output_names", None):
        return names
    return [model.layers[-1].name] if type(model).__name__ == "Sequential" else []


def _is_keras_3(model: Any) -> bool:
    return any(kind.__module__.startswith("keras.") for kind in type(model).__mro__)


def _own_name(leaf: Any) -> str | None:
    """The name that the caller gave a spec."""
    return leaf.name if type(leaf).__name__ == "TensorSpec" else None
