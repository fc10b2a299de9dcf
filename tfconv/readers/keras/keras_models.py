"""Keras models, in memory or in files. These need TensorFlow."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Any

from tfconv.config import Options
from tfconv.errors import ReadError, UsageError
from tfconv.readers.keras import declared, keras_files, loading, tracing
from tfconv.readers.keras.failures import as_read_error
from tfconv.readers.model import Location, SourceModel
from tfconv.readers.scratch import Scratch


def read(location: Location, options: Options) -> SourceModel:
    if location.path is None:
        function = _flattened(location.live, options.input_signature)
        return tracing.read_function(function, location.name, options)
    with Scratch() as scratch:
        file = keras_files.open_file(location, options, scratch)
        with as_read_error(f"{file.path} does not describe a Keras model"):
            declared.check_options(file.config, options)
        with loading.loaded(file, options, scratch) as keras_model:
            count = _weight_count(keras_model)
            function = _flattened(keras_model, options.input_signature or _as_built(keras_model))
            model = tracing.read_function(function, location.name, options)
    if _weight_count(keras_model) > count:
        raise ReadError(
            f"calling the model of {file.path} made new, random weights, which were not loaded; "
            "have its layers make their weights in build(), and save it again"
        )
    if file.form is keras_files.Form.PRESET:
        kind = type(keras_model).__name__
        model.notes.append(f"Read the preset as a {kind}, without its preprocessing.")
    return model


def _weight_count(model: Any) -> int:
    """Keras 2 does not list the weights of a model that is not built."""
    return len(model.weights) if model.built or _is_keras_3(model) else 0


def _as_built(model: Any) -> Any:
    """A subclassed model's file records the shape of its first input, and no dtype."""
    import tensorflow as tf

    if getattr(model, "inputs", None):
        return None
    match model.get_build_config():
        case {"input_shape": [int() | None, *sizes]}:
            return [tf.TensorSpec([None, *sizes], model.compute_dtype)]
    return None


def _flattened(model: Any, input_signature: Any) -> tracing.FlatFunction:
    """The model in inference mode, with its inputs and outputs under Keras's names."""
    import tensorflow as tf

    backend = import_module("keras").backend.backend() if _is_keras_3(model) else "tensorflow"
    if backend not in ("tensorflow", "jax"):
        raise ReadError(f"Keras is using {backend}; set KERAS_BACKEND to tensorflow or jax")
    structure = _input_structure(model, input_signature)
    leaves = tf.nest.flatten(structure)
    infer: Any = partial(model, training=False)
    if backend == "jax":
        infer = import_module("tfconv.readers.keras.jax_backend").as_tensorflow(model, structure)

    def call(*tensors: Any) -> dict[str, Any]:
        results = infer(tf.nest.pack_sequence_as(structure, list(tensors)))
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
    is_named_keras = any(kind.__module__.startswith("keras.") for kind in type(model).__mro__)
    return is_named_keras and hasattr(import_module("keras"), "ops")


def _own_name(leaf: Any) -> str | None:
    """The name that the caller gave a spec."""
    return leaf.name if type(leaf).__name__ == "TensorSpec" else None
