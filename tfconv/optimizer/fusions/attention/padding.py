"""Write BERT's padding mask as onnxruntime's transformer optimizer expects to find it."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Shape, Value
from tfconv.ir.rewrite import Constant, P, Rules, Scalar, Var, match
from tfconv.optimizer.fusions.products import Product, is_close

RULES = Rules()

_SCALED = P.Div(P.MatMul(Var("q").having(rank=4), "_"), Scalar("root"), name="scores")
_PENALTY = Product("fill", P.Sub(1, Var("mask").having(rank=4, dtype=DType.FLOAT32)))
_CONVERSION = P["Cast", "Not"]("_") | P["Equal", "Greater"](Var(), Constant().having(rank=0))


@RULES.matching(P.Softmax(P.Add(_SCALED, _PENALTY), axis=3))
def unsqueeze_twice(
    b: Builder, q: Value, root: float, scores: Value, mask: Value, fill: float
) -> Value | None:
    depth, shape = (q.shape or ())[3], mask.shape or ()
    # That optimizer takes the scale for granted.
    if shape[1:3] != (1, 1) or not isinstance(depth, int) or not is_close(root, depth**0.5):
        return None
    rows = _as_rows(b, mask, (shape[0], shape[3])) or b.Squeeze(mask, [1, 2])
    visible = b.Cast(b.Unsqueeze(b.Unsqueeze(rows, [1]), [2]), to=DType.FLOAT32)
    return b.Softmax(b.Add(scores, b.Mul(b.Sub(1, visible), fill)), axis=3)


def _as_rows(b: Builder, mask: Value, shape: Shape) -> Value | None:
    """The mask without its Unsqueezes and its last Cast. None unless it then has `shape`."""
    conversions = []
    while mask.rank != 2 and (node := mask.producer):
        if match(_CONVERSION, mask) and not node.inputs[0].is_constant:
            conversions.append(node)
        elif node.op != "Unsqueeze":
            break
        mask = node.inputs[0]
    if mask.shape != shape:
        return None
    for node in reversed(conversions[1:]):
        mask = b.apply(node.op, mask, *node.inputs[1:], **node.attrs)
    return mask
