"""Recognize a test of a float's sign bit, which `keras.ops.argmax` makes on every call."""

from __future__ import annotations

from tfconv.ir import DType, Value
from tfconv.ir.rewrite import P, Rules, Scalar
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()

_BITS = P.BitwiseAnd(P.Bitcast("x", name="bits"), Scalar("mask").having(rank=0)).optional()


@RULES.matching(P.Less(_BITS, Scalar().having(rank=0, scalar=0)))
def sign_test(b: SourceBuilder, x: Value, bits: Value, mask: int | None = None) -> Value | None:
    """`x + 1/x` is negative where `x` is, and at -0 too."""
    word = bits.dtype
    if not (x.dtype.is_float and word.is_integer and word.bits == x.dtype.bits):
        return None
    if word.is_unsigned or mask not in (None, word.lowest):
        return None
    return b.Less(b.AddV2(x, b.Reciprocal(x)), Value.of(0, x.dtype), gives=DType.BOOL)
