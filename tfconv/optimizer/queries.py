"""Questions that many rules ask about a node and its neighbors."""

from __future__ import annotations

import numpy as np

from tfconv.ir import Builder, DType, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.shapes.ranges import magnitude
from tfconv.target import profile_of

# Beyond this a constant may be there for its rounding or its overflow, as in x + 2**23 - 2**23.
LARGEST_MODERATE = 2.0**20
# Without VNNI, x86 adds two products of a uint8 and an int8 in 16 bits. Up to here they fit.
_LARGEST_SAFE_SIGNED = 64


def is_all(value: Value, number: float) -> bool:
    """Whether `value` is a small constant that holds `number` everywhere."""
    tensor = value.tensor
    return tensor is not None and not tensor.is_large and bool((tensor.load() == number).all())


def is_filled_with(value: Value, number: float) -> bool:
    """Whether `value` holds `number` everywhere. It may be large, or have a dynamic shape."""
    while value.producer and value.op in ops_with(Trait.MOVES_DATA):
        value = value.producer.inputs[0]
    if value.producer and value.op == "ConstantOfShape":
        fill = value.producer.attrs.get("value")
        return bool((0 if fill is None else fill.load().item()) == number)
    return value.tensor is not None and bool((value.tensor.load() == number).all())


def is_zero(value: Value) -> bool:
    return is_filled_with(value, 0)


def is_moderate(value: Value) -> bool:
    """Whether `value` is a float constant small enough for reassociation to be safe."""
    if value.tensor is None or value.dtype not in (DType.FLOAT32, DType.FLOAT64):
        return False
    return bool((np.abs(value.tensor.load()) <= LARGEST_MODERATE).all())


def varies_only_along(operand: Value, x: Value, *axes: int) -> bool:
    """Whether `operand` broadcasts to `x` with a size of 1 on every axis but `axes`."""
    if operand.shape is None or x.shape is None or len(operand.shape) > len(x.shape):
        return False
    aligned = enumerate(operand.shape, len(x.shape) - len(operand.shape))
    return all(dim == 1 or (axis in axes and dim == x.shape[axis]) for axis, dim in aligned)


def may_stay_signed(b: Builder, weights: Value) -> bool:
    """Whether the faster kernels for int8 `weights` are exact on all of the target's processors."""
    return profile_of(b).int8_weights or magnitude(weights) <= _LARGEST_SAFE_SIGNED
