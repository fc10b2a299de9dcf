"""Count the values in each row, into a sparse tensor."""

from __future__ import annotations

from tfconv.handlers.arrays.counting import bincount
from tfconv.handlers.common.positions import (
    as_column,
    columns,
    count_to_hold,
    distinct,
    length,
    positions,
    rows_and_places,
    true_positions,
    unravel,
)
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import flatten, int64, rank_of, stack, static_dim, vector


@handler("DenseCountSparseOutput")
def count_dense(b: Builder, x: Value, weights: Value, *, node: Node) -> list[Value]:
    if rank_of(x) == 1:
        return _counted(b, x, weights, node)
    rows = flatten(b, b.Expand(as_column(b, positions(b, x)), b.Shape(x)))
    return _counted(b, x, weights, node, (rows, length(b, x)))


@handler("SparseCountSparseOutput")
def count_sparse(
    b: Builder, indices: Value, x: Value, shape: Value, weights: Value, *, node: Node
) -> list[Value]:
    if static_dim(shape, 0, "the rank of the sparse tensor") == 1:
        return _counted(b, x, weights, node)
    return _counted(b, x, weights, node, (columns(b, indices, 1)[0], b.Gather(shape, 0)))


@handler("RaggedCountSparseOutput")
def count_ragged(b: Builder, splits: Value, x: Value, weights: Value, *, node: Node) -> list[Value]:
    rows, _ = rows_and_places(b, splits, length(b, x))
    return _counted(b, x, weights, node, (rows, b.Sub(length(b, splits), 1)))


def _counted(
    b: Builder, x: Value, weights: Value, node: Node, batch: tuple[Value, Value] | None = None
) -> list[Value]:
    """`batch` is each value's row, and the number of rows."""
    least, most, is_binary = (node.attrs[k] for k in ("minlength", "maxlength", "binary_output"))
    ids = flatten(b, int64(b, x))
    width = b.const(most) if most >= 0 else b.Max(count_to_hold(b, ids), max(least, 1))
    keys = b.Add(b.Mul(batch[0], width), ids) if batch else ids
    is_counted = b.Less(ids, width)
    cells = distinct(b, b.Where(is_counted, keys, -1), ordered=True)
    totals = bincount(b, cells.inverse, length(b, cells.values), weights, binary_output=is_binary)
    kept = true_positions(b, b.Greater(cells.values, -1))
    sizes = [batch[1], width] if batch else [width]
    indices = stack(b, unravel(b, b.Gather(cells.values, kept), sizes), axis=1)
    return [indices, b.Gather(totals, kept), vector(b, *sizes)]
