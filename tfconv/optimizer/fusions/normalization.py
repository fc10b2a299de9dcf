"""Recognize layer, instance and RMS normalization in their arithmetic.

The fused node gets a scale of one. The true scale and offset follow it, for `affine` to absorb.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfconv.ir import Builder, DType, Value
from tfconv.ir.dims import is_static
from tfconv.ir.idioms import move_axis
from tfconv.ir.rewrite import Declined, Ints, P, Pattern, Rules, Scalar, Term
from tfconv.optimizer.queries import has_pixels

RULES = Rules()

_UNFUSED = "ends a normalization that is not fused: the target has no op for its axes and dtype"


def _mean(term: Term) -> Pattern:
    return P.ReduceMean(term, Ints("axes"), keepdims=lambda keeps: keeps != 0)


def _squared(term: Term) -> Pattern:
    return P.Mul(term, term) | P.Pow(term, 2)


def _over_root(power: Pattern) -> tuple[Pattern, Pattern]:
    """The root of `power` plus epsilon, and one over it with or without a scale."""
    padded = P.Add(power, Scalar("epsilon"))
    root = P.Sqrt(padded) | P.Pow(padded, 0.5)

    def inverse(name: str) -> Pattern:
        forms = P.Reciprocal(root, name=name) | P.Div(1, root, name=name)
        return forms | P.Pow(padded, -0.5, name=name)

    return root, inverse("gain") | P.Mul(inverse("_"), "scale", name="gain")


_MEAN = _mean("x")
_CENTRED = P.Sub("x", _MEAN)
_TWO_PASS = _mean(_squared(_CENTRED))
_CORRECTED = P.Sub(_TWO_PASS, _squared(_mean(_CENTRED)))
_ONE_PASS = P.Sub(_mean(_squared("x")), _squared(_MEAN))
_VARIANCE = _TWO_PASS | _CORRECTED | _ONE_PASS | P.Max(_CORRECTED | _ONE_PASS, 0)
_DEVIATION, _GAIN = _over_root(_VARIANCE)
_RMS, _RMS_GAIN = _over_root(_mean(_squared("x")))
# tf.nn.batch_normalization's form is x * gain + (offset - mean * gain).
_SHIFT = P.Mul(P.Neg(_MEAN), "gain")
_OFFSET = P.Sub("offset", P.Mul(_MEAN, "gain")) | P.Add(_SHIFT, "offset") | _SHIFT
_SCALED = P.Mul("x", _GAIN)


@RULES.matching(P.Mul(_CENTRED, _GAIN) | P.Div(_CENTRED, _DEVIATION) | P.Add(_SCALED, _OFFSET))
def standardize(
    b: Builder,
    x: Value,
    axes: list[int],
    epsilon: float,
    scale: Value | None = None,
    offset: Value | None = None,
) -> Value:
    y = _over_last_axes(b, "LayerNormalization", x, axes, epsilon)
    if not (y := y or _per_instance(b, x, axes, epsilon)):
        raise Declined(_UNFUSED)
    y = b.Mul(y, scale) if scale else y
    return b.Add(y, offset) if offset else y


@RULES.matching(P.Mul("x", _RMS_GAIN) | P.Div("x", _RMS))
def root_mean_square(
    b: Builder, x: Value, axes: list[int], epsilon: float, scale: Value | None = None
) -> Value:
    if not (y := _over_last_axes(b, "RMSNormalization", x, axes, epsilon)):
        raise Declined(_UNFUSED)
    return b.Mul(y, scale) if scale else y


def _is_available(b: Builder, op: str, x: Value) -> bool:
    """The fused ops compute in float32."""
    return x.dtype is DType.FLOAT32 and b.target.has(op, x.dtype)


def _over_last_axes(b: Builder, op: str, x: Value, axes: list[int], epsilon: float) -> Value | None:
    sizes: Any = x.shape[axes[0] :] if x.shape and axes else None
    if not sizes or len(sizes) != len(axes) or not is_static(sizes) or 0 in sizes:
        return None
    if not _is_available(b, op, x):
        return None
    return b.apply(op, x, np.ones(sizes, np.float32), axis=-len(axes), epsilon=epsilon)


def _per_instance(b: Builder, x: Value, axes: list[int], epsilon: float) -> Value | None:
    kept = [axis for axis in range(x.rank or 0) if axis not in axes]
    if not x.shape or not axes or len(kept) != 2 or kept[0] != 0 or not has_pixels(x):
        return None
    channels = x.shape[kept[1]]
    if not isinstance(channels, int) or not _is_available(b, "InstanceNormalization", x):
        return None
    ones, zeros = np.ones(channels, np.float32), np.zeros(channels, np.float32)
    y = b.InstanceNormalization(move_axis(b, x, kept[1], 1), ones, zeros, epsilon=epsilon)
    return move_axis(b, y, 1, kept[1])
