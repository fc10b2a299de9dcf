"""Avoid the cases in which onnxruntime accepts a legal node and then gets it wrong."""

from tfconv.legalizer.registry import WORKAROUNDS
from tfconv.legalizer.workarounds import (
    elementwise,
    empty,
    fusions,
    pooling,
    quantization,
    reductions,
)

__all__ = [
    "WORKAROUNDS",
    "elementwise",
    "empty",
    "fusions",
    "pooling",
    "quantization",
    "reductions",
]
