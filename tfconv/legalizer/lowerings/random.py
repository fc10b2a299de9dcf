"""Random numbers for a target that lacks the op: onnxruntime has none of them from opset 22."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, dim, full, vector
from tfconv.ir.ops import Trait, ops_with
from tfconv.legalizer.registry import LOWERINGS, lowering
from tfconv.target import profile_of


@LOWERINGS.on(*sorted(ops_with(Trait.RANDOM)))
def without_a_seed(b: Builder, node: Node) -> Value | None:
    entry = profile_of(b).limits.get(node.op)
    if "seed" not in node.attrs or not entry or "seed" not in entry.rules.get("absent", ()):
        return None
    b.note(f"loses its seed, which {profile_of(b).name} would ignore")
    return b.apply(node.op, *node.inputs, **node.attrs | {"seed": None})


def _uniform(b: Builder, shape: Value, dtype: DType, seed: float | None) -> Value:
    """Uniform numbers in [0, 1)."""
    if b.target.has("RandomUniformLike", dtype):
        return b.RandomUniformLike(full(b, shape, 0, dtype), dtype=dtype, seed=seed)
    # Dropout in training mode tosses a fair coin for each bit.
    bits = 53 if dtype is DType.FLOAT64 else 24
    ones = full(b, vector(b, shape, bits), 1, DType.FLOAT32)
    whole_seed = None if seed is None else int(seed) % 2**31
    # The mask is what counts: a runtime may remove a Dropout whose mask is not used.
    coins = cast(b, b.multi("Dropout", 2, ones, b.const(0.5), True, seed=whole_seed)[1], dtype)
    return b.ReduceSum(b.Mul(coins, 0.5 ** np.arange(1, bits + 1)), [-1], keepdims=0)


def _shape(b: Builder, node: Node) -> Value:
    return b.Shape(node.inputs[0]) if node.inputs else b.const(node.attrs["shape"], DType.INT64)


@LOWERINGS.on("RandomUniform", "RandomUniformLike")
def uniform(b: Builder, node: Node) -> Value:
    low, high = node.attrs.get("low", 0), node.attrs.get("high", 1)
    unit = _uniform(b, _shape(b, node), node.output.dtype, node.attrs.get("seed"))
    return unit if (low, high) == (0, 1) else b.Add(b.Mul(unit, high - low), low)


@LOWERINGS.on("RandomNormal", "RandomNormalLike")
def normal(b: Builder, node: Node) -> Value:
    """The Box-Muller transform."""
    pairs = _uniform(b, vector(b, 2, _shape(b, node)), node.output.dtype, node.attrs.get("seed"))
    radius = b.Sqrt(b.Mul(b.Log(b.Sub(1, b.Gather(pairs, 0))), -2))
    standard = b.Mul(radius, b.Cos(b.Mul(b.Gather(pairs, 1), 2 * math.pi)))
    return b.Add(b.Mul(standard, node.attrs.get("scale", 1)), node.attrs.get("mean", 0))


@lowering("Multinomial")
def multinomial(
    b: Builder, logits: Value, *, dtype: Any = DType.INT32, sample_size: int = 1, seed: Any = None
) -> Value:
    """A draw picks the class in whose stretch of the cumulative distribution it falls."""
    totals = b.Unsqueeze(b.CumSum(b.Softmax(logits, axis=1), b.const(1)), [1])
    draws = _uniform(b, vector(b, dim(b, logits, 0), sample_size, 1), logits.dtype, seed)
    is_passed = b.LessOrEqual(totals, b.Mul(draws, b.ReduceMax(totals, [2])))
    return cast(b, b.ReduceSum(cast(b, is_passed, DType.INT32), [2], keepdims=0), DType(dtype))
