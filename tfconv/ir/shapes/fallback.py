"""Ask onnx for the types of an op that has no rule of ours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx

from tfconv.errors import Unsupported
from tfconv.ir.dims import Shape, Symbol, unknown
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Value
from tfconv.ir.protos import fill_node, fill_tensor, fill_type
from tfconv.ir.schemas import CANONICAL_OPSET, Schema


def infer_with_onnx(
    op: str, schema: Schema, inputs: Sequence[Value | None], attrs: dict[str, Any], count: int
) -> list[tuple[DType, Shape | None]]:
    labels: dict[Symbol, str] = {}
    types, data = {}, {}
    for index, value in enumerate(inputs):
        if value is None:
            continue
        # Graphs are built on any dtype and legalized later, but onnx would refuse them now.
        allowed = schema.allowed[schema.input_type(index)]
        dtype = value.dtype if value.dtype in allowed else min(allowed, key=lambda d: d.value)
        types[f"x{index}"] = proto = onnx.TypeProto()
        fill_type(proto, dtype, value.shape, lambda dim: labels.setdefault(dim, f"d{len(labels)}"))
        if value.tensor and not value.tensor.is_large and dtype is value.dtype:
            data[f"x{index}"] = fill_tensor(onnx.TensorProto(), value.tensor)

    names = [f"x{index}" if value else "" for index, value in enumerate(inputs)]
    results = [f"y{index}" for index in range(count)]
    node = fill_node(onnx.NodeProto(), op, names, results, attrs, schema)
    version = schema.since if node.domain else max(schema.since, CANONICAL_OPSET)
    imports = [onnx.OperatorSetIdProto(domain=node.domain, version=version)]
    try:
        inferred = onnx.shape_inference.infer_node_outputs(
            schema.spec, node, types, data, opset_imports=imports
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise Unsupported(f"gets inputs that do not fit it: {error}") from error
    symbols = {label: symbol for symbol, label in labels.items()}
    return [
        _read_type(inferred.get(name, onnx.TypeProto()).tensor_type, symbols) for name in results
    ]


def _read_type(proto: Any, symbols: dict[str, Symbol]) -> tuple[DType, Shape | None]:
    dtype = DType(proto.elem_type) if proto.elem_type else DType.FLOAT32
    if not proto.HasField("shape"):
        return dtype, None
    return dtype, tuple(
        dim.dim_value if dim.HasField("dim_value") else symbols.get(dim.dim_param) or unknown()
        for dim in proto.shape.dim
    )
