"""Compute a node whose inputs are all constants: at once if small, on demand if it is a weight."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Value
from tfconv.ir.ops.definition import definition
from tfconv.ir.tensor import LARGE, Array, Tensor

# A weight's `load` calls those of its inputs, so long chains stay nodes.
_DEEPEST_CHAIN = 24


def fold(
    op: str,
    inputs: Sequence[Value | None],
    attrs: dict[str, Any],
    outputs: Sequence[Value],
    largest: int,
) -> list[Tensor] | None:
    """The outputs' values, or None where they are better left to the runtime."""
    if not definition(op).fold or any(value and value.tensor is None for value in inputs):
        return None
    if op == "Cast" and DType.STRING in (attrs["to"], inputs[0] and inputs[0].dtype):
        return None  # numpy formats numbers differently.
    tensors = [value.tensor if value else None for value in inputs]
    given = [tensor for tensor in tensors if tensor]
    shapes = [value.static_shape for value in outputs]
    sizes = [math.prod(shape) for shape in shapes if shape is not None]
    depth = 1 + max(tensor.depth for tensor in given)
    if sum(sizes) > max(largest, sum(tensor.size for tensor in given)) or depth > _DEEPEST_CHAIN:
        return None
    if len(sizes) < len(outputs) and (op != "NonZero" or given[0].is_large):
        return None

    folded = []
    for index, (value, shape) in enumerate(zip(outputs, shapes, strict=True)):
        load = partial(_compute, op, tensors, attrs, index, value.dtype)
        if shape is not None and math.prod(shape) > LARGE and op != "Gather":
            folded.append(Tensor(value.dtype, shape, load, depth=depth))
        else:  # A Gather's bad index must show now, while its node can still be named.
            array = load()
            folded.append(Tensor.of(array if array.base is None else array.copy()))
    return folded


def _compute(
    op: str, inputs: list[Tensor | None], attrs: dict[str, Any], index: int, dtype: DType
) -> Array:
    kernel: Any = definition(op).fold
    arrays = [tensor and tensor.load() for tensor in inputs]
    try:
        with np.errstate(all="ignore"):  # NaN and infinity are results like any other.
            result = kernel(*arrays, **attrs)
            return np.asarray(result[index] if op == "Split" else result, dtype.numpy)
    except (IndexError, ValueError, TypeError) as error:
        raise Unsupported(f"has invalid constant inputs: {error}") from error
