"""Which ops the legalizer can lower for a target that lacks them."""

from __future__ import annotations

from collections.abc import Callable

from tfconv.errors import UnsupportedModelError
from tfconv.ir import Builder, Context, DType, Graph, Origin, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.schemas import canonical_schema
from tfconv.legalizer import legalize
from tfconv.legalizer.lowerings import LOWERINGS
from tfconv.target import Target

_Sample = Callable[[Builder, Value], Value]


def _on_copies(op: str, count: int, dtype: DType = DType.FLOAT32, **attrs: object) -> _Sample:
    return lambda b, x: b.apply(op, *[b.Cast(x, to=dtype)] * count, **attrs)


def _indices(b: Builder, x: Value) -> Value:
    return b.Cast(x, to=DType.INT64)


_PLAIN = {*ops_with(Trait.ELEMENTWISE), "Dropout", "Hardmax", "Trilu"}
# How to use each op that needs more than float tensors. `x` has the shape [4, 4, 4, 4].
_SAMPLES: dict[str, _Sample] = {
    **{op: _on_copies(op, 2, DType.INT32) for op in "BitwiseAnd BitwiseOr BitwiseXor Mod".split()},
    "BitShift": _on_copies("BitShift", 2, DType.INT32, direction="LEFT"),
    "BitwiseNot": _on_copies("BitwiseNot", 1, DType.INT32),
    "Compress": lambda b, x: b.Compress(x, b.Cast(b.Reshape(x, [-1]), to=DType.BOOL)),
    "Einsum": _on_copies("Einsum", 2, equation="abij,abjk->abik"),
    "GatherElements": lambda b, x: b.GatherElements(x, _indices(b, x)),
    "GatherND": lambda b, x: b.GatherND(x, _indices(b, x)),
    "GroupNormalization": lambda b, x: b.GroupNormalization(x, [1.0] * 4, [0.0] * 4, num_groups=2),
    "LayerNormalization": _on_copies("LayerNormalization", 2),
    "OneHot": lambda b, x: b.OneHot(_indices(b, x), b.const(4), b.const([0.0, 1.0])),
    "RMSNormalization": _on_copies("RMSNormalization", 2),
    "ScatterElements": lambda b, x: b.ScatterElements(x, _indices(b, x), x),
    "ScatterND": lambda b, x: b.ScatterND(x, _indices(b, x), b.Gather(x, 0)),
    "Where": lambda b, x: b.Where(b.Greater(x, 0), x, 0),
    "Xor": _on_copies("Xor", 2, DType.BOOL),
}


def rewritable_ops(target: Target) -> set[str]:
    """The ONNX ops that the target lacks, and for which a sample node can be legalized."""
    ops = [op for op in LOWERINGS.by_op if not target.has(op)]
    return {op for op in ops if _is_lowered(op, target)}


def _is_lowered(op: str, target: Target) -> bool:
    if op not in _SAMPLES and op not in _PLAIN:
        return False
    graph, context = Graph(), Context(target)
    x = graph.add_input(DType.FLOAT32, (4, 4, 4, 4))
    sample = _SAMPLES.get(op) or _on_copies(op, canonical_schema(op).spec.min_input)
    graph.outputs = [sample(Builder(context, graph, Origin(op, op)), x)]
    try:
        legalize(graph, context)
    except UnsupportedModelError:
        return False
    return True
