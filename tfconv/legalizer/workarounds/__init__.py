"""Avoid the cases in which a runtime, mostly onnxruntime, gets a legal node wrong."""

from tfconv.legalizer.registry import WORKAROUNDS
from tfconv.legalizer.workarounds import (
    elementwise,
    empty,
    fusions,
    padding,
    pooling,
    quantization,
    reductions,
)

__all__ = [
    "WORKAROUNDS",
    "elementwise",
    "empty",
    "fusions",
    "padding",
    "pooling",
    "quantization",
    "reductions",
]
