"""The complementary error function, and the inverses of the error function."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.formulas import polynomial
from tfconv.ir.idioms import cast

_LAST_NORMAL = 26.5
"""Beyond this, erfc underflows in float64."""
_SCALE = 2 * (2 + _LAST_NORMAL) / _LAST_NORMAL
_GELU_DEPTH = 4

# Peter Acklam's rational approximations to the normal quantile, lowest power first.
_TAIL_BELOW = 0.02425
_CENTER = (
    (2.506628277459239, -30.66479806614716, 138.357751867269, -275.9285104469687,
     220.9460984245205, -39.69683028665376),
    (1, -13.28068155288572, 66.80131188771972, -155.6989798598866, 161.5858368580409,
     -54.47609879822406),
)  # fmt: skip
_TAIL = (
    (2.938163982698783, 4.374664141464968, -2.549732539343734, -2.400758277161838,
     -0.3223964580411365, -0.007784894002430293),
    (1, 3.754408661907416, 2.445134137142996, 0.3224671290700398, 0.007784695709041462),
)  # fmt: skip


@handler("Erfc")
def erfc(b: Builder, x: Value, *, node: Node) -> Value:
    """A Gelu needs no digits in the tail, and runtimes fuse it if it is written with Erf."""
    if _gates_its_argument(node):
        return b.Sub(1, b.Erf(x))
    wide = x if x.dtype is DType.FLOAT64 else cast(b, x, DType.FLOAT32)
    tail = _erfc_of_positive(b, b.Abs(wide))
    return cast(b, b.Where(b.Less(wide, 0), b.Sub(2, tail), tail), x.dtype)


def _gates_its_argument(node: Node) -> bool:
    """Whether the result is only multiplied, at once or after a scaling, by its own argument."""
    argument = _near_sources(node.inputs[0])

    def is_gate(y: Value, steps: int) -> bool:
        for user in y.users:
            if user.op != "Mul" or steps == 0:
                return False
            factors = [_near_sources(factor) for factor in user.inputs if factor is not y]
            if all(map(argument.isdisjoint, factors)) and not is_gate(user.output, steps - 1):
                return False
        return True

    return is_gate(node.output, 2)


def _near_sources(x: Value) -> set[Value]:
    """`x`, and the computed tensors of which it is a multiple."""
    found = {x}
    for _ in range(_GELU_DEPTH):
        scalings = [v.producer for v in found if v.producer and v.op in ("Mul", "Neg", "RealDiv")]
        found.update(value for scaling in scalings for value in scaling.inputs)
    return {value for value in found if not value.is_constant}


def _erfc_of_positive(b: Builder, x: Value) -> Value:
    """exp(-x²) times a slowly falling factor, so that the tail keeps its digits."""
    inverse = b.Reciprocal(b.Add(x, 2))
    position = b.Sub(b.Mul(inverse, 2 * _SCALE), _SCALE - 1)
    factor = polynomial(b, position, _factor_coefficients(22 if x.dtype.bits == 64 else 10))
    return b.Mul(b.Mul(factor, inverse), b.Exp(b.Neg(b.Mul(x, x))))


@cache
def _factor_coefficients(degree: int) -> list[float]:
    """(2 + x) exp(x²) erfc(x), as a polynomial in 1 / (2 + x) mapped to the range -1 to 1."""

    def factor(position: float) -> float:
        x = 2 * _SCALE / (position + _SCALE - 1) - 2
        high = round(x * 1024) / 1024  # Its square is exact.
        return (2 + x) * math.erfc(x) * math.exp(high * high) * math.exp((x - high) * (x + high))

    series = np.polynomial.chebyshev.chebinterpolate(np.vectorize(factor), degree)
    return [float(term) for term in np.polynomial.chebyshev.cheb2poly(series)]


@handler("Ndtri")
def ndtri(b: Builder, x: Value) -> Value:
    p = cast(b, x, DType.FLOAT64)
    return _normal_quantile(b, b.Sub(p, 0.5), b.Min(p, b.Sub(1, p)), x.dtype, 1)


@handler("Erfinv")
def erfinv(b: Builder, x: Value) -> Value:
    offset = b.Mul(cast(b, x, DType.FLOAT64), 0.5)
    return _normal_quantile(b, offset, b.Sub(0.5, b.Abs(offset)), x.dtype, math.sqrt(0.5))


def _normal_quantile(b: Builder, offset: Value, tail: Value, dtype: DType, scale: float) -> Value:
    """Of the probability that lies `offset` from a half, and `tail` from the nearer of 0 and 1."""
    square, depth = b.Mul(offset, offset), b.Sqrt(b.Mul(b.Log(tail), -2))
    size = b.Abs(offset)
    central = b.Mul(size, b.Div(*(polynomial(b, square, terms) for terms in _CENTER)))
    outer = b.Neg(b.Div(*(polynomial(b, depth, terms) for terms in _TAIL)))
    is_outer = b.Less(tail, _TAIL_BELOW)
    z = b.Where(is_outer, outer, central)
    if dtype is DType.FLOAT64:  # One step of Newton's method doubles the nine digits.
        w = b.Mul(z, math.sqrt(0.5))
        beyond, within = b.Mul(_erfc_of_positive(b, w), 0.5), b.Mul(b.Erf(w), 0.5)
        excess = b.Where(is_outer, b.Sub(tail, beyond), b.Sub(within, size))
        density = b.Mul(b.Exp(b.Neg(b.Mul(w, w))), 1 / math.sqrt(2 * math.pi))
        z = b.Where(b.Less(w, _LAST_NORMAL), b.Sub(z, b.Div(excess, density)), z)
    z = b.Where(b.Equal(tail, 0), math.inf, z)
    return cast(b, b.Mul(z, b.Mul(b.Sign(offset), scale)), dtype)
