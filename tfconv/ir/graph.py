"""Values, nodes and graphs. Source graphs and ONNX graphs are both made of these.

A graph keeps no list of nodes: it is whatever its outputs depend on. So a rewrite builds new nodes
anywhere and calls `replace`, and what nothing needs any more is gone.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, cast

import numpy as np

from tfconv.errors import ReadError
from tfconv.ir.dialects import unqualified
from tfconv.ir.dims import Shape, Variable, is_static, variables_in
from tfconv.ir.dtypes import DType
from tfconv.ir.tensor import Array, Tensor

_WIDE = 64
_producer_of = attrgetter("producer")


class Origin(NamedTuple):
    """The source node from which an ONNX node was made."""

    op: str
    name: str


class Value:
    """A graph input, a constant, or a node's output. A `shape` of None is an unknown rank."""

    __slots__ = ("dtype", "elements", "graph", "name", "producer", "shape", "tensor", "users")

    def __init__(self, dtype: DType, shape: Shape | None = None, name: str = "") -> None:
        self.dtype = dtype
        self.shape = shape
        self.name = name
        self.graph: Graph | None = None  # None for a constant, which every graph may use.
        self.producer: Node | None = None
        self.users: dict[Node, None] = {}  # An ordered set, so that results are reproducible.
        self.tensor: Tensor | None = None
        # For a small integer or bool tensor, such as a shape: each element as a Dim, or None.
        self.elements: Array | None = None

    @staticmethod
    def constant(tensor: Tensor, name: str = "") -> Value:
        value = Value(tensor.dtype, tensor.shape, name)
        value.tensor = tensor
        return value

    @staticmethod
    def of(data: Any, dtype: DType) -> Value:
        """A small constant, where there is no builder to make it."""
        return Value.constant(Tensor.of(np.array(data, dtype.numpy)))

    def __repr__(self) -> str:
        return f"<{self.name or self.op or 'value'}: {self.dtype}{describe_shape(self.shape)}>"

    @property
    def op(self) -> str | None:
        """The op that produces it."""
        return self.producer.op if self.producer else None

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        return self.shape if is_static(self.shape) else None  # type: ignore[return-value]

    @property
    def is_constant(self) -> bool:
        return self.tensor is not None

    @property
    def array(self) -> Array | None:
        """A constant's elements. This loads a weight, so ask `is_constant` if that will do."""
        return None if self.tensor is None else self.tensor.load()

    @property
    def scalar(self) -> Any:
        """The element of a constant that has just one, else None."""
        return self.tensor.load().item() if self.tensor and self.tensor.size == 1 else None

    def place_variables(self) -> list[Variable]:
        """The variables in its shape and elements. New ones get its graph's depth and its name."""
        depth = self.graph.depth if self.graph else 0
        dims = [*(self.shape or ()), *(() if self.elements is None else self.elements.flat)]
        found = variables_in(dims)
        if [variable for variable in found if variable.depth is None or variable.depth > depth]:
            name = (self.producer.name if self.producer else self.name).removesuffix(":0")
            for axis, dim in enumerate(dims):
                for variable in variables_in([dim]):
                    variable.place(depth, f"{name}_dim{axis}")
        return found


class Node:
    """One op. An absent optional input is None, and a subgraph is an attribute."""

    __slots__ = (
        "_places",
        "after",
        "attrs",
        "graph",
        "inputs",
        "is_live",
        "op",
        "origin",
        "outputs",
    )

    def __init__(
        self,
        graph: Graph,
        op: str,
        inputs: Iterable[Value | None],
        attrs: dict[str, Any],
        outputs: Sequence[Value],
        origin: Origin,
    ) -> None:
        self.graph = graph
        self.op = op
        # Typed without None, since a required input is never absent. See `input_at`.
        self.inputs = cast("list[Value]", list(inputs))
        self.attrs = attrs
        self.outputs = list(outputs)
        self.origin = origin
        self.after: Sequence[Node] = ()  # Control edges. In ONNX they only order the file.
        self.is_live = True
        self._places: tuple[list[Value], dict[Value, list[int]]] | None = None
        for value in self.inputs:
            if value is not None:
                value.users[self] = None
        for value in outputs:
            value.graph, value.producer = graph, self
        for subgraph in self.subgraphs():
            subgraph.owner, subgraph.parent = self, graph

    def __repr__(self) -> str:
        return f"<{self.op} {self.name!r}>"

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def output(self) -> Value:
        return self.outputs[0]

    def input_at(self, position: int) -> Value | None:
        """An optional input. Use this, and not `inputs`, for one that may be absent."""
        return self.inputs[position] if position < len(self.inputs) else None

    def inner_nodes(self) -> list[Node]:
        """The nodes of its subgraphs, at any depth."""
        return [node for subgraph in self.subgraphs() for node in subgraph.walk()]

    def subgraphs(self) -> list[Graph]:
        found: list[Graph] = []
        if not self.attrs:
            return found
        for value in self.attrs.values():
            if type(value) is Graph:
                found.append(value)
            elif type(value) is list and value and type(value[0]) is Graph:
                found += value
        return found

    def swap_input(self, old: Value, new: Value) -> None:
        if len(self.inputs) <= _WIDE:
            self.inputs = [new if value is old else value for value in self.inputs]
            return
        # Searching a wide node for each of its inputs in turn would be quadratic.
        if self._places is None or self._places[0] is not self.inputs:
            self.inputs = list(self.inputs)
            self._places = self.inputs, {}
            for place, value in enumerate(self.inputs):
                self._places[1].setdefault(value, []).append(place)
        places = self._places[1].pop(old, [])
        self._places[1].setdefault(new, []).extend(places)
        for place in places:
            self.inputs[place] = new

    def set_inputs(self, inputs: Iterable[Value | None]) -> None:
        """Rewire this node, and drop what only its former inputs needed."""
        former, self.inputs = self.inputs, cast("list[Value]", list(inputs))
        for value in former:
            if value is not None:
                value.users.pop(self, None)
        for value in self.inputs:
            if value is not None:
                value.users[self] = None
        discard_unused(value.producer for value in former if value and value.producer)


class Graph:
    """Inputs, and the outputs computed from them. A subgraph may use its parents' values."""

    __slots__ = ("equal_nodes", "inputs", "owner", "parent", "sink")

    def __init__(self, parent: Graph | None = None) -> None:
        self.parent = parent
        self.owner: Node | None = None
        self.inputs: list[Value] = []
        # The outputs are this node's inputs, so that a rewrite treats them like any other use.
        self.sink = Node(self, "Return", [], {}, [], Origin("Return", ""))
        self.equal_nodes: dict[Any, Node] = {}  # For common subexpression elimination.

    @property
    def depth(self) -> int:
        """How many graphs enclose this one."""
        return self.parent.depth + 1 if self.parent else 0

    @property
    def outputs(self) -> list[Value]:
        return self.sink.inputs

    @outputs.setter
    def outputs(self, values: Iterable[Value]) -> None:
        self.sink.set_inputs(values)

    def add_input(self, dtype: DType, shape: Shape | None, name: str = "") -> Value:
        value = Value(dtype, shape, name)
        value.graph = self
        value.place_variables()
        self.inputs.append(value)
        return value

    def add_node(
        self,
        op: str,
        inputs: Iterable[Value | None],
        attrs: dict[str, Any],
        dtypes: Iterable[DType],
        name: str,
    ) -> Node:
        """Add a source node, with one output for each of `dtypes`. ONNX nodes need a `Builder`."""
        origin = Origin(unqualified(op), name)
        return Node(self, op, inputs, attrs, [Value(dtype) for dtype in dtypes], origin)

    def nodes(self) -> list[Node]:
        """The nodes that the outputs need, each after those it depends on."""
        order: list[Node] = []
        finished = {self.sink: False}
        path = [(self.sink, _dependencies(self.sink))]
        while path:
            node, pending = path[-1]
            for earlier in pending:
                if earlier.graph is not self:
                    continue
                if earlier not in finished:
                    finished[earlier] = False
                    path.append((earlier, _dependencies(earlier)))
                    break
                if not finished[earlier]:
                    raise ReadError(
                        f"the graph has a cycle through node {earlier.name!r}; export it again"
                    )
            else:
                finished[node] = True
                order.append(node)
                path.pop()
        return order[:-1]

    def walk(self) -> list[Node]:
        """Like `nodes`, with each subgraph's nodes before the node that owns it."""
        order = []
        for node in self.nodes():
            for subgraph in node.subgraphs() if node.attrs else ():
                order += subgraph.walk()
            order.append(node)
        return order

    def captures(self) -> list[Value]:
        """The values of enclosing graphs that this one uses, constants aside."""
        used: dict[Value, None] = {}
        reached, seen = [self.sink], set()
        for node in reached:
            values = operands(node)
            used.update(dict.fromkeys(values))
            for earlier in [*(value.producer for value in values), *node.after]:
                if earlier and earlier.graph is self and earlier not in seen:
                    seen.add(earlier)
                    reached.append(earlier)
        return [value for value in used if value.graph is not None and value.graph is not self]

    def prune(self) -> None:
        """Forget the nodes that were built and never used, so that `users` is exact."""
        needed: set[Node] = set()
        values: set[Value] = set()
        graphs = [self]
        for graph in graphs:
            values.update(graph.inputs)
            for node in [*graph.nodes(), graph.sink]:
                needed.add(node)
                values.update(node.inputs, node.outputs)
                graphs += node.subgraphs()
        for value in filter(None, values):
            if not needed.issuperset(value.users):
                for user in [user for user in value.users if user not in needed]:
                    user.is_live = False
                    del value.users[user]


def operands(node: Node) -> list[Value]:
    """All that `node` reads: its inputs, and what its subgraphs capture."""
    values = [value for value in node.inputs if value is not None]
    for subgraph in node.subgraphs():
        values += subgraph.captures()
    return values


def replace(old: Value, new: Value) -> None:
    """Make every user of `old` use `new`, which must not depend on `old`."""
    if old is new:
        return
    if new.shape is None:
        new.shape = old.shape
    for user in old.users:
        user.swap_input(old, new)
        new.users[user] = None
    old.users = {}
    if old.producer:
        discard_unused([old.producer])


def discard_unused(nodes: Iterable[Node]) -> None:
    """Drop those of `nodes` whose outputs nothing uses, then what only they used."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if not node.is_live or any(value.users for value in node.outputs):
            continue
        node.is_live = False
        pending += [graph.sink for graph in node.subgraphs() if graph.owner is node]
        for value in node.inputs:
            if value is not None:
                value.users.pop(node, None)
                if value.producer and not value.users:
                    pending.append(value.producer)


def describe_shape(shape: Shape | None) -> str:
    return "[...]" if shape is None else f"[{','.join(map(str, shape))}]"


def _dependencies(node: Node) -> Iterator[Node]:
    values = operands(node) if node.attrs and node.subgraphs() else node.inputs
    producers = filter(None, map(_producer_of, filter(None, values)))
    return chain(producers, node.after) if node.after else producers
