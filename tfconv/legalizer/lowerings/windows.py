"""Convolution and pooling: with one more spatial axis, with explicit padding, or tap by tap."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import (
    END,
    along,
    dim,
    flip,
    full,
    pad_axis,
    rank_of,
    reshape,
    sizes_of,
    static_dim,
    vector,
)
from tfconv.legalizer.registry import LOWERINGS, lowering

_MOST_TAPS = 343


class _Window(NamedTuple):
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    pads: list[Any]
    """Before each axis, then after each. A number, or a scalar tensor."""

    @property
    def extents(self) -> list[int]:
        return [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilations, strict=True)]


def _window(b: Builder, x: Value, kernel: list[int], attrs: dict[str, Any]) -> _Window:
    ones = [1] * len(kernel)
    pads = attrs.get("pads", [0] * 2 * len(kernel))
    window = _Window(kernel, attrs.get("strides", ones), attrs.get("dilations", ones), list(pads))
    automatic = attrs.get("auto_pad", "NOTSET")
    for axis, (extent, stride) in enumerate(zip(window.extents, window.strides, strict=True)):
        size, after = dim(b, x, axis + 2), axis + len(kernel)
        if automatic.startswith("SAME"):
            last_start = b.Mul(b.Div(b.Sub(size, 1), stride), stride)
            total = b.Max(b.Sub(b.Add(last_start, extent), size), 0)
            small = b.Div(total, 2)
            halves = small, b.Sub(total, small)
            window.pads[axis], window.pads[after] = halves[:: 1 if "UPPER" in automatic else -1]
        elif attrs.get("ceil_mode"):
            room = b.Add(size, pads[axis] + pads[after] - extent)
            last_start = b.Mul(b.Div(b.Add(room, stride - 1), stride), stride)
            # No window starts in the padding at the end.
            latest = b.Mul(b.Div(b.Add(size, pads[axis] - 1), stride), stride)
            end = b.Add(b.Min(last_start, latest), extent - pads[axis])
            window.pads[after] = b.Max(b.Sub(end, size), 0)
    return window


def _padded(b: Builder, x: Value, window: _Window, fill: Any = None) -> Value:
    count = len(window.kernel)
    return b.Pad(x, vector(b, 0, 0, *window.pads[:count], 0, 0, *window.pads[count:]), fill)


def _taps(b: Builder, padded: Value, window: _Window) -> Iterator[tuple[tuple[int, ...], Value]]:
    """For each place in the kernel, what lies under it at every position of the window."""
    axes = list(range(2, len(window.kernel) + 2))
    for place in product(*map(range, window.kernel)):
        starts = [n * gap for n, gap in zip(place, window.dilations, strict=True)]
        ends = [n + 1 - extent or END for n, extent in zip(starts, window.extents, strict=True)]
        yield place, b.Slice(padded, starts, ends, axes, window.strides)


def _kernel_of(weights: Value) -> list[int]:
    return [static_dim(weights, axis, "the kernel's size") for axis in range(2, rank_of(weights))]


@LOWERINGS.on("AveragePool", "Conv", "ConvTranspose", "MaxPool")
def with_a_second_spatial_axis(b: Builder, node: Node) -> Value | None:
    x, *rest = node.inputs
    if x.rank != 3 or len(node.outputs) > 1 or not b.target.has(node.op, x.dtype):
        return None
    attrs = dict(node.attrs)
    for name in attrs.keys() & {"dilations", "kernel_shape", "output_shape", "strides"}:
        attrs[name] = [*attrs[name], 1]
    if "pads" in attrs:
        attrs["pads"] = [attrs["pads"][0], 0, attrs["pads"][1], 0]
    if "output_padding" in attrs:
        attrs["output_padding"] = [*attrs["output_padding"], 0]
    inputs = [b.Unsqueeze(z, [3]) for z in (x, *rest[:1])] + rest[1:]
    return b.Squeeze(b.apply(node.op, *inputs, **attrs), [3])


@LOWERINGS.on("Conv", "ConvTranspose")
def bias_added_afterwards(b: Builder, node: Node) -> Value | None:
    x, weights, *bias = node.inputs
    if not bias or bias[0].is_constant or not b.target.has(node.op, x.dtype):
        return None
    return b.Add(b.apply(node.op, x, weights, **node.attrs), along(b, bias[0], 1, rank_of(x)))


@lowering("Conv")
def padded_first(b: Builder, x: Value, weights: Value, *bias: Value, **attrs: Any) -> Value | None:
    if not attrs.get("auto_pad", "").startswith("SAME") or not b.target.has("Conv", x.dtype):
        return None
    padded = _padded(b, x, _window(b, x, _kernel_of(weights), attrs))
    return b.Conv(padded, weights, *bias, **attrs | {"auto_pad": None})


@lowering("Conv")
def conv_tap_by_tap(
    b: Builder, x: Value, weights: Value, bias: Any = None, *, group: int = 1, **attrs: Any
) -> Value | None:
    window = _window(b, x, _kernel_of(weights), attrs)
    if math.prod(window.kernel) > _MOST_TAPS:
        return None
    filters, depth = sizes_of(b, weights)[:2]
    terms = []
    for place, tap in _taps(b, _padded(b, x, window), window):
        matrix = reduce(lambda w, n: b.Gather(w, n, axis=2), place, weights)
        batch, _, *space = sizes_of(b, tap)
        columns = reshape(b, tap, batch, group, depth, reduce(b.Mul, space))
        terms.append(b.MatMul(reshape(b, matrix, group, b.Div(filters, group), depth), columns))
    y = reshape(b, reduce(b.Add, terms), batch, filters, *space)
    return b.Add(y, along(b, bias, 1, rank_of(y))) if bias else y


@lowering("ConvTranspose")
def conv_of_a_spread_input(
    b: Builder, x: Value, weights: Value, *bias: Value, group: int = 1, **attrs: Any
) -> Value | None:
    if "output_shape" in attrs or attrs.get("auto_pad", "").startswith("SAME"):
        return None
    window = _window(b, x, _kernel_of(weights), attrs)
    count = len(window.kernel)
    extra = attrs.get("output_padding", [0] * count)
    for number, (stride, extent) in enumerate(zip(window.strides, window.extents, strict=True)):
        axis, shape = number + 2, sizes_of(b, x)
        x = pad_axis(b, b.Unsqueeze(x, [axis + 1]), axis + 1, 0, stride - 1)
        x = reshape(b, x, *shape[:axis], b.Mul(shape[axis], stride), *shape[axis + 1 :])
        after = extent - stride - window.pads[number + count] + extra[number]
        x = pad_axis(b, x, axis, extent - 1 - window.pads[number], after)
    channels, filters, *kernel = sizes_of(b, weights)
    grouped = reshape(b, weights, group, b.Div(channels, group), filters, *kernel)
    swapped = b.Transpose(grouped, perm=[0, 2, 1, *range(3, count + 3)])
    weights = reshape(b, swapped, b.Mul(filters, group), b.Div(channels, group), *kernel)
    weights = flip(b, weights, *range(2, count + 2))
    return b.Conv(x, weights, *bias, dilations=window.dilations, group=group)


@lowering("MaxPool")
def max_tap_by_tap(b: Builder, x: Value, *, kernel_shape: list[int], **attrs: Any) -> Value | None:
    if math.prod(kernel_shape) > _MOST_TAPS:
        return None
    window = _window(b, x, kernel_shape, attrs)
    padded = _padded(b, x, window, -math.inf if x.dtype.is_float else x.dtype.lowest)
    return reduce(b.Max, (tap for _, tap in _taps(b, padded, window)))


@lowering("AveragePool")
def padding_that_counts(b: Builder, x: Value, **attrs: Any) -> Value | None:
    if not attrs.pop("count_include_pad", 0):
        return None
    window = _window(b, x, attrs["kernel_shape"], attrs | {"ceil_mode": 0})
    return b.AveragePool(_padded(b, x, window), **attrs | {"pads": None, "auto_pad": None})


@lowering("AveragePool")
def mean_tap_by_tap(b: Builder, x: Value, *, kernel_shape: list[int], **attrs: Any) -> Value | None:
    if math.prod(kernel_shape) > _MOST_TAPS or attrs.get("count_include_pad"):
        return None
    window = _window(b, x, kernel_shape, attrs)

    def total(z: Value) -> Value:
        return reduce(b.Add, (tap for _, tap in _taps(b, _padded(b, z, window), window)))

    return b.Div(total(x), total(full(b, vector(b, 1, 1, *sizes_of(b, x)[2:]), 1, x.dtype)))
