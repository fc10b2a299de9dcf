"""Orders of axes. A value "in order p" is that value transposed by p."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TypeAlias

from tfconv.ir import Builder, Shape, Value
from tfconv.ir.ops.operands import constant_ints

Order: TypeAlias = tuple[int, ...]


def inverse(order: Sequence[int]) -> Order:
    return tuple(order.index(axis) for axis in range(len(order)))


def composed(first: Sequence[int], second: Sequence[int]) -> Order:
    return tuple(first[axis] for axis in second)


def without(order: Sequence[int], dropped: Collection[int]) -> Order:
    """The order of the axes that are left, numbered anew."""
    kept = [axis for axis in order if axis not in dropped]
    return tuple(sorted(kept).index(axis) for axis in kept)


def is_identity(order: Sequence[int]) -> bool:
    return list(order) == sorted(order)


def moves_data(shape: Shape | None, order: Sequence[int]) -> bool:
    """False if only axes of size 1 change places, so that a Reshape does the same."""
    return not is_identity([axis for axis in order if shape is None or shape[axis] != 1])


def transposed(b: Builder, x: Value, order: Sequence[int]) -> Value:
    """`x` in `order`. The Transpose joins or passes the node that gives `x` where it can."""
    node = x.producer
    if node is None or is_identity(order):
        return b.Transpose(x, perm=order)
    if node.op == "Transpose":
        return b.Transpose(node.inputs[0], perm=composed(node.attrs["perm"], order))
    is_blocked = "block_size" in node.attrs
    if node.op == "DequantizeLinear" and node.inputs[0].rank == len(order) and not is_blocked:
        # Runtimes find their integer kernels by a DequantizeLinear right before the op.
        integers, *parameters = node.inputs
        attrs = quantization_attrs(parameters[0], node.attrs, order)
        return b.DequantizeLinear(transposed(b, integers, order), *parameters, **attrs)
    if node.op == "Unsqueeze" and (added := constant_ints(node.inputs[1])):
        added = [axis % len(order) for axis in added]
        inner = transposed(b, node.inputs[0], without(order, added))
        return b.Unsqueeze(inner, [order.index(axis) for axis in added])
    return b.Transpose(x, perm=order)


def quantization_attrs(scale: Value, attrs: dict[str, int], order: Sequence[int]) -> dict[str, int]:
    """The attributes of a QuantizeLinear or DequantizeLinear whose input is now in `order`."""
    if scale.shape in ((), (1,)):
        return attrs
    return {**attrs, "axis": order.index(attrs.get("axis", 1) % len(order))}
