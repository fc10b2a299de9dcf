"""A SavedModel's signatures, and how --inputs and --outputs choose from one or cut it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.readers.model import Hints
from tfconv.readers.names import not_found, quoted, split_tensor_name, tensor_name
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.endpoints import Endpoints, Input, declared_type
from tfconv.readers.tensorflow.graphs.features import find_features
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.tensors import Sizes, sizes_from


class _Endpoint(NamedTuple):
    tensor: str
    sizes: Sizes | None


def public_signatures(meta_graph: Message) -> tuple[str, ...]:
    return tuple(sorted(key for key in meta_graph.signature_def if not key.startswith("__")))


def choose_signature(known: tuple[str, ...], options: Options) -> str | None:
    """The signature to read, or None if the user named tensors instead."""
    if options.signature is not None:
        if options.signature not in known:
            raise not_found("signature", options.signature, known)
        return options.signature
    if "serving_default" in known:
        return "serving_default"
    if len(known) == 1:
        return known[0]
    if known and not options.outputs:
        raise ReadError(f"the model has the signatures {quoted(known)}; pick with --signature-def")
    return None


def signature_endpoints(program: Program, signature: Message, options: Options) -> Endpoints:
    inputs, outputs = _by_key(signature.inputs), _by_key(signature.outputs)
    graph_names = _graph_names(program, inputs, outputs)
    shown = graph_names if options.use_graph_names else {}
    features = find_features(program, (end.tensor for end in outputs.values()))

    def resolve(name: str, endpoints: dict[str, _Endpoint], kind: str) -> tuple[str, str]:
        """The final name and the tensor of what the user wrote."""
        tensor, key = tensor_name(name), name if name in endpoints else name.removesuffix(":0")
        if key in endpoints and (key == name or not program.has(name)):
            return shown.get(endpoints[key].tensor, key), endpoints[key].tensor
        if name in features:
            return name, features[name]
        for end in endpoints.values():
            if tensor == graph_names[end.tensor]:
                return tensor, end.tensor
        return tensor, _inner_tensor(program, outputs, name, kind, [*endpoints, *features])

    results = dict(resolve(name, outputs, "output") for name in options.outputs or outputs)
    named = [Input(*resolve(x.name, inputs, "input"), x.shape) for x in options.inputs or ()]
    whole = {end.tensor for end in (*inputs.values(), *outputs.values())}
    is_cut = not whole.issuperset([*(spec.tensor for spec in named), *results.values()])
    taken = {spec.tensor for spec in named}
    rest = [
        Input(shown.get(end.tensor, key), end.tensor, is_optional=is_cut)
        for key, end in inputs.items()
        if end.tensor not in taken
    ]
    stated = {end.tensor: end.sizes for end in inputs.values()}
    specs = [_with_rank(program, spec, stated) for spec in named + rest]
    hints = Hints({tensor: name for name, tensor in features.items()})
    return Endpoints(specs, results, hints=hints, graph_names=graph_names)


def _inner_tensor(
    program: Program, outputs: dict[str, _Endpoint], name: str, kind: str, keys: Iterable[str]
) -> str:
    """The full name of a tensor. The user may omit its enclosing calls, if that is unambiguous."""
    node, port = split_tensor_name(name)
    reached = program.upstream(end.tensor for end in outputs.values())
    own = program.tensor_names({each.name: each for each in reached})
    fitting = [tensor for tensor in own if f"/{tensor}".endswith(f"/{node}:0")]
    depths = [tensor.count("/") - node.count("/") for tensor in fitting]
    # A name that is whole, or whole within the signature's function, beats any other.
    if len(fitting) == 1 or (fitting and min(depths) <= 1 and depths.count(min(depths)) == 1):
        return f"{split_tensor_name(fitting[depths.index(min(depths))])[0]}:{port}"
    if program.has(name):
        return tensor_name(name)
    if fitting:
        raise ReadError(f"{name!r} may be any of {quoted(fitting)}; give one of those")
    raise not_found(f"{kind} or tensor", name, [*keys, *own])


def _with_rank(program: Program, spec: Input, stated: dict[str, Sizes | None]) -> Input:
    """Take the shape from the signature, if the tensor itself declares none."""
    if spec.sizes is not None or declared_type(program, spec.tensor)[1] is not None:
        return spec
    return spec._replace(sizes=stated.get(spec.tensor))


def _by_key(infos: Mapping[str, Message]) -> dict[str, _Endpoint]:
    """By key, in natural order. A sparse or ragged tensor is its components."""
    endpoints = {}
    for key in sorted(infos, key=_natural_order):
        info = infos[key]
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                tensor = getattr(info.coo_sparse, f"{part}_tensor_name")
                endpoints[f"{key}_{part}"] = _Endpoint(tensor_name(tensor), None)
        elif info.HasField("composite_tensor"):
            for index, component in enumerate(info.composite_tensor.components):
                endpoints[f"{key}_{index}"] = _endpoint(component)
        else:
            endpoints[key] = _endpoint(info)
    return endpoints


def _endpoint(info: Message) -> _Endpoint:
    sizes = sizes_from(info.tensor_shape) if info.HasField("tensor_shape") else None
    return _Endpoint(tensor_name(info.name), sizes)


def _natural_order(key: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), key), key


def _graph_names(
    program: Program, inputs: dict[str, _Endpoint], outputs: dict[str, _Endpoint]
) -> dict[str, str]:
    """Each tensor's name in the signature's function or, in TensorFlow 1, in the graph."""
    names = {end.tensor: end.tensor for end in (*inputs.values(), *outputs.values())}
    calls = {split_tensor_name(end.tensor)[0] for end in outputs.values()}
    call = program.node_of(calls.pop()) if len(calls) == 1 else None
    if call is not None and call.op in op_kinds.CALLS and (callees := program.callees(call)):
        function = program.function(callees[0]).proto
        for tensor, arg in zip(call.input, function.signature.input_arg, strict=False):
            names[tensor_name(tensor)] = f"{arg.name}:0"
        for port, arg in enumerate(function.signature.output_arg):
            node = function.ret.get(arg.name, arg.name).partition(":")[0]
            names[f"{call.name}:{port}"] = f"{node}:0"
    return names
