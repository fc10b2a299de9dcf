"""The simple RNN, in its three forms, and SVDF. Each gives its new state as a last output."""

from __future__ import annotations

from functools import partial

from tfconv.errors import Unsupported
from tfconv.handlers.registry import handler
from tfconv.handlers.tflite.sequences import (
    ONNX_ACTIVATIONS,
    activated,
    both_ways,
    by_position,
    grids_of,
    linear,
    one_way,
    over_time,
)
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import dim, pad_axis, reshape, slice_axis, static_dim


@handler("tflite.RNN")
def rnn(
    b: Builder, x: Value, weights: Value, recurrent: Value, bias: Value, state: Value, *, node: Node
) -> list[Value]:
    return _rnn_cell(b, linear(b, x, weights, bias), state, recurrent=recurrent, node=node) * 2


@handler("tflite.UNIDIRECTIONAL_SEQUENCE_RNN")
def sequence_rnn(b: Builder, x: Value, *cell: Value, time_major: bool, node: Node) -> list[Value]:
    return one_way(b, x, partial(_rnn_pass, b, node, *cell), time_major)


@handler("tflite.BIDIRECTIONAL_SEQUENCE_RNN", limits="no auxiliary input")
def bidirectional_rnn(b: Builder, x: Value, *cells: Value, node: Node) -> list[Value]:
    if any(each.static_shape is None or 0 not in each.static_shape for each in cells[8:]):
        raise Unsupported("has an auxiliary input")
    forward, backward = (partial(_rnn_pass, b, node, *cell) for cell in (cells[:4], cells[4:8]))
    return both_ways(b, x, forward, backward, node)


def _rnn_pass(
    b: Builder, node: Node, weights: Value, recurrent: Value, bias: Value, state: Value, x: Value
) -> list[Value]:
    activation = ONNX_ACTIVATIONS.get(node.attrs["fused_activation_function"])
    if activation is None:
        cell = partial(_rnn_cell, recurrent=recurrent, node=node)
        return over_time(b, cell, linear(b, x, weights, bias), [state])
    units = static_dim(weights, 0, "the number of units")
    operands = [weights, recurrent, pad_axis(b, bias, 0, 0, units), state]
    *parameters, initial = (b.Unsqueeze(each, [0]) for each in operands)
    outputs, last = b.multi(
        "RNN", 2, x, *parameters, None, initial, hidden_size=units, activations=[activation]
    )
    return [b.Squeeze(outputs, [1]), b.Squeeze(last, [0])]


def _rnn_cell(
    b: Builder, given: Value, state: Value, *, recurrent: Value, node: Node
) -> list[Value]:
    total = b.Add(given, linear(b, state, recurrent))
    return [activated(b, total, node.attrs["fused_activation_function"])]


@handler("tflite.SVDF")
def svdf(b: Builder, *inputs: Value, rank: int, node: Node) -> list[Value]:
    """Each filter applies time weights to its recent features. A unit sums `rank` filters."""
    given = by_position(inputs, node)
    x, over_features, over_memory, state = (given[position] for position in (0, 1, 2, 4))
    features, activation = linear(b, x, over_features), node.attrs["fused_activation_function"]
    if grid := next(iter(grids_of(node)), None):
        features, activation = grid.round(b, features), "NONE"  # The integer kernel applies none.
    memory = slice_axis(b, reshape(b, state, -1, b.Shape(over_memory)), 2, 1)
    memory = b.Concat(memory, b.Unsqueeze(features, [2]), axis=2)
    units = b.Div(dim(b, over_memory, 0), rank)
    per_unit = b.Mul(dim(b, over_memory, 1), rank)
    terms = reshape(b, b.Mul(memory, over_memory), dim(b, memory, 0), units, per_unit)
    y = b.ReduceSum(terms, [2], keepdims=0)
    y = b.Add(y, given[3]) if 3 in given else y
    return [activated(b, y, activation), reshape(b, memory, b.Shape(state))]
