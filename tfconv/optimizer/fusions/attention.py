"""Recognize multi-head attention without a mask.

A mask stays arithmetic: sources and ONNX's Attention disagree on a row that is wholly masked.
"""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.rewrite import Declined, P, Pattern, Rules, Scalar

RULES = Rules()

_HEADS_FIRST = [0, 2, 1, 3]


def _heads(name: str, order: list[int]) -> Pattern:
    return P.Transpose(P.Reshape(name, "_", name=f"{name}_heads"), perm=order)


_PRODUCTS = P.MatMul(_heads("q", _HEADS_FIRST), _heads("k", [0, 2, 3, 1]))
_SCORES = P.Mul(_PRODUCTS, Scalar("factor")).optional() | P.Div(_PRODUCTS, Scalar("divisor"))
_MIXED = P.MatMul(P.Softmax(_SCORES, axis=3), _heads("v", _HEADS_FIRST))


@RULES.matching(P.Reshape(P.Transpose(_MIXED, perm=_HEADS_FIRST), "_"))
def attention(
    b: Builder,
    node: Node,
    q: Value,
    k: Value,
    v: Value,
    q_heads: Value,
    k_heads: Value,
    v_heads: Value,
    factor: float = 1,
    divisor: float = 1,
) -> Value:
    if q.dtype is not DType.FLOAT32 or not b.target.has("Attention", q.dtype):
        raise _unfused("that takes float32, opset 23 and a target that has the op")
    pairs = [(q, q_heads), (k, k_heads), (v, v_heads), (node.output, node.inputs[0])]
    count, *others = {_head_count(*pair) for pair in pairs}
    if others or not count:
        raise _unfused("its tensors are not all split into one number of heads")
    shapes = [x.static_shape or (0,) for x in (q, k, v)]
    if len({shape[0] for shape in shapes}) != 1 or any(0 in shape for shape in shapes):
        raise _unfused("onnxruntime's kernel needs equal batches, and sizes known not to be 0")
    if not divisor or not 0 < factor / divisor <= 1:
        raise _unfused("its scale is not between 0 and 1")
    return b.Attention(q, k, v, q_num_heads=count, kv_num_heads=count, scale=factor / divisor)


def _unfused(reason: str) -> Declined:
    return Declined(f"is not fused into Attention: {reason}")


def _head_count(joined: Value, split: Value) -> int | None:
    """The number of heads, if `split` is `joined` with its last axis cut into heads."""
    if joined.rank != 3 or split.rank != 4 or not joined.shape or not split.shape:
        return None
    count = split.shape[2]
    return count if joined.shape[:2] == split.shape[:2] and isinstance(count, int) else None
