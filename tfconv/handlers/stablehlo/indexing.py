"""gather and scatter. Both move windows of an operand, whose starts an index tensor holds.

An axis is labeled by its number in the operand, or as ("batch", n) for an axis of the indices.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

from tfconv.handlers.arrays.accumulation import accumulate, overwrite, place
from tfconv.handlers.common.operands import Call
from tfconv.handlers.common.positions import ravel
from tfconv.handlers.registry import handler
from tfconv.handlers.stablehlo.bodies import Body
from tfconv.handlers.stablehlo.operands import (
    arranged,
    clamped_start,
    expanded,
    is_whole,
    scalars,
    transposed,
)
from tfconv.handlers.stablehlo.slicing import window_of
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import (
    along,
    cast,
    dim,
    int64,
    iota,
    pad_axis,
    product,
    rank_of,
    reshape,
    shape_of,
    sizes_of,
    slice_axis,
    static_dim,
    vector,
)
from tfconv.ir.regions import Region

_GATHER_NAMES = """offset_dims collapsed_slice_dims start_index_map operand_batching_dims
    start_indices_batching_dims""".split()
_SCATTER_NAMES = """update_window_dims inserted_window_dims scattered_dims_to_operand_dims
    input_batching_dims scatter_indices_batching_dims""".split()


class _Windows(NamedTuple):
    starts: dict[int, Value]
    """For each indexed axis of the operand, a tensor of the `batch` sizes."""
    batching: dict[int, int]
    """For each batching axis of the operand, its batch axis."""
    batch: list[Value]
    spanned: list[int]
    """The operand's axes that the result or the updates also have."""
    labels: list[Any]
    """Of the result or the updates."""

    @property
    def batch_labels(self) -> list[Any]:
        return [("batch", axis) for axis in range(len(self.batch))]


def _windows(
    b: Builder, x: Value, indices: Value, attrs: dict[str, Any], names: list[str]
) -> _Windows:
    window_dims, collapsed, indexed, own, theirs = (attrs.get(name) or [] for name in names)
    vector_dim = attrs.get("index_vector_dim", 0)
    batch = [size for axis, size in enumerate(sizes_of(b, indices)) if axis != vector_dim]
    starts = {
        axis: _component(b, indices, vector_dim, position) for position, axis in enumerate(indexed)
    }
    batching = {axis: n - (n > vector_dim) for axis, n in zip(own, theirs, strict=True)}
    spanned = [axis for axis in range(rank_of(x)) if axis not in (*collapsed, *own)]
    supplies = iter(("batch", axis) for axis in range(len(batch))), iter(spanned)
    labels = [next(supplies[axis in window_dims]) for axis in range(len(batch) + len(spanned))]
    return _Windows(starts, batching, batch, spanned, labels)


def _component(b: Builder, indices: Value, axis: int, position: int) -> Value:
    """One element of each index vector, in int64."""
    node = indices.producer
    if axis == rank_of(indices):
        x = indices
    elif node and node.op == "Concat" and all(shape_of(y)[axis] == 1 for y in node.inputs):
        is_stack = node.attrs["axis"] == axis
        x = b.Squeeze(node.inputs[position] if is_stack else indices, [axis])
    elif static_dim(indices, axis, "the length of an index") == 1:
        x = b.Squeeze(indices, [axis])
    else:
        x = b.Gather(indices, position, axis=axis)
    return int64(b, b.Min(x, DType.INT64.highest) if x.dtype is DType.UINT64 else x)


def _coordinates(
    b: Builder, windows: _Windows, starts: dict[int, Value], sizes: dict[int, Value]
) -> dict[int, Value]:
    """Each element's index on the indexed and batching axes, to broadcast to batch + `sizes`."""
    count, rank = len(windows.batch), len(windows.batch) + len(sizes)
    found = {
        axis: along(b, iota(b, windows.batch[n]), n, rank) for axis, n in windows.batching.items()
    }
    for axis, start in starts.items():
        found[axis] = b.Unsqueeze(start, list(range(count, rank))) if sizes else start
    for position, (axis, size) in enumerate(sizes.items(), count):
        offsets = along(b, iota(b, size), position, rank)
        found[axis] = b.Add(found[axis], offsets) if axis in found else offsets
    return dict(sorted(found.items()))


@handler("stablehlo.gather", "stablehlo.dynamic_gather", linear=True)
def gather(
    b: Builder, x: Value, indices: Value, sizes: Value | None = None, *, node: Node
) -> Value:
    return gather_windows(b, x, indices, scalars(b, sizes or node.attrs["slice_sizes"]), node.attrs)


def gather_windows(
    b: Builder, x: Value, indices: Value, sizes: Sequence[Value], attrs: dict[str, Any]
) -> Value:
    """A start that would put a window out of range is moved until it fits."""
    windows, lengths = _windows(b, x, indices, attrs, _GATHER_NAMES), sizes_of(b, x)
    starts = {
        axis: clamped_start(b, start, sizes[axis], lengths[axis])
        for axis, start in windows.starts.items()
        if not is_whole(b, x, axis, sizes[axis])
    }
    axes = range(rank_of(x))
    if not windows.batch:
        y = window_of(b, x, [starts.get(axis, b.const(0)) for axis in axes], sizes)
        dropped = [axis for axis in axes if axis not in windows.spanned]
        return b.Squeeze(y, dropped) if dropped else y
    moved = {*starts, *windows.batching}
    x = window_of(b, x, [b.const(0)] * len(axes), [(sizes, lengths)[a in moved][a] for a in axes])
    wide = {axis: sizes[axis] for axis in sorted(starts) if axis in windows.spanned}
    coordinates = _coordinates(b, windows, starts, wide)
    grid, grid_labels = [*windows.batch, *wide.values()], [*windows.batch_labels, *wide]
    others = [axis for axis in axes if axis not in moved]
    if not moved:
        y, labels = expanded(b, x, [*grid, *sizes_of(b, x)]), [*grid_labels, *others]
    elif len(moved) == 1:
        ((axis, positions),) = coordinates.items()
        y = b.Gather(x, expanded(b, positions, grid), axis=axis)
        labels = [*others[:axis], *grid_labels, *others[axis:]]
    elif _is_along_one_axis(windows, starts, len(axes)):
        ((axis, positions),) = starts.items()
        y, labels = b.GatherElements(x, positions, axis=axis), grid_labels
    else:
        parts = [b.Unsqueeze(expanded(b, each, grid), [-1]) for each in coordinates.values()]
        y = b.GatherND(transposed(b, x, [*coordinates, *others]), b.Concat(*parts, axis=-1))
        labels = [*grid_labels, *others]
    if dropped := [i for i, label in enumerate(labels) if label not in windows.labels]:
        y, labels = b.Squeeze(y, dropped), [label for label in labels if label in windows.labels]
    return arranged(b, y, labels, windows.labels)


def _is_along_one_axis(windows: _Windows, starts: dict[int, Value], rank: int) -> bool:
    """Whether it is `take_along_axis`."""
    is_aligned = all(axis == n for axis, n in windows.batching.items()) and not windows.spanned
    return (
        is_aligned and len(starts) == 1 and len(windows.batching) + 1 == len(windows.batch) == rank
    )


@handler("stablehlo.scatter")
def scatter(
    b: Builder,
    xs: list[Value],
    indices: Value,
    updates: list[Value],
    *,
    body: Region,
    call: Call,
    node: Node,
) -> list[Value]:
    return scatter_windows(b, Body(body, call), xs, indices, updates, node.attrs)


def scatter_windows(
    b: Builder,
    combine: Body,
    xs: list[Value],
    indices: Value,
    updates: list[Value],
    attrs: dict[str, Any],
) -> list[Value]:
    """Each operand becomes a list of rows, with a spare one for the windows that are out of range.

    XLA skips such a window whole, and the specification only its elements that are outside.
    """
    x, by_element = xs[0], attrs.get("follows_specification")
    xs, updates = combine.promoted(b, xs), combine.promoted(b, updates)
    windows, lengths = _windows(b, x, indices, attrs, _SCATTER_NAMES), sizes_of(b, x)
    axes = range(rank_of(x))
    sizes = {axis: dim(b, updates[0], windows.labels.index(axis)) for axis in windows.spanned}
    whole = [axis for axis, size in sizes.items() if is_whole(b, x, axis, size)]
    whole = [axis for axis in whole if not (by_element and axis in windows.starts)]
    wide = {axis: size for axis, size in sizes.items() if axis not in whole}
    moved = [axis for axis in axes if axis not in whole]
    coordinates = _coordinates(b, windows, windows.starts, wide)
    positions = [coordinates.get(axis, b.const(0)) for axis in moved]
    rows = ravel(b, positions, [lengths[axis] for axis in moved]) if moved else b.const(0)
    count, row = product(b, [lengths[axis] for axis in moved]), [lengths[axis] for axis in whole]

    grid = [*windows.batch, *wide.values()]
    later = list(range(len(windows.batch), len(grid)))
    checks = []
    for axis, start in windows.starts.items():
        first = coordinates[axis] if by_element else b.Unsqueeze(start, later) if later else start
        size = 1 if by_element else sizes.get(axis, 1)
        checks.append(b.Equal(first, clamped_start(b, first, size, lengths[axis])))
    fits = reduce(b.And, checks) if checks else b.const(True)
    if needs_spare := fits.array is None or not fits.array.all():
        rows = b.Where(fits, rows, count)
    rows = reshape(b, expanded(b, rows, grid), product(b, grid))
    order = [*windows.batch_labels, *wide, *whole]
    news = [
        reshape(b, arranged(b, y, windows.labels, order), product(b, grid), *row) for y in updates
    ]
    bases = [reshape(b, transposed(b, y, moved + whole), count, *row) for y in xs]
    bases = [pad_axis(b, base, 0, 0, 1) if needs_spare else base for base in bases]
    results = _combined(b, combine, bases, rows, news, bool(attrs.get("unique_indices")))
    shape = vector(b, *(lengths[axis] for axis in moved + whole))
    results = [reshape(b, slice_axis(b, y, 0, 0, count), shape) for y in results]
    return [arranged(b, y, moved + whole, axes) for y in results]


def _combined(
    b: Builder, body: Body, bases: list[Value], rows: Value, updates: list[Value], is_unique: bool
) -> list[Value]:
    if reduction := body.reduction:
        return [cast(b, accumulate(b, reduction, bases[0], rows, updates[0]), bases[0].dtype)]
    if body.graph.outputs == body.graph.inputs[len(bases) :]:
        write = place if is_unique else overwrite
        return [write(b, base, rows, new) for base, new in zip(bases, updates, strict=True)]

    def apply(b: Builder, bases: Sequence[Value], rows: Value, news: list[Value]) -> list[Value]:
        results = body(b, *(b.Gather(base, rows) for base in bases), *news)
        return [place(b, base, rows, y) for base, y in zip(bases, results, strict=True)]

    def one_update(b: Builder, index: Value, *bases: Value) -> Step:
        at = b.Unsqueeze(index, [0])
        return Step(apply(b, bases, b.Gather(rows, at), [b.Gather(y, at) for y in updates]))

    if is_unique:
        return apply(b, bases, rows, updates)
    return loop(b, one_update, bases, count=dim(b, rows, 0))
