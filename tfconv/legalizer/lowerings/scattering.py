"""ScatterND and ScatterElements, for targets that lack them."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, dim, flatten, iota, rank_of, reshape, sizes_of
from tfconv.legalizer.lowerings.gathering import element_positions, rows_and_positions
from tfconv.legalizer.lowerings.idioms import index
from tfconv.legalizer.registry import lowering


@lowering("ScatterND")
def scatter_rows(
    b: Builder, x: Value, indices: Value, updates: Value, *, reduction: str = "none"
) -> Value | None:
    """A list of whole rows is one ScatterElements."""
    is_rows = indices.shape is not None and indices.shape[1:] == (1,)
    if reduction != "none" or not is_rows or not _has_scatter(b):
        return None
    rows = reshape(b, indices, dim(b, indices, 0), [1] * (rank_of(updates) - 1))
    return b.ScatterElements(x, b.Expand(rows, b.Shape(updates)), updates)


@lowering("ScatterND")
def scatter_nd(
    b: Builder, x: Value, indices: Value, updates: Value, *, reduction: str = "none"
) -> Value | None:
    if reduction != "none":
        return None
    rows, positions = rows_and_positions(b, x, indices)
    positions = flatten(b, positions)
    updates = reshape(b, updates, dim(b, positions, 0), *sizes_of(b, rows)[1:])
    return reshape(b, _overwritten(b, rows, positions, updates), b.Shape(x))


@lowering("ScatterElements")
def scatter_elements(
    b: Builder, x: Value, indices: Value, updates: Value, *, axis: int, reduction: str = "none"
) -> Value | None:
    if reduction != "none":
        return None
    positions = flatten(b, element_positions(b, x, indices, axis))
    return reshape(b, _overwritten(b, flatten(b, x), positions, flatten(b, updates)), b.Shape(x))


def _has_scatter(b: Builder) -> bool:
    return b.target.has("Scatter") or b.target.has("ScatterElements")


def _overwritten(b: Builder, rows: Value, positions: Value, updates: Value) -> Value:
    own = iota(b, dim(b, rows, 0))
    new = b.Add(iota(b, dim(b, positions, 0)), dim(b, rows, 0))
    if _has_scatter(b):
        sources = b.ScatterElements(own, positions, new)
    else:  # Each row is set beside every update, and takes the last that names it.
        own = b.Unsqueeze(own, [1])
        is_named = cast(b, b.Equal(index(b, own), positions), DType.INT32)
        offers = [cast(b, own, DType.INT32), b.Mul(is_named, cast(b, new, DType.INT32))]
        sources = b.ReduceMax(b.Concat(*offers, axis=1), [1], keepdims=0)
    return b.Gather(b.Concat(rows, updates, axis=0), sources)
