"""Reads a source, and gives its variables and tables the contents that loading would."""

from __future__ import annotations

from tfconv import readers
from tfconv.config import Options
from tfconv.errors import ReadError, Unsupported, UnsupportedModelError
from tfconv.handlers.translate import translate
from tfconv.ir import Context, Graph, Node, Tensor, Value
from tfconv.readers import Location, SourceModel, limits
from tfconv.readers.names import tensor_name
from tfconv.target import Target

_WIDEST_ELEMENT_BYTES = 8


def load(location: Location, options: Options) -> SourceModel:
    model = readers.read(location, options)
    defaulted = set(map(tensor_name, options.use_default))
    specs = [spec for spec in options.inputs or () if tensor_name(spec.name) not in defaulted]
    # Every reader puts the inputs that the user lists first, in the user's order.
    model.asked = {x.name: spec for x, spec in zip(model.graph.inputs, specs, strict=False)}
    model.initialize(fold)
    return model


def fold(value: Value, operands: list[Tensor]) -> Tensor | None:
    """Run the handler of the source node that gives `value` on constant operands."""
    node, graph = value.producer, Graph()
    if node is None or node.subgraphs():
        return None
    outputs = [Value(output.dtype) for output in node.outputs]
    Node(graph, node.op, map(Value.constant, operands), node.attrs, outputs, node.origin)
    graph.outputs = [outputs[node.outputs.index(value)]]
    context = Context(Target())
    context.largest_fold = limits.EXPANDED_CONSTANT_BYTES // _WIDEST_ELEMENT_BYTES
    try:
        tensor = translate(graph, context, {}).outputs[0].tensor
        # Computed now, since the builder does not fold a long chain of lazy tensors.
        return Tensor.of(tensor.load()) if tensor and tensor.depth else tensor
    except UnsupportedModelError:
        return None  # The reader names the node, if it needs the value.
    except Unsupported as error:
        raise ReadError(f"cannot evaluate {node.op} (node {node.name!r}): {error}") from error
