"""Steer round the kernels of onnxruntime that run, and give a wrong answer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tfconv.ir import Builder, Context, DType, Node, Value
from tfconv.ir.graph import discard_unused
from tfconv.ir.idioms import cast, rank_of, reshape, slice_axis, zeros
from tfconv.ir.inference.rules import constant_ints
from tfconv.ir.rewrite import substitute
from tfconv.legalizer.registry import WORKAROUNDS, workaround
from tfconv.target import profile_of
from tfconv.target.bounds import fits, magnitude, may_be_nan

_WORD = 2**32
_LAYERS = ("AveragePool", "Conv", "ConvTranspose", "Gemm", "MatMul", "QLinearConv", "Shape")
_CHANNELS_FIRST = ([0, 3, 1, 2], [2, 0, 1])
_FARTHEST_SEARCH = 64


def apply_workarounds(nodes: Sequence[Node], context: Context) -> bool:
    """True if anything changed."""
    changed = False
    for node in nodes:
        for rule in WORKAROUNDS.by_op.get(node.op, ()) if node.is_live else ():
            b = Builder(context, node.graph, node.origin)
            node.is_live = False  # So that the builder makes the op anew, if asked for it.
            result = rule(b, node)
            node.is_live = True
            if isinstance(result, Value):
                substitute(node, [result])
                changed = True
            discard_unused(reversed(b.made))
    return changed


@workaround("Clip")
def clip_keeps_infinities(b: Builder, x: Value, low: Any = None, high: Any = None) -> Value | None:
    """An absent bound is taken to be the largest finite number."""
    if not x.dtype.is_float or (low and high):
        return None
    return b.Clip(x, low or -math.inf, high or math.inf)


@WORKAROUNDS.on("Resize")
def resize_keeps_its_axes(b: Builder, node: Node) -> Value | None:
    """onnxruntime moves Transposes through it, even to axes that it cannot interpolate along."""
    x, *rest = node.inputs
    if node.attrs.get("mode", "nearest") == "nearest" or not _follows_an_odd_transpose(x):
        return None
    return b.Resize(_shielded(b, x), *rest, **node.attrs)


@workaround("MatMul")
def half_product_apart_from_its_transpose(b: Builder, x: Value, y: Value) -> Value | None:
    """onnxruntime fuses a Transpose of the batch into it, and crashes on float16 weights."""

    def moves_the_batch(value: Value) -> bool:
        perm = value.producer.attrs["perm"] if value.producer and value.op == "Transpose" else []
        return len(perm) > 2 and perm[0] == 1

    if x.dtype is not DType.FLOAT16 or not (x.is_constant or y.is_constant):
        return None
    if moves_the_batch(x):
        return b.MatMul(_shielded(b, x), y)
    return b.MatMul(x, _shielded(b, y)) if moves_the_batch(y) else None


@WORKAROUNDS.on("Tanh")
def scalar_gelu_stays_apart(b: Builder, node: Node) -> Value | None:
    """onnxruntime fuses a Gelu's formula into a kernel that takes no scalar."""
    (x,) = node.inputs
    if x.rank != 0 or x.op != "Mul" or all(user.op != "Add" for user in node.output.users):
        return None
    return b.Squeeze(b.Tanh(b.Unsqueeze(x, [0])), [0])


def _shielded(b: Builder, x: Value) -> Value:
    """`x`, behind a Flatten, past which onnxruntime's optimizer does not look."""
    return reshape(b, b.Flatten(x, axis=rank_of(x) - 1), b.Shape(x))


def _follows_an_odd_transpose(x: Value) -> bool:
    """Whether, since the last layer, Transposes do more than bring the channels to the front."""
    reached = [(x.producer, False)]
    for count, (node, is_transposed) in enumerate(reached):
        if node is None or node.op in _LAYERS or count > _FARTHEST_SEARCH:
            continue
        if node.op == "Transpose" and (is_transposed or node.attrs["perm"] not in _CHANNELS_FIRST):
            return True
        is_transposed |= node.op == "Transpose"
        reached += [(value.producer, is_transposed) for value in node.inputs if value]
    return False


@workaround("Clip")
def integer_clip_after_relu(
    b: Builder, x: Value, low: Any = None, high: Any = None
) -> Value | None:
    """onnxruntime tries to fuse the two, and fails to load the model."""
    if x.dtype.is_float or x.producer is None or x.op != "Relu":
        return None
    return b.Clip(x.producer.inputs[0], b.Max(low, 0) if low else 0, high)


@WORKAROUNDS.on("ReduceMax", "ReduceMin")
def extreme_keeps_nan(b: Builder, node: Node) -> Value | None:
    is_float = node.output.dtype.is_float
    return exact_extreme(b, node.op, *node.inputs, **node.attrs) if is_float else None


def exact_extreme(b: Builder, op: str, x: Value, axes: Any = None, **attrs: Any) -> Value:
    """ReduceMax or ReduceMin, whose kernels skip a NaN. The L1 norm bounds both, and keeps it."""
    extreme = b.apply(op, x, axes, **attrs)
    if not may_be_nan(x):
        return extreme
    norm = b.ReduceL1(x, axes, **attrs)
    return b.Min(extreme, norm) if op == "ReduceMax" else b.Max(extreme, b.Neg(norm))


@workaround("ReduceSum")
def sum_of_integers(b: Builder, x: Value, axes: Value | None = None, **attrs: Any) -> Value | None:
    return exact_sum(b, x, axes, **attrs) if x.dtype.is_integer else None


def exact_sum(b: Builder, x: Value, axes: Any = None, **attrs: Any) -> Value:
    """ReduceSum, whose kernel adds integers up in float64 and saturates where they should wrap."""
    count = math.prod(x.static_shape) if x.static_shape is not None else 2**31 - 1
    if not x.dtype.is_integer or magnitude(x) * count <= min(x.dtype.highest, 2**53):
        return b.ReduceSum(x, axes, **attrs)
    wide = cast(b, x, DType.INT64)
    if magnitude(x) <= _WORD or not b.target.has("Div", DType.INT64) or _narrows_int64(b):
        return cast(b, b.ReduceSum(wide, axes, **attrs), x.dtype)
    high = b.Div(wide, _WORD)
    sums = [b.ReduceSum(half, axes, **attrs) for half in (high, b.Sub(wide, b.Mul(high, _WORD)))]
    return cast(b, b.Add(b.Mul(sums[0], _WORD), sums[1]), x.dtype)


def _narrows_int64(b: Builder) -> bool:
    return DType.INT64 in profile_of(b).narrows


@workaround("ReduceProd")
def product_of_integers(
    b: Builder, x: Value, axes: Value | None = None, *, keepdims: int = 1, **_: Any
) -> Value | None:
    """The kernel multiplies in float64, and saturates. That is harmless for a shape."""
    if not x.dtype.is_integer or x.elements is not None or magnitude(x) <= 1:
        return None
    along = constant_ints(axes) if axes else list(range(x.rank or 0))
    sizes: list[Any] = [x.shape[axis] for axis in along] if x.shape and along else [None]
    if not along or not all(isinstance(size, int) and size for size in sizes):
        if not _is_a_shape(x):
            b.note("gives a product that saturates on overflow, and is exact up to 2**53")
        return None
    for axis, size in zip(along, sizes, strict=True):
        x = _multiplied_in_pairs(b, x, axis, size)
    return x if keepdims else b.Squeeze(x, along)


def _is_a_shape(x: Value) -> bool:
    return x.rank == 1 and fits(x, DType.UINT32) and fits(x, DType.INT32)


def _multiplied_in_pairs(b: Builder, x: Value, axis: int, size: int) -> Value:
    while size > 1:
        half = size // 2
        pairs = b.Mul(slice_axis(b, x, axis, 0, half), slice_axis(b, x, axis, half, 2 * half))
        x = b.Concat(pairs, slice_axis(b, x, axis, 2 * half), axis=axis) if size % 2 else pairs
        size -= half
    return x


@WORKAROUNDS.on("Conv", "Gemm", "MatMul")
def unsigned_weights(b: Builder, node: Node) -> Value | None:
    """On x86 without VNNI, the fused kernel for int8 weights adds pairs of products in 16 bits.

    That saturates. The kernel for uint8 weights does not, and nor does the depthwise one.
    """
    x, weights, *bias = node.inputs
    if x.op != "DequantizeLinear" or weights.op != "DequantizeLinear" or _is_depthwise(node):
        return None
    levels, scale, *zero = weights.producer.inputs
    # onnxruntime makes a pair of ops unsigned by itself.
    if levels.dtype is not DType.INT8 or levels.op == "QuantizeLinear" or _takes_signed_weights(b):
        return None

    def raised(signed: Value) -> Value:
        return cast(b, b.Add(cast(b, signed, DType.INT32), 128), DType.UINT8)

    centre = raised(zero[0] if zero else zeros(b, b.Shape(scale), DType.INT8))
    weights = b.DequantizeLinear(raised(levels), scale, centre, **weights.producer.attrs)
    return b.apply(node.op, x, weights, *bias, **node.attrs)


def _is_depthwise(node: Node) -> bool:
    groups, shape = node.attrs.get("group", 1), node.inputs[1].shape
    return groups > 1 and shape is not None and shape[:2] == (groups, 1)


def _takes_signed_weights(b: Builder) -> bool:
    return profile_of(b).int8_weights or not b.target.has("DequantizeLinear", DType.UINT8)


@workaround("DequantizeLinear")
def centred_quantization(
    b: Builder, x: Value, scale: Value, zero: Value | None = None, **attrs: Any
) -> Value | None:
    """For a target that lacks uint8 here: the same numbers in int8, with a zero point of 0.

    No kernel is at fault, but this must see the pair of ops before either is lowered.
    """
    if zero is None or zero.array is None or not zero.array.any() or x.dtype.bits != 8:
        return None
    if b.target.has("DequantizeLinear", DType.UINT8) or zero.array.size > 1:
        return None
    centre = b.const(zero.array * 0, DType.INT8)
    if x.is_constant:
        shifted = b.Sub(cast(b, x, DType.INT32), cast(b, zero, DType.INT32))
        if fits(shifted, DType.INT8):
            return b.DequantizeLinear(cast(b, shifted, DType.INT8), scale, centre, **attrs)
    source = x.producer if x.op == "QuantizeLinear" else None
    if source and source.inputs[2:] == [zero] and zero.scalar == 128:
        levels = b.QuantizeLinear(*source.inputs[:2], centre, **source.attrs)
        return b.DequantizeLinear(levels, scale, centre, **attrs)
    return None
