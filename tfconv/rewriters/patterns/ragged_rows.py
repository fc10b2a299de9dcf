"""Count the rows of a ragged tensor without packing them into variants."""

from __future__ import annotations

from tfconv.ir import Node, Value
from tfconv.ir.rewrite import P, Rules
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()


@RULES.matching(P.Shape(P.RaggedTensorToVariant("splits", "*rest", batched_input=True)))
def count_rows(b: SourceBuilder, node: Node, splits: Value) -> Value:
    dtype = node.output.dtype
    return b.Sub(b.Shape(splits, out_type=dtype, gives=dtype), Value.of(1, dtype))
