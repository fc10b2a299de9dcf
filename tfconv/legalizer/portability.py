"""Forms that keep OpenVINO, OpenCV and tract from a wrong result, at no cost to onnxruntime.

They are applied last, so that no other rule tidies them away. docs/runtimes.md lists the faults.
"""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.graph import operands
from tfconv.ir.rewrite import EDITED, Constant, Maybe, P, Replacement, Rules, Scalar, Var
from tfconv.legalizer.workarounds.recurrent.layer import OPS, Layer
from tfconv.target.restrictions import DEFAULT_ACTIVATIONS

RULES = Rules()

_FIRST_OPSET = 11
_DEFAULT_BETA = 0.5
_LAYER = P.MatMul("x", Constant().having(rank=2), name="product")
_PROJECTION = P.MatMul("_", Constant(), node="projection")
_SCORES = P.MatMul(_PROJECTION.through("Add", "Div", "Mul", "Reshape", "Transpose"), "_")
_LEVELS = P.DequantizeLinear("levels", Var().having(rank=0), ...)


@RULES.on("Resize")
def resize_names_its_mode(b: Builder, node: Node) -> Replacement:
    """OpenCV does not know the default."""
    if "mode" in node.attrs:
        return None
    node.attrs = node.attrs | {"mode": "nearest"}
    return EDITED


@RULES.matching(P.Mul("x", P.HardSigmoid("y", beta=_DEFAULT_BETA, node="gate")))
def gate_is_no_hard_swish(b: Builder, x: Value, y: Value, gate: Node) -> Replacement:
    """OpenCV takes `x * HardSigmoid(y)` for `HardSwish(y)` if both of its numbers are given."""
    if x is y:
        return None
    gate.attrs = {name: number for name, number in gate.attrs.items() if name != "beta"}
    return EDITED


@RULES.matching(P.Add(_LAYER, Constant("bias")))
def bias_is_a_vector(b: Builder, product: Value, bias: Value) -> Value | None:
    """OpenCV fuses the two into a Gemm, which then refuses a bias of a higher rank."""
    shape = bias.shape or ()
    if not 2 < len(shape) <= (product.rank or 0) or set(shape[:-1]) != {1}:
        return None
    return b.Add(product, b.Reshape(bias, [-1]))


@RULES.matching(P.Softmax(P.Add(_SCORES.through("Div", "Mul"), "mask")))
def mask_precedes_its_attention(b: Builder, projection: Node, mask: Value) -> Replacement:
    """OpenCV fuses the layer at the place of its first product, and reads the mask from there."""
    if mask.producer is None or mask.graph is not projection.graph:
        return None
    if _depends_on(mask.producer, projection):
        return None
    projection.after = [*projection.after, mask.producer]
    return EDITED


def _depends_on(node: Node, other: Node) -> bool:
    reached, seen = [node], {node}
    for each in reached:
        earlier = {x.producer for x in operands(each) if x.producer}.union(each.after) - seen
        seen |= earlier
        reached += earlier
    return other in seen


@RULES.on(*OPS)
def default_activations_go_unnamed(b: Builder, node: Node) -> Replacement:
    """OpenCV refuses a list for two directions.

    An LSTM with `sequence_lens` keeps its list, since OpenCV would run it and ignore them.
    """
    if node.attrs.get("activations") != DEFAULT_ACTIVATIONS[node.op] * 2:
        return None
    if node.op == "LSTM" and Layer(node).lengths:
        return None
    node.attrs = {name: value for name, value in node.attrs.items() if name != "activations"}
    return EDITED


@RULES.on("Loop")
def plain_loop(b: Builder, node: Node) -> Replacement:
    edits = _count_in_a_scalar, _copy_shared_initial_values, _copy_final_values
    changes = [edit(b, node) for edit in edits]
    return EDITED if any(changes) else None


def _copied(b: Builder, x: Value) -> Value:
    if not b.target.has("Identity", x.dtype):
        return x
    return b.verbatim("Identity", [x], {}, [Value(x.dtype, x.shape)]).output


def _copy_shared_initial_values(b: Builder, node: Node) -> bool:
    """OpenCV carries a value in the memory of its initial one, whoever else reads that."""
    inputs = list(node.inputs)
    for place, x in enumerate(node.inputs[2:], 2):
        is_shared = len(x.users) > 1 or x in node.inputs[:place] or x.graph is not node.graph
        if is_shared and not x.is_constant and b.target.has("Cast", x.dtype):
            inputs[place] = _own_copy(b, x)
    is_changed = inputs != node.inputs
    node.set_inputs(inputs)
    return is_changed


def _own_copy(b: Builder, x: Value) -> Value:
    """A Cast that changes nothing. OpenCV merges equal nodes, so each reads another Identity."""
    if x.dtype is DType.STRING or not b.target.has("Identity", x.dtype):
        return x
    while any(user.op == "Cast" and user.output.dtype is x.dtype for user in x.users):
        copies = (user for user in x.users if user.op == "Identity" and user.graph is b.graph)
        x = next((user.output for user in copies), None) or _copied(b, x)
    return b.verbatim("Cast", [x], {"to": x.dtype}, [Value(x.dtype, x.shape)]).output


def _copy_final_values(b: Builder, node: Node) -> bool:
    """OpenCV finds no memory for a carried value that is also an output of the graph."""
    finals = [y for y in node.outputs[: len(node.inputs) - 2] if b.graph.sink in y.users]
    copies = {y: _copied(b, y) for y in finals}
    b.graph.outputs = [copies.get(y, y) for y in b.graph.outputs]
    return bool(copies)


def _count_in_a_scalar(b: Builder, node: Node) -> bool:
    """OpenCV gives the iteration's number an axis, and so every row that is gathered by it."""
    body = node.attrs["body"]
    iteration = body.inputs[0]
    users = [user for user in iteration.users if user is not body.sink]
    if not users or b.target.opset < _FIRST_OPSET or not b.target.has("Reshape", DType.INT64):
        return False
    scalar = Value(DType.INT64, ())
    Builder(b.context, body, node.origin).verbatim(
        "Reshape", [iteration, b.const([])], {}, [scalar]
    )
    for user in users:
        user.set_inputs([scalar if x is iteration else x for x in user.inputs])
    return True


@RULES.matching(
    P.QuantizeLinear(P.Softmax(_LEVELS, name="x"), Scalar("scale"), Maybe(Scalar("zero")))
    | P.QuantizeLinear(
        Var("x").where(lambda x: x.op == "DequantizeLinear"), Scalar("scale"), Scalar("zero")
    )
)
def requantization_is_no_table(
    b: Builder, node: Node, x: Value, scale: float, zero: int = 0
) -> Replacement:
    """Between a DequantizeLinear and a QuantizeLinear, tract tabulates what looks elementwise.

    That is wrong for a Softmax, and fails where the two dtypes differ. A Clip to the quantized
    range stops it, and onnxruntime removes that Clip as it loads the model.
    """
    dtype, source = node.output.dtype, x.producer
    assert source
    is_tabulated = source.op == "Softmax" or source.inputs[0].dtype is not dtype
    if not is_tabulated or dtype.bits != 8 or x.dtype is not DType.FLOAT32:
        return None
    if not b.target.has("Clip", x.dtype):
        return None
    low, high = ((level - zero) * scale for level in (dtype.lowest, dtype.highest))
    node.set_inputs([b.Clip(x, low, high), *node.inputs[1:]])
    return EDITED
