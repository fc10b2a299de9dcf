"""How far rounding can move each element of a tensor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tfconv.ir import Array, Graph, Node, Value
from tfconv.verify.magnitudes import magnitudes
from tfconv.verify.source_ops import APPROXIMATED, family
from tfconv.verify.traits import Trait

# By the narrowest type on the way to a value. onnxruntime does some float64 ops in float32.
_PRECISIONS = {Trait.BFLOAT16: 5e-2, Trait.FLOAT16: 1e-2, Trait.FLOAT32: 1e-4}
_FINEST_PRECISION = 1e-5
_DENORMAL = 1e-30  # TensorFlow flushes tiny numbers to zero.
_SCALE_OF_ZEROS = 1e-2
_FEWEST_NEIGHBOURS = 4
_CHANCE = 10
"""Among N like numbers, chance makes one about N times smaller than the rest, and seldom 10 N."""
_ULPS_IN_TOLERANCE = 200
"""The tolerance of a number is about this many times its own rounding error."""
_TYPICAL_FACTOR = 10


def precision(trait: Trait) -> float:
    return next((size for kind, size in _PRECISIONS.items() if kind in trait), _FINEST_PRECISION)


def rounding_size(trait: Trait) -> float:
    """A few rounding errors, as a fraction."""
    return precision(trait) / 100


@dataclass(frozen=True)
class Tolerance:
    """None leaves a term to the value's precision."""

    rtol: float | None = None
    atol: float | None = None
    skips_nan: bool = False
    """Whether a NaN from the source only shows that an input was outside the model's domain."""
    skips_infinity: bool = False
    """Likewise for an overflow."""

    @property
    def is_default(self) -> bool:
        return self.rtol is None and self.atol is None

    def allowed(self, expected: Array, trait: Trait) -> Array:
        """How far each element may be off."""
        if expected.dtype.kind not in "fiu":
            return np.zeros(expected.shape)
        unit = precision(trait) if expected.dtype.kind == "f" else 0
        is_exact = trait & (Trait.VARIES | Trait.NOISY) is Trait.VARIES
        if unit and is_exact and (expected == np.rint(expected)).all():
            unit = 0  # A Floor that is off by one is wrong, however large the numbers.
        rtol = unit if self.rtol is None else self.rtol
        allowed = rtol * np.nan_to_num(np.abs(expected, dtype=float), posinf=0)
        if self.atol is not None:
            allowed = allowed + self.atol
        elif unit:
            allowed = allowed + unit * neighbor_scale(expected, _SCALE_OF_ZEROS) + _DENORMAL
        is_skipped = ~np.isfinite(expected) if self.skips_infinity else np.isnan(expected)
        return np.where(is_skipped & self.skips_nan, np.inf, allowed)


def neighbor_scale(array: Array, default: float = 0) -> Array:
    """For each element, the likely size of the terms that it is a sum of.

    That is the median magnitude in its channel. Any axis may be the channels', so the one with the
    smallest neighbors counts. Zeros, markers and a repeated largest value, such as a mask's, are
    nobody's neighbors.
    """
    own = magnitudes(array)
    is_top = own == own.max(initial=0)
    sizes = np.where(is_top, 0, own) if np.count_nonzero(is_top) > 1 else own
    if not sizes.any():
        return np.full(array.shape, default)
    scale = np.full([1] * array.ndim, np.inf, sizes.dtype)
    for axis, length in enumerate(array.shape):
        if _FEWEST_NEIGHBOURS * length <= array.size and length > 1:
            channels = np.moveaxis(sizes, axis, 0).reshape(length, -1)
            shape = [length if each == axis else 1 for each in range(array.ndim)]
            scale = np.minimum(scale, _medians(channels, _FEWEST_NEIGHBOURS).reshape(shape))
    if np.isinf(scale).any():
        scale = np.where(np.isinf(scale), _medians(sizes.reshape(1, -1), 1)[0], scale)
    # An element far below its neighbors is small by nature, as a score is beside its box.
    capped = np.clip(_CHANCE * array.size * own, scale / _ULPS_IN_TOLERANCE, scale)
    return np.where(own > 0, capped, scale)


def _medians(rows: Array, fewest: int) -> Array:
    """The median of each row's nonzero elements, capped by its smallest. Infinite if too few."""
    rows, counts = np.sort(rows, axis=1), np.count_nonzero(rows, axis=1)
    each, first, last = np.arange(len(rows)), rows.shape[1] - counts, rows.shape[1] - 1
    median, second = (rows[each, np.minimum(first + n, last)] for n in (counts // 2, 1))
    lowered = np.minimum(median, _CHANCE * counts * second)
    return np.where(counts >= fewest, lowered, np.inf).astype(rows.dtype)


def inner_terms(graph: Graph) -> dict[Value, float]:
    """For each value after an approximated function, the scale of that function's error.

    `sigmoid(x - 20)` is tiny, and still has the rounding error of a 1.
    """
    sizes: dict[Value, float] = {}
    for node in graph.walk():
        inner = [y for subgraph in node.subgraphs() for y in subgraph.outputs]
        size = max((sizes.get(x, 0) for x in [*node.inputs, *inner]), default=0)
        size = 1 if family(node) in APPROXIMATED else size and _scaled(node, size)
        if size:
            sizes.update(dict.fromkeys(node.outputs, size))
    return sizes


def _scaled(node: Node, size: float) -> float:
    op = family(node)
    if op not in ("Mul", "Div"):
        return size
    for position, operand in enumerate(node.inputs):
        if operand.tensor and not operand.tensor.is_large and operand.dtype.is_float:
            factors = magnitudes(operand.tensor.load())
            if op == "Mul":
                return size * float(factors.max(initial=0))
            if position == 1:
                return size / float(factors.min(initial=np.inf, where=factors > 0))
    return _TYPICAL_FACTOR * min(size, 1)
