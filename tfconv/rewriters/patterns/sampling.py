"""Recognize the small graphs around a random op that ONNX has one op for."""

from __future__ import annotations

from tfconv.ir import Node, Value
from tfconv.ir.rewrite import EDITED, Constant, P, Replacement, Rules
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()

_STANDARD = P["RandomStandardNormal", "RandomNormalLike"]("_", mean=None, node="draw").single_use()
_SCALED = P.Mul(_STANDARD, Constant("scale").having(rank=0)).single_use()


@RULES.matching(P["RandomUniform", "RandomStandardNormal", "RandomNormal"](P.Shape("x")))
def draw_like(b: SourceBuilder, node: Node, x: Value) -> Replacement:
    if x.dtype.is_complex:
        return None
    node.op = "RandomUniformLike" if node.op == "RandomUniform" else "RandomNormalLike"
    node.set_inputs([x])
    return EDITED


@RULES.matching(P["Add", "AddV2"](_SCALED, Constant("mean").having(rank=0)))
def absorb_mean_and_scale(b: SourceBuilder, draw: Node, mean: Value, scale: Value) -> Value | None:
    """ONNX's attributes are float32 scalars, and its scale must be positive."""
    if draw.output.dtype.bits != 32 or not scale.scalar > 0:
        return None
    draw.op = draw.op.replace("Standard", "")
    draw.attrs.update(mean=mean.scalar, scale=scale.scalar)
    return draw.output
