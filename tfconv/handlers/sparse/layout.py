"""Sparse tensors, which are three tensors: `indices`, `values` and a dense `shape`."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

from tfconv.handlers.arrays.accumulation import (
    overwrite,
    place,
)
from tfconv.handlers.arrays.scatter import scatter
from tfconv.handlers.common.indices import within_bounds
from tfconv.handlers.common.positions import (
    argsort,
    as_column,
    columns,
    elements,
    inverse,
    length,
    located,
    ravel,
    repeated,
    true_positions,
    unravel,
)
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import (
    full,
    int64,
    pad_axis,
    product,
    rank_of,
    require_int,
    reshape,
    slice_axis,
    stack,
    vector,
)
from tfconv.ir.ops.operands import checked_axis


@handler("SparseToDense", linear=True)
def sparse_to_dense(
    b: Builder,
    indices: Value,
    shape: Value,
    values: Value,
    default: Value,
    *,
    validate_indices: bool,
    xla_compiled: bool = False,
) -> Value:
    indices = int64(b, indices if rank_of(indices) == 2 else reshape(b, indices, [-1, 1]))
    dense, values = b.Expand(default, int64(b, shape)), repeated(b, values, length(b, indices))
    if validate_indices and not xla_compiled:  # Then no index recurs.
        return b.ScatterND(dense, indices, values)
    return scatter(b, partial(overwrite, b), dense, indices, values, skip_bad=xla_compiled)


@handler("SparseReshape")
def sparse_reshape(b: Builder, indices: Value, shape: Value, new_shape: Value) -> list[Value]:
    coordinates, sizes = located(b, indices, shape)
    asked = elements(b, new_shape, "the new shape")
    rest = b.Div(product(b, sizes), b.Max(b.Abs(product(b, asked)), 1))
    new_sizes = [b.Where(b.Equal(size, -1), rest, size) for size in asked]
    moved = unravel(b, ravel(b, coordinates, sizes), new_sizes)
    return [stack(b, moved, axis=1), vector(b, *new_sizes)]


@handler("SparseReorder", linear=True)
def sparse_reorder(b: Builder, indices: Value, values: Value, shape: Value) -> list[Value]:
    order = argsort(b, ravel(b, *located(b, indices, shape)))
    return [b.Gather(indices, order), b.Gather(values, order)]


@handler("SparseFillEmptyRows", linear=True)
def sparse_fill_empty_rows(
    b: Builder, indices: Value, values: Value, shape: Value, default: Value
) -> list[Value]:
    (rows,) = columns(b, indices, 1)
    everywhere = full(b, b.Gather(shape, [0]), True, DType.BOOL)
    is_empty = place(b, everywhere, rows, full(b, b.Shape(rows), False, DType.BOOL))
    empty_rows = true_positions(b, is_empty)
    new_indices = pad_axis(b, as_column(b, empty_rows), 1, 0, b.Sub(b.Size(shape), 1))
    new_values = repeated(b, default, length(b, empty_rows))
    order = argsort(b, vector(b, rows, empty_rows))
    return [
        b.Gather(b.Concat(indices, new_indices, axis=0), order),
        b.Gather(b.Concat(values, new_values, axis=0), order),
        is_empty,
        slice_axis(b, inverse(b, order), 0, 0, length(b, rows)),
    ]


@handler("SparseSlice", linear=True)
def sparse_slice(
    b: Builder, indices: Value, values: Value, shape: Value, start: Value, size: Value
) -> list[Value]:
    shape = b.Max(b.Min(b.Sub(shape, start), size), 0)
    indices = b.Sub(indices, start)
    kept = true_positions(b, within_bounds(b, *located(b, indices, shape)))
    return [b.Gather(indices, kept), b.Gather(values, kept), shape]


@handler("SparseSplit", limits="a constant axis", linear=True)
def sparse_split(
    b: Builder, axis: Value, indices: Value, values: Value, shape: Value, *, num_split: int
) -> list[Value]:
    """The first parts are one longer where the axis does not divide evenly."""
    sizes = located(b, indices, shape)[1]
    at = checked_axis(require_int(axis, "the axis"), len(sizes))
    share, extra = b.Div(sizes[at], num_split), b.Mod(sizes[at], num_split)
    edges = [b.Add(b.Mul(share, i), b.Min(extra, i)) for i in range(num_split + 1)]
    parts = []
    for start, stop in pairwise(edges):
        corner = vector(b, [0] * at, start, [0] * (len(sizes) - at - 1))
        extent = vector(b, *sizes[:at], b.Sub(stop, start), *sizes[at + 1 :])
        parts.append(sparse_slice(b, indices, values, shape, corner, extent))
    return [part[output] for output in range(3) for part in parts]


@handler("SparseConcat", linear=True)
def sparse_concat(
    b: Builder, indices: list[Value], values: list[Value], shapes: list[Value], *, concat_dim: int
) -> list[Value]:
    rank = len(located(b, indices[0], shapes[0])[1])
    along = [int(axis == checked_axis(concat_dim, rank)) for axis in range(rank)]
    shape, moved = shapes[0], indices[:1]
    for next_indices, next_shape in zip(indices[1:], shapes[1:], strict=True):
        moved.append(b.Add(next_indices, b.Mul(shape, along)))
        shape = b.Add(shape, b.Mul(next_shape, along))
    return [*sparse_reorder(b, b.Concat(*moved, axis=0), b.Concat(*values, axis=0), shape), shape]
