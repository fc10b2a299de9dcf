"""Print numbers as strings."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from decimal import Decimal, InvalidOperation

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.counting import upper_bound
from tfconv.handlers.elementwise.transcendental import has_sign_bit
from tfconv.handlers.registry import handler
from tfconv.handlers.text.strings import folded
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, int64, reshape

_INFINITY_BITS = int(np.float64(math.inf).view(np.int64))


@handler(
    "AsString",
    limits="at run time, integers and booleans without a width, and floats that are only looked up",
)
def as_string(
    b: Builder,
    x: Value,
    *,
    precision: int,
    scientific: bool,
    shortest: bool,
    width: int,
    fill: str,
    compared_with: Collection[bytes] | None = None,
) -> Value:
    """`rewriters.patterns.printed_floats` sets `compared_with`."""
    if x.dtype is DType.STRING and width < 1:
        return x
    if x.dtype is DType.BOOL and width < 1:
        return b.Gather(["false", "true"], int64(b, x))
    kind = "d" if x.dtype.is_integer else "g" if shortest else "e" if scientific else "f"
    layout = f"%{fill}{width if width > 0 else ''}{f'.{precision}' * (precision >= 0)}{kind}"
    if x.is_constant and (x.dtype.is_integer or x.dtype.is_float):
        return folded(b, x, lambda number: (layout % number).encode())
    if x.dtype.is_float and compared_with is not None:
        return _printed_for_comparison(b, x, layout, compared_with)
    if not x.dtype.is_integer or width > 0 or fill not in ("", "0", "-"):
        raise Unsupported("formats numbers in a way that ONNX's Cast does not")
    return b.Cast(x, to=DType.STRING)


def _printed_for_comparison(b: Builder, x: Value, layout: str, known: Collection[bytes]) -> Value:
    """The text of each float if that is among the `known`, and else some text that is not.

    The magnitudes that print alike are an interval. Each is rounded down to the last end of one.
    """
    ends = sorted({0.0, *(end for text in known for end in _interval(layout, text))})
    texts = [layout % number for end in ends for number in (end, -end)] + [layout % math.nan]
    wide = reshape(b, cast(b, x, DType.FLOAT64), 1, -1)
    passed = upper_bound(b, b.const([ends], DType.FLOAT64), b.Abs(wide), out_type=DType.INT64)
    at = b.Add(b.Mul(b.Sub(passed, 1), 2), int64(b, has_sign_bit(b, wide)))
    at = b.Where(b.IsNaN(wide), len(texts) - 1, at)
    return b.Gather(b.const(texts), reshape(b, at, b.Shape(x)))


def _interval(layout: str, text: bytes) -> list[float]:
    """The first magnitude that prints as the number in `text`, and the first beyond."""
    try:
        wanted = Decimal(text.decode("latin-1")).copy_abs()
    except InvalidOperation:
        return []  # No float prints as a word such as [UNK].
    if wanted.is_nan():
        return []

    def magnitude(bits: int) -> float:
        return float(np.int64(bits).view(np.float64))

    def printed(bits: int) -> Decimal:
        return Decimal(layout % magnitude(bits))

    every = range(_INFINITY_BITS + 1)
    ends = (search(every, wanted, key=printed) for search in (bisect_left, bisect_right))
    return [magnitude(bits) for bits in ends if bits in every]
