"""Merge two Casts in a row. The legalizer uses this rule too."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Value
from tfconv.ir.rewrite import Attr, P, Rules
from tfconv.ir.shapes import fits

RULES = Rules()


@RULES.matching(P.Cast(P.Cast("x", to=Attr("middle")), to=Attr("last")))
def merge_casts(b: Builder, x: Value, middle: DType, last: DType) -> Value | None:
    if DType.STRING in (x.dtype, middle, last) or not fits(x, middle):
        return None
    # Out of an integer's range, an integer wraps and a float does not.
    if last.is_integer and middle.is_float != x.dtype.is_float and not fits(x, last):
        return None
    return b.Cast(x, to=last)
