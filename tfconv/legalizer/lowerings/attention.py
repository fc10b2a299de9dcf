"""Attention, for a target that takes only some of its layouts."""

from __future__ import annotations

from typing import Any

from tfconv.ir import Builder, Value
from tfconv.ir.idioms import dim, reshape
from tfconv.legalizer.registry import lowering

_SWAP = [0, 2, 1, 3]


@lowering("Attention")
def heads_on_an_axis_of_their_own(
    b: Builder, q: Value, k: Value, v: Value, *rest: Value | None, **attrs: Any
) -> Value | None:
    if q.rank != 3:
        return None
    heads, kv_heads = attrs.pop("q_num_heads"), attrs.pop("kv_num_heads")

    def split(x: Value, count: int) -> Value:
        depth = b.Div(dim(b, x, 2), count)
        return b.Transpose(reshape(b, x, dim(b, x, 0), dim(b, x, 1), count, depth), perm=_SWAP)

    y = b.Attention(split(q, heads), split(k, kv_heads), split(v, kv_heads), *rest, **attrs)
    width = b.Mul(dim(b, y, 3), heads)
    return reshape(b, b.Transpose(y, perm=_SWAP), dim(b, q, 0), dim(b, q, 1), width)
