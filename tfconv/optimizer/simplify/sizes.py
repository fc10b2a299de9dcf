"""Compute shape vectors straight from the tensors that have those sizes, and in int64."""

from __future__ import annotations

from collections import ChainMap
from itertools import groupby
from typing import Any, NamedTuple

from tfconv.ir import Builder, Context, DType, Graph, Node, Symbol, Value
from tfconv.ir.idioms import cast, flatten, int64
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import listed
from tfconv.ir.rewrite import OnnxStage, replace_all


class _Axis(NamedTuple):
    tensor: Value
    number: int


def rebuild_sizes(stage: OnnxStage) -> None:
    replacements: dict[Value, Value] = {}
    _Sizes(stage.context, ChainMap(), replacements).visit(stage.graph)
    rewired = {user for value in replacements for user in value.users}
    replace_all(replacements)
    stage.graph.prune()
    _share_equal_nodes(stage, rewired)


def _share_equal_nodes(stage: OnnxStage, rewired: set[Node]) -> None:
    """Layers that now read the same sizes also share their positions, masks and the like."""
    for node in stage.graph.walk() if rewired else ():
        if node in rewired and node.is_live and (same := stage.builder(node).simpler(node)):
            rewired.update(user for value in node.outputs for user in value.users)
            replace_all(dict(zip(node.outputs, same, strict=True)))


class _Sizes:
    """Visits nodes in order, so that it uses only values that are already computed."""

    def __init__(
        self, context: Context, known: ChainMap[Any, Any], replacements: dict[Value, Value]
    ) -> None:
        self.context = context
        # A symbol gives the first measured axis or number that holds it; a value, its int64 twin.
        self.known = known
        self.replacements = replacements

    def visit(self, graph: Graph) -> None:
        self._learn_dims(graph.inputs)
        for node in graph.nodes():
            for subgraph in node.subgraphs():
                _Sizes(self.context, self.known.new_child(), self.replacements).visit(subgraph)
            if node.op == "Shape":
                self._learn_dims(node.inputs)
            if _gives_sizes(node):
                self._rebuild(node)

    def _learn_dims(self, tensors: list[Value]) -> None:
        for tensor in tensors:
            for axis, dim in enumerate(tensor.shape or ()):
                if isinstance(dim, Symbol) and dim not in self.known:
                    self.known[dim] = _Axis(tensor, axis)

    def _rebuild(self, node: Node) -> None:
        if node.output in self.known:  # It is an earlier value's twin.
            return
        b = Builder(self.context, node.graph, node.origin)
        twins: Any = [self._assembled(b, value) for value in node.outputs]
        if None in twins:
            twins = self._replayed(b, node)
        for position, value in enumerate(node.outputs):
            twin = twins[position] if twins else int64(b, value)
            self.known[value] = self.known[twin] = twin
            size, *others = listed(value) or [0]
            if isinstance(size, Symbol) and not others:
                self.known.setdefault(size, twin)
            if twins and not all(map(_gives_sizes, value.users)):
                self.replacements[value] = cast(b, twin, value.dtype)

    def _assembled(self, b: Builder, value: Value) -> Value | None:
        """`value` from constants and sizes that are at hand, if all of them are."""
        parts = [
            dim if isinstance(dim, int) else self.known.get(dim) for dim in listed(value) or []
        ]
        if None in parts or not parts:
            return None
        if value.rank == 0 and isinstance(part := parts[0], _Axis):
            return b.Gather(self._shape(b, part.tensor), part.number)
        if len(parts) == 1 and isinstance(parts[0], Value):
            return b.Reshape(parts[0], b.const(value.shape, DType.INT64))
        pieces = []
        for _, run in groupby(enumerate(parts), _run_of):
            first, *others = [part for _, part in run]
            if isinstance(first, _Axis):
                pieces.append(self._shape(b, first.tensor, first.number, 1 + len(others)))
            else:
                pieces.append(
                    flatten(b, first) if type(first) is Value else b.const([first, *others])
                )
        return b.Reshape(b.Concat(*pieces, axis=0), b.const(value.shape, DType.INT64))

    def _shape(self, b: Builder, x: Value, start: int = 0, count: int | None = None) -> Value:
        """A Shape node in the graph of `x`, so that no loop computes it repeatedly."""
        assert x.graph is not None
        end = None if count is None or start + count == x.rank else start + count
        return Builder(self.context, x.graph, b.origin).Shape(x, start=start or None, end=end)

    def _replayed(self, b: Builder, node: Node) -> list[Value] | None:
        """Rebuild the node in int64, which is exact for numbers that are known to be sizes."""
        is_variadic = node.op == "Concat" or node.op in ops_with(Trait.BROADCASTING)
        first, stop = int(node.op == "Where"), len(node.inputs) if is_variadic else 1
        if node.op in ("Shape", "Size"):
            return node.outputs
        if not all(x.is_constant or x in self.known for x in node.inputs[first:stop]):
            return None
        data = [self.known.get(x) or int64(b, x) for x in node.inputs[first:stop]]
        if node.op == "Cast":
            return data
        return b.emit(
            node.op,
            [*node.inputs[:first], *data, *node.inputs[stop:]],
            node.attrs,
            len(node.outputs),
        )


def _gives_sizes(node: Node) -> bool:
    """Whether every element of every output is known, as a number or a symbol."""
    return bool(node.outputs) and all(
        value.elements is not None
        and value.dtype.is_integer
        and None not in list(value.elements.flat)
        for value in node.outputs
    )


def _run_of(numbered: tuple[int, Any]) -> Any:
    """A `groupby` key that joins adjacent constants, and consecutive axes of one tensor."""
    position, part = numbered
    if isinstance(part, _Axis):
        return part.tensor, part.number - position
    return position if isinstance(part, Value) else None
