"""Quantization ops. Fake quantization becomes QuantizeLinear and DequantizeLinear if it can."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.registry import Strategy, handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.formulas import round_half_away
from tfconv.ir.idioms import along, axis_of, cast, flatten, rank_of, require_int

_FLOAT = DType.FLOAT32

_Fits = Callable[[Value, Value], bool]
"""Whether a row's QuantizeLinear and DequantizeLinear can carry a tensor at this scale."""


def _never(x: Value, scale: Value) -> bool:
    return False


def _per_tensor(x: Value, scale: Value) -> bool:
    return x.dtype is _FLOAT and 0 < (scale.scalar or 0) < math.inf


def _per_axis(x: Value, scale: Value) -> bool:
    scales = scale.array
    if scales is None or x.rank is None:
        return _per_tensor(x, scale)
    return x.dtype is _FLOAT and bool(np.all((scales > 0) & np.isfinite(scales)))


_PER_TENSOR = Strategy(_never), Strategy(_per_tensor, since=10, needs="QuantizeLinear")
_PER_AXIS = *_PER_TENSOR, Strategy(_per_axis, since=13, needs="QuantizeLinear")


@handler("FakeQuantWithMinMaxArgs", strategies=_PER_TENSOR)
def fake_quant_with_attributes(
    b: Builder,
    x: Value,
    *,
    min: float,
    max: float,
    num_bits: int,
    narrow_range: bool,
    strategy: _Fits,
) -> Value:
    low, high = b.const(min, _FLOAT), b.const(max, _FLOAT)
    return fake_quant(
        b, x, low, high, num_bits=num_bits, narrow_range=narrow_range, strategy=strategy
    )


@handler("FakeQuantWithMinMaxVars", strategies=_PER_TENSOR)
def fake_quant_with_variables(
    b: Builder,
    x: Value,
    low: Value,
    high: Value,
    *,
    num_bits: int,
    narrow_range: bool,
    strategy: _Fits,
) -> Value:
    """Only this kernel divides by the step, which can round a tie the other way."""
    return fake_quant(
        b,
        x,
        low,
        high,
        num_bits=num_bits,
        narrow_range=narrow_range,
        strategy=strategy,
        divides=True,
    )


@handler("FakeQuantWithMinMaxVarsPerChannel", strategies=_PER_AXIS)
def fake_quant(
    b: Builder,
    x: Value,
    low: Value,
    high: Value,
    *,
    num_bits: int,
    narrow_range: bool,
    strategy: _Fits,
    divides: bool = False,
) -> Value:
    """The range is nudged until zero is one of its levels. A range from 0 to 0 gives zeros.

    TensorFlow rounds halves up and QuantizeLinear to even, so the rounding comes before it.
    Halves are common: bytes scaled to [-1, 1] are nothing else.
    """
    first, last = int(narrow_range), 2**num_bits - 1
    width = b.Sub(high, low)
    scale = b.Div(width, last - first)
    width = b.Where(b.Greater(width, 0), width, 1)
    step = b.Div(width, last - first)
    zero = round_half_away(b, b.Clip(b.Sub(first, b.Div(low, step)), first, last))
    lowest = b.Sub(first, zero)
    low, high = b.Mul(lowest, step), b.Mul(b.Sub(last, zero), step)

    shifted = b.Sub(_clipped(b, x, low, high), low)
    steps = b.Div(shifted, step) if divides else b.Mul(shifted, b.Div(last - first, width))
    levels = b.Floor(b.Add(b.Add(steps, lowest), 0.5))
    if num_bits > 8 or not strategy(x, scale):
        return b.Mul(levels, scale)
    return _through_int8(b, b.Mul(levels, scale), scale, b.Sub(zero, 2 ** (num_bits - 1)), -1)


@handler("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4", strategies=_PER_AXIS)
def quantize_and_dequantize(
    b: Builder,
    x: Value,
    low: Value,
    high: Value,
    *,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    narrow_range: bool,
    axis: int,
    strategy: _Fits,
    round_mode: str = "HALF_TO_EVEN",
) -> Value:
    """Symmetric quantization: the step is the larger of those that the two bounds need."""
    last = 2 ** (num_bits - signed_input) - 1
    first = -last - (not narrow_range) if signed_input else 0
    if range_given:
        low, high = _along(b, low, x, axis), _along(b, high, x, axis)
    else:
        others = None if axis == -1 else [i for i in range(rank_of(x)) if i != axis]
        low, high = (
            reduce(x, others, noop_with_empty_axes=others == [] or None)
            for reduce in (b.ReduceMin, b.ReduceMax)
        )
    densities = _density(b, first, low), _density(b, last, high)
    low_decides, per_unit = b.Less(*densities), b.Min(*densities)
    step = b.Where(low_decides, b.Div(low, first or 1), b.Div(high, last))
    low, high = b.Mul(step, first), b.Mul(step, last)

    if round_mode == "HALF_TO_EVEN" and num_bits <= 8 and strategy(x, step):
        inside = x if last - first == 255 else _clipped(b, x, low, high)
        zero = b.Add(b.Mul(step, 0), 0 if signed_input else -128)
        return _through_int8(b, inside, step, zero, axis)
    steps = b.Mul(_clipped(b, x, low, high) if range_given else x, per_unit)
    return b.Mul(b.Floor(b.Add(steps, 0.5)) if round_mode == "HALF_UP" else b.Round(steps), step)


@handler("QuantizeAndDequantizeV3", strategies=_PER_AXIS, limits="a constant number of bits")
def quantize_and_dequantize_v3(
    b: Builder,
    x: Value,
    low: Value,
    high: Value,
    num_bits: Value,
    *,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool,
    axis: int,
    strategy: _Fits,
) -> Value:
    return quantize_and_dequantize(
        b,
        x,
        low,
        high,
        signed_input=signed_input,
        num_bits=require_int(num_bits, "the number of bits"),
        range_given=range_given,
        narrow_range=narrow_range,
        axis=axis,
        strategy=strategy,
    )


@handler("QuantizeV2", limits="to 8 or 16 bits")
def quantize(
    b: Builder,
    x: Value,
    low: Value,
    high: Value,
    *,
    T: DType,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    axis: int,
    ensure_minimum_range: float,
) -> list[Value]:
    """The quantized values and their range, which is widened to include 0 and not be empty."""
    if T.bits > 16:
        raise Unsupported(f"gives {T}, whose levels a float32 cannot tell apart")
    first, last = T.lowest, T.highest
    least = b.Mul(b.Max(b.Max(b.Abs(low), b.Abs(high)), 1), ensure_minimum_range)
    low = b.Min(low, 0)
    high = b.Max(b.Max(high, b.Add(low, least)), 0)
    if mode == "SCALED":
        per_unit = b.Min(_density(b, first + narrow_range, low), _density(b, last, high))
        low, high = b.Div(first + narrow_range, per_unit), b.Div(last, per_unit)
    else:
        per_unit = b.Div(last - first, b.Sub(high, low))
    start, end, scale = (_along(b, value, x, axis) for value in (low, high, per_unit))

    if mode == "MIN_FIRST":
        steps, skipped = (round_half_away(b, b.Mul(value, scale)) for value in (x, start))
        levels = b.Clip(b.Sub(steps, b.Sub(skipped, first)), first, last)
    elif mode == "SCALED":
        steps = b.Mul(_clipped(b, x, start, end), scale)
        levels = b.Round(steps) if round_mode == "HALF_TO_EVEN" else round_half_away(b, steps)
    else:
        steps = b.Mul(b.Sub(_clipped(b, x, start, end), start), scale)
        levels = round_half_away(b, b.Add(steps, first)) if first else b.Floor(b.Add(steps, 0.5))
    return [cast(b, levels, T), low, high]


@handler("Dequantize")
def dequantize(
    b: Builder,
    x: Value,
    low: Value,
    high: Value,
    *,
    mode: str,
    narrow_range: bool,
    axis: int,
    dtype: DType,
) -> Value:
    first, last = x.dtype.lowest, x.dtype.highest
    levels, low, high = cast(b, x, _FLOAT), _along(b, low, x, axis), _along(b, high, x, axis)
    if mode == "SCALED":
        step = b.Div(high, last)
        y = b.Mul(levels, b.Max(b.Div(low, first + narrow_range), step) if first else step)
    elif mode in ("MIN_COMBINED", "MIN_FIRST"):
        step = b.Div(b.Sub(high, low), last - first)
        if mode == "MIN_FIRST":
            on_a_level = b.Mul(round_half_away(b, b.Div(low, step)), step)
            low = b.Where(b.Greater(high, low), on_a_level, low)
        y = b.Add(b.Mul(b.Sub(levels, first), step), low)
    else:
        raise Unsupported(f"has the unknown mode {mode!r}")
    return cast(b, y, dtype)


def _density(b: Builder, level: float, bound: Value) -> Value:
    """The inverse scale that maps `bound` to `level`, or the largest float if signs differ."""
    return b.Where(b.Greater(b.Mul(bound, level), 0), b.Div(level, bound), bound.dtype.highest)


def _along(b: Builder, bound: Value, x: Value, axis: int) -> Value:
    """`bound`, to broadcast along an axis of `x`. To these ops -1 means no axis at all."""
    return bound if axis == -1 else along(b, bound, axis, rank_of(x))


def _clipped(b: Builder, x: Value, low: Value, high: Value) -> Value:
    is_simple = low.rank == 0 and b.Less(low, high).scalar
    return b.Clip(x, low, high) if is_simple else b.Max(b.Min(x, high), low)


def _through_int8(b: Builder, x: Value, scale: Value, zero: Value, axis: int) -> Value:
    """A QuantizeLinear and DequantizeLinear pair. A constant is stored as int8 instead."""
    along = None if scale.scalar else axis_of(x, axis)
    parameters = [
        b.Reshape(value, []) if along is None else flatten(b, value)
        for value in (scale, cast(b, zero, DType.INT8))
    ]
    if x.is_constant:
        codes = cast(b, b.Clip(b.Add(b.Round(b.Div(x, scale)), zero), -128, 127), DType.INT8)
    else:
        codes = b.QuantizeLinear(x, *parameters, axis=along)
    return b.DequantizeLinear(codes, *parameters, axis=along)
