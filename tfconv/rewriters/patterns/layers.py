"""Recognize layers that TensorFlow writes as several ops: Dropout and Flatten."""

from __future__ import annotations

from tfconv.ir import Value
from tfconv.ir.rewrite import P, Rules
from tfconv.rewriters.editing import UNIT_UNIFORM
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()

_ADD = P["Add", "AddV2"]
_UNIFORM = P[UNIT_UNIFORM](..., name="uniform")
# Old versions of tf.random.uniform scale to their range even when that is 0 to 1.
_NOISE = _ADD(P.Mul(_UNIFORM, P.Sub(1, 0) | 1), 0) | _UNIFORM
_IS_KEPT = P.GreaterEqual(_NOISE, "rate")
_BATCH_SIZE = P.StridedSlice(P.Shape("x"), 0, 1, 1, shrink_axis_mask=1)


@RULES.matching(P.Reshape("x", P.Pack(_BATCH_SIZE, -1)))
def flatten(b: SourceBuilder, x: Value) -> Value:
    return b.Flatten(x)


@RULES.matching(P.SelectV2(_IS_KEPT, "x", 0))
def dropout_by_selection(b: SourceBuilder, x: Value, uniform: Value, rate: Value) -> Value:
    return b.Dropout(x, uniform, rate, selects=True)


@RULES.matching(P.Mul("x", P.Cast(_IS_KEPT)))
def dropout(b: SourceBuilder, x: Value, uniform: Value, rate: Value) -> Value:
    return b.Dropout(x, uniform, rate)


@RULES.matching(P.Mul("x", P.Floor(_ADD(_NOISE, "keep"))))
def dropout_by_keep_probability(b: SourceBuilder, x: Value, uniform: Value, keep: Value) -> Value:
    return b.Dropout(x, uniform, b.Sub(Value.of(1, x.dtype), keep))
