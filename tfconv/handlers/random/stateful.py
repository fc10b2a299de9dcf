"""Stateful random ops. They draw from TensorFlow's distributions, but never its numbers."""

from __future__ import annotations

import itertools
import zlib
from copy import copy
from typing import Any

from tfconv.handlers.common.positions import argsort, length
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, dim, full, rank_of, require_ints, reshape, vector
from tfconv.ir.rewrite import P, match

_STEPS_BELOW_ONE = {DType.BFLOAT16: 2**7, DType.FLOAT16: 2**10}
"""These types draw from a grid, since rounding a float32 to them could give 1."""
_REDRAWS = 6
"""After these, one sample in 2 billion is still beyond two deviations, and is clipped."""


class Source:
    """Makes the random ops of one source node, each with its own seed."""

    def __init__(self, b: Builder, node: Node) -> None:
        self.b = b
        self.seeds = node.attrs.get("seed", 0), node.attrs.get("seed2", 0)
        self.draws = itertools.count(1)
        b.note("draws from the same distribution as in TensorFlow, but other numbers")

    def within(self, b: Builder) -> Source:
        """The same source, for the body of a loop."""
        inner = copy(self)
        inner.b = b
        return inner

    def seed(self) -> int | None:
        """A seed derived from the node's, if it has one, and small enough for a float32."""
        digest = zlib.crc32(f"{self.seeds} {next(self.draws)}".encode())
        return digest % 2**24 if any(self.seeds) else None

    def uniform(self, shape: Value, dtype: DType) -> Value:
        if dtype not in _STEPS_BELOW_ONE:
            return self._drawn("RandomUniform", shape, dtype)
        b, steps = self.b, _STEPS_BELOW_ONE[dtype]
        return cast(
            b, b.Div(b.Floor(b.Mul(self.uniform(shape, DType.FLOAT32), steps)), steps), dtype
        )

    def normal(self, shape: Value, dtype: DType, mean: float = 0, scale: float = 1) -> Value:
        wide = DType.FLOAT32 if dtype.bits == 16 else dtype
        return cast(self.b, self._drawn("RandomNormal", shape, wide, mean=mean, scale=scale), dtype)

    def _drawn(self, op: str, shape: Value, dtype: DType, **attrs: Any) -> Value:
        b, attrs = self.b, {**attrs, "dtype": dtype, "seed": self.seed()}
        if shape.array is None:
            found = match(P.Shape("x", start=None, end=None), shape)
            return b.apply(f"{op}Like", found["x"] if found else full(b, shape, 0, dtype), **attrs)
        sizes = require_ints(shape, "its shape")
        return reshape(b, b.apply(op, **{**attrs, "shape": sizes or [1]}), sizes)


@handler("RandomUniform")
def uniform(b: Builder, shape: Value, *, dtype: DType, node: Node) -> Value:
    return Source(b, node).uniform(shape, dtype)


@handler("RandomUniformLike")
def uniform_like(b: Builder, x: Value, *, dtype: DType, node: Node) -> Value:
    return uniform(b, b.Shape(x), dtype=dtype, node=node)


@handler("RandomNormal", "RandomStandardNormal")
def normal(b: Builder, shape: Value, *, dtype: DType, node: Node) -> Value:
    mean, scale = node.attrs.get("mean", 0.0), node.attrs.get("scale", 1.0)
    return Source(b, node).normal(shape, dtype, mean, scale)


@handler("RandomNormalLike")
def normal_like(b: Builder, x: Value, *, dtype: DType, node: Node) -> Value:
    return normal(b, b.Shape(x), dtype=dtype, node=node)


@handler("TruncatedNormal")
def truncated_normal(b: Builder, shape: Value, *, dtype: DType, node: Node) -> Value:
    source = Source(b, node)
    x = source.normal(shape, dtype)
    for _iteration in range(_REDRAWS):
        x = b.Where(b.Less(b.Abs(x), 2), x, source.normal(shape, dtype))
    return b.Clip(x, -2, 2)


@handler("RandomUniformInt")
def uniform_int(b: Builder, shape: Value, low: Value, high: Value, *, node: Node) -> Value:
    """`high` is exclusive."""
    span = b.Sub(cast(b, high, DType.FLOAT64), cast(b, low, DType.FLOAT64))
    offsets = b.Floor(b.Mul(Source(b, node).uniform(shape, DType.FLOAT64), span))
    return cast(b, b.Add(cast(b, offsets, DType.INT64), cast(b, low, DType.INT64)), low.dtype)


@handler("Multinomial")
def multinomial(
    b: Builder, logits: Value, count: Value, *, output_dtype: DType, node: Node
) -> Value:
    source, logits = Source(b, node), cast(b, logits, DType.FLOAT32)
    if count.scalar:
        attrs = {"sample_size": count.scalar, "dtype": output_dtype, "seed": source.seed()}
        return b.Multinomial(logits, **attrs)
    # With Gumbel noise added, each class is the largest as often as its probability says.
    chances = source.uniform(vector(b, length(b, logits), count, dim(b, logits, 1)), logits.dtype)
    noisy = b.Sub(b.Unsqueeze(logits, [1]), b.Log(b.Neg(b.Log(b.Max(chances, 1e-30)))))
    return cast(b, b.ArgMax(noisy, axis=2, keepdims=0), output_dtype)


@handler("RandomShuffle")
def shuffle(b: Builder, x: Value, *, node: Node) -> Value:
    if rank_of(x) == 0:
        return x
    keys = Source(b, node).uniform(vector(b, length(b, x)), DType.FLOAT64)
    return b.Gather(x, argsort(b, keys))
