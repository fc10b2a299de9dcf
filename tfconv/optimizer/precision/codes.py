"""Find the integer codes behind a weight, and the scales and zero points of their blocks."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tfconv.ir import Array, Builder, DType, Value
from tfconv.optimizer.precision.recipes import VIEWS, Recipes, Step, evaluated

BYTES = (DType.INT8, DType.UINT8)
_ARITHMETIC = ("Add", "Div", "Mul", "Sub")
_MOST_STEPS = 16
# onnxruntime's 4-bit kernel takes blocks of a power of two in this range.
_SMALLEST_BLOCK, _LARGEST_BLOCK = 16, 256
_SORTING_COLUMNS = 8


class Coded(NamedTuple):
    """A weight is the 8-bit constant `codes` after `steps`, of which the first is a Cast."""

    codes: Value
    steps: list[Step]

    def arranged(self, b: Builder) -> Value:
        """The codes in the weight's layout."""
        codes = self.codes
        for step in self.steps:
            codes = step.applied(b, codes) if step.op in VIEWS else codes
        return codes


class Blocks(NamedTuple):
    """A matrix is `(codes - zeros) * scales`, with one row of these for each `size` of its own."""

    size: int
    scales: Array
    zeros: Array
    row_factors: Array | None = None
    """What each row is multiplied by besides, as in AWQ."""
    order: Array | None = None
    """The order that brings the rows of each block together, where GPTQ has scattered them."""


def is_large_codes(x: Value) -> bool:
    return x.dtype in BYTES and x.tensor is not None and x.tensor.is_large


def find_codes(recipes: Recipes, weight: Value, depth: int = _MOST_STEPS) -> Coded | None:
    """Follow Casts, views and arithmetic back to an 8-bit constant that has as many elements."""
    step = recipes.last_step(weight) if depth and weight.static_shape else None
    if step is None or step.op not in ("Cast", *VIEWS, *_ARITHMETIC):
        return None
    if step.op == "Cast" and step.source.is_constant and step.source.dtype in BYTES:
        return Coded(step.source, [step]) if _widens(step) else None
    for position in (0, 1) if step.op in ("Add", "Mul") else (0,):
        here = step._replace(position=position)
        if step.op in _ARITHMETIC and here.source.shape != weight.shape:
            continue
        found = find_codes(recipes, here.source, depth - 1)
        if found and step.op == "Cast" and len(found.steps) == 1 and _widens(step):
            return Coded(found.codes, [here._replace(inputs=(found.codes,))])
        if found:
            return Coded(found.codes, [*found.steps, here])
    return None


def _widens(cast: Step) -> bool:
    dtype = cast.result.dtype
    return dtype.is_float or dtype in (DType.INT32, DType.INT64)


def was_packed(recipes: Recipes, codes: Value) -> bool:
    """Whether the source holds several of these codes in each byte."""
    pending, seen = [codes], {codes}
    for value in pending:
        step = recipes.last_step(value)
        if step is None:
            return value.dtype in BYTES and _size(value) < _size(codes)
        largest = max((x for x in step.inputs if x), key=_size)
        pending += [] if largest in seen else [largest]
        seen.add(largest)
    return False


def _size(constant: Value) -> int:
    return math.prod(constant.static_shape or ())


def find_blocks(coded: Coded) -> Blocks | None:
    """The blocks of rows that share a scale and a zero point, found from the numbers themselves."""
    terms = _terms(coded)
    if terms is None:
        return None
    zeros, *factors = terms
    row_factors = None
    if factors and (factors[-1] == factors[-1][:, :1]).all() and np.ptp(factors[-1][:, 0]):
        row_factors = factors.pop()[:, 0].copy()
    scales = math.prod(factors, start=np.broadcast_to(np.float32(1), zeros.shape))
    if not np.isfinite(scales).all() or (zeros != np.rint(zeros)).any():
        return None
    order = None
    if (size := _block_size(scales, zeros)) < _SMALLEST_BLOCK:
        order = np.lexsort(scales[:, :_SORTING_COLUMNS].T)
        scales, zeros = scales[order], zeros[order]
        size = _block_size(scales, zeros)
    if size < _SMALLEST_BLOCK:
        return None
    return Blocks(size, scales[::size].copy(), zeros[::size].copy(), row_factors, order)


def _terms(coded: Coded) -> list[Array] | None:
    """The zero point and then the factors of each element, if the weight has that form."""
    terms = [np.broadcast_to(np.float32(0), coded.codes.static_shape or ())]
    for step in coded.steps:
        shape = step.result.static_shape or ()
        if step.result.dtype is not DType.FLOAT32:
            return None
        if step.op == "Transpose":
            terms = [term.transpose(step.attrs["perm"]) for term in terms]
        elif step.op in VIEWS:
            terms = [term.reshape(shape) for term in terms]
        elif step.op != "Cast":
            operand = evaluated(step.inputs[1 - step.position])
            if operand is None or step.op == "Add" or (step.op == "Sub" and len(terms) > 1):
                return None
            if step.op == "Sub":
                terms[0] = terms[0] + operand
            elif step.op == "Div" and not operand.all():
                return None
            else:
                terms.append(np.broadcast_to(1 / operand if step.op == "Div" else operand, shape))
    return terms


def _block_size(scales: Array, zeros: Array) -> int:
    differs = (scales[1:] != scales[:-1]).any(axis=1) | (zeros[1:] != zeros[:-1]).any(axis=1)
    return math.gcd(_LARGEST_BLOCK, *(np.flatnonzero(differs) + 1).tolist())
