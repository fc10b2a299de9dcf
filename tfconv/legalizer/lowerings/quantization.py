"""Quantization as arithmetic, and the other way round."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import along, axis_of, cast, rank_of
from tfconv.ir.shapes import fits
from tfconv.legalizer.lowerings.idioms import scalar
from tfconv.legalizer.registry import lowering


def _aligned(b: Builder, parameter: Value, x: Value, axis: int) -> Value:
    parameter = cast(b, parameter, DType.FLOAT32)
    if parameter.shape in ((), (1,)):
        return scalar(b, parameter)
    return along(b, parameter, axis_of(x, axis), rank_of(x))


def _is_zero(zero: Value | None) -> bool:
    return zero is None or (zero.array is not None and not zero.array.any())


@lowering("DequantizeLinear")
def dequantize(
    b: Builder, x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1
) -> Value:
    levels = cast(b, x, DType.FLOAT32)
    if zero and not _is_zero(zero):
        levels = b.Sub(levels, _aligned(b, zero, x, axis))
    return b.Mul(levels, _aligned(b, scale, x, axis))


@lowering("QuantizeLinear")
def quantize(
    b: Builder, x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1
) -> Value:
    dtype = zero.dtype if zero else DType.UINT8
    levels = b.Round(b.Div(cast(b, x, DType.FLOAT32), _aligned(b, scale, x, axis)))
    if zero and not _is_zero(zero):
        levels = b.Add(levels, _aligned(b, zero, x, axis))
    return cast(b, b.Clip(levels, dtype.lowest, dtype.highest), dtype)


@lowering("Cast")
def cast_in_steps_of_one(b: Builder, x: Value, *, to: DType) -> Value | None:
    """Cast int8 by Q/DQ with a scale of 1, for a target where only those take int8."""
    unit = b.const(1.0), b.const(0, DType.INT8)
    if x.dtype is DType.INT8 and b.target.has("DequantizeLinear", DType.INT8):
        return cast(b, b.DequantizeLinear(x, *unit), to)
    if to is DType.INT8 and b.target.has("QuantizeLinear") and fits(x, DType.INT8):
        return b.QuantizeLinear(cast(b, x, DType.FLOAT32), *unit)
    return None
