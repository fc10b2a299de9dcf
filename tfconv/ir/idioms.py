"""Short ways to ask about a value, and to build the small things that many ops need."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from tfconv.errors import Unsupported
from tfconv.ir.builder import Builder
from tfconv.ir.dims import Shape
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Value
from tfconv.ir.ops.operands import checked_axis
from tfconv.ir.tensor import Array

Size: TypeAlias = int | Value
"""An integer that is known now, or an integer tensor that holds it at run time."""

END = 2**63 - 1
"""A Slice's end that lies beyond any size; `-END` lies before any start."""

GIVE_SHAPES = "give the inputs' shapes with --inputs"


def require_constant(value: Value, what: str) -> Array:
    """The elements of a constant. Otherwise refuse it by `what`, such as "the axis"."""
    if value.tensor is None:
        raise Unsupported(f"needs {what} to be a constant")
    return value.tensor.load()


def require_ints(value: Value, what: str) -> list[int]:
    if value.tensor and value.tensor.is_large:
        raise Unsupported(f"has {value.tensor.size} numbers for {what}")
    return [int(number) for number in require_constant(value, what).flat]


def require_int(value: Value, what: str) -> int:
    numbers = require_ints(value, what)
    if len(numbers) != 1:
        raise Unsupported(f"needs {what} to be one number")
    return numbers[0]


def shape_of(x: Value) -> Shape:
    """The shape of a value whose rank must be known."""
    if x.shape is None:
        raise Unsupported("needs to know the rank of its input", remedy=GIVE_SHAPES)
    return x.shape


def rank_of(x: Value) -> int:
    return len(shape_of(x))


def axis_of(x: Value, axis: int) -> int:
    """`axis`, counted from the front."""
    return axis if axis >= 0 and x.shape is None else checked_axis(axis, rank_of(x))


def static_dim(x: Value, axis: int, what: str) -> int:
    size = shape_of(x)[axis_of(x, axis)]
    if not isinstance(size, int):
        raise Unsupported(f"needs {what} to be known before run time", remedy=GIVE_SHAPES)
    return size


def cast(b: Builder, x: Value, dtype: DType) -> Value:
    return x if x.dtype is dtype else b.Cast(x, to=dtype)


def int64(b: Builder, x: Size) -> Value:
    return cast(b, x, DType.INT64) if isinstance(x, Value) else b.const(x, DType.INT64)


def dim(b: Builder, x: Value, axis: int) -> Value:
    """The size of an axis, as an int64 scalar. It is a constant if the size is static."""
    if x.shape is None:
        return b.Gather(b.Shape(x), axis)
    size = x.shape[axis := axis_of(x, axis)]
    return b.const(size, DType.INT64) if isinstance(size, int) else b.Gather(b.Shape(x), axis)


def sizes_of(b: Builder, x: Value) -> list[Value]:
    """The size of each axis, as an int64 scalar."""
    return [dim(b, x, axis) for axis in range(rank_of(x))]


def dims(b: Builder, x: Value, start: int = 0, stop: int | None = None) -> Value:
    """`shape[start:stop]`, as an int64 vector."""
    return b.Slice(b.Shape(x), [start], [END if stop is None else stop], [0])


def vector(b: Builder, *parts: Size | Sequence[int]) -> Value:
    """Numbers, lists, scalars and vectors, joined into one int64 vector."""
    known: list[Any] = [part.array if isinstance(part, Value) else part for part in parts]
    if all(numbers is not None for numbers in known):  # The usual case, and a hot one.
        return b.const(np.concatenate([np.ravel(n).astype(np.int64) for n in (*known, ())]))
    pieces = [
        int64(b, part) if isinstance(part, Value) else b.const(part, DType.INT64) for part in parts
    ]
    pieces = [flatten(b, piece) for piece in pieces]
    return b.Concat(*[p for p in pieces if p.shape != (0,)] or [b.const([])], axis=0)


def reshape(b: Builder, x: Value, *parts: Size | Sequence[int]) -> Value:
    """Reshape to `vector(*parts)` as numpy does: -1 is the rest, and 0 is a size."""
    return b.Reshape(x, vector(b, *parts), allowzero=1)


def flatten(b: Builder, x: Value) -> Value:
    return b.Unsqueeze(x, [0]) if x.rank == 0 else x if x.rank == 1 else b.Reshape(x, [-1])


def full(b: Builder, shape: Value | Sequence[int], fill: Any, dtype: DType) -> Value:
    """A tensor of `shape` that holds the number `fill` everywhere."""
    if dtype is DType.STRING:
        return b.Expand(b.const(fill, dtype), vector(b, shape))
    return b.ConstantOfShape(vector(b, shape), value=b.const([fill], dtype).tensor)


def iota(b: Builder, count: Size) -> Value:
    """0, 1, ..., count - 1 in int64."""
    return b.Range(0, reshape(b, int64(b, count), []), 1)


def slice_axis(
    b: Builder, x: Value, axis: int, start: Size = 0, stop: Size = END, step: int = 1
) -> Value:
    return b.Slice(x, vector(b, start), vector(b, stop), [axis], None if step == 1 else [step])


def flip(b: Builder, x: Value, *axes: int) -> Value:
    count = len(axes)
    return b.Slice(x, [-1] * count, [-END] * count, axes, [-1] * count) if axes else x


def move_axis(b: Builder, x: Value, source: int, destination: int) -> Value:
    order = list(range(rank_of(x)))
    order.insert(axis_of(x, destination), order.pop(axis_of(x, source)))
    return b.Transpose(x, perm=order)


def along(b: Builder, x: Value, axis: int, rank: int) -> Value:
    """A vector, shaped to broadcast along `axis` of a tensor of `rank`."""
    return b.Unsqueeze(x, list(range(1, rank - axis))) if axis < rank - 1 else x


def stack(b: Builder, xs: Sequence[Value], axis: int = 0) -> Value:
    return b.Concat(*(b.Unsqueeze(x, [axis]) for x in xs), axis=axis)


def split(b: Builder, x: Value, count: int, axis: int) -> list[Value]:
    """`count` equal parts."""
    return b.multi("Split", count, x, axis=axis, num_outputs=count)


def unstack(b: Builder, x: Value, count: int, axis: int) -> list[Value]:
    return [b.Squeeze(part, [axis]) for part in split(b, x, count, axis)]


def pad_axis(b: Builder, x: Value, axis: int, before: Size, after: Size, fill: Any = None) -> Value:
    axis, rank = axis_of(x, axis), rank_of(x)
    others = [0] * (rank - 1)
    return b.Pad(x, vector(b, others[:axis], before, others, after, others[axis:]), fill)


def zeros(b: Builder, shape: Value | Sequence[int], dtype: DType) -> Value:
    """A tensor of zeros, or of empty strings."""
    return full(b, shape, dtype.blank, dtype)


def product(b: Builder, factors: Sequence[Value]) -> Value:
    return reduce(b.Mul, factors) if factors else b.const(1)


def uncast(x: Value) -> Value:
    """`x` before any Casts among 32- and 64-bit integers. Sizes are taken to fit in int32."""
    while x.producer and x.op == "Cast" and _is_index(x) and _is_index(x.producer.inputs[0]):
        x = x.producer.inputs[0]
    return x


def _is_index(x: Value) -> bool:
    return x.dtype.is_integer and x.dtype.bits >= 32
