"""What ONNX's specification says about an op at an opset."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import onnx

from tfconv.ir.dtypes import DType

CANONICAL_OPSET = 18
"""The opset in which graphs are built. An op that came later has its first version's form."""

ML_DOMAIN = "ai.onnx.ml"
ML_OPSET = 2
_ML_OPS = frozenset({"CategoryMapper", "LabelEncoder"})

_DTYPE_BY_TYPE_NAME = {f"tensor({dtype})": dtype for dtype in DType} | {
    "tensor(float)": DType.FLOAT32,
    "tensor(double)": DType.FLOAT64,
}


class Schema:
    """The parts of an `onnx.defs.OpSchema` that are asked for often, as plain data."""

    def __init__(self, spec: onnx.defs.OpSchema) -> None:
        self.spec = spec
        self.since = spec.since_version
        self.infers_types = spec.has_type_and_shape_inference_function
        self._inputs = [formal.type_str for formal in spec.inputs]
        self._outputs = [formal.type_str for formal in spec.outputs]
        self.allowed = {
            formal.type_str: frozenset(filter(None, map(_DTYPE_BY_TYPE_NAME.get, formal.types)))
            for formal in [*spec.inputs, *spec.outputs]
        }
        attributes: dict[str, Any] = spec.attributes
        self.attribute_kinds = {name: int(a.type) for name, a in attributes.items()}

    def input_type(self, index: int) -> str:
        """The type variable of an input, such as "T": a key of `allowed`."""
        return self._inputs[index if index < len(self._inputs) else -1]

    def output_type(self, index: int) -> str:
        return self._outputs[index if index < len(self._outputs) else -1]


def split_domain(op: str) -> tuple[str, str]:
    """An op's domain and bare name. An op of a custom domain is written "domain::Name"."""
    domain, _, name = op.rpartition("::")
    return ML_DOMAIN if op in _ML_OPS else domain, name


def is_custom(op: str) -> bool:
    return "::" in op


def newest_opset() -> int:
    return int(onnx.defs.onnx_opset_version())


@cache
def schema_at(op: str, opset: int) -> Schema | None:
    """None if the opset has no such op."""
    domain, name = split_domain(op)
    version = ML_OPSET if domain == ML_DOMAIN else opset
    if not onnx.defs.has(name, version, domain):
        return None
    spec = onnx.defs.get_schema(name, version, domain)
    return None if spec.deprecated else Schema(spec)


@cache
def canonical_schema(op: str) -> Schema:
    for opset in range(CANONICAL_OPSET, newest_opset() + 1):
        if schema := schema_at(op, opset):
            return schema
    raise AttributeError(f"ONNX has no op {op!r}")


_F = TypeVar("_F", bound=Callable[..., Any])


class ByOp(dict[str, Callable[..., Any]]):
    """Functions by op. Called with op names, it is the decorator that adds one."""

    def __call__(self, *ops: str) -> Callable[[_F], _F]:
        def register(function: _F) -> _F:
            self.update(dict.fromkeys(ops, function))
            return function

        return register
