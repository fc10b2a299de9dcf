"""Reads Keras models and functions by having TensorFlow trace them, once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tfconv.config import Options
from tfconv.readers.keras.failures import as_read_error
from tfconv.readers.model import Location, SourceModel
from tfconv.readers.names import result_name
from tfconv.readers.scratch import Scratch
from tfconv.readers.tensorflow import saved_model
from tfconv.readers.tensorflow.formats import SAVED_MODEL


class FlatFunction(NamedTuple):
    """`call` takes a tensor for each of `specs`, and gives its results by name."""

    call: Callable[..., dict[str, Any]]
    specs: list[Any]


def read_function(function: FlatFunction, name: str, options: Options) -> SourceModel:
    from tfconv.readers.keras import snapshot

    folder, input_names = Scratch(), [spec.name for spec in function.specs]
    with as_read_error(f"TensorFlow cannot trace {name!r}"):
        traced, output_names = _trace(function)
        snapshot.write(traced, input_names, output_names, folder.path)
    endpoints = replace(
        options,
        outputs=options.outputs or output_names,
        tag=None,
        signature=None,
        concrete_function=None,
        use_graph_names=False,
    )
    model = saved_model.read(Location(SAVED_MODEL, folder.path, name), endpoints)
    # A signature keeps no order. The inputs that the user listed stay first.
    listed, position = len(options.inputs or ()), {n: i for i, n in enumerate(input_names)}
    inputs = model.graph.inputs
    inputs[listed:] = sorted(inputs[listed:], key=lambda x: position.get(x.name, len(position)))
    aliases = {result_name(index): name for index, name in enumerate(output_names)}
    return replace(model, signatures=(), aliases=aliases, keep_alive=[folder])


def _trace(function: FlatFunction) -> tuple[Any, tuple[str, ...]]:
    """The concrete function, and the names of its results."""
    import tensorflow as tf

    results: dict[str, Any] = {}

    def call(*tensors: Any) -> tuple[Any, ...]:
        results.update(function.call(*tensors))
        return tuple(results.values())

    specs = named_specs(function.specs, [f"input_{i}" for i in range(len(function.specs))])
    return tf.function(call, autograph=False).get_concrete_function(*specs), tuple(results)


def named_specs(tensors: Sequence[Any], names: Sequence[str]) -> list[Any]:
    import tensorflow as tf

    pairs = zip(tensors, _distinct(names), strict=True)
    return [tf.TensorSpec(tensor.shape, tensor.dtype, name) for tensor, name in pairs]


def named_results(results: Any, names: Sequence[str] = ()) -> dict[str, Any]:
    """By their keys if they come as a dict, else by `names` if those fit, else as `output_N`."""
    import tensorflow as tf

    def leaves(structure: Any) -> list[Any]:
        return [x for x in tf.nest.flatten(structure, expand_composites=True) if x is not None]

    tensors = leaves(results)
    if isinstance(results, dict):
        names = [str(key) for key in sorted(results) for _ in leaves(results[key])]
    elif len(names) != len(tensors):
        names = [f"output_{index}" for index in range(len(tensors))]
    return dict(zip(_distinct(names), map(tf.convert_to_tensor, tensors), strict=True))


def _distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        numbered = (f"{name}_{number}" if number else name for number in range(len(names)))
        taken[next(candidate for candidate in numbered if candidate not in taken)] = None
    return list(taken)
