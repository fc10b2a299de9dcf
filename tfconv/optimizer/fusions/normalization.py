"""Recognize layer, instance and RMS normalization in their arithmetic.

The fused node gets a scale of one. The true scale and offset follow it, for `affine` to absorb.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfconv.ir import Builder, DType, Value
from tfconv.ir.dims import is_static
from tfconv.ir.idioms import move_axis
from tfconv.ir.inference.rules import constant_ints
from tfconv.ir.rewrite import Constant, P, Pattern, Rules, Term
from tfconv.optimizer.queries import has_pixels

RULES = Rules()


def _mean(term: Term, name: str) -> Pattern:
    return P.ReduceMean(term, Constant("axes"), name=name)


def _squared(term: Term) -> Pattern:
    return P.Mul(term, term) | P.Pow(term, 2)


def _over_root(power: Pattern) -> tuple[Pattern, Pattern]:
    """The root of `power` plus epsilon, and one over it with or without a scale."""
    padded = P.Add(power, Constant("epsilon"))
    root = P.Sqrt(padded) | P.Pow(padded, 0.5)

    def inverse(name: str) -> Pattern:
        forms = P.Reciprocal(root, name=name) | P.Div(1, root, name=name)
        return forms | P.Pow(padded, -0.5, name=name)

    return root, inverse("gain") | P.Mul(inverse("_"), "scale", name="gain")


_MEAN = _mean("x", "mean")
_CENTRED = P.Sub("x", _MEAN)
_TWO_PASS = _mean(_squared(_CENTRED), "power")
_CORRECTED = P.Sub(_TWO_PASS, _squared(_mean(_CENTRED, "residue")))
_ONE_PASS = P.Sub(_mean(_squared("x"), "power"), _squared(_MEAN))
_VARIANCE = _TWO_PASS | _CORRECTED | _ONE_PASS | P.Max(_CORRECTED | _ONE_PASS, 0)
_DEVIATION, _GAIN = _over_root(_VARIANCE)
_RMS, _RMS_GAIN = _over_root(_mean(_squared("x"), "power"))
# tf.nn.batch_normalization's form is x * gain + (offset - mean * gain).
_SHIFT = P.Mul(P.Neg(_MEAN), "gain")
_OFFSET = P.Sub("offset", P.Mul(_MEAN, "gain")) | P.Add(_SHIFT, "offset") | _SHIFT
_SCALED = P.Mul("x", _GAIN)


@RULES.matching(P.Mul(_CENTRED, _GAIN) | P.Div(_CENTRED, _DEVIATION) | P.Add(_SCALED, _OFFSET))
def standardize(
    b: Builder,
    x: Value,
    axes: Value,
    mean: Value,
    power: Value,
    epsilon: Value,
    scale: Value | None = None,
    offset: Value | None = None,
    residue: Value | None = None,
    **_: Value,
) -> Value | None:
    along = _checked_axes(x, axes, epsilon, mean, power, residue or mean)
    if along is None:
        return None
    y = _over_last_axes(b, "LayerNormalization", x, along, epsilon.scalar)
    y = y or _per_instance(b, x, along, epsilon.scalar)
    y = b.Mul(y, scale) if y and scale else y
    return b.Add(y, offset) if y and offset else y


@RULES.matching(P.Mul("x", _RMS_GAIN) | P.Div("x", _RMS))
def root_mean_square(
    b: Builder,
    x: Value,
    axes: Value,
    power: Value,
    epsilon: Value,
    scale: Value | None = None,
    **_: Value,
) -> Value | None:
    along = _checked_axes(x, axes, epsilon, power)
    y = _over_last_axes(b, "RMSNormalization", x, along, epsilon.scalar) if along else None
    return b.Mul(y, scale) if y and scale else y


def _checked_axes(x: Value, axes: Value, epsilon: Value, *means: Value) -> list[int] | None:
    """The fused ops compute in float32, and their means keep their axes."""
    if x.dtype is not DType.FLOAT32 or not x.rank or any(mean.rank != x.rank for mean in means):
        return None
    return (constant_ints(axes) or None) if epsilon.scalar is not None else None


def _over_last_axes(b: Builder, op: str, x: Value, axes: list[int], epsilon: float) -> Value | None:
    assert x.shape is not None
    sizes: Any = x.shape[axes[0] :]
    if len(sizes) != len(axes) or not is_static(sizes) or 0 in sizes:
        return None
    if not b.target.has(op, x.dtype):
        return None
    ones = np.ones(sizes, np.float32)
    return b.apply(op, x, ones, axis=-len(axes), epsilon=epsilon)


def _per_instance(b: Builder, x: Value, axes: list[int], epsilon: float) -> Value | None:
    assert x.shape is not None
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    if len(kept) != 2 or kept[0] != 0 or not b.target.has("InstanceNormalization", x.dtype):
        return None
    channels = x.shape[kept[1]]
    if not isinstance(channels, int) or not has_pixels(x):
        return None
    ones, zeros = np.ones(channels, np.float32), np.zeros(channels, np.float32)
    y = b.InstanceNormalization(move_axis(b, x, kept[1], 1), ones, zeros, epsilon=epsilon)
    return move_axis(b, y, 1, kept[1])
