"""Print a graph as text, one node to a line, with subgraphs indented under their nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count

from tfconv.ir.graph import Graph, Node, Value, describe_shape, operands
from tfconv.ir.tensor import Tensor
from tfconv.text import printable

_MOST_ELEMENTS = 8


def format_graph(graph: Graph) -> str:
    """Values are numbered in order. Control characters in a model's names are escaped."""
    return "".join(printable(line) + "\n" for line in _Printer().lines(graph, "graph"))


class _Printer:
    def __init__(self) -> None:
        self._numbers: dict[Value, int] = defaultdict(count().__next__)

    def lines(self, graph: Graph, title: str) -> Iterator[str]:
        yield f"{title}({self._declared(graph.inputs)}):"
        for node in _ordered(graph):
            yield from (f"  {line}" for line in self._node_lines(node))
        yield f"  return {', '.join(map(self._used, graph.outputs))}"

    def _node_lines(self, node: Node) -> Iterator[str]:
        arguments = [self._used(x) for x in node.inputs]
        subgraphs = []
        for name, attribute in node.attrs.items():
            items = attribute if isinstance(attribute, list) else [attribute]
            if items and isinstance(items[0], Graph):
                subgraphs += [(name, each) for each in items]
            else:
                text = _constant(attribute) if isinstance(attribute, Tensor) else attribute
                arguments.append(f"{name}={text}")
        after = "".join(f", after {earlier.name}" for earlier in node.after)
        call = f"{node.op}({', '.join(arguments)})"
        yield f"{self._declared(node.outputs)} = {call}  # {node.name}{after}"
        for name, subgraph in subgraphs:
            yield from (f"  {line}" for line in self.lines(subgraph, name))

    def _declared(self, values: Iterable[Value]) -> str:
        return ", ".join(
            f"{self._used(x)}{f' {x.name!r}' if x.name and not x.producer else ''}: "
            f"{x.dtype}{describe_shape(x.shape)}"
            for x in values
        )

    def _used(self, value: Value | None) -> str:
        if value is None:
            return "_"
        return _constant(value.tensor) if value.tensor else f"%{self._numbers[value]}"


def _constant(tensor: Tensor) -> str:
    """Only a small constant shows its elements, so that no weight is loaded."""
    elements = tensor.load().ravel().tolist() if tensor.size <= _MOST_ELEMENTS else ["..."]
    return f"{tensor.dtype}{describe_shape(tensor.shape)}{{{', '.join(map(str, elements))}}}"


def _ordered(graph: Graph) -> list[Node]:
    """Like `graph.nodes()`, but it copes with the cycles of TensorFlow 1's loops."""
    order: dict[Node, None] = {}
    opened: set[Node] = set()
    pending = [graph.sink]
    while pending:
        node = pending[-1]
        if node in opened:
            order[pending.pop()] = None
            continue
        opened.add(node)
        earlier = reversed([*(x.producer for x in operands(node)), *node.after])
        pending += [each for each in earlier if each and each.graph is graph and each not in opened]
    return list(order)[:-1]
