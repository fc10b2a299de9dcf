"""Ops that take, reverse or rotate ranges of elements."""

from __future__ import annotations

from typing import NamedTuple

from tfconv.errors import Unsupported
from tfconv.handlers.common.indices import clamped, is_loop_counter
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    END,
    Size,
    axis_of,
    cast,
    dim,
    flatten,
    flip,
    full,
    int64,
    iota,
    rank_of,
    require_ints,
    reshape,
    slice_axis,
    static_dim,
    vector,
)
from tfconv.ir.ops.operands import known_size

_LONGEST_INDEX = 32


class _Range(NamedTuple):
    axis: int
    start: Size
    stop: Size
    step: Size = 1


def _take(b: Builder, x: Value, ranges: list[_Range]) -> Value:
    ranges = [r for r in ranges if r[1:] != (0, END, 1)]
    if not ranges:
        return x
    axes, starts, stops, steps = (vector(b, *column) for column in zip(*ranges, strict=True))
    return b.Slice(x, starts, stops, axes, None if all(r.step == 1 for r in ranges) else steps)


def _items(b: Builder, numbers: Value) -> list[Size]:
    """The elements of a vector: ints where they are known, else vectors of one."""
    numbers = vector(b, numbers)
    count = static_dim(numbers, 0, "the length of its index")
    if count > _LONGEST_INDEX:
        raise Unsupported(f"has an index of {count} entries, which TensorFlow does not allow")
    if numbers.array is not None:
        return list(numbers.array.tolist())
    items = [slice_axis(b, numbers, 0, index, index + 1) for index in range(count)]
    return [item if item.scalar is None else item.scalar for item in items]


@handler("Slice", linear=True)
def slice_(b: Builder, x: Value, begin: Value, size: Value, *, xla_compiled: bool = False) -> Value:
    """A size of -1 takes all that is left. XLA moves a computed start until the slice fits."""
    if x.shape is not None:
        begin, size = reshape(b, begin, [len(x.shape)]), reshape(b, size, [len(x.shape)])
    if xla_compiled and not begin.is_constant:
        begin = _fitted(b, x, begin, b.Max(int64(b, size), 0))
    sizes, ranges = _items(b, size), []
    for axis, (start, count) in enumerate(zip(_items(b, begin), sizes, strict=True)):
        if count == -1 or (x.shape and start == 0 and known_size(count) == x.shape[axis]):
            stop: Size = END
        else:
            stop = b.Add(int64(b, start), count)
            if isinstance(count, Value) and not getattr(known_size(count), "is_size", False):
                stop = b.Where(b.Less(count, 0), dim(b, x, axis), stop)
        ranges.append(_Range(axis, start, stop))
    result = _take(b, x, ranges)
    if result is not x and result.producer and result.shape:
        # TensorFlow fails rather than give less, so a constant size is the result's.
        pairs = list(zip(sizes, result.shape, strict=True))
        if any(isinstance(n, int) and isinstance(old, int) and 0 <= n != old for n, old in pairs):
            raise Unsupported(f"takes {sizes} elements, which its input does not have")
        b.refine(result, [n if isinstance(n, int) and n >= 0 else None for n in sizes])
    return result


@handler("StridedSlice", linear=True, limits="an index of a fixed length")
def strided_slice(
    b: Builder,
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    xla_compiled: bool = False,
) -> Value:
    """Python's indexing. Entries after an ellipsis count their axes from the back."""
    entries = list(zip(_items(b, begin), _items(b, end), _items(b, strides), strict=True))
    positions = range(len(entries))
    ellipsis = next((i for i in positions if ellipsis_mask >> i & 1), len(entries))
    ranges, picks, new_axes = [], [], []
    for side, first, onward in ((positions[:ellipsis], 0, 1), (positions[:ellipsis:-1], -1, -1)):
        axis = result_axis = first
        for i in side:
            start, stop, step = entries[i]
            if new_axis_mask >> i & 1:
                new_axes.append(result_axis)
                result_axis += onward
            elif shrink_axis_mask >> i & 1:
                picks.append((axis, start))
                axis += onward
            else:
                bounds = None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop
                ranges.append(_python_range(b, x, axis, *bounds, step))
                axis, result_axis = axis + onward, result_axis + onward
    x = _take(b, x, ranges)
    for axis, index in reversed(picks):  # Innermost first, so that the others keep their numbers.
        if isinstance(index, Value):
            index = b.Squeeze(index, [0])
            if xla_compiled and not is_loop_counter(index):
                index = clamped(b, index, dim(b, x, axis), from_the_end=True)
        x = b.Gather(x, index, axis=axis)
    return b.Unsqueeze(x, new_axes) if new_axes else x


def _python_range(
    b: Builder, x: Value, axis: int, start: Size | None, stop: Size | None, step: Size
) -> _Range:
    if isinstance(step, int) and step > 0:
        return _Range(axis, 0 if start is None else start, END if stop is None else stop, step)
    backwards = b.Less(int64(b, step), 0)
    size = dim(b, x, axis)
    if stop is None:
        stop = b.Where(backwards, b.const(-END), END)
    elif isinstance(stop, int) and stop >= 2**31 - 1:
        stop = size  # onnxruntime takes the largest int to mean "all the way", even backwards.
    if start is None:
        return _Range(axis, b.Where(backwards, b.const(-1), 0), stop, step)
    if isinstance(start, Value) or start < -1:
        # Backwards from before the start, Python takes nothing and ONNX the first element.
        is_empty = b.And(backwards, b.Less(b.Add(size, start), 0))
        stop = b.Where(is_empty, 0, int64(b, stop))
    return _Range(axis, start, stop, step)


@handler("TensorStridedSliceUpdate", linear=True)
def strided_slice_update(
    b: Builder, x: Value, begin: Value, end: Value, strides: Value, value: Value, *, node: Node
) -> Value:
    """Slice a tensor of positions in the same way, and scatter to those."""
    masks = {name: node.attrs[name] for name in node.attrs if name.endswith("_mask")}
    positions = reshape(b, iota(b, b.Size(x)), b.Shape(x))
    chosen = strided_slice(b, positions, begin, end, strides, **masks)
    updates = flatten(b, b.Expand(value, b.Shape(chosen)))
    updated = b.ScatterND(flatten(b, x), b.Unsqueeze(flatten(b, chosen), [1]), updates)
    return reshape(b, updated, b.Shape(x))


@handler("XlaDynamicSlice", linear=True)
def fitted_slice(b: Builder, x: Value, starts: Value, sizes: Value) -> Value:
    return slice_(b, x, _fitted(b, x, starts, int64(b, sizes)), int64(b, sizes))


@handler("XlaDynamicUpdateSlice", linear=True)
def update_fitted_slice(b: Builder, x: Value, update: Value, starts: Value) -> Value:
    before = _fitted(b, x, starts, b.Shape(update))
    pads = vector(b, before, b.Sub(b.Sub(b.Shape(x), b.Shape(update)), before))
    inside = b.Pad(full(b, b.Shape(update), 1, DType.FLOAT32), pads)
    result = b.Where(cast(b, inside, DType.BOOL), b.Pad(update, pads), x)
    return b.refine(result, x.shape)  # Or a cache that a loop carries would lose its sizes.


def _fitted(b: Builder, x: Value, starts: Value, sizes: Value) -> Value:
    """The starts, moved as far as it takes for a slice of `sizes` to lie within `x`."""
    return b.Min(b.Max(reshape(b, int64(b, starts), rank_of(x)), 0), b.Sub(b.Shape(x), sizes))


@handler("ReverseV2", linear=True)
def reverse(b: Builder, x: Value, axes: Value) -> Value:
    if axes.is_constant:
        return flip(b, x, *require_ints(axes, "the axes"))
    for axis in range(rank_of(x)):
        forwards = iota(b, dim(b, x, axis))
        is_named = b.Greater(_total_for_axis(b, x, axis, axes, 1), 0)
        x = b.Gather(x, b.Where(is_named, flip(b, forwards, 0), forwards), axis=axis)
    return x


def _total_for_axis(b: Builder, x: Value, axis: int, axes: Value, amounts: Size) -> Value:
    """The sum of those `amounts` whose entry in `axes` names this axis of `x`."""
    is_named = b.Equal(b.Mod(vector(b, axes), rank_of(x), fmod=0), axis)
    return b.ReduceSum(b.Mul(int64(b, is_named), vector(b, amounts)), keepdims=0)


@handler("Reverse", linear=True, limits="constant axes")
def reverse_by_flags(b: Builder, x: Value, flags: Value) -> Value:
    return flip(b, x, *(i for i, flag in enumerate(require_ints(flags, "the axes")) if flag))


@handler("ReverseSequence", linear=True)
def reverse_sequence(
    b: Builder, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int
) -> Value:
    """ONNX wants batch and time to be the first two axes."""
    batch, time = axis_of(x, batch_dim), axis_of(x, seq_dim)
    order = [*sorted([batch, time]), *(i for i in range(rank_of(x)) if i not in (batch, time))]
    y = b.ReverseSequence(
        b.Transpose(x, perm=order),
        int64(b, lengths),
        batch_axis=order.index(batch),
        time_axis=order.index(time),
    )
    return b.Transpose(y, perm=[order.index(i) for i in range(len(order))])


@handler("Roll", linear=True)
def roll(b: Builder, x: Value, shifts: Value, axes: Value) -> Value:
    shape = b.Shape(x)
    if axes.is_constant:
        named = enumerate(require_ints(axes, "the axes"))
        moves = [(axis, b.Gather(vector(b, shifts), index)) for index, axis in named]
    else:
        moves = [(axis, _total_for_axis(b, x, axis, axes, shifts)) for axis in range(rank_of(x))]
    for axis, shift in moves:
        cut = b.Mod(b.Neg(shift), b.Max(dim(b, x, axis), 1), fmod=0)
        x = b.Concat(slice_axis(b, x, axis, cut), slice_axis(b, x, axis, 0, cut), axis=axis)
    return reshape(b, x, shape)
