"""Activations, and the losses that inference graphs sometimes keep."""

from __future__ import annotations

import math

from tfconv.handlers.common.indices import one_hot_mask, within_bounds
from tfconv.handlers.registry import handler, same_as_onnx
from tfconv.ir import Builder, Value
from tfconv.ir.idioms import cast, dim, int64, rank_of

same_as_onnx("Elu", "LogSoftmax", "Relu", "Selu", "Sigmoid", "Softmax", "Softplus", "Softsign")


@handler("Relu6")
def relu6(b: Builder, x: Value) -> Value:
    return b.Clip(x, 0, 6)


@handler("LeakyRelu")
def leaky_relu(b: Builder, x: Value, *, alpha: float) -> Value:
    return b.LeakyRelu(x, alpha=alpha)


@handler("BiasAdd", "BiasAddV1", linear=True)
def bias_add(b: Builder, x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    if data_format.startswith("NC") and rank_of(x) > 2:
        bias = b.Unsqueeze(bias, list(range(1, rank_of(x) - 1)))
    return b.Add(x, bias)


@handler("Dropout")
def dropout(b: Builder, x: Value, uniform: Value, rate: Value, *, selects: bool = False) -> Value:
    """At a rate of zero it is an identity. Otherwise it stays random, as in TensorFlow."""
    if rate.scalar == 0:
        return b.Expand(x, b.Shape(uniform))
    is_dropped = b.Less(uniform, rate)
    if selects:  # Unlike a product, this gives 0 for an infinite `x`, as at a rate of 1.
        return b.Where(is_dropped, 0, x)
    return b.Mul(x, cast(b, b.Not(is_dropped), x.dtype))


@handler("SoftmaxCrossEntropyWithLogits")
def cross_entropy(b: Builder, logits: Value, labels: Value) -> list[Value]:
    """The loss of each row, and its gradient."""
    if logits.shape != labels.shape:
        logits = b.Expand(logits, b.Shape(labels))
    loss = b.Neg(b.ReduceSum(b.Mul(labels, b.LogSoftmax(logits)), [-1], keepdims=0))
    return [loss, b.Sub(b.Softmax(logits), labels)]


@handler("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(
    b: Builder, logits: Value, labels: Value, *, xla_compiled: bool = False
) -> list[Value]:
    """Under XLA a label out of range makes its row NaN."""
    classes = dim(b, logits, -1)
    is_label = one_hot_mask(b, labels, classes)
    loss = b.Neg(b.ReduceSum(b.Where(is_label, b.LogSoftmax(logits), 0), [-1], keepdims=0))
    gradient = b.Sub(b.Softmax(logits), cast(b, is_label, logits.dtype))
    if not xla_compiled:
        return [loss, gradient]
    poison = b.Where(
        within_bounds(b, [int64(b, labels)], [classes]), 0, b.const(math.nan, loss.dtype)
    )
    return [b.Add(loss, poison), b.Add(gradient, b.Unsqueeze(poison, [-1]))]
