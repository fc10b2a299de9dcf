"""Make a float32 graph work in float16. Its inputs and outputs keep their dtypes."""

from __future__ import annotations

from collections.abc import Collection

from tfconv.errors import UsageError
from tfconv.ir import Builder, DType, Node, Origin, Value
from tfconv.ir.idioms import cast
from tfconv.ir.rewrite import OnnxStage
from tfconv.ir.schemas import canonical_schema
from tfconv.optimizer.precision.half_nodes import PRODUCTS, SHAPE_QUERIES, HalfNodes
from tfconv.target import profile_of
from tfconv.target.form import data_variable


def use_float16(stage: OnnxStage, excluded: Collection[Origin] = ()) -> None:
    """Nodes from the `excluded` source nodes stay in float32."""
    target, nodes = stage.context.target, stage.nodes()
    if not target.has("Cast", DType.FLOAT16):
        raise UsageError("--float16 needs a target that has float16")
    choice = HalfNodes(nodes, target, excluded)
    narrowed: set[Value] = set()
    for node in nodes:
        b = stage.builder(node)
        if node in choice.nodes:
            _narrow(b, node, choice.nodes, narrowed)
        elif node.op in PRODUCTS and node.output.dtype is DType.FLOAT32:
            b.detail(f"{node.origin.op} (node {node.name!r}) works in float32")
            # A limit of the target may be that the weights are constants.
            if node not in choice.exact and node.op not in profile_of(b).limits:
                node.set_inputs([_stored_in_half(b, x, choice) for x in node.inputs])


def _narrow(b: Builder, node: Node, half: Collection[Node], narrowed: set[Value]) -> None:
    schema = canonical_schema(node.op)
    operands = list(node.inputs)
    for position, x in enumerate(operands):
        if x and schema.input_type(position) == data_variable(schema):
            operands[position] = cast(b, x, DType.FLOAT16)
        elif x in narrowed:
            operands[position] = cast(b, x, DType.FLOAT32)
    node.set_inputs(operands)
    for y in [y for y in node.outputs if y.dtype is DType.FLOAT32]:
        others = [user for user in y.users if user not in half and user.op not in SHAPE_QUERIES]
        y.dtype = DType.FLOAT16
        narrowed.add(y)
        for user in others:
            wide = cast(b, y, DType.FLOAT32)
            user.set_inputs([wide if x is y else x for x in user.inputs])


def _stored_in_half(b: Builder, x: Value, choice: HalfNodes) -> Value:
    """A weight behind a Cast, which runtimes fold as they load the model."""
    if not (x and x.tensor and x.tensor.is_large and choice.survives(x)):
        return x
    wide = Value(x.dtype, x.shape)
    return b.verbatim("Cast", [cast(b, x, DType.FLOAT16)], {"to": x.dtype}, [wide]).output


def add_peak_outputs(stage: OnnxStage) -> list[set[Origin]]:
    """Leave the graph in float32, and add an output for each tensor that would be float16.

    Each gives that tensor's largest magnitude. Returns the source nodes that touch each tensor.
    """
    touching: dict[Value, set[Origin]] = {}
    for node in HalfNodes(stage.nodes(), stage.context.target, ()).nodes:
        for x in (*node.inputs, *node.outputs):
            if x and x.graph is stage.graph and x.dtype is DType.FLOAT32:
                touching.setdefault(x, set()).add(node.origin)
    b = Builder(stage.context, stage.graph, Origin("peak", "peak"))
    peaks = [b.ReduceMax(b.Abs(x), keepdims=0) for x in touching]
    stage.graph.outputs = [*stage.graph.outputs, *peaks]
    return list(touching.values())
