"""dot_general and convolution."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from string import ascii_letters
from typing import Any

from tfconv.handlers.common.complex_algebra import bilinear
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.registry import complex_handler, handler
from tfconv.handlers.stablehlo.operands import arranged, transposed
from tfconv.handlers.stablehlo.slicing import padded
from tfconv.handlers.stablehlo.windows import Axis, window_axes
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.contraction import Term, contract
from tfconv.ir.idioms import cast, flip, full, rank_of, reshape, shape_of, sizes_of, vector


@handler("stablehlo.dot_general")
def dot_general(b: Builder, x: Value, y: Value, *, node: Node) -> Value:
    return dot(b, x, y, node.attrs, node.output.dtype)


@complex_handler("stablehlo.dot_general")
def dot_general_complex(b: Builder, x: Complex, y: Complex, *, node: Node) -> Complex:
    return bilinear(b, partial(dot, b, numbers=node.attrs, dtype=x.real.dtype), x, y)


def dot(b: Builder, x: Value, y: Value, numbers: dict[str, Any], dtype: DType) -> Value:
    """The result has the batch axes, then the other axes of `x`, then those of `y`."""
    left = list(ascii_letters[: rank_of(x)])
    right = list(ascii_letters[rank_of(x) : rank_of(x) + rank_of(y)])
    for kind in ("batching", "contracting"):
        pairs = numbers[f"lhs_{kind}_dimensions"], numbers[f"rhs_{kind}_dimensions"]
        for i, j in zip(*pairs, strict=True):
            right[j] = left[i]
            b.shapes.equate(b.graph, shape_of(x)[i], shape_of(y)[j])
    result = [left[axis] for axis in numbers["lhs_batching_dimensions"]]
    result += [label for label in left + right if (label in left) != (label in right)]
    wide = _product_dtype(x, y, dtype)
    terms = [Term(cast(b, x, wide), "".join(left)), Term(cast(b, y, wide), "".join(right))]
    # JAX orders the operands to suit the result, and often transposes that. Order them as MatMul
    # likes: a weight on the right, and on the left one that is contracted along its last axis.
    terms.sort(key=lambda term: (term.value.is_constant, term.labels[-1:] in result))
    order = [label for label in terms[0].labels if label in result and label in terms[1].labels]
    order += [label for term in terms for label in term.labels if label in set(result) - set(order)]
    product = contract(b, terms, "".join(order), b.ReduceSum)
    return cast(b, arranged(b, product, order, result), dtype)


def _product_dtype(x: Value, y: Value, result: DType) -> DType:
    if result is DType.BOOL:
        return DType.FLOAT32
    floats = [dtype for dtype in (result, x.dtype, y.dtype) if dtype.is_float]
    return max(floats, key=lambda dtype: dtype.bits, default=result)


@handler("stablehlo.convolution", "stablehlo.dynamic_conv")
def convolution(
    b: Builder, x: Value, w: Value, padding: Value | None = None, *, node: Node
) -> Value:
    return convolve(
        b, x, w, node.attrs | ({"padding": padding} if padding else {}), node.output.dtype
    )


def convolve(b: Builder, x: Value, w: Value, attrs: dict[str, Any], dtype: DType) -> Value:
    """`attrs` are those of convolution. Its lists and its padding may also be values."""

    def order(prefix: str, first: str, second: str) -> list[int]:
        leading = [attrs[f"{prefix}_{name}_dimension"] for name in (first, second)]
        return [*leading, *attrs[f"{prefix}_spatial_dimensions"]]

    wide = _product_dtype(x, w, dtype)
    x = transposed(b, cast(b, x, wide), order("input", "batch", "feature"))
    w = transposed(b, cast(b, w, wide), order("kernel", "output_feature", "input_feature"))
    w = flip(b, w, *(2 + i for i, is_on in enumerate(attrs.get("window_reversal") or ()) if is_on))
    steps = [attrs.get(name) or () for name in ("window_strides", "lhs_dilation", "rhs_dilation")]
    axes = window_axes(b, [sizes_of(b, w)[2:], *steps], attrs.get("padding") or ())
    groups = attrs["feature_group_count"]
    if (batch_groups := attrs.get("batch_group_count", 1)) > 1:
        batch, features, *pixels = sizes_of(b, x)
        x = reshape(b, x, batch_groups, batch := b.Div(batch, batch_groups), features, *pixels)
        x = b.Transpose(x, perm=[1, 0, *range(2, rank_of(x))])
        x, groups = reshape(b, x, batch, b.Mul(features, batch_groups), *pixels), batch_groups
    if axes:
        y = _transposed(b, x, w, axes, groups) or _plain(b, x, w, axes, groups)
    else:
        y = b.Squeeze(b.Conv(b.Unsqueeze(x, [2]), b.Unsqueeze(w, [2]), group=groups), [2])
    return cast(b, arranged(b, y, order("output", "batch", "feature"), range(rank_of(y))), dtype)


def _plain(b: Builder, x: Value, w: Value, axes: list[Axis], groups: int) -> Value:
    lows, highs = [axis.low for axis in axes], [axis.high for axis in axes]
    pads = [amount.scalar for amount in lows + highs]
    gaps = [b.Sub(axis.base_dilation, 1) for axis in axes]
    if any(gap.scalar != 0 for gap in gaps) or any(pad is None or pad < 0 for pad in pads):
        x = padded(b, x, b.const(0, x.dtype), [0, 0, *lows], [0, 0, *highs], [0, 0, *gaps])
        pads = [0] * len(pads)
    counts = []
    for i, (axis, size) in enumerate(zip(axes, sizes_of(b, x)[2:], strict=True)):
        reach = b.Add(b.Mul(b.Sub(axis.size, 1), axis.dilation), 1)
        spare = b.Sub(b.Add(size, pads[i] + pads[len(axes) + i]), reach)
        counts.append(b.Div(b.Max(b.Add(spare, axis.stride), 0), axis.stride))
    if any(count.scalar == 0 for count in counts):  # Runtimes reject a kernel that does not fit.
        return full(b, vector(b, sizes_of(b, x)[0], sizes_of(b, w)[0], *counts), 0, x.dtype)
    strides, dilations = ([axis[field].scalar for axis in axes] for field in (1, 3))
    return b.Conv(
        x,
        w,
        group=groups,
        kernel_shape=w.static_shape and w.static_shape[2:],
        strides=_unless_all(1, strides),
        dilations=_unless_all(1, dilations),
        pads=_unless_all(0, pads),
    )


def _transposed(b: Builder, x: Value, w: Value, axes: list[Axis], groups: int) -> Value | None:
    """A convolution of a dilated input as a ConvTranspose, which skips the zeros."""
    if all(axis.base_dilation.scalar == 1 for axis in axes) or w.static_shape is None:
        return None
    if any(None in axis.numbers or axis.stride.scalar != 1 for axis in axes):
        return None
    reaches = [(axis.size.scalar - 1) * axis.dilation.scalar for axis in axes]
    starts = [reach - axis.low.scalar for reach, axis in zip(reaches, axes, strict=True)]
    ends = [reach - axis.high.scalar for reach, axis in zip(reaches, axes, strict=True)]
    strides = [axis.base_dilation.scalar for axis in axes]
    is_cut = any(axis.low.scalar < 0 or axis.high.scalar < 0 for axis in axes)
    if is_cut or min(starts) < 0 or any(-e >= n for e, n in zip(ends, strides, strict=True)):
        return None
    for size, stride, reach, start, end in zip(shape_of(x)[2:], strides, reaches, starts, ends):  # noqa: B905
        if isinstance(size, int) and (size - 1) * stride + reach < start + end:
            return None
    outputs, inputs, *kernel = w.static_shape
    w = reshape(b, flip(b, w, *range(2, rank_of(w))), groups, outputs // groups, inputs, kernel)
    w = b.Transpose(w, perm=[0, 2, 1, *range(3, rank_of(w))])
    return b.ConvTranspose(
        x,
        reshape(b, w, groups * inputs, outputs // groups, kernel),
        group=groups,
        kernel_shape=kernel,
        strides=strides,
        dilations=_unless_all(1, [axis.dilation.scalar for axis in axes]),
        pads=_unless_all(0, starts + [max(end, 0) for end in ends]),
        output_padding=_unless_all(0, [max(-end, 0) for end in ends]),
    )


def _unless_all(default: int, numbers: Sequence[int]) -> Sequence[int] | None:
    return None if set(numbers) == {default} else numbers
