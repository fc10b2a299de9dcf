"""Constants, which need not be in memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tfconv.ir.dtypes import DType

Array: TypeAlias = NDArray[Any]

LARGE = 4096
"""A constant with more elements than this is a weight: it is computed only when it is written."""


class Tensor:
    """A constant whose elements `load` gives on demand.

    A weight's `load` reads a file or computes from other tensors, and nothing keeps its result, so
    memory stays flat in the size of the model. The writer calls it from several threads.
    """

    __slots__ = ("checksum", "depth", "dtype", "load", "shape", "size")

    def __init__(
        self,
        dtype: DType,
        shape: tuple[int, ...],
        load: Callable[[], Array],
        *,
        checksum: Hashable = None,
        depth: int = 0,
    ) -> None:
        self.dtype = dtype
        self.shape = shape
        self.size = math.prod(shape)
        self.load = load
        self.checksum = checksum  # If the file stores one: a cheap way to tell weights apart.
        self.depth = depth  # How many computations `load` nests.

    @staticmethod
    def of(array: Array) -> Tensor:
        return Tensor(DType.of(array.dtype), array.shape, lambda: array)

    @property
    def is_large(self) -> bool:
        return self.size > LARGE


def strings(items: Any) -> Array:
    """Nested `str` or `bytes` as the IR holds them: `bytes` in an object array."""
    array = np.array(items, dtype=object)
    encoded = [item.encode() if isinstance(item, str) else item for item in array.flat]
    return np.array(encoded, dtype=object).reshape(array.shape)
