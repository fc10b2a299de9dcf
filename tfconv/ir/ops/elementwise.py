"""Ops that compute each output element from the corresponding input elements."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from tfconv.ir import dims, intervals
from tfconv.ir.dims import Dim, Shape, as_size, derived, is_at_least, is_size
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Node, Value
from tfconv.ir.intervals import ANY, Bounds, union
from tfconv.ir.ops.definition import BoundsOf, Trait, define
from tfconv.ir.ops.operands import broadcast, elements_of
from tfconv.ir.tensor import Array

_COMPARISON = Trait.SELECTS | Trait.DISCONTINUOUS
_RING = Trait.COMMUTATIVE | Trait.SIGN_BLIND


def _broadcast_shape(*xs: Value, **_: Any) -> Shape | None:
    return reduce(broadcast, [x.shape for x in xs])


def same_shape(x: Value, *_: Value, **__: Any) -> Shape | None:
    return x.shape


def _pointwise(names: str, fold: Any = None, traits: Trait = Trait.NONE, **rules: Any) -> None:
    define(names, traits | Trait.POINTWISE, shape=same_shape, fold=fold, **rules)


def _broadcasting(names: str, fold: Any = None, traits: Trait = Trait.NONE, **rules: Any) -> None:
    define(names, traits | Trait.BROADCASTING, shape=_broadcast_shape, fold=fold, **rules)


def _each(function: Callable[..., Dim | None], *, needs_all: bool = True) -> Callable[..., Any]:
    """An element rule that applies `function` to corresponding elements."""

    def rule(*xs: Value, **attrs: Any) -> Any:
        operands: list[Any] = [] if all(x.elements is None for x in xs) else [*map(elements_of, xs)]
        if not operands or any(operand is None for operand in operands):
            return None
        rows = np.broadcast(*operands)
        return [None if needs_all and None in row else function(*row, **attrs) for row in rows]

    return rule


def _combined(function: Callable[..., Bounds | None], *, integers_only: bool = False) -> Any:
    """A bounds rule that applies `function` to the bounds of the inputs."""

    def rule(node: Node, y: Value, of: BoundsOf) -> Bounds | None:
        operands = [of(x) if x else Bounds(-math.inf, -math.inf) for x in node.inputs]
        is_known = None not in operands and not (integers_only and y.dtype.is_float)
        return function(*operands) if is_known else None

    return rule


def _rounded_bounds(node: Node, y: Value, of: BoundsOf) -> Bounds:
    return of(node.inputs[0]) or ANY


_pointwise("Ceil", np.ceil, Trait.DISCONTINUOUS, bounds=_rounded_bounds)
_pointwise("Floor", np.floor, Trait.DISCONTINUOUS, bounds=_rounded_bounds)
_pointwise("Round", np.rint, Trait.DISCONTINUOUS, bounds=_rounded_bounds)
for _name in "Cos Cosh Exp Log Reciprocal Sin Sinh Sqrt Tan Tanh".split():
    _pointwise(_name, getattr(np, _name.lower()))
_pointwise("Acos", np.arccos)
_pointwise("Asin", np.arcsin)
_pointwise("Atan", np.arctan)
_pointwise("Acosh Asinh Atanh Celu Elu Gelu HardSigmoid HardSwish LabelEncoder LeakyRelu Mish")
_pointwise("RegexFullMatch Selu Softplus Softsign")
_pointwise("Shrink ThresholdedRelu", None, Trait.DISCONTINUOUS)
_pointwise("Identity", None, Trait.MOVES_DATA)
_pointwise("Erf", np.vectorize(math.erf, otypes=[float]))
_pointwise("Sigmoid", lambda x: 1 / (1 + np.exp(-x)))
_pointwise("Sign", np.sign, _COMPARISON)
_pointwise("IsNaN", np.isnan)
_pointwise("Abs", np.abs, bounds=_combined(lambda x: Bounds(0, x.magnitude)))
_pointwise(
    "Neg", np.negative, Trait.SIGN_BLIND, bounds=_combined(lambda x: Bounds(-x.high, -x.low))
)
_pointwise(
    "Relu",
    lambda x: np.maximum(x, 0),
    Trait.SELECTS,
    bounds=_combined(partial(intervals.largest, Bounds(0, 0))),
)
_broadcasting("Add", np.add, _RING, elements=_each(operator.add), bounds=_combined(intervals.add))
_broadcasting(
    "Mul", np.multiply, _RING, elements=_each(operator.mul), bounds=_combined(intervals.multiply)
)
_broadcasting(
    "Sub",
    np.subtract,
    Trait.SIGN_BLIND,
    elements=_each(operator.sub),
    bounds=_combined(lambda a, b: Bounds(a.low - b.high, a.high - b.low)),
)
_broadcasting("Sum", lambda *xs: reduce(np.add, xs), Trait.COMMUTATIVE)
_broadcasting("Mean", None, Trait.COMMUTATIVE)
_broadcasting("Pow", lambda x, y: np.power(x.astype(float) if np.any(y < 0) else x, y))
_broadcasting("PRelu")
_broadcasting("StringConcat", np.add)
_pointwise("BitwiseNot", np.invert, Trait.SIGN_BLIND)
_broadcasting("BitwiseAnd", np.bitwise_and, _RING)
_broadcasting("BitwiseOr", np.bitwise_or, _RING)
_broadcasting("BitwiseXor", np.bitwise_xor, _RING)
_broadcasting("BitShift", lambda x, y, direction: x << y if direction == "LEFT" else x >> y)


def _is_inf(x: Array, *, detect_negative: int = 1, detect_positive: int = 1) -> Array:
    return np.isinf(x) & np.where(x > 0, bool(detect_positive), bool(detect_negative))


_pointwise("IsInf", _is_inf)


def _clip(x: Array, low: Array | None = None, high: Array | None = None) -> Array:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _clip_bounds(x: Bounds, *limits: Bounds) -> Bounds:
    return intervals.smallest(intervals.largest(x, *limits[:1]), *limits[1:])


_pointwise("Clip", _clip, Trait.SELECTS, bounds=_combined(_clip_bounds))


def _cast_element(x: Dim, *, to: DType) -> Dim | None:
    if to is DType.BOOL:
        return None if (is_zero := _equal(x, 0)) is None else not is_zero
    return x + 0


_pointwise(
    "Cast",
    lambda x, to: x.astype(to.numpy),
    elements=_each(_cast_element),
    bounds=lambda node, _, of: of(node.inputs[0]),
)


def _div(x: Array, y: Array) -> Array:
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def _div_element(a: Dim, b: Dim) -> Dim | None:
    return a // b if is_size(a) and is_size(b) and b != 0 else None


def _div_bounds(a: Bounds, b: Bounds) -> Bounds:
    most = a.magnitude // max(b.low, 1)
    return Bounds(0 if a.low >= 0 and b.low >= 0 else -most, most)


_broadcasting(
    "Div", _div, elements=_each(_div_element), bounds=_combined(_div_bounds, integers_only=True)
)


def _mod(a: Dim, b: Dim, *, fmod: int = 0) -> Dim | None:
    if (quotient := _div_element(a, b)) is not None:
        return as_size(a - quotient * b)
    if fmod or not isinstance(b, int) or b <= 0:
        return None
    return a % b if isinstance(a, int) else derived(_mod, a, b, bounds=Bounds(0, b - 1))


def _mod_bounds(a: Bounds, b: Bounds) -> Bounds:
    return Bounds(0 if min(a.low, b.low) >= 0 else -b.magnitude, b.magnitude)


_broadcasting(
    "Mod",
    lambda x, y, fmod=0: np.fmod(x, y) if fmod else np.mod(x, y),
    Trait.DISCONTINUOUS,
    elements=_each(_mod),
    bounds=_combined(_mod_bounds, integers_only=True),
)


_broadcasting(
    "Max",
    lambda *xs: reduce(np.maximum, xs),
    Trait.COMMUTATIVE | Trait.SELECTS,
    elements=_each(lambda *xs: dims.maximum(*xs) if len(xs) == 2 else None),
    bounds=_combined(intervals.largest),
)
_broadcasting(
    "Min",
    lambda *xs: reduce(np.minimum, xs),
    Trait.COMMUTATIVE | Trait.SELECTS,
    elements=_each(lambda *xs: dims.minimum(*xs) if len(xs) == 2 else None),
    bounds=_combined(intervals.smallest),
)


def _at_least(a: Dim, b: Dim) -> bool | None:
    return True if is_at_least(a, b) else False if is_at_least(b, a + 1) else None


def _equal(a: Dim, b: Dim) -> bool | None:
    return _and(_at_least(a, b), _at_least(b, a))


def _and(a: bool | None, b: bool | None) -> bool | None:
    return False if False in (a, b) else a and b


def _or(a: bool | None, b: bool | None) -> bool | None:
    return True if a or b else None if None in (a, b) else False


def _where(condition: bool | None, a: Dim | None, b: Dim | None) -> Dim | None:
    if condition is None:  # Only one side may be known to be a size.
        return None if a != b else a if a is None or not is_size(a) else b
    return a if condition else b


_broadcasting("Equal", np.equal, _COMPARISON | _RING, elements=_each(_equal))
_broadcasting("GreaterOrEqual", np.greater_equal, _COMPARISON, elements=_each(_at_least))
_broadcasting("Greater", np.greater, _COMPARISON, elements=_each(lambda a, b: _at_least(a, b + 1)))
_broadcasting(
    "LessOrEqual", np.less_equal, _COMPARISON, elements=_each(lambda a, b: _at_least(b, a))
)
_broadcasting("Less", np.less, _COMPARISON, elements=_each(lambda a, b: _at_least(b, a + 1)))
_pointwise("Not", np.logical_not, elements=_each(operator.not_))
_broadcasting("And", np.logical_and, Trait.COMMUTATIVE, elements=_each(_and, needs_all=False))
_broadcasting("Or", np.logical_or, Trait.COMMUTATIVE, elements=_each(_or, needs_all=False))
_broadcasting("Xor", np.logical_xor, Trait.COMMUTATIVE, elements=_each(operator.ne))
_broadcasting(
    "Where",
    np.where,
    Trait.SELECTS | Trait.SIGN_BLIND,
    elements=_each(_where, needs_all=False),
    bounds=_combined(lambda _, a, b: union(a, b)),
)
