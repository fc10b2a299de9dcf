"""Logic, and the bits of numbers. JAX's random numbers are made of these."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tfconv.handlers.elementwise import bits
from tfconv.handlers.elementwise.bitcast import BITCASTS, bitcast
from tfconv.handlers.registry import handler
from tfconv.handlers.stablehlo.elementwise import elementwise, onnx_op
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast


def _shift_right(b: Builder, x: Value, places: Value, *, read_as: str) -> Value:
    """The op, and not the operand's type, says whether the sign is extended."""
    dtype = DType[f"{read_as}{x.dtype.bits}"]
    shifted = bits.right_shift(b, cast(b, x, dtype), cast(b, places, dtype), xla_compiled=True)
    return cast(b, shifted, x.dtype)


def _population_count(b: Builder, x: Value) -> Value:
    return cast(b, bits.population_count(b, x), x.dtype)


def _leading_zeros(b: Builder, x: Value) -> Value:
    """Count the powers of two that exceed a number whose top bit is clear."""
    signed = cast(b, x, DType[f"INT{x.dtype.bits}"])
    powers = [2**place for place in range(x.dtype.bits - 1)]
    exceeds = cast(b, b.Less(b.Unsqueeze(signed, [-1]), powers), DType.FLOAT32)
    count = b.Add(b.ReduceSum(exceeds, [-1], keepdims=0), 1)
    return cast(b, b.Where(b.Less(signed, 0), 0, count), x.dtype)


elementwise("and", onnx_op("BitwiseAnd", on_bools="And"))
elementwise("or", onnx_op("BitwiseOr", on_bools="Or"))
elementwise("xor", onnx_op("BitwiseXor", on_bools="Xor"))
elementwise("not", onnx_op("BitwiseNot", on_bools="Not"))
elementwise("shift_left", partial(bits.left_shift, xla_compiled=True))
elementwise("shift_right_arithmetic", partial(_shift_right, read_as="INT"))
elementwise("shift_right_logical", partial(_shift_right, read_as="UINT"))
elementwise("popcnt", _population_count)
elementwise("count_leading_zeros", _leading_zeros)


@handler(
    "stablehlo.bitcast_convert",
    strategies=BITCASTS,
    limits="before opset 26, no float64 or bfloat16, and the run stops on a NaN",
)
def bitcast_convert(b: Builder, x: Value, *, node: Node, strategy: Callable[..., Value]) -> Value:
    return bitcast(b, x, type=node.output.dtype, strategy=strategy)
