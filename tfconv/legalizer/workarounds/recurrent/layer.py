"""An LSTM, GRU or RNN node, with its inputs by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfconv.ir import Builder, Node, Value

OPS = ("GRU", "LSTM", "RNN")

_BOUNDED_ACTIVATIONS = {"HardSigmoid", "Sigmoid", "Softsign", "Tanh"}


class Layer:
    """Change the fields, then `emit` a node with the changes."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.attrs = dict(node.attrs)
        inputs: list[Any] = [*node.inputs, *[None] * 5]
        self.x: Value = inputs[0]
        self.weights: Value = inputs[1]
        self.recurrent_weights: Value = inputs[2]
        self.bias: Value | None = inputs[3]
        self.lengths: Value | None = inputs[4]
        self.initial_states: list[Value | None] = inputs[5:7]
        self.peepholes: Value | None = inputs[7]

    @property
    def parameters(self) -> list[Value]:
        return [x for x in (self.weights, self.recurrent_weights, self.bias, self.peepholes) if x]

    @property
    def activations(self) -> set[str]:
        return set(self.attrs.get("activations", ()))

    @property
    def is_bounded(self) -> bool:
        """Whether its activations are finite for an infinite argument, as the default ones are."""
        return self.activations <= _BOUNDED_ACTIVATIONS

    def emit(self, b: Builder) -> list[Value]:
        inputs = [self.x, self.weights, self.recurrent_weights, self.bias, self.lengths]
        inputs += [*self.initial_states, self.peepholes]
        return b.emit(self.node.op, inputs, self.attrs, len(self.node.outputs))

    def with_known_shapes(self, b: Builder, results: Sequence[Value]) -> list[Value]:
        """`results`, refined by the shapes of the outputs that they replace."""
        return [b.refine(y, old.shape) for y, old in zip(results, self.node.outputs, strict=True)]


def time_major(b: Builder, node: Node) -> list[Value] | None:
    """The outputs of a batch-major node, from a time-major one between Transposes."""
    x = node.inputs[0]
    b.shapes.refine(x.graph or b.graph, x, [None] * 3)  # The guards need its rank.
    if not node.attrs.get("layout"):
        return None

    def swapped(x: Any) -> Any:
        return x and b.Transpose(x, perm=[1, 0, 2])

    inputs = [swapped(x) if index in (0, 5, 6) else x for index, x in enumerate(node.inputs)]
    sequence, *states = b.emit(node.op, inputs, node.attrs | {"layout": None}, len(node.outputs))
    results = [b.Transpose(sequence, perm=[2, 0, 1, 3]), *map(swapped, states)]
    return Layer(node).with_known_shapes(b, results)
