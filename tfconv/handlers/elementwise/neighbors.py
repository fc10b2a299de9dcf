"""The float that follows another."""

from __future__ import annotations

import math

import numpy as np

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast


@handler("NextAfter")
def next_after(b: Builder, x: Value, toward: Value) -> Value:
    """A step of just over half the spacing rounds to the neighbor."""
    limits = np.finfo(x.dtype.numpy)
    wide, goal = (cast(b, each, DType.FLOAT64) for each in (x, toward))
    half = float(limits.eps) / 2 * (1 + float(limits.eps))
    step = b.Max(b.Mul(b.Abs(wide), half), float(limits.smallest_subnormal))
    step = b.Where(b.Less(goal, wide), b.Neg(step), step)
    moved = b.Add(wide, step)
    # Near the subnormal numbers, a float64 step may itself round down to just half the spacing.
    moved = b.Where(b.Equal(moved, wide), b.Add(wide, b.Add(step, step)), moved)
    moved = b.Where(b.Equal(b.Abs(wide), math.inf), b.Mul(b.Sign(wide), float(limits.max)), moved)
    differs = b.Or(b.Less(wide, goal), b.Less(goal, wide))
    return cast(b, b.Where(differs, moved, b.Where(b.Equal(wide, goal), goal, math.nan)), x.dtype)
