"""Tensors that hold one number everywhere, whatever their shape."""

from __future__ import annotations

from tfconv.ir import Value
from tfconv.ir.ops import Trait, ops_with


def is_zero(value: Value) -> bool:
    return _is_filled_with(value, 0)


def without_ones(value: Value) -> Value:
    """`value` without factors of one, which is what Keras 2's dropout masks are at inference."""
    node = value.producer
    for factor, other in (node.inputs, node.inputs[::-1]) if node and node.op == "Mul" else ():
        keeps_columns = other.shape and value.shape and other.shape[1:] == value.shape[1:]
        if keeps_columns and _is_filled_with(factor, 1):
            return other
    return value


def _is_filled_with(value: Value, number: int) -> bool:
    while value.producer and value.op in ops_with(Trait.MOVES_DATA):
        value = value.producer.inputs[0]
    if value.producer and value.op == "ConstantOfShape":
        fill = value.producer.attrs.get("value")
        return bool((fill.load().item() if fill else 0) == number)
    return value.array is not None and bool((value.array == number).all())
