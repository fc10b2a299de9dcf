"""Normalization layers from their parts."""

from __future__ import annotations

from functools import reduce
from typing import Any

from tfconv.ir import Builder, Value
from tfconv.ir.idioms import (
    END,
    along,
    axis_of,
    pad_axis,
    rank_of,
    reshape,
    sizes_of,
    slice_axis,
)
from tfconv.legalizer.registry import lowering


def _standardized(b: Builder, x: Value, axes: list[int], epsilon: float) -> Value:
    """In the order of operations that runtimes recognize and fuse."""
    centered = b.Sub(x, b.ReduceMean(x, axes))
    return b.Div(centered, b.Sqrt(b.Add(b.ReduceMean(b.Pow(centered, 2), axes), epsilon)))


def _per_channel(b: Builder, x: Value, scale: Value, bias: Value) -> Value:
    return b.Add(b.Mul(x, along(b, scale, 1, rank_of(x))), along(b, bias, 1, rank_of(x)))


def _axes_from(x: Value, axis: int) -> list[int]:
    return list(range(axis_of(x, axis), rank_of(x)))


@lowering("LayerNormalization")
def layer_normalization(
    b: Builder,
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    **_: Any,
) -> list[Value]:
    axes = _axes_from(x, axis)
    y = b.Mul(_standardized(b, x, axes, epsilon), scale)
    return [b.Add(y, bias) if bias else y]


@lowering("RMSNormalization")
def rms_normalization(
    b: Builder, x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, **_: Any
) -> Value:
    mean_square = b.ReduceMean(b.Pow(x, 2), _axes_from(x, axis))
    return b.Mul(b.Div(x, b.Sqrt(b.Add(mean_square, epsilon))), scale)


@lowering("InstanceNormalization")
def instance_normalization(
    b: Builder, x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5
) -> Value:
    return _per_channel(b, _standardized(b, x, _axes_from(x, 2), epsilon), scale, bias)


@lowering("GroupNormalization")
def group_normalization(
    b: Builder, x: Value, scale: Value, bias: Value, *, num_groups: int, **attrs: Any
) -> Value:
    shape = sizes_of(b, x)
    groups = reshape(b, x, shape[0], num_groups, b.Div(shape[1], num_groups), *shape[2:])
    groups = _standardized(b, groups, _axes_from(groups, 2), attrs.get("epsilon", 1e-5))
    return _per_channel(b, reshape(b, groups, *shape), scale, bias)


@lowering("BatchNormalization")
def batch_normalization(
    b: Builder, x: Value, scale: Value, bias: Value, mean: Value, variance: Value, **attrs: Any
) -> Value | None:
    if attrs.get("training_mode"):
        return None
    factor = b.Div(scale, b.Sqrt(b.Add(variance, attrs.get("epsilon", 1e-5))))
    return _per_channel(b, b.Sub(x, along(b, mean, 1, rank_of(x))), factor, bias)


@lowering("LRN")
def local_response(
    b: Builder, x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Value:
    squares = pad_axis(b, b.Mul(x, x), 1, (size - 1) // 2, size // 2)
    shifted = (slice_axis(b, squares, 1, n, n + 1 - size or END) for n in range(size))
    return b.Div(x, b.Pow(b.Add(b.Mul(reduce(b.Add, shifted), alpha / size), bias), beta))
