"""A GraphDef, indexed: its nodes by name, and its functions, parsed when first called."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from tfconv.errors import ReadError
from tfconv.readers import limits
from tfconv.readers.names import not_found, split_tensor_name
from tfconv.readers.storage import DAMAGED, Storage
from tfconv.readers.tensorflow.graphs import op_kinds, protos
from tfconv.readers.tensorflow.graphs.forms import Form, Forms
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.wire import read_varint

_MOST_SCOPES_LISTED = 1000


class Function(NamedTuple):
    proto: Message
    nodes: dict[str, Message]
    ops: frozenset[str]
    """Its own ops and those of all that it calls."""
    inlined_size: int
    nesting: int


class Program:
    def __init__(self, graph_def: Message, storage: Storage, ops: Iterable[Message] = ()) -> None:
        self.nodes = _by_name(graph_def.node)
        if not self.nodes:
            raise ReadError(f"the graph has no nodes: {DAMAGED}")
        self.forms = Forms(storage, ops)
        self.version: int = graph_def.versions.producer
        self._serialized = {_function_name(data): data for data in graph_def.library.function}
        self._functions: dict[str, Function] = {}
        self._function_attrs: dict[str, list[str]] = {}

    def add(self, node: Message) -> str:
        """Add a top-level node under a name that is free, and return that name."""
        while node.name in self.nodes:
            node.name += "_"
        self.nodes[node.name] = node
        return node.name

    def has(self, tensor: str) -> bool:
        return bool(self.path_to(tensor))

    def node_of(self, tensor: str) -> Message:
        """The node that gives a tensor which the user or a signature names."""
        if path := self.path_to(tensor):
            return path[-1]
        raise not_found("tensor", tensor, self.tensor_names())

    def path_to(self, tensor: str) -> list[Message]:
        """The calls that a name such as `call/dense/MatMul:0` leads through, then its node."""
        name, nodes, calls = split_tensor_name(tensor)[0], self.nodes, []
        while name not in nodes:
            heads = (nodes.get(name[:end]) for end, letter in enumerate(name) if letter == "/")
            call = next((node for node in heads if node and self.inlined_at(node)), None)
            if call is None:
                return []
            calls.append(call)
            name, nodes = name[len(call.name) + 1 :], self.function(self.inlined_at(call)).nodes
        return [*calls, nodes[name]]

    def tensor_names(self, nodes: dict[str, Message] | None = None) -> list[str]:
        """The first output of each of these nodes, or of all, and of those inside their calls."""
        names, scopes = [], [("", nodes or self.nodes)]
        for prefix, scope in islice(scopes, _MOST_SCOPES_LISTED):
            for name, node in scope.items():
                if node.op not in ("Assert", "NoOp"):
                    names.append(f"{prefix}{name}:0")
                if callee := self.inlined_at(node):
                    scopes.append((f"{prefix}{name}/", self.function(callee).nodes))
        return names

    def inlined_at(self, node: Message) -> str:
        """The function that takes this node's place, if it is a call."""
        is_call = node.op in op_kinds.CALLS or node.op in self._serialized
        return next(iter(self.callees(node)), "") if is_call else ""

    def form_of(self, node: Message) -> Form:
        if node.op in self._serialized:
            self.function(node.op)
        return self.forms.of(node)

    def is_function(self, op: str) -> bool:
        return op in self._serialized

    def function(self, name: str, callers: tuple[str, ...] = ()) -> Function:
        if name not in self._functions:
            self._functions[name] = self._parse_function(name, callers)
        return self._functions[name]

    def callees(self, node: Message) -> Sequence[str]:
        """The functions that a node may run."""
        op = node.op
        if op in self._serialized:
            return [op]
        if op not in self._function_attrs:
            self._function_attrs[op] = self.forms.function_attributes(op)
        names: list[str] = []
        for attr in self._function_attrs[op]:
            value = self.forms.of(node).attrs[attr]
            names += value if isinstance(value, list) else [value]
        return [name for name in names if name]

    def ops_run(self, nodes: Iterable[Message]) -> set[str]:
        """The ops of these nodes, and of all that they call."""
        ops: set[str] = set()
        for node in nodes:
            ops.update([_kind(node)], *(self.function(name).ops for name in self.callees(node)))
        return ops

    def upstream(self, roots: Iterable[str], fed: Iterable[str] = ()) -> list[Message]:
        """The top-level nodes that TensorFlow runs for `roots`, given the tensors in `fed`."""
        given = set(map(split_tensor_name, fed))
        found: dict[str, Message] = {}
        pending = list(roots)
        while pending:
            name, _ = tensor = split_tensor_name(pending.pop())
            name = name.removeprefix("^")
            if tensor not in given and name not in found and name in self.nodes:
                found[name] = self.nodes[name]
                pending += found[name].input
        return list(found.values())

    def _parse_function(self, name: str, callers: tuple[str, ...]) -> Function:
        if name not in self._serialized:
            raise ReadError(f"the graph calls the function {name!r}, which the file lacks")
        if name in callers:
            raise ReadError(f"the function {name!r} calls itself, which ONNX cannot express")
        limits.check_nesting(len(callers), name)
        proto = protos.parse("FunctionDef", self._serialized[name])
        self.forms.define(proto.signature)
        nodes = _by_name(proto.node_def)
        callees = [
            self.function(callee, (*callers, name))
            for node in nodes.values()
            for callee in self.callees(node)
        ]
        size = len(nodes) + sum(callee.inlined_size for callee in callees)
        limits.check_inlined_size(size, name)
        nesting = 1 + max((callee.nesting for callee in callees), default=0)
        limits.check_nesting(nesting, name)
        ops = frozenset(map(_kind, nodes.values()))
        return Function(proto, nodes, ops.union(*(f.ops for f in callees)), size, nesting)


def _kind(node: Message) -> str:
    """The op's name, or a special one where an attribute makes it unsafe to run."""
    is_to_a_file = node.op == "PrintV2" and any(b"file://" in entry for entry in node.attr)
    return op_kinds.PRINT_TO_A_FILE if is_to_a_file else node.op


def _by_name(nodes: Sequence[Message]) -> dict[str, Message]:
    named: dict[str, Message] = {}
    for node in nodes:
        if named.setdefault(node.name, node) is not node:
            raise ReadError(f"the graph has two nodes named {node.name!r}")
    return named


def _function_name(data: bytes) -> str:
    """Read the name from the signature, which comes first, without parsing the body."""
    if data.startswith(b"\n"):
        size, start = read_varint(data, 1)
        data = data[: start + size]
    return protos.parse("FunctionDef", data).signature.name
