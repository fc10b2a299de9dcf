"""How integers stand for real numbers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfconv.ir import Array, DType, Tensor


class Quantization(NamedTuple):
    """An integer `q` stands for `scale * (q - zero_point)`. Several scales run along `axis`."""

    dtype: DType
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0
    bounds: tuple[int, int] | None = None
    """The lowest and highest integer of a 4-bit type, which `dtype` holds with room to spare."""

    @property
    def is_per_tensor(self) -> bool:
        return len(self.scales) == 1

    @property
    def integer_range(self) -> tuple[float, float]:
        return self.bounds or (self.dtype.lowest, self.dtype.highest)

    @property
    def real_range(self) -> tuple[float, float]:
        low, high = (self.scales[0] * (q - self.zero_points[0]) for q in self.integer_range)
        return low, high

    @property
    def attributes(self) -> dict[str, Any]:
        """Those of a QUANTIZE or DEQUANTIZE node."""
        shape = () if self.is_per_tensor else (-1,)
        return {
            "scale": Tensor.of(np.array(self.scales, np.float32).reshape(shape)),
            "zero_point": Tensor.of(np.array(self.zero_points, self.dtype.numpy).reshape(shape)),
            "axis": None if self.is_per_tensor else self.axis,
        }

    def unsigned(self) -> Quantization:
        """The same real numbers in uint8. On x86, onnxruntime fuses no int8 activations."""
        if self.dtype is not DType.INT8 or not self.is_per_tensor:
            return self
        bounds = self.bounds and (self.bounds[0] + 128, self.bounds[1] + 128)
        return Quantization(DType.UINT8, self.scales, (self.zero_points[0] + 128,), 0, bounds)

    def nearest(self, real: float) -> int:
        level = real / self.scales[0] + self.zero_points[0]
        low, high = self.integer_range
        return round(min(max(level, low), high))

    def real(self, integers: Array) -> Array:
        shape = [-1 if axis == self.axis else 1 for axis in range(integers.ndim)]
        steps = integers - np.reshape(self.zero_points, shape)
        return np.asarray(steps * np.reshape(self.scales, shape), np.float32)
