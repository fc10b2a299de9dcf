"""Slice and Pad with steps, modes or bounds that the target's own ops lack."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    END,
    axis_of,
    cast,
    dim,
    iota,
    rank_of,
    require_ints,
    shape_of,
    sizes_of,
    slice_axis,
    static_dim,
    vector,
)
from tfconv.ir.intervals import LARGEST_SIZE
from tfconv.ir.ops.indexing import onnx_slice
from tfconv.ir.shapes import is_non_negative
from tfconv.legalizer.lowerings.idioms import as_number, scalar, within_int32
from tfconv.legalizer.registry import LOWERINGS, lowering
from tfconv.target import profile_of
from tfconv.target.restrictions import overflows


@lowering("Slice")
def bounds_of_one_dtype(b: Builder, x: Value, *parameters: Value | None) -> Value | None:
    """Cast the bounds to int64. Clip constants to int32 if the target narrows int64."""

    def tidied(bound: Value) -> Value:
        is_narrowed = DType.INT64 in profile_of(b).narrows
        if is_narrowed and bound.array is not None and overflows(bound.array, DType.INT32):
            bound = within_int32(b, bound)
        return cast(b, bound, DType.INT64)

    tidy = tuple(bound and tidied(bound) for bound in parameters)
    return None if tidy == parameters else b.Slice(x, *tidy)


@LOWERINGS.on("Concat")
def bounds_on_their_way_to_a_slice(b: Builder, node: Node) -> Value | None:
    def is_only_a_bound(user: Node) -> bool:
        return user.op == "Slice" and user.inputs[0] is not node.output

    if DType.INT64 not in profile_of(b).narrows or not all(map(is_only_a_bound, node.output.users)):
        return None
    parts = [cast(b, within_int32(b, x), x.dtype) if x.is_constant else x for x in node.inputs]
    return b.Concat(*parts, **node.attrs)


@lowering("Slice")
def slice_by_gathering(
    b: Builder,
    x: Value,
    starts: Value,
    ends: Value,
    axes: Value | None = None,
    steps: Value | None = None,
) -> Value:
    count = static_dim(starts, 0, "the number of sliced axes")
    for number, axis in enumerate(require_ints(axes, "the axes") if axes else range(count)):
        step = b.Gather(steps, number) if steps else b.const(1)
        x = _sliced(b, x, axis_of(x, axis), b.Gather(starts, number), b.Gather(ends, number), step)
    return x


def _sliced(b: Builder, x: Value, axis: int, start: Value, end: Value, step: Value) -> Value:
    numbers, size = (start.scalar, end.scalar, step.scalar), shape_of(x)[axis]
    has_plain_slice = b.target.opset != 10 or isinstance(size, int)
    if None not in numbers and numbers[2] == 1 and has_plain_slice:
        return slice_axis(b, x, axis, *numbers[:2])
    if None not in numbers and isinstance(size, int):
        return b.Gather(x, np.arange(size)[onnx_slice(*numbers, size)], axis=axis)
    length, step = cast(b, dim(b, x, axis), DType.INT32), within_int32(b, step)
    backwards = as_number(b, b.Less(step, 0), step)

    def position(bound: Value, lowest: Value | int) -> Value:
        highest = b.Sub(length, backwards)
        if bound.scalar is not None and bound.scalar >= LARGEST_SIZE:
            return highest
        bound = within_int32(b, bound)
        if not is_non_negative(bound):
            bound = b.Max(b.Add(bound, b.Mul(length, as_number(b, b.Less(bound, 0), step))), lowest)
        return bound if bound.scalar == 0 and backwards.scalar == 0 else b.Min(bound, highest)

    return b.Gather(
        x, b.Range(position(start, 0), position(end, b.Neg(backwards)), step), axis=axis
    )


@lowering("Pad")
def pad_every_axis(
    b: Builder, x: Value, pads: Value, fill: Value | None = None, axes: Any = None, **attrs: Any
) -> Value | None:
    if axes is None:
        return None
    along = require_ints(axes, "the axes")
    places = [along.index(axis) if axis in along else None for axis in range(rank_of(x))]
    widths = [
        0 if place is None else b.Gather(pads, place + offset)
        for offset in (0, len(along))
        for place in places
    ]
    return b.Pad(x, vector(b, *widths), fill, **attrs)


@lowering("Pad")
def pad_axis_by_axis(
    b: Builder, x: Value, pads: Value, fill: Any = None, axes: Any = None, *, mode: str = "constant"
) -> Value | None:
    if axes is not None:
        return None
    rank = rank_of(x)
    fill = scalar(b, fill) if fill else b.const(x.dtype.blank, x.dtype)
    for axis in range(rank):
        widths = [b.Gather(pads, axis), b.Gather(pads, axis + rank)]
        if [width.scalar for width in widths] == [0, 0]:
            continue
        if mode == "constant":
            x = _filled(b, x, axis, widths, fill)
        else:
            x = _copied(b, x, axis, widths, mode)
    return x


def _filled(b: Builder, x: Value, axis: int, widths: list[Value], fill: Value) -> Value:
    shape = sizes_of(b, x)
    grown = [w if is_non_negative(w) else b.Max(cast(b, w, DType.INT32), 0) for w in widths]
    before, after = (
        [] if w.scalar == 0 else [b.Expand(fill, vector(b, *shape[:axis], w, *shape[axis + 1 :]))]
        for w in grown
    )
    x = b.Concat(*before, x, *after, axis=axis)
    if grown == widths:
        return x
    front, back = (b.Max(b.Neg(cast(b, width, DType.INT32)), 0) for width in widths)
    end = END if back.scalar == 0 else b.Sub(cast(b, dim(b, x, axis), DType.INT32), back)
    return slice_axis(b, x, axis, front, end)


def _copied(b: Builder, x: Value, axis: int, widths: list[Value], mode: str) -> Value:
    size, before, after = (cast(b, n, DType.INT32) for n in (dim(b, x, axis), *widths))
    positions = b.Sub(cast(b, iota(b, b.Add(b.Add(size, before), after)), DType.INT32), before)
    last = b.Sub(size, 1)
    if mode == "edge":
        positions = b.Clip(positions, 0, last)
    elif mode == "reflect":
        positions = b.Sub(last, b.Abs(b.Sub(last, b.Abs(positions))))
    else:
        positions = b.Mod(positions, size)
    return b.Gather(x, positions, axis=axis)
