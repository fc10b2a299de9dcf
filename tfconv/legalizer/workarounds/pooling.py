"""Stop onnxruntime from pooling an image that is smaller than the window.

TensorFlow's result is then empty, and onnxruntime's kernels make up a row or a column. The check
goes before the layers that lead to the pool, where it costs no copy and splits no fusion.
"""

from __future__ import annotations

import numpy as np

from tfconv.ir import Builder, Node, Value
from tfconv.ir.rewrite import EDITED, Constant, P, Replacement, match
from tfconv.legalizer.registry import WORKAROUNDS

_POOLS = ("AveragePool", "MaxPool")
_FIRST_OPSET_OF_ONNXRUNTIME = 7
_CHECKED = P.Reshape("x", P.Max(P.Shape("x"), Constant("least")))

Sizes = dict[int, int]
"""The least size that each of some axes must have."""


@WORKAROUNDS.on(*_POOLS)
def image_holds_a_window(b: Builder, node: Node) -> Replacement:
    x, strides = node.inputs[0], node.attrs.get("strides", ())
    if x.shape is None or b.target.opset < _FIRST_OPSET_OF_ONNXRUNTIME:
        return None
    strided = [axis for axis, stride in enumerate(strides, 2) if stride > 1]
    least = _before_window(node, {a: 1 for a in strided if not isinstance(x.shape[a], int)})
    user = node
    while max(least.values(), default=0) > 1:
        earlier = x.producer if x.graph is node.graph and not match(_CHECKED, x) else None
        if earlier is None or (step := _before(earlier, x, least)) is None:
            checked = _checked(b, x, least)
            user.set_inputs([checked if value is x else value for value in user.inputs])
            return EDITED
        user, (x, least) = earlier, step
    return None


def _checked(b: Builder, x: Value, least: Sizes) -> Value:
    """`x` behind a Reshape that fails if an axis is too short. A chain of pools shares one."""
    sizes = np.array([least.get(axis, 0) for axis in range(x.rank or 0)])
    if found := match(_CHECKED, x):
        x, sizes = found["x"], np.maximum(sizes, found["least"].array)
    return b.refine(b.Reshape(x, b.Max(b.Shape(x), sizes)), x.shape)


def _before(node: Node, y: Value, least: Sizes) -> tuple[Value, Sizes] | None:
    """An input of `node`, and the sizes that it must have for the output `y` to have `least`."""
    if node.op == "Transpose":
        return node.inputs[0], {node.attrs["perm"][axis]: size for axis, size in least.items()}
    if node.op in ("Conv", *_POOLS) and "kernel_shape" in node.attrs and min(least) >= 2:
        return node.inputs[0], _before_window(node, least)
    for x in node.inputs:
        if x and x.shape and y.shape and x.rank == y.rank and not x.is_constant:
            growth = {axis: y.shape[axis] - x.shape[axis] for axis in least}
            sizes = {axis: least[axis] - n for axis, n in growth.items() if isinstance(n, int)}
            if len(sizes) == len(least):
                return x, sizes
    return None


def _before_window(node: Node, least: Sizes) -> Sizes:
    kernel = node.attrs["kernel_shape"]
    count = len(kernel)
    strides, dilations = (node.attrs.get(name, [1] * count) for name in ("strides", "dilations"))
    pads = node.attrs.get("pads", [0] * 2 * count)
    sizes = {}
    for axis, places in least.items():
        i = axis - 2
        unpadded = (kernel[i] - 1) * dilations[i] + 1 - pads[i] - pads[count + i]
        is_same = node.attrs.get("auto_pad", "").startswith("SAME")
        sizes[axis] = (places - 1) * strides[i] + (1 if is_same else unpadded)
    return sizes
