"""Element types."""

from __future__ import annotations

from enum import Enum
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


class DType(Enum):
    """An element type. The values are ONNX's codes; types that ONNX lacks are negative."""

    FLOAT32 = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    STRING = 8
    BOOL = 9
    FLOAT16 = 10
    FLOAT64 = 11
    UINT32 = 12
    UINT64 = 13
    COMPLEX64 = 14
    COMPLEX128 = 15
    BFLOAT16 = 16
    FLOAT8E4M3FN = 17
    UINT4 = 21
    INT4 = 22
    RESOURCE = -1
    VARIANT = -2

    __hash__ = object.__hash__  # Enum's own is written in Python, and this is a hot path.

    def __init__(self, code: int) -> None:
        self.is_float = "FLOAT" in self._name_
        self.is_integer = "INT" in self._name_
        self.is_unsigned = "UINT" in self._name_
        self.is_nibble = self._name_.endswith("INT4")
        self.is_handle = code < 0
        self.is_complex = "COMPLEX" in self._name_

    def __str__(self) -> str:
        return self.name.lower()

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """Strings are held as `bytes` in object arrays, and 4-bit integers one to a byte."""
        if self in (DType.BFLOAT16, DType.FLOAT8E4M3FN) or self.is_nibble:
            import ml_dtypes

            return np.dtype(getattr(ml_dtypes, str(self).replace("8e", "8_e")))
        return np.dtype(object if self is DType.STRING or self.is_handle else str(self))

    @property
    def bits(self) -> int:
        return 4 if self.is_nibble else 8 * self.numpy.itemsize

    @cached_property
    def lowest(self) -> float:
        """The lowest finite value."""
        if self.is_float:
            return -self.highest
        return 0 if self.is_unsigned else -self.highest - 1

    @cached_property
    def highest(self) -> float:
        """The highest finite value."""
        if self.is_nibble:
            return 15 if self.is_unsigned else 7
        if self is DType.FLOAT8E4M3FN:
            return 448
        if self is DType.BFLOAT16:
            return (2 - 2.0**-7) * 2.0**127
        return float(np.finfo(self.numpy).max) if self.is_float else int(np.iinfo(self.numpy).max)

    @property
    def blank(self) -> Any:
        """What an element is before it is set: zero, or the empty string."""
        return b"" if self is DType.STRING else 0

    def holds(self, other: DType) -> bool:
        """Whether every value of `other` survives a cast to this type."""
        if DType.STRING in (self, other):
            return self is other
        if self is DType.FLOAT8E4M3FN:
            return other in (self, DType.BOOL)
        if self.is_float and other.is_integer:
            return other.bits < self.bits and self is not DType.BFLOAT16
        return bool(np.can_cast(other.numpy, self.numpy))

    @staticmethod
    def of(dtype: DTypeLike) -> DType:
        return _from_numpy(np.dtype(dtype))


NIBBLES = {DType.INT8: DType.INT4, DType.UINT8: DType.UINT4}
"""The 4-bit type that each 8-bit one may be packed into."""


@cache
def _from_numpy(dtype: np.dtype[Any]) -> DType:
    return DType.STRING if dtype.kind in "OSU" else DType[dtype.name.upper().replace("_", "")]
