"""Makes source nodes, and carries control edges past the nodes that the importer leaves out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tfconv.errors import ReadError
from tfconv.ir import DType, Graph, Node, Origin, Value

After = tuple[Node, ...]

_MOST_HANDED_ON = 4
"""More control edges than this are bundled by a NoOp, or handing them on would be quadratic."""


class Edge(NamedTuple):
    """A value, and the control dependencies of its user.

    Constants, identities and calls leave no node, so their control edges pass to their users.
    """

    value: Value
    after: After = ()
    referent: DType | None = None
    """If the value is the handle of a TensorFlow 1 reference variable, the variable's dtype."""


class Site(NamedTuple):
    """Where the nodes for one NodeDef go: in `graph`, under `name`, and on the list `created`."""

    graph: Graph
    name: str
    created: list[Node]
    xla_compiled: bool = False
    """Inside `jit_compile=True`. The nodes get this attribute, which a handler may take."""

    def add(
        self,
        op: str,
        edges: Sequence[Edge],
        attrs: dict[str, Any],
        dtypes: list[DType],
        after: After,
    ) -> Node:
        inputs, outputs = [edge.value for edge in edges], [Value(dtype) for dtype in dtypes]
        if self.xla_compiled:
            attrs["xla_compiled"] = True
        node = Node(self.graph, op, inputs, attrs, outputs, Origin(op, self.name))
        waits = [edge.after for edge in edges if edge.after]
        node.after = union(after, *waits) if waits else after
        self.created.append(node)
        return node

    def operands(self, wanted: list[DType] | None, edges: list[Edge], after: After) -> list[Edge]:
        """Check the inputs' dtypes, and insert a read where a reference is used as a value."""
        if [edge.value.dtype for edge in edges] == wanted:
            return edges
        ready = union(after, awaited(edge for edge in edges if not edge.referent))
        handles = {index for index, dtype in enumerate(wanted or ()) if dtype is DType.RESOURCE}
        edges = [edge if i in handles else self.read(edge, ready) for i, edge in enumerate(edges)]
        if wanted is not None:
            self.check("inputs", [edge.value for edge in edges], wanted)
        return edges

    def read(self, edge: Edge, after: After = ()) -> Edge:
        dtype = edge.referent
        if dtype is None:
            return edge
        return Edge(self.add("ReadVariableOp", [edge], {"dtype": dtype}, [dtype], after).output)

    def delayed(self, edge: Edge, after: After) -> Edge:
        return edge._replace(after=self.bundled(union(edge.after, after))) if after else edge

    def settled(self, edge: Edge) -> Edge:
        """Move an edge's control dependencies onto an Identity. They tell its branch or loop."""
        if not edge.after:
            return edge
        dtype = edge.value.dtype
        return Edge(
            self.add("Identity", [edge], {"T": dtype}, [dtype], ()).output, (), edge.referent
        )

    def bundled(self, after: After) -> After:
        return after if len(after) <= _MOST_HANDED_ON else (self.add("NoOp", [], {}, [], after),)

    def check(self, what: str, values: Sequence[Value], wanted: list[DType]) -> None:
        found = [value.dtype for value in values]
        if found != wanted:
            has, needs = (", ".join(map(str, dtypes[:12])) for dtypes in (found, wanted))
            raise ReadError(f"node {self.name!r} is invalid: its {what} are ({has}), not ({needs})")


def union(*groups: After) -> After:
    return tuple({node: None for group in groups for node in group})


def awaited(edges: Iterable[Edge]) -> After:
    """The nodes that must have run before these values exist."""
    return union(*((*edge.after, *filter(None, [edge.value.producer])) for edge in edges))
