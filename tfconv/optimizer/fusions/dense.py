"""Give a Dense layer its shortest form."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import flatten, slice_axis
from tfconv.ir.rewrite import Constant, Ints, Maybe, P, Rules, Var
from tfconv.optimizer.queries import is_moderate, varies_only_along
from tfconv.optimizer.simplify.reshapes import reshaped_to

RULES = Rules()
TENSORDOTS = Rules()

_WEIGHTS = Var("weights").having(rank=2)
_PRODUCT = P.MatMul(Var("x").having(rank=2), _WEIGHTS, name="y").single_use()
_ROWS = P["Flatten", "Reshape"]("x", ...).having(rank=2)
_FLAT_PRODUCT = P.MatMul(_ROWS, _WEIGHTS, name="y").single_use()
_BIAS = Var("bias").where(lambda bias: bias.rank in (1, 2))
_FLAT_DENSE = P.Add(_FLAT_PRODUCT, _BIAS).optional().single_use()
_PADDED = P.Pad("x", Ints("widths"), Maybe(0), mode=lambda mode: mode in (None, "constant"))


@RULES.matching(P.Add(_PRODUCT, "bias"))
def gemm(b: Builder, x: Value, weights: Value, y: Value, bias: Value) -> Value | None:
    if weights.op == "DequantizeLinear" != x.op:
        return None  # onnxruntime has a kernel for quantized weights in a MatMul, but not a Gemm.
    fits = y.dtype.is_float and varies_only_along(bias, y, 0, 1) and b.target.has("Gemm", y.dtype)
    return b.Gemm(x, weights, bias) if fits else None


@RULES.matching(P.MatMul(P.Unsqueeze(_PADDED, Ints("axes")).optional(), Constant("weights")))
def skip_padded_features(
    b: Builder, x: Value, widths: list[int], weights: Value, axes: Sequence[int] = ()
) -> Value | None:
    """Zeros after the last feature add nothing, as when a frame is padded for its DFT."""
    *others, added = widths
    if any(others) or added <= 0 or weights.rank != 2 or not x.shape:
        return None
    kept = x.shape[-1]
    if not (isinstance(kept, int) and kept > 0) or len(x.shape) + len(axes) - 1 in axes:
        return None
    if not is_moderate(slice_axis(b, weights, 0, kept)):
        return None
    return b.MatMul(b.Unsqueeze(x, axes) if axes else x, slice_axis(b, weights, 0, 0, kept))


@TENSORDOTS.matching(P.MatMul("x", Constant("weights")))
def weights_as_a_matrix(b: Builder, x: Value, weights: Value) -> Value | None:
    """Runtimes pack and quantize only 2-D weights, and a batch of 1 broadcasts anyway."""
    batch = (weights.shape or ())[:-2]
    if set(batch) != {1} or (x.rank or 0) < len(batch) + 2:
        return None
    return b.MatMul(x, b.Squeeze(weights, list(range(len(batch)))))


@TENSORDOTS.matching(P.Reshape(_FLAT_DENSE, "_"))
def keep_leading_axes(
    b: Builder, node: Node, x: Value, weights: Value, y: Value, bias: Value | None = None
) -> Value | None:
    """MatMul takes any number of row axes, so they need not be joined and then split again."""
    shape = node.output.shape
    if shape is None or not x.shape or not weights.shape or x.shape[-1] != weights.shape[0]:
        return None
    if x.shape[-1] == 0 or (bias and not varies_only_along(bias, y, 1)):
        return None
    result = b.Add(b.MatMul(x, weights), flatten(b, bias)) if bias else b.MatMul(x, weights)
    if len(shape) == len(x.shape) and result.shape == shape:
        return result
    sizes = node.inputs[1].array
    if node.attrs.get("allowzero") or (sizes is not None and sizes.all()):
        return b.Reshape(result, node.inputs[1], **node.attrs)
    return reshaped_to(b, result, shape)
