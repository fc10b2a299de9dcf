"""A node as it would be written to a file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tfconv.ir import DType, Node, Value
from tfconv.ir.schemas import Schema, canonical_schema

STAND_INS = (DType.INT32, DType.INT64, DType.FLOAT32, DType.FLOAT64)
"""The dtypes in which an op may run for want of its own, the best first."""

PENDING = "Pending"
"""The op of a node that holds a lowering's results until they replace the old node's outputs."""

# For these the data is not the first input: it is the input at this position, or the output.
_DATA_INPUT = {"OneHot": 2, "Where": 1}
_DATA_IS_OUTPUT = frozenset(
    "ConstantOfShape EyeLike If Loop RandomNormalLike RandomUniformLike".split()
)


@dataclass(slots=True)
class Form:
    """An op with its inputs, attributes and outputs, as one opset defines them."""

    op: str
    inputs: list[Any]
    attrs: dict[str, Any]
    outputs: list[Value]

    def input(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None


def data_variable(schema: Schema) -> str:
    """The type variable of what the op works on, as opposed to its indices and conditions."""
    op = schema.spec.name
    if op in _DATA_IS_OUTPUT or not schema.spec.max_input:
        return schema.output_type(0)
    return schema.input_type(_DATA_INPUT.get(op, 0))


def data_dtype(node: Node) -> DType:
    """The dtype of the data that a node in opset-18 ops works on."""
    schema = canonical_schema(node.op)
    variable = data_variable(schema)
    inputs = (x for i, x in enumerate(node.inputs) if x and schema.input_type(i) == variable)
    return next(inputs, node.output).dtype
