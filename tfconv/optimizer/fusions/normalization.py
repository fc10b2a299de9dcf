"""Recognize layer, instance and RMS normalization in their arithmetic.

The fused node gets a scale of one. The true scale and offset follow it, for `affine` to absorb.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfconv.ir import Builder, DType, Value
from tfconv.ir.dims import is_static
from tfconv.ir.idioms import move_axis
from tfconv.ir.rewrite import Attr, Declined, Ints, P, Pattern, Rules, Scalar, Term, match
from tfconv.ir.shapes import has_pixels
from tfconv.optimizer.queries import is_filled_with

RULES = Rules()

_UNFUSED = "ends a normalization that is not fused: the target has no op for its axes and dtype"


def _mean(term: Term) -> Pattern:
    return P.ReduceMean(term, Ints("axes"), keepdims=lambda keeps: keeps != 0)


def _squared(term: Term) -> Pattern:
    return P.Mul(term, term) | P.Pow(term, 2)


def _over_root(power: Pattern) -> tuple[Pattern, Pattern]:
    """Patterns for sqrt(power + epsilon), and for its reciprocal with an optional scale."""
    padded = P.Add(power, Scalar("epsilon"))
    root = P.Sqrt(padded) | P.Pow(padded, 0.5)

    def inverse(name: str) -> Pattern:
        forms = P.Reciprocal(root, name=name) | P.Div(1, root, name=name)
        return forms | P.Pow(padded, -0.5, name=name)

    return root, inverse("gain") | P.Mul(inverse("_"), "scale", name="gain")


def _standardized(mean: Callable[[Term], Pattern]) -> Pattern:
    average = mean("x")
    centered = P.Sub("x", average)
    two_pass = mean(_squared(centered))
    corrected = P.Sub(two_pass, _squared(mean(centered)))
    difference = corrected | P.Sub(mean(_squared("x")), _squared(average))
    deviation, gain = _over_root(two_pass | difference | P.Max(difference, 0) | P.Relu(difference))
    # tf.nn.batch_normalization's form is x * gain + (offset - mean * gain).
    shift = P.Mul(P.Neg(average), "gain")
    offset = P.Sub("offset", P.Mul(average, "gain")) | P.Add(shift, "offset") | shift
    return P.Mul(centered, gain) | P.Div(centered, deviation) | P.Add(P.Mul("x", gain), offset)


_RMS, _RMS_GAIN = _over_root(_mean(_squared("x")))


@RULES.matching(_standardized(_mean))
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


_ROWS_AS_CHANNELS = P.InstanceNormalization(
    "rows", "scale", "offset", epsilon=Attr("epsilon", 1e-5)
) | P.Transpose(
    _standardized(lambda term: P.ReduceMean(term, [0, 1, 2], keepdims=0)), perm=[0, 3, 1, 2]
)


@RULES.matching(P.Reshape(_ROWS_AS_CHANNELS, "_", name="y"))
def standardize_rows(
    b: Builder,
    y: Value,
    epsilon: float,
    rows: Value | None = None,
    x: Value | None = None,
    scale: Value | None = None,
    offset: Value | None = None,
) -> Value | None:
    """Keras 2 runs a layer normalization as a batch normalization with a channel for each row.

    TFLite spells that out, on an `x` that has its channels last.
    """
    if x and (found := match(P.Transpose("rows", perm=[0, 2, 3, 1]), x)):
        rows = found["rows"]
    source = rows.producer.inputs[0] if rows and rows.producer and rows.op == "Reshape" else None
    if not rows or not rows.shape or not source or not y.shape or source.shape != y.shape:
        return None
    if rows.shape[0] != 1 or rows.shape[2:] != (y.shape[-1], 1):
        return None
    if (scale and not is_filled_with(scale, 1)) or (offset and not is_filled_with(offset, 0)):
        return None
    return _over_last_axes(b, "LayerNormalization", source, [len(y.shape) - 1], epsilon)


def _is_available(b: Builder, op: str, x: Value) -> bool:
    """Whether the target has the fused op, and `x` is the float32 that it computes in."""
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
