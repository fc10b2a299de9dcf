"""Ops that pick, place or locate elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.ir import intervals
from tfconv.ir.dims import (
    Dim,
    Shape,
    Symbol,
    ceil_div,
    derived,
    is_at_least,
    is_size,
    minimum,
    product,
    unknown,
    unknown_shape,
)
from tfconv.ir.graph import Node, Value
from tfconv.ir.intervals import SIZE, Bounds
from tfconv.ir.ops.definition import BoundsOf, Trait, define
from tfconv.ir.ops.elementwise import same_shape
from tfconv.ir.ops.operands import (
    checked_axis,
    constant_ints,
    length_of,
    listed,
    misfit,
    sizes_in,
    with_dim,
)
from tfconv.ir.tensor import Array

define("Compress", Trait.MOVES_DATA)
define("ReverseSequence", Trait.MOVES_DATA, shape=same_shape)
define("ScatterElements ScatterND", shape=same_shape)
define("NonMaxSuppression", Trait.DISCONTINUOUS, bounds=lambda *_: SIZE)


def _slice_shape(
    x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Shape | None:
    vectors = [vector for vector in (starts, ends, axes, steps) if vector]
    if len({length_of(vector) for vector in vectors} - {None}) > 1:
        raise misfit(*(vector.shape for vector in vectors))
    if x.shape is None:
        return None
    firsts, lasts = listed(starts), listed(ends)
    first_axes = None if firsts is None else list(range(len(firsts)))
    along = constant_ints(axes) if axes else first_axes
    if along is None:
        return unknown_shape(len(x.shape))
    blank: list[Any] = [None] * len(along)
    strides = (listed(steps) or blank) if steps else [1] * len(along)
    dims = list(x.shape)
    bounds = zip(firsts or blank, lasts or blank, strides, strict=True)
    for axis, (start, end, step) in zip(along, bounds, strict=True):
        dims[axis] = _slice_length(dims[checked_axis(axis, len(dims))], start, end, step)
    return tuple(dims)


def _slice_length(dim: Dim, start: Any, end: Any, step: Any) -> Dim:
    if start is None or end is None or not isinstance(step, int):
        return unknown()
    if step == 0:
        raise Unsupported("has a step of zero")
    if all(isinstance(number, int) for number in (dim, start, end)):
        assert isinstance(dim, int)
        return len(range(dim)[onnx_slice(start, end, step, dim)])
    to_the_edge = isinstance(end, int) and (end if step > 0 else -end) >= intervals.LARGEST_SIZE
    if start == (0 if step > 0 else -1) and (to_the_edge or (step > 0 and end == dim)):
        return ceil_div(dim, abs(step))
    if step == 1 and is_size(start):
        stop = dim if to_the_edge else dim + end if isinstance(end, int) and end < 0 else end
        if is_size(stop) and is_at_least(dim, stop) and is_at_least(stop, start):
            return stop - start
        if start == 0 and is_size(end) and (length := minimum(dim, end)) is not None:
            return length
    return derived(_slice_length, dim, start, end, step)


def onnx_slice(start: int, end: int, step: int, size: int) -> slice:
    """ONNX's Slice of one axis as a Python slice.

    Going backwards from before the start, Python takes nothing and ONNX the first element.
    """
    return slice(max(start, -size) if step < 0 else start, end, step)


def _slice(
    x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Array:
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        step = 1 if steps is None else int(steps[i])
        index[axis] = onnx_slice(int(starts[i]), int(ends[i]), step, x.shape[axis])
    return x[tuple(index)]


define("Slice", Trait.MOVES_DATA, shape=_slice_shape, fold=_slice)


def _gather_shape(x: Value, indices: Value, *, axis: int = 0) -> Shape | None:
    if x.shape is None or indices.shape is None:
        return None
    return (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


def _gather(x: Array, indices: Array, *, axis: int = 0) -> Array:
    return x[(slice(None),) * (axis % x.ndim) + (indices, ...)]


define("Gather", Trait.MOVES_DATA, shape=_gather_shape, fold=_gather)


def _gather_elements(x: Array, indices: Array, *, axis: int = 0) -> Array:
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return x[tuple(index)]


define(
    "GatherElements",
    Trait.MOVES_DATA,
    shape=lambda x, indices, **_: indices.shape,
    fold=_gather_elements,
)


def _gather_nd_shape(x: Value, indices: Value, *, batch_dims: int = 0) -> Shape | None:
    if x.shape is None or not indices.shape or isinstance(indices.shape[-1], Symbol):
        return None
    return (*indices.shape[:-1], *x.shape[batch_dims + indices.shape[-1] :])


def _gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    batch = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return x[(*batch, *np.moveaxis(indices, -1, 0), ...)]


define("GatherND", Trait.MOVES_DATA, shape=_gather_nd_shape, fold=_gather_nd)


def _trilu(x: Array, k: Array | None = None, *, upper: int = 1) -> Array:
    return (np.triu if upper else np.tril)(x, 0 if k is None else k.item())


define("Trilu", Trait.SELECTS | Trait.SIGN_BLIND, shape=same_shape, fold=_trilu)


def _non_zero_shape(x: Value) -> Shape:
    return unknown() if x.shape is None else len(x.shape), unknown()


define(
    "NonZero",
    Trait.SELECTS | Trait.SIGN_BLIND | Trait.DISCONTINUOUS,
    shape=_non_zero_shape,
    fold=lambda x: np.argwhere(x).T,
    bounds=lambda *_: SIZE,
)


def values_then_positions(node: Node, y: Value, of: BoundsOf) -> Bounds | None:
    """The bounds rule of an op whose first output picks elements, and whose others count."""
    return of(node.inputs[0]) if y is node.output else SIZE


def _top_k_shape(x: Value, k: Value, *, axis: int = -1, **_: Any) -> Shape | None:
    return None if x.shape is None else with_dim(x.shape, axis, (sizes_in(k) or [unknown()])[0])


def _unique_shape(x: Value, *, axis: int | None = None, **_: Any) -> list[Shape | None]:
    count = unknown()
    if x.shape is None:
        return [(count,) if axis is None else None, (count,), (unknown(),), (count,)]
    shape, axis = ((product(x.shape),), 0) if axis is None else (x.shape, axis)
    return [with_dim(shape, axis, count), (count,), (shape[axis],), (count,)]


define(
    "TopK", Trait.SELECTS | Trait.DISCONTINUOUS, shape=_top_k_shape, bounds=values_then_positions
)
define(
    "Unique", Trait.SELECTS | Trait.DISCONTINUOUS, shape=_unique_shape, bounds=values_then_positions
)
