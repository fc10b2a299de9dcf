"""Arithmetic on sparse tensors."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.accumulation import (
    Reduction,
    accumulate,
    count_by_row,
    neutral,
    place,
    rows_like,
)
from tfconv.handlers.arrays.scatter import scatter
from tfconv.handlers.common.axes import transposed
from tfconv.handlers.common.positions import (
    as_column,
    columns,
    distinct,
    elements,
    length,
    located,
    ravel,
    true_positions,
)
from tfconv.handlers.registry import handler
from tfconv.handlers.sparse.layout import sparse_reorder
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    cast,
    full,
    product,
    rank_of,
    require_ints,
    reshape,
    slice_axis,
    stack,
    vector,
)
from tfconv.ir.ops.operands import checked_axis


class _Spread(NamedTuple):
    """A sparse tensor's values at some indices: 0 where it has no entry."""

    values: Value
    is_present: Value


@handler("SparseTensorDenseMatMul")
def sparse_matmul(
    b: Builder,
    indices: Value,
    values: Value,
    shape: Value,
    y: Value,
    *,
    adjoint_a: bool,
    adjoint_b: bool,
) -> Value:
    rows, inner = columns(b, indices, 2)[:: -1 if adjoint_a else 1]
    terms = b.Mul(as_column(b, values), b.Gather(transposed(b, y, adjoint_b), inner))
    zeros = rows_like(b, terms, b.Gather(shape, int(adjoint_a)), 0)
    return accumulate(b, "Add", zeros, rows, terms)


@handler("SparseTensorDenseAdd", linear=True)
def sparse_plus_dense(b: Builder, indices: Value, values: Value, shape: Value, y: Value) -> Value:
    cells = reshape(b, indices, length(b, values), rank_of(y))
    return scatter(b, partial(accumulate, b, "Add"), y, cells, values)


@handler("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv")
def sparse_with_dense(
    b: Builder, indices: Value, values: Value, shape: Value, y: Value, *, node: Node
) -> Value:
    """`y` is broadcast to the sparse tensor, and matters only where that has entries."""
    coordinates, sizes = located(b, indices, shape)
    y_sizes = elements(b, b.Shape(y), "the dense operand's shape")
    pairs = zip(coordinates[len(sizes) - len(y_sizes) :], y_sizes, strict=True)
    clamped = [b.Min(at, b.Sub(size, 1)) for at, size in pairs]
    picked = b.GatherND(y, stack(b, clamped, axis=1)) if clamped else y
    return b.apply(node.op.removeprefix("SparseDenseCwise"), values, picked)


@handler("SparseAdd")
def sparse_add(b: Builder, x: list[Value], y: list[Value], threshold: Value) -> list[Value]:
    """A sum of two entries that is smaller than the threshold is left out."""
    indices, (left, has_left), (right, has_right) = _side_by_side(b, x, y)
    sums = b.Add(left, right)
    is_large = b.LessOrEqual(cast(b, threshold, sums.dtype), b.Abs(sums))
    vanishes = b.And(b.And(has_left, has_right), b.Not(is_large))
    kept = true_positions(b, b.Not(vanishes))
    return [b.Gather(indices, kept), b.Gather(sums, kept), x[2]]


@handler("SparseSparseMaximum", "SparseSparseMinimum")
def sparse_extreme(b: Builder, x: list[Value], y: list[Value], *, node: Node) -> list[Value]:
    indices, (left, _), (right, _) = _side_by_side(b, x, y)
    return [indices, b.Max(left, right) if node.op.endswith("Maximum") else b.Min(left, right)]


def _side_by_side(b: Builder, x: list[Value], y: list[Value]) -> tuple[Value, _Spread, _Spread]:
    """The indices at which either tensor has an entry, and what each holds there."""
    indices = b.Concat(x[0], y[0], axis=0)
    union = distinct(b, ravel(b, *located(b, indices, x[2])), ordered=True)
    count, middle = length(b, union.first), length(b, x[1])

    def spread(values: Value, rows: Value) -> _Spread:
        present = full(b, b.Shape(rows), True, DType.BOOL)
        return _Spread(*(place(b, rows_like(b, v, count, 0), rows, v) for v in (values, present)))

    left = spread(x[1], slice_axis(b, union.inverse, 0, 0, middle))
    return (
        b.Gather(indices, union.first),
        left,
        spread(y[1], slice_axis(b, union.inverse, 0, middle)),
    )


@handler("SparseReduceSum", "SparseReduceMax", limits="constant axes")
def sparse_reduce(
    b: Builder,
    indices: Value,
    values: Value,
    shape: Value,
    axes: Value,
    *,
    keep_dims: bool,
    node: Node,
) -> Value:
    """Only the entries take part; where there are none the result is 0."""
    coordinates, sizes = located(b, indices, shape)
    gone = {checked_axis(axis, len(sizes)) for axis in require_ints(axes, "the axes")}
    left = [b.const(1) if axis in gone else size for axis, size in enumerate(sizes)]
    rows = ravel(b, [b.Mul(at, int(i not in gone)) for i, at in enumerate(coordinates)], left)
    reduction: Reduction = "Add" if node.op == "SparseReduceSum" else "Max"
    base = rows_like(b, values, product(b, left), neutral(reduction, values.dtype))
    totals = accumulate(b, reduction, base, rows, values)
    if reduction == "Max":
        totals = b.Where(b.Greater(count_by_row(b, rows, length(b, base)), 0), totals, 0)
    return reshape(b, totals, *(n for i, n in enumerate(left) if keep_dims or i not in gone))


@handler("SparseReduceSumSparse", "SparseReduceMaxSparse", limits="constant axes")
def sparse_reduce_to_sparse(
    b: Builder,
    indices: Value,
    values: Value,
    shape: Value,
    axes: Value,
    *,
    keep_dims: bool,
    node: Node,
) -> list[Value]:
    coordinates, sizes = located(b, indices, shape)
    gone = {checked_axis(axis, len(sizes)) for axis in require_ints(axes, "the axes")}
    scale = [int(axis not in gone) for axis in range(len(sizes))]
    left = [size if kept else b.const(1) for size, kept in zip(sizes, scale, strict=True)]
    keys = ravel(b, list(map(b.Mul, coordinates, scale)), left)
    groups = distinct(b, keys, ordered=True)
    reduction: Reduction = "Add" if node.op == "SparseReduceSumSparse" else "Max"
    base = rows_like(b, values, length(b, groups.first), neutral(reduction, values.dtype))
    shown = b.const([axis for axis, kept in enumerate(scale) if kept or keep_dims], DType.INT64)
    return [
        b.Gather(b.Mul(b.Gather(indices, groups.first), scale), shown, axis=1),
        accumulate(b, reduction, base, groups.inverse, values),
        b.Gather(vector(b, *left), shown),
    ]


@handler("SparseSoftmax")
def sparse_softmax(b: Builder, indices: Value, values: Value, shape: Value) -> Value:
    """The results are in the order of the sorted indices."""
    indices, values = sparse_reorder(b, indices, values, shape)
    coordinates, sizes = located(b, indices, shape)
    if len(sizes) < 2:
        raise Unsupported("needs a sparse tensor of rank 2 or more")
    rows = distinct(b, ravel(b, coordinates[:-1], sizes[:-1]))

    def over_each_row(reduction: Reduction, x: Value) -> Value:
        base = rows_like(b, x, length(b, rows.values), neutral(reduction, x.dtype))
        totals = accumulate(b, reduction, base, rows.inverse, x, is_sorted=True)
        return b.Gather(totals, rows.inverse)

    powers = b.Exp(b.Sub(values, over_each_row("Max", values)))
    return b.Div(powers, over_each_row("Add", powers))
