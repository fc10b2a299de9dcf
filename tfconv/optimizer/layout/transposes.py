"""Remove the Transposes that are left once the layout is chosen."""

from __future__ import annotations

from tfconv.ir import Builder, Node, Value
from tfconv.ir.dims import is_static, product
from tfconv.ir.rewrite import Attr, Constant, P, Rules
from tfconv.optimizer.layout.orders import inverse, moves_data, without
from tfconv.optimizer.simplify.reshapes import reshaped_to

RULES = Rules()

_FLATTENED = P["Flatten", "Reshape"](
    P.Transpose("x", perm=Attr("perm"), name="image").single_use(), ...
).having(rank=2)


@RULES.matching(P.Transpose("x", perm=Attr("perm"), name="y"))
def as_reshape(b: Builder, x: Value, perm: list[int], y: Value) -> Value | None:
    return None if moves_data(x.shape, perm) else reshaped_to(b, x, y.shape)


@RULES.matching(
    P["Gemm", "MatMul"](_FLATTENED.single_use(), Constant("weights").having(rank=2), ...)
)
def into_dense_weights(
    b: Builder, node: Node, x: Value, perm: list[int], image: Value, weights: Value
) -> Value | None:
    """A Dense layer on a flattened image can take the pixels in any order."""
    features = (image.shape or ())[1:]
    if perm[0] != 0 or node.attrs.get("transA") or not is_static(features) or 0 in features:
        return None
    if node.attrs.get("transB"):
        weights = b.Transpose(weights, perm=[1, 0])
    if weights.static_shape is None or weights.static_shape[0] != product(features):
        return None
    rows = b.Reshape(weights, [*features, -1])
    rows = b.Transpose(rows, perm=[*inverse(without(perm, [0])), len(features)])
    flat = b.Reshape(x, [-1, product(features)])
    attrs = {name: value for name, value in node.attrs.items() if name != "transB"}
    return b.apply(node.op, flat, b.Reshape(rows, weights.static_shape), *node.inputs[2:], **attrs)


@RULES.matching(P.Gemm(P.Transpose("x"), "*rest", transA=Attr("flag", 0)))
def into_gemm_left(b: Builder, node: Node, x: Value, rest: list[Value], flag: int) -> Value:
    return b.Gemm(x, *rest, **node.attrs | {"transA": not flag})


@RULES.matching(P.Gemm("x", P.Transpose("y"), "*bias", transB=Attr("flag", 0)))
def into_gemm_right(
    b: Builder, node: Node, x: Value, y: Value, bias: list[Value], flag: int
) -> Value:
    return b.Gemm(x, y, *bias, **node.attrs | {"transB": not flag})
