"""Exponentials, logarithms, trigonometry and the error function."""

from __future__ import annotations

import math

from tfconv.handlers.registry import handler, same_as_onnx
from tfconv.ir import Builder, Value
from tfconv.ir.formulas import expm1, log1p

same_as_onnx("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tan")
same_as_onnx("Erf", "Exp", "Log", "Tanh")
handler("Expm1")(expm1)
handler("Log1p")(log1p)


@handler("Xlogy")
def x_log_y(b: Builder, x: Value, y: Value) -> Value:
    return b.Where(b.Equal(x, 0), 0, b.Mul(x, b.Log(y)))


@handler("Xlog1py")
def x_log1p_y(b: Builder, x: Value, y: Value) -> Value:
    return b.Where(b.Equal(x, 0), 0, b.Mul(x, log1p(b, y)))


@handler("Atan2")
def atan2(b: Builder, y: Value, x: Value) -> Value:
    # 0/0 and inf/inf have an angle too.
    slope = b.Where(b.Equal(b.Abs(x), b.Abs(y)), b.Mul(b.Sign(x), b.Sign(y)), b.Div(y, x))
    half_turn = b.Where(has_sign_bit(b, y), b.const(-math.pi, x.dtype), math.pi)
    return b.Add(b.Atan(slope), b.Where(has_sign_bit(b, x), half_turn, 0))


def has_sign_bit(b: Builder, x: Value) -> Value:
    return b.Less(b.Add(x, b.Reciprocal(x)), 0)
