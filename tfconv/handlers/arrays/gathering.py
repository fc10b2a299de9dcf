"""Ops that pick elements by index."""

from __future__ import annotations

from tfconv.handlers.common.indices import (
    as_indices,
    clamped,
    is_loop_counter,
    one_hot_mask,
    within_bounds,
)
from tfconv.handlers.common.positions import ravel
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Value
from tfconv.ir.control import along_axis
from tfconv.ir.idioms import (
    axis_of,
    cast,
    dim,
    dims,
    int64,
    move_axis,
    product,
    rank_of,
    require_int,
    reshape,
    static_dim,
    unstack,
    vector,
    zeros,
)


@handler("Gather", "GatherV2", linear=True, limits="a constant axis if it has batch dims")
def gather(
    b: Builder,
    x: Value,
    indices: Value,
    axis: Value | None = None,
    *,
    batch_dims: int = 0,
    xla_compiled: bool = False,
) -> Value:
    if axis and not axis.is_constant and batch_dims == 0:
        return along_axis(
            b,
            x,
            axis,
            lambda b, at: [gather(b, x, indices, b.const(at), xla_compiled=xla_compiled)],
        )[0]
    along = require_int(axis, "the axis") if axis else 0
    if batch_dims < 0:
        batch_dims += rank_of(indices)
    if xla_compiled and not is_loop_counter(indices):
        indices = clamped(b, as_indices(b, indices), dim(b, x, along or batch_dims))
    if batch_dims == 0:
        return b.Gather(x, as_indices(b, indices), axis=along)
    along, picked = axis_of(x, along) or batch_dims, rank_of(indices) - batch_dims
    if picked == 1 and batch_dims == along == rank_of(x) - 1:
        return b.GatherElements(x, as_indices(b, indices), axis=along)
    cells = b.Unsqueeze(int64(b, indices), [-1])
    y = b.GatherND(move_axis(b, x, along, batch_dims), cells, batch_dims=batch_dims)
    # The axes that came before `along` now follow the picked ones.
    order = list(range(rank_of(y)))
    moved = order[batch_dims : along + picked]
    order[batch_dims : along + picked] = moved[picked:] + moved[:picked]
    return b.Transpose(y, perm=order)


@handler("GatherNd", linear=True, limits="indices whose last dim is fixed")
def gather_nd(
    b: Builder,
    x: Value,
    indices: Value,
    *,
    bad_indices_policy: str = "",
    xla_compiled: bool = False,
) -> Value:
    depth = static_dim(indices, -1, "the last dim of its indices")
    if depth == 0:
        return b.Expand(x, vector(b, dims(b, indices, 0, -1), b.Shape(x)))
    if bad_indices_policy == "IGNORE":
        return _gather_or_zeros(b, x, unstack(b, int64(b, indices), depth, -1))
    if xla_compiled:
        indices = clamped(b, int64(b, indices), dims(b, x, 0, depth))
    if depth == 1:
        return b.Gather(x, b.Squeeze(as_indices(b, indices), [-1]), axis=0)
    return b.GatherND(x, int64(b, indices))


def _gather_or_zeros(b: Builder, x: Value, coordinates: list[Value]) -> Value:
    """An index out of range reads a slice of zeros, which is put after the last slice of `x`."""
    sizes = [dim(b, x, axis) for axis in range(len(coordinates))]
    count, rest = product(b, sizes), dims(b, x, len(sizes))
    slices = b.Concat(reshape(b, x, count, rest), zeros(b, vector(b, 1, rest), x.dtype), axis=0)
    rows = b.Where(within_bounds(b, coordinates, sizes), ravel(b, coordinates, sizes), count)
    return b.Gather(slices, rows, axis=0)


@handler("OneHot")
def one_hot(b: Builder, indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Value:
    """An index out of range gives a row of `off`; ONNX's OneHot counts negatives from the end."""
    is_hot = one_hot_mask(b, indices, depth, axis)
    if on.scalar == 1 and off.scalar == 0:
        return cast(b, is_hot, on.dtype)
    return b.Where(is_hot, on, off)
