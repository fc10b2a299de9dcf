"""Hoist loop-invariant values out of a loop's body."""

from __future__ import annotations

from tfconv.ir.builder import Builder
from tfconv.ir.graph import Graph, Value
from tfconv.ir.ops import is_pure


class Invariants:
    """The values that a body has in every iteration, whatever its inputs are."""

    def __init__(self, b: Builder, body: Graph) -> None:
        self._b = b
        self._body = body
        self._nodes = body.nodes()
        self._varying = set(body.inputs)
        for node in self._nodes:
            if not is_pure(node) or not self._varying.isdisjoint(node.inputs):
                self._varying.update(node.outputs)

    def __contains__(self, value: Value) -> bool:
        return value not in self._varying

    def hoist(self, value: Value) -> Value:
        """An invariant `value`, as the builder's graph can use it."""
        if value.graph is not self._body:
            return value
        needed, copies = {value}, dict[Value, Value]()
        for node in reversed(self._nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.inputs)
        for node in self._nodes:
            if not needed.isdisjoint(node.outputs):
                inputs = [copies.get(x, x) for x in node.inputs]
                outputs = self._b.emit(node.op, inputs, node.attrs, len(node.outputs))
                copies.update(zip(node.outputs, outputs, strict=True))
        return copies[value]
