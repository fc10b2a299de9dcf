"""Undo StableHLO's explicit broadcasts, and take its size vectors apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfconv.ir import Builder, Dim, Value
from tfconv.ir.dims import as_size
from tfconv.ir.idioms import Size, int64, rank_of, shape_of, static_dim, vector
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import known_size, listed

_DEEPEST_FORMULA = 8


def unbroadcast(b: Builder, x: Value) -> Value:
    """The smallest value that broadcasts to `x`."""
    if x.producer and x.op == "Expand":
        x = x.producer.inputs[0]
    if x.tensor is None or not x.tensor.size or not x.tensor.shape:
        return x
    if not x.tensor.is_large:
        array = x.tensor.load()
        for axis in range(array.ndim):
            first = array.take([0], axis)
            if first.repeat(array.shape[axis], axis).tobytes() == array.tobytes():
                array = first
        x = x if array.shape == x.shape else b.const(array)
    sizes = list(shape_of(x))
    while sizes[:1] == [1]:
        del sizes[0]
    return b.Reshape(x, sizes)


def pointwise(b: Builder, function: Callable[..., Value], *xs: Value) -> Value:
    """Apply `function` to operands of one shape, and broadcast last if at all.

    An operand may also be a scalar, as it is when a reducer's body is given whole tensors.
    """
    widest = max(xs, key=rank_of)
    for x in xs:
        if x.rank == widest.rank:
            for own, other in zip(shape_of(x), shape_of(widest), strict=True):
                b.shapes.equate(b.graph, own, other)
    y = function(*(unbroadcast(b, x) for x in xs))
    return stretched(b, y, shape_of(widest), lambda: _shape_vector(b, widest))


def stretched(
    b: Builder, x: Value, shape: Sequence[Dim | None], sizes: Callable[[], Value]
) -> Value:
    """`x`, broadcast to `shape`, whose sizes `sizes` gives. A dim of None is not known."""
    wanted = tuple(size and b.shapes.resolve(size) for size in shape)
    if (1,) * (len(shape) - rank_of(x)) + shape_of(x) != wanted:
        return b.refine(b.Expand(x, sizes()), [size and as_size(size) for size in wanted])
    added = list(range(len(shape) - rank_of(x)))
    return b.Unsqueeze(x, added) if added else x


def _shape_vector(b: Builder, x: Value) -> Value:
    """The shape of `x`. For an Expand that is its second input, so the Expand can be dropped."""
    given = x.producer.inputs[1] if x.producer and x.op == "Expand" else None
    return given if given and listed(given) == list(shape_of(x)) else b.Shape(x)


def is_whole(b: Builder, x: Value, axis: int, size: Size) -> bool:
    found = known_size(size)
    return found is not None and b.shapes.resolve(found) == shape_of(x)[axis]


def scalars(b: Builder, numbers: Value | Sequence[Any]) -> list[Value]:
    """The int64 elements of a short vector, each computed apart from the others."""
    if not isinstance(numbers, Value):
        return [int64(b, number) for number in numbers]
    count = static_dim(numbers, 0, "the number of sizes")
    return [int64(b, _element(b, numbers, i, _DEEPEST_FORMULA)) for i in range(count)]


def _element(b: Builder, x: Value, index: int, depth: int) -> Value:
    node = x.producer
    if x.rank == 0:
        return x
    index = 0 if x.shape == (1,) else index
    if node and depth and all(y and y.static_shape is not None for y in node.inputs):
        if node.op == "Concat":
            for part in node.inputs:
                if index < (length := static_dim(part, 0, "a length")):
                    return _element(b, part, index, depth - 1)
                index -= length
        if node.op in ("Add", "Cast", "Max", "Min", "Sub"):
            parts = [_element(b, y, index, depth - 1) for y in node.inputs]
            return b.apply(node.op, *parts, **node.attrs)
        if node.op in {"Expand", *ops_with(Trait.RESHAPES)} and node.inputs[0].rank == 0:
            return node.inputs[0]
    return b.Gather(x, index)


def clamped_start(b: Builder, start: Value, size: Size, length: Value) -> Value:
    """`start`, moved as far as it takes for `size` elements to lie within `length`."""
    return b.Min(b.Max(int64(b, start), 0), b.Sub(length, int64(b, size)))


def arranged(b: Builder, x: Value, labels: Sequence[Any], wanted: Sequence[Any]) -> Value:
    """`x`, which has a label for each axis, with its axes in the `wanted` order."""
    return transposed(b, x, [labels.index(label) for label in wanted])


def transposed(b: Builder, x: Value, order: Sequence[int]) -> Value:
    return x if list(order) == list(range(rank_of(x))) else b.Transpose(x, perm=order)


def expanded(b: Builder, x: Value, sizes: Sequence[Size]) -> Value:
    return b.Expand(x, vector(b, *sizes))
