"""State that persists between calls: variables, tables, and that of recurrent operators.

All of it is read as TensorFlow's variables and tables, which the rewriters resolve.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tfconv.errors import ReadError
from tfconv.ir import DType, Node, Origin, Tensor, Value
from tfconv.readers.initializers import Fold, evaluate
from tfconv.readers.storage import DAMAGED
from tfconv.readers.tflite import op_kinds
from tfconv.readers.tflite.computations import Operator, add_node, real_operands
from tfconv.readers.tflite.quantization import Quantization
from tfconv.readers.tflite.scope import Held, Scope
from tfconv.readers.tflite.tensors import TensorInfo

_KERAS_CELL_CLIP = 10


class State:
    def __init__(self, is_from_tensorflow: bool) -> None:
        self._is_from_tensorflow = is_from_tensorflow
        self._is_initializing = False
        # All the handles of one resource share their attributes, so any subgraph may fill them.
        self._attributes: dict[tuple[str, str], dict[str, Any]] = {}
        self._of_tensors: dict[TensorInfo, dict[str, Any]] = {}
        self._names: set[str] = set()
        self._computed: list[Node] = []

    @contextmanager
    def initializing(self) -> Iterator[None]:
        """Within this block, a write sets a resource's initial value."""
        self._is_initializing = True
        yield
        self._is_initializing = False

    def in_order(self, node: Node) -> Node:
        """Order the node after the previous stateful node, and keep it from being pruned."""
        sink = node.graph.sink
        node.after, sink.after = sink.after, (node,)
        return node

    def apply(self, scope: Scope, operator: Operator, operands: list[Value]) -> None:
        """Add one of the operators that work on a resource."""
        op, *counts = op_kinds.RESOURCE_OPS[operator.op]
        is_handle = not counts[0]
        dtypes = [scope.outer_dtype(tensor) for tensor in operator.outputs]
        handle_dtype = (dtypes if is_handle else [value.dtype for value in operands])[:1]
        if [len(operands), len(dtypes)] != counts or handle_dtype != [DType.RESOURCE]:
            raise ReadError(f"node {operator.name!r} ({operator.op}) is invalid: {DAMAGED}")
        is_first_value = self._is_initializing or op == "LookupTableImportV2"
        if is_first_value and not dtypes and self._initialize(operator, *operands):
            return
        attrs = self._attributes_of(op, operator) if is_handle else {}
        if self._is_initializing and op == "AssignVariableOp":
            attrs["is_initializer"] = True
        origin = Origin(operator.op, operator.name)
        node = Node(scope.graph, op, operands, attrs, [Value(dtype) for dtype in dtypes], origin)
        if "is_initializer" in attrs:
            self._computed.append(node)
        if op in ("ReadVariableOp", "AssignVariableOp"):
            self.in_order(node)
        for tensor, value in zip(operator.outputs, node.outputs, strict=True):
            scope.set_outer(tensor, value)

    def fold_initializers(self, fold: Fold) -> None:
        """Save each first value that follows from constants. The others stay part of the call."""
        known: dict[Value, Tensor] = {}
        for write in self._computed:
            handle, value = write.inputs
            tensor = evaluate(value, fold, known, _dequantized_constant)
            if write.is_live and handle.producer and isinstance(tensor, Tensor):
                handle.producer.attrs.update(_holding(tensor))
                write.op, write.attrs = "NoOp", {}
                write.set_inputs([])

    def check_tables(self) -> None:
        for (op, name), attrs in self._attributes.items():
            if op == "HashTableV2" and "keys" not in attrs:
                raise ReadError(f"the file holds no constant keys and values for {name}")

    def read_variable_tensors(self, scope: Scope, operator: Operator) -> None:
        """Read the variable tensors, which start at zero and are held as reals."""
        for tensor in operator.inputs:
            if tensor.is_variable and tensor not in scope.held:
                handle, dtype = self._handle(scope, tensor), _state_dtype(tensor)
                attrs = {"dtype": dtype}
                read = scope.graph.add_node("ReadVariableOp", [handle], attrs, [dtype], tensor.name)
                scope.held[tensor] = Held(self.in_order(read).output)

    def recur(self, scope: Scope, operator: Operator, intermediates: list[TensorInfo]) -> None:
        """Add a recurrent operator, and write its new state back."""
        inputs = dict(zip(operator.positions, operator.inputs, strict=True))
        positions = op_kinds.STATE_INPUTS[operator.op]
        states = [inputs[position] for position in positions if position in inputs]
        if not all(tensor.is_variable for tensor in states):
            raise ReadError(f"the state of node {operator.name!r} is no variable: {DAMAGED}")
        operator.options["positions"] = operator.positions
        if any(tensor.quantization for tensor in states) and not scope.dequantize:
            inner = [*states, operator.outputs[0], *intermediates]
            operator.options["grids"] = [_grid(tensor) for tensor in inner]
        dtypes = [_state_dtype(tensor) for tensor in operator.outputs + states]
        node = add_node(scope, operator, real_operands(scope, operator), dtypes)
        for tensor, value in zip(operator.outputs, node.outputs, strict=False):
            scope.set_real(tensor, value)
        for tensor, value in zip(states, node.outputs[len(operator.outputs) :], strict=True):
            written = [self._handle(scope, tensor), value]
            self.in_order(scope.graph.add_node("AssignVariableOp", written, {}, [], tensor.name))
            scope.held[tensor] = Held(value)
            if self._is_from_tensorflow and _is_stateless_keras_lstm(operator):
                self._of_tensors[tensor]["is_scratch"] = True

    def _handle(self, scope: Scope, tensor: TensorInfo) -> Value:
        if tensor not in self._of_tensors:
            saved = tensor.zeros(_state_dtype(tensor))
            self._of_tensors[tensor] = {"shared_name": self._unique(tensor.name), **_holding(saved)}
        attrs = self._of_tensors[tensor]
        return scope.graph.add_node("VarHandleOp", [], attrs, [DType.RESOURCE], tensor.name).output

    def _attributes_of(self, op: str, operator: Operator) -> dict[str, Any]:
        options = operator.options
        if op == "HashTableV2":
            name = f"table_{options.get('table_id', 0)}"
            return self._attributes.setdefault((op, name), {"shared_name": name})
        parts = options.get("container", ""), options.get("shared_name", "")
        key = op, "\0".join(parts)
        if key not in self._attributes:
            name = self._unique("/".join(filter(None, parts)))
            self._attributes[key] = {"shared_name": name, "saved": None}
        return self._attributes[key]

    def _unique(self, name: str) -> str:
        """Variables are told apart by name, and tensors of different subgraphs may share one."""
        while not name or name in self._names:
            name = f"{name}_{len(self._names)}"
        self._names.add(name)
        return name

    def _initialize(self, operator: Operator, handle: Value, *contents: Value) -> bool:
        """Whether the write could be kept as the resource's saved value."""
        tensors = [value.tensor for value in contents if value.tensor]
        if handle.producer is None or len(tensors) < len(contents):
            return False
        if len(tensors) == 1:
            handle.producer.attrs.update(_holding(tensors[0]))
        else:
            keys, values = tensors
            handle.producer.attrs.update(
                keys=keys, values=values, key_dtype=keys.dtype, value_dtype=values.dtype
            )
        return True


def reads_lasting_state(node: Node) -> bool:
    """Whether the node reads a variable that an earlier call may have written."""
    handle = node.inputs[0].producer if node.op == "ReadVariableOp" else None
    return node.op == "ReadVariableOp" and not (handle and handle.attrs.get("is_scratch"))


def _is_stateless_keras_lstm(operator: Operator) -> bool:
    """Whether an operator from TensorFlow's converter uses its state only within a call.

    The converter fuses only stateless Keras layers, and gives each the same clip. A sequence of one
    step is a streaming model all the same: its recurrent weights act only on the last call's state.
    """
    options, sizes = operator.options, operator.inputs[0].sizes
    return (
        operator.op == "UNIDIRECTIONAL_SEQUENCE_LSTM"
        and options.get("cell_clip") == _KERAS_CELL_CLIP
        and len(sizes) == 3
        and sizes[0 if options["time_major"] else 1] != 1
    )


def _dequantized_constant(value: Value) -> Tensor | None:
    """Evaluate a DEQUANTIZE of a constant, which the builder never folds."""
    node = value.producer
    if node is None or value.op != "tflite.DEQUANTIZE" or node.attrs.get("scale") is None:
        return None
    integers, attrs = node.inputs[0].array, node.attrs
    scales, zero_points = (tuple(attrs[key].load().flat) for key in ("scale", "zero_point"))
    quantization = Quantization(node.inputs[0].dtype, scales, zero_points, attrs["axis"] or 0)
    return None if integers is None else Tensor.of(quantization.real(integers.astype(np.int64)))


def _holding(saved: Tensor) -> dict[str, Any]:
    return {"saved": saved, "dtype": saved.dtype, "shape": saved.shape}


def _state_dtype(tensor: TensorInfo) -> DType:
    return DType.FLOAT32 if tensor.quantization else tensor.dtype


def _grid(tensor: TensorInfo) -> tuple[float, float, float] | None:
    """The step between the reals that the tensor can hold, the lowest, and the highest."""
    quantization = tensor.quantization
    return (quantization.scales[0], *quantization.real_range) if quantization else None
