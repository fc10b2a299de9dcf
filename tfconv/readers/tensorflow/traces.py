"""Describes the traces of a saved `tf.function`, and picks the one for inference."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tfconv.errors import ReadError
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.tensors import dtype_from, sizes_from

_MOST_LISTED = 12


class Trace(NamedTuple):
    arguments: str
    """As a call would list them, with a dtype and a shape for each tensor."""
    is_training: bool
    """Whether it was traced with an argument such as `training=True`."""
    has_effects: bool
    """Whether it draws random numbers or writes variables, as dropout and batch norm do."""


def describe_trace(spec: Message, saved: Message, ops: Iterable[str]) -> Trace:
    """`spec` is the function's FunctionSpec, and `saved` the trace's SavedConcreteFunction."""
    fields = {pair.key: pair.value for pair in spec.fullargspec.named_tuple_value.values}
    names = [x.string_value for x in _items(fields["args"])] if "args" in fields else []
    names = names[spec.is_method :]
    arguments: dict[str, Message] = {}
    for part in _items(saved.canonicalized_input_signature):  # Positional, then by keyword.
        for index, value in enumerate(_items(part)):
            arguments[names[index] if index < len(names) else f"args_{index}"] = value
        arguments.update(sorted(part.dict_value.fields.items()))
    return Trace(
        ", ".join(f"{name}={_shown(value)}" for name, value in arguments.items()),
        any("train" in name and value.bool_value for name, value in arguments.items()),
        any("Random" in op or op_kinds.writes_state(op) for op in ops),
    )


def inference_trace(traces: list[Trace]) -> int:
    """Keras saves each trace twice, under other tensor names, so equal ones count as one."""
    if not traces:
        raise ReadError(
            "the model has no signature and no traced __call__; "
            "save it with `signatures=`, or name tensors with --outputs"
        )
    fitting = [trace for trace in dict.fromkeys(traces) if not trace.is_training]
    fitting = [trace for trace in fitting if not trace.has_effects] or fitting
    if len(fitting) == 1:
        return traces.index(fitting[0])
    listed = [f"{index} for {trace.arguments!r}" for index, trace in enumerate(traces)]
    raise ReadError(
        f"the model has no signature, and its __call__ has {len(fitting) or 'no'} traces for "
        f"inference; pick with --concrete-function: {'; '.join(listed[:_MOST_LISTED])}"
        + "; ..."
        * (len(listed) > _MOST_LISTED)
    )


def _items(value: Message) -> list[Message]:
    return [*value.tuple_value.values, *value.list_value.values]


def _shown(value: Message) -> str:
    match value.WhichOneof("kind"):
        case "tensor_spec_value":
            sizes = sizes_from(value.tensor_spec_value.shape)
            dims = "..." if sizes is None else ",".join(map(str, sizes))
            return f"{dtype_from(value.tensor_spec_value.dtype)}[{dims}]"
        case "list_value" | "tuple_value":
            return f"[{', '.join(map(_shown, _items(value)))}]"
        case "dict_value":
            entries = sorted(value.dict_value.fields.items())
            return "{" + ", ".join(f"{key}: {_shown(each)}" for key, each in entries) + "}"
        case "bool_value" | "int64_value" | "float64_value" | "string_value" as kind:
            return str(getattr(value, kind))
        case "none_value":
            return "None"
    return "..."
