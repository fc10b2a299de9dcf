"""Imports the graph between the given inputs and outputs, and removes unused nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tfconv.config import Options
from tfconv.errors import ReadError, UsageError
from tfconv.ir import Graph, Node, Value
from tfconv.ir.dims import shape_from
from tfconv.readers.names import quoted, split_tensor_name, tensor_name
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.endpoints import Endpoints, Input, declared_type, merged_sizes
from tfconv.readers.tensorflow.graphs.importer import Importer
from tfconv.readers.tensorflow.graphs.program import Program

_NEED_ORDER = op_kinds.SWITCHES | {"TensorArrayV3"}


class Assembly(NamedTuple):
    graph: Graph
    nodes: list[Node]
    """Every live node, those of subgraphs included."""
    feeds: dict[str, str]
    fetches: dict[str, str]
    notes: list[str]


def assemble(program: Program, endpoints: Endpoints, options: Options) -> Assembly:
    found: list[Value] = []
    notes: list[str] = []

    def source(tensor: str) -> Value:
        dtype, sizes = declared_type(program, tensor)
        found.append(importer.graph.add_input(dtype, shape_from(sizes), tensor))
        return found[-1]

    importer = Importer(program, source)
    graph = importer.graph
    inputs = _inputs(program, endpoints, options)
    for name, tensor, asked, _ in inputs:
        dtype, declared = declared_type(program, tensor)
        sizes = merged_sizes(name, declared, asked)
        importer.feed(tensor, graph.add_input(dtype, shape_from(sizes), name))
    named = list(graph.inputs)
    if not endpoints.outputs:
        raise ReadError("the signature has no outputs")
    importer.fetch(endpoints.outputs.values())
    if options.outputs and options.expose_state is not False:
        _keep_later_writes(importer)
    nodes = _prune(importer)

    position = {name: index for index, name in enumerate(program.nodes)}
    found = [value for value in found if value.users]
    found.sort(key=lambda value: position[split_tensor_name(value.name)[0]])
    if endpoints.is_closed and found:
        missing = quoted(value.name for value in found)
        raise ReadError(f"the outputs also depend on {missing}; add that to --inputs")
    kept = [
        (v, spec) for v, spec in zip(named, inputs, strict=True) if v.users or not spec.is_optional
    ]
    graph.inputs = [value for value, _ in kept] + found
    _check_endpoints(graph, endpoints.outputs)
    feeds = {spec.name: spec.tensor for _, spec in kept} | {v.name: v.name for v in found}
    if endpoints.hints.is_prediction:
        notes.append("Read the prediction of a training graph; --outputs picks other tensors.")
    if unknown := program.forms.unknown_attributes:
        notes.append(f"Ignored attributes that TensorFlow's ops lack: {quoted(sorted(unknown))}.")
    return Assembly(graph, nodes, feeds, endpoints.outputs, notes + _dropped(importer))


def _keep_later_writes(importer: Importer) -> None:
    """A cut inside a call keeps that call's writes to the variables that the cut part reads."""
    graph, writers = importer.graph, dict[Node, None]()
    for node in importer.created:
        if op_kinds.writes_state(node.op):
            while node.graph.owner:
                node = node.graph.owner
            writers[node] = None
    while writers:
        needed = _needed(graph)
        handles = {node.output for node in needed if node.op == "VarHandleOp"}
        found = [n for n in writers if n not in needed and not handles.isdisjoint(n.inputs)]
        if not found:
            return
        graph.sink.after = (*graph.sink.after, *found)


def _prune(importer: Importer) -> list[Node]:
    """Drop needless control edges and the nodes that nothing needs; return the rest."""
    ops = {node.op for node in importer.created}
    if ops.isdisjoint(_NEED_ORDER) and not any(map(op_kinds.writes_state, ops)):
        for node in importer.created:
            node.after = node.graph.sink.after = ()
        importer.graph.sink.after = ()
    needed = _needed(importer.graph)
    for node in importer.created:
        if node not in needed:
            node.is_live = False
            for value in node.inputs:
                value.users.pop(node, None)
    return [node for node in importer.created if node.is_live]


def _check_endpoints(graph: Graph, output_names: Iterable[str]) -> None:
    names = [*(value.name for value in graph.inputs), *output_names]
    for name, value in zip(names, [*graph.inputs, *graph.outputs], strict=True):
        if value.dtype.is_handle:
            raise ReadError(
                f"{name!r} is a {value.dtype}, which cannot be an input or output in ONNX; "
                "choose other tensors with --inputs and --outputs"
            )


def _dropped(importer: Importer) -> list[str]:
    effects = Counter(
        node.op
        for node in importer.created
        if node.op in op_kinds.OUTWARD_EFFECTS and not any(v.users for v in node.outputs)
    )
    return [
        f"Dropped {what}, which ONNX cannot express: "
        + ", ".join(f"{count} {op}" for op, count in sorted(counts.items()))
        + "."
        for what, counts in (("run-time guards", importer.guards), ("side effects", effects))
        if counts
    ]


def _needed(graph: Graph) -> set[Node]:
    """Unlike `Graph.walk`, this copes with the cycles of TensorFlow 1's loops."""
    needed = {graph.sink}
    pending = [graph.sink]
    while pending:
        node = pending.pop()
        earlier = [value.producer for value in node.inputs]
        earlier += node.after
        if node.op in op_kinds.BODY_ATTRIBUTES:
            earlier += [body.sink for body in node.subgraphs()]
        for other in earlier:
            if other and other not in needed:
                needed.add(other)
                pending.append(other)
    return needed


def _inputs(program: Program, endpoints: Endpoints, options: Options) -> list[Input]:
    """With those that are set or whose default is ignored, less those whose default is used."""
    inputs, graph_names = endpoints.inputs, endpoints.graph_names
    tensors = {spec.name: spec.tensor for spec in inputs}
    defaulted, fed = (
        [tensor_name(tensors.get(name, name)) for name in names]
        for names in (options.use_default, options.ignore_default)
    )
    for tensor in defaulted + fed:
        if tensor in defaulted and tensor in fed:
            raise UsageError(f"{tensor!r} is in both --use-default and --ignore-default")
        if (op := program.node_of(tensor).op) != "PlaceholderWithDefault":
            raise ReadError(f"{tensor!r} has no default: it is a {op}")
    by_tensor: dict[str, Input] = {}
    for spec in inputs:
        if (first := by_tensor.setdefault(spec.tensor, spec)) is not spec:
            raise ReadError(f"the inputs {first.name!r} and {spec.name!r} are the same tensor")
    known = {tensor_name(name) for name in (*tensors, *graph_names.values())}
    fixed = [name for name in map(tensor_name, options.set_inputs or ()) if name not in known]
    for tensor in fed + ([] if options.inputs else fixed):
        by_tensor.setdefault(tensor, Input(tensor, tensor))
    return [spec for tensor, spec in by_tensor.items() if tensor not in defaulted]
