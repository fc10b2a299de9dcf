"""Slices, updates of slices, and padding."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.handlers.registry import handler
from tfconv.handlers.stablehlo.operands import clamped_start, is_whole, scalars
from tfconv.ir import Builder, Value, dims
from tfconv.ir.idioms import (
    Size,
    along,
    dim,
    int64,
    iota,
    pad_axis,
    rank_of,
    reshape,
    sizes_of,
    slice_axis,
    vector,
)
from tfconv.ir.ops.operands import known_size
from tfconv.ir.rewrite import P, match


@handler("stablehlo.slice", linear=True)
def static_slice(
    b: Builder,
    x: Value,
    *,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int],
) -> Value:
    return _between(b, x, *(scalars(b, each) for each in (start_indices, limit_indices, strides)))


@handler("stablehlo.real_dynamic_slice", linear=True)
def real_dynamic_slice(b: Builder, x: Value, starts: Value, limits: Value, strides: Value) -> Value:
    """For a dynamic_slice of dynamic sizes, JAX gives limits that are the starts plus sizes."""
    firsts, steps = scalars(b, starts), scalars(b, strides)
    lasts = scalars(b, limits)
    sums = [match(P.Add("x", "y"), _before_cast(last)) for last in lasts]
    sizes = []
    for first, last, found in zip(firsts, lasts, sums, strict=True):
        terms = [found["x"], found["y"]] if found else []
        is_offset = terms[:1] == [_before_cast(first)] and known_size(first) is None
        sizes.append(int64(b, terms[1]) if is_offset else b.Sub(last, first))
    if all(step.scalar == 1 for step in steps):
        return window_of(b, x, firsts, sizes)
    y = _between(b, x, firsts, lasts, steps)
    lengths = [b.Div(b.Add(n, b.Sub(step, 1)), step) for n, step in zip(sizes, steps, strict=True)]
    return _with_sizes(b, y, lengths)


def _before_cast(x: Value) -> Value:
    return x.producer.inputs[0] if x.producer and x.op == "Cast" else x


def _between(
    b: Builder, x: Value, starts: Sequence[Value], stops: Sequence[Value], steps: Sequence[Value]
) -> Value:
    axes = [
        axis
        for axis in range(rank_of(x))
        if (starts[axis].scalar, steps[axis].scalar) != (0, 1)
        or not is_whole(b, x, axis, stops[axis])
    ]
    if not axes:
        return x
    first, last, step = (vector(b, *(each[a] for a in axes)) for each in (starts, stops, steps))
    return b.Slice(x, first, last, axes, step if any(steps[a].scalar != 1 for a in axes) else None)


def window_of(b: Builder, x: Value, starts: Sequence[Value], sizes: Sequence[Value]) -> Value:
    """A window that lies within `x`. One row at a computed place is a Gather, as loops have it."""
    starts = [b.const(0) if is_whole(b, x, a, sizes[a]) else at for a, at in enumerate(starts)]
    rows = [a for a, at in enumerate(starts) if sizes[a].scalar == 1 and not at.is_constant]
    for axis in rows:
        x = b.Unsqueeze(b.Gather(x, starts[axis], axis=axis), [axis])
        starts[axis] = b.const(0)
    stops = [n if at.scalar == 0 else b.Add(at, n) for at, n in zip(starts, sizes, strict=True)]
    return _with_sizes(b, _between(b, x, starts, stops, scalars(b, [1] * len(sizes))), sizes)


def _with_sizes(b: Builder, x: Value, sizes: Sequence[Value]) -> Value:
    found = [known_size(size) for size in sizes]
    return b.refine(x, [None if size is None else dims.as_size(size) for size in found])


@handler("stablehlo.dynamic_slice", linear=True)
def dynamic_slice(b: Builder, x: Value, *starts: Value, slice_sizes: Sequence[int]) -> Value:
    sizes = scalars(b, slice_sizes)
    return window_of(b, x, _clamped(b, x, starts, sizes), sizes)


@handler("stablehlo.dynamic_update_slice", linear=True)
def dynamic_update_slice(b: Builder, x: Value, update: Value, *starts: Value) -> Value:
    sizes, rank = sizes_of(b, update), rank_of(x)
    firsts = _clamped(b, x, starts, sizes)
    partial = [axis for axis in range(rank) if not is_whole(b, x, axis, sizes[axis])]
    if not partial:
        return update
    if partial == [0] and sizes[0].scalar == 1:
        return b.ScatterND(x, b.Unsqueeze(firsts[0], [0, 1]), update)
    # ScatterND takes coordinates on the leading axes, and copies the others whole.
    depth = partial[-1] + 1
    lines = [iota(b, size) for size in sizes[:depth]]
    lines = [b.Add(line, firsts[a]) if a in partial else line for a, line in enumerate(lines)]
    grid = vector(b, *sizes[:depth], 1)
    coordinates = [b.Expand(along(b, line, a, depth + 1), grid) for a, line in enumerate(lines)]
    return b.ScatterND(x, b.Concat(*coordinates, axis=depth), update)


def _clamped(b: Builder, x: Value, starts: Sequence[Value], sizes: Sequence[Value]) -> list[Value]:
    triples = zip(starts, sizes, sizes_of(b, x), strict=True)
    return [clamped_start(b, start, size, length) for start, size, length in triples]


@handler("stablehlo.pad", linear=True)
def pad(
    b: Builder,
    x: Value,
    fill: Value,
    *,
    edge_padding_low: Sequence[int],
    edge_padding_high: Sequence[int],
    interior_padding: Sequence[int],
) -> Value:
    return padded(b, x, fill, edge_padding_low, edge_padding_high, interior_padding)


@handler("stablehlo.dynamic_pad", linear=True)
def dynamic_pad(b: Builder, x: Value, fill: Value, low: Value, high: Value, gaps: Value) -> Value:
    return padded(b, x, fill, scalars(b, low), scalars(b, high), scalars(b, gaps))


def padded(
    b: Builder,
    x: Value,
    fill: Value,
    low: Sequence[Size],
    high: Sequence[Size],
    gaps: Sequence[Size] = (),
) -> Value:
    """`gaps` go between the elements. A negative `low` or `high` cuts the padded tensor."""
    is_zero = fill.array is not None and not any(fill.array.tobytes())
    value = None if is_zero else reshape(b, fill, [])
    for axis, gap in enumerate(scalars(b, gaps)):
        if gap.scalar != 0:
            x = _spread(b, x, axis, gap, value)
    before, after = scalars(b, low), scalars(b, high)
    if not before:
        return x
    lengths = [b.Add(b.Add(n, p), q) for n, p, q in zip(sizes_of(b, x), before, after, strict=True)]
    x = b.Pad(x, vector(b, *(b.Max(amount, 0) for amount in before + after)), value)
    return window_of(b, x, [b.Max(b.Sub(0, amount), 0) for amount in before], lengths)


def _spread(b: Builder, x: Value, axis: int, gap: Value, fill: Value | None) -> Value:
    sizes = sizes_of(b, x)
    length = b.Mul(dim(b, x, axis), b.Add(gap, 1))
    runs = pad_axis(b, b.Unsqueeze(x, [axis + 1]), axis + 1, 0, gap, fill)
    joined = reshape(b, runs, *sizes[:axis], length, *sizes[axis + 1 :])
    return slice_axis(b, joined, axis, 0, b.Max(b.Sub(length, gap), 0))
