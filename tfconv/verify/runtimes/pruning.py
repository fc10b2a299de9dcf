"""Cuts a GraphDef down to what some of its nodes need."""

from __future__ import annotations

from collections.abc import Iterable

from tfconv.readers.storage import Memory
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message

_COLOCATION = b"\n\x06_class"
"""How the attribute starts that puts a node on the device of another, which may be gone."""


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
