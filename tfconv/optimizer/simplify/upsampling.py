"""Turn repeated pixels into a Resize.

Keras writes them as a Tile between two Reshapes, which no Transpose could pass.
"""

from __future__ import annotations

from tfconv.ir import Builder, DType, Value
from tfconv.ir.ops.operands import with_dim
from tfconv.ir.rewrite import Constant, Ints, Maybe, P, Rules, Var, match

RULES = Rules()

NEAREST = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
_SPATIAL_AXES = (1, 2)
_LONGEST_EXACT_AXIS = 2**20  # Resize counts in float32.
_IMAGE = Var("x").having(rank=4, dtype=DType.FLOAT32)
_TILED = P.Tile(P["Reshape", "Unsqueeze"](_IMAGE, "_", name="wide"), Ints("repeats"))
_RESIZED = P.Resize("x", Maybe("_"), Constant("scales"), node="resize")


@RULES.matching(P.Reshape(_TILED.single_use(), "_", name="y"))
def repeat_pixels(b: Builder, x: Value, wide: Value, repeats: list[int], y: Value) -> Value | None:
    """`np.repeat(x, count, axis)` is a Resize, and a repeat along the other axis joins it."""
    count = max(repeats)
    axis, shape = repeats.index(count) - 1, x.shape or ()
    if axis not in _SPATIAL_AXES or repeats.count(1) != 4 or count < 2:
        return None
    is_split = wide.shape == (*shape[: axis + 1], 1, *shape[axis + 1 :])
    if not is_split or y.shape != with_dim(shape, axis, b.shapes.resolve(shape[axis] * count)):
        return None
    is_long = any(isinstance(n, int) and n > _LONGEST_EXACT_AXIS for n in y.shape or ())
    if is_long or b.target.opset < 11 or not b.target.has("Resize", x.dtype):
        return None
    factors = [1.0] * 4
    if (inner := match(_RESIZED, x)) and inner["resize"].attrs == NEAREST:
        earlier = inner["scales"].array.tolist()
        if earlier[axis] == earlier[0] == earlier[3] == 1:
            x, factors = inner["x"], earlier
    factors[axis] = count
    return b.Resize(x, None, b.const(factors, DType.FLOAT32), **NEAREST)
