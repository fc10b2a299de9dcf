"""Ops that write elements to given indices."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.accumulation import (
    EXTREMES,
    SUMS_AND_PRODUCTS,
    Accumulate,
    Reduction,
    accumulate,
    neutral,
    overwrite,
    rows_like,
)
from tfconv.handlers.common.axes import merged
from tfconv.handlers.common.indices import within_bounds
from tfconv.handlers.common.positions import (
    columns,
    count_to_hold,
    elements,
    inverse,
    ravel,
    true_positions,
    unravel,
)
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import (
    cast,
    dim,
    flatten,
    int64,
    rank_of,
    reshape,
    stack,
    vector,
    zeros,
)

Write = Callable[[Value, Value, Value], Value]
"""Takes a tensor, a vector of its rows, and an update for each."""


def scatter(
    b: Builder, write: Write, x: Value, indices: Value, updates: Value, *, skip_bad: bool = False
) -> Value:
    """Apply `write` to the slices of `x` that the last axis of `indices` names."""
    leading = rank_of(indices) - 1
    depth = rank_of(x) - (rank_of(updates) - leading)
    if depth < 1:
        raise Unsupported("has indices with no coordinates")
    coordinates = columns(b, merged(b, indices, leading), depth)
    sizes = [dim(b, x, axis) for axis in range(depth)]
    rows, updates = ravel(b, coordinates, sizes), merged(b, updates, leading)
    if skip_bad:
        good = true_positions(b, within_bounds(b, coordinates, sizes))
        rows, updates = b.Gather(rows, good), b.Gather(updates, good)
    return reshape(b, write(merged(b, x, depth), rows, updates), b.Shape(x))


def _skips_bad_indices(node: Node) -> bool:
    """Whether indices out of range are ignored: by the op's policy, or under XLA."""
    return node.attrs.get("bad_indices_policy") == "IGNORE" or "xla_compiled" in node.attrs


@handler("ScatterNd", strategies=SUMS_AND_PRODUCTS, linear=True)
def scatter_nd(
    b: Builder, indices: Value, updates: Value, shape: Value, *, node: Node, strategy: Accumulate
) -> Value:
    blank = zeros(b, shape, updates.dtype)
    return tensor_scatter_add(b, blank, indices, updates, node=node, strategy=strategy)


@handler("TensorScatterUpdate", linear=True)
def tensor_scatter_update(
    b: Builder, x: Value, indices: Value, updates: Value, *, node: Node
) -> Value:
    write = partial(overwrite, b)
    return scatter(b, write, x, indices, updates, skip_bad=_skips_bad_indices(node))


@handler("ScatterNdNonAliasingAdd", "TensorScatterAdd", strategies=SUMS_AND_PRODUCTS, linear=True)
def tensor_scatter_add(
    b: Builder, x: Value, indices: Value, updates: Value, *, node: Node, strategy: Accumulate
) -> Value:
    write = partial(strategy, b, "Add")
    return scatter(b, write, x, indices, updates, skip_bad=_skips_bad_indices(node))


@handler("TensorScatterSub", strategies=SUMS_AND_PRODUCTS, linear=True)
def tensor_scatter_sub(
    b: Builder, x: Value, indices: Value, updates: Value, *, node: Node, strategy: Accumulate
) -> Value:
    return tensor_scatter_add(b, x, indices, b.Sub(0, updates), node=node, strategy=strategy)


@handler("TensorScatterMax", "TensorScatterMin", strategies=EXTREMES)
def tensor_scatter_extreme(
    b: Builder, x: Value, indices: Value, updates: Value, *, node: Node, strategy: Accumulate
) -> Value:
    """An update that is NaN changes nothing."""
    reduction: Reduction = "Max" if node.op.endswith("Max") else "Min"
    if x.dtype.is_float:
        updates = b.Where(b.IsNaN(updates), neutral(reduction, x.dtype), updates)
    write = partial(strategy, b, reduction)
    return scatter(b, write, x, indices, updates, skip_bad=_skips_bad_indices(node))


@handler("DynamicStitch", "ParallelDynamicStitch", linear=True)
def dynamic_stitch(b: Builder, indices: list[Value], data: list[Value]) -> Value:
    rows = vector(b, *indices)
    pieces = [merged(b, x, rank_of(index)) for index, x in zip(indices, data, strict=True)]
    updates = b.Concat(*pieces, axis=0)
    return overwrite(b, rows_like(b, updates, count_to_hold(b, rows), 0), rows, updates)


@handler("DynamicPartition", linear=True)
def dynamic_partition(
    b: Builder, x: Value, partitions: Value, *, num_partitions: int
) -> list[Value]:
    rows, ids = merged(b, x, rank_of(partitions)), flatten(b, partitions)
    return [b.Gather(rows, true_positions(b, b.Equal(ids, i))) for i in range(num_partitions)]


@handler("InvertPermutation")
def invert_permutation(b: Builder, x: Value) -> Value:
    return cast(b, inverse(b, int64(b, x)), x.dtype)


@handler("InplaceUpdate", linear=True)
def update_rows(b: Builder, x: Value, rows: Value, updates: Value) -> Value:
    return overwrite(b, x, _wrapped(b, x, rows), updates)


@handler("InplaceAdd", linear=True)
def add_to_rows(b: Builder, x: Value, rows: Value, updates: Value) -> Value:
    return accumulate(b, "Add", x, _wrapped(b, x, rows), updates)


@handler("InplaceSub", linear=True)
def subtract_from_rows(b: Builder, x: Value, rows: Value, updates: Value) -> Value:
    return add_to_rows(b, x, rows, b.Sub(0, updates))


def _wrapped(b: Builder, x: Value, rows: Value) -> Value:
    return b.Mod(int64(b, rows), dim(b, x, 0), fmod=0)


@handler("UnravelIndex")
def unravel_index(b: Builder, flat: Value, shape: Value) -> Value:
    coordinates = unravel(b, int64(b, flat), elements(b, shape, "its shape"))
    return cast(b, stack(b, coordinates), flat.dtype)
