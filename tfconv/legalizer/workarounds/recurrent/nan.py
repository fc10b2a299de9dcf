"""Carry NaN through onnxruntime's recurrent kernels.

The LSTM and GRU kernels clamp each gate as they add its bias, and that turns NaN into a number, as
some activations do too. So the first step with a NaN is found apart from the node, and NaN is added
to the results from that step on.

A layer with a computed initial state often takes one step at a time, and so many nodes would cost
too much. Its bias becomes the weight of one more feature, which is always 1: without a bias the
kernels keep NaN. On a long sequence that is the slower way, by about 6%. It also serves a layer
whose weights may hold NaN.
"""

from __future__ import annotations

import math

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, dim, iota, pad_axis, slice_axis, split, stack
from tfconv.ir.rewrite import P, match
from tfconv.legalizer.workarounds.recurrent.finiteness import is_finite
from tfconv.legalizer.workarounds.recurrent.layer import Layer

_LOSE_NAN = {"GRU": set(), "LSTM": {"Relu"}, "RNN": {"HardSigmoid", "Relu"}}
_PROBED_UNITS = 16
"""Two infinite features cancel to NaN in half of the units, so that so many rarely all miss it."""


class NanGuard:
    """A flag is a number that is not negative. It is NaN where the results must be NaN."""

    def __init__(self) -> None:
        # For a guarded layer's Y: the node's own Y, which is finite, a flag for each row, and
        # which rows the layer computed.
        self._flagged: dict[Value, tuple[Value, Value, Value | None]] = {}

    def apply(self, b: Builder, node: Node) -> list[Value] | None:
        layer = Layer(node)
        is_lossy = bool(layer.activations & _LOSE_NAN[node.op])
        is_clamped = node.op != "RNN" and layer.bias is not None
        if not (is_lossy or is_clamped):
            return None
        weights = [each for each in layer.parameters if not is_finite(each)]
        is_rest_finite = not weights and is_finite(*layer.initial_states)
        if is_rest_finite and is_finite(layer.x):
            return None
        if is_lossy or is_rest_finite or _has_bias_inside_reset(b, layer):
            return layer.with_known_shapes(b, self._add_nan_to_results(b, layer, weights))
        return layer.with_known_shapes(b, _move_bias_to_weights(b, layer))

    def _add_nan_to_results(self, b: Builder, layer: Layer, weights: list[Value]) -> list[Value]:
        """`weights` are those of the layer's parameters that may hold NaN."""
        below = match(P.Squeeze("y", 1), layer.x)
        if below and below["y"] in self._flagged:
            y, flags, is_taken = self._flagged[below["y"]]
            layer.x, flags = b.Squeeze(y, [1]), _zero_unless(b, is_taken, flags)
        else:
            flags = _flag_steps(b, layer)
        for each in weights:
            flags = b.Add(flags, b.ReduceL1(each, keepdims=0))
        y, *finals = layer.emit(b)
        is_taken = _steps_taken(b, layer)
        flags = _zero_unless(b, is_taken, flags)
        direction = layer.attrs.get("direction", "forward")
        reversals = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
        sums = [b.CumSum(flags, 0, reverse=each or None) for each in reversals[direction]]
        rows, last = stack(b, sums, 1), b.ReduceL1(flags, [0, 2])
        suspects = [state for state in layer.initial_states if not is_finite(state)]
        for initial in suspects:
            at_start = b.ReduceL1(b.Mul(initial, 0), [2])
            rows, last = b.Add(rows, at_start), b.Add(last, at_start)
        rows = _zero_unless(b, is_taken and b.Unsqueeze(is_taken, [1]), rows)
        results = [b.Add(y, b.Min(rows, 0)), *(b.Add(final, b.Min(last, 0)) for final in finals)]
        if len(sums) == 1 and layer.is_bounded and not suspects:
            self._flagged[results[0]] = y, sums[0], is_taken
        return results


def _has_bias_inside_reset(b: Builder, layer: Layer) -> bool:
    if not layer.attrs.get("linear_before_reset") or layer.bias is None:
        return False
    inner = split(b, layer.bias, 6, axis=1)[-1].array
    return inner is None or bool(inner.any())


def _move_bias_to_weights(b: Builder, layer: Layer) -> list[Value]:
    assert layer.bias
    bias = b.Add(*split(b, layer.bias, 2, axis=1))
    if bias.array is None or bias.array.any():
        layer.x = pad_axis(b, layer.x, 2, 0, 1, fill=1)
        layer.weights = b.Concat(layer.weights, b.Unsqueeze(bias, [2]), axis=2)
    layer.bias = None
    if not layer.is_bounded:
        layer.attrs.setdefault("clip", math.inf)  # The default makes an infinity finite.
    return layer.emit(b)


def _flag_steps(b: Builder, layer: Layer) -> Value:
    """A flag for each step and item, of shape [time, batch, 1].

    One infinite feature only saturates bounded activations. Others pass it on to every unit, and
    the next step subtracts those infinities from each other.
    """
    if not layer.is_bounded:
        return b.ReduceL1(b.Mul(layer.x, 0), [2])
    some_units = slice_axis(b, b.Gather(layer.weights, 0), 0, 0, _PROBED_UNITS)
    return b.ReduceL1(b.MatMul(layer.x, b.Transpose(some_units, perm=[1, 0])), [2])


def _steps_taken(b: Builder, layer: Layer) -> Value | None:
    """Whether each step is within its item's length, if the node has lengths."""
    if layer.lengths is None:
        return None
    steps = b.Unsqueeze(iota(b, dim(b, layer.x, 0)), [1, 2])
    return b.Less(steps, b.Unsqueeze(cast(b, layer.lengths, DType.INT64), [1]))


def _zero_unless(b: Builder, condition: Value | None, flags: Value) -> Value:
    return flags if condition is None else b.Where(condition, flags, 0)
