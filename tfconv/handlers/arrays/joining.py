"""Ops that join, split and pad."""

from __future__ import annotations

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value, idioms
from tfconv.ir.idioms import dim, flatten, flip, int64, rank_of, require_int, slice_axis, vector

_CONSTANT_AXIS = "a constant axis"


@handler("ConcatV2", linear=True, limits=_CONSTANT_AXIS)
def concat(b: Builder, xs: list[Value], axis: Value) -> Value:
    along = require_int(axis, "the axis")
    xs = [flatten(b, x) if x.rank == 0 else x for x in xs]  # Old graphs join scalars.
    filled = [x for x in xs if x.shape is None or x.shape[idioms.axis_of(x, along)] != 0]
    return b.Concat(*filled or xs[:1], axis=along)


@handler("Concat", linear=True, limits=_CONSTANT_AXIS)
def concat_axis_first(b: Builder, axis: Value, xs: list[Value]) -> Value:
    return concat(b, xs, axis)


@handler("ParallelConcat", linear=True)
def concat_rows(b: Builder, *xs: Value) -> Value:
    return b.Concat(*xs, axis=0)


@handler("Pack", linear=True)
def pack(b: Builder, *xs: Value, axis: int) -> Value:
    return idioms.stack(b, xs, axis)


@handler("Unpack", linear=True)
def unpack(b: Builder, x: Value, *, num: int, axis: int) -> list[Value]:
    if x.rank == 1:
        return [b.Gather(x, index) for index in range(num)]
    return idioms.unstack(b, x, num, axis)


@handler("Split", linear=True, limits=_CONSTANT_AXIS)
def split(b: Builder, axis: Value, x: Value, *, num_split: int) -> list[Value]:
    return idioms.split(b, x, num_split, require_int(axis, "the axis"))


@handler("SplitV", linear=True, limits=_CONSTANT_AXIS)
def split_by_sizes(
    b: Builder, x: Value, sizes: Value, axis: Value, *, num_split: int
) -> list[Value]:
    """One size may be -1, for what the others leave."""
    along, sizes = require_int(axis, "the axis"), vector(b, sizes)
    is_rest = int64(b, b.Less(sizes, 0))
    if is_rest.array is None or is_rest.array.any():
        missing = b.Sub(dim(b, x, along), b.ReduceSum(sizes, keepdims=0))
        sizes = b.Add(sizes, b.Mul(is_rest, missing))
    return b.multi("Split", num_split, x, idioms.reshape(b, sizes, [num_split]), axis=along)


@handler("Pad", "PadV2", linear=True)
def pad(b: Builder, x: Value, paddings: Value, fill: Value | None = None) -> Value:
    if x.dtype is DType.STRING:
        return _pad_strings(b, x, paddings, fill or b.const(""))
    return b.Pad(x, _befores_then_afters(b, paddings), None if fill and fill.scalar == 0 else fill)


def _pad_strings(b: Builder, x: Value, paddings: Value, fill: Value) -> Value:
    """Runtimes pad only numbers, so pad the strings' 1-based indices and gather."""
    positions = idioms.reshape(b, b.Add(idioms.iota(b, b.Size(x)), 1), b.Shape(x))
    return b.Gather(b.Concat(flatten(b, fill), flatten(b, x), axis=0), pad(b, positions, paddings))


@handler("MirrorPad", linear=True)
def mirror_pad(b: Builder, x: Value, paddings: Value, *, mode: str) -> Value:
    """SYMMETRIC repeats the edge element, which no mode of ONNX's Pad does."""
    pads = _befores_then_afters(b, paddings)
    if mode == "REFLECT":
        return b.Pad(x, pads, mode="reflect")
    if pads.array is not None and pads.array.max(initial=0) <= 1:
        return b.Pad(x, pads, mode="edge")
    rank = rank_of(x)
    for axis in range(rank):
        before, after = b.Gather(pads, axis), b.Gather(pads, rank + axis)
        head = flip(b, slice_axis(b, x, axis, 0, before), axis)
        tail = flip(b, slice_axis(b, x, axis, b.Sub(dim(b, x, axis), after)), axis)
        parts = [*[head] * (before.scalar != 0), x, *[tail] * (after.scalar != 0)]
        x = b.Concat(*parts, axis=axis)
    return x


def _befores_then_afters(b: Builder, paddings: Value) -> Value:
    return flatten(b, b.Transpose(int64(b, paddings), perm=[1, 0]))
