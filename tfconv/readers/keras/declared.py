"""Checks the options against what a configuration declares, before the slow import of Keras.

It refuses only what is certain to fail. The checks on the traced graph find the rest.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tfconv.config import Options
from tfconv.errors import UsageError
from tfconv.readers.keras.architectures import Config, entries
from tfconv.readers.names import not_found, quoted, split_tensor_name
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.endpoints import merged_sizes

_OF_THE_TRACE = re.compile(r"(serving_default_)?input|output|truediv|.*/.*")


def check_options(config: Config, options: Options) -> None:
    has_own_code = options.custom_objects or options.allow_unsafe_keras
    if options.input_signature is not None or has_own_code or not (ends := _ends(config)):
        return
    inputs, outputs = ends
    for spec in options.inputs or ():
        _check_name(spec.name, "input", [*inputs], [*outputs])
        merged_sizes(spec.name, inputs.get(spec.name.removesuffix(":0")), spec.shape)
    for name in options.outputs or ():
        _check_name(name, "output", outputs, [*inputs])
    asked = [spec.name.removesuffix(":0") for spec in options.inputs or ()]
    is_part = options.outputs or options.set_inputs or not inputs.keys() >= set(asked)
    if is_part or _may_have_state(config):
        return
    _check_boundary("input", [*inputs], options.rename_inputs, options.inputs_as_nchw)
    _check_boundary("output", outputs, options.rename_outputs, options.outputs_as_nchw)


def _check_name(name: str, kind: str, own: list[str], others: list[str]) -> None:
    if not _may_exist(name, [*own, *others]):
        raise not_found(f"{kind} or tensor", name, own)


def _check_boundary(kind: str, names: list[str], renaming: Any, as_nchw: tuple[str, ...]) -> None:
    is_mapping = isinstance(renaming, Mapping)
    if renaming and not is_mapping and len(renaming) != len(names):
        raise UsageError(f"give one new name for each of the {kind}s {names}, not {len(renaming)}")
    new_names = [*(renaming.values() if is_mapping else renaming)]
    for name in (*as_nchw, *(renaming if is_mapping else ())):
        if not _may_exist(name, names + new_names):
            raise UsageError(f"the model has no {kind} {name!r}; it has {quoted(names)}")


def _may_exist(name: str, known: list[str]) -> bool:
    """Whether the traced graph could have a tensor of this name."""
    node = split_tensor_name(name)[0]
    stem = re.sub(r"_\d+$", "", node)
    is_known = name in known or node in known or stem in known
    return is_known or bool(_OF_THE_TRACE.fullmatch(stem)) or protos.is_like_an_op(stem)


def _may_have_state(config: Config) -> bool:
    return any(entry.get("stateful") or entry.get("training") for entry in entries(config))


def _ends(config: Config) -> tuple[dict[str, tuple[int, ...] | None], list[str]] | None:
    """The inputs with their shapes, and the outputs. None if only the model's code can tell."""
    model = config["config"]
    if not isinstance(model, dict) or not model.get("layers"):
        return None
    layers = {layer.get("name") or layer["config"].get("name"): layer for layer in model["layers"]}
    if config["class_name"] in ("Functional", "Model"):
        inputs, outputs = (list(_named(model[key])) for key in ("input_layers", "output_layers"))
    elif config["class_name"] == "Sequential" and model["layers"][0]["class_name"] == "InputLayer":
        first, last = next(iter(layers)), list(layers)[-1]
        inputs, outputs = [(first, first)], [(last, last)]
        if "layers" in layers[last]["config"]:  # An inner model may give several results.
            return None
    else:
        return None
    # Keras 3 names a bare op anew when it loads it.
    if any(".ops." in (layers[layer].get("module") or "") for _, layer in outputs):
        return None
    if any(len(dict(ends)) < len(ends) for ends in (inputs, outputs)):
        return None
    if any(name != layer for name, layer in inputs + outputs) and not _is_flat(model):
        return None
    return {name: _sizes(layers[layer]["config"]) for name, layer in inputs}, [*dict(outputs)]


def _is_flat(model: Config) -> bool:
    """Whether no dict of inputs or outputs lies within another structure."""
    ends = model["input_layers"], model["output_layers"]
    return all(len(list(entries(each))) == isinstance(each, dict) for each in ends)


def _named(ends: Any, key: str | None = None) -> Iterator[tuple[str, str]]:
    """The name and the layer of each `[layer, call, result]` in a structure."""
    if isinstance(ends, dict) and ends.get("class_name") == "__tuple__":
        yield from _named(ends.get("items") or ends["config"]["value"], key)
    elif isinstance(ends, dict):
        for own_key, each in sorted(ends.items()):
            yield from _named(each, key or own_key)
    elif isinstance(ends[0], str):
        yield key or ends[0], ends[0]
    else:
        for each in ends:
            yield from _named(each, key)


def _sizes(layer: Config) -> tuple[int, ...] | None:
    shape = layer.get("batch_shape") or layer.get("batch_input_shape")
    return tuple(-1 if n is None else n for n in shape) if isinstance(shape, list) else None
