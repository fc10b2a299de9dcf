"""Recognize activation functions that a source spells out in arithmetic."""

from __future__ import annotations

import math
from itertools import permutations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.rewrite import Constant, P, Rules, match
from tfconv.optimizer.queries import both_ways, is_moderate, optional, producer, varies_only_along

RULES = Rules()

_MOST_FACTORS = 6
_CUBE = P.Pow("x", 3) | P.Mul("x", P.Mul("x", "x"))
_TANH_ARGUMENT = P.Add("x", P.Mul(_CUBE, 0.044715))
_NEGATIVE_PART = P.Relu(P.Neg("x"))


def _number(value: Value | None, x: Value) -> float | None:
    """The finite number in a constant that leaves the shape of `x` as it is."""
    if value is None or value.scalar is None or (value.rank or 0) > (x.rank or 0):
        return None
    return value.scalar if x.dtype.is_float and math.isfinite(value.scalar) else None


def _close(number: float, wanted: float) -> bool:
    return math.isclose(number, wanted, rel_tol=1e-6)


def _factors(value: Value, *whole: Value) -> tuple[float, list[Value]]:
    """A product as a number times other values. `whole` is not taken apart."""
    number, others, pending = 1.0, [], [value]
    for _ in range(2 * _MOST_FACTORS):
        if not pending:
            break
        factor = pending.pop()
        node = None if factor in whole else factor.producer
        if (scalar := _number(factor, value)) is not None and factor.rank == 0:
            number *= scalar
        elif node and node.op == "Mul":
            pending += node.inputs
        elif node and node.op == "Neg":
            number, pending = -number, [*pending, node.inputs[0]]
        elif node and node.op == "Div" and (divisor := _number(node.inputs[1], node.inputs[0])):
            number, pending = number / divisor, [*pending, node.inputs[0]]
        else:
            others.append(factor)
    return number, others + pending


def _is_multiple(value: Value, number: float, x: Value) -> bool:
    found, others = _factors(value, x)
    return others == [x] and _close(found, number)


def _gated(node: Node) -> list[tuple[float, Value, Value]]:
    """The ways to read a product as a number times x times a gate."""
    if node.output.dtype is not DType.FLOAT32 or node.output.shape is None:
        return []
    number, others = _factors(node.output)
    return [(number, x, gate) for x, gate in permutations(others)] if len(others) == 2 else []


@RULES.on("Div", "Mul")
def gated_activation(b: Builder, node: Node) -> Value | None:
    for number, x, gate in _gated(node):
        if result := _gelu(b, number, x, gate) or _hard_swish(b, number, x, gate):
            return result
    return None


def _gelu(b: Builder, number: float, x: Value, gate: Value) -> Value | None:
    if not _close(number, 0.5):
        return None
    for pattern, sign in ((P.Add(1, P.Erf("z")), 1), (P.Sub(1, P.Erf("z")), -1)):
        found = match(pattern, gate)
        if found and gate.shape == x.shape and _is_multiple(found["z"], sign * 0.5**0.5, x):
            if b.target.has("Gelu", x.dtype):
                return b.Gelu(x)
            # In just this form onnxruntime finds its own Gelu kernel.
            return b.Mul(b.Mul(x, b.Add(b.Erf(b.Div(x, 2**0.5)), 1)), 0.5)
    found = match(P.Add(1, P.Tanh("z")), gate)
    if found and gate.shape == x.shape and b.target.has("Gelu", x.dtype):
        slope, others = _factors(found["z"])
        inner = match(_TANH_ARGUMENT, others[0]) if len(others) == 1 else None
        if inner and inner["x"] is x and _close(slope, (2 / math.pi) ** 0.5):
            return b.Gelu(x, approximate="tanh")
    return None


def _hard_swish(b: Builder, number: float, x: Value, gate: Value) -> Value | None:
    ramp = _ramp(gate)
    if ramp is None or ramp[0] is not x or gate.shape != x.shape:
        return None
    _, slope, offset, height = ramp
    if not (_close(slope, 1 / 6) and _close(offset, 0.5) and _close(number * height, 1)):
        return None
    if b.target.has("HardSwish", x.dtype):
        return b.HardSwish(x)
    if b.target.has("HardSigmoid", x.dtype):
        return b.Mul(x, b.HardSigmoid(x, alpha=1 / 6, beta=0.5))
    return None


def _ramp(value: Value) -> tuple[Value, float, float, float] | None:
    """x, a, b and h, if `value` is h * clip(a * x + b, 0, 1)."""
    if node := producer(value, "HardSigmoid"):
        return node.inputs[0], node.attrs.get("alpha", 0.2), node.attrs.get("beta", 0.5), 1
    clip = producer(value, "Clip")
    shift = clip and producer(clip.inputs[0], "Add")
    if clip is None or shift is None or _number(optional(clip, 1), value) != 0:
        return None
    height = _number(optional(clip, 2), value)
    for scaled, other in both_ways(shift):
        if height and height > 0 and (offset := _number(other, scaled)) is not None:
            slope, others = _factors(scaled)
            slope, x = (slope, others[0]) if len(others) == 1 and slope else (1, scaled)
            return (x, slope / height, offset / height, height) if x.shape == value.shape else None
    return None


@RULES.on("Clip", "Div", "Mul")
def hard_sigmoid(b: Builder, node: Node) -> Value | None:
    y = node.output
    if y.dtype is not DType.FLOAT32 or (
        node.op != "Clip" and "Clip" not in [x.op for x in node.inputs]
    ):
        return None
    number, others = _factors(y)
    ramp = _ramp(others[0]) if len(others) == 1 and others[0].shape == y.shape else None
    if ramp is None or not _close(number * ramp[3], 1) or not b.target.has("HardSigmoid", y.dtype):
        return None
    return b.HardSigmoid(ramp[0], alpha=float(ramp[1]), beta=float(ramp[2]))


@RULES.on("Max", "Min")
def clip(b: Builder, node: Node) -> Value | None:
    for bounded, outer in both_ways(node):
        for x, inner in _bounds(bounded, "Max" if node.op == "Min" else "Min"):
            low, high = (inner, _number(outer, x))[:: 1 if node.op == "Min" else -1]
            if low is not None and high is not None and low <= high:
                return b.Clip(x, low, high) if b.target.has("Clip", x.dtype) else None
    return None


def _bounds(value: Value, op: str) -> list[tuple[Value, float | None]]:
    """The ways to read `value` as `op` of a tensor and a number."""
    if op == "Max" and (relu := producer(value, "Relu")):
        return [(relu.inputs[0], 0.0)]
    node = producer(value, op)
    return [(x, _number(bound, x)) for x, bound in both_ways(node)] if node else []


@RULES.matching(P.Max("x", P.Mul("x", Constant("slope"))))
def larger_of_two_slopes(b: Builder, x: Value, slope: Value) -> Value | None:
    """Not for a slope of 0, which would turn infinity into NaN."""
    return _leaky(b, x, slope) if 0 < (_number(slope, x) or 0) <= 1 else None


@RULES.matching(
    P.Sub(P.Relu("x"), P.Mul(Constant("slope"), _NEGATIVE_PART))
    | P.Add(P.Relu("x"), P.Mul(Constant("slope"), P.Min("x", 0)))
)
def two_slopes(b: Builder, x: Value, slope: Value) -> Value | None:
    return _leaky(b, x, slope)


@RULES.matching(P.Add(P.Relu("x"), P.Mul(Constant("negated"), _NEGATIVE_PART)))
def two_slopes_as_in_keras(b: Builder, x: Value, negated: Value) -> Value | None:
    return _leaky(b, x, b.Neg(negated))


def _leaky(b: Builder, x: Value, slope: Value) -> Value | None:
    if x.dtype is not DType.FLOAT32 or x.shape is None or not is_moderate(slope):
        return None
    if _number(slope, x) is not None and b.target.has("LeakyRelu", x.dtype):
        return b.LeakyRelu(x, alpha=slope.scalar)
    fits = varies_only_along(slope, x, *range(x.rank or 0))
    return b.PRelu(x, slope) if fits and b.target.has("PRelu", x.dtype) else None
