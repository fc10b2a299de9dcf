"""Avoid what ONNX leaves undefined on empty tensors: their mean, and TopK with a K of 0."""

from __future__ import annotations

from typing import Any

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, dim, pad_axis, slice_axis, zeros
from tfconv.ir.ops.operands import constant_ints
from tfconv.ir.shapes import bounds, has_pixels
from tfconv.legalizer.registry import WORKAROUNDS, workaround

_FIRST_WITH_K_AS_INPUT = 10


@workaround("ReduceMean")
def mean_of_nothing_is_nan(
    b: Builder, x: Value, axes: Value | None = None, **attrs: Any
) -> Value | None:
    """onnxruntime gives 0. If `x` is empty, then so is the result or each of its means is 0 / 0."""
    along = constant_ints(axes) if axes else None
    if along and all(_is_never_empty(b, x, axis) for axis in along):
        return None
    has_elements = b.Min(cast(b, b.Size(x), DType.FLOAT32), 1)
    return b.Div(b.ReduceMean(x, axes, **attrs), cast(b, has_elements, x.dtype))


@WORKAROUNDS.on("TopK")
def top_k_takes_at_least_one(b: Builder, node: Node) -> list[Value] | None:
    """The specification wants a positive K, so take one element more and slice it off."""
    (x, k), axis = node.inputs, node.attrs["axis"]
    if (known := bounds(k)) and known.low >= 1:
        return None
    if k.scalar == 0:
        values = slice_axis(b, x, axis, 0, 0)
        return [values, zeros(b, b.Shape(values), DType.INT64)]
    if b.target.opset < _FIRST_WITH_K_AS_INPUT:
        return None  # The lowering sorts the whole axis, and slices that.
    if x.shape is not None and not b.shapes.proves(x.shape[axis] >= 1):
        x = pad_axis(b, x, axis, 0, b.Sub(1, b.Min(dim(b, x, axis), 1)))
    results = [
        slice_axis(b, each, axis, 0, k) for each in b.multi("TopK", 2, x, b.Max(k, 1), **node.attrs)
    ]
    return [b.refine(new, old.shape) for new, old in zip(results, node.outputs, strict=True)]


def _is_never_empty(b: Builder, x: Value, axis: int) -> bool:
    return x.shape is not None and (
        b.shapes.proves(x.shape[axis] >= 1) or (axis % len(x.shape) > 0 and has_pixels(x))
    )
