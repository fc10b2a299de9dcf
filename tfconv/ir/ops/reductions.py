"""Ops that combine the elements along an axis."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tfconv.ir import dims
from tfconv.ir.dims import Shape, product, unknown, unknown_shape
from tfconv.ir.graph import Node, Value
from tfconv.ir.intervals import SIZE, Bounds
from tfconv.ir.ops.definition import BoundsOf, Trait, define
from tfconv.ir.ops.elementwise import same_shape
from tfconv.ir.ops.operands import constant_ints, length_of
from tfconv.ir.tensor import Array


def _reduce_shape(
    x: Value, axes: Value | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Shape | None:
    count = length_of(axes) if axes else 0
    if count == 0 and not noop_with_empty_axes and not keepdims:
        return ()
    if x.shape is None or (count == 0 and noop_with_empty_axes):
        return x.shape
    reduced = constant_ints(axes) if count != 0 else list(range(len(x.shape)))
    if reduced is None:
        if keepdims:
            return tuple(1 if dim == 1 else unknown() for dim in x.shape)
        return None if count is None else unknown_shape(len(x.shape) - count)
    if keepdims:
        return tuple(1 if axis in reduced else dim for axis, dim in enumerate(x.shape))
    return tuple(dim for axis, dim in enumerate(x.shape) if axis not in reduced)


def _reduction(names: str, function: Any = None, traits: Trait = Trait.NONE, **rules: Any) -> None:
    def fold(
        x: Array, axes: Array | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Array:
        along = () if axes is None else tuple(axes.flat)
        return function(
            x, along if along or noop_with_empty_axes else None, keepdims=bool(keepdims)
        )

    define(names, traits | Trait.REDUCES, shape=_reduce_shape, fold=function and fold, **rules)


def _extreme(function: Callable[..., Array], sign: int, x: Array, *args: Any, **kwargs: Any) -> Any:
    if x.dtype.kind in "iu":
        initial: float = np.iinfo(x.dtype).min if sign > 0 else np.iinfo(x.dtype).max
    else:
        initial = sign < 0 if x.dtype.kind == "b" else -sign * np.inf
    return function(x, *args, initial=initial, **kwargs)


def _extreme_bounds(node: Node, y: Value, of: BoundsOf) -> Bounds | None:
    """The input's range, unless it may be empty: then the result is the dtype's limit."""
    shape = node.inputs[0].shape
    return (
        of(node.inputs[0])
        if shape is not None and all(dims.is_at_least(n, 1) for n in shape)
        else None
    )


def _product_elements(x: Value, axes: Value | None = None, **_: Any) -> Any:
    if x.elements is None or x.rank != 1 or (axes and axes.static_shape != (1,)):
        return None
    return None if None in list(x.elements) else product(x.elements)


_reduction("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare")
_reduction("ReduceMax", partial(_extreme, np.max, 1), Trait.SELECTS, bounds=_extreme_bounds)
_reduction("ReduceMin", partial(_extreme, np.min, -1), Trait.SELECTS, bounds=_extreme_bounds)
_reduction("ReduceMean", np.mean)
_reduction("ReduceProd", np.prod, elements=_product_elements)
_reduction("ReduceSum", np.sum)


def _arg_shape(x: Value, *, axis: int = 0, keepdims: int = 1, **_: Any) -> Shape | None:
    return None if x.shape is None else (*x.shape[:axis], *[1] * keepdims, *x.shape[axis + 1 :])


define(
    "ArgMax ArgMin", Trait.SELECTS | Trait.DISCONTINUOUS, shape=_arg_shape, bounds=lambda *_: SIZE
)


def _cum_sum(x: Array, axis: Array, *, exclusive: int = 0, reverse: int = 0) -> Array:
    along = axis.item()
    x = np.flip(x, along) if reverse else x
    if exclusive:
        x = np.delete(np.insert(x, 0, 0, along), -1, along)
    sums = np.cumsum(x, along, dtype=x.dtype)
    return np.flip(sums, along) if reverse else sums


define("CumSum", Trait.SIGN_BLIND, shape=same_shape, fold=_cum_sum)
