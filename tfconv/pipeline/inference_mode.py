"""Takes a training graph's prediction out of training mode, or says how to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tfconv.config import InputSpec, Options
from tfconv.config.flags import as_flags
from tfconv.errors import ReadError
from tfconv.pipeline.switches import Switches, Values
from tfconv.readers import SourceModel
from tfconv.readers.names import tensor_name

Read = Callable[[Options], SourceModel]


def for_inference(model: SourceModel, options: Options, read: Read) -> SourceModel:
    """Set the defaults and the constants that mean training. Inputs are left to the user."""
    values = _defaults_for_inference(model, options, read)
    values = values or _by_name(Switches(model.graph).constants_for_inference())
    if values:
        options = replace(options, set_inputs=values | dict(options.set_inputs or {}))
        model = read(options)
        if more := _by_name(Switches(model.graph).constants_for_inference()):
            model = read(replace(options, set_inputs=more | dict(options.set_inputs or {})))
        flags = as_flags({"set_inputs": values | more})
        model.notes.append(f"Training mode is switched off, as by {flags}.")
    for node in Switches(model.graph).always_training():
        outputs = as_flags({"outputs": list(model.original.fetches)})
        raise ReadError(
            f"the graph was built for training alone: {node.origin.op} (node {node.name!r}) has no "
            "inference mode; export the model for inference, as Estimator.export_saved_model "
            f"does, or to convert it in training mode pass {outputs}"
        )
    return model


def inputs_for_inference(model: SourceModel) -> dict[str, Any]:
    """The `set_inputs` that switch training off."""
    return _by_name(_switch_values(model))


def _switch_values(model: SourceModel) -> Values:
    if all(x.shape for x in model.graph.inputs):
        return {}
    return Switches(model.graph).inputs_for_inference(any_flag=model.hints.is_prediction)


def suggest_fixed_inputs(model: SourceModel) -> None:
    """Such an input is a scalar, though TensorFlow 1 seldom declares that."""
    switches = _switch_values(model)
    for value in switches:
        value.shape = ()
    if values := _by_name(switches):
        flags = as_flags({"set_inputs": values})
        model.notes.append(f"For inference alone, without these inputs, pass {flags}.")


def _defaults_for_inference(model: SourceModel, options: Options, read: Read) -> dict[str, Any]:
    """The rewriters fold a default away, so this reads the graph with each one as an input."""
    decided = {*model.original.feeds.values(), *map(tensor_name, options.use_default)}
    if not (switches := [name for name in model.hints.switches if name not in decided]):
        return {}
    inputs = [*map(InputSpec, model.original.feeds), *map(InputSpec, switches)]
    try:
        graph = read(replace(options, inputs=inputs, expose_state=False)).graph
    except ReadError:
        return {}  # Only the branch that is not taken has what cannot be read.
    values = Switches(graph).inputs_for_inference()
    return _by_name({x: value for x, value in values.items() if x.name in switches})


def _by_name(values: Values) -> dict[str, Any]:
    return {x.name.removesuffix(":0"): value for x, value in values.items()}
