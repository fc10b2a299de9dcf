"""Keras models on the JAX backend, as TensorFlow functions of one XlaCallModule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf


def as_tensorflow(model: Any, structure: Any) -> Callable[[Any], Any]:
    """The model in inference mode. `structure` has a shape and a dtype for each input."""
    leaves = tf.nest.flatten(structure)
    groups = model.trainable_variables, model.non_trainable_variables
    # As variables the weights stay out of the module, which may not exceed 2 GB.
    weights = [[tf.Variable(np.asarray(w.value)) for w in group] for group in groups]

    def call(weights: Any, *arrays: Any) -> Any:
        inputs = tf.nest.pack_sequence_as(structure, list(arrays))
        return model.stateless_call(*weights, inputs, training=False)[0]

    def converted(inputs: Any) -> Any:
        tensors = tf.nest.flatten(inputs)
        try:
            return _convert(call, _shapes(leaves, share=False))(weights, *tensors)
        except (TypeError, ValueError, jax.errors.InconclusiveDimensionOperation):
            # JAX must be told which sizes are equal, as those of tokens and their mask are.
            return _convert(call, _shapes(leaves, share=True))(weights, *tensors)

    return converted


def _convert(call: Callable[..., Any], shapes: Sequence[str]) -> Callable[..., Any]:
    return jax2tf.convert(
        call,
        polymorphic_shapes=[None, *shapes],
        with_gradient=False,
        native_serialization_platforms=["cpu"],
    )


def _shapes(leaves: Sequence[Any], *, share: bool) -> list[str]:
    """The inputs have one batch size, and with `share` one size along any other open axis."""

    def size(number: int, axis: int, given: int | None) -> str:
        owner = 0 if share or axis == 0 else number
        return f"size_{owner}_{axis}" if given is None else str(given)

    return [
        ",".join(size(number, axis, given) for axis, given in enumerate(leaf.shape))
        for number, leaf in enumerate(leaves)
    ]
