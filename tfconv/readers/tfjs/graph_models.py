"""A graph model, restored to a graph that TensorFlow can run and saved in a temporary folder."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from google.protobuf import json_format

from tfconv.config import Options
from tfconv.errors import ReadError, WriteError
from tfconv.ir import Array, DType
from tfconv.readers import limits
from tfconv.readers.model import Location, SourceModel
from tfconv.readers.scratch import Scratch
from tfconv.readers.tensorflow.formats import GRAPHDEF, SAVED_MODEL, SAVED_MODEL_FILES
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.tensors import dtype_from
from tfconv.readers.tfjs.description import Description
from tfconv.readers.tfjs.fused_ops import unfuse
from tfconv.readers.tfjs.tables import add_initializer


def read(
    description: Description, weights: Mapping[str, Array], name: str, options: Options
) -> SourceModel:
    with description.interpreting():
        saved_model = _restore(description, weights)
    meta_graph = saved_model.meta_graphs[0]
    if keys := tuple(description.signature.get("outputs") or ()):
        options = replace(options, outputs=options.outputs or keys)  # In TensorFlow.js's order.
    folder = Scratch()
    file = folder.path / (SAVED_MODEL_FILES[0] if keys else "graph.pb")
    try:
        file.write_bytes((saved_model if keys else meta_graph.graph_def).SerializeToString())
    except OSError as error:
        raise WriteError(f"cannot write {file}: {error.strerror}; set TMPDIR elsewhere") from error
    location = Location(SAVED_MODEL, folder.path, name) if keys else Location(GRAPHDEF, file, name)
    model = location.format.read(location, options)
    model.keep_alive.append(folder)
    return model


def _restore(description: Description, weights: Mapping[str, Array]) -> Message:
    saved_model = protos.message_class("SavedModel", deferred=False)()
    meta_graph = saved_model.meta_graphs.add(meta_info_def={"tags": ["serve"]})
    graph, constants = meta_graph.graph_def, _Constants(weights)
    _restore_graph(description.topology, graph, constants)
    signature = meta_graph.signature_def["serving_default"]
    _parse(description.signature, signature)
    if description.initializer:
        initializer = type(graph)()
        _restore_graph(description.initializer, initializer, constants)
        node = add_initializer(description, initializer, graph, signature)
        meta_graph.collection_def["saved_model_main_op"].node_list.value.append(node)
    return saved_model


class _Constants:
    """Gives Const nodes their values, which the converter moved to the shards."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights, self._size = weights, 0

    def fill(self, node: Message) -> None:
        if node.name not in self._weights:
            raise ReadError(f"the weights manifest lacks {node.name!r}; export the model again")
        array, tensor = self._weights[node.name], node.attr["value"].tensor
        code = node.attr["dtype"].type or tensor.dtype
        dtype = dtype_from(code)
        if (dtype is DType.STRING) != (array.dtype == object) or dtype.is_handle:
            raise ValueError(f"the weight {node.name!r} is not the {dtype} that its node gives")
        tensor.Clear()
        tensor.dtype = node.attr["dtype"].type = code
        tensor.tensor_shape.MergeFrom(
            type(tensor.tensor_shape)(dim=[{"size": size} for size in array.shape])
        )
        if dtype is DType.STRING:
            tensor.string_val.extend(array.flat)
        else:  # TensorFlow.js holds every integer as int32, and every float as float32.
            tensor.tensor_content = array.astype(dtype.numpy, copy=False).tobytes()
        self._size += tensor.ByteSize()
        limits.check_tfjs_weights(self._size)


def _restore_graph(topology: Mapping[str, Any], graph: Message, constants: _Constants) -> None:
    _parse(topology, graph)
    for function in graph.library.function:
        _restore_nodes(function.node_def, constants, in_function=True)
        _repair_references(function)
    _restore_nodes(graph.node, constants, in_function=False)


def _restore_nodes(nodes: Message, constants: _Constants, *, in_function: bool) -> None:
    for node in nodes:
        node.device = ""
        node.attr.pop("_class", None)  # It may name a node that the converter has removed.
        if node.op == "Const":
            constants.fill(node)
    unfuse(nodes, in_function=in_function)


def _repair_references(function: Message) -> None:
    """Make each `node:output:index` name a node and an output that exist.

    The converter puts the function's name before its constants' names, and changes the ops of the
    nodes that it fuses. It leaves references behind that only TensorFlow.js can follow.
    """
    ops = {node.name: node.op for node in function.node_def}
    arguments = {argument.name for argument in function.signature.input_arg}

    def repaired(reference: str) -> str:
        mark, (name, *port) = "^" * reference.startswith("^"), reference.lstrip("^").split(":")
        if name in arguments and not port:
            return reference
        if name not in ops and f"{function.signature.name}/{name}" in ops:
            name = f"{function.signature.name}/{name}"
        definition = protos.op_definition(ops.get(name, ""))
        if definition and len(definition.output_arg) == 1 and not mark:
            port = [definition.output_arg[0].name, port[-1] if port else "0"]
        return mark + ":".join([name, *port])

    for node in function.node_def:
        node.input[:] = map(repaired, list(node.input))
    function.ret.update({result: repaired(tensor) for result, tensor in function.ret.items()})


def _parse(fields: Mapping[str, Any], message: Message) -> None:
    try:
        json_format.ParseDict(_with_base64(fields), message, ignore_unknown_fields=True)
    except (json_format.ParseError, RecursionError) as error:
        raise ValueError(str(error)) from error


def _with_base64(item: Any, key: str = "", parent: str = "") -> Any:
    """Early converters wrote a string attribute as a list of its bytes."""
    if isinstance(item, dict):
        return {name: _with_base64(value, name, key) for name, value in item.items()}
    if not isinstance(item, list):
        return item
    if key == "s" and parent != "list":
        return base64.b64encode(bytearray(item)).decode()
    return [_with_base64(each, key) for each in item]
