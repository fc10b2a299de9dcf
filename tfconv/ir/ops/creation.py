"""Ops that make a tensor from sizes, numbers or random draws, and loops that stack one."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.ir.dims import Dim, Shape, Symbol, as_size, derived, product, unknown
from tfconv.ir.graph import Node, Value
from tfconv.ir.intervals import SIZE, Bounds, union
from tfconv.ir.ops.definition import BoundsOf, Trait, define
from tfconv.ir.ops.operands import constant_ints, known_size, sizes_in
from tfconv.ir.tensor import Array, Tensor

define("Bernoulli Dropout Multinomial RandomNormal RandomNormalLike", Trait.RANDOM)
define("RandomUniform RandomUniformLike", Trait.RANDOM)
define("OneHot", Trait.SELECTS)


def _shape_shape(x: Value, *, start: int = 0, end: int | None = None) -> Shape:
    return (unknown() if x.shape is None else len(x.shape[start:end]),)


def _shape_elements(x: Value, *, start: int = 0, end: int | None = None) -> Any:
    return None if x.shape is None else [as_size(dim) for dim in x.shape[start:end]]


define("Shape", Trait.SELECTS, shape=_shape_shape, elements=_shape_elements, bounds=lambda *_: SIZE)


def _size_elements(x: Value) -> Any:
    return None if x.shape is None else as_size(product(x.shape))


define("Size", Trait.SELECTS, shape=lambda x: (), elements=_size_elements, bounds=lambda *_: SIZE)


def _fill_shape(shape: Value, **_: Any) -> Shape | None:
    if min(constant_ints(shape) or [0]) < 0:
        raise Unsupported(f"has a negative size in {constant_ints(shape)}")
    return sizes_in(shape)


def _fill(shape: Array, *, value: Tensor | None = None) -> Array:
    return np.full(shape, 0 if value is None else value.load()[0])


def _fill_bounds(node: Node, y: Value, of: BoundsOf) -> Bounds | None:
    return of(Value.constant(node.attrs["value"])) if "value" in node.attrs else Bounds(0, 0)


define("ConstantOfShape", shape=_fill_shape, fold=_fill, bounds=_fill_bounds)


def _range_shape(start: Value, limit: Value, delta: Value) -> Shape:
    numbers = start.scalar, limit.scalar, delta.scalar
    if delta.scalar == 0 or not all(number is None or math.isfinite(number) for number in numbers):
        raise Unsupported("has a step of zero or a bound that is not finite")
    if None not in numbers:
        return (_range_length(limit.scalar - start.scalar, delta.scalar),)
    first, last = known_size(start), known_size(limit)
    if first is None or last is None or delta.scalar is None:
        return (unknown(),)
    return (_range_length(last - first, delta.scalar),)


def _range_length(span: Any, delta: Any) -> Dim:
    if isinstance(span, Symbol):
        return span if delta == 1 and span.is_size else derived(_range_length, span, delta)
    return max(-(-span // delta) if isinstance(delta, int) else math.ceil(span / delta), 0)


def arange(start: Array, limit: Array, delta: Array) -> Array:
    count: Any = _range_length(limit.item() - start.item(), delta.item())
    return start + delta * np.arange(count)


define(
    "Range",
    shape=_range_shape,
    fold=arange,
    bounds=lambda node, _, of: union(*map(of, node.inputs[:2])),
)


def _loop_bounds(node: Node, y: Value, of: BoundsOf) -> Bounds | None:
    """A stacked output has the range of its rows. A carried one is not followed."""
    position = node.outputs.index(y)
    is_stacked = position >= len(node.inputs) - 2
    return of(node.attrs["body"].outputs[position + 1]) if is_stacked else None


define("Loop", bounds=_loop_bounds)
