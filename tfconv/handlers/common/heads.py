"""Work out the -1 in the Reshapes that split and join attention heads.

Left open, it would make the sequence's length a new unknown in every layer.
"""

from __future__ import annotations

from tfconv.ir import Builder, Symbol, Value
from tfconv.ir.dims import narrowed_broadcasts, product
from tfconv.ir.idioms import dim, reshape, slice_axis, vector
from tfconv.ir.ops.operands import listed
from tfconv.ir.rewrite import P, Var, match

_ATTENDED = P.Transpose(P.MatMul(P.Softmax("_").through("Cast", "Mul"), "_"), perm=[0, 2, 1, 3])
_ROWS = P["Flatten", "Reshape"](Var("sequences").having(rank=3), ...)
_PROJECTED = P.Add(P["Gemm", "MatMul"](_ROWS, ...), "_").optional().having(rank=2)


def reshape_heads(b: Builder, x: Value, shape: Value) -> Value | None:
    """`x` as `[batch, -1, ...]`, or None if that neither splits nor joins heads."""
    sizes = listed(shape) or []
    if sizes[1:2] != [-1] or not isinstance(batch := sizes[0], Symbol) or x.shape is None:
        return None
    widths = [size for size in sizes[2:] if isinstance(size, int) and size > 0]
    if widths != sizes[2:]:
        return None
    if len(widths) == 2 and product(widths) == x.shape[-1] and (found := match(_PROJECTED, x)):
        # TFLite projects `batch * length` rows. An empty batch keeps its length here.
        sequences = found["sequences"]
        if sequences.shape[0] == batch and x.shape[0] == product(sequences.shape[:2]):
            return reshape(b, x, slice_axis(b, shape, 0, 0, 1), dim(b, sequences, 1), *widths)
    is_joined = widths == [product(x.shape[2:])] and match(_ATTENDED, x)
    if not is_joined or not narrowed_broadcasts(x.shape[:1], (batch,)):
        return None
    # A mask with more rows than a batch of 1 would spill into the length, which then fails in the
    # residual sum. Here the Reshape fails. `b.Reshape` would equate the batches, and not check.
    exact = vector(b, slice_axis(b, shape, 0, 0, 1), dim(b, x, 1), *widths)
    result = Value(x.dtype, (batch, x.shape[1], *widths))
    return b.verbatim("Reshape", [x, exact], {"allowzero": 1}, [result]).output
