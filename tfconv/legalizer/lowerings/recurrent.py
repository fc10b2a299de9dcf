"""LSTM, GRU and RNN nodes, step by step in a Loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast, dim, flip, split, stack, vector, zeros
from tfconv.legalizer.registry import LOWERINGS
from tfconv.legalizer.workarounds.recurrent.layer import OPS, Layer, time_major
from tfconv.target.restrictions import DEFAULT_ACTIVATIONS

_Activation = Callable[[Builder, Value], Value]

_PARAMETERS = {
    **dict.fromkeys(["Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"], ()),
    **dict.fromkeys(["Elu", "LeakyRelu", "ThresholdedRelu"], ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
}
_REVERSALS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}

LOWERINGS.on(*OPS)(time_major)


@LOWERINGS.on(*OPS)
def step_by_step(b: Builder, node: Node) -> list[Value] | None:
    layer = Layer(node)
    if node.attrs.get("layout") or node.attrs.get("input_forget"):
        return None
    if not layer.activations <= _PARAMETERS.keys():
        return None
    reversals = _REVERSALS[node.attrs.get("direction", "forward")]
    functions, count = _activations(layer, len(reversals)), len(DEFAULT_ACTIVATIONS[node.op])
    passes = [
        _one_way(b, _Cell(b, layer, side, functions[side * count :]), is_reversed)
        for side, is_reversed in enumerate(reversals)
    ]
    rows, *finals = zip(*passes, strict=True)
    return [stack(b, rows, 1), *(stack(b, each) for each in finals)]


def _activations(layer: Layer, directions: int) -> list[_Activation]:
    """Each takes the next alpha and beta, if it has such a parameter."""
    numbers = {name: iter(layer.attrs.get(f"activation_{name}", ())) for name in ("alpha", "beta")}

    def activate(op: str, attrs: dict[str, Any], b: Builder, x: Value) -> Value:
        return b.apply(op, x, **attrs)

    return [
        partial(activate, op, {name: next(numbers[name], None) for name in _PARAMETERS[op]})
        for op in layer.attrs.get("activations", DEFAULT_ACTIVATIONS[layer.node.op] * directions)
    ]


class _Cell:
    """The weights of one direction, and one step with them."""

    def __init__(
        self, b: Builder, layer: Layer, side: int, functions: Sequence[_Activation]
    ) -> None:
        self.layer, self._functions, x = layer, functions, layer.x
        weights, recurrent = (
            b.Transpose(b.Gather(each, side), perm=[1, 0])
            for each in (layer.weights, layer.recurrent_weights)
        )
        self.projected = b.MatMul(x, weights)
        self._inner_bias = None
        if layer.bias:
            outer, self._inner_bias = split(b, b.Gather(layer.bias, side), 2, axis=0)
            self.projected = b.Add(self.projected, outer)
        self._recurrent = recurrent
        self._peepholes = layer.peepholes and split(b, b.Gather(layer.peepholes, side), 3, axis=0)
        shape = vector(b, dim(b, x, 1), dim(b, recurrent, 0))
        self.initial = [
            b.Gather(state, side) if state else zeros(b, shape, x.dtype)
            for state in layer.initial_states[: 1 + (layer.node.op == "LSTM")]
        ]

    def step(self, b: Builder, projected: Value, hidden: Value, *memory: Value) -> list[Value]:
        if self.layer.node.op == "GRU":
            return [self._gru(b, projected, hidden)]
        total = b.Add(projected, self._fed_back(b, hidden))
        return self._lstm(b, total, *memory) if memory else [self._gate(b, 0, total)]

    def _fed_back(self, b: Builder, hidden: Value) -> Value:
        product = b.MatMul(hidden, self._recurrent)
        return b.Add(product, self._inner_bias) if self._inner_bias else product

    def _gate(self, b: Builder, function: int, x: Value) -> Value:
        limit = self.layer.attrs.get("clip", DType.FLOAT32.highest)
        clipped = b.Clip(x, -limit, limit) if limit < DType.FLOAT32.highest else x
        return self._functions[function](b, clipped)

    def _lstm(self, b: Builder, total: Value, memory: Value) -> list[Value]:
        def gate(index: int, seen: Value) -> Value:
            if not self._peepholes:
                return self._gate(b, 0, parts[index])
            return self._gate(b, 0, b.Add(parts[index], b.Mul(self._peepholes[index], seen)))

        parts = split(b, total, 4, axis=1)  # Input, output, forget and candidate.
        fresh = b.Mul(gate(0, memory), self._gate(b, 1, parts[3]))
        memory = b.Add(b.Mul(gate(2, memory), memory), fresh)
        return [b.Mul(gate(1, memory), self._functions[2](b, memory)), memory]

    def _gru(self, b: Builder, projected: Value, hidden: Value) -> Value:
        outer, inner = (split(b, x, 3, axis=1) for x in (projected, self._fed_back(b, hidden)))
        update, reset = (self._gate(b, 0, b.Add(outer[i], inner[i])) for i in (0, 1))
        if self.layer.attrs.get("linear_before_reset"):
            recalled = b.Mul(reset, inner[2])
        else:
            recalled = b.MatMul(b.Mul(reset, hidden), split(b, self._recurrent, 3, axis=1)[2])
            if self._inner_bias:
                recalled = b.Add(recalled, split(b, self._inner_bias, 3, axis=0)[2])
        candidate = self._gate(b, 1, b.Add(outer[2], recalled))
        return b.Add(b.Mul(b.Sub(1, update), candidate), b.Mul(update, hidden))


def _one_way(b: Builder, cell: _Cell, is_reversed: bool) -> list[Value]:
    """The hidden state of each step, then the final states. A step past a length gives zeros."""
    steps, lengths = dim(b, cell.layer.x, 0), cell.layer.lengths
    limits = lengths and b.Unsqueeze(cast(b, lengths, DType.INT64), [1])
    last = b.Sub(steps, 1)

    def iterate(b: Builder, iteration: Value, *states: Value) -> Step:
        time = b.Sub(last, iteration) if is_reversed else iteration
        fresh = cell.step(b, b.Gather(cell.projected, time), *states)
        row = fresh[0]
        if limits:
            is_taken = b.Less(time, limits)
            row = b.Where(is_taken, row, 0)
            fresh = [b.Where(is_taken, *pair) for pair in zip(fresh, states, strict=True)]
        return Step(
            [b.refine(new, old.shape) for new, old in zip(fresh, states, strict=True)], [row]
        )

    *finals, rows = loop(b, iterate, cell.initial, count=steps)
    return [flip(b, rows, 0) if is_reversed else rows, *finals]
