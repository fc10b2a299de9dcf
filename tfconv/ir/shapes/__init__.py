"""What is known before run time: output types, equalities between sizes, and value ranges."""

from tfconv.ir.shapes.environment import ShapeEnv
from tfconv.ir.shapes.ranges import (
    bounds,
    fits,
    has_pixels,
    is_non_negative,
    magnitude,
    may_be_empty,
    may_be_nan,
)

__all__ = [
    "ShapeEnv",
    "bounds",
    "fits",
    "has_pixels",
    "is_non_negative",
    "magnitude",
    "may_be_empty",
    "may_be_nan",
]
