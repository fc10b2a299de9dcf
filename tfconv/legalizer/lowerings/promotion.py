"""Run an op in another dtype than its own, between Casts."""

from __future__ import annotations

import math

from tfconv.errors import Unsupported
from tfconv.ir import Builder, DType, Node, Tensor, Value
from tfconv.ir.idioms import cast
from tfconv.ir.intervals import LARGEST_SIZE, whole_numbers
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.schemas import canonical_schema
from tfconv.ir.shapes import bounds, fits, magnitude, may_be_empty
from tfconv.legalizer.lowerings.idioms import computes
from tfconv.legalizer.registry import LOWERINGS, lowering
from tfconv.target import profile_of
from tfconv.target.form import STAND_INS, data_dtype, data_variable

# For these a change of dtype would be a change of meaning, or reach into a subgraph.
NOT_PROMOTED = (
    "BitCast",
    "Cast",
    "DequantizeLinear",
    "If",
    "LabelEncoder",
    "Loop",
    "QuantizeLinear",
    "Scan",
)
HALVES = (DType.FLOAT16, DType.BFLOAT16)

_SELECTING = ops_with(Trait.MOVES_DATA | Trait.SELECTS)
_SIGN_BLIND = ops_with(Trait.MOVES_DATA | Trait.SIGN_BLIND)
_INTEGER_ONLY = ("BitShift", "Mod")
_HALF_WORD = 2**16


def typed_parameters(b: Builder, node: Node) -> list[Value] | None:
    """Give indices, sizes and exponents the dtype that every version of the op takes."""
    schema = canonical_schema(node.op)
    inputs = list(node.inputs)
    for index, value in enumerate(inputs):
        variable = schema.input_type(index)
        if value is None or variable == data_variable(schema):
            continue
        allowed = schema.allowed[variable]
        if node.op == "Pow":
            inputs[index] = cast(b, value, inputs[0].dtype)
        elif value.dtype not in allowed and value.dtype.is_integer:
            inputs[index] = cast(b, value, DType.INT64 if DType.INT64 in allowed else DType.INT32)
    if inputs == node.inputs:
        return None
    return b.emit(node.op, inputs, node.attrs, len(node.outputs))


def promote_exactly(b: Builder, node: Node) -> list[Value] | None:
    dtype = data_dtype(node)
    if dtype in HALVES and not (b.target.has(node.op, dtype) and node.op in _SELECTING):
        return _computed_in(b, node, DType.FLOAT32)  # Also where a lowering is to follow.
    if dtype is DType.STRING or b.target.has(node.op, dtype):
        return None
    for stand_in in STAND_INS:
        if computes(b, node.op, stand_in) and _is_exact_in(node, dtype, stand_in):
            if dtype.is_integer and _may_overflow(node, stand_in) and _may_round(node):
                return _product_in_halves(b, node)
            return _computed_in(b, node, stand_in)
    return None


def demote_to_float32(b: Builder, node: Node) -> list[Value] | None:
    """Only for a profile that computes nothing in float64."""
    if data_dtype(node) is not DType.FLOAT64 or node.op in _SELECTING:
        return None
    if b.target.has(node.op, DType.FLOAT64) or not b.target.has(node.op, DType.FLOAT32):
        return None
    profile = profile_of(b)
    if computes(b, "Add", DType.FLOAT64):
        raise Unsupported(
            f"needs ONNX's {node.op} in float64, which {profile.name} lacks",
            remedy="cast its inputs to float32 in the model",
        )
    b.note(f"is computed in float32, because {profile.name} does not compute in float64")
    return _computed_in(b, node, DType.FLOAT32)


def _data_positions(node: Node) -> list[int]:
    """Those of the inputs that share the dtype of the op's data."""
    schema, dtype = canonical_schema(node.op), data_dtype(node)
    variable = data_variable(schema)

    def shares(name: str, value: Value | None) -> bool:
        is_also_float = dtype.is_float and len(schema.allowed[name]) > 1
        return value is not None and value.dtype is dtype and (name == variable or is_also_float)

    return [i for i, x in enumerate(node.inputs) if shares(schema.input_type(i), x)]


def _is_exact_in(node: Node, dtype: DType, stand_in: DType) -> bool:
    if dtype.is_float or node.op == "Resize" or (node.op in _INTEGER_ONLY and stand_in.is_float):
        return dtype.is_float and stand_in.holds(dtype)
    if stand_in.is_integer and dtype.bits == stand_in.bits and node.op in _SIGN_BLIND:
        return True
    if not all(fits(node.inputs[index], stand_in) for index in _data_positions(node)):
        return False
    if node.op in _SELECTING or _result_fits(node, stand_in):
        return True
    return stand_in.holds(dtype) and stand_in is not DType.FLOAT32


def _result_fits(node: Node, stand_in: DType) -> bool:
    result = bounds(node.output)
    may_have_wrapped = result == whole_numbers(node.output.dtype)
    return result is not None and not may_have_wrapped and result.fit(stand_in)


def _may_overflow(node: Node, stand_in: DType) -> bool:
    only_shrinks = node.op in _SELECTING or node.op in ("Div", "ReduceMean")
    return stand_in.is_float and not only_shrinks and not _result_fits(node, stand_in)


def _may_round(node: Node) -> bool:
    """Whether a product of integers may be too large for float64 to hold exactly."""
    if node.op not in ("Gemm", "MatMul", "Mul"):
        return node.op == "Pow"
    shape = node.inputs[0].static_shape
    terms = 1 if node.op == "Mul" else max(shape, default=1) if shape else LARGEST_SIZE
    return terms * math.prod(magnitude(x) for x in node.inputs[:2]) > 2**53


def _product_in_halves(b: Builder, node: Node) -> list[Value] | None:
    """A wrapping 32-bit product, computed in float64 from the operands' 16-bit halves."""
    if node.op not in ("MatMul", "Mul"):
        return None
    dtype = node.output.dtype
    wide = [cast(b, x, DType.FLOAT64) for x in node.inputs]
    high = [b.Floor(b.Div(x, _HALF_WORD)) for x in wide]
    low = [b.Sub(x, b.Mul(top, _HALF_WORD)) for x, top in zip(wide, high, strict=True)]
    crossed = b.Add(b.apply(node.op, high[0], low[1]), b.apply(node.op, low[0], high[1]))
    total = b.Add(b.Mul(_wrapped(b, crossed, DType.INT16), _HALF_WORD), b.apply(node.op, *low))
    return [cast(b, _wrapped(b, total, dtype), dtype)]


def _computed_in(b: Builder, node: Node, stand_in: DType) -> list[Value]:
    positions = _data_positions(node)
    inputs = [cast(b, x, stand_in) if i in positions else x for i, x in enumerate(node.inputs)]
    attrs = dict(node.attrs)
    if node.op == "ConstantOfShape":
        attrs["value"] = Tensor.of(attrs["value"].load().astype(stand_in.numpy))
    elif "dtype" in attrs:
        attrs["dtype"] = stand_in
    outputs = b.emit(node.op, inputs, attrs, len(node.outputs))
    if node.output.dtype.is_integer and outputs[0].dtype.is_float and _may_overflow(node, stand_in):
        outputs[0] = _wrapped(b, outputs[0], node.output.dtype)
    dtype = node.output.dtype
    is_extreme = node.op in ("ReduceMax", "ReduceMin") and dtype.is_integer
    if is_extreme and may_be_empty(inputs[0]) and stand_in.holds(dtype):
        # The extreme of nothing is the limit of the dtype, and not of its stand-in.
        outputs[0] = b.Clip(outputs[0], dtype.lowest, dtype.highest)
    return [cast(b, new, old.dtype) for new, old in zip(outputs, node.outputs, strict=True)]


def _wrapped(b: Builder, x: Value, dtype: DType) -> Value:
    """Floats, brought into the range of an integer dtype as its own arithmetic would."""
    span = 2.0**dtype.bits
    return b.Sub(x, b.Mul(b.Floor(b.Div(b.Sub(x, dtype.lowest), span)), span))


@lowering("Cast")
def cast_past_a_narrow_integer(b: Builder, x: Value, *, to: DType) -> Value | None:
    """Where the target lacks the dtype in between, wrap into its range by arithmetic."""
    if not (x.producer and x.op == "Cast" and x.dtype.is_integer and x.dtype.bits <= 16):
        return None
    wide = cast(b, x.producer.inputs[0], DType.INT32)
    if not fits(wide, x.dtype):
        low = x.dtype.lowest
        wide = b.Mod(b.Sub(wide, low) if low else wide, 2**x.dtype.bits)
        wide = b.Add(wide, low) if low else wide
    return cast(b, wide, to)


@LOWERINGS.on("Cast")
def cast_uint8_through_float32(b: Builder, node: Node) -> Value | None:
    x, to = node.inputs[0], node.output.dtype
    if DType.UINT8 not in (x.dtype, to) or {x.dtype, to} & {DType.FLOAT32, DType.STRING}:
        return None
    if to is DType.UINT8 and b.graph.sink not in node.output.users:
        return None  # The Casts that read it are lowered past it.
    if x.dtype.is_float:
        x = b.Floor(x)  # Rounding to float32 could reach the next whole number.
    elif not fits(x, DType.UINT8):
        x = b.Mod(cast(b, x, DType.INT32), 256)  # An integer wraps, and a float does not.
    return cast(b, cast(b, x, DType.FLOAT32), to)
