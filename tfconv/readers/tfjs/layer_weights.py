"""Pairs a layers model's weights with Keras's variables, by name and never by order.

A wrong pairing would pass verification, since both sides would share it. So each variable must
have exactly one weight, and each weight one variable.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tfconv.errors import ReadError
from tfconv.ir import Array
from tfconv.readers.names import quoted


def assign_weights(model: Any, weights: Mapping[str, Array]) -> None:
    by_scope: dict[str, list[str]] = {}
    for name in weights:
        for scope in set(name.split("/")[:-1]):
            by_scope.setdefault(scope, []).append(name)
    owners: dict[str, Any] = {}
    for layer, enclosing in _layers(model, ()):
        cells = _cell_scopes(layer)
        for index, variable in enumerate(layer.weights):
            hints = (*enclosing, *cells.get(id(variable), ()))
            name = _weight_of(layer.name, hints, variable, index, by_scope.get(layer.name, []))
            if owners.setdefault(name, variable) is not variable:
                raise ReadError(f"the weight {name!r} fits two layers; give them distinct names")
            if tuple(variable.shape) != weights[name].shape:
                raise ReadError(
                    f"the weight {name!r} has the shape {list(weights[name].shape)}, and its "
                    f"layer takes {list(variable.shape)}; export the model again"
                )
            variable.assign(weights[name])
    if unused := [name for name in weights if name not in owners]:
        raise ReadError(f"no layer takes the weights {quoted(unused)}; export the model again")


def _layers(model: Any, enclosing: tuple[str, ...]) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """Each layer that is not a model, and the names of the models around it."""
    for layer in model.layers:
        # TimeDistributed may wrap a whole model.
        inner = getattr(layer, "layer", layer)
        if hasattr(inner, "layers"):
            yield from _layers(inner, (*enclosing, layer.name))
        else:
            yield layer, enclosing


def _cell_scopes(layer: Any) -> dict[int, tuple[str]]:
    """By a variable's id, what TensorFlow.js calls the stacked cell that has it."""
    cells = getattr(getattr(layer, "cell", None), "cells", ())
    return {id(v): (f"RNNCell_{index}",) for index, cell in enumerate(cells) for v in cell.weights}


def _weight_of(
    layer: str, hints: tuple[str, ...], variable: Any, index: int, in_layer: list[str]
) -> str:
    """The manifest's name for a variable. Writers differ in the scopes that they put in it."""
    path = getattr(variable, "path", variable.name).removesuffix(":0")
    *scopes, last = path.split("/")
    fitting = [name for name in in_layer if name.rpartition("/")[2] == last]
    # From a .keras file, the converter numbers a layer's weights.
    fitting = fitting or [name for name in in_layer if name == f"{layer}/{index}"]
    for scope in (*hints, *scopes):
        exact = [name for name in fitting if scope in name.split("/")]
        alike = [name for name in fitting if _role(scope) in map(_role, name.split("/"))]
        fitting = exact or alike or fitting
    if len(fitting) != 1:
        found = f"could be any of {quoted(fitting)}" if fitting else "is not in the manifest"
        raise ReadError(f"the weight {last!r} of the layer {layer!r} {found}; export it again")
    return fitting[0]


def _role(scope: str) -> str:
    """`scope`, with a Bidirectional's inner layer reduced to "forward" or "backward"."""
    return re.sub(r"^(forward|backward)_.*", r"\1", scope)
