"""The provable range of a dim, or of a tensor's elements."""

from __future__ import annotations

import numpy as np

from tfconv.ir import dims
from tfconv.ir.dims import Dim, Symbol
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Value
from tfconv.ir.intervals import ANY, LARGEST_SIZE, SIZE, Bounds, union, whole_numbers
from tfconv.ir.ops import Trait, definition, ops_with

_DEEPEST_PROOF = 40
_KEEPING_SPACE = frozenset(
    {*ops_with(Trait.ELEMENTWISE), "BatchNormalization", "Concat", "Transpose"}
)
_WINDOWS = frozenset({"AveragePool", "Conv", "ConvTranspose", "MaxPool"})
_FARTHEST_LOOK = 64


def bounds(value: Value | Dim) -> Bounds | None:
    """The range of a dim or of a tensor's elements. None for floats that may have fractions."""
    known: dict[Value, Bounds | None] = {}

    def of(x: Value, depth: int = 0) -> Bounds | None:
        if x not in known:
            found, node = _evident(x), x.producer
            if found is None and node and depth < _DEEPEST_PROOF:
                if rule := definition(node.op).bounds:
                    found = rule(node, x, lambda operand: of(operand, depth + 1))
                elif node.op in ops_with(Trait.MOVES_DATA):
                    found = of(node.inputs[0], depth + 1)
            if not x.dtype.is_float and not (found and found.fit(x.dtype)):
                found = whole_numbers(x.dtype)  # It may have wrapped.
            known[x] = found
        return known[x]

    if isinstance(value, Symbol):
        low, high = dims.bounds_of(value)
        return Bounds(max(low, -LARGEST_SIZE), max(low, min(high, LARGEST_SIZE)))
    return of(value) if isinstance(value, Value) else Bounds(value, value)


def _evident(x: Value) -> Bounds | None:
    if x.dtype is DType.BOOL or x.dtype is DType.STRING:
        return Bounds(0, 1)
    if x.tensor and not (x.dtype.is_float and x.tensor.is_large):
        array = x.tensor.load()
        if x.dtype.is_float and not np.array_equal(array, np.floor(array)):
            return None
        return Bounds(array.min().item(), array.max().item()) if array.size else Bounds(0, 0)
    if x.elements is not None and all(element is not None for element in x.elements.flat):
        return union(*map(bounds, x.elements.flat))
    owner = x.graph and x.graph.owner
    is_iteration = owner and owner.op == "Loop" and x is owner.attrs["body"].inputs[0]
    return SIZE if is_iteration else None


def fits(value: Value, dtype: DType) -> bool:
    """Whether every element of `value` survives a cast to `dtype`."""
    if dtype.holds(value.dtype):
        return True
    known = None if DType.STRING in (dtype, value.dtype) else bounds(value)
    return known is not None and known.fit(dtype)


def is_non_negative(value: Value) -> bool:
    return (bounds(value) or ANY).low >= 0


def magnitude(value: Value) -> float:
    return (bounds(value) or ANY).magnitude


def may_be_empty(value: Value) -> bool:
    return value.shape is None or not all(dims.is_at_least(dim, 1) for dim in value.shape)


def has_pixels(image: Value) -> bool:
    """Whether only the batch can be empty. Ops on whole images fail on any other empty axis."""
    for _ in range(_FARTHEST_LOOK):
        if image.shape and all(isinstance(dim, int) and dim > 0 for dim in image.shape[1:]):
            return True
        node = image.producer if image.op in _KEEPING_SPACE else None
        if node is None or node.attrs.get("perm", [0])[0] != 0:
            break
        sources = [x for x in node.inputs if x and x.shape == image.shape]
        if not sources and node.op in ops_with(Trait.BROADCASTING):
            break
        image = (sources or node.inputs)[0]
    return image.op in _WINDOWS


def may_be_nan(value: Value) -> bool:
    if not value.dtype.is_float:
        return False
    if value.tensor:
        return bool(np.isnan(value.tensor.load()).any())
    source = value.producer.inputs[0] if value.producer and value.op == "Cast" else None
    return source is None or source.dtype.is_float or source.dtype is DType.STRING
