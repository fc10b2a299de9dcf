"""What can be proved of the range of a tensor's elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfconv.ir import DType, Node, Symbol, Value

LARGEST_SIZE = 2**31 - 1
"""Sizes are taken to fit in int32, as TensorFlow's own Shape op takes them."""

_DEEPEST_PROOF = 40
_SIGNIFICANT_BITS = {DType.BFLOAT16: 8, DType.FLOAT16: 11, DType.FLOAT32: 24, DType.FLOAT64: 53}

MOVING = frozenset(
    """Compress DepthToSpace Expand Flatten Gather GatherElements GatherND Identity Reshape
    ReverseSequence Slice SpaceToDepth Split Squeeze Tile Transpose Unsqueeze""".split()
)
"""Ops whose every output element is an element of their first input."""


class Bounds(NamedTuple):
    """Every element is a whole number from `low` to `high`, which may be infinite."""

    low: float
    high: float

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    def fit(self, dtype: DType) -> bool:
        limits = whole_numbers(dtype)
        return limits.low <= self.low and self.high <= limits.high


_ANY = Bounds(-math.inf, math.inf)
_BELOW_ALL, _ABOVE_ALL = Bounds(-math.inf, -math.inf), Bounds(math.inf, math.inf)
_SIZE = Bounds(0, LARGEST_SIZE)


def whole_numbers(dtype: DType) -> Bounds:
    """The range in which `dtype` has every whole number."""
    if dtype.is_float:
        return Bounds(-(2 ** _SIGNIFICANT_BITS[dtype]), 2 ** _SIGNIFICANT_BITS[dtype])
    return Bounds(dtype.lowest, dtype.highest) if dtype.is_integer else Bounds(0, 1)


def fits(value: Value, dtype: DType) -> bool:
    """Whether every element of `value` survives a cast to `dtype`."""
    if dtype.holds(value.dtype):
        return True
    known = None if DType.STRING in (dtype, value.dtype) else bounds(value)
    return known is not None and known.fit(dtype)


def is_non_negative(value: Value) -> bool:
    return (bounds(value) or _ANY).low >= 0


def may_be_empty(value: Value) -> bool:
    return value.static_shape is None or 0 in value.static_shape


def may_be_nan(value: Value) -> bool:
    if not value.dtype.is_float:
        return False
    if value.tensor:
        return bool(np.isnan(value.tensor.load()).any())
    source = value.producer.inputs[0] if value.producer and value.op == "Cast" else None
    return source is None or source.dtype.is_float or source.dtype is DType.STRING


def magnitude(value: Value) -> float:
    return (bounds(value) or _ANY).magnitude


def bounds(value: Value) -> Bounds | None:
    """None for floats that may have fractions."""
    known: dict[Value, Bounds | None] = {}

    def of(x: Value, depth: int = 0) -> Bounds | None:
        if x not in known:
            found = _evident(x)
            if found is None and x.producer and depth < _DEEPEST_PROOF:
                found = _derived(x, x.producer, lambda operand: of(operand, depth + 1))
            if not x.dtype.is_float and not (found and found.fit(x.dtype)):
                found = whole_numbers(x.dtype)  # It may have wrapped.
            known[x] = found
        return known[x]

    return of(value)


def _evident(x: Value) -> Bounds | None:
    if x.dtype is DType.BOOL or x.dtype is DType.STRING:
        return Bounds(0, 1)
    if x.tensor and not (x.dtype.is_float and x.tensor.is_large):
        array = x.tensor.load()
        if x.dtype.is_float and not np.array_equal(array, np.floor(array)):
            return None
        return Bounds(array.min().item(), array.max().item()) if array.size else Bounds(0, 0)
    if x.elements is not None and all(element is not None for element in x.elements.flat):
        return _union(*(_of_element(element) for element in x.elements.flat))
    owner = x.graph and x.graph.owner
    is_iteration = owner and owner.op == "Loop" and x is owner.attrs["body"].inputs[0]
    return _SIZE if is_iteration else None


def _of_element(element: int | Symbol) -> Bounds:
    if not isinstance(element, Symbol):
        return Bounds(element, element)
    if any(abs(factor) > 2**24 for factor in element.terms.values()):
        return _ANY  # A hash, say, and no size.
    return _SIZE if element.is_size else Bounds(-LARGEST_SIZE, LARGEST_SIZE)


def _derived(y: Value, node: Node, of: Callable[[Value], Bounds | None]) -> Bounds | None:
    op, inputs = node.op, node.inputs
    if op in ("ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "Shape", "Size"):
        return _SIZE
    if op in ("MaxPool", "TopK", "Unique"):
        return of(inputs[0]) if y is node.output else _SIZE
    if op in ("ReduceMax", "ReduceMin"):
        return None if may_be_empty(inputs[0]) else of(inputs[0])
    if op in MOVING or op == "Cast":
        return of(inputs[0])
    if op == "DequantizeLinear" and [x.scalar for x in inputs[1:]] == [1, 0]:
        return of(inputs[0])
    if op in ("Ceil", "Floor", "Round"):
        return of(inputs[0]) or _ANY
    if op == "ConstantOfShape":
        return of(Value.constant(node.attrs["value"])) if "value" in node.attrs else Bounds(0, 0)
    if op == "Loop" and (position := node.outputs.index(y)) >= len(inputs) - 2:
        return of(node.attrs["body"].outputs[position + 1])
    if op == "Pad":
        fill = inputs[2] if len(inputs) > 2 else None
        return _union(of(inputs[0]), of(fill) if fill else Bounds(0, 0))
    if op not in _COMBINED or (op in ("Div", "Mod") and y.dtype.is_float):
        return None
    operands = [of(x) if x else _BELOW_ALL for x in inputs[op == "Where" :]]
    return None if None in operands else _COMBINED[op](*operands)


def _union(*parts: Bounds | None) -> Bounds | None:
    known = [part for part in parts if part]
    if len(known) < len(parts):
        return None
    return Bounds(min((p.low for p in known), default=0), max((p.high for p in known), default=0))


def _product(a: Bounds, b: Bounds) -> Bounds:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return Bounds(min(corners), max(corners))


def _quotient(a: Bounds, b: Bounds) -> Bounds:
    most = a.magnitude // max(b.low, 1)
    return Bounds(0 if a.low >= 0 and b.low >= 0 else -most, most)


def _clipped(x: Bounds, low: Bounds = _BELOW_ALL, high: Bounds = _ABOVE_ALL) -> Bounds:
    return Bounds(min(max(x.low, low.low), high.low), min(max(x.high, low.high), high.high))


_COMBINED: dict[str, Callable[..., Bounds | None]] = {
    "Abs": lambda x: Bounds(0, x.magnitude),
    "Add": lambda a, b: Bounds(a.low + b.low, a.high + b.high),
    "Clip": _clipped,
    "Concat": _union,
    "Div": _quotient,
    "Max": lambda *xs: Bounds(max(x.low for x in xs), max(x.high for x in xs)),
    "Min": lambda *xs: Bounds(min(x.low for x in xs), min(x.high for x in xs)),
    "Mod": lambda a, b: Bounds(0 if min(a.low, b.low) >= 0 else -b.magnitude, b.magnitude),
    "Mul": _product,
    "Neg": lambda x: Bounds(-x.high, -x.low),
    "Range": lambda start, limit, _: _union(start, limit),
    "Relu": lambda x: Bounds(max(x.low, 0), max(x.high, 0)),
    "Sub": lambda a, b: Bounds(a.low - b.high, a.high - b.low),
    "Where": _union,
}
