"""Cast. ONNX leaves a float that is out of an integer's range undefined, and the sources do not."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.shapes import fits

_DEEPEST_PROOF = 8
_RANGES = {"HardSigmoid": (0, 1), "Sigmoid": (0, 1), "Softmax": (0, 1), "Tanh": (-1, 1)}
_MONOTONIC: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Ceil": np.ceil,
    "Clip": lambda x, low=None, high=None: np.clip(x, low, high),
    "Floor": np.floor,
    "Max": lambda *xs: reduce(np.maximum, xs),
    "Min": lambda *xs: reduce(np.minimum, xs),
    "Mul": np.multiply,
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.rint,
    "Sub": np.subtract,
}
"""Ops that are monotonic in each input, and so have their extremes at the ends of its range."""


@handler("Cast")
def cast_to(
    b: Builder,
    x: Value,
    *,
    DstT: DType,
    Truncate: bool = False,
    xla_compiled: bool = False,
    in_litert: bool = False,
) -> Value:
    """TensorFlow's vector code saturates to 8 and 16 bits. XLA and LiteRT do so at any width."""
    if Truncate and x.dtype.is_float and DstT.is_float and not DstT.holds(x.dtype):
        raise Unsupported("truncates, and ONNX's Cast rounds to nearest")
    if DstT.is_complex:
        raise Unsupported("gives a complex tensor")
    saturates = DstT.is_integer and (DstT.bits <= 16 or xla_compiled or in_litert)
    if not (x.dtype.is_float and saturates) or _is_in_range(x, DstT):
        return cast(b, x, DstT)
    if x.dtype.bits == 16:  # It may not hold the limits.
        x = cast(b, x, DType.FLOAT32)
    if xla_compiled:
        x = b.Where(b.IsNaN(x), 0, x)
    if DstT.bits <= 16 and not in_litert:
        return cast(b, b.Clip(x, DstT.lowest, DstT.highest), DstT)
    # A float may not hold the highest integer, but it holds the next. LiteRT takes NaN as too high.
    is_below_limit = b.Less(x, float(DstT.highest + 1))
    return b.Where(is_below_limit, cast(b, b.Max(x, DstT.lowest), DstT), DstT.highest)


def _is_in_range(x: Value, dtype: DType) -> bool:
    with np.errstate(all="ignore"):
        low, high = map(float, _extremes(x, _DEEPEST_PROOF))
    return (dtype.lowest - 1 < low and high < dtype.highest + 1) or fits(x, dtype)


def _extremes(x: Value, depth: int) -> Any:
    """Bounds on the elements of a float tensor, computed with its own rounding."""
    node = x.producer
    ends: Any = -np.inf, np.inf
    if x.tensor and x.tensor.size and not x.tensor.is_large:
        ends = x.tensor.load().min(), x.tensor.load().max()
    elif node and node.op in _RANGES:
        ends = _RANGES[node.op]
    elif node and depth and node.op in ops_with(Trait.MOVES_DATA):
        ends = _extremes(node.inputs[0], depth - 1)
    elif node and depth and node.op in _MONOTONIC and len(node.inputs) <= 3 and all(node.inputs):
        ranges = [_extremes(each, depth - 1) for each in node.inputs]
        corners = [_MONOTONIC[node.op](*corner) for corner in product(*ranges)]
        ends = np.min(corners), np.max(corners)
    bounds = np.array(ends, x.dtype.numpy)
    return np.array([-np.inf, np.inf], bounds.dtype) if np.isnan(bounds).any() else bounds
