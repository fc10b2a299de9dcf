"""Give a Dense layer its shortest form."""

from __future__ import annotations

from tfconv.ir import Builder, Node, Value
from tfconv.ir.rewrite import Rules
from tfconv.optimizer.queries import absorbable, both_ways, producer, varies_only_along
from tfconv.optimizer.simplify.reshapes import reshaped_to

RULES = Rules()


@RULES.on("Add")
def gemm(b: Builder, node: Node) -> Value | None:
    for y, bias in both_ways(node):
        matmul = absorbable(node, y, "MatMul")
        if matmul is None or [x.rank for x in matmul.inputs] != [2, 2]:
            continue
        if [x.op == "DequantizeLinear" for x in matmul.inputs] == [False, True]:
            continue  # onnxruntime has a kernel for quantized weights in a MatMul, but not a Gemm.
        if y.dtype.is_float and varies_only_along(bias, y, 0, 1) and b.target.has("Gemm", y.dtype):
            return b.Gemm(*matmul.inputs, bias)
    return None


TENSORDOTS = Rules()


@TENSORDOTS.on("Reshape")
def keep_leading_axes(b: Builder, node: Node) -> Value | None:
    """MatMul takes any number of row axes, so they need not be joined and then split again."""
    y, bias = node.inputs[0], None
    if add := absorbable(node, y, "Add"):
        y, bias = add.inputs
    matmul = absorbable(add or node, y, "MatMul")
    flatten = matmul and producer(matmul.inputs[0], "Flatten", "Reshape")
    if matmul is None or flatten is None or [x.rank for x in matmul.inputs] != [2, 2]:
        return None
    x, weights, shape = flatten.inputs[0], matmul.inputs[1], node.output.shape
    if not x.shape or shape is None or x.shape[-1] != weights.shape[0] or x.shape[-1] == 0:
        return None
    if bias is not None and (bias.rank != 1 or not varies_only_along(bias, y, 1)):
        return None
    result = b.MatMul(x, weights)
    result = result if bias is None else b.Add(result, bias)
    if len(shape) == len(x.shape) and result.shape == shape:
        return result
    if node.attrs.get("allowzero") or (node.inputs[1].is_constant and node.inputs[1].array.all()):
        return b.Reshape(result, node.inputs[1], **node.attrs)
    return reshaped_to(b, result, shape)
