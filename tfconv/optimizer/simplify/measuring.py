"""Compute symbolic sizes at run time, for a rule that needs a shape which the graph lacks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

from tfconv.ir import Builder, Dim, DType, Graph, Shape, Value
from tfconv.ir.dims import Variable, broadcast_dim
from tfconv.ir.idioms import full, product, vector
from tfconv.ir.rewrite import Declined
from tfconv.optimizer.simplify.reshapes import reshaped_to


class SizeBuilder:
    """Builds nodes for symbolic sizes from the shapes of the graph's inputs and of `tensors`."""

    def __init__(self, b: Builder, tensors: Iterable[Value]) -> None:
        self.b = b
        self._axes: dict[Dim, tuple[Value, int]] = {}
        graph: Graph | None = b.graph
        while graph:
            self.add(graph.inputs)
            graph = graph.parent
        self.add(tensors)

    def add(self, tensors: Iterable[Value]) -> None:
        for tensor in tensors:
            for axis, dim in enumerate(tensor.shape or ()):
                self._axes.setdefault(dim, (tensor, axis))

    def vector(self, dims: Sequence[Dim]) -> Value:
        """`dims` as an int64 vector. Raises Declined if a size cannot be computed."""
        return vector(self.b, *(dim if isinstance(dim, int) else self._size(dim) for dim in dims))

    def reshape(self, x: Value, shape: Shape) -> Value:
        return reshaped_to(self.b, x, shape) or self.b.Reshape(x, self.vector(shape), allowzero=1)

    def expand(self, x: Value, shape: Shape) -> Value:
        """`x`, broadcast to a `shape` of the same rank."""
        pairs = zip(x.shape or (), shape, strict=True)
        sizes = [1 if have == want else want for have, want in pairs]
        if set(sizes) <= {1}:
            return x
        return self.b.refine(self.b.Expand(x, self.vector(sizes)), shape)

    def _size(self, dim: Dim) -> Value:
        """`dim` as an int64 vector of one element."""
        b = self.b
        if isinstance(dim, int):
            return b.const([dim])
        if dim in self._axes:
            tensor, axis = self._axes[dim]
            return b.Shape(tensor, start=axis, end=axis + 1)
        if variable := dim.variable:
            return self._broadcast_size(variable)
        terms = []
        for variables, number in dim.terms.items():
            sizes: list[Dim] = [*(variable.symbol for variable in variables), number]
            terms.append(product(b, [self._size(size) for size in sizes if size != 1]))
        return reduce(b.Add, terms)

    def _broadcast_size(self, variable: Variable) -> Value:
        if variable.function is not broadcast_dim:
            raise Declined("is not fused: one of its sizes cannot be computed beforehand")
        first, *others = map(self._size, sorted(variable.operands, key=repr))
        return self.b.Shape(reduce(self.b.Expand, others, full(self.b, first, 0, DType.INT64)))
