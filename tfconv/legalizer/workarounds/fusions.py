"""Keep onnxruntime's graph optimizer from making the fusions that it gets wrong."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import rank_of, reshape
from tfconv.ir.rewrite import Constant, Maybe, P
from tfconv.legalizer.registry import WORKAROUNDS

_LAYERS = ("AveragePool", "Conv", "ConvTranspose", "Gemm", "MatMul", "QLinearConv", "Shape")
_CHANNELS_FIRST = ([0, 3, 1, 2], [2, 0, 1])
_FARTHEST_SEARCH = 64
_BATCH_MOVED = P.Transpose("_", perm=lambda perm: len(perm) > 2 and perm[0] == 1, name="moved")


def _shielded(b: Builder, x: Value) -> Value:
    """`x` behind a Flatten, which onnxruntime's optimizer does not look through."""
    return reshape(b, b.Flatten(x, axis=rank_of(x) - 1), b.Shape(x))


def _follows_an_odd_transpose(x: Value) -> bool:
    """Whether, since the last layer, Transposes do more than bring the channels to the front."""
    reached = [(x.producer, False)]
    for count, (node, is_transposed) in enumerate(reached):
        if node is None or node.op in _LAYERS or count > _FARTHEST_SEARCH:
            continue
        if node.op == "Transpose" and (is_transposed or node.attrs["perm"] not in _CHANNELS_FIRST):
            return True
        is_transposed |= node.op == "Transpose"
        reached += [(value.producer, is_transposed) for value in node.inputs if value]
    return False


@WORKAROUNDS.matching(P.Resize("x", "*rest", mode=lambda mode: mode not in (None, "nearest")))
def resize_keeps_its_axes(b: Builder, node: Node, x: Value, rest: list[Value]) -> Value | None:
    """onnxruntime moves Transposes through it, even to axes that it cannot interpolate along."""
    return b.Resize(_shielded(b, x), *rest, **node.attrs) if _follows_an_odd_transpose(x) else None


@WORKAROUNDS.matching(P.MatMul(_BATCH_MOVED, Constant()) | P.MatMul(Constant(), _BATCH_MOVED))
def half_product_apart_from_its_transpose(b: Builder, node: Node, moved: Value) -> Value | None:
    """onnxruntime fuses a Transpose of the batch into it, and crashes on float16 weights."""
    if moved.dtype is not DType.FLOAT16:
        return None
    return b.MatMul(*(_shielded(b, x) if x is moved else x for x in node.inputs))


@WORKAROUNDS.matching(P.Tanh(P.Mul(..., name="x").having(rank=0)))
def scalar_gelu_stays_apart(b: Builder, node: Node, x: Value) -> Value | None:
    """onnxruntime fuses a Gelu's formula into a kernel that takes no scalar."""
    if all(user.op != "Add" for user in node.output.users):
        return None
    return b.Squeeze(b.Tanh(b.Unsqueeze(x, [0])), [0])


@WORKAROUNDS.matching(P.Clip(P.Relu("x"), Maybe("low"), Maybe("high")))
def integer_clip_after_relu(
    b: Builder, x: Value, low: Value | None = None, high: Value | None = None
) -> Value | None:
    """onnxruntime tries to fuse the two, and fails to load the model."""
    return None if x.dtype.is_float else b.Clip(x, b.Max(low, 0) if low else 0, high)
