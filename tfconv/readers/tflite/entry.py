"""Reads one signature of a file, or the part of it between the tensors that the user names."""

from __future__ import annotations

from tfconv.config import InputSpec, Options
from tfconv.errors import ReadError
from tfconv.ir import Graph
from tfconv.ir.dialects import unqualified
from tfconv.ir.dims import shape_from
from tfconv.readers.model import Location, Original, SourceModel
from tfconv.readers.names import not_found, other_signatures, quoted
from tfconv.readers.tensorflow.graphs.endpoints import merged_sizes
from tfconv.readers.tensorflow.graphs.tensors import Sizes
from tfconv.readers.tflite.container import CUSTOM_PREFIX, ModelFile, item
from tfconv.readers.tflite.flatbuffer import Table
from tfconv.readers.tflite.importer import Importer
from tfconv.readers.tflite.scope import Scope
from tfconv.readers.tflite.state import reads_lasting_state
from tfconv.readers.tflite.tensors import TensorInfo


def read(location: Location, options: Options) -> SourceModel:
    assert location.path is not None
    file = ModelFile(location.path)
    signature = file.signature(options.signature)
    subgraph = signature["subgraph_index"] if signature else 0
    importer = Importer(file, options)
    ends = _Endpoints(importer, subgraph, signature, options.use_graph_names)
    specs = options.inputs or [InputSpec(name) for name in ends.own["inputs"]]
    inputs = ends.chosen("inputs", [spec.name for spec in specs])
    outputs = ends.chosen("outputs", options.outputs or list(ends.own["outputs"]))
    if not outputs:
        raise ReadError("the model has no outputs; name some with --outputs")
    if len(set(inputs.values())) < len(specs):
        raise ReadError(f"the inputs {quoted(spec.name for spec in specs)} name a tensor twice")

    graph = Graph()
    scope = Scope(graph, options.dequantize)
    asked = dict(zip(inputs.values(), [spec.shape for spec in specs], strict=True))
    unnamed = {name: tensor for name, tensor in ends.own["inputs"].items() if tensor not in asked}
    for name, tensor in [*inputs.items(), *unnamed.items()]:
        sizes = ends.sizes(name, tensor, asked.get(tensor))
        scope.set_outer(tensor, graph.add_input(scope.outer_dtype(tensor), shape_from(sizes), name))
    importer.run(scope, subgraph, cuts=asked)
    importer.finish()
    graph.outputs = [scope.outer(tensor) for tensor in outputs.values()]
    if (unnamed or options.outputs) and not options.expose_state:
        # A cut needs the writes for the next call only if it reads state itself.
        writes, graph.sink.after = graph.sink.after, ()
        if options.expose_state is None and any(map(reads_lasting_state, graph.walk())):
            graph.sink.after = writes
    graph.prune()
    if missing := [value.name for value in graph.inputs[len(inputs) :] if value.users]:
        raise ReadError(f"the outputs also depend on {quoted(missing)}; add that to --inputs")
    is_inferred = options.outputs and not options.inputs
    graph.inputs = [x for x in graph.inputs[: len(inputs)] if x.users or not is_inferred]

    key = signature["signature_key"] if signature else None
    feeds = {value.name: inputs[value.name].name for value in graph.inputs}
    fetches = {name: tensor.name for name, tensor in outputs.items()}
    has_custom = any(unqualified(node.op).startswith(CUSTOM_PREFIX) for node in graph.walk())
    # A model with any other custom operator is not verified.
    remark = "MediaPipe's operators ran in tfconv's own NumPy kernels" if has_custom else ""
    original = Original(location, feeds, fetches, signature=key, remark=remark)
    model = SourceModel(
        graph, list(outputs), original, tuple(file.signatures), initialize=importer.initialize
    )
    if len(file.signatures) > 1 and options.signature is None:
        model.notes.append(other_signatures(key, [name for name in file.signatures if name != key]))
    return model


class _Endpoints:
    """Finds tensors by a signature's keys or by their own names."""

    def __init__(
        self, importer: Importer, subgraph: int, signature: Table | None, use_graph_names: bool
    ) -> None:
        tensors = importer.tensors(subgraph)
        self._by_name = {tensor.name: tensor for tensor in tensors}
        self._by_key: dict[str, dict[str, TensorInfo]] = {}
        self._use_graph_names = use_graph_names
        self._states_ranks = any(tensor.states_rank for tensor in tensors)
        self.own: dict[str, dict[str, TensorInfo]] = {}
        for side in ("inputs", "outputs"):
            entries = [entry for entry in (signature[side] if signature else ()) if entry["name"]]
            keyed = {e["name"]: item(tensors, e["tensor_index"], "tensor") for e in entries}
            self._by_key[side] = keyed
            shown = {} if use_graph_names else keyed
            covered = set(shown.values())
            rest = {x.name: x for x in importer.ends(subgraph, side) if x not in covered}
            self.own[side] = shown | rest

    def sizes(self, name: str, tensor: TensorInfo, asked: Sizes | None) -> Sizes | None:
        """An input's shape. In an old file, one without dims is a scalar unless the user says."""
        is_open = not tensor.has_rank and (self._states_ranks or asked is not None)
        return merged_sizes(name, None if is_open else tensor.sizes, asked)

    def chosen(self, side: str, names: list[str] | tuple[str, ...]) -> dict[str, TensorInfo]:
        known = {**self._by_name, **self._by_key[side], **self.own[side]}
        for name in names:
            if name not in known:
                raise not_found("tensor", name, known)
            if known[name].dtype.is_handle:
                raise ReadError(f"{name!r} is no tensor in ONNX; choose other --{side}")
        return {known[n].name if self._use_graph_names else n: known[n] for n in names}
