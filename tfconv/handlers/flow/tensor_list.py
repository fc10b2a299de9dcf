"""A tensor list as ONNX tensors, in the cheapest of three forms that can hold it.

ONNX's own sequences are of no use here: they come late, and an empty one cannot be stacked.
An element that nothing has set reads as zeros, as it does in TensorFlow.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from tfconv.errors import Unsupported
from tfconv.handlers.common.operands import Composite
from tfconv.handlers.flow.sizes import at_least_zero, minus, plus, surely_equal
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import (
    Size,
    dim,
    dims,
    full,
    int64,
    pad_axis,
    reshape,
    shape_of,
    slice_axis,
    vector,
    zeros,
)
from tfconv.ir.ops.operands import known_size

Sizes = tuple[int, ...]
"""What is known of an element's shape. As in TensorFlow, -1 is any size."""


class TensorList(Composite):
    """Positions and counts are int64 scalars. A `hint` is an op's `element_shape` input."""

    description: ClassVar[str] = "a tensor list"

    def length(self, b: Builder) -> Value:
        raise NotImplementedError

    def stacked(self, b: Builder, hint: Value | None = None) -> Value:
        raise NotImplementedError

    def item(self, b: Builder, index: Value, hint: Value | None = None) -> Value:
        raise NotImplementedError

    def resized(self, b: Builder, length: Value) -> TensorList:
        raise NotImplementedError

    def overwritten(self, b: Builder, start: Value, rows: Value, *, grows: bool) -> TensorList:
        """With `rows` as the elements from `start` on. Only if it `grows` may they pass its end."""
        raise NotImplementedError

    def as_ragged(self, b: Builder, sizes: Sizes) -> Ragged:
        """The same list, in the form that takes any element that fits `sizes`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Blank(TensorList):
    """A list of which no element is set. Their shape need not be known."""

    dtype: DType
    count: Value
    element_shape: Value
    is_resized: bool = False
    """Whether a loop or a branch changes the count, and so must pass it on."""

    def parts(self) -> list[Value]:
        return [self.count] if self.is_resized else []

    def rebuilt(self, parts: Sequence[Value]) -> Blank:
        return replace(self, count=parts[0]) if parts else self

    def length(self, b: Builder) -> Value:
        return self.count

    def stacked(self, b: Builder, hint: Value | None = None) -> Value:
        return zeros(b, vector(b, self.count, self._shape(b, hint)), self.dtype)

    def item(self, b: Builder, index: Value, hint: Value | None = None) -> Value:
        return zeros(b, self._shape(b, hint), self.dtype)

    def resized(self, b: Builder, length: Value) -> Blank:
        return replace(self, count=length)

    def overwritten(self, b: Builder, start: Value, rows: Value, *, grows: bool) -> Dense:
        rows = with_element_shape(b, rows, self.element_shape)
        left = minus(b, self.count, plus(b, start, dim(b, rows, 0)))
        return Dense(_padded(b, rows, start, at_least_zero(b, left) if grows else left))

    def as_ragged(self, b: Builder, sizes: Sizes) -> Ragged:
        unset = full(b, vector(b, self.count, len(sizes)), -1, DType.INT64)
        return Ragged(b.const([], self.dtype), unset, sizes)

    def as_dense(self, b: Builder, sizes: Sizes) -> Dense:
        return Dense(zeros(b, vector(b, self.count, [max(size, 0) for size in sizes]), self.dtype))

    def _shape(self, b: Builder, hint: Value | None) -> Value:
        if self.dtype is DType.VARIANT:
            raise Unsupported("reads a list of variants that has no elements yet")
        shapes = [int64(b, x) for x in (self.element_shape, hint) if x and x.rank != 0]
        if not shapes:
            raise Unsupported("reads a list that has no elements yet, and no shape for them")
        return b.Max(*shapes, 0)


@dataclass(frozen=True)
class Dense(TensorList):
    """A list whose elements have one shape, as the rows of a tensor."""

    rows: Value

    def parts(self) -> list[Value]:
        return [self.rows]

    def rebuilt(self, parts: Sequence[Value]) -> Dense:
        return Dense(*parts)

    def length(self, b: Builder) -> Value:
        return dim(b, self.rows, 0)

    def stacked(self, b: Builder, hint: Value | None = None) -> Value:
        return with_element_shape(b, self.rows, hint)

    def item(self, b: Builder, index: Value, hint: Value | None = None) -> Value:
        return b.Gather(self.rows, index, axis=0)

    def resized(self, b: Builder, length: Value) -> Dense:
        return Dense(_resized(b, self.rows, length))

    def overwritten(self, b: Builder, start: Value, rows: Value, *, grows: bool) -> Dense:
        if rows.shape is not None and not isinstance(rows.shape[0], int):
            rows = with_element_shape(b, rows, dims(b, self.rows, 1))
        if not grows and self.rows.shape and rows.shape and self.rows.shape[0] == rows.shape[0]:
            return Dense(rows)
        if surely_equal(start, self.length(b)):
            return Dense(b.Concat(self.rows, rows, axis=0))
        before = _resized(b, self.rows, start) if grows else slice_axis(b, self.rows, 0, 0, start)
        after = slice_axis(b, self.rows, 0, plus(b, start, dim(b, rows, 0)))
        return Dense(_joined(b, before, rows, after))

    def as_ragged(self, b: Builder, sizes: Sizes) -> Ragged:
        shapes = b.Tile(b.Unsqueeze(dims(b, self.rows, 1), [0]), vector(b, self.length(b), 1))
        return Ragged(b.Reshape(self.rows, [-1]), shapes, sizes)

    @property
    def sizes(self) -> Sizes:
        return static_sizes(self.rows)[1:]


@dataclass(frozen=True)
class Ragged(TensorList):
    """A list whose elements have one rank, but not one shape."""

    values: Value
    """The elements, flattened and joined."""
    shapes: Value
    """A row for each element, which is all -1 if it is not set."""
    sizes: Sizes

    def parts(self) -> list[Value]:
        return [self.values, self.shapes]

    def rebuilt(self, parts: Sequence[Value]) -> Ragged:
        return Ragged(parts[0], parts[1], self.sizes)

    def length(self, b: Builder) -> Value:
        return dim(b, self.shapes, 0)

    def stacked(self, b: Builder, hint: Value | None = None) -> Value:
        shape = self.largest_shape(b, hint)
        is_set = int64(b, b.Greater(b.Gather(self.shapes, 0, axis=1), -1))
        rows = reshape(b, self.values, b.ReduceSum(is_set), shape)
        # An unset element takes the row of zeros that is put in front.
        return b.Gather(_padded(b, rows, 1, 0), b.Mul(b.CumSum(is_set, 0), is_set), axis=0)

    def item(self, b: Builder, index: Value, hint: Value | None = None) -> Value:
        own = b.Gather(self.shapes, index, axis=0)
        shape = self._with_sizes(b, b.Where(b.Less(own, 0), self.largest_shape(b, hint), own))
        start, stop = self._offset(b, index), self._offset(b, b.Add(int64(b, index), 1))
        size = b.ReduceProd(shape, keepdims=0)
        return reshape(b, _resized(b, slice_axis(b, self.values, 0, start, stop), size), shape)

    def resized(self, b: Builder, length: Value) -> Ragged:
        values = slice_axis(b, self.values, 0, 0, self._offset(b, length))
        return Ragged(values, _resized(b, self.shapes, length, -1), self.sizes)

    def overwritten(self, b: Builder, start: Value, rows: Value, *, grows: bool) -> Ragged:
        new = Dense(rows).as_ragged(b, common_sizes(self.sizes, static_sizes(rows)[1:]))
        before, stop = self.resized(b, start), plus(b, start, dim(b, rows, 0))
        values = slice_axis(b, self.values, 0, self._offset(b, stop))
        shapes = slice_axis(b, self.shapes, 0, stop)
        return Ragged(
            _joined(b, before.values, new.values, values),
            _joined(b, before.shapes, new.shapes, shapes),
            new.sizes,
        )

    def as_ragged(self, b: Builder, sizes: Sizes) -> Ragged:
        return replace(self, sizes=sizes)

    def largest_shape(self, b: Builder, hint: Value | None) -> Value:
        least = b.const([[0] * len(self.sizes)], DType.INT64)
        if hint is not None and hint.rank == 1:
            least = b.Max(least, int64(b, hint))
        largest = b.ReduceMax(b.Concat(self.shapes, least, axis=0), [0], keepdims=0)
        return self._with_sizes(b, largest)

    def _with_sizes(self, b: Builder, shape: Value) -> Value:
        return vector(b, *(b.Gather(shape, i) if n < 0 else n for i, n in enumerate(self.sizes)))

    def _offset(self, b: Builder, index: Value) -> Value:
        """Where an element starts in `values`."""
        earlier = b.Max(slice_axis(b, self.shapes, 0, 0, index), 0)
        return b.ReduceSum(b.ReduceProd(earlier, [1], keepdims=0), keepdims=0)


def static_sizes(x: Value) -> Sizes:
    return tuple(size if isinstance(size, int) else -1 for size in shape_of(x))


def common_sizes(first: Sizes, second: Sizes) -> Sizes:
    if len(first) != len(second):
        raise Unsupported("keeps tensors of different ranks in one list")
    return tuple(x if x == y else -1 for x, y in zip(first, second, strict=True))


def with_element_shape(b: Builder, rows: Value, element_shape: Value | None) -> Value:
    """`rows`, reshaped if there may be none: a loop that never runs cannot tell their shape."""
    if element_shape is None or element_shape.rank != 1 or rows.shape is None:
        return rows
    count, *own = rows.shape
    if (isinstance(count, int) and count > 0) or element_shape.shape != (len(own),):
        return rows
    parts: list[Size] = []
    for axis, size in enumerate(own):
        declared, actual = b.Gather(int64(b, element_shape), axis), dim(b, rows, axis + 1)
        if isinstance(size, int) or known_size(declared) in (-1, size):
            parts.append(actual)
        else:
            parts.append(b.Max(declared, actual) if known_size(declared) is None else declared)
    return reshape(b, rows, dim(b, rows, 0), *parts)


def _padded(b: Builder, rows: Value, before: Size, after: Size, fill: int = 0) -> Value:
    if rows.shape is not None and rows.dtype.is_float:
        return pad_axis(b, rows, 0, before, after)
    # ONNX's Pad takes other types only from opset 11 on, and no strings at all.
    blank = "" if rows.dtype is DType.STRING else fill
    ends = [full(b, vector(b, n, dims(b, rows, 1)), blank, rows.dtype) for n in (before, after)]
    return _joined(b, ends[0], rows, ends[1])


def _resized(b: Builder, rows: Value, length: Value, fill: int = 0) -> Value:
    missing = length if length.is_constant else at_least_zero(b, b.Sub(length, dim(b, rows, 0)))
    return slice_axis(b, _padded(b, rows, 0, missing, fill), 0, 0, length)


def _joined(b: Builder, *pieces: Value) -> Value:
    filled = [piece for piece in pieces if piece.shape is None or piece.shape[0] != 0]
    return b.Concat(*filled or pieces[:1], axis=0)
