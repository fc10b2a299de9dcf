"""The names in the top-level graph or in one call of a function, and the order to import them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tfconv.errors import ReadError
from tfconv.ir import DType, Graph, Value
from tfconv.readers import limits
from tfconv.readers.names import split_tensor_name
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.forms import Form
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.wiring import After, Edge, awaited


class Imported(NamedTuple):
    outputs: list[Edge]
    done: After
    """What a control edge from this node waits for."""
    form: Form


@dataclass
class Scope:
    graph: Graph
    nodes: dict[str, Message]
    prefix: str = ""
    given: dict[str, Edge] = field(default_factory=dict)
    """Arguments by name or, at the top level, fed tensors."""
    imported: dict[str, Imported] = field(default_factory=dict)
    xla_compiled: bool = False

    def missing(self, tensors: Sequence[str]) -> Iterator[tuple[Message, list[str]]]:
        """The nodes that `tensors` need, with their inputs. Import each before asking for more."""
        opened: set[str] = set()
        path: list[tuple[Message, list[str], Iterator[str]]] = [(None, [], iter(tensors))]
        while path:
            user, inputs, pending = path[-1]
            for tensor in pending:
                name = _node_name(tensor)
                if name in self.imported or tensor in self.given:
                    continue
                node = self.nodes.get(name)
                if node is None and name in self.given:
                    continue
                if node is None:
                    who = f"node {self.prefix + user.name!r}" if user else "the model"
                    raise ReadError(
                        f"{who} needs {self.prefix + tensor!r}, which the graph lacks; "
                        "export it whole"
                    )
                if name in opened:
                    raise ReadError(
                        f"the graph has a cycle through node {self.prefix + name!r}; "
                        "export it again, or cut the cycle off with --inputs"
                    )
                opened.add(name)
                op = node.op
                needed = _needed_inputs(op, node.input[:])
                ahead = self.forward(needed) if op in ("Merge", "RefMerge") else needed
                path.append((node, needed, iter(ahead)))
                break
            else:
                path.pop()
                if user is not None:
                    yield user, inputs

    def forward(self, inputs: list[str]) -> list[str]:
        """A Merge's inputs, less a loop's back edges."""
        producers = [self.nodes.get(_node_name(tensor)) for tensor in inputs]
        return [
            tensor
            for tensor, producer in zip(inputs, producers, strict=True)
            if tensor[:1] == "^" or not (producer and producer.op.endswith("NextIteration"))
        ]

    def edge(self, tensor: str) -> Edge:
        """`tensor` is an argument, `node`, `node:port` or, in a function, `node:output:index`."""
        if edge := self.given.get(tensor):
            return edge
        head, port = split_tensor_name(tensor)
        name, _, output = head.partition(":")
        if imported := self.imported.get(name):
            outputs, _, form = imported
            if form.input_dtypes is None and imported.done and port < limits.NODE_OUTPUTS:
                return _custom_output(imported, output, port)
            port += form.output_starts.get(output, len(outputs)) if output else 0
            if port < len(outputs):
                return outputs[port]
        raise ReadError(f"the graph uses {self.prefix + tensor!r}, an output that its node lacks")

    def controls(self, inputs: Iterable[str]) -> After:
        """The control dependencies among `inputs`."""
        names = [_node_name(x) for x in inputs if x[:1] == "^" and x not in self.given]
        return tuple(node for name in names for node in self._done(name)) if names else ()

    def _done(self, name: str) -> After:
        return self.imported[name].done if name in self.imported else awaited([self.given[name]])


def _node_name(tensor: str) -> str:
    return tensor.partition(":")[0].removeprefix("^")


def _needed_inputs(op: str, inputs: list[str]) -> list[str]:
    if op in op_kinds.SOURCES:
        return []
    return [tensor for tensor in inputs if tensor[:1] == "^"] if op == "Assert" else inputs


def _custom_output(imported: Imported, output: str, port: int) -> Edge:
    """An output of an op that has no definition, with a dtype guessed from the node."""
    (node,) = imported.done
    starts = imported.form.output_starts
    if output and starts.setdefault(output, len(starts)):
        raise ReadError(f"the order of the outputs of {node.op} (node {node.name!r}) is unknown")
    hints = [node.attrs.get(key) for key in ("out_type", "Tout", "dtype", "T")]
    hints += [*(value.dtype for value in node.inputs), DType.FLOAT32]
    while len(node.outputs) <= port:
        value = Value(next(hint for hint in hints if isinstance(hint, DType)))
        value.graph, value.producer = node.graph, node
        node.outputs.append(value)
    return Edge(node.outputs[port])
