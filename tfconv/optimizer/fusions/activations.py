"""Recognize activation functions that a source writes out in arithmetic."""

from __future__ import annotations

import math

from tfconv.ir import Builder, DType, Value
from tfconv.ir.rewrite import Attr, Constant, P, Pattern, Rules, Scalar, Var
from tfconv.optimizer.fusions.products import Product, finite_number, is_close
from tfconv.optimizer.queries import is_moderate, varies_only_along

RULES = Rules()

_X = Var("x")
_FLOAT_X = _X.where(lambda x: x.dtype is DType.FLOAT32 and x.shape is not None)

_SLOPE, _BEND = (2 / math.pi) ** 0.5, 0.044715


def _times_power(number: float, exponent: int) -> Pattern:
    forms = Product(number, *[_X] * exponent) | Product(number, P.Pow("x", exponent))
    return forms | Product(number, _X, P.Pow("x", 2)) if exponent == 3 else forms


_CUBIC = (
    Product(_SLOPE, P.Add("x", _times_power(_BEND, 3)))
    | Product(_SLOPE, _X, P.Add(1, _times_power(_BEND, 2)))
    | P.Add(Product(_SLOPE, _X), _times_power(_SLOPE * _BEND, 3))
)
_SIGMOID_CURVE = P.Erf(Product(0.5**0.5, _X)) | P.Tanh(_CUBIC, name="tanh")
_GELU_GATE = P.Add(1, _SIGMOID_CURVE) | P.Sub(1, P.Erf(Product(-(0.5**0.5), _X)))
_HALVED_GELU_GATE = P.Add(0.5, P.Mul(0.5, _SIGMOID_CURVE))
# clip(slope * x + offset, 0, top)
_RAMP = P.Clip(P.Add(Product("slope", _X) | _X, Scalar("offset")), 0, Scalar("top"))
_HARD_SIGMOID = P.HardSigmoid("x", alpha=Attr("slope", 0.2), beta=Attr("offset", 0.5))
_NEGATIVE_PART = P.Relu(P.Neg("x"))


@RULES.matching(Product(0.5, _FLOAT_X, _GELU_GATE) | P.Mul(_FLOAT_X, _HALVED_GELU_GATE))
def gelu(b: Builder, x: Value, tanh: Value | None = None) -> Value | None:
    if b.target.has("Gelu", x.dtype):
        return b.Gelu(x, approximate="tanh" if tanh else None)
    # onnxruntime finds its own Gelu kernel in just this form.
    return None if tanh else b.Mul(b.Mul(x, b.Add(b.Erf(b.Div(x, 2**0.5)), 1)), 0.5)


@RULES.matching(Product("factor", _FLOAT_X, _RAMP | _HARD_SIGMOID))
def hard_swish(
    b: Builder, x: Value, factor: float, offset: float, slope: float = 1, top: float = 1
) -> Value | None:
    if top <= 0 or not all(is_close(n, top) for n in (6 * slope, 2 * offset, factor * top * top)):
        return None
    if b.target.has("HardSwish", x.dtype):
        return b.HardSwish(x)
    if b.target.has("HardSigmoid", x.dtype):
        return b.Mul(x, b.HardSigmoid(x, alpha=1 / 6, beta=0.5))
    return None


@RULES.matching(P.Mul(_RAMP, Scalar("factor")) | P.Div(_RAMP, Scalar("divisor")) | _RAMP)
def hard_sigmoid(
    b: Builder,
    x: Value,
    offset: float,
    top: float,
    slope: float = 1,
    factor: float = 1,
    divisor: float = 1,
) -> Value | None:
    if x.dtype is not DType.FLOAT32 or x.shape is None or not b.target.has("HardSigmoid", x.dtype):
        return None
    if not (slope and math.isfinite(offset) and 0 < top < math.inf):
        return None
    is_unit = is_close(factor * top, divisor)
    return b.HardSigmoid(x, alpha=slope / top, beta=offset / top) if is_unit else None


@RULES.matching(
    P.Min(P.Max("x", Constant("low")) | P.Relu("x"), Constant("high"))
    | P.Max(P.Min("x", Constant("high")), Constant("low"))
)
def clip(b: Builder, x: Value, high: Value, low: Value | None = None) -> Value | None:
    bottom, top = finite_number(low, x) if low else 0.0, finite_number(high, x)
    if bottom is None or top is None or bottom > top or not b.target.has("Clip", x.dtype):
        return None
    return b.Clip(x, bottom, top)


@RULES.matching(P.Max(_FLOAT_X, P.Mul("x", Constant("slope"))))
def larger_of_two_slopes(b: Builder, x: Value, slope: Value) -> Value | None:
    """max(x, slope * x) is a LeakyRelu, unless a slope of 0 turns infinity into NaN."""
    return _leaky(b, x, slope) if 0 < (finite_number(slope, x) or 0) <= 1 else None


@RULES.matching(
    P.Sub(P.Relu(_FLOAT_X), P.Mul(Constant("slope"), _NEGATIVE_PART))
    | P.Add(P.Relu(_FLOAT_X), P.Mul(Constant("slope"), P.Min("x", 0)))
)
def two_slopes(b: Builder, x: Value, slope: Value) -> Value | None:
    return _leaky(b, x, slope)


@RULES.matching(P.Add(P.Relu(_FLOAT_X), P.Mul(Constant("negated"), _NEGATIVE_PART)))
def two_slopes_as_in_keras(b: Builder, x: Value, negated: Value) -> Value | None:
    return _leaky(b, x, b.Neg(negated))


def _leaky(b: Builder, x: Value, slope: Value) -> Value | None:
    if not is_moderate(slope):
        return None
    if finite_number(slope, x) is not None and b.target.has("LeakyRelu", x.dtype):
        return b.LeakyRelu(x, alpha=slope.scalar)
    fits = varies_only_along(slope, x, *range(x.rank or 0))
    return b.PRelu(x, slope) if fits and b.target.has("PRelu", x.dtype) else None
