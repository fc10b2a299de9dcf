"""Turns a TFLite subgraph, and those that it calls, into a source graph."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.ir import DType, Graph, Node, Origin, Value
from tfconv.ir.dialects import TF
from tfconv.ir.dims import unknown_shape
from tfconv.readers import limits
from tfconv.readers.initializers import Fold
from tfconv.readers.storage import DAMAGED
from tfconv.readers.tensorflow.graphs import op_kinds as tensorflow_kinds
from tfconv.readers.tflite import op_kinds
from tfconv.readers.tflite.computations import Operator, compute, on_stored_values
from tfconv.readers.tflite.container import CUSTOM_PREFIX, DETECTION, FLEX_PREFIX, ModelFile, item
from tfconv.readers.tflite.flatbuffer import Table
from tfconv.readers.tflite.scope import Scope
from tfconv.readers.tflite.stablehlo import as_stablehlo
from tfconv.readers.tflite.state import State
from tfconv.readers.tflite.tensors import TensorInfo, tensors_of


class Importer:
    def __init__(self, file: ModelFile, options: Options) -> None:
        self._file = file
        self._options = options
        self._state = State(file.is_from_tensorflow)
        self._tensors: dict[int, list[TensorInfo]] = {}
        self._calling: list[int] = []
        self._size = 0

    def tensors(self, subgraph: int) -> list[TensorInfo]:
        if subgraph not in self._tensors:
            table = item(self._file.subgraphs, subgraph, "subgraph")
            self._tensors[subgraph] = tensors_of(self._file, table)
        return self._tensors[subgraph]

    def ends(self, subgraph: int, side: str) -> list[TensorInfo]:
        """The subgraph's "inputs" or "outputs"."""
        tensors = self.tensors(subgraph)
        return [item(tensors, index, "tensor") for index in self._file.subgraphs[subgraph][side]]

    def run(self, scope: Scope, subgraph: int, cuts: Collection[TensorInfo] = ()) -> None:
        """Add the subgraph's operators to `scope`. The tensors in `cuts` keep their values."""
        tensors = self.tensors(subgraph)
        operators = self._file.subgraphs[subgraph]["operators"]
        self._size += len(operators) + 1
        if subgraph in self._calling or len(self._calling) > limits.FUNCTION_NESTING:
            raise ReadError(f"subgraph {subgraph} calls itself, or lies too deep in other calls")
        if self._size > limits.INLINED_NODES:
            raise ReadError(f"its calls pass the limit of {limits.INLINED_NODES} nodes")
        self._calling.append(subgraph)
        for table in operators:
            operator = self._operator(table, tensors)
            kept = {tensor: scope.held[tensor] for tensor in operator.outputs if tensor in cuts}
            self._apply(scope, operator, table)
            for tensor in operator.outputs:
                _describe(scope.get(tensor).value, tensor)
            scope.held.update(kept)
        self._calling.pop()

    def initialize(self, fold: Fold) -> None:
        self._state.fold_initializers(fold)

    def finish(self) -> None:
        self._state.check_tables()

    def _operator(self, table: Table, tensors: list[TensorInfo]) -> Operator:
        op = self._file.operator_name(table)
        given = {position: index for position, index in enumerate(table["inputs"]) if index != -1}
        inputs = [item(tensors, index, "tensor") for index in given.values()]
        outputs = [item(tensors, index, "tensor") for index in table["outputs"]]
        name = next((tensor.name for tensor in outputs + inputs), op)
        options = table["builtin_options"] or table["builtin_options2"] or {}
        attrs = {key: list(v) if type(v) is tuple else v for key, v in options.items()}
        if op == DETECTION:
            from tfconv.readers.tflite.custom import detection_options

            attrs = detection_options(self._file.custom_options(table), name)
        elif op.startswith(CUSTOM_PREFIX):
            attrs = self._custom_attributes(op, table, tensors, name)
        is_gapped = max(given, default=-1) >= len(given) and op not in op_kinds.STATE_INPUTS
        if (is_gapped and ":" not in op) or (not given and op in op_kinds.BUILTINS_OF_NO_NODE):
            raise ReadError(f"node {name!r} ({op}) lacks an input: {DAMAGED}")
        return Operator(op, name, inputs, outputs, attrs, list(given))

    def _custom_attributes(
        self, op: str, table: Table, tensors: list[TensorInfo], name: str
    ) -> dict[str, Any]:
        from tfconv.readers.tflite.mediapipe import OPERATORS, mediapipe_options

        data = self._file.custom_options(table)
        known = mediapipe_options(self._file, table, tensors, name) if op in OPERATORS else {}
        return known | {"custom_options": data} if data else known

    def _apply(self, scope: Scope, operator: Operator, table: Table) -> None:
        op = operator.op
        self._state.read_variable_tensors(scope, operator)
        if op in op_kinds.BODIES:
            self._control_flow(scope, operator)
        elif op == "CALL_ONCE":
            with self._state.initializing():
                self._inline(scope, operator, _index(operator, "init_subgraph_index"))
        elif op == "STABLEHLO_COMPOSITE":
            self._inline(scope, operator, _index(operator, "decomposition_subgraph_index"))
        elif op in op_kinds.RESOURCE_OPS:
            self._state.apply(scope, operator, _outer_operands(scope, operator))
        elif op.startswith(FLEX_PREFIX):
            self._flex(scope, operator, table)
        elif not operator.outputs:
            return  # Nothing can depend on it.
        elif op in op_kinds.STATE_INPUTS:
            tensors = self._tensors[self._calling[-1]]
            inner = [item(tensors, index, "tensor") for index in table["intermediates"]]
            self._state.recur(scope, operator, inner)
        elif op.startswith(op_kinds.STABLEHLO_PREFIX):
            compute(scope, as_stablehlo(operator, partial(self._region, operator)))
        else:
            compute(scope, operator)

    def _inline(self, scope: Scope, operator: Operator, subgraph: int) -> None:
        results = self._call(scope.graph, operator, subgraph, _outer_operands(scope, operator))
        _check_dtypes(operator, results, [scope.outer_dtype(y) for y in operator.outputs])
        for tensor, value in zip(operator.outputs, results, strict=True):
            scope.set_outer(tensor, value)

    def _call(
        self, graph: Graph, caller: Operator, subgraph: int, arguments: Sequence[Value]
    ) -> list[Value]:
        scope, parameters = Scope(graph, self._options.dequantize), self.ends(subgraph, "inputs")
        _check_dtypes(caller, arguments, [scope.outer_dtype(tensor) for tensor in parameters])
        for tensor, value in zip(parameters, arguments, strict=True):
            scope.set_outer(tensor, value)
        self.run(scope, subgraph)
        return [scope.outer(tensor) for tensor in self.ends(subgraph, "outputs")]

    def _region(self, operator: Operator, subgraph: int) -> Graph:
        graph = Graph()
        parameters = [graph.add_input(x.dtype, ()) for x in self.ends(subgraph, "inputs")]
        graph.outputs = self._call(graph, operator, subgraph, parameters)
        return graph

    def _control_flow(self, scope: Scope, operator: Operator) -> None:
        operands = _outer_operands(scope, operator)
        dtypes = [scope.outer_dtype(tensor) for tensor in operator.outputs]
        op = operator.op.removeprefix(op_kinds.STABLEHLO_PREFIX).title()
        is_loop, selector = op == "While", DType.INT32 if op == "Case" else DType.BOOL
        arguments = operands if is_loop else operands[1:]
        _check_dtypes(
            operator, operands[: None if is_loop else 1], dtypes if is_loop else [selector]
        )

        def body_of(subgraph: int, is_test: bool = False) -> Graph:
            body = Graph()
            parameters = [body.add_input(value.dtype, None) for value in arguments]
            results = self._call(body, operator, subgraph, parameters)
            _check_dtypes(operator, results, [DType.BOOL] if is_test else dtypes)
            body.outputs = [_scalar(body, results[0], operator)] if is_test else results
            return body

        attrs: dict[str, Any] = {"output_shapes": []}
        for key, option in op_kinds.BODIES[operator.op].items():
            if key == "branches":
                attrs[key] = list(map(body_of, operator.options.get(option) or [-1]))
            else:
                attrs[key] = body_of(_index(operator, option), key == "cond")
        if op == "If":
            operands[0] = _scalar(scope.graph, operands[0], operator)
        outputs = [Value(dtype) for dtype in dtypes]
        origin = Origin(operator.op, operator.name)
        node = Node(scope.graph, op, operands, attrs, outputs, origin)
        if any(body.sink.after for body in node.subgraphs()):
            self._state.in_order(node)
        for tensor, value in zip(operator.outputs, outputs, strict=True):
            scope.set_outer(tensor, value)

    def _flex(self, scope: Scope, operator: Operator, table: Table) -> None:
        from tfconv.readers.tflite.custom import flex_node

        op, form = flex_node(self._file.custom_options(table), operator.name)
        if op in tensorflow_kinds.GUARDS and not operator.outputs:
            return
        op = "Identity" if op in tensorflow_kinds.GUARDS else op
        op = tensorflow_kinds.MODERN_NAMES.get(op, op)
        node = on_stored_values(scope, operator._replace(op=op, options=form.attrs, dialect=TF))
        if op in tensorflow_kinds.BODY_ATTRIBUTES:
            raise ReadError(f"node {operator.name!r} is a Flex {op} that cannot run: {DAMAGED}")
        if form.input_dtypes is not None:
            _check_dtypes(operator, node.inputs, form.input_dtypes)
            _check_dtypes(operator, node.outputs, form.output_dtypes[: len(node.outputs)])
        if any(value.dtype is DType.RESOURCE for value in node.inputs):
            self._state.in_order(node)


def _describe(value: Value, tensor: TensorInfo) -> None:
    if value.shape is None and value.producer and tensor.has_rank:
        value.shape = unknown_shape(len(tensor.shape))


def _outer_operands(scope: Scope, operator: Operator) -> list[Value]:
    return [scope.outer(tensor) for tensor in operator.inputs]


def _index(operator: Operator, option: str) -> int:
    return operator.options.get(option, -1)


def _scalar(graph: Graph, condition: Value, operator: Operator) -> Value:
    """The condition as a scalar. TensorFlow would take any other non-empty tensor as true."""
    inputs = [condition, Value.of([], DType.INT32)]
    return graph.add_node("tflite.RESHAPE", inputs, {}, [DType.BOOL], operator.name).output


def _check_dtypes(operator: Operator, values: Sequence[Value], wanted: list[DType]) -> None:
    found = [value.dtype for value in values]
    if found != wanted:
        has, needs = (", ".join(map(str, dtypes[:12])) for dtypes in (found, wanted))
        where = f"node {operator.name!r} ({operator.op})"
        raise ReadError(f"{where} passes ({has}) for ({needs}): {DAMAGED}")
