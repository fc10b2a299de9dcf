"""An LSTM, GRU or RNN node, with its inputs by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfconv.ir import Builder, Node, Value
from tfconv.ir.rewrite import replace_all

OPS = ("GRU", "LSTM", "RNN")

_BOUNDED_ACTIVATIONS = {"HardSigmoid", "Sigmoid", "Softsign", "Tanh"}


class Layer:
    """Change the fields, then `emit` the changed node and `replace` the old one's outputs."""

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

    def replace(self, b: Builder, results: Sequence[Value]) -> None:
        for old, new in zip(self.node.outputs, results, strict=True):
            b.refine(new, old.shape)
        replace_all(dict(zip(self.node.outputs, results, strict=True)))


def time_major(b: Builder, node: Node) -> list[Value] | None:
    """The outputs of a batch-major node, from a time-major one between Transposes."""
    if not node.attrs.get("layout"):
        return None

    def swapped(x: Any) -> Any:
        return x and b.Transpose(x, perm=[1, 0, 2])

    inputs = [swapped(x) if index in (0, 5, 6) else x for index, x in enumerate(node.inputs)]
    sequence, *states = b.emit(node.op, inputs, node.attrs | {"layout": None}, len(node.outputs))
    return [b.Transpose(sequence, perm=[2, 0, 1, 3]), *map(swapped, states)]
