"""Arithmetic, functions, comparisons and conversions of real numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from tfconv.errors import Unsupported
from tfconv.handlers.elementwise import arithmetic, error_function, special_functions
from tfconv.handlers.elementwise.casts import cast_to
from tfconv.handlers.elementwise.logic import is_finite
from tfconv.handlers.elementwise.transcendental import atan2
from tfconv.handlers.registry import handler
from tfconv.handlers.stablehlo.operands import pointwise
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.formulas import expm1, log1p, round_half_away
from tfconv.ir.idioms import along, cast, shape_of

_ORDERS = {"LT": "Less", "LE": "LessOrEqual", "GT": "Greater", "GE": "GreaterOrEqual"}


def elementwise(name: str, formula: Callable[..., Value], *, linear: bool = False) -> None:
    """Register `formula(b, *operands)`, which may broadcast."""

    @handler(f"stablehlo.{name}", linear=linear)
    def convert(b: Builder, *operands: Value) -> Value:
        return pointwise(b, partial(formula, b), *operands)


def onnx_op(op: str, *, on_bools: str = "") -> Callable[..., Value]:
    return lambda b, *xs: b.apply(on_bools if on_bools and xs[0].dtype is DType.BOOL else op, *xs)


def _register_onnx_ops(ops: dict[str, str]) -> None:
    for name, op in ops.items():
        elementwise(name, onnx_op(op))


_register_onnx_ops({"abs": "Abs", "ceil": "Ceil", "floor": "Floor", "round_nearest_even": "Round"})
_register_onnx_ops({"exponential": "Exp", "log": "Log", "logistic": "Sigmoid", "sqrt": "Sqrt"})
_register_onnx_ops({"cosine": "Cos", "sign": "Sign", "sine": "Sin", "tan": "Tan", "tanh": "Tanh"})
_register_onnx_ops({"chlo.acos": "Acos", "chlo.asin": "Asin", "chlo.atan": "Atan"})
_register_onnx_ops({"chlo.acosh": "Acosh", "chlo.asinh": "Asinh", "chlo.atanh": "Atanh"})
_register_onnx_ops({"chlo.cosh": "Cosh", "chlo.erf": "Erf", "chlo.sinh": "Sinh", "chlo.tan": "Tan"})
elementwise("add", onnx_op("Add", on_bools="Or"), linear=True)
elementwise("subtract", onnx_op("Sub"), linear=True)
elementwise("negate", onnx_op("Neg"), linear=True)
elementwise("multiply", onnx_op("Mul", on_bools="And"))
elementwise("maximum", onnx_op("Max", on_bools="Or"))
elementwise("minimum", onnx_op("Min", on_bools="And"))
elementwise("select", onnx_op("Where"), linear=True)
elementwise("atan2", atan2)
elementwise("exponential_minus_one", expm1)
elementwise("is_finite", is_finite)
elementwise("log_plus_one", log1p)
elementwise("power", partial(arithmetic.power, xla_compiled=True))
elementwise("round_nearest_afz", round_half_away)
elementwise("rsqrt", arithmetic.rsqrt)
elementwise("cbrt", lambda b, x: b.Mul(b.Sign(x), b.Pow(b.Abs(x), 1 / 3)))
elementwise("chlo.digamma", special_functions.digamma)
elementwise("chlo.erf_inv", error_function.erfinv)
elementwise("chlo.lgamma", special_functions.lgamma)
elementwise("chlo.square", arithmetic.square)
handler("stablehlo.chlo.erfc")(error_function.erfc)


def _divide(b: Builder, x: Value, y: Value) -> Value:
    """An integer over zero has every bit set."""
    if x.dtype.is_float or _is_safe_divisor(y):
        return b.Div(x, y)
    all_bits = x.dtype.highest if x.dtype.is_unsigned else -1
    quotient = b.Div(x, _safe_divisor(b, y))
    if not x.dtype.is_unsigned:
        quotient = b.Where(b.Equal(y, -1), b.Neg(x), quotient)
    return b.Where(b.Equal(y, 0), b.const(all_bits, x.dtype), quotient)


def _remainder(b: Builder, x: Value, y: Value) -> Value:
    """An integer modulo zero is itself."""
    if x.dtype.is_float or _is_safe_divisor(y):
        return arithmetic.truncate_mod(b, x, y)
    return b.Where(b.Equal(y, 0), x, arithmetic.truncate_mod(b, x, _safe_divisor(b, y)))


def _is_safe_divisor(y: Value) -> bool:
    """Whether it is a size, or a constant with neither 0 nor -1, on which processors trap."""
    if y.array is not None:
        return bool(((y.array > 0) | (y.array.astype(float) < -1)).all())
    return y.elements is not None and None not in y.elements


def _safe_divisor(b: Builder, y: Value) -> Value:
    traps = b.Equal(y, 0) if y.dtype.is_unsigned else b.Or(b.Equal(y, 0), b.Equal(y, -1))
    return b.Where(traps, 1, y)


def _clamp(b: Builder, low: Value, x: Value, high: Value) -> Value:
    return b.Min(b.Max(x, low), high)


elementwise("divide", _divide)
elementwise("remainder", _remainder)
elementwise("clamp", _clamp)


@handler("stablehlo.compare", limits="in the total order, every NaN counts as positive")
def compare(
    b: Builder, x: Value, y: Value, *, comparison_direction: str, compare_type: str = ""
) -> Value:
    is_total = compare_type == "TOTALORDER" and x.dtype.is_float
    return pointwise(b, partial(_total if is_total else _partial, b, comparison_direction), x, y)


def _partial(b: Builder, direction: str, x: Value, y: Value) -> Value:
    if direction == "NE":
        return b.IsNaN(x) if x is y and x.dtype.is_float else b.Not(b.Equal(x, y))
    if direction == "EQ":
        return b.Equal(x, y)
    if x.dtype is DType.BOOL:
        x, y = cast(b, x, DType.INT32), cast(b, y, DType.INT32)
    return b.apply(_ORDERS[direction], x, y)


def _total(b: Builder, direction: str, x: Value, y: Value) -> Value:
    """Compare floats in their total order: -0 comes before 0, and NaN after infinity."""

    def precedes(x: Value, y: Value) -> Value:
        by_sign = b.And(b.Equal(x, y), b.Less(b.Reciprocal(x), b.Reciprocal(y)))
        return b.Or(b.Or(b.Less(x, y), by_sign), b.And(b.IsNaN(y), b.Not(b.IsNaN(x))))

    if direction in ("EQ", "NE"):
        holds = b.Or(precedes(x, y), precedes(y, x))
    else:
        holds = precedes(x, y) if direction in ("LT", "GE") else precedes(y, x)
    return b.Not(holds) if direction in ("EQ", "GE", "LE") else holds


@handler("stablehlo.convert")
def convert(b: Builder, x: Value, *, node: Node) -> Value:
    """A float that an integer cannot hold saturates, and NaN gives 0."""
    if node.output.dtype is DType.BOOL and x.dtype.is_float:
        return b.Not(b.Equal(x, 0))
    return pointwise(b, partial(cast_to, b, DstT=node.output.dtype, xla_compiled=True), x)


@handler("stablehlo.reduce_precision")
def reduce_precision(b: Builder, x: Value, *, exponent_bits: int, mantissa_bits: int) -> Value:
    """Round to the nearest number of a narrower format, which has no subnormals."""
    own_exponent = {DType.FLOAT16: 5, DType.FLOAT64: 11}.get(x.dtype, 8)
    own_mantissa = x.dtype.bits - 1 - own_exponent
    if exponent_bits >= own_exponent and mantissa_bits >= own_mantissa:
        return x
    if x.dtype is DType.FLOAT64:
        raise Unsupported("is not supported for float64")
    y = wide = cast(b, x, DType.FLOAT64)
    if mantissa_bits < own_mantissa:
        # The nudge exceeds the logarithm's error, and is less than the step to the next float.
        exponent = b.Floor(b.Add(b.Div(b.Log(b.Abs(wide)), math.log(2)), 1e-10))
        step = b.Pow(2, b.Sub(b.Clip(exponent, 2 - 2 ** (own_exponent - 1), 128), mantissa_bits))
        y = b.Mul(b.Round(b.Div(wide, step)), step)
    if exponent_bits < own_exponent:
        bias = 2 ** (exponent_bits - 1) - 1
        y = b.Where(b.Less(b.Abs(y), 2.0 ** (1 - bias)), b.Mul(y, 0), y)
        y = b.Where(b.Less(b.Abs(y), 2.0 ** (bias + 1)), y, b.Mul(y, math.inf))
    return cast(b, y, x.dtype)


@handler("stablehlo.batch_norm_inference")
def batch_norm_inference(
    b: Builder, x: Value, *parameters: Value, epsilon: float, feature_index: int
) -> Value:
    later = list(range(1, len(shape_of(x)) - feature_index))
    scale, offset, mean, variance = (b.Unsqueeze(p, later) if later else p for p in parameters)
    gain = b.Div(scale, b.Sqrt(b.Add(variance, epsilon)))
    return b.Add(b.Mul(b.Sub(x, mean), gain), offset)


@handler("stablehlo.batch_norm_training")
def batch_norm_training(
    b: Builder, x: Value, scale: Value, offset: Value, *, epsilon: float, feature_index: int
) -> list[Value]:
    others = [axis for axis in range(len(shape_of(x))) if axis != feature_index]
    centered = b.Sub(x, b.ReduceMean(x, others))
    moments = [b.ReduceMean(y, others, keepdims=0) for y in (x, b.Mul(centered, centered))]
    y = batch_norm_inference(
        b, x, scale, offset, *moments, epsilon=epsilon, feature_index=feature_index
    )
    return [y, *moments]


@handler("stablehlo.batch_norm_grad")
def batch_norm_grad(
    b: Builder, x: Value, *operands: Value, epsilon: float, feature_index: int
) -> list[Value]:
    """The gradients of the operand, the scale and the offset."""
    (*parameters, gradient), rank = operands, len(shape_of(x))
    others = [axis for axis in range(rank) if axis != feature_index]
    scale, mean, variance = (along(b, p, feature_index, rank) for p in parameters)
    deviation = b.Sqrt(b.Add(variance, epsilon))
    standard = b.Div(b.Sub(x, mean), deviation)
    weighted = b.Mul(gradient, standard)
    shift = b.Add(b.ReduceMean(gradient, others), b.Mul(standard, b.ReduceMean(weighted, others)))
    totals = [b.ReduceSum(y, others, keepdims=0) for y in (weighted, gradient)]
    return [b.Mul(b.Sub(gradient, shift), b.Div(scale, deviation)), *totals]
