"""Turn SpaceToBatchND, a convolution and BatchToSpaceND back into one dilated convolution.

Cropping a convolution's result is the same as padding its input less, so the new node pads by the
paddings minus the crops. That holds for any sizes, and the part that depends on them cancels out.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfconv.ir import DType, Node, Value
from tfconv.ir.rewrite import Attr, Declined, Ints, P, Pattern, Rules, Scalar
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()


def _convolution(x: Pattern) -> Pattern:
    ones = dict.fromkeys(["strides", "dilations"], lambda steps: set(steps) == {1})
    ops = P["Conv2D", "Conv3D", "DepthwiseConv2dNative"]
    return ops(x, "_", padding="VALID", node="conv", **ones)


_BLOCKS = P.SpaceToBatchND("x", Ints("block"), "paddings")
# A 1-D convolution is a 2-D one between an ExpandDims and a Squeeze.
_AS_IMAGE = P.ExpandDims(_BLOCKS, Scalar("added"))
_CONV_1D = P.Squeeze(_convolution(_AS_IMAGE), squeeze_dims=Attr("dropped"))


@RULES.matching(P.BatchToSpaceND(_convolution(_BLOCKS) | _CONV_1D, Ints("block"), "crops"))
def dilated_convolution(
    b: SourceBuilder,
    conv: Node,
    x: Value,
    block: list[int],
    paddings: Value,
    crops: Value,
    added: int | None = None,
    dropped: Sequence[int] = (),
) -> Value | None:
    rank = len(conv.attrs["strides"])
    extra = None if added is None else added % rank
    if extra is not None and (extra == 0 or [axis % rank for axis in dropped] != [extra]):
        return None
    # For each axis of the convolution: its place in `block`, or one past the end if it has none.
    axes = [axis for axis in range(1, rank) if axis != extra][: len(block)]
    places = [axes.index(axis) if axis in axes else len(block) for axis in range(rank)]
    dilations = [[*block, 1][place] for place in places]
    channels = 1 if conv.attrs["data_format"].startswith("NC") else rank - 1
    if dilations[channels] != 1 or (channels in axes and not _is_zero(crops, places[channels])):
        return None
    if paddings.array is not None and crops.is_constant and np.any(paddings.array < crops.array):
        raise Declined("is not fused into a dilated convolution: it crops more than was padded")

    dtype, zero = paddings.dtype, Value.of(0, DType.INT32)
    widths = b.Sub(paddings, b.Cast(crops, DstT=dtype, Truncate=False, gives=dtype))
    widths = b.ConcatV2(widths, Value.of([[0, 0]], dtype), zero)
    widths = b.GatherV2(widths, Value.of(places, DType.INT32), zero, batch_dims=0)
    x = b.ExpandDims(x, Value.of(extra, DType.INT32)) if extra else x
    attrs: dict[str, Any] = conv.attrs | {"dilations": dilations}
    y = b.apply(conv.op, b.Pad(x, widths), conv.inputs[1], **attrs)
    return b.Squeeze(y, squeeze_dims=dropped) if extra else y


def _is_zero(crops: Value, row: int) -> bool:
    return crops.array is not None and not crops.array[row].any()
