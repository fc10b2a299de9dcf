"""Simplify the two kinds of hashing that do not need a string's bytes."""

from __future__ import annotations

from tfconv.ir import DType, Node, Value
from tfconv.ir.rewrite import EDITED, P, Replacement, Rules
from tfconv.rewriters.editing import HASHES
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()

_DIGITS = P.AsString("numbers", width=lambda width: width <= 0, fill=lambda fill: not fill)


@RULES.matching(P[HASHES]("texts", num_buckets=1))
def one_bucket(b: SourceBuilder, texts: Value) -> Value:
    shape = b.Shape(texts, out_type=DType.INT64, gives=DType.INT64)
    return b.Fill(shape, Value.of(0, DType.INT64))


@RULES.matching(P["StringToHashBucketFast", "StringToHashBucketStrong"](_DIGITS))
def hash_of_integers(b: SourceBuilder, node: Node, numbers: Value) -> Replacement:
    """The handler computes an integer's decimal digits with arithmetic."""
    if not (numbers.dtype.is_integer and DType.INT64.holds(numbers.dtype)):
        return None
    node.op = "IntegerToHashBucket"
    node.set_inputs([numbers])
    return EDITED
