"""Reductions over sliding windows: pooling, running totals, and any other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.accumulation import Reduction, accumulate
from tfconv.handlers.arrays.cumulative import scan_by_doubling
from tfconv.handlers.common.operands import Call
from tfconv.handlers.images.pooling import max_pool
from tfconv.handlers.registry import handler
from tfconv.handlers.stablehlo.bodies import Body, identity, with_initial
from tfconv.handlers.stablehlo.operands import arranged, expanded, is_whole, scalars, transposed
from tfconv.handlers.stablehlo.reductions import folded, reduce_with
from tfconv.handlers.stablehlo.slicing import padded
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import (
    Size,
    cast,
    dim,
    flatten,
    iota,
    product,
    reshape,
    sizes_of,
    slice_axis,
)
from tfconv.ir.ops.operands import known_size
from tfconv.ir.regions import Region
from tfconv.ir.shapes import may_be_nan


class Axis(NamedTuple):
    """How the window moves along one axis. Each field is an int64 scalar."""

    size: Value
    stride: Value
    base_dilation: Value
    dilation: Value
    low: Value
    high: Value

    @property
    def numbers(self) -> tuple[int | None, ...]:
        return tuple(field.scalar for field in self)

    @property
    def is_idle(self) -> bool:
        return self.numbers == (1, 1, 1, 1, 0, 0)


def window_axes(
    b: Builder,
    steps: Sequence[Value | Sequence[Size]],
    padding: Value | Sequence[Sequence[int]],
) -> list[Axis]:
    """`steps` has the sizes, the strides and the two dilations. Any but the first may be empty."""
    columns = [scalars(b, each) for each in steps]
    rank = len(columns[0])
    columns = [column or scalars(b, [1] * rank) for column in columns]
    flat = flatten(b, padding) if isinstance(padding, Value) else [n for p in padding for n in p]
    pads = scalars(b, flat) or scalars(b, [0] * 2 * rank)
    return [Axis(*fields) for fields in zip(*columns, pads[::2], pads[1::2], strict=True)]


@handler("stablehlo.reduce_window")
def reduce_window(
    b: Builder,
    xs: list[Value],
    initial: list[Value],
    *,
    window_dimensions: Sequence[int],
    window_strides: Sequence[int] = (),
    base_dilations: Sequence[int] = (),
    window_dilations: Sequence[int] = (),
    padding: Sequence[Sequence[int]] = (),
    follows_specification: bool = False,
    body: Region,
    call: Call,
) -> list[Value]:
    steps = window_dimensions, window_strides, base_dilations, window_dilations
    axes, combine = window_axes(b, steps, padding), Body(body, call)
    initial = [reshape(b, value, []) for value in initial]
    reduction = combine.reduction if follows_specification else None
    if reduction and initial[0].scalar != identity(b, reduction, initial[0].dtype).scalar:
        xs = [_padded(b, xs[0], initial[0], axes)]  # The specification pads with it.
        axes = window_axes(b, (window_dimensions, window_strides, (), window_dilations), ())
    return reduce_windows(b, combine, xs, initial, axes)


@handler("stablehlo.dynamic_reduce_window")
def dynamic_reduce_window(b: Builder, *operands: Value, body: Region, call: Call) -> list[Value]:
    count = len(body.graph.outputs)
    xs, initial, (*steps, padding) = operands[:count], operands[count:-5], operands[-5:]
    return reduce_windows(b, Body(body, call), xs, initial, window_axes(b, steps, padding))


def reduce_windows(
    b: Builder, body: Body, xs: Sequence[Value], initial: Sequence[Value], axes: list[Axis]
) -> list[Value]:
    """As in XLA, the padding takes no part, and the initial value counts once."""
    xs, initial, reduction = body.promoted(b, xs), body.promoted(b, initial), body.reduction
    if len(xs) == 1 and (y := _running(b, body, xs[0], initial[0], axes)):
        return [y]
    if reduction and (y := _pooled(b, reduction, xs[0], axes)):
        return [with_initial(b, reduction, y, initial[0])]
    fills = [identity(b, reduction, xs[0].dtype)] if reduction else initial
    patches = [_patches(b, x, fill, axes) for x, fill in zip(xs, fills, strict=True)]
    return reduce_with(b, body, [x for x, _ in patches], initial, patches[0][1])


def _running(b: Builder, body: Body, x: Value, initial: Value, axes: list[Axis]) -> Value | None:
    """The result, if each window reaches back to the start of one axis or on to its end."""
    moving = [position for position, axis in enumerate(axes) if not axis.is_idle]
    if len(moving) != 1 or x.dtype is DType.BOOL:
        return None
    axis, reduction = axes[along := moving[0]], body.reduction
    pads, reach = [known_size(axis.low), known_size(axis.high)], known_size(b.Sub(axis.size, 1))
    is_running = pads in ([reach, 0], [0, reach]) and is_whole(b, x, along, axis.size)
    if not is_running or axis.numbers[1:4] != (1, 1, 1):
        return None
    reverse = pads[0] == 0
    if reduction == "Add":
        return with_initial(b, reduction, b.CumSum(x, along, reverse=reverse), initial)
    start = identity(b, reduction, x.dtype) if reduction else initial
    if start.scalar is None:
        return None
    y = scan_by_doubling(
        b, lambda b, x, y: body(b, x, y)[0], start.scalar, x, b.const(along), False, reverse
    )
    return with_initial(b, reduction, y, initial) if reduction else y


def _pooled(b: Builder, reduction: Reduction, x: Value, axes: list[Axis]) -> Value | None:
    """The reduction as a MaxPool or an AveragePool. None if neither can express it."""
    spatial = [position for position, axis in enumerate(axes) if not axis.is_idle]
    numbers = [axes[position].numbers for position in spatial]
    is_plain = all(None not in each[:2] and each[2:4] == (1, 1) for each in numbers)
    if not (is_plain and x.dtype.is_float and reduction != "Mul" and 0 < len(spatial) <= 3):
        return None
    kernel = [axes[position].size.scalar for position in spatial]
    strides = [axes[position].stride.scalar for position in spatial]
    lows, highs = ([axes[position][field].scalar for position in spatial] for field in (4, 5))
    for position, size in zip(spatial, kernel, strict=True):
        length = b.Add(dim(b, x, position), b.Add(axes[position].low, axes[position].high))
        if length.is_constant and length.scalar < size:  # No window fits.
            return None
    if not all(p is not None and 0 <= p < n for p, n in zip(lows + highs, kernel * 2, strict=True)):
        x = _padded(b, x, identity(b, reduction, x.dtype), axes)
        lows = highs = [0] * len(spatial)
    others = [position for position in range(len(axes)) if position not in spatial]
    order = [*others[:-1], *spatial, *others[-1:]]
    sizes = sizes_of(b, x := transposed(b, x, order))
    batch, channels = sizes[: max(len(others) - 1, 0)], sizes[-1:] if others else []
    pixels = sizes[len(batch) : len(batch) + len(spatial)]
    y = reshape(b, x, product(b, batch), *pixels, product(b, channels))
    if reduction == "Add":
        y = _averages(b, y, kernel, strides, lows + highs)
    else:
        pairs = [n for pair in zip(lows, highs, strict=True) for n in pair]
        y = _maxima(b, b.Neg(y) if reduction == "Min" else y, kernel, strides, pairs)
        y = b.Neg(y) if reduction == "Min" else y
    y = reshape(b, y, *batch, *sizes_of(b, y)[1:-1], *channels)
    y = arranged(b, y, order, range(len(axes)))
    return b.Mul(y, math.prod(kernel)) if reduction == "Add" else y


def _maxima(b: Builder, x: Value, kernel: list[int], strides: list[int], pads: list[int]) -> Value:
    """MaxPool may pass over a NaN. An average keeps it, and makes none of what is not negative."""
    y = max_pool(
        b,
        x,
        ksize=[1, *kernel, 1],
        strides=[1, *strides, 1],
        padding="EXPLICIT",
        explicit_paddings=[0, 0, *pads, 0, 0],
        xla_compiled=True,
    )
    if not may_be_nan(x):
        return y
    positive = b.Relu(cast(b, x, DType.FLOAT32) if x.dtype is DType.FLOAT64 else x)
    zero_or_nan = b.Relu(b.Neg(_averages(b, positive, kernel, strides, pads[::2] + pads[1::2])))
    return b.Sub(y, cast(b, zero_or_nan, y.dtype))


def _averages(
    b: Builder, x: Value, kernel: list[int], strides: list[int], pads: list[int]
) -> Value:
    """Of a channels-last `x`, in which the padding counts."""
    y = b.Transpose(x, perm=[0, len(kernel) + 1, *range(1, len(kernel) + 1)])
    padding = {"pads": pads, "count_include_pad": 1} if any(pads) else {}
    y = b.AveragePool(y, kernel_shape=kernel, strides=strides, **padding)
    return b.Transpose(y, perm=[0, *range(2, len(kernel) + 2), 1])


def _padded(b: Builder, x: Value, fill: Value, axes: list[Axis]) -> Value:
    gaps = [b.Sub(axis.base_dilation, 1) for axis in axes]
    return padded(b, x, fill, [axis.low for axis in axes], [axis.high for axis in axes], gaps)


def _patches(b: Builder, x: Value, fill: Value, axes: list[Axis]) -> tuple[Value, list[int]]:
    """`x` with a window's elements on a new axis after each that it moves along, and those axes."""
    x = _padded(b, x, fill, axes)
    added: list[int] = []
    for position, axis in enumerate(axes):
        if axis.numbers[:2] == (1, 1):
            continue
        at = position + len(added)
        reach = b.Add(b.Mul(b.Sub(axis.size, 1), axis.dilation), 1)
        count = b.Div(b.Max(b.Add(b.Sub(dim(b, x, at), reach), axis.stride), 0), axis.stride)
        starts = b.Unsqueeze(b.Mul(iota(b, count), axis.stride), [1])
        x = b.Gather(x, b.Add(starts, b.Mul(iota(b, axis.size), axis.dilation)), axis=at)
        added.append(at + 1)
    return x, added


@handler("stablehlo.select_and_scatter", limits="a sum, product, maximum or minimum of the sources")
def select_and_scatter(
    b: Builder,
    x: Value,
    source: Value,
    initial: Value,
    *,
    window_dimensions: Sequence[int],
    window_strides: Sequence[int] = (),
    padding: Sequence[Sequence[int]] = (),
    select: Region,
    body: Region,
    call: Call,
) -> Value:
    axes = window_axes(b, (window_dimensions, window_strides, (), ()), padding)
    return scatter_to_selected(b, Body(select, call), Body(body, call), x, source, initial, axes)


def scatter_to_selected(
    b: Builder, select: Body, body: Body, x: Value, source: Value, initial: Value, axes: list[Axis]
) -> Value:
    """The gradient of pooling. The padding has the position -1, and is never selected."""
    if not (reduction := body.reduction):
        raise Unsupported("combines its sources with a function of its own")
    count, nowhere = product(b, sizes_of(b, x)), b.const(-1, DType.INT64)
    values, within = _patches(b, x, initial, axes)
    positions, _ = _patches(b, reshape(b, iota(b, count), b.Shape(x)), nowhere, axes)

    def choose(b: Builder, best: Value, at: Value, value: Value, position: Value) -> list[Value]:
        (is_better,) = select(b, best, value)
        stays = b.Or(b.Less(position, 0), b.And(b.Greater(at, -1), is_better))
        return [b.Where(stays, best, value), b.Where(stays, at, position)]

    _, chosen = folded(b, choose, [values, positions], [initial, nowhere], within)
    rows = flatten(b, b.Where(b.Less(chosen, 0), count, chosen))
    base = expanded(b, initial, [b.Add(count, 1)])
    totals = accumulate(b, reduction, base, rows, flatten(b, source))
    return reshape(b, slice_axis(b, totals, 0, 0, count), b.Shape(x))
