"""The restore step that TensorFlow's `import_meta_graph` adds to a graph without a saver."""

from __future__ import annotations

from typing import Any

from tfconv.errors import ReadError
from tfconv.readers.names import split_tensor_name
from tfconv.readers.storage import DAMAGED
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.protos import Message

_STRING = 7


def add_default_saver(meta_graph: Message) -> None:
    """Add nodes that restore each global variable by its name, unless the graph has a saver."""
    if meta_graph.saver_def.restore_op_name or "variables" not in meta_graph.collection_def:
        return
    graph = meta_graph.graph_def
    nodes, scope = {node.name: node for node in graph.node}, "restore"
    while any(name.startswith(scope) for name in nodes):
        scope += "_"

    def add(name: str, op: str, inputs: list[str], **attrs: dict[str, Any]) -> str:
        entry = protos.message_class("NodeDef.AttrEntry", deferred=True)
        entries = [entry(key=key, value=value).SerializeToString() for key, value in attrs.items()]
        return str(graph.node.add(name=f"{scope}/{name}", op=op, input=inputs, attr=entries).name)

    def text(name: str, value: str, *sizes: int) -> str:
        shape = {"dim": [{"size": size} for size in sizes]}
        tensor = {"dtype": _STRING, "tensor_shape": shape, "string_val": [value.encode()]}
        return add(name, "Const", [], dtype={"type": _STRING}, value={"tensor": tensor})

    prefix, writes = text("prefix", "model"), []
    for index, data in enumerate(meta_graph.collection_def["variables"].bytes_list.value):
        variable = protos.parse("VariableDef", data)
        name = split_tensor_name(variable.variable_name)[0]
        if name not in nodes:
            raise ReadError(f"the graph lacks its variable {name!r}: {DAMAGED}")
        key, spec = _place_in_bundle(name, variable.save_slice_info_def)
        dtype = _dtype(nodes[name])
        operands = [prefix, text(f"{index}/key", key, 1), text(f"{index}/slice", spec, 1)]
        saved = add(f"{index}/value", "RestoreV2", operands, dtypes={"list": {"type": [dtype]}})
        op, attr = ("AssignVariableOp", "dtype") if variable.is_resource else ("Assign", "T")
        writes.append(add(f"{index}/assign", op, [name, saved], **{attr: {"type": dtype}}))
    meta_graph.saver_def.filename_tensor_name = f"{prefix}:0"
    meta_graph.saver_def.restore_op_name = add("all", "NoOp", [f"^{name}" for name in writes])


def _place_in_bundle(name: str, part: Message) -> tuple[str, str]:
    """The key of a variable and, if it is one partition of a larger one, its slice."""
    if not part.full_name:
        return name, ""
    extents = zip(part.var_offset, part.var_shape, strict=False)
    slices = ":".join(f"{start},{size}" for start, size in extents)
    return part.full_name, " ".join([*map(str, part.full_shape), slices])


def _dtype(variable: Message) -> int:
    entries = (protos.parse("NodeDef.AttrEntry", data) for data in variable.attr)
    return next((entry.value.type for entry in entries if entry.key == "dtype"), 0)
