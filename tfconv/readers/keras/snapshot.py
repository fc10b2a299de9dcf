"""Writes a traced function and a copy of its variables to a folder, in a SavedModel's format.

Conversion and verification use only that copy, so neither can change the user's object.
`tf.saved_model.save` would trace the function again, and then functions that save and restore each
variable, which takes several times as long as the trace. So the files are written directly.
"""

from __future__ import annotations

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tfconv.readers.tensorflow.formats import SAVED_MODEL_FILES

_SIGNATURE, _CALL, _RESTORE = "serving_default", "StatefulPartitionedCall", "tfconv/restore"


def write(function: Any, inputs: Sequence[str], outputs: Sequence[str], folder: Path) -> None:
    """`function` is concrete, takes `input_N` and gives a tuple. Its tensors get these names."""
    by_handle = {id(variable.handle): variable for variable in function.variables}
    handles = [id(x) for x in function.captured_inputs if x.dtype == tf.resource]
    # Variables of one name are numbered, and state has those names, so their order must be fixed.
    variables = [by_handle[handle] for handle in handles if handle in by_handle]
    if tables := set(handles) - by_handle.keys():
        saved = _exported(function, variables, tables, folder)
    else:
        saved = _assembled(function, variables, folder)
    signature = saved.meta_graphs[0].signature_def[_SIGNATURE]
    _rename(signature.inputs, "input", inputs)
    _rename(signature.outputs, "output", outputs)
    (folder / SAVED_MODEL_FILES[0]).write_bytes(saved.SerializeToString())


def _rename(infos: Any, prefix: str, names: Sequence[str]) -> None:
    """Rename a signature's keys afterwards, since TensorFlow takes only Python identifiers."""
    renamed = {name: infos[f"{prefix}_{i}"].SerializeToString() for i, name in enumerate(names)}
    infos.clear()
    for name, info in renamed.items():
        infos[name].ParseFromString(info)


def _exported(function: Any, variables: list[Any], handles: set[int], folder: Path) -> Any:
    """Save with `tf.saved_model.save`, which alone can restore each kind of lookup table."""
    # A function knows a table only by its handle, and a handle does not know its table.
    resource = tf.saved_model.experimental.TrackableResource
    tables = [thing for thing in gc.get_objects() if resource in type(thing).__mro__]
    root = tf.Module()
    root.captured = [
        *reversed(variables),  # The export numbers them from the last.
        *(table for table in tables if id(vars(table).get("_resource_handle_value")) in handles),
    ]
    tf.saved_model.save(root, str(folder), signatures=function)
    return SavedModel.FromString((folder / SAVED_MODEL_FILES[0]).read_bytes())


def _assembled(function: Any, variables: list[Any], folder: Path) -> Any:
    """A graph that calls the function, with a node for each of its inputs and captures."""
    saved = SavedModel(saved_model_schema_version=1)
    meta_graph = saved.meta_graphs.add(graph_def=_library(function))
    meta_graph.meta_info_def.tags.append("serve")
    graph, signature = _Graph(meta_graph.graph_def), meta_graph.signature_def[_SIGNATURE]
    handles = {id(variable.handle): graph.variable(variable) for variable in variables}
    captures = [
        handles.get(id(x)) or graph.constant(x.numpy(), x.dtype) for x in function.captured_inputs
    ]
    fed = []
    for index, x in enumerate(function.inputs[: len(function.inputs) - len(captures)]):
        name = f"{_SIGNATURE}_input_{index}"
        fed.append(graph.add(name, "Placeholder", dtype=x.dtype, shape=x.shape))
        _describe(signature.inputs[f"input_{index}"], f"{fed[-1]}:0", x)
    takes, gives = ([x.dtype for x in ends] for ends in (function.inputs, function.outputs))
    call = graph.add(_CALL, _CALL, *fed, *captures, Tin=takes, Tout=gives, f=function)
    for port, y in enumerate(function.outputs):
        _describe(signature.outputs[f"output_{port}"], f"{call}:{port}", y)
    if handles:
        graph.save_variables(meta_graph.saver_def, folder / "variables" / "variables")
    return saved


def _library(function: Any) -> Any:
    """A GraphDef without nodes, which has the function and those that it calls."""
    graph = tf.Graph()
    function.add_to_graph(graph)
    return graph.as_graph_def(add_shapes=True)


def _describe(info: Any, name: str, tensor: Any) -> None:
    info.name, info.dtype = name, tensor.dtype.as_datatype_enum
    info.tensor_shape.CopyFrom(tensor.shape.as_proto())


class _Graph:
    """Adds nodes straight to a GraphDef, which is far quicker than calling TensorFlow's ops."""

    def __init__(self, graph_def: Any) -> None:
        self._nodes, self._names = graph_def.node, tf.Graph()
        self._values: list[Any] = []
        self._assignments: list[str] = []

    def add(self, name: str, op: str, *inputs: str, **attrs: Any) -> str:
        node = self._nodes.add(name=self._names.unique_name(name), op=op, input=inputs)
        for key, value in attrs.items():
            _set(node.attr[key], value)
        return str(node.name)

    def constant(self, value: Any, dtype: Any) -> str:
        return self.add("Const", "Const", dtype=dtype, value=tf.make_tensor_proto(value, dtype))

    def variable(self, variable: Any) -> str:
        name, dtype = variable.name.rpartition(":")[0], variable.dtype
        handle = self.add(name, "VarHandleOp", dtype=dtype, shape=variable.shape)
        _set(self._nodes[-1].attr["shared_name"], handle)
        # TensorFlow's freezing fetches this node by its name.
        self.add(f"{handle}/Read/ReadVariableOp", "ReadVariableOp", handle, dtype=dtype)
        restored = f"{_RESTORE}:{len(self._values)}"
        self._values.append(tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=dtype))
        assignment = self.add("tfconv/assign", "AssignVariableOp", handle, restored, dtype=dtype)
        self._assignments.append(f"^{assignment}")
        return handle

    def save_variables(self, saver: Any, prefix: Path) -> None:
        """Write their values, and add the step that restores them."""
        keys, whole = list(map(str, range(len(self._values)))), [""] * len(self._values)
        tf.raw_ops.SaveV2(
            prefix=bytes(prefix), tensor_names=keys, shape_and_slices=whole, tensors=self._values
        )
        path = self.add("tfconv/prefix", "Placeholder", dtype=tf.string, shape=tf.TensorShape([]))
        lists = [self.constant(each, tf.string) for each in (keys, whole)]
        self.add(_RESTORE, "RestoreV2", path, *lists, dtypes=[x.dtype for x in self._values])
        # TensorFlow's Python loader wants a tensor that saves, too, and never runs it.
        saver.filename_tensor_name = saver.save_tensor_name = f"{path}:0"
        saver.version = saver.V2
        saver.restore_op_name = self.add("tfconv/restore_all", "NoOp", *self._assignments)


def _set(attr: Any, value: Any) -> None:
    match value:
        case str():
            attr.s = value.encode()
        case tf.DType():
            attr.type = value.as_datatype_enum
        case tf.TensorShape():
            attr.shape.CopyFrom(value.as_proto())
        case list():
            attr.list.SetInParent()
            attr.list.type.extend(dtype.as_datatype_enum for dtype in value)
        case TensorProto():
            attr.tensor.CopyFrom(value)
        case _:
            attr.func.name = value.name
