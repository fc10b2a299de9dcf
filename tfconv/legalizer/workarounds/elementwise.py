"""Workarounds for onnxruntime's elementwise kernels."""

from __future__ import annotations

import math

from tfconv.ir import Builder, Value
from tfconv.legalizer.registry import workaround


@workaround("Clip")
def clip_keeps_infinities(
    b: Builder, x: Value, low: Value | None = None, high: Value | None = None
) -> Value | None:
    """The kernel takes an absent bound to be the largest finite number."""
    if not x.dtype.is_float or (low and high):
        return None
    return b.Clip(x, low or -math.inf, high or math.inf)
