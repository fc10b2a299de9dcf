"""The LSTM in its three forms: as ONNX's LSTM where that is exact, and else step by step."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.registry import handler
from tfconv.handlers.tflite.sequences import (
    ONNX_ACTIVATIONS,
    Grid,
    activated,
    both_ways,
    by_position,
    grids_of,
    linear,
    one_way,
    over_time,
)
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import dim, pad_axis, rank_of, reshape, shape_of, split, static_dim

_NORM_EPSILON = 1e-8
_GATE_LIMIT = 8.0
"""An integer kernel holds a gate's sum in 16 bits, 12 of them after the point."""

_LIMITS = "the full kernel, with full recurrent weights and no auxiliary input"


@handler("tflite.LSTM", "tflite.UNIDIRECTIONAL_SEQUENCE_LSTM", limits=_LIMITS)
def lstm(b: Builder, *inputs: Value, time_major: bool = True, node: Node) -> list[Value]:
    """The outputs, then the last output and the last cell state."""
    if node.attrs.get("kernel_type") or node.attrs.get("diagonal_recurrent_tensors"):
        raise Unsupported(f"is supported only as {_LIMITS}")
    given = by_position(inputs, node)
    x, run = given[0], partial(_Layer.of(b, given, node).run, b, given[18], given[19])
    if rank_of(x) == 3:
        return one_way(b, x, run, time_major)
    outputs, *state = run(b.Unsqueeze(x, [0]))
    return [b.Squeeze(outputs, [0]), *state]


@handler("tflite.BIDIRECTIONAL_SEQUENCE_LSTM", limits=_LIMITS)
def bidirectional_lstm(b: Builder, *inputs: Value, node: Node) -> list[Value]:
    given = by_position(inputs, node)
    if 39 in given and 0 not in shape_of(given[39]):
        raise Unsupported("has an auxiliary input")
    passes = []
    for shift, state in ((0, 35), (17, 37)):
        own = {p - shift: value for p, value in given.items() if 1 <= p - shift <= 17}
        passes.append(partial(_Layer.of(b, own, node).run, b, given[state], given[state + 1]))
    return both_ways(b, given[0], passes[0], passes[1], node)


class _Gate(NamedTuple):
    weights: Value
    recurrent: Value
    bias: Value
    peephole: Value | None
    norm: Value | None

    def complement(self, b: Builder) -> _Gate:
        """The gate that is one minus this one, since 1 - sigmoid(z) = sigmoid(-z)."""
        weights, recurrent, bias = map(b.Neg, self[:3])
        return _Gate(weights, recurrent, bias, self.peephole and b.Neg(self.peephole), self.norm)


@dataclass
class _Layer:
    gates: list[_Gate]
    """In ONNX's order: input, output, forget, cell."""
    projection: Value | None
    projection_bias: Value | None
    activation: str
    cell_clip: float
    projection_clip: float
    grids: list[Grid | None]
    """An integer kernel has those of its two states and its output, and last its hidden value."""

    @staticmethod
    def of(b: Builder, given: dict[int, Value], node: Node) -> _Layer:
        """The file lists each kind of weight for the gates input, forget, cell and output."""

        def gate(n: int, peephole: int | None) -> _Gate:
            peeping = given.get(peephole) if peephole else None
            return _Gate(given[1 + n], given[5 + n], given[12 + n], peeping, given.get(20 + n))

        forget = gate(1, 10)
        gates = [
            gate(0, 9) if 1 in given else forget.complement(b),
            gate(3, 11),
            forget,
            gate(2, None),
        ]
        return _Layer(
            gates,
            projection=given.get(16),
            projection_bias=given.get(17),
            activation=node.attrs["fused_activation_function"],
            cell_clip=node.attrs["cell_clip"],
            projection_clip=node.attrs["proj_clip"],
            grids=grids_of(node),
        )

    @property
    def units(self) -> int:
        return static_dim(self.gates[0].weights, 0, "the number of units")

    @property
    def is_normalized(self) -> bool:
        return self.gates[2].norm is not None

    def run(self, b: Builder, output: Value, cell: Value, x: Value) -> list[Value]:
        weights, recurrent, bias = (b.Concat(*(g[n] for g in self.gates), axis=0) for n in range(3))
        # Kernels check only the size of a state, so a file may give it any shape.
        state = [reshape(b, output, -1, dim(b, recurrent, 1)), reshape(b, cell, -1, self.units)]
        if self._is_onnx_lstm(x, cell):
            outputs, *state = self._fused(b, x, weights, recurrent, bias, state)
        else:
            given = self._saturated(b, linear(b, x, weights, None if self.is_normalized else bias))
            step = partial(self._step, recurrent=b.Transpose(recurrent, perm=[1, 0]))
            outputs, *state = over_time(b, step, given, state)
        shaped = (
            reshape(b, new, b.Shape(old)) for new, old in zip(state, (output, cell), strict=True)
        )
        if self.grids:
            outputs = _reinterpreted(b, outputs, self.grids[0], self.grids[2])
        return [outputs, *shaped]

    def _is_onnx_lstm(self, x: Value, cell: Value) -> bool:
        """ONNX cannot clip the cell state. With tanh, a step adds at most 1 to it."""
        steps, start = shape_of(x)[0], cell.array
        reach = math.inf
        if self.activation == "TANH" and isinstance(steps, int) and start is not None:
            reach = float(np.abs(start).max(initial=0)) + steps
        is_plain = not (self.projection or self.is_normalized or self.grids or steps == 1)
        return is_plain and self.activation in ONNX_ACTIVATIONS and not 0 < self.cell_clip < reach

    def _fused(
        self,
        b: Builder,
        x: Value,
        weights: Value,
        recurrent: Value,
        bias: Value,
        state: list[Value],
    ) -> list[Value]:
        peepholes = [gate.peephole for gate in self.gates if gate.peephole]
        operands = [weights, recurrent, pad_axis(b, bias, 0, 0, 4 * self.units), None, *state]
        operands.append(b.Concat(*peepholes, axis=0) if peepholes else None)
        outputs, *last = b.multi(
            "LSTM",
            3,
            x,
            *(each and b.Unsqueeze(each, [0]) for each in operands),
            hidden_size=self.units,
            activations=["Sigmoid", *[ONNX_ACTIVATIONS[self.activation]] * 2],
        )
        return [b.Squeeze(outputs, [1]), *(b.Squeeze(each, [0]) for each in last)]

    def _step(
        self, b: Builder, given: Value, output: Value, cell: Value, *, recurrent: Value
    ) -> list[Value]:
        sums = split(b, self._saturated(b, b.Add(given, b.MatMul(output, recurrent))), 4, 1)
        admit, forget, update = (self._gate(b, n, sums[n], cell) for n in (0, 2, 3))
        update = activated(b, update, self.activation)
        cell = b.Add(b.Mul(b.Sigmoid(forget), cell), b.Mul(b.Sigmoid(admit), update))
        cell = _clipped(b, cell, self.cell_clip)
        if self.grids and self.grids[1]:
            cell = self.grids[1].clip(b, cell)
        emit = b.Sigmoid(self._gate(b, 1, sums[1], cell))
        return [self._output(b, b.Mul(emit, activated(b, cell, self.activation))), cell]

    def _gate(self, b: Builder, index: int, total: Value, cell: Value) -> Value:
        """A gate's pre-activation."""
        gate = self.gates[index]
        if gate.peephole:
            total = b.Add(total, b.Mul(cell, gate.peephole))
        if gate.norm:
            return b.LayerNormalization(total, gate.norm, gate.bias, axis=-1, epsilon=_NORM_EPSILON)
        return total

    def _saturated(self, b: Builder, sums: Value) -> Value:
        if self.grids and not self.is_normalized:
            return _clipped(b, sums, _GATE_LIMIT)
        return sums

    def _output(self, b: Builder, hidden: Value) -> Value:
        state_grid, hidden_grid = (self.grids[0], self.grids[-1]) if self.grids else (None, None)
        if hidden_grid:
            hidden = hidden_grid.round(b, hidden)
        if self.projection is None:
            return _reinterpreted(b, hidden, hidden_grid, state_grid)
        output = linear(b, hidden, self.projection, self.projection_bias)
        output = _clipped(b, output, self.projection_clip)
        return state_grid.round(b, output) if state_grid else output


def _clipped(b: Builder, x: Value, limit: float) -> Value:
    return b.Clip(x, -limit, limit) if limit > 0 else x


def _reinterpreted(b: Builder, x: Value, source: Grid | None, target: Grid | None) -> Value:
    """An integer kernel copies integers between tensors without rescaling them."""
    if source is None or target is None or source == target:
        return x
    return b.Add(b.Mul(b.Sub(x, source.lowest), target.step / source.step), target.lowest)
