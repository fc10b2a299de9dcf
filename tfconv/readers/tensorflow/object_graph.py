"""The Python objects that a TensorFlow 2 SavedModel describes, and the functions they own."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from tfconv.errors import ReadError
from tfconv.ir import DType
from tfconv.readers.storage import DAMAGED
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.resources.bundle import Bundle
from tfconv.readers.tensorflow.traces import Trace, describe_trace

_RESOURCE_METHODS = ("_create_resource", "_initialize", "_destroy_resource")
_CALL = "__call__"


class ObjectGraph:
    def __init__(self, meta_graph: Message, program: Program, bundle: Bundle | None) -> None:
        self._proto = protos.parse("SavedObjectGraph", meta_graph.object_graph_def)
        self._program = program
        self._bundle = bundle

    def variable_keys(self) -> dict[str, bytes]:
        """The bundle's key for each top-level variable that a function captures.

        The graph's restore step is no substitute: it restores copies of some Keras 3 variables.
        """
        keys = {}
        for call in self._program.nodes.values():
            name = self._program.inlined_at(call)
            if name in self._proto.concrete_functions:
                captured = self._proto.concrete_functions[name].bound_inputs
                inputs = [tensor for tensor in call.input if not tensor.startswith("^")]
                for handle, owner in zip(reversed(inputs), reversed(captured), strict=False):
                    if key := self._key(owner):
                        keys[handle] = key
        return keys

    def functions_run(self, signature: str | None) -> list[str]:
        """Those that `tf.saved_model.load` and a call of the signature run."""
        owners = [self._child(self._child(0, "signatures"), signature or "")]
        for index, node in enumerate(self._proto.nodes):
            if node.HasField("resource"):
                owners += [self._child(index, method) for method in _RESOURCE_METHODS]
            if node.saveable_objects:
                owners += [saveable.restore_function for saveable in node.saveable_objects.values()]
        return [name for owner in owners for name in self._traces(owner)]

    def traces(self) -> list[Trace]:
        """Those of the root's `__call__`."""
        call, saved = self._child(0, _CALL), self._proto.concrete_functions
        if call is None:
            return []
        spec = self._node(call).function.function_spec
        return [
            describe_trace(spec, saved[name], self._program.function(name).ops)
            for name in self._traces(call)
        ]

    def add_signature(self, index: int) -> Message:
        """Add a call of one trace of the root's `__call__` to the program; return its signature."""
        program = self._program
        traces = self._traces(self._child(0, _CALL))
        if not traces:
            raise ReadError(f"the model has no trace of {_CALL}; leave out --concrete-function")
        if not 0 <= index < len(traces):
            raise ReadError(
                f"there is no concrete function {index}: the model's {_CALL} has {len(traces)}, "
                "counted from 0"
            )
        function, saved = program.function(traces[index]).proto, self._proto.concrete_functions
        captured = saved[traces[index]].bound_inputs
        signature, inputs = protos.parse("SignatureDef", b""), []
        for position in range(len(function.signature.input_arg) - len(captured)):
            key, placeholder = _placeholder(function, position)
            key = f"{key}_{position}" if key in signature.inputs else key
            inputs.append(program.add(placeholder))
            signature.inputs[key].name = inputs[-1]
        inputs += map(self._add_captured, captured)
        call = program.add(_node(_CALL, traces[index], inputs))
        count = len(function.signature.output_arg)
        keys = sorted(saved[traces[index]].output_signature.dict_value.fields)
        for port in range(count):
            key = keys[port] if len(keys) == count else f"output_{port}"
            signature.outputs[key].name = f"{call}:{port}"
        return signature

    def _add_captured(self, owner: int) -> str:
        node = self._node(owner)
        if node.HasField("constant"):
            return node.constant.operation
        if node.HasField("variable"):
            saved = node.variable
            name = saved.name or "variable"
            return self._program.add(_typed_node(name, "VarHandleOp", saved.dtype, saved.shape))
        for creator in self._traces(self._child(owner, "_create_resource")):
            return self._program.add(_node(f"resource_{owner}", creator))
        raise ReadError("the concrete function uses an object that only a signature can bind")

    def _key(self, owner: int) -> bytes | None:
        saved = self._saved_objects
        for attribute in saved[owner].attributes if 0 <= owner < len(saved) else ():
            if attribute.name == "VARIABLE_VALUE":
                return attribute.checkpoint_key.encode()
        return None

    @cached_property
    def _saved_objects(self) -> Sequence[Message]:
        """The bundle's own list of the same objects, which has their keys."""
        if self._bundle is None:
            return ()
        stored = self._bundle.tensor(b"_CHECKPOINTABLE_OBJECT_GRAPH")
        if stored.dtype is not DType.STRING or stored.size != 1:
            raise ReadError(f"the saved variables have no list of objects: {DAMAGED}")
        return protos.parse("TrackableObjectGraph", stored.load().item()).nodes

    def _node(self, index: int) -> Message:
        if not 0 <= index < len(self._proto.nodes):
            raise ReadError(f"the SavedModel refers to an object that it lacks: {DAMAGED}")
        return self._proto.nodes[index]

    def _child(self, index: int | None, name: str) -> int | None:
        children = self._node(index).children if index is not None and self._proto.nodes else ()
        return next((child.node_id for child in children if child.local_name == name), None)

    def _traces(self, index: int | None) -> list[str]:
        if index is None:
            return []
        node = self._node(index)
        if node.HasField("bare_concrete_function"):
            return [node.bare_concrete_function.concrete_function_name]
        return list(node.function.concrete_functions)


def _placeholder(function: Message, position: int) -> tuple[str, Message]:
    """The key of one of a function's arguments, and a node that stands for it."""
    arg, hints = function.signature.input_arg[position], function.arg_attr[position].attr
    shapes = hints["_output_shapes"].list.shape
    node = _typed_node(f"{_CALL}_{arg.name}", "Placeholder", arg.type, next(iter(shapes), None))
    return hints["_user_specified_name"].s.decode(errors="replace") or arg.name, node


def _typed_node(name: str, op: str, dtype: int, shape: Message | None) -> Message:
    entries = [protos.parse("NodeDef.AttrEntry", b"") for _ in range(2)]
    entries[0].key, entries[0].value.type = "dtype", dtype
    entries[1].key, entries[1].value.shape.unknown_rank = "shape", True
    if shape is not None:
        entries[1].value.shape.CopyFrom(shape)
    node = _node(name, op)
    node.attr.extend(entry.SerializeToString() for entry in entries)
    return node


def _node(name: str, op: str, inputs: list[str] | None = None) -> Message:
    node = protos.parse("NodeDef", b"")
    node.name, node.op = name, op
    node.input.extend(inputs or ())
    return node
