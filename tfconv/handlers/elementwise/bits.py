"""Ops on the bits of integers."""

from __future__ import annotations

from tfconv.handlers.registry import handler, same_as_onnx
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast

same_as_onnx("BitwiseAnd", "BitwiseOr", "BitwiseXor", Invert="BitwiseNot")


@handler("LeftShift")
def left_shift(b: Builder, x: Value, places: Value, *, xla_compiled: bool = False) -> Value:
    return _shift(b, x, places, "LEFT", xla_compiled)


@handler("RightShift")
def right_shift(b: Builder, x: Value, places: Value, *, xla_compiled: bool = False) -> Value:
    """Shift a negative number as its complement, to extend the sign."""
    if x.dtype.is_unsigned:
        return _shift(b, x, places, "RIGHT", xla_compiled)
    is_negative = b.Less(x, 0)
    shifted = _shift(b, b.Where(is_negative, b.Sub(-1, x), x), places, "RIGHT", xla_compiled)
    return b.Where(is_negative, b.Sub(-1, shifted), shifted)


def _shift(b: Builder, x: Value, places: Value, direction: str, xla_compiled: bool) -> Value:
    """ONNX shifts only unsigned types.

    TensorFlow clamps the count to the width. Under XLA a count out of range shifts every bit out.
    """
    unsigned = DType[f"UINT{x.dtype.bits}"]
    count = b.Clip(places, 0, x.dtype.bits - 1)
    shifted = b.BitShift(cast(b, x, unsigned), cast(b, count, unsigned), direction=direction)
    shifted, is_in_range = cast(b, shifted, x.dtype), b.Equal(count, places)
    if not xla_compiled or is_in_range.scalar:
        return shifted
    return b.Where(is_in_range, shifted, 0)


@handler("PopulationCount")
def population_count(b: Builder, x: Value) -> Value:
    wide = b.Unsqueeze(cast(b, x, DType.INT64), [-1])
    units = [2**place for place in range(min(x.dtype.bits, 63))]
    bits = b.Mod(b.Div(b.Sub(wide, b.Mod(wide, units)), units), 2)
    if x.dtype.bits == 64:
        bits = b.Concat(bits, cast(b, b.Less(wide, 0), DType.INT64), axis=-1)
    return cast(b, b.ReduceSum(cast(b, bits, DType.FLOAT32), [-1], keepdims=0), DType.UINT8)
