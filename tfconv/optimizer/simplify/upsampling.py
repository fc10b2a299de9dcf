"""Keras repeats pixels with a Tile between two Reshapes, which no Transpose could pass."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.inference.rules import constant_ints, with_dim
from tfconv.ir.rewrite import Rules
from tfconv.optimizer.queries import absorbable, producer

RULES = Rules()

_NEAREST = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
_SPATIAL_AXES = (1, 2)
_LONGEST_EXACT_AXIS = 2**20  # Resize counts in float32.


@RULES.on("Reshape")
def repeat_pixels(b: Builder, node: Node) -> Value | None:
    repetition = _repetition(node)
    if repetition is None or b.target.opset < 11 or not b.target.has("Resize", DType.FLOAT32):
        return None
    x, axis, count = repetition
    if x.rank != 4 or x.dtype is not DType.FLOAT32 or axis not in _SPATIAL_AXES:
        return None
    if any(isinstance(n, int) and n > _LONGEST_EXACT_AXIS for n in node.output.shape or ()):
        return None
    factors = [1.0] * 4
    if (inner := producer(x, "Resize")) and inner.attrs == _NEAREST and len(inner.inputs) == 3:
        earlier = inner.inputs[2].array
        if earlier is not None and earlier[axis] == earlier[0] == earlier[3] == 1:
            x, factors = inner.inputs[0], earlier.tolist()
    factors[axis] = count
    return b.Resize(x, None, b.const(factors, DType.FLOAT32), **_NEAREST)


def _repetition(reshape: Node) -> tuple[Value, int, int] | None:
    """x, axis and count, if `reshape` gives `np.repeat(x, count, axis)`."""
    tile = absorbable(reshape, reshape.inputs[0], "Tile")
    widen = tile and producer(tile.inputs[0], "Reshape", "Unsqueeze")
    if tile is None or widen is None or not (repeats := constant_ints(tile.inputs[1])):
        return None
    x, count = widen.inputs[0], max(repeats)
    axis = repeats.index(count) - 1
    if not x.shape or repeats.count(1) != len(x.shape) or count < 2 or axis < 0:
        return None
    if widen.output.shape != (*x.shape[: axis + 1], 1, *x.shape[axis + 1 :]):
        return None
    is_merged = reshape.output.shape == with_dim(x.shape, axis, x.shape[axis] * count)
    return (x, axis, count) if is_merged else None
