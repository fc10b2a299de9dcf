"""Ops that reshape, reorder, repeat, join and split tensors."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.ir.dims import (
    Dim,
    Shape,
    Symbol,
    as_size,
    is_size,
    is_static,
    product,
    unknown,
    unknown_shape,
)
from tfconv.ir.graph import Node, Value
from tfconv.ir.intervals import Bounds, union
from tfconv.ir.ops.definition import BoundsOf, Equalities, Trait, define
from tfconv.ir.ops.operands import (
    broadcast,
    checked_axis,
    constant_ints,
    elements_of,
    length_of,
    listed,
    misfit,
    sizes_in,
    with_dim,
)
from tfconv.ir.tensor import Array

_RESHAPING = Trait.MOVES_DATA | Trait.RESHAPES


def reshaped(x: Value, shape: Value, *, allowzero: int = 0) -> Shape | None:
    sizes: list[Any] | None = listed(shape)
    if sizes is None:
        return sizes_in(shape)
    if sizes.count(-1) > 1:
        raise Unsupported("leaves more than one size to be worked out")
    for axis, size in enumerate(sizes):
        own = x.shape[axis] if x.shape is not None and axis < len(x.shape) else None
        if size == 0 and not allowzero:
            sizes[axis] = unknown() if own is None else own
        elif isinstance(size, Symbol) and not size.is_size:
            sizes[axis] = None  # It may turn out to be -1.
        elif isinstance(size, Symbol) and not allowzero and own not in (None, size):
            sizes[axis] = None  # It may turn out to be 0, which copies `own`.
    open_axes = [axis for axis, size in enumerate(sizes) if size is None or size == -1]
    if len(open_axes) == 1 and x.shape is not None:
        axis = open_axes[0]
        sizes[axis] = _leftover(x.shape, sizes[:axis] + sizes[axis + 1 :], sizes[axis] == -1)
    else:
        sizes = [unknown() if axis in open_axes else size for axis, size in enumerate(sizes)]
    result = tuple(sizes)
    if not all(map(is_size, result)):
        raise misfit(x.shape, result)
    if (
        x.static_shape is not None
        and is_static(result)
        and product(result) != product(x.shape or ())
    ):
        raise misfit(x.shape, result)
    return result


def _leftover(shape: Shape, others: list[Dim], is_wildcard: bool) -> Dim:
    if 0 in others or not (is_static(tuple(others)) or (is_wildcard and 0 not in shape)):
        return unknown()  # An empty tensor fits any size.
    have, taken = Counter(shape), Counter(others)
    return as_size(product((have - taken).elements()) // product((taken - have).elements()))


def _reshape_requires(result: Shape, x: Value, *_: Value, **__: Any) -> Equalities:
    return [] if x.shape is None else [(product(x.shape), product(result))]


def _reshape(x: Array, shape: Array, *, allowzero: int = 0) -> Array:
    return x.reshape([n if n or allowzero else x.shape[i] for i, n in enumerate(shape)])


define("Reshape", _RESHAPING, shape=reshaped, requires=_reshape_requires, fold=_reshape)


def _flatten_shape(x: Value, *, axis: int = 1) -> Shape:
    if x.shape is None:
        return unknown_shape(2)
    return product(x.shape[:axis]), product(x.shape[axis:])


def _flatten(x: Array, *, axis: int = 1) -> Array:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


define("Flatten", _RESHAPING, shape=_flatten_shape, fold=_flatten)


def _squeeze_shape(x: Value, axes: Value | None = None) -> Shape | None:
    if x.shape is None:
        return None
    if axes is None:
        return tuple(dim for dim in x.shape if dim != 1) if is_static(x.shape) else None
    dropped = constant_ints(axes)
    if dropped is None:
        count = length_of(axes)
        return None if count is None else unknown_shape(len(x.shape) - count)
    return tuple(dim for axis, dim in enumerate(x.shape) if axis not in dropped)


def _squeeze_requires(result: Shape, x: Value, axes: Value | None = None) -> Equalities:
    return [(x.shape[axis], 1) for axis in constant_ints(axes) or ()] if x.shape else []


def _squeeze(x: Array, axes: Array | None = None) -> Array:
    return x.squeeze(None if axes is None else tuple(axes))


define("Squeeze", _RESHAPING, shape=_squeeze_shape, requires=_squeeze_requires, fold=_squeeze)


def _unsqueeze_shape(x: Value, axes: Value) -> Shape | None:
    added, count = constant_ints(axes), length_of(axes)
    if x.shape is None or count is None:
        return None
    if added is None:
        return unknown_shape(len(x.shape) + count)
    dims = list(x.shape)
    for axis in sorted(added):
        dims.insert(axis, 1)
    return tuple(dims)


def _unsqueeze(x: Array, axes: Array) -> Array:
    return np.expand_dims(x, tuple(axes.flat))


define("Unsqueeze", _RESHAPING, shape=_unsqueeze_shape, fold=_unsqueeze)


def _transpose_shape(x: Value, *, perm: list[int]) -> Shape:
    if sorted(perm) != list(range(len(perm) if x.shape is None else len(x.shape))):
        raise Unsupported(f"has a permutation, {perm}, that does not fit its input")
    return unknown_shape(len(perm)) if x.shape is None else tuple(x.shape[axis] for axis in perm)


define(
    "Transpose", Trait.MOVES_DATA, shape=_transpose_shape, fold=lambda x, perm: x.transpose(perm)
)


def _expand_shape(x: Value, shape: Value) -> Shape | None:
    return broadcast(x.shape, sizes_in(shape))


def _expand(x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape)))


define("Expand", Trait.MOVES_DATA, shape=_expand_shape, fold=_expand)


def _tile_shape(x: Value, repeats: Value) -> Shape | None:
    counts = sizes_in(repeats)
    if x.shape is None or counts is None:
        rank = x.rank if counts is None else len(counts)
        return None if rank is None else unknown_shape(rank)
    if len(counts) != len(x.shape):
        raise misfit(x.shape, counts)
    return tuple(dim * count for dim, count in zip(x.shape, counts, strict=True))


define("Tile", Trait.MOVES_DATA, shape=_tile_shape, fold=np.tile)


def _concat_shape(*xs: Value, axis: int) -> Shape | None:
    shapes = [x.shape for x in xs if x.shape is not None]
    if not shapes:
        return None
    if len(set(map(len, shapes))) > 1:
        raise misfit(*dict.fromkeys(shapes))
    axis, columns = checked_axis(axis, len(shapes[0])), list(zip(*shapes, strict=True))
    best_known = tuple(min(column, key=lambda dim: isinstance(dim, Symbol)) for column in columns)
    return with_dim(best_known, axis, sum(columns[axis]) if len(shapes) == len(xs) else unknown())


def _concat_requires(result: Shape, *xs: Value, axis: int) -> Equalities:
    joined = axis % len(result)
    return [(result[i], dim) for x in xs for i, dim in enumerate(x.shape or ()) if i != joined]


def _concat_elements(*xs: Value, axis: int) -> Any:
    parts: list[Any] = [elements_of(x) for x in xs]
    return None if any(part is None for part in parts) else np.concatenate(parts, axis)


define(
    "Concat",
    Trait.SELECTS | Trait.SIGN_BLIND,
    shape=_concat_shape,
    requires=_concat_requires,
    fold=lambda *xs, axis: np.concatenate(xs, axis),
    elements=_concat_elements,
    bounds=lambda node, _, of: union(*map(of, node.inputs)),
)


def _split_shape(
    x: Value, sizes: Value | None = None, *, axis: int = 0, num_outputs: int = 1
) -> list[Shape] | None:
    """Without `sizes` the parts are taken to be equal, which is all that tfconv asks for."""
    if x.shape is None:
        return None
    if sizes is None:
        dim = x.shape[axis]
        if isinstance(dim, int) and dim % num_outputs:
            raise Unsupported(f"cannot cut {dim} elements into {num_outputs} equal parts")
        return [with_dim(x.shape, axis, dim // num_outputs)] * num_outputs
    parts = constant_ints(sizes) or sizes_in(sizes) or unknown_shape(length_of(sizes) or 0)
    return [with_dim(x.shape, axis, size) for size in parts] or None


def _split_requires(
    result: Shape, x: Value, sizes: Value | None = None, *, axis: int = 0, num_outputs: int = 1
) -> Equalities:
    parts: Any = constant_ints(sizes) or listed(sizes) if sizes else [result[axis] * num_outputs]
    return [(x.shape[axis], sum(parts))] if x.shape and parts and None not in parts else []


def _split(
    x: Array, sizes: Array | None = None, *, axis: int = 0, num_outputs: int = 1
) -> list[Array]:
    if sizes is None:
        sizes = np.full(num_outputs, -(-x.shape[axis] // num_outputs))
    return np.split(x, np.cumsum(sizes)[:-1], axis)


define("Split", Trait.MOVES_DATA, shape=_split_shape, requires=_split_requires, fold=_split)


def _pad_shape(
    x: Value, pads: Value, value: Value | None = None, axes: Value | None = None, **_: Any
) -> Shape | None:
    if x.shape is None:
        return None
    widths = listed(pads)
    along = constant_ints(axes) if axes else list(range(len(x.shape)))
    if widths is None or along is None:
        return unknown_shape(len(x.shape))
    if len(widths) != 2 * len(along):
        raise misfit(x.shape, pads.shape)
    dims = list(x.shape)
    for axis, before, after in zip(along, widths, widths[len(along) :], strict=False):
        is_known = before is not None and after is not None
        dims[axis] = as_size(dims[axis] + before + after) if is_known else unknown()  # type: ignore[operator]
    return tuple(dims)


def _pad(
    x: Array,
    pads: Array,
    value: Array | None = None,
    axes: Array | None = None,
    *,
    mode: Any = "constant",
) -> Array:
    widths = np.zeros((x.ndim, 2), int)
    widths[slice(None) if axes is None else axes] = pads.reshape(2, -1).T
    fill: Any = {"constant_values": 0 if value is None else value} if mode == "constant" else {}
    x = np.pad(x, np.maximum(widths, 0), mode, **fill)
    crops = np.maximum(-widths, 0)
    return x[tuple(slice(a, n - z) for (a, z), n in zip(crops, x.shape, strict=True))]


def _pad_bounds(node: Node, y: Value, of: BoundsOf) -> Bounds | None:
    fill = node.input_at(2)
    return union(of(node.inputs[0]), of(fill) if fill else Bounds(0, 0))


define("Pad", Trait.SELECTS | Trait.SIGN_BLIND, shape=_pad_shape, fold=_pad, bounds=_pad_bounds)
