"""Nodes for the operators that compute. A handler sees neither quantization nor fusion.

A quantized operator becomes DEQUANTIZE, the operator on reals, and QUANTIZE. A fused activation
becomes a node of its own.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfconv.ir import DType, Node, Tensor, Value
from tfconv.ir.dialects import TFLITE, qualified
from tfconv.readers.tflite import op_kinds
from tfconv.readers.tflite.quantization import Quantization
from tfconv.readers.tflite.scope import Held, Scope, mapped
from tfconv.readers.tflite.tensors import TensorInfo


class Operator(NamedTuple):
    op: str
    name: str
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    options: dict[str, Any]
    positions: list[int]
    """Of each input, among those of the file, which may leave some out."""
    dialect: str = TFLITE


def compute(scope: Scope, operator: Operator) -> None:
    activation = operator.options.get("fused_activation_function", "NONE")
    if activation not in ("NONE", *op_kinds.FUSED_RANGES):
        # LiteRT's kernels either reject the others or ignore them, so the intent is unclear.
        operator = operator._replace(op=f"{operator.op} with a fused {activation}")
    if not any(tensor.quantization for tensor in operator.inputs + operator.outputs):
        _on_plain_values(scope, operator)
    elif _ignores_quantization(operator):
        on_stored_values(scope, operator)
    elif _only_moves(operator) and not scope.dequantize:
        _on_integers(scope, operator)
    else:
        _on_reals(scope, operator)
    if activation in op_kinds.FUSED_RANGES:
        _activate(scope, operator.outputs[0], activation)


def add_node(scope: Scope, operator: Operator, inputs: list[Value], dtypes: list[DType]) -> Node:
    op = qualified(operator.dialect, operator.op)
    return scope.graph.add_node(op, inputs, operator.options, dtypes, operator.name)


def real_operands(scope: Scope, operator: Operator) -> list[Value]:
    is_quantized = operator.outputs[0].quantization is not None
    data, bias = op_kinds.PRODUCTS.get(operator.op, (None, None))
    operands: list[Value] = []
    for position, tensor in enumerate(operator.inputs):
        held = scope.get(tensor)
        if operator.op in op_kinds.WITH_WEIGHTS and position not in (data, bias):
            held = held if is_quantized else _symmetric(held)
        elif position == bias and held.value.tensor and held.value.dtype.is_integer:
            factors = operator.inputs[data or 0], operator.inputs[1]
            own = tensor.quantization and tensor.quantization._replace(axis=0)
            vector = Held(_as_vector(held.value.tensor, tensor.name), own)
            held = Held(vector.value, _of_bias(*factors, vector))
        elif is_quantized and operator.op != "QUANTIZE":
            held = scope.unsigned(tensor)
        operands.append(scope.dequantized(held, tensor.name))
    return operands


def on_stored_values(scope: Scope, operator: Operator) -> Node:
    inputs = [scope.stored(tensor) for tensor in operator.inputs]
    node = add_node(scope, operator, inputs, [tensor.dtype for tensor in operator.outputs])
    for tensor, value in zip(operator.outputs, node.outputs, strict=True):
        if tensor.bounds and operator.op == "CAST":
            value = scope.clipped(value, *tensor.bounds, tensor.name)
        scope.held[tensor] = Held(value, tensor.quantization)
    return node


def _on_plain_values(scope: Scope, operator: Operator) -> None:
    if operator.op == "DENSIFY":  # Sparse constants are dense as they are read.
        scope.held[operator.outputs[0]] = scope.get(operator.inputs[0])
    else:
        on_stored_values(scope, operator)


def _on_integers(scope: Scope, operator: Operator) -> None:
    held = [scope.get(tensor) for tensor in operator.inputs]
    if len({each.quantization for each in held if each.quantization}) > 1:
        held = [scope.unsigned(tensor) for tensor in operator.inputs]
    given = next(each.quantization for each in held if each.quantization)
    if operator.op == "PAD":
        operator = operator._replace(op="PADV2")
        held.append(Held(Value.of(given.zero_points[0], given.dtype)))
    dtypes = [given.dtype if tensor.quantization else tensor.dtype for tensor in operator.outputs]
    node = add_node(scope, operator, [each.value for each in held], dtypes)
    for tensor, value in zip(operator.outputs, node.outputs, strict=True):
        scope.set_integers(tensor, value)


def _on_reals(scope: Scope, operator: Operator) -> None:
    operands, result = real_operands(scope, operator), operator.outputs[0]
    if operator.op in op_kinds.BUILTINS_OF_NO_NODE:
        scope.set_real(result, operands[0])
        return
    if operator.op in op_kinds.PRODUCTS and result.dtype.is_integer and not result.quantization:
        operator = operator._replace(op=f"{operator.op} into {result.dtype}")
    dtypes = [DType.FLOAT32 if tensor.quantization else tensor.dtype for tensor in operator.outputs]
    node = add_node(scope, operator, operands, dtypes)
    if operator.op in op_kinds.SCALE_BLIND and not scope.dequantize:
        given = operator.inputs[0].quantization if operands else None
        if given and _can_relabel(given, result):
            scope.set_integers(
                result, scope.quantized(node.output, given.unsigned(), result.name).value
            )
            return
    for tensor, value in zip(operator.outputs, node.outputs, strict=True):
        scope.set_real(tensor, value, rounded=_only_moves(operator))


def _activate(scope: Scope, tensor: TensorInfo, activation: str) -> None:
    """A quantized result is clipped after its rounding, so a runtime can fuse the operator."""
    value, quantization = scope.get(tensor)
    if quantization is None or not quantization.is_per_tensor:
        real = scope.real(tensor)
        activated = scope.add(qualified(TFLITE, activation), [real], tensor.name, real.dtype)
        scope.set_real(tensor, activated, rounded=True)
        return
    low, high = map(quantization.nearest, op_kinds.FUSED_RANGES[activation])
    if (low, high) != quantization.integer_range:
        scope.held[tensor] = Held(scope.clipped(value, low, high, tensor.name), quantization)


def _ignores_quantization(operator: Operator) -> bool:
    """Whether LiteRT's kernel works on the stored integers, where reals give another result.

    Narrow integers without a scale cannot be turned into reals at all.
    """
    tensors = operator.inputs + operator.outputs
    quantizations = {tensor.quantization for tensor in tensors if tensor.quantization}
    if operator.op in op_kinds.ZERO_POINT_BLIND:
        return len(quantizations) > 1 or any(any(q.zero_points) for q in quantizations)
    if operator.op in op_kinds.SELECTORS:
        return len(quantizations) > 1
    has_bare_integers = any(
        t.dtype.bits <= 16 and t.dtype.is_integer and not t.quantization for t in tensors
    )
    return operator.op in op_kinds.ON_STORED_VALUES or (
        has_bare_integers and operator.op in op_kinds.MOVERS
    )


def _only_moves(operator: Operator) -> bool:
    given = {tensor.quantization for tensor in operator.inputs if tensor.quantization}
    if operator.op not in op_kinds.MOVERS or len(given) != 1:
        return False
    (quantization,) = given
    if operator.op in ("CONCATENATION", "PACK"):  # These requantize.
        return quantization.is_per_tensor and operator.outputs[0].quantization == quantization
    is_query = operator.op in ("SHAPE", "RANK") and quantization.is_per_tensor
    return is_query or all(_can_relabel(quantization, tensor) for tensor in operator.outputs)


def _can_relabel(given: Quantization, result: TensorInfo) -> bool:
    """Whether integers that were quantized as `given` can be taken for the result's."""
    own = result.quantization
    return bool(own and own.dtype is given.dtype and own.is_per_tensor and given.is_per_tensor)


def _symmetric(weights: Held) -> Held:
    """The weights of a hybrid op as LiteRT reads them: int8, with a zero point of 0."""
    value, quantization = weights
    if not (quantization and value.tensor and value.dtype.bits == 8):
        return weights
    if value.dtype is DType.UINT8 and quantization.bounds:
        return weights
    if value.dtype is DType.UINT8:
        value = mapped(value, DType.INT8, lambda array: array.view(np.int8))
    zeros = (0,) * len(quantization.scales)
    return Held(value, quantization._replace(dtype=DType.INT8, zero_points=zeros))


def _as_vector(tensor: Tensor, name: str) -> Value:
    return Value.constant(Tensor(tensor.dtype, (tensor.size,), lambda: tensor.load().ravel()), name)


def _of_bias(data: TensorInfo, weights: TensorInfo, bias: Held) -> Quantization | None:
    """The bias's quantization as kernels use it: the input's scale times the weights' scale."""
    if not (data.quantization and weights.quantization):
        return bias.quantization
    scales = np.array(weights.quantization.scales, np.float32) * data.quantization.scales[0]
    if len(scales) > 1 and bias.value.shape != scales.shape:
        return bias.quantization
    return Quantization(bias.value.dtype, tuple(scales.tolist()), (0,) * len(scales))
