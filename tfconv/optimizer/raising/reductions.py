"""Means, reductions that keep their dims, and the softmaxes and norms that are made of them."""

from __future__ import annotations

import math

from tfconv.ir import Builder, Dim, Node, Value, dims
from tfconv.ir.idioms import shape_of
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import listed
from tfconv.ir.rewrite import Ints, P, Pattern, Rules, Scalar, match

RULES = Rules()

_DEEPEST_STATISTIC = 8
_ELEMENTWISE = {*ops_with(Trait.POINTWISE), *ops_with(Trait.BROADCASTING)}


@RULES.matching(P.Max("x", -math.inf))
def drop_initial_maximum(b: Builder, node: Node, x: Value) -> Value | None:
    return x if x.shape == node.output.shape else None


@RULES.matching(P.Div(P.ReduceSum("x", Ints("axes"), node="total"), "count"))
def mean(b: Builder, x: Value, axes: list[int], total: Node, count: Value) -> Value | None:
    size = dims.product(shape_of(x)[axis] for axis in axes)
    if not x.dtype.is_float or size == 0 or _number_in(count) != size:
        return None
    return b.ReduceMean(x, axes, **total.attrs)


def _number_in(x: Value) -> Dim | None:
    """A constant, or a size that was cast to a float."""
    while x.producer and x.op in ("Cast", "Unsqueeze") and x.dtype.is_float:
        x = x.producer.inputs[0]
    elements = listed(x) or []
    return elements[0] if len(elements) == 1 else x.scalar


@RULES.matching(
    P.Div(
        P.Mul(P.AveragePool("_").through("Reshape", "Transpose"), Scalar("n"), node="sum"),
        Scalar("n"),
    )
)
def average_pool(b: Builder, sum: Node) -> Value:
    return next(x for x in sum.inputs if not x.is_constant)


@RULES.matching(P.Unsqueeze("x", Ints("axes")))
def keep_dims(b: Builder, x: Value, axes: list[int]) -> Value | None:
    return _with_kept_dims(b, x, axes, _DEEPEST_STATISTIC) if x.rank or x.producer else None


def _with_kept_dims(b: Builder, x: Value, axes: list[int], depth: int) -> Value | None:
    """`x` with `axes` added, if it is computed from reductions over them and from numbers."""
    node = x.producer
    if node is None or not x.dtype.is_float or depth == 0:
        return None
    if node.op in ops_with(Trait.REDUCES) and len(node.inputs) == 2:
        drops_them = node.attrs.get("keepdims") == 0 and listed(node.inputs[1]) == axes
        return (
            b.apply(node.op, *node.inputs, **node.attrs | {"keepdims": 1}) if drops_them else None
        )
    tensors = [y for y in node.inputs if y and not (y.rank == 0 and _number_in(y) is not None)]
    if node.op not in _ELEMENTWISE or not tensors or any(y.rank != x.rank for y in tensors):
        return None
    kept = {y: _with_kept_dims(b, y, axes, depth - 1) for y in dict.fromkeys(tensors)}
    if None in kept.values():
        return None
    return b.apply(node.op, *(kept.get(y, y) for y in node.inputs), **node.attrs)


def _repeated(name: str) -> Pattern:
    """A statistic of each group of channels, repeated for the group's channels."""
    copies = P.Expand(P.Unsqueeze(name, [2]), "_", name=f"{name}_copies")
    return copies.through("Reshape", "Unsqueeze")


_GAIN = P.Reciprocal(P.Sqrt(P.Add(_repeated("variance"), Scalar("epsilon"))), name="gain")


@RULES.matching(
    P.Mul(P.Sub("x", _repeated("average"), node="centering"), P.Mul(_GAIN, "scale") | _GAIN)
)
def normalize_groups(
    b: Builder,
    x: Value,
    centering: Node,
    average: Value,
    average_copies: Value,
    variance: Value,
    variance_copies: Value,
    gain: Value,
    epsilon: float,
    scale: Value | None = None,
) -> Value | None:
    """Flax applies a group's statistics to its channels. TensorFlow applies them to the group."""
    found = match(P.ReduceMean(P.Reshape("_", "_", name="groups"), Ints("axes")), average)
    if not found or not x.shape or len(x.shape) < 2 or None in x.shape:
        return None
    groups, (batch, *pixels, channels) = found["groups"], x.shape
    split = shape_of(groups)[-2:]
    is_grouped = groups.producer.inputs[0] is x and groups.shape == (batch, *pixels, *split)
    is_repeated = average_copies.shape == variance_copies.shape == (batch, *split)
    wanted = (batch, *[1] * len(pixels), channels)
    if not (is_grouped and is_repeated and centering.inputs[1].shape == gain.shape == wanted):
        return None
    axes = [*range(1, len(pixels) + 1), len(x.shape)]
    center, spread = (_with_kept_dims(b, y, axes, _DEEPEST_STATISTIC) for y in (average, variance))
    if not center or not spread:
        return None
    y = b.Mul(b.Sub(groups, center), b.Reciprocal(b.Sqrt(b.Add(spread, epsilon))))
    y = b.refine(b.Reshape(y, b.Shape(x), allowzero=1), x.shape)
    return b.Mul(y, scale) if scale else y


def _over_the_axis(op: str, term: Pattern | str) -> Pattern:
    return P[op](term, Ints("axes"), keepdims=lambda keeps: keeps != 0)


_SHIFTED = P.Sub("x", _over_the_axis("ReduceMax", "x"))
_TOTAL = _over_the_axis("ReduceSum", P.Exp(_SHIFTED))


@RULES.matching(P.Div(P.Exp(_SHIFTED), _TOTAL) | P.Sub(_SHIFTED, P.Log(_TOTAL)))
def softmax(b: Builder, node: Node, x: Value, axes: list[int]) -> Value | None:
    op = "Softmax" if node.op == "Div" else "LogSoftmax"
    return b.apply(op, x, axis=axes[0]) if len(axes) == 1 else None
