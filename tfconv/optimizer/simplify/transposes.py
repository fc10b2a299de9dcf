"""Dissolve the Transposes that are left once the layout is chosen."""

from __future__ import annotations

from tfconv.ir import Builder, Node, Value
from tfconv.ir.dims import is_static, product
from tfconv.ir.rewrite import Rules
from tfconv.optimizer.layout.orders import inverse, moves_data, without
from tfconv.optimizer.queries import absorbable, producer
from tfconv.optimizer.simplify.reshapes import reshaped_to

RULES = Rules()


@RULES.on("Transpose")
def as_reshape(b: Builder, node: Node) -> Value | None:
    x = node.inputs[0]
    if moves_data(x.shape, node.attrs["perm"]):
        return None
    return reshaped_to(b, x, node.output.shape)


@RULES.on("Gemm", "MatMul")
def into_dense_weights(b: Builder, node: Node) -> Value | None:
    """A Dense layer on a flattened image can take the pixels in any order."""
    x, weights, *bias = node.inputs
    flatten = absorbable(node, x, "Flatten", "Reshape")
    transpose = flatten and absorbable(flatten, flatten.inputs[0], "Transpose")
    if transpose is None or x.rank != 2 or weights.rank != 2 or not weights.is_constant:
        return None
    perm, features = transpose.attrs["perm"], (transpose.output.shape or ())[1:]
    if perm[0] != 0 or node.attrs.get("transA") or not is_static(features) or 0 in features:
        return None
    if node.attrs.get("transB"):
        weights = b.Transpose(weights, perm=[1, 0])
    if weights.static_shape is None or weights.static_shape[0] != product(features):
        return None
    rows = b.Reshape(weights, [*features, -1])
    rows = b.Transpose(rows, perm=[*inverse(without(perm, [0])), len(features)])
    flat = b.Reshape(transpose.inputs[0], [-1, product(features)])
    attrs = {name: value for name, value in node.attrs.items() if name != "transB"}
    return b.apply(node.op, flat, b.Reshape(rows, weights.static_shape), *bias, **attrs)


@RULES.on("Gemm")
def into_gemm(b: Builder, node: Node) -> Value | None:
    inputs, attrs = list(node.inputs), dict(node.attrs)
    for position, flag in enumerate(("transA", "transB")):
        if transpose := producer(inputs[position], "Transpose"):
            inputs[position], attrs[flag] = transpose.inputs[0], not attrs.get(flag)
    return None if inputs == node.inputs else b.Gemm(*inputs, **attrs)
