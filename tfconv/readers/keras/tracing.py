"""Reads Keras models and functions by having TensorFlow trace them to a SavedModel."""

from __future__ import annotations

import gc
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from tfconv.config import Options
from tfconv.errors import ConversionError, ReadError
from tfconv.readers.model import Location, SourceModel
from tfconv.readers.names import result_name
from tfconv.readers.scratch import Scratch
from tfconv.readers.tensorflow import saved_model
from tfconv.readers.tensorflow.formats import SAVED_MODEL
from tfconv.readers.tensorflow.graphs.endpoints import merged_sizes


class FlatFunction(NamedTuple):
    """`call` takes a tensor for each of `specs`, and gives its results by name."""

    call: Callable[..., dict[str, Any]]
    specs: list[Any]


def read_function(function: FlatFunction, name: str, options: Options) -> SourceModel:
    # TensorFlow takes only Python's identifiers as the keys of a signature's inputs.
    keys = {spec.name: f"input_{index}" for index, spec in enumerate(function.specs)}
    for asked in options.inputs or ():
        for spec in function.specs:
            if spec.name in (asked.name, asked.name.removesuffix(":0")) and spec.shape.rank:
                merged_sizes(
                    spec.name, tuple(-1 if n is None else n for n in spec.shape), asked.shape
                )
    folder = Scratch()
    with as_read_error(f"TensorFlow cannot trace and save {name!r}"):
        output_names = _save(function, list(keys.values()), str(folder.path))
    inputs = options.inputs and tuple(
        spec._replace(name=keys.get(spec.name, keys.get(spec.name.removesuffix(":0"), spec.name)))
        for spec in options.inputs
    )
    endpoints = Options(inputs=inputs, outputs=options.outputs or output_names)
    model = saved_model.read(Location(SAVED_MODEL, folder.path, name), endpoints)
    names = {key: name for name, key in keys.items()}
    for value in model.graph.inputs:
        value.name = names.get(value.name, value.name)
    feeds = {names.get(key, key): tensor for key, tensor in model.original.feeds.items()}
    original = replace(model.original, feeds=feeds)
    aliases = {result_name(index): name for index, name in enumerate(output_names)}
    return replace(model, original=original, signatures=(), aliases=aliases, keep_alive=[folder])


def _save(function: FlatFunction, keys: list[str], folder: str) -> tuple[str, ...]:
    """Returns the names of the results in their order, which a signature does not keep."""
    import tensorflow as tf

    results: dict[str, Any] = {}

    def call(*tensors: Any) -> dict[str, Any]:
        results.update(function.call(*tensors))
        return dict(results)

    specs = named_specs(function.specs, keys)
    traced = tf.function(call, autograph=False).get_concrete_function(*specs)
    root = tf.Module()
    root.captured = _captured(traced)
    tf.saved_model.save(root, folder, signatures=traced)
    return tuple(results)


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


@contextmanager
def as_read_error(failure: str, remedy: str = "") -> Iterator[None]:
    """Turn any exception from TensorFlow, Keras or the user's code into a `ReadError`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Keras's, about how the model is written.
            yield
    except ConversionError:
        raise
    except Exception as error:
        cause = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())  # Keras writes in bold.
        cause = cause if len(cause) < 500 else f"{cause[:250]} ... {cause[-250:]}"
        message = f"{failure}: {type(error).__name__}: {cause}"
        raise ReadError(f"{message}; {remedy}" if remedy else message) from error


def _captured(function: Any) -> list[Any]:
    """The function's variables and tables, which a SavedModel must hold."""
    import tensorflow as tf

    variables = list(function.variables)
    handles = {id(x) for x in function.captured_inputs if x.dtype == tf.resource}
    handles -= {id(variable.handle) for variable in variables}
    if not handles:
        return variables
    # A function knows a table only by its handle, and a handle does not know its table.
    resource = tf.saved_model.experimental.TrackableResource
    tables = [thing for thing in gc.get_objects() if resource in type(thing).__mro__]
    return variables + [t for t in tables if id(vars(t).get("_resource_handle_value")) in handles]


def _distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        numbered = (f"{name}_{number}" if number else name for number in range(len(names)))
        taken[next(candidate for candidate in numbered if candidate not in taken)] = None
    return list(taken)
