"""Signs, extremes, rounding and remainders."""

from __future__ import annotations

import math
from functools import reduce

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast
from tfconv.ir.intervals import whole_numbers
from tfconv.ir.shapes import is_non_negative
from tfconv.legalizer.lowerings.idioms import as_number, scalar
from tfconv.legalizer.registry import LOWERINGS, lowering


@lowering("Reciprocal")
def reciprocal(b: Builder, x: Value) -> Value:
    return b.Div(1, x)


@lowering("Neg")
def neg(b: Builder, x: Value) -> Value:
    return b.Mul(x, -1)


@lowering("Abs")
def absolute(b: Builder, x: Value) -> Value:
    return x if x.dtype.is_unsigned else b.Mul(x, b.Sign(x))


@lowering("Sign")
def sign(b: Builder, x: Value) -> Value:
    signs = b.Sub(as_number(b, b.Greater(x, 0), x), as_number(b, b.Less(x, 0), x))
    return b.Add(signs, b.Mul(b.Tanh(x), 0)) if x.dtype.is_float else signs  # NaN stays NaN.


@lowering("Ceil", "Floor", "Round")
def already_whole(b: Builder, x: Value) -> Value | None:
    return None if x.dtype.is_float else x


@lowering("Round")
def round_half_to_even(b: Builder, x: Value) -> Value:
    floor = b.Floor(x)
    fraction, half = b.Sub(x, floor), b.Mul(floor, 0.5)
    is_odd = b.Greater(half, b.Floor(half))
    goes_up = b.Or(b.Greater(fraction, 0.5), b.And(is_odd, b.Not(b.Less(fraction, 0.5))))
    return b.Add(floor, as_number(b, goes_up, x))


@lowering("Sum")
def sum_in_pairs(b: Builder, *xs: Value) -> Value:
    return reduce(b.Add, xs)


@lowering("Mean")
def mean(b: Builder, *xs: Value) -> Value:
    return b.Div(b.Sum(*xs), len(xs))


@LOWERINGS.on("Max", "Min")
def extreme_in_pairs(b: Builder, node: Node) -> Value | None:
    return reduce(getattr(b, node.op), node.inputs) if len(node.inputs) > 2 else None


@LOWERINGS.on("Max", "Min")
def extreme_by_choosing(b: Builder, node: Node) -> Value | None:
    if len(node.inputs) != 2:
        return None
    x, y = node.inputs
    takes_x = b.Greater(x, y) if node.op == "Max" else b.Less(x, y)
    return b.Where(b.Or(takes_x, b.IsNaN(x)) if x.dtype.is_float else takes_x, x, y)


@lowering("Clip")
def clip(b: Builder, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    if low and low.scalar != -math.inf:
        x = b.Max(x, scalar(b, low))
    return b.Min(x, scalar(b, high)) if high and high.scalar != math.inf else x


@lowering("Pow")
def small_whole_power(b: Builder, x: Value, exponent: Value) -> Value | None:
    if exponent.rank or exponent.scalar not in range(1, 9):
        return None
    return reduce(b.Mul, [x] * int(exponent.scalar))


@lowering("Mod")
def remainder(b: Builder, x: Value, y: Value, *, fmod: int = 0) -> Value:
    if x.dtype.is_float:
        return _float_remainder(b, x, y)
    rest = b.Sub(x, b.Mul(b.Div(x, y), y))
    if fmod or (is_non_negative(x) and is_non_negative(y)):
        return rest
    signs = b.Mul(cast(b, rest, DType.FLOAT32), cast(b, y, DType.FLOAT32))
    return b.Add(rest, b.Mul(y, as_number(b, b.Less(signs, 0), y)))


def _float_remainder(b: Builder, x: Value, y: Value) -> Value:
    """C's fmod. Each round removes as many bits of the quotient as the dtype has, exactly."""
    bits = int(math.log2(whole_numbers(x.dtype).high))
    b.note(f"has an exact remainder while the quotient is below 2**{2 * bits - 2}")
    size, divisor = b.Abs(x), b.Abs(y)
    rest = size
    for _ in range(2):
        rounded, error = _exact_product(b, b.Floor(b.Div(rest, divisor)), divisor, bits)
        rest = b.Sub(b.Sub(rest, rounded), error)
    rest = b.Add(rest, b.Mul(divisor, as_number(b, b.Less(rest, 0), x)))
    return b.Where(b.Less(size, divisor), x, b.Mul(rest, b.Sign(x)))


def _exact_product(b: Builder, x: Value, y: Value, bits: int) -> tuple[Value, Value]:
    """Dekker's product: the rounded result, and its rounding error."""

    def halves(z: Value) -> tuple[Value, Value]:
        spread = b.Mul(z, 2.0 ** ((bits + 1) // 2) + 1)
        high = b.Sub(spread, b.Sub(spread, z))
        return high, b.Sub(z, high)

    rounded = b.Mul(x, y)
    parts = [b.Mul(p, q) for p in halves(x) for q in halves(y)]
    return rounded, reduce(b.Add, parts[1:], b.Sub(parts[0], rounded))
