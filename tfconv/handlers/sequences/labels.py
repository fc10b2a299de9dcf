"""What the ops on sequences share: padded rows of labels, and sums of log probabilities."""

from __future__ import annotations

from functools import reduce

from tfconv.handlers.common.positions import length, packed_left
from tfconv.ir import Builder, Value
from tfconv.ir.idioms import pad_axis, slice_axis


def shifted(b: Builder, x: Value, places: int, fill: float) -> Value:
    """`x` moved towards the end of its last axis."""
    return b.refine(slice_axis(b, pad_axis(b, x, -1, places, 0, fill), -1, 0, -places), x.shape)


def as_sparse(b: Builder, labels: Value, is_kept: Value, *, merge_repeated: bool) -> list[Value]:
    """The kept labels of a matrix, each row's moved to its start, as a sparse tensor."""
    if merge_repeated:
        is_kept = b.And(is_kept, b.Not(b.Equal(labels, shifted(b, labels, 1, -1))))
    cells = b.NonZero(is_kept)
    indices, shape = packed_left(b, b.Gather(cells, 0), [length(b, labels)])
    return [indices, b.GatherND(labels, b.Transpose(cells, perm=[1, 0])), shape]


def log_sum(b: Builder, *terms: Value) -> Value:
    """The logarithm of a sum, from those of its terms, which may all be minus infinity."""
    peak = b.Max(*terms, terms[0].dtype.lowest)
    return b.Add(b.Log(reduce(b.Add, [b.Exp(b.Sub(term, peak)) for term in terms])), peak)
