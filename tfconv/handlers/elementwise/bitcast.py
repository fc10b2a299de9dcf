"""Bitcast. Before opset 26 ONNX cannot reinterpret memory, so the bits are computed as numbers."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.elementwise.transcendental import has_sign_bit
from tfconv.handlers.registry import Strategy, handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, int64, unstack

_BITCAST_SINCE = 26
_FRACTION_BITS = {DType.FLOAT16: 10, DType.FLOAT32: 23}


def _by_arithmetic(b: Builder, x: Value, type: DType) -> Value:
    if any(each.is_float and each not in _FRACTION_BITS for each in (x.dtype, type)):
        raise Unsupported(f"reads the bits of {x.dtype} as {type}", opset=_BITCAST_SINCE)
    words = _encoded(b, x) if x.dtype.is_float else int64(b, x)
    words = _regrouped(b, words, x.dtype.bits, type.bits)
    return _decoded(b, words, type) if type.is_float else cast(b, words, type)


def _by_bitcast_op(b: Builder, x: Value, type: DType) -> Value:
    words = b.BitCast(x, to=DType[f"INT{x.dtype.bits}"]) if x.dtype.is_float else x
    words = _regrouped(b, int64(b, words), x.dtype.bits, type.bits)
    words = cast(b, words, DType[f"INT{type.bits}"])
    return b.BitCast(words, to=type) if type.is_float else cast(b, words, type)


BITCASTS = Strategy(_by_arithmetic), Strategy(_by_bitcast_op, since=_BITCAST_SINCE, needs="BitCast")


@handler(
    "Bitcast",
    strategies=BITCASTS,
    limits="before opset 26, no float64 or bfloat16, and the run stops on a NaN",
)
def bitcast(b: Builder, x: Value, *, type: DType, strategy: Callable[..., Value]) -> Value:
    if x.dtype is type or (x.dtype.is_integer and type.is_integer and x.dtype.bits == type.bits):
        return cast(b, x, type)
    if (array := x.array) is not None:
        shape = array.shape[:-1] if x.dtype.bits < type.bits else array.shape
        pieces = [x.dtype.bits // type.bits] if x.dtype.bits > type.bits else []
        return b.const(np.frombuffer(array.tobytes(), type.numpy).reshape([*shape, *pieces]))
    if not all(each.is_integer or each.is_float for each in (x.dtype, type)):
        raise Unsupported(f"reads the bits of {x.dtype} as {type}, which ONNX cannot")
    return strategy(b, x, type)


def _regrouped(b: Builder, words: Value, width: int, wanted: int) -> Value:
    """Words of one width as words of another, little-endian. Any higher bits mean nothing."""
    if width > wanted:
        units = [2**place for place in range(0, width, wanted)]
        words = b.Unsqueeze(words, [-1])
        return b.Div(b.Sub(words, b.Mod(words, units)), units)
    if width < wanted:
        *lower, words = unstack(b, words, wanted // width, -1)
        for piece in reversed(lower):
            words = b.Add(b.Mul(words, 2**width), b.Mod(piece, 2**width))
    return words


def _format(dtype: DType) -> tuple[int, int, int]:
    """The weight of the exponent's lowest bit, the exponent's bias, and the bits of infinity."""
    unit = 2 ** _FRACTION_BITS[dtype]
    exponents = 2 ** (dtype.bits - 1) // unit
    return unit, exponents // 2 - 1, (exponents - 1) * unit


def _power_of_two(b: Builder, exponent: Value) -> Value:
    return b.Pow(2, cast(b, exponent, DType.FLOAT64))


def _encoded(b: Builder, x: Value) -> Value:
    unit, bias, infinity = _format(x.dtype)
    wide = cast(b, x, DType.FLOAT64)
    size = b.Abs(wide)
    # The offset exceeds the logarithm's error, and is less than the step to the next float.
    exponent = b.Max(b.Floor(b.Add(b.Div(b.Log(size), math.log(2)), 1e-10)), 1 - bias)
    finite = b.Mul(b.Add(b.Add(exponent, bias - 1), b.Div(size, _power_of_two(b, exponent))), unit)
    # Arithmetic cannot read the sign and payload of a NaN, so one is an index out of range.
    special = b.Gather(b.const([infinity], DType.FLOAT64), int64(b, b.IsNaN(x)))
    magnitude = int64(b, b.Where(b.Less(size, math.inf), finite, special))
    return b.Add(magnitude, b.Mul(int64(b, has_sign_bit(b, wide)), 2 ** (x.dtype.bits - 1)))


def _decoded(b: Builder, words: Value, dtype: DType) -> Value:
    unit, bias, infinity = _format(dtype)
    half = 2 ** (dtype.bits - 1)
    magnitude = b.Mod(words, half)
    sign = cast(b, b.Sub(1, b.Mul(b.Div(b.Mod(words, 2 * half), half), 2)), DType.FLOAT64)
    exponent = b.Max(b.Div(magnitude, unit), 1)  # Subnormals share the lowest normal exponent.
    digits = cast(b, b.Sub(magnitude, b.Mul(b.Sub(exponent, 1), unit)), DType.FLOAT64)
    size = b.Mul(b.Div(digits, unit), _power_of_two(b, b.Sub(exponent, bias)))
    size = b.Where(b.Greater(magnitude, infinity), math.nan, size)
    return cast(b, b.Mul(sign, size), dtype)  # The bits of infinity overflow to it here.
