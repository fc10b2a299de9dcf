"""Trace a weight back through the ops that were folded into it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from tfconv.ir import Array, Builder, Context, Value
from tfconv.ir.graph import replace
from tfconv.ir.ops import Trait, definition, ops_with

VIEWS = frozenset({"Transpose", *ops_with(Trait.RESHAPES)})
"""The ops that only rearrange a tensor."""


class Step(NamedTuple):
    """An op that computes `result` from the input at `position`."""

    op: str
    inputs: tuple[Value, ...]
    attrs: dict[str, Any]
    result: Value
    position: int = 0

    @property
    def source(self) -> Value:
        return self.inputs[self.position]

    def applied(self, b: Builder, x: Value) -> Value:
        """The same op on `x` in place of its source."""
        inputs = [x if i == self.position else each for i, each in enumerate(self.inputs)]
        return b.apply(self.op, *inputs, **self.attrs)


class Recipes:
    """The last step of each value: its node, or the node that was folded to make it."""

    def __init__(self, context: Context) -> None:
        self._folded: dict[Value, Any] = {}
        for key, results in context.folded.items():
            if len(results) == 1:
                self._folded.setdefault(results[0], key)

    def last_step(self, value: Value) -> Step | None:
        if node := value.producer:
            return Step(node.op, tuple(node.inputs), node.attrs, value)
        if value not in self._folded:
            return None
        op, _, frozen, *inputs = self._folded[value]
        attrs = {name: list(x) if isinstance(x, tuple) else x for name, x in frozen}
        return Step(op, tuple(inputs), attrs, value)


def evaluated(value: Value, depth: int = 4) -> Array | None:
    """The elements of a value that follows from constants, but was too large to be folded."""
    node = value.producer
    kernel = node and definition(node.op).fold
    if not (node and kernel and depth and len(node.outputs) == 1 and all(node.inputs)):
        return value.array
    arrays = [evaluated(x, depth - 1) for x in node.inputs]
    return None if any(array is None for array in arrays) else kernel(*arrays, **node.attrs)


def unfolded(b: Builder, weight: Value, steps: Iterable[Step]) -> Value:
    """`steps` on a constant, as nodes. The file holds `weight`, and runtimes fold the rest."""
    opaque = b.verbatim("Identity", [weight], {}, [Value(weight.dtype, weight.shape)]).output
    result = opaque
    for step in steps:
        result = step.applied(b, result)
    replace(opaque, weight)
    return weight if result is opaque else result
