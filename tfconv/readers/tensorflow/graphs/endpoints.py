"""Where a graph is cut: its inputs and outputs, as named, declared or inferred."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.ir import DType
from tfconv.readers.model import Hints
from tfconv.readers.names import split_tensor_name, tensor_name
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.features import find_features
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.results import Results, infer_outputs
from tfconv.readers.tensorflow.graphs.tensors import Sizes

# Before this version a placeholder's empty shape meant an unknown one, not a scalar.
_FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS = 22
_IMAGE_DECODERS = ("DecodeAndCropJpeg", "DecodeBmp", "DecodeJpeg", "DecodePng")


class Input(NamedTuple):
    name: str
    tensor: str
    """The tensor of the top-level graph that it feeds."""
    sizes: Sizes | None = None
    is_optional: bool = False
    """Whether it is left out if no output needs it."""


class Endpoints(NamedTuple):
    inputs: list[Input]
    outputs: dict[str, str]
    """Each output's tensor, by the output's name."""
    is_closed: bool = False
    """Whether the user named the inputs, so that needing another is an error."""
    hints: Hints = Hints()
    graph_names: Mapping[str, str] = MappingProxyType({})
    """What a signature's function calls each of the signature's tensors."""


def named_endpoints(program: Program, options: Options) -> Endpoints:
    """The endpoints of a graph that has no signature."""
    results = Results(list(options.outputs)) if options.outputs else infer_outputs(program)
    outputs = {tensor: tensor for tensor in map(tensor_name, results.tensors)}
    features = find_features(program, outputs)
    inputs = [
        Input(name, features[name], shape)
        if name in features
        else Input(tensor_name(name), tensor_name(name), shape)
        for name, shape, _ in options.inputs or ()
    ]
    switches = _switches(program, outputs) if results.is_prediction else ()
    hints = Hints({t: name for name, t in features.items()}, results.is_prediction, switches)
    return Endpoints(inputs, outputs, bool(inputs), hints)


def _switches(program: Program, outputs: Iterable[str]) -> tuple[str, ...]:
    """Scalar placeholders with a default, and the bool variable that TFLearn has for its mode."""
    found = []
    for node in program.upstream(outputs):
        if node.op in ("PlaceholderWithDefault", "Variable", "VariableV2"):
            dtype, sizes = declared_type(program, node.name)
            if not sizes and (dtype is DType.BOOL or node.op == "PlaceholderWithDefault"):
                found.append(f"{node.name}:0")
    return tuple(found)


def declared_type(program: Program, tensor: str) -> tuple[DType, Sizes | None]:
    """What the file says about a tensor."""
    node, port = program.node_of(tensor), split_tensor_name(tensor)[1]
    form = program.form_of(node)
    if form.input_dtypes is None:
        raise ReadError(f"cannot cut at node {node.name!r}: the dtypes of {node.op} are unknown")
    if port >= len(form.output_dtypes):
        count = len(form.output_dtypes)
        raise ReadError(f"node {node.name!r} has no output {port}: its {node.op} has {count}")
    dtype = form.output_dtypes[port]
    if node.op in ("Variable", "VariableV2"):
        return form.attrs["dtype"], form.attrs["shape"] or None
    sizes = _stated_sizes(program, node, port)
    if sizes is None and form.output_sizes:
        sizes = form.output_sizes[port]
    return dtype, sizes


def merged_sizes(name: str, declared: Sizes | None, asked: Sizes | None) -> Sizes | None:
    """The user may fix what the model leaves open, but not contradict it."""
    if declared is None or asked is None:
        return declared if asked is None else asked
    pairs = list(zip(declared, asked, strict=False))
    if len(declared) != len(asked) or any(a != b and min(a, b) >= 0 for a, b in pairs):
        raise ReadError(
            f"the shape {list(asked)} given for {name!r} contradicts the model's "
            f"{list(declared)}; keep its rank, and give sizes only where it has -1"
        )
    return tuple(max(pair) for pair in pairs)


def _stated_sizes(program: Program, node: Message, port: int) -> Sizes | None:
    attrs = program.form_of(node).attrs
    if node.op.startswith("Placeholder"):
        is_legacy = program.version < _FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS
        if node.op == "Placeholder" and is_legacy and attrs.get("shape") == ():
            return None
        return attrs.get("shape")
    if node.op in _IMAGE_DECODERS:
        return (-1, -1, attrs["channels"] or -1)
    if node.op in ("ParseExample", "ParseExampleV2"):
        return _parsed_sizes(
            attrs, port, (-1,) if node.op == "ParseExample" else _fed_sizes(program, node)
        )
    if node.op == "Const":
        return attrs["value"].shape
    if node.op.startswith("IteratorGetNext") and port < len(attrs.get("output_shapes", ())):
        return attrs["output_shapes"][port]
    if node.op in op_kinds.QUEUE_READS and node.input:
        shapes = program.form_of(program.node_of(node.input[0])).attrs.get("shapes", ())
        if port < len(shapes) and shapes[port] is not None:
            is_batch = "Many" in node.op or "UpTo" in node.op
            return (-1, *shapes[port]) if is_batch else shapes[port]
    return None


def _parsed_sizes(attrs: dict[str, Any], port: int, batch: Sizes | None) -> Sizes | None:
    """The outputs are the sparse features' indices, values and shapes, then the dense features."""
    if batch is None:
        return None
    rank, count = len(batch) + 1, len(attrs["sparse_types"])
    sparse: list[Sizes | None] = [
        sizes for sizes in ((-1, rank), (-1,), (rank,)) for _ in range(count)
    ]
    dense = [None if shape is None else (*batch, *shape) for shape in attrs["dense_shapes"]]
    return [*sparse, *dense, (-1,)][min(port, len(sparse) + len(dense))]


def _fed_sizes(program: Program, node: Message) -> Sizes | None:
    """Those of the node's first input, if that is a placeholder."""
    source = next(iter(program.path_to(node.input[0])), None) if node.input else None
    return _stated_sizes(program, source, 0) if source and source.op == "Placeholder" else None
