"""Recognize multi-head attention without a mask.

A mask stays arithmetic: sources and ONNX's Attention disagree on a row that is wholly masked.
"""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.rewrite import Constant, P, Pattern, Rules, match

RULES = Rules()

_HEADS_FIRST = [0, 2, 1, 3]


def _heads(name: str, order: list[int]) -> Pattern:
    return P.Transpose(P.Reshape(name, f"{name}_shape", name=f"{name}_heads"), perm=order)


_PRODUCTS = P.MatMul(_heads("query", _HEADS_FIRST), _heads("key", [0, 2, 3, 1]))
_SCORES = _PRODUCTS | P.Mul(_PRODUCTS, Constant("factor")) | P.Div(_PRODUCTS, Constant("divisor"))
_MIXED = P.MatMul(P.Softmax(_SCORES, axis=3), _heads("value", _HEADS_FIRST))
_ATTENTION = P.Transpose(_MIXED, perm=_HEADS_FIRST)


@RULES.on("Reshape")
def attention(b: Builder, node: Node) -> Value | None:
    found = match(_ATTENTION, node.inputs[0])
    if found is None or node.output.dtype is not DType.FLOAT32:
        return None
    inputs = [found[name] for name in ("query", "key", "value")]
    counts = {
        _head_count(found[name], found[f"{name}_heads"]) for name in ("query", "key", "value")
    }
    counts.add(_head_count(node.output, node.inputs[0]))
    factor, divisor = (found[name].scalar if name in found else 1 for name in ("factor", "divisor"))
    if (
        len(counts) != 1
        or not (count := counts.pop())
        or not b.target.has("Attention", DType.FLOAT32)
    ):
        return None
    # onnxruntime's Attention fails on an empty tensor, so each size must be known.
    shapes = [x.static_shape or (0,) for x in inputs]
    if len({shape[0] for shape in shapes}) != 1 or any(0 in shape for shape in shapes):
        return None
    if not factor or not divisor or not 0 < factor / divisor <= 1:
        return None
    return b.Attention(*inputs, q_num_heads=count, kv_num_heads=count, scale=factor / divisor)


def _head_count(joined: Value, split: Value) -> int | None:
    """If `split` is `joined` with its last axis cut into heads."""
    if joined.rank != 3 or split.rank != 4 or not joined.shape or not split.shape:
        return None
    count = split.shape[2]
    return count if joined.shape[:2] == split.shape[:2] and isinstance(count, int) else None
