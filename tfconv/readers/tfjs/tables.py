"""Joins a graph model with its initializer, a second graph that fills its hash tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfconv.readers.names import split_tensor_name
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tfjs.description import Description


def add_initializer(
    description: Description, initializer: Message, graph: Message, signature: Message
) -> str:
    """Move the initializer into `graph`, and return the name of a node that runs it.

    From TensorFlow 1, both graphs have a table's node under one name. From TensorFlow 2, the
    initializer returns the table, and the model takes it as an input with the same `resourceId`.
    """
    own = {node.name: node for node in graph.node}
    theirs = {node.name: node for node in initializer.node}
    shared = {name for name, node in theirs.items() if name in own and _is_table(node)}
    root = "initializer"
    while any(name.startswith(root) for name in own):
        root += "_"

    def moved(tensor: str) -> str:
        mark, name = "^" * tensor.startswith("^"), tensor.removeprefix("^")
        return tensor if split_tensor_name(name)[0] in shared else f"{mark}{root}/{name}"

    for node in initializer.node:
        if node.name not in shared:
            added = graph.node.add()
            added.CopyFrom(node)
            added.name, added.input[:] = moved(node.name), map(moved, node.input)
    functions = {function.signature.name for function in graph.library.function}
    graph.library.function.extend(
        f for f in initializer.library.function if f.signature.name not in functions
    )
    returned = _resources(description.initializer_signature.get("outputs"))
    tables = {number: name for _, number, name in returned}
    for key, number, name in _resources(description.signature.get("inputs")):
        if number not in tables:
            raise ValueError(f"its initializer does not give the input {key!r}")
        placeholder = own[name]
        placeholder.op, placeholder.input[:] = "Identity", [moved(_table(theirs, tables[number]))]
        dtype = placeholder.attr["dtype"].type
        placeholder.attr.clear()
        placeholder.attr["T"].type = dtype
        del signature.inputs[key]
    steps = [name for name, node in theirs.items() if node.op not in op_kinds.SOURCES]
    return graph.node.add(name=root, op="NoOp", input=[moved(f"^{name}") for name in steps]).name


def _resources(entries: Mapping[str, Any] | None) -> list[tuple[str, int, str]]:
    """The key, the `resourceId` and the node of each table among a signature's entries."""
    return [
        (key, entry["resourceId"], split_tensor_name(entry["name"])[0])
        for key, entry in (entries or {}).items()
        if entry.get("resourceId") is not None
    ]


def _table(nodes: Mapping[str, Message], name: str) -> str:
    """The table node behind Identity nodes, which would refill the table on each call."""
    for _ in nodes:
        if nodes[name].op != "Identity":
            break
        name = split_tensor_name(nodes[name].input[0])[0]
    return name


def _is_table(node: Message) -> bool:
    return op_kinds.MODERN_NAMES.get(node.op, node.op) in op_kinds.TABLES
