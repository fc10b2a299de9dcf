"""Pad a run-time number of rows, such as the boxes that were kept, up to a fixed number."""

from __future__ import annotations

import math

from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import slice_axis, zeros
from tfconv.ir.ops.operands import listed
from tfconv.ir.rewrite import P
from tfconv.ir.tensor import LARGE
from tfconv.legalizer.registry import WORKAROUNDS


@WORKAROUNDS.matching(P.Pad("x", "pads", mode=lambda mode: mode in (None, "constant")))
def zeros_up_to_a_fixed_size(b: Builder, node: Node, x: Value, pads: Value) -> Value | None:
    """tract takes no widths that depend on data. This form needs none, and so has fewer nodes."""
    shape, widths = node.output.static_shape, listed(pads)
    if not shape or widths is None or pads.is_constant or math.prod(shape) > LARGE:
        return None
    padded = [place - len(shape) for place, width in enumerate(widths) if width != 0]
    if len(padded) != 1 or (axis := padded[0]) < 0:
        return None
    longer = b.Concat(x, zeros(b, shape, x.dtype), axis=axis)
    return b.refine(slice_axis(b, longer, axis, 0, shape[axis]), shape)
