"""Read shapes, axes and sizes from an op's operands."""

from __future__ import annotations

import math
from itertools import zip_longest
from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.ir.dims import Dim, Shape, Symbol, broadcast_dim, is_size, unknown, unknown_shape
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Value, describe_shape
from tfconv.ir.tensor import Array

_HIGHEST_RANK = 32
_MOST_ELEMENTS = 32
_TRACKED_TYPES = (DType.INT32, DType.INT64, DType.BOOL)
# A symbol with a larger factor is a hash or a timestamp, which may wrap, and no size.
_LARGEST_FACTOR = 2**24


def misfit(*shapes: Shape | None) -> Unsupported:
    described = " and ".join(map(describe_shape, shapes))
    return Unsupported(f"gets shapes that do not fit it: {described}")


def constant_ints(value: Value | None) -> list[int] | None:
    return None if value is None or value.tensor is None else value.tensor.load().ravel().tolist()


def length_of(vector: Value) -> int | None:
    shape = vector.static_shape
    return None if shape is None else shape[0] if shape else 1


def trackable_shape(value: Value) -> tuple[int, ...] | None:
    shape = value.static_shape if value.dtype in _TRACKED_TYPES else None
    return shape if shape is not None and math.prod(shape) <= _MOST_ELEMENTS else None


def elements_of(value: Value) -> Array | None:
    """An object array of a Dim, or None, for each element. None unless `value` is shape-like."""
    if value.elements is not None:
        return value.elements
    shape = trackable_shape(value)
    if shape is None:
        return None
    return np.full(shape, None) if value.tensor is None else value.tensor.load().astype(object)


def listed(value: Value) -> list[Dim | None] | None:
    """`elements_of`, as a flat list."""
    elements = elements_of(value)
    return None if elements is None else list(elements.flat)


def known_size(size: int | Value) -> Dim | None:
    """An integer of one element as a number or a symbol. None if it is known only at run time."""
    return size if isinstance(size, int) else (listed(size) or [None])[0]


def without_overflow(dtype: DType, element: Dim | None) -> Dim | None:
    """`element`, or None if it may not fit `dtype`. Sizes are taken to fit in int32."""
    if isinstance(element, Symbol):
        return element if max(map(abs, element.terms.values())) <= _LARGEST_FACTOR else None
    if element is None:
        return None
    return (
        bool(element)
        if dtype is DType.BOOL
        else int(element)
        if abs(element) <= dtype.highest
        else None
    )


def sizes_in(vector: Value) -> Shape | None:
    """The shape whose sizes `vector` holds."""
    sizes = listed(vector)
    if sizes is None:
        length = length_of(vector)
        return None if length is None or length > _HIGHEST_RANK else unknown_shape(length)
    return tuple(size if size is not None and is_size(size) else unknown() for size in sizes)


def checked_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Unsupported(f"has axis {axis}, which a tensor of rank {rank} lacks")
    return axis % rank


def with_dim(shape: Shape, axis: int, dim: Dim) -> Shape:
    axis = checked_axis(axis, len(shape))
    return (*shape[:axis], dim, *shape[axis + 1 :])


def broadcast(a: Shape | None, b: Shape | None) -> Shape | None:
    if a is None or b is None:
        return None
    if a == b or not b:
        return a
    dims: list[Any] = [
        x if x == y else broadcast_dim(x, y)
        for x, y in zip_longest(reversed(a), reversed(b), fillvalue=1)
    ]
    if any(dim is None for dim in dims):
        raise misfit(a, b)
    return tuple(reversed(dims))
