"""Activation functions from their definitions."""

from __future__ import annotations

import math
from typing import Any

from tfconv.ir import Builder, Node, Value
from tfconv.ir.formulas import expm1, log1p
from tfconv.ir.idioms import along, dim, iota, move_axis, rank_of
from tfconv.legalizer.lowerings.idioms import as_number
from tfconv.legalizer.registry import LOWERINGS, lowering
from tfconv.legalizer.versions.editing import SOFTMAXES

_SELU_ALPHA = 1.6732632423543772848
_SELU_GAMMA = 1.0507009873554804934


def _negative_part(b: Builder, x: Value) -> Value:
    return b.Neg(b.Relu(b.Neg(x))) if x.dtype.is_float else b.Min(x, 0)


@lowering("Relu")
def relu(b: Builder, x: Value) -> Value:
    return b.Max(x, 0)


@lowering("LeakyRelu")
def leaky_relu(b: Builder, x: Value, *, alpha: float = 0.01) -> Value:
    return prelu(b, x, alpha)


@lowering("PRelu")
def prelu(b: Builder, x: Value, slope: Value | float) -> Value:
    return b.Add(b.Relu(x), b.Mul(_negative_part(b, x), slope))


@lowering("ThresholdedRelu")
def thresholded_relu(b: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.Where(b.Greater(x, alpha), x, 0)


@lowering("Elu")
def elu(b: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.Add(b.Relu(x), b.Mul(expm1(b, _negative_part(b, x)), alpha))


@lowering("Selu")
def selu(b: Builder, x: Value, *, alpha: float = _SELU_ALPHA, gamma: float = _SELU_GAMMA) -> Value:
    return b.Mul(elu(b, x, alpha=alpha), gamma)


@lowering("Celu")
def celu(b: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.Mul(b.Elu(b.Div(x, alpha)), alpha)


@lowering("Sigmoid")
def sigmoid(b: Builder, x: Value) -> Value:
    return b.Reciprocal(b.Add(b.Exp(b.Neg(x)), 1))


@lowering("Softplus")
def softplus(b: Builder, x: Value) -> Value:
    return b.Add(b.Relu(x), log1p(b, b.Exp(b.Neg(b.Abs(x)))))


@lowering("Softsign")
def softsign(b: Builder, x: Value) -> Value:
    return b.Div(x, b.Add(b.Abs(x), 1))


@lowering("HardSigmoid")
def hard_sigmoid(b: Builder, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return b.Clip(b.Add(b.Mul(x, alpha), beta), 0, 1)


@lowering("HardSwish")
def hard_swish(b: Builder, x: Value) -> Value:
    return b.Mul(x, b.HardSigmoid(x, alpha=1 / 6, beta=0.5))


@lowering("Mish")
def mish(b: Builder, x: Value) -> Value:
    return b.Mul(x, b.Tanh(b.Softplus(x)))


@lowering("Swish")
def swish(b: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.Mul(x, b.Sigmoid(x if alpha == 1 else b.Mul(x, alpha)))


@lowering("Gelu")
def gelu(b: Builder, x: Value, *, approximate: str = "none") -> Value:
    """In the order of operations that runtimes recognize and fuse."""
    if approximate == "tanh":
        cubic = b.Add(x, b.Mul(b.Pow(x, 3), 0.044715))
        scaled = b.Mul(cubic, math.sqrt(2 / math.pi))
        # onnxruntime's fused kernel takes no scalar, so a scalar's formula must not match.
        step = b.Squeeze(b.Tanh(b.Unsqueeze(scaled, [0])), [0]) if x.rank == 0 else b.Tanh(scaled)
    else:
        step = b.Erf(b.Div(x, math.sqrt(2)))
    return b.Mul(b.Mul(x, 0.5), b.Add(step, 1))


@LOWERINGS.on(*SOFTMAXES)
def over_the_last_axis(b: Builder, node: Node) -> Value | None:
    x, axis = node.inputs[0], node.attrs["axis"]
    if axis == rank_of(x) - 1:
        return None
    result = b.apply(node.op, move_axis(b, x, axis, -1), axis=-1)
    return move_axis(b, result, -1, axis)


@lowering("Softmax")
def softmax(b: Builder, x: Value, *, axis: int) -> Value:
    powers = b.Exp(b.Sub(x, b.ReduceMax(x, [axis])))
    return b.Div(powers, b.ReduceSum(powers, [axis]))


@lowering("LogSoftmax")
def log_softmax(b: Builder, x: Value, *, axis: int) -> Value:
    shifted = b.Sub(x, b.ReduceMax(x, [axis]))
    return b.Sub(shifted, b.Log(b.ReduceSum(b.Exp(shifted), [axis])))


@lowering("Hardmax")
def hardmax(b: Builder, x: Value, *, axis: int) -> Value:
    positions = along(b, iota(b, dim(b, x, axis)), axis, rank_of(x))
    return as_number(b, b.Equal(b.ArgMax(x, axis=axis), positions), x)


@lowering("Dropout")
def dropout_at_inference(b: Builder, x: Value, *training: Any, **_: Any) -> Value | None:
    is_off = len(training) < 2 or training[1].scalar is False
    return x if is_off else None
