"""Bitwise ops as integer arithmetic, which wraps."""

from __future__ import annotations

from functools import cache

import numpy as np

from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, rank_of
from tfconv.ir.tensor import Tensor
from tfconv.legalizer.lowerings.idioms import as_number
from tfconv.legalizer.registry import lowering
from tfconv.legalizer.workarounds.reductions import exact_sum


def _signed(dtype: DType) -> DType:
    return DType.INT64 if dtype.bits == 64 else DType.INT32


@lowering("BitwiseNot")
def bitwise_not(b: Builder, x: Value) -> Value:
    return cast(b, b.Sub(-1, cast(b, x, _signed(x.dtype))), x.dtype)


@lowering("BitwiseOr")
def bitwise_or(b: Builder, x: Value, y: Value) -> Value:
    return b.Sub(b.Add(x, y), b.BitwiseAnd(x, y))


@cache
def _xor_table() -> Tensor:
    every_byte = np.arange(256, dtype=np.uint8)
    return Tensor.of(np.bitwise_xor.outer(every_byte, every_byte).ravel())


@lowering("BitwiseXor")
def xor_of_words_by_table(b: Builder, x: Value, y: Value) -> Value | None:
    """Look up each pair of bytes. That is an eighth of the work of taking the bits apart."""
    if x.dtype is not DType.UINT32:
        return None
    units = 256 ** np.arange(4)

    def bytes_of(z: Value) -> Value:
        shifted = b.Div(b.Unsqueeze(z, [rank_of(z)]), units)
        return cast(b, cast(b, shifted, DType.UINT8), DType.INT32)

    found = b.Gather(b.const(_xor_table()), b.Add(b.Mul(bytes_of(x), 256), bytes_of(y)))
    weighted = b.Mul(cast(b, found, DType.INT64), units)
    return cast(b, b.ReduceSum(weighted, [-1], keepdims=0), x.dtype)


@lowering("BitwiseXor")
def bitwise_xor(b: Builder, x: Value, y: Value) -> Value:
    return b.Sub(b.Add(x, y), b.Mul(b.BitwiseAnd(x, y), 2))


@lowering("BitwiseAnd")
def lowest_bits(b: Builder, x: Value, y: Value) -> Value | None:
    for data, mask in ((x, y), (y, x)):
        span = 0 if mask.scalar is None or mask.rank else mask.scalar + 1
        if 0 < span <= x.dtype.highest and span.bit_count() == 1:
            return b.Mod(data, span)
    return None


@lowering("BitwiseAnd")
def bitwise_and(b: Builder, x: Value, y: Value) -> Value:
    dtype = _signed(x.dtype)
    powers = b.const(2 ** np.arange(min(x.dtype.bits, dtype.bits - 1)), dtype)

    def sign_and_bits(z: Value) -> tuple[Value, Value]:
        z = cast(b, z, dtype)
        sign = b.Mul(as_number(b, b.Less(z, 0), z), dtype.lowest)
        shifted = b.Div(b.Unsqueeze(b.Sub(z, sign), [rank_of(z)]), powers)
        return sign, b.Mod(shifted, 2, fmod=1)

    (x_sign, x_bits), (y_sign, y_bits) = sign_and_bits(x), sign_and_bits(y)
    both = b.Mul(b.Mul(x_bits, y_bits), powers)
    sign = b.Mul(x_sign, b.Div(y_sign, dtype.lowest))
    return cast(b, b.Add(exact_sum(b, both, [-1], keepdims=0), sign), x.dtype)


@lowering("BitShift")
def shift(b: Builder, x: Value, count: Value, *, direction: str) -> Value:
    dtype = x.dtype if x.dtype.bits >= 32 else DType.INT32
    powers = b.const(np.uint64(1) << np.arange(x.dtype.bits, dtype=np.uint64), dtype)
    factor, wide = b.Gather(powers, cast(b, count, DType.INT32)), cast(b, x, dtype)
    if direction == "LEFT":
        return cast(b, b.Mul(wide, factor), x.dtype)
    if x.dtype.is_unsigned:
        return cast(b, b.Div(wide, factor), x.dtype)
    is_negative = as_number(b, b.Less(wide, 0), wide)  # Div rounds towards zero, a shift down.
    return cast(b, b.Sub(b.Div(b.Add(wide, is_negative), factor), is_negative), x.dtype)
