"""Dynamic programs over pairs of sequences, and the path back through a beam search."""

from __future__ import annotations

import math

from tfconv.handlers.arrays.accumulation import count_by_row
from tfconv.handlers.common.positions import (
    as_column,
    columns,
    count_to_hold,
    elements,
    length,
    located,
    ravel,
    splits_of,
    true_positions,
)
from tfconv.handlers.registry import handler
from tfconv.handlers.sequences.labels import log_sum, shifted
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import (
    cast,
    dim,
    flip,
    int64,
    iota,
    product,
    reshape,
    slice_axis,
    vector,
    zeros,
)


@handler("CTCLoss", limits="the loss, not its gradient")
def ctc_loss(
    b: Builder,
    logits: Value,
    indices: Value,
    labels: Value,
    lengths: Value,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> Value:
    """The forward pass over each target, with a blank before, between and after its labels."""
    blank, lengths, labels = b.Sub(dim(b, logits, 2), 1), int64(b, lengths), int64(b, labels)
    (rows,) = columns(b, indices, 1)
    is_kept = b.Less(labels, blank)  # A blank ends a target.
    if preprocess_collapse_repeated:
        repeats = [b.Equal(x, shifted(b, x, 1, -1)) for x in (rows, labels)]
        is_kept = b.And(is_kept, b.Not(b.And(*repeats)))
    kept = true_positions(b, is_kept)
    targets, sizes = _padded(b, b.Gather(rows, kept), b.Gather(labels, kept), dim(b, logits, 1))
    place = iota(b, b.Sub(b.Mul(dim(b, targets, 1), 2), 1))
    half = b.Div(place, 2)
    is_label = b.Less(b.Add(half, half), place)
    states = b.Where(is_label, b.Gather(targets, half, axis=1), blank)
    may_skip = is_label
    if ctc_merge_repeated:
        may_skip = b.And(is_label, b.Not(b.Equal(states, shifted(b, states, 2, -1))))
    scores = b.LogSoftmax(logits, axis=2)

    def advance(b: Builder, step: Value, reached: Value) -> Step:
        stay = reached if ctc_merge_repeated else b.Where(is_label, -math.inf, reached)
        skip = b.Where(may_skip, shifted(b, reached, 2, -math.inf), -math.inf)
        arrived = log_sum(b, stay, shifted(b, reached, 1, -math.inf), skip)
        arrived = b.Add(arrived, b.GatherElements(b.Gather(scores, step), states, axis=1))
        return Step([b.Where(as_column(b, b.Less(step, lengths)), arrived, reached)])

    start = b.Where(b.Equal(place, 0), b.const(0, logits.dtype), -math.inf)
    (reached,) = loop(b, advance, [b.Expand(start, b.Shape(states))], count=length(b, logits))
    ends = log_sum(b, reached, shifted(b, reached, 1, -math.inf))
    loss = b.Neg(b.Squeeze(b.GatherElements(ends, as_column(b, b.Mul(sizes, 2)), axis=1), [1]))
    is_ignored = b.Equal(lengths, 0)
    if ignore_longer_outputs_than_inputs:
        is_ignored = b.Or(is_ignored, b.Greater(sizes, lengths))
    return b.Where(is_ignored, 0, loss)


@handler("EditDistance")
def edit_distance(
    b: Builder, hypothesis: list[Value], truth: list[Value], *, normalize: bool
) -> Value:
    """Each iteration fills one antidiagonal of the table of distances between prefixes."""
    cells = [located(b, indices, shape)[0] for indices, _, shape in (hypothesis, truth)]
    bounds = [elements(b, shape, "the dense shape")[:-1] for _, _, shape in (hypothesis, truth)]
    shape = [b.Max(*pair) for pair in zip(*bounds, strict=True)]
    (first, first_size), (second, second_size) = (
        _padded(b, ravel(b, coordinates[:-1], shape), values, product(b, shape))
        for coordinates, (_, values, _) in zip(cells, (hypothesis, truth), strict=True)
    )
    place, end = iota(b, dim(b, first, 1)), b.Add(first_size, second_size)
    first = b.Gather(first, b.Max(b.Sub(place, 1), 0), axis=1)

    def fill(b: Builder, k: Value, older: Value, old: Value, found: Value) -> Step:
        across = b.Min(b.Max(b.Sub(k, place), 0), b.Sub(dim(b, second, 1), 1))
        differs = cast(b, b.Not(b.Equal(first, b.Gather(second, across, axis=1))), old.dtype)
        gap = b.Add(b.Min(old, shifted(b, old, 1, math.inf)), 1)
        new = b.Min(gap, b.Add(shifted(b, older, 1, math.inf), differs))
        corner = b.Squeeze(b.GatherElements(new, as_column(b, first_size), axis=1), [1])
        return Step([old, new, b.Where(b.Equal(end, b.Add(k, 1)), corner, found)])

    start = [b.const(math.inf), b.Where(b.Equal(place, 0), 0.0, math.inf)]
    start = [*(b.Expand(x, b.Shape(first)) for x in start), zeros(b, b.Shape(end), DType.FLOAT32)]
    distance = loop(b, fill, start, count=b.Sub(count_to_hold(b, end), 1))[2]
    if normalize:
        relative = b.Div(distance, cast(b, second_size, distance.dtype))
        distance = b.Where(b.Equal(end, 0), 0, relative)
    return reshape(b, distance, *shape)


def _padded(b: Builder, rows: Value, values: Value, count: Value) -> tuple[Value, Value]:
    """The values of each of the sorted `rows`, padded by at least one, and their number."""
    sizes = count_by_row(b, rows, count, is_sorted=True)
    starts = slice_axis(b, splits_of(b, sizes), 0, 0, -1)
    at = b.Add(as_column(b, starts), iota(b, count_to_hold(b, vector(b, sizes, 0))))
    spare = b.Concat(values, zeros(b, [1], values.dtype), axis=0)
    return b.Gather(spare, b.Min(at, length(b, values))), sizes


@handler("Addons>GatherTree", "GatherTree")
def gather_tree(b: Builder, ids: Value, parents: Value, lengths: Value, end: Value) -> Value:
    """Follow each beam back from its last step. `ids` and `parents` are [step, batch, beam]."""
    steps, lengths = length(b, ids), as_column(b, int64(b, lengths))

    def go_back(b: Builder, k: Value, beams: Value) -> Step:
        step = b.Sub(b.Sub(steps, 1), k)
        token, parent = (b.GatherElements(b.Gather(x, step), beams, axis=1) for x in (ids, parents))
        is_running = b.Less(step, lengths)
        beams = b.Where(is_running, int64(b, parent), beams)
        return Step([beams], [b.Where(is_running, token, end)])

    own = b.Expand(iota(b, dim(b, ids, 2)), vector(b, dim(b, ids, 1), dim(b, ids, 2)))
    tokens = b.refine(flip(b, loop(b, go_back, [own], count=steps)[1], 0), ids.shape)
    return b.Where(b.Greater(b.CumSum(int64(b, b.Equal(tokens, end)), 0), 0), end, tokens)
