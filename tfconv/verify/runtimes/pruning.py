"""Edits a GraphDef before it is loaded: drops what is not needed, and sets constants."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tfconv.ir import Array
from tfconv.readers.storage import Memory
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message

_COLOCATION = b"\n\x06_class"
"""How the attribute starts that puts a node on the device of another, which may be gone."""


def set_constants(graph_def: Message, values: Mapping[str, Array]) -> None:
    """`values` has numbers of the right dtype and shape, by the tensor's name."""
    for node in graph_def.node if values else ():
        if (array := values.get(f"{node.name}:0")) is None:
            continue
        entries = [protos.parse("NodeDef.AttrEntry", data) for data in node.attr]
        for tensor in (entry.value.tensor for entry in entries if entry.key == "value"):
            tensor.tensor_content = array.tobytes()  # TensorFlow prefers this to a list of values.
        node.attr[:] = [entry.SerializeToString() for entry in entries]


def pruned(graph_def: Message, roots: Iterable[str]) -> bytes:
    """Edits `graph_def`, and returns it serialized."""
    needed = {node.name for node in Program(graph_def, Memory(b"")).upstream(roots)}
    nodes = graph_def.node
    if len(needed) < len(nodes):
        nodes.sort(key=lambda node: node.name not in needed)
        del nodes[len(needed) :]
        for node in nodes:
            for index in reversed(range(len(node.attr))):
                if node.attr[index].startswith(_COLOCATION):
                    del node.attr[index]
    return graph_def.SerializeToString()
