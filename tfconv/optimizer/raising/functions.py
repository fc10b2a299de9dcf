"""Activation functions, which reach StableHLO as arithmetic."""

from __future__ import annotations

import math

import numpy as np

from tfconv.ir import Array, Builder, DType, Node, Value
from tfconv.ir.formulas import expm1, log1p
from tfconv.ir.ops import definition
from tfconv.ir.rewrite import P, Rules, Scalar, Var, match
from tfconv.optimizer.fusions.products import Product

RULES = Rules()

_X = Var("x").where(lambda x: x.dtype.is_float)
_IS_POSITIVE = P["Greater", "GreaterOrEqual"](_X, 0)
_ARITHMETIC = frozenset("Abs Add Cast Div Equal Exp Less Mul Neg Sub Where".split())
_LONGEST_EXPANSION = 200
_PROBES = np.linspace(-9, 9, 1153)


@RULES.matching(P.Max(_X, 0))
def relu(b: Builder, x: Value) -> Value | None:
    """max(x, 0) is a Relu. A clamped variance is left alone, for the normalization patterns."""
    return None if match(P.Sub(P.ReduceMean(...), "_"), x) else b.Relu(x)


@RULES.matching(P.Relu(P.Relu("_").through("Reshape", "Transpose")))
def repeated_relu(b: Builder, node: Node) -> Value:
    """What carries NaN past a max pool starts with a Relu, and most layers end in one."""
    return node.inputs[0]


@RULES.matching(P.Div(1, P.Add(1, P.Exp(P.Neg(_X) | "negated"))))
def sigmoid(b: Builder, x: Value | None = None, negated: Value | None = None) -> Value:
    return b.Sigmoid(x or b.Neg(negated))


@RULES.matching(P.Where(_IS_POSITIVE, "x", P.Mul("x", Scalar("slope"))))
def leaky_relu(b: Builder, x: Value, slope: float) -> Value | None:
    return (
        b.LeakyRelu(x, alpha=slope) if x.dtype is DType.FLOAT32 and math.isfinite(slope) else None
    )


@RULES.matching(
    P.Where(P.Greater(_X, 0, name="is_positive"), "x", P.Mul("tail", Scalar("alpha")) | "tail")
)
def elu(b: Builder, x: Value, is_positive: Value, tail: Value, alpha: float = 1) -> Value | None:
    """The builder reuses equal nodes, so rebuilding expm1 shows whether `tail` is one."""
    if x.dtype is not DType.FLOAT32 or tail is not expm1(b, b.Where(is_positive, 0, x)):
        return None
    return b.Elu(x, alpha=alpha)


@RULES.matching(
    P.Where(
        P.IsNaN(P.Sub(_X, 0) | _X, name="is_nan"), P.Add("x", 0) | "x", P.Add(P.Relu("x"), "tail")
    )
)
def softplus(b: Builder, x: Value, is_nan: Value, tail: Value) -> Value | None:
    assert is_nan.producer
    is_formula = tail is log1p(b, b.Exp(b.Neg(b.Abs(is_nan.producer.inputs[0]))))
    return b.Softplus(x) if is_formula and x.dtype is DType.FLOAT32 else None


@RULES.matching(
    P.Mul(
        Product(0.5, _X),
        P.Where(P.Less(P.Abs(Var("argument")), 1), ..., name="gate").through("Cast"),
    )
)
def gelu(b: Builder, x: Value, gate: Value) -> Value | None:
    """JAX expands erfc into polynomials, which differ by type, so know it by its values."""
    if (found := _evaluated(gate, x, _PROBES)) is None or x.dtype.bits < 32:
        return None
    wanted = [math.erfc(-number / math.sqrt(2)) for number in _PROBES]
    if not np.allclose(found, wanted, rtol=2e-5, atol=0):
        return None
    return b.Mul(b.Mul(x, b.Add(b.Erf(b.Div(x, math.sqrt(2))), 1)), 0.5)


def _evaluated(y: Value, x: Value, numbers: Array) -> Array | None:
    """`y` for each of these values of `x`, if it is plain arithmetic on `x` alone."""
    known = {x: numbers}

    def of(value: Value, depth: int) -> Array | None:
        node = value.producer
        if value not in known and value.scalar is not None:
            return np.array(value.scalar)
        if value not in known and node and node.op in _ARITHMETIC and depth < _LONGEST_EXPANSION:
            operands, fold = [], definition(node.op).fold
            for operand in node.inputs:
                operands.append(of(operand, depth + 1))
                if operands[-1] is None or fold is None:
                    return None
            known[value] = fold(*operands, **node.attrs) if fold else numbers
        return known.get(value)

    with np.errstate(all="ignore"):
        return of(y, 0)
