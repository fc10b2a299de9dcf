"""Quantize, dequantize, and rearrange a value before it is dequantized."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfconv.errors import Unsupported
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Tensor, Value
from tfconv.ir.idioms import cast


@handler("tflite.QUANTIZE", limits="to 8 or 16 bits")
def quantize(
    b: Builder, x: Value, *, scale: Tensor, zero_point: Tensor, axis: int | None = None
) -> Value:
    if zero_point.dtype.bits > 16 or not x.dtype.is_float:
        raise Unsupported(f"cannot turn {x.dtype} into {zero_point.dtype}")
    return b.QuantizeLinear(
        cast(b, x, DType.FLOAT32), b.const(scale), b.const(zero_point), axis=axis
    )


@handler("tflite.DEQUANTIZE")
def dequantize(
    b: Builder,
    x: Value,
    *,
    scale: Tensor | None = None,
    zero_point: Tensor | None = None,
    axis: int | None = None,
) -> Value:
    """Without a scale it widens half precision."""
    if x.dtype.is_float:
        return cast(b, x, DType.FLOAT32)
    if scale is None or x.dtype is DType.INT64:
        raise Unsupported(f"cannot take {x.dtype} of this kind")
    return b.DequantizeLinear(x, b.const(scale), b.const(zero_point), axis=axis)


def rearranged(b: Builder, x: Value, rearrange: Callable[[Value], Value]) -> Value:
    """`rearrange(x)`, done before `x` is dequantized: a runtime fuses only what is adjacent."""
    node = x.producer
    if node is None or node.op != "DequantizeLinear" or node.inputs[1].shape != ():
        return rearrange(x)
    return b.DequantizeLinear(rearrange(node.inputs[0]), *node.inputs[1:])


def permuted(b: Builder, x: Value, order: Sequence[int]) -> Value:
    """A Transpose that, like `rearranged`, goes before the dequantizing, per-channel or not."""
    node = x.producer
    if node is None or node.op != "DequantizeLinear" or "axis" not in node.attrs:
        return rearranged(b, x, lambda each: b.Transpose(each, perm=order))
    integers = b.Transpose(node.inputs[0], perm=order)
    return b.DequantizeLinear(integers, *node.inputs[1:], axis=order.index(node.attrs["axis"]))
