"""Questions that many rules ask about a node and its neighbours."""

from __future__ import annotations

import numpy as np

from tfconv.ir import DType, Node, Value
from tfconv.ir.ops import Trait, ops_with

# Beyond this a constant may be there for its rounding or its overflow, as in x + 2**23 - 2**23.
LARGEST_MODERATE = 2.0**20
_KEEPING_SPACE = frozenset(
    {*ops_with(Trait.ELEMENTWISE), "BatchNormalization", "Concat", "Transpose"}
)
_WINDOWS = frozenset({"AveragePool", "Conv", "ConvTranspose", "MaxPool"})
_FARTHEST_LOOK = 64


def optional(node: Node, position: int) -> Value | None:
    return node.inputs[position] if position < len(node.inputs) else None


def is_all(value: Value, number: float) -> bool:
    """Whether `value` is a small constant that holds `number` everywhere."""
    tensor = value.tensor
    return tensor is not None and not tensor.is_large and bool((tensor.load() == number).all())


def is_filled_with(value: Value, number: float) -> bool:
    """Like `is_all`, but the shape may be dynamic."""
    if value.producer and value.op == "ConstantOfShape":
        fill = value.producer.attrs.get("value")
        return bool((0 if fill is None else fill.load().item()) == number)
    return is_all(value, number)


def is_moderate(value: Value) -> bool:
    """Whether `value` is a constant that sums and products may be regrouped around."""
    if value.tensor is None or value.dtype not in (DType.FLOAT32, DType.FLOAT64):
        return False
    return bool((np.abs(value.tensor.load()) <= LARGEST_MODERATE).all())


def varies_only_along(operand: Value, x: Value, *axes: int) -> bool:
    """Whether `operand` broadcasts to `x` with a size of 1 on every axis but `axes`."""
    if operand.shape is None or x.shape is None or len(operand.shape) > len(x.shape):
        return False
    aligned = enumerate(operand.shape, len(x.shape) - len(operand.shape))
    return all(dim == 1 or (axis in axes and dim == x.shape[axis]) for axis, dim in aligned)


def has_pixels(image: Value) -> bool:
    """Whether only the batch can be empty. Ops on whole images fail on any other empty axis."""
    for _ in range(_FARTHEST_LOOK):
        if image.shape and all(isinstance(dim, int) and dim > 0 for dim in image.shape[1:]):
            return True
        node = image.producer if image.op in _KEEPING_SPACE else None
        if node is None or node.attrs.get("perm", [0])[0] != 0:
            break
        sources = [x for x in node.inputs if x and x.shape == image.shape]
        if not sources and node.op in ops_with(Trait.BROADCASTING):
            break
        image = (sources or node.inputs)[0]
    return image.op in _WINDOWS
