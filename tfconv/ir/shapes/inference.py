"""Apply an op's definition to a new node: its outputs' dtypes, shapes and known elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfconv.ir.dims import Dim, Shape, is_static
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Value
from tfconv.ir.ops import Trait, definition, ops_with
from tfconv.ir.ops.operands import misfit, trackable_shape, without_overflow
from tfconv.ir.schemas import Schema
from tfconv.ir.shapes.fallback import infer_with_onnx


def infer(
    op: str, schema: Schema, inputs: Sequence[Value | None], attrs: dict[str, Any], count: int
) -> list[Value]:
    """New values for the node's first `count` outputs."""
    bound = {schema.input_type(i): value.dtype for i, value in enumerate(inputs) if value}
    dtypes: list[Any] = [_output_dtype(op, schema, i, bound, attrs) for i in range(count)]
    rule = definition(op).shape
    if rule is None or None in dtypes:
        inferred = infer_with_onnx(op, schema, inputs, attrs, count)
        return [Value(ours or its, shape) for ours, (its, shape) in zip(dtypes, inferred)]  # noqa: B905
    shapes = rule(*inputs, **attrs)
    shapes = shapes[:count] if isinstance(shapes, list) else [shapes] * count
    return [Value(dtype, shape) for dtype, shape in zip(dtypes, shapes, strict=True)]


def _output_dtype(
    op: str, schema: Schema, index: int, bound: dict[str, DType], attrs: dict[str, Any]
) -> DType | None:
    variable = schema.output_type(index)
    if op == "Cast":
        return attrs["to"]
    if op == "ConstantOfShape":
        return attrs["value"].dtype if "value" in attrs else DType.FLOAT32
    if op == "DequantizeLinear":
        return DType.FLOAT32
    if variable in bound:
        return bound[variable]
    allowed = schema.allowed[variable]
    return next(iter(allowed)) if len(allowed) == 1 else None


def required_equalities(
    op: str, inputs: Sequence[Any], attrs: dict[str, Any], result: Shape | None
) -> list[tuple[Dim, Dim]]:
    """The pairs of dims that differ and must be equal. Two numbers that differ are refused."""
    rule = definition(op).requires
    if rule is None or result is None:
        return []
    pairs = [(a, b) for a, b in rule(result, *inputs, **attrs) if a != b]
    if any(map(is_static, pairs)):
        data = inputs[:1] if op in ops_with(Trait.MOVES_DATA) else inputs
        raise misfit(*dict.fromkeys(x.shape for x in data if x))
    return pairs


def track_elements(
    op: str, inputs: Sequence[Any], attrs: dict[str, Any], outputs: Sequence[Value]
) -> None:
    """Set the `elements` of small integer and bool outputs, so that size arithmetic folds."""
    if not all(trackable_shape(value) is not None for value in outputs):
        return
    rule = definition(op).elements
    results = rule(*inputs, **attrs) if rule else _moved_elements(op, inputs, attrs)
    if results is None:
        return
    for value, result in zip(outputs, results if op == "Split" else [results], strict=True):
        found = [without_overflow(value.dtype, e) for e in np.asarray(result, object).flat]
        if found.count(None) < len(found):
            value.elements = np.array(found, object).reshape(value.static_shape or ())


def _moved_elements(op: str, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
    """An op that only moves or pads elements can run its folding kernel on symbols."""
    fold = definition(op).fold
    if fold is None or (op != "Pad" and op not in ops_with(Trait.MOVES_DATA)):
        return None
    x, *parameters = inputs
    if x.elements is None or not all(value is None or value.tensor for value in parameters):
        return None
    try:
        return fold(x.elements, *(value and value.array for value in parameters), **attrs)
    except IndexError:
        return None  # The node fails at run time, but it may be in a branch that never runs.
