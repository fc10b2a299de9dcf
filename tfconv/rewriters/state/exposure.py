"""Turns the variables that outlast a call into inputs `NAME` and outputs `NAME_next`."""

from __future__ import annotations

from collections.abc import Mapping

from tfconv.ir import Node, Value
from tfconv.ir.dims import shape_from
from tfconv.readers.model import SourceModel
from tfconv.readers.names import quoted
from tfconv.rewriters.editing import redirect, rewire
from tfconv.rewriters.state.liveness import live_variables


def placeholder(handle: Node) -> Value:
    """Stands for a variable's value at the start of a call, until `expose` settles what it is."""
    saved = handle.attrs["saved"]
    sizes = handle.attrs.get("shape", saved.shape)
    if sizes is None or len(sizes) != len(saved.shape):
        sizes = (-1,) * len(saved.shape)
    return Value(saved.dtype, shape_from(sizes))


def expose(
    model: SourceModel,
    handles: Mapping[str, Node],
    before: Mapping[str, Value],
    after: Mapping[str, Value],
    expose_state: bool | None,
) -> None:
    """Make each placeholder in `before` an input of the model, or else the saved constant."""
    live = live_variables(model.graph, before, after) if before else []
    if expose_state is None:
        exposed = [name for name in live if not handles[name].attrs.get("is_scratch")]
    else:
        exposed = list(before) if expose_state else []
    rewire(model.graph.sink, [*model.graph.outputs, *(after[name] for name in exposed)])
    for name, value in before.items():
        if name in exposed:
            _add_input(model, name, value, handles[name])
        else:
            constant = {value: Value.constant(handles[name].attrs["saved"], name)}
            for user in list(value.users):
                redirect(user, constant)
    model.reset_state = [name for name in live if name not in exposed]
    if exposed:
        model.notes.append(
            f"The model keeps state between calls, in {quoted(model.state)}. Start from the "
            "initial state, which is saved as .state.npz, and feed each NAME_next back as NAME."
        )
    if model.reset_state and expose_state is None:
        model.notes.append(
            f"The LSTM state {quoted(model.reset_state)} is that of a stateless Keras layer, so "
            "each call starts from zero; --expose-state carries it over, as LiteRT does."
        )
    elif model.reset_state:
        model.notes.append(
            f"The source keeps state between calls, in {quoted(model.reset_state)}. With "
            "--no-expose-state, each call starts from the saved state."
        )


def _add_input(model: SourceModel, name: str, value: Value, handle: Node) -> None:
    taken = {*(each.name for each in model.graph.inputs), *model.output_names}
    while name in taken or f"{name}_next" in taken:
        name += "_"
    value.name, value.graph = name, model.graph
    model.graph.inputs.append(value)
    model.output_names.append(f"{name}_next")
    model.state[name] = (f"{name}_next", handle.attrs["saved"])
