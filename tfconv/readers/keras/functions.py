"""A `tf.function` or a concrete function in memory."""

from __future__ import annotations

from typing import Any

from tfconv.config import Options
from tfconv.errors import UsageError
from tfconv.readers.keras import tracing
from tfconv.readers.keras.failures import as_read_error
from tfconv.readers.model import Location, SourceModel


def read(location: Location, options: Options) -> SourceModel:
    with as_read_error("TensorFlow cannot trace the function"):
        function = _flattened(_concrete(location.live, options.input_signature))
    return tracing.read_function(function, location.name, options)


def _concrete(function: Any, input_signature: Any) -> Any:
    if not hasattr(function, "get_concrete_function"):
        return function
    if input_signature is None and function.input_signature is None:
        raise UsageError("pass input_signature, a tf.TensorSpec for each of the function's inputs")
    return function.get_concrete_function(*(input_signature or ()))


def _flattened(function: Any) -> tracing.FlatFunction:
    import tensorflow as tf

    placeholders = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
    structure: Any = function.structured_input_signature or (placeholders, {})
    leaves = tf.nest.flatten(structure, expand_composites=True)

    def is_fed(leaf: Any) -> bool:
        return isinstance(leaf, tf.TensorSpec | tf.Tensor)

    def call(*tensors: Any) -> dict[str, Any]:
        # A public call would want the Python objects that it was traced with, which it has lost.
        return tracing.named_results(function._call_flat(list(tensors), function.captured_inputs))

    names = [
        leaf.name if isinstance(leaf, tf.TensorSpec) and leaf.name else placeholder.op.name
        for leaf, placeholder in zip(filter(is_fed, leaves), placeholders, strict=True)
    ]
    return tracing.FlatFunction(call, tracing.named_specs(placeholders, names))
