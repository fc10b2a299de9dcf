"""Ops that compute nothing: constants, inputs, guards and copies."""

from __future__ import annotations

from tfconv.handlers.common.operands import Operand
from tfconv.handlers.registry import absorbed, handler
from tfconv.ir import Builder, Value, dims
from tfconv.ir.ops.operands import misfit

absorbed("Const", "ConstV2", into="a constant")
absorbed("Placeholder", "PlaceholderV2", into="a model input")
absorbed("PlaceholderWithDefault", into="its default, or a model input if --inputs names it")
absorbed("IteratorV2", "IteratorGetNext", into="the source of model inputs")
absorbed("FIFOQueueV2", "QueueDequeueV2", into="the source of model inputs")
absorbed("QueueDequeueManyV2", "QueueDequeueUpToV2", into="the source of model inputs")
absorbed("Assert", "CheckNumerics", into="a guard, which is dropped and counted")
absorbed("NoOp", into="an ordering of other nodes")


@handler("DeepCopy", "GuaranteeConst", "Identity", "PreventGradient", "Snapshot", "StopGradient")
def identity(b: Builder, x: Operand) -> Operand:
    return x


@handler("IdentityN")
def identities(b: Builder, *xs: Operand) -> tuple[Operand, ...]:
    return xs


@handler("EnsureShape", linear=True)
def ensure_shape(b: Builder, x: Value, *, shape: tuple[int, ...] | None) -> Value:
    """TensorFlow fails on any other shape, so the stated shape can be assumed."""
    if shape is None or not x.producer:
        return x
    if x.rank not in (None, len(shape)):
        raise misfit(x.shape, dims.shape_from(shape))
    return b.refine(x, [size if size >= 0 else None for size in shape])
