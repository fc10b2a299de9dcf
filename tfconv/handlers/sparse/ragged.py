"""Ragged tensors: flat values, and for each ragged axis a partition of them into rows."""

from __future__ import annotations

from functools import reduce

from tfconv.errors import Unsupported
from tfconv.handlers.common.positions import (
    as_column,
    count_to_hold,
    elements,
    length,
    lengths_of,
    places,
    positions,
    repeated,
    rows_and_places,
    splits_of,
    true_positions,
    unravel,
)
from tfconv.handlers.registry import handler
from tfconv.handlers.sparse.layout import sparse_fill_empty_rows
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast, dims, flatten, int64, iota, product, rank_of, stack, vector


@handler("RaggedRange")
def ragged_range(
    b: Builder, starts: Value, limits: Value, deltas: Value, *, node: Node
) -> list[Value]:
    if starts.dtype.is_float:
        steps = b.Ceil(b.Div(b.Sub(limits, starts), deltas))
    else:
        span = b.Mul(b.Sub(int64(b, limits), int64(b, starts)), b.Sign(int64(b, deltas)))
        stride = b.Abs(int64(b, deltas))
        steps = b.Div(b.Add(span, b.Sub(stride, 1)), stride)
    lengths = flatten(b, b.Max(int64(b, steps), 0))
    splits = splits_of(b, lengths)
    rows, within = rows_and_places(b, splits)
    start, delta = (b.Gather(repeated(b, x, length(b, lengths)), rows) for x in (starts, deltas))
    values = b.Add(start, b.Mul(delta, cast(b, within, starts.dtype)))
    return [cast(b, splits, node.output.dtype), values]


@handler("RaggedGather", linear=True)
def ragged_gather(
    b: Builder, nested_splits: list[Value], values: Value, indices: Value
) -> list[Value]:
    sizes = elements(b, b.Shape(indices), "the indices' shape")
    results = [
        b.Mul(iota(b, b.Add(product(b, sizes[:axis]), 1)), sizes[axis])
        for axis in range(1, len(sizes))
    ]
    wanted = flatten(b, int64(b, indices))
    for splits in [int64(b, splits) for splits in nested_splits]:
        results.append(splits_of(b, b.Gather(lengths_of(b, splits), wanted)))
        rows, within = rows_and_places(b, results[-1])
        wanted = b.Add(b.Gather(b.Gather(splits, wanted), rows), within)
    return [*(cast(b, x, nested_splits[0].dtype) for x in results), b.Gather(values, wanted)]


@handler("RaggedTensorToSparse", linear=True)
def ragged_to_sparse(b: Builder, nested_splits: list[Value], values: Value) -> list[Value]:
    coordinates, sizes = _located(b, nested_splits, ["ROW_SPLITS"] * len(nested_splits))
    flat = flatten(b, values)
    if rank_of(values) > 1:
        value_sizes = elements(b, b.Shape(values), "the values' shape")
        rows, *inner = unravel(b, positions(b, flat), value_sizes)
        coordinates = [*(b.Gather(at, rows) for at in coordinates), *inner]
    return [stack(b, coordinates, axis=1), flat, vector(b, *sizes, dims(b, values, 1))]


@handler("RaggedTensorToTensor", linear=True)
def ragged_to_dense(
    b: Builder,
    shape: Value,
    values: Value,
    default: Value,
    partitions: list[Value],
    *,
    row_partition_types: list[str],
) -> Value:
    """A size of -1 in `shape`, or a scalar `shape`, asks for just enough room."""
    coordinates, sizes = _located(b, partitions, row_partition_types)
    indices, inside = stack(b, coordinates, axis=1), []
    for axis in range(len(sizes)) if rank_of(shape) else ():
        asked = b.Gather(int64(b, shape), axis)
        if asked.scalar != -1:
            sizes[axis] = b.Where(b.Less(asked, 0), sizes[axis], asked)
            inside.append(b.Less(coordinates[axis], sizes[axis]))
    if inside:
        kept = true_positions(b, reduce(b.And, inside))
        indices, values = b.Gather(indices, kept), b.Gather(values, kept)
    return b.ScatterND(b.Expand(default, vector(b, *sizes, dims(b, values, 1))), indices, values)


@handler("RaggedFillEmptyRows", linear=True)
def ragged_fill_empty_rows(
    b: Builder, rows: Value, values: Value, count: Value, default: Value
) -> list[Value]:
    indices, *rest = sparse_fill_empty_rows(
        b, as_column(b, rows), values, vector(b, count), default
    )
    return [flatten(b, indices), *rest]


def _located(
    b: Builder, partitions: list[Value], kinds: list[str]
) -> tuple[list[Value], list[Value]]:
    """Each value's coordinates, and the sizes of the smallest dense tensor that holds them."""
    partitions = [cast(b, partition, DType.INT64) for partition in partitions]
    if kinds[0] == "FIRST_DIM_SIZE":
        sizes, partitions, kinds = (
            [b.Gather(flatten(b, partitions[0]), 0)],
            partitions[1:],
            kinds[1:],
        )
    else:
        sizes = [b.Sub(length(b, partitions[0]), 1)]
    coordinates: list[Value] = []
    for partition, kind in zip(partitions, kinds, strict=True):
        if kind == "ROW_SPLITS":
            rows, within = rows_and_places(b, partition)
        elif kind == "VALUE_ROWIDS":
            rows, within = partition, places(b, partition)
        else:
            raise Unsupported(f"has a row partition of the unknown kind {kind!r}")
        coordinates = [*([b.Gather(at, rows) for at in coordinates] or [rows]), within]
        sizes.append(count_to_hold(b, within))
    return coordinates, sizes
