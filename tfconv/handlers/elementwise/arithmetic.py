"""Sums, products, quotients and rounding."""

from __future__ import annotations

from tfconv.handlers.registry import handler, same_as_onnx
from tfconv.ir import Builder, DType, Value, dims
from tfconv.ir.idioms import cast
from tfconv.ir.ops.operands import listed

same_as_onnx("Neg", "Sub", AddN="Sum", AccumulateNV2="Sum", linear=True)
same_as_onnx("Abs", "Ceil", "Floor", "Mul", "Sign", "Sqrt", Maximum="Max", Minimum="Min")


@handler("Add", "AddV2", linear=True)
def add(b: Builder, x: Value, y: Value) -> Value:
    return b.StringConcat(x, y) if x.dtype is DType.STRING else b.Add(x, y)


@handler("Div", "RealDiv")
def divide(b: Builder, x: Value, y: Value) -> Value:
    """TensorFlow multiplies by a constant's reciprocal, which can change a later Floor."""
    if x.dtype in (DType.FLOAT32, DType.FLOAT64) and y.is_constant and not x.is_constant:
        return b.Mul(x, b.Reciprocal(y))
    return b.Div(x, y)


@handler("Square")
def square(b: Builder, x: Value) -> Value:
    return b.Mul(x, x)


@handler("SquaredDifference", "SquaredDistance")
def squared_difference(b: Builder, x: Value, y: Value) -> Value:
    return square(b, b.Sub(x, y))


@handler("Reciprocal", "Inv")
def reciprocal(b: Builder, x: Value) -> Value:
    return b.Reciprocal(x) if x.dtype.is_float else b.Div(1, x)


@handler("Rsqrt")
def rsqrt(b: Builder, x: Value) -> Value:
    return b.Reciprocal(b.Sqrt(x))


@handler("Pow")
def power(b: Builder, x: Value, y: Value, *, xla_compiled: bool = False) -> Value:
    """Runtimes compute integer powers in floats, so use square-and-multiply for integers."""
    if x.dtype.is_float:
        return b.Pow(x, y)
    if xla_compiled:  # A negative power rounds towards zero.
        return b.Where(b.And(b.Less(y, 0), b.Not(b.Equal(b.Abs(x), 1))), 0, power(b, x, y))
    result = b.const(1, x.dtype)
    if y.rank == 0 and y.scalar is not None and y.scalar > 0:
        for bit in f"{y.scalar:b}":
            result = b.Mul(square(b, result), x) if bit == "1" else square(b, result)
        return result
    for _ in range(x.dtype.bits.bit_length()):  # A larger exponent overflows any base but 0 and ±1.
        half = b.Div(y, 2)
        result = b.Where(b.Equal(b.Add(half, half), y), result, b.Mul(result, x))
        x, y = square(b, x), half
    return b.Where(b.Greater(y, 0), b.Mul(result, x), result)


@handler("TruncateDiv")
def truncate_div(b: Builder, x: Value, y: Value) -> Value:
    quotient = b.Div(x, y)
    if x.dtype.is_integer:
        return quotient
    return b.Mul(b.Sign(quotient), b.Floor(b.Abs(quotient)))


@handler("Mod", "TruncateMod")
def truncate_mod(b: Builder, x: Value, y: Value) -> Value:
    """The result takes the dividend's sign."""
    return b.Mod(x, y, fmod=1) if x.dtype.is_float else b.Sub(x, b.Mul(b.Div(x, y), y))


@handler("FloorDiv")
def floor_div(b: Builder, x: Value, y: Value) -> Value:
    """ONNX's integer Div rounds towards zero, which is one too high for an inexact negative."""
    quotient = b.Div(x, y)
    if x.dtype.is_float:
        return b.Floor(quotient)
    if _is_never_negative(x) and _is_never_negative(y):
        return quotient
    too_high = b.Less(b.Mul(truncate_mod(b, x, y), b.Sign(y)), 0)
    return b.Sub(quotient, cast(b, too_high, x.dtype))


@handler("FloorMod")
def floor_mod(b: Builder, x: Value, y: Value) -> Value:
    """The result takes the divisor's sign."""
    if x.dtype.is_integer:
        return b.Mod(x, y, fmod=0)
    rest = b.Mod(x, y, fmod=1)
    return b.Where(b.Less(b.Mul(rest, b.Sign(y)), 0), b.Add(rest, y), rest)


def _is_never_negative(x: Value) -> bool:
    elements = listed(x) or [None]
    return x.dtype.is_unsigned or all(e is not None and dims.is_size(e) for e in elements)


@handler("DivNoNan")
def div_no_nan(b: Builder, x: Value, y: Value) -> Value:
    return b.Where(b.Equal(y, 0), 0, b.Div(x, y))


@handler("MulNoNan")
def mul_no_nan(b: Builder, x: Value, y: Value) -> Value:
    return b.Where(b.Equal(y, 0), 0, b.Mul(x, y))


@handler("Xdivy")
def x_div_y(b: Builder, x: Value, y: Value) -> Value:
    return b.Where(b.Equal(x, 0), 0, b.Div(x, y))


@handler("Round", "Rint")
def round_half_to_even(b: Builder, x: Value) -> Value:
    return b.Round(x) if x.dtype.is_float else x


@handler("ClipByValue")
def clip_by_value(
    b: Builder, x: Value, low: Value, high: Value, *, xla_compiled: bool = False
) -> Value:
    """Where the bounds cross, TensorFlow gives the lower, and XLA and ONNX's Clip the higher."""
    if low.rank == high.rank == 0 and low.tensor and high.tensor and low.scalar <= high.scalar:
        return b.Clip(x, low, high)
    return b.Min(b.Max(x, low), high) if xla_compiled else b.Max(b.Min(x, high), low)
