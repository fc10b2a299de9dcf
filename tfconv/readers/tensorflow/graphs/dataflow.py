"""The data edges of a program's top-level graph, for walks in both directions."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping

from tfconv.readers.names import split_tensor_name
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.program import Program


class Dataflow:
    """Nodes go by name. Those in `without` are left out, with their edges."""

    def __init__(self, program: Program, without: Container[str] = ()) -> None:
        self.program = program
        self.ops = {
            name: op_kinds.MODERN_NAMES.get(node.op, node.op)
            for name, node in program.nodes.items()
            if name not in without
        }
        self.tensors: dict[str, list[tuple[str, int]]] = {}
        """What each node reads: the producer and its port."""
        self.inputs: dict[str, list[str]] = {}
        self.users: dict[str, list[str]] = {name: [] for name in self.ops}
        for name, op in self.ops.items():
            listed = () if op in op_kinds.SOURCES else program.nodes[name].input
            self.tensors[name] = [x for x in map(split_tensor_name, listed) if x[0] in self.ops]
            self.inputs[name] = [producer for producer, _ in self.tensors[name]]
            for producer in self.inputs[name]:
                self.users[producer].append(name)

    def with_op(self, ops: Container[str]) -> list[str]:
        return [name for name, op in self.ops.items() if op in ops]

    def downstream(self, names: Iterable[str], avoiding: Container[str] = ()) -> set[str]:
        """`names`, and all that is computed from them."""
        return _closure(names, self.users, avoiding)

    def upstream(self, names: Iterable[str], avoiding: Container[str] = ()) -> set[str]:
        return _closure(names, self.inputs, avoiding)

    def is_scalar(self, name: str) -> bool:
        """As far as the file says."""
        form = self.program.form_of(self.program.nodes[name])
        if self.ops[name] == "Const":
            return form.attrs["value"].shape == ()
        return form.output_sizes == [()]


def _closure(
    names: Iterable[str], edges: Mapping[str, list[str]], avoiding: Container[str]
) -> set[str]:
    found = set(names)
    pending = list(found)
    while pending:
        fresh = [x for x in edges[pending.pop()] if x not in found and x not in avoiding]
        found.update(fresh)
        pending += fresh
    return found
