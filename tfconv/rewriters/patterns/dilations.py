"""Turn SpaceToBatchND, a convolution and BatchToSpaceND back into one dilated convolution.

Cropping a convolution's result is the same as padding its input less, so the new node pads by the
paddings minus the crops. That holds for any sizes, and the part that depends on them cancels out.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfconv.ir import DType, Graph, Node, Value, replace

_CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative")


def fuse_dilations(graph: Graph) -> None:
    for node in graph.walk():
        if node.op == "BatchToSpaceND" and (fused := _fused(node)):
            replace(node.output, fused)


def _fused(to_space: Node) -> Value | None:
    squeeze, result = _peeled(to_space.inputs[0], "Squeeze")
    convolution = result.producer
    if convolution is None or not _is_plain(convolution):
        return None
    # A 1-D convolution is a 2-D one between an ExpandDims and a Squeeze.
    expand, blocks = _peeled(convolution.inputs[0], "ExpandDims")
    to_batch = blocks.producer
    if to_batch is None or to_batch.op != "SpaceToBatchND":
        return None
    (x, block, paddings), crops = to_batch.inputs, to_space.inputs[2]
    rank = len(convolution.attrs["strides"])
    added = [_axis(expand.inputs[1].scalar, rank)] if expand else []
    dropped = [_axis(axis, rank) for axis in squeeze.attrs["squeeze_dims"]] if squeeze else []
    if block.array is None or not np.array_equal(block.array, to_space.inputs[1].array):
        return None
    if added != dropped or None in added or 0 in added or (squeeze and not added):
        return None

    # For each axis of the convolution: its place in `block`, or one past the end if it has none.
    count = block.array.size
    axes = [axis for axis in range(1, rank) if axis not in added][:count]
    places = [axes.index(axis) if axis in axes else count for axis in range(rank)]
    dilations = np.append(block.array, 1)[places].tolist()
    channels = 1 if convolution.attrs["data_format"].startswith("NC") else rank - 1
    if dilations[channels] != 1 or (channels in axes and not _is_zero(crops, places[channels])):
        return None
    if paddings.is_constant and crops.is_constant and np.any(paddings.array < crops.array):
        return None

    def add(op: str, inputs: list[Value], dtype: DType = x.dtype, **attrs: Any) -> Value:
        return to_space.graph.add_node(op, inputs, attrs, [dtype], to_space.name).output

    def table(op: str, *inputs: Value, **attrs: Any) -> Value:
        return add(op, list(inputs), paddings.dtype, **attrs)

    widths = table("Sub", paddings, table("Cast", crops, DstT=paddings.dtype, Truncate=False))
    widths = table("ConcatV2", widths, Value.of([[0, 0]], paddings.dtype), Value.of(0, DType.INT32))
    widths = table(
        "GatherV2", widths, Value.of(places, DType.INT32), Value.of(0, DType.INT32), batch_dims=0
    )
    if expand:
        x = add("ExpandDims", [x, expand.inputs[1]])
    attrs = {**convolution.attrs, "dilations": dilations}
    y = add(convolution.op, [add("Pad", [x, widths]), convolution.inputs[1]], **attrs)
    return add("Squeeze", [y], **squeeze.attrs) if squeeze else y


def _peeled(value: Value, op: str) -> tuple[Node | None, Value]:
    """The node of this `op` that gives `value`, if one does, and what comes before it."""
    node = value.producer
    return (node, node.inputs[0]) if node and node.op == op else (None, value)


def _is_plain(node: Node) -> bool:
    if node.op not in _CONVOLUTIONS or node.attrs["padding"] != "VALID":
        return False
    return {*node.attrs["strides"], *node.attrs["dilations"]} == {1}


def _is_zero(crops: Value, row: int) -> bool:
    return crops.array is not None and not crops.array[row].any()


def _axis(axis: int | None, rank: int) -> int | None:
    return None if axis is None else axis % rank
