"""Fill ONNX's protobuf messages from the IR's types, tensors and attributes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto

from tfconv.ir.dims import Shape, Symbol
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Graph
from tfconv.ir.schemas import Schema, split_domain
from tfconv.ir.tensor import Array, Tensor


def fill_type(
    proto: onnx.TypeProto, dtype: DType, shape: Shape | None, label: Callable[[Symbol], str]
) -> None:
    """Fill in a tensor type. `label` names a dynamic dim; an empty name leaves it unnamed."""
    proto.tensor_type.elem_type = dtype.value
    if shape is None:
        return
    proto.tensor_type.shape.SetInParent()
    for dim in shape:
        entry = proto.tensor_type.shape.dim.add()
        if not isinstance(dim, Symbol):
            entry.dim_value = dim
        elif name := label(dim):
            entry.dim_param = name


def fill_tensor(proto: onnx.TensorProto, tensor: Tensor) -> onnx.TensorProto:
    proto.data_type = tensor.dtype.value
    proto.dims.extend(tensor.shape)
    if tensor.dtype is DType.STRING:
        proto.string_data.extend(tensor.load().flat)
    else:
        array = tensor.load()
        proto.raw_data = (packed(array) if tensor.dtype.is_nibble else array).tobytes()
    return proto


def packed(nibbles: Array) -> Array:
    """4-bit integers as ONNX stores them: two to a byte, the first in the low bits."""
    codes = np.ascontiguousarray(nibbles).reshape(-1).view(np.uint8)
    pairs = codes[::2] & 15
    pairs[: len(codes) // 2] |= codes[1::2] << 4
    return pairs


def fill_node(
    proto: onnx.NodeProto,
    op: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
    attrs: dict[str, Any],
    schema: Schema | None,
) -> onnx.NodeProto:
    """Fill in everything but the node's name and its subgraphs."""
    domain, proto.op_type = split_domain(op)
    if domain:
        proto.domain = domain
    proto.input.extend(inputs)
    proto.output.extend(outputs)
    for name, value in attrs.items():
        if not isinstance(value, Graph):
            kind = schema.attribute_kinds[name] if schema else _kind_of(value)
            _fill_attribute(proto.attribute.add(name=name), kind, value)
    return proto


def _fill_attribute(proto: AttributeProto, kind: Any, value: Any) -> None:
    proto.type = kind
    if kind == AttributeProto.INT:
        proto.i = value.value if isinstance(value, DType) else int(value)
    elif kind == AttributeProto.INTS:
        proto.ints.extend(value)
    elif kind == AttributeProto.FLOAT:
        proto.f = value
    elif kind == AttributeProto.FLOATS:
        proto.floats.extend(value)
    elif kind == AttributeProto.STRING:
        proto.s = _encoded(value)
    elif kind == AttributeProto.STRINGS:
        proto.strings.extend(map(_encoded, value))
    else:
        fill_tensor(proto.t, value)


def _kind_of(value: Any) -> int:
    """Infer an attribute's type from its value, for an op that has no schema."""
    if isinstance(value, Tensor):
        return AttributeProto.TENSOR
    is_list = isinstance(value, list | tuple)
    sample = (value[0] if value else 0) if is_list else value
    if isinstance(sample, str | bytes):
        return AttributeProto.STRINGS if is_list else AttributeProto.STRING
    if isinstance(sample, float):
        return AttributeProto.FLOATS if is_list else AttributeProto.FLOAT
    return AttributeProto.INTS if is_list else AttributeProto.INT


def _encoded(text: str | bytes) -> bytes:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text
