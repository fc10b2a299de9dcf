"""What the recurrent operators share: their operands, their activations and the loop over time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from tfconv.errors import Unsupported
from tfconv.handlers.tflite.quantized import permuted
from tfconv.ir import Builder, Node, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import dim, flip, shape_of

ONNX_ACTIVATIONS = {"TANH": "Tanh", "RELU": "Relu"}
"""Those that ONNX's recurrent ops have too."""

_CLIPS = {"RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}

Pass: TypeAlias = Callable[[Value], list[Value]]
"""From a sequence, time first, to the sequence of outputs and then the last state."""


class Grid(NamedTuple):
    """The real values that a quantized tensor can represent."""

    step: float
    lowest: float
    highest: float

    def clip(self, b: Builder, x: Value) -> Value:
        return b.Clip(x, self.lowest, self.highest)

    def round(self, b: Builder, x: Value) -> Value:
        return b.Mul(b.Round(b.Div(self.clip(b, x), self.step)), self.step)


def grids_of(node: Node) -> list[Grid | None]:
    """The grids of an integer kernel's states, output and intermediates. Empty for floats."""
    return [grid and Grid(*grid) for grid in node.attrs.get("grids", ())]


def by_position(inputs: Sequence[Value], node: Node) -> dict[int, Value]:
    """The operands that are present, by their position in the file."""
    return dict(zip(node.attrs["positions"], inputs, strict=True))


def activated(b: Builder, x: Value, activation: str) -> Value:
    if activation in ONNX_ACTIVATIONS:
        return b.apply(ONNX_ACTIVATIONS[activation], x)
    if activation in _CLIPS:
        return b.Clip(x, *_CLIPS[activation])
    if activation != "NONE":
        raise Unsupported(f"has the activation {activation}")
    return x


def linear(b: Builder, x: Value, weights: Value, bias: Value | None = None) -> Value:
    """`weights` is [outputs, inputs]."""
    y = b.MatMul(x, permuted(b, weights, [1, 0]))
    return b.Add(y, bias) if bias else y


def over_time(
    b: Builder, cell: Callable[..., list[Value]], sequence: Value, state: list[Value]
) -> list[Value]:
    """`cell(b, item, *state)` gives the next state, whose first part is also its output."""
    if shape_of(sequence)[0] == 1:
        state = cell(b, b.Squeeze(sequence, [0]), *state)
        return [b.Unsqueeze(state[0], [0]), *state]

    def iterate(inner: Builder, time: Value, *carried: Value) -> Step:
        following = cell(inner, inner.Gather(sequence, time), *carried)
        return Step(following, following[:1])

    *state, outputs = loop(b, iterate, state, count=dim(b, sequence, 0))
    return [outputs, *state]


def one_way(b: Builder, x: Value, run: Pass, time_major: bool) -> list[Value]:
    outputs, *state = run(_swapped(b, x, time_major))
    return [_swapped(b, outputs, time_major), *state]


def both_ways(b: Builder, x: Value, forward: Pass, backward: Pass, node: Node) -> list[Value]:
    """The outputs of each direction, apart or merged, then the state of each."""
    time_major = node.attrs["time_major"]
    x = _swapped(b, x, time_major)
    ahead, *ahead_state = forward(x)
    behind, *behind_state = backward(flip(b, x, 0))
    outputs = [_swapped(b, each, time_major) for each in (ahead, flip(b, behind, 0))]
    if node.attrs["merge_outputs"]:
        outputs = [b.Concat(*outputs, axis=2)]
    return [*outputs, *ahead_state, *behind_state]


def _swapped(b: Builder, x: Value, time_major: bool) -> Value:
    return x if time_major else b.Transpose(x, perm=[1, 0, 2])
