"""Prove that the input of a recurrent layer has no NaN and no infinity, as an embedding's has."""

from __future__ import annotations

import numpy as np

from tfconv.ir import DType, Node, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.legalizer.workarounds.recurrent.layer import OPS, Layer

_KEEP_FINITE = ops_with(Trait.MOVES_DATA) | {"Concat", "DequantizeLinear", "Pad", "Where"}


def is_finite(*values: Value | None) -> bool:
    """Whether all are built from finite constants and integers by ops that keep them finite."""
    pending = [value for value in values if value]
    seen = set(pending)
    while pending:
        value = pending.pop()
        if not value.dtype.is_float:
            continue
        if value.tensor:
            if not np.isfinite(value.tensor.load()).all():
                return False
        elif value.producer and _keeps_finite(value.producer):
            unseen = {x for x in value.producer.inputs if x} - seen
            seen |= unseen
            pending += unseen
        else:
            return False
    return True


def _keeps_finite(node: Node) -> bool:
    if node.op in OPS:
        return Layer(node).is_bounded
    if node.op == "Cast":
        source, result = node.inputs[0].dtype, node.output.dtype
        return result.holds(source) or (source.is_integer and result is not DType.FLOAT16)
    if node.op == "ConstantOfShape":
        return "value" not in node.attrs or bool(np.isfinite(node.attrs["value"].load()).all())
    if node.op == "ScatterElements":
        return "reduction" not in node.attrs
    return node.op in _KEEP_FINITE
