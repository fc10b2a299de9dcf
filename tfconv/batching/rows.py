"""A tensor of the fixed-batch graph as the dynamic graph holds it: its rows joined on one axis."""

from __future__ import annotations

from typing import NamedTuple

from tfconv.ir import Builder, Dim, Shape, Value
from tfconv.ir.dims import exact_quotient, product
from tfconv.ir.idioms import Size, dim, reshape, slice_axis, vector
from tfconv.ir.ops import Trait, ops_with


class LostRowsError(Exception):
    """A node cannot be rebuilt for many rows at once. It may still be run for each."""


class Held(NamedTuple):
    value: Value
    """In the dynamic graph."""
    shape: Shape | None
    """In the fixed-batch graph."""
    axis: int | None = None
    """The axis that has the rows as its outermost factor. None if all rows share the value."""


class Batch(NamedTuple):
    fixed: int
    """The number of rows in the source."""
    size: Value
    """The number at run time."""

    def holds(self, shape: Shape, axis: int) -> bool:
        return self.fixed == 1 or exact_quotient(shape[axis], self.fixed) is not None

    def scaled(self, b: Builder, size: Size) -> Value:
        """What the size of an axis with the rows becomes."""
        if isinstance(size, int):
            return self.size if size == self.fixed else b.Mul(self.size, size // self.fixed)
        return b.Mul(self.size, size if self.fixed == 1 else b.Div(size, self.fixed))

    def fixed_size(self, b: Builder, x: Held, axis: int) -> Size:
        """The size that an axis has in the source."""
        if isinstance(size := known_shape(x)[axis], int):
            return size
        found = dim(b, x.value, axis)
        return b.Mul(b.Div(found, self.size), self.fixed) if axis == x.axis else found

    def fixed_sizes(self, b: Builder, x: Held) -> list[Size]:
        return [self.fixed_size(b, x, axis) for axis in range(len(known_shape(x)))]

    def placed(self, b: Builder, x: Held, axis: int) -> Value:
        """With its rows on `axis`. A negative one may lie before the first, as in broadcasting."""
        shape = known_shape(x)
        added = max(-axis - len(shape), 0)
        axis %= len(shape) + added
        if added:
            padded = b.Unsqueeze(x.value, list(range(added)))
            x = Held(padded, (1,) * added + shape, None if x.axis is None else x.axis + added)
        if x.axis is None:
            return self._repeated(b, x, axis)
        return x.value if x.axis == axis else self._moved(b, x, x.axis, axis)

    def _moved(self, b: Builder, x: Held, source: int, destination: int) -> Value:
        if self.fixed != 1:
            raise LostRowsError
        sizes, y = self.fixed_sizes(b, x), x.value
        if not is_same_order(known_shape(x), source, destination):
            y = reshape(b, y, *sizes[:source], self.size, *sizes[source:])
            order = [axis for axis in range(len(sizes) + 1) if axis != source]
            y = b.Transpose(y, perm=[*order[:destination], source, *order[destination:]])
        sizes[destination] = self.scaled(b, sizes[destination])
        return reshape(b, y, *sizes)

    def _repeated(self, b: Builder, x: Held, axis: int) -> Value:
        """Such as a recurrent layer's first state."""
        shape, row = known_shape(x), x.value
        if self.fixed != 1:
            size = shape[axis]
            if not isinstance(size, int) or not self._has_equal_rows(row, axis):
                raise LostRowsError
            row = slice_axis(b, row, axis, 0, size // self.fixed)
        counts = vector(b, [1] * axis, self.size, [1] * (len(shape) - axis - 1))
        return b.Expand(row, counts) if shape[axis] == self.fixed else b.Tile(row, counts)

    def _has_equal_rows(self, x: Value, axis: int) -> bool:
        if (array := x.array) is not None:
            rows = array.swapaxes(0, axis).reshape(self.fixed, -1)
            return bool((rows == rows[0]).all())
        while x.producer and x.op in ops_with(Trait.MOVES_DATA | Trait.POINTWISE):
            x = x.producer.inputs[0]
        return x.op == "ConstantOfShape" or x.scalar is not None


def known_shape(x: Held | Value) -> Shape:
    if x.shape is None:
        raise LostRowsError
    return x.shape


def is_same_order(shape: Shape, a: int, b: int) -> bool:
    """Whether rows on either axis lie alike in memory, so that a Reshape moves them."""
    return elements_before(shape, a) == elements_before(shape, b)


def elements_before(shape: Shape, axis: int) -> Dim:
    return product(shape[:axis])
