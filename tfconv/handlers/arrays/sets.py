"""Distinct elements, and operations on sets."""

from __future__ import annotations

from typing import NamedTuple

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.accumulation import count_by_row
from tfconv.handlers.common.positions import (
    Distinct,
    distinct,
    elements,
    length,
    located,
    packed_left,
    positions,
    ravel,
    true_positions,
    unravel,
)
from tfconv.handlers.elementwise.transcendental import has_sign_bit
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    axis_of,
    cast,
    flatten,
    int64,
    product,
    rank_of,
    require_ints,
    reshape,
    slice_axis,
)


@handler("Unique", "UniqueWithCounts", "UniqueV2", "UniqueWithCountsV2")
def unique(
    b: Builder, x: Value, axis: Value | None = None, *, out_idx: DType, node: Node
) -> list[Value]:
    axes = require_ints(axis, "the axis") if axis else []
    along = axis_of(x, axes[0]) if axes else 0
    keys = _identities(b, flatten(b, x))
    if axes and rank_of(x) > 1:
        slices = reshape(b, keys, b.Shape(x))
        found = Distinct(*b.multi("Unique", 4, slices, axis=along, sorted=False))
    else:
        found = distinct(b, keys)
    results = [b.Gather(x, found.first, axis=along)]
    results += [cast(b, found.inverse, out_idx), cast(b, found.counts, out_idx)]
    return results[: len(node.outputs)]


@handler("ListDiff")
def list_diff(b: Builder, x: Value, y: Value, *, out_idx: DType) -> list[Value]:
    kept = true_positions(b, b.Not(_is_among(b, x, y)))
    return [b.Gather(x, kept), cast(b, kept, out_idx)]


class _Sets(NamedTuple):
    """A tensor of `sizes` that holds sets. Each of `members` is in the set at its row."""

    rows: Value
    members: Value
    sizes: list[Value]


@handler("DenseToDenseSetOperation")
def dense_set_operation(b: Builder, x: Value, y: Value, *, set_operation: str) -> list[Value]:
    return _operate(b, set_operation, _dense_sets(b, x), _dense_sets(b, y))


@handler("DenseToSparseSetOperation")
def mixed_set_operation(b: Builder, x: Value, *y: Value, set_operation: str) -> list[Value]:
    return _operate(b, set_operation, _dense_sets(b, x), _sparse_sets(b, *y))


@handler("SparseToSparseSetOperation")
def sparse_set_operation(
    b: Builder, x: list[Value], y: list[Value], *, set_operation: str
) -> list[Value]:
    return _operate(b, set_operation, _sparse_sets(b, *x), _sparse_sets(b, *y))


@handler("SetSize")
def set_size(b: Builder, indices: Value, values: Value, shape: Value) -> Value:
    sets = _sparse_sets(b, indices, values, shape)
    rows = b.Gather(sets.rows, distinct(b, _codes(b, sets.rows, sets.members)).first)
    counts = count_by_row(b, rows, product(b, sets.sizes))
    return cast(b, reshape(b, counts, *sets.sizes), DType.INT32)


def _dense_sets(b: Builder, x: Value) -> _Sets:
    *sizes, width = elements(b, b.Shape(x), "the shape")
    members = flatten(b, x)
    return _Sets(unravel(b, positions(b, members), [product(b, sizes), width])[0], members, sizes)


def _sparse_sets(b: Builder, indices: Value, values: Value, shape: Value) -> _Sets:
    coordinates, sizes = located(b, indices, shape)
    return _Sets(ravel(b, coordinates[:-1], sizes[:-1]), values, sizes[:-1])


def _operate(b: Builder, operation: str, x: _Sets, y: _Sets) -> list[Value]:
    rows, members = b.Concat(x.rows, y.rows, axis=0), b.Concat(x.members, y.members, axis=0)
    codes, count = _codes(b, rows, members), length(b, x.rows)
    union = distinct(b, codes, ordered=True)
    in_x = b.Less(union.first, count)
    in_y = _is_among(b, union.values, slice_axis(b, codes, 0, count))
    conditions = {
        "a-b": b.Not(in_y),
        "b-a": b.Not(in_x),
        "intersection": b.And(in_x, in_y),
        "union": b.Or(in_x, in_y),
    }
    if operation.lower() not in conditions:
        raise Unsupported(f"has an unknown operation, {operation!r}")
    chosen = b.Gather(union.first, true_positions(b, conditions[operation.lower()]))
    indices, shape = packed_left(b, b.Gather(rows, chosen), x.sizes)
    return [indices, b.Gather(members, chosen), shape]


def _codes(b: Builder, rows: Value, members: Value) -> Value:
    """A number for each pair of a row and a member, which sorts as the pair does."""
    ranks = distinct(b, _identities(b, members), ordered=True).inverse
    return b.Add(b.Mul(rows, length(b, members)), ranks)


def _is_among(b: Builder, x: Value, others: Value) -> Value:
    found = distinct(b, _identities(b, b.Concat(others, x, axis=0)))
    count = length(b, others)
    return b.Less(b.Gather(found.first, slice_axis(b, found.inverse, 0, count)), count)


def _identities(b: Builder, x: Value) -> Value:
    """Keys for ONNX's Unique that are equal where the elements are. Every NaN is distinct."""
    if not x.dtype.is_float:
        return x if x.dtype is DType.STRING else int64(b, x)
    is_nan = b.IsNaN(x)
    numbered = distinct(b, b.Where(is_nan, 0, x)).inverse
    if x.dtype.bits == 16:  # TensorFlow hashes these by their bits, so -0 is not 0.
        numbered = b.Add(b.Mul(numbered, 2), int64(b, has_sign_bit(b, x)))
    return b.Where(is_nan, b.Sub(-1, positions(b, x)), numbered)
