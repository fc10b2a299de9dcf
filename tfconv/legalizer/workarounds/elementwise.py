"""Workarounds for onnxruntime's elementwise kernels."""

from __future__ import annotations

import math

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast
from tfconv.ir.ops import Trait, ops_with
from tfconv.legalizer.registry import WORKAROUNDS, workaround

_MAGNIFYING = frozenset({"ArgMax", "ArgMin", "Log", "Pow", "Reciprocal", "Sqrt"})
_KEEPING_SMALL = ops_with(Trait.MOVES_DATA) | frozenset(
    """Cast Clip Concat Max Min Neg ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    Where""".split()
)


@workaround("Clip")
def clip_keeps_infinities(
    b: Builder, x: Value, low: Value | None = None, high: Value | None = None
) -> Value | None:
    """The kernel takes an absent bound to be the largest finite number."""
    if not x.dtype.is_float or (low and high):
        return None
    return b.Clip(x, low or -math.inf, high or math.inf)


@WORKAROUNDS.on("Sigmoid")
def sigmoid_keeps_its_tail(b: Builder, node: Node) -> Value | None:
    """The kernel's error is a rounding error of 1, which swamps a result near 0."""
    (x,) = node.inputs
    if not _is_magnified(node.output):
        return None
    wide = x if x.dtype is DType.FLOAT64 else cast(b, x, DType.FLOAT32)
    return cast(b, b.Reciprocal(b.Add(b.Exp(b.Neg(wide)), 1)), x.dtype)


def _is_magnified(y: Value) -> bool:
    """Whether `y`, while it is still small, reaches an op that makes much of a small number."""
    reached, seen = [y], {y}
    for value in reached:
        for user in value.users:
            if user.op in _MAGNIFYING or (user.op == "Div" and user.inputs[1] is value):
                return True
            others = [x for x in user.inputs if x and x is not value]
            by_a_constant = user.op in ("Add", "Div", "Mul") and all(x.is_constant for x in others)
            of_sigmoids = user.op in ("Add", "Mul") and all(x.op == "Sigmoid" for x in others)
            if user.op in _KEEPING_SMALL or by_a_constant or of_sigmoids:
                new = [output for output in user.outputs if output not in seen]
                seen.update(new)
                reached += new
    return False
