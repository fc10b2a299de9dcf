"""Decoding the output of a network that was trained with connectionist temporal classification."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.common.axes import transposed
from tfconv.handlers.common.positions import as_column
from tfconv.handlers.registry import handler
from tfconv.handlers.sequences.labels import as_sparse, log_sum
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast, dim, full, int64, iota, reshape, slice_axis, vector

_NEVER = -math.inf


@handler("CTCGreedyDecoder")
def ctc_greedy_decoder(
    b: Builder, logits: Value, lengths: Value, *, merge_repeated: bool, blank_index: int = -1
) -> list[Value]:
    logits = b.Transpose(logits, perm=[1, 0, 2])
    best = b.ArgMax(logits, axis=2, keepdims=0)
    blank = b.Add(dim(b, logits, 2), blank_index) if blank_index < 0 else b.const(blank_index)
    running = b.Less(iota(b, dim(b, logits, 1)), as_column(b, int64(b, lengths)))
    emitted = b.And(running, b.Not(b.Equal(best, blank)))
    scores = b.Where(running, b.ReduceMax(logits, [2], keepdims=0), 0)
    decoded = as_sparse(b, best, emitted, merge_repeated=merge_repeated)
    return [*decoded, b.Neg(b.ReduceSum(scores, [1]))]


class _Beam(NamedTuple):
    """The best prefixes so far, best first. Each field starts with the axes [batch, prefix]."""

    total: Value
    """The log probability, which is minus infinity in a place that no prefix fills."""
    after_blank: Value
    after_label: Value
    """The parts of `total` whose last step was a blank, and a label."""
    labels: Value
    """Padded with -1."""
    shared: Value
    """For each two prefixes, how many leading labels they have in common."""
    length: Value


@handler("CTCBeamSearchDecoder")
def ctc_beam_search(
    b: Builder,
    logits: Value,
    lengths: Value,
    *,
    beam_width: int,
    top_paths: int,
    merge_repeated: bool,
) -> list[Value]:
    """The blank is the last class."""
    if top_paths > beam_width:
        raise Unsupported(f"asks for {top_paths} paths of a beam of {beam_width}")
    steps, batch, classes = (dim(b, logits, axis) for axis in range(3))
    # Past a sequence's end every step is a certain blank, which changes nothing.
    is_running = b.Less(as_column(b, iota(b, steps)), int64(b, lengths))
    is_blank = b.Equal(iota(b, classes), b.Sub(classes, 1))
    idle = b.Where(is_blank, b.const(0, logits.dtype), _NEVER)
    scores = b.Where(b.Unsqueeze(is_running, [2]), logits, idle)

    size = vector(b, batch, beam_width)
    root = b.Expand(b.const(np.where(np.arange(beam_width), _NEVER, 0), logits.dtype), size)
    start = _Beam(
        total=root,
        after_blank=root,
        after_label=full(b, size, _NEVER, logits.dtype),
        labels=full(b, vector(b, size, b.Add(steps, 1)), -1, DType.INT64),
        shared=full(b, vector(b, size, beam_width), 0, DType.INT64),
        length=full(b, size, 0, DType.INT64),
    )

    def advance(b: Builder, step: Value, *fields: Value) -> Step:
        following = _advanced(b, _Beam(*fields), b.Gather(scores, vector(b, step)), beam_width)
        return Step([b.refine(y, x.shape) for y, x in zip(following, fields, strict=True)])

    beam = _Beam(*loop(b, advance, start, count=steps))
    paths = [b.Gather(beam.labels, rank, axis=1) for rank in range(top_paths)]
    decoded = [as_sparse(b, x, b.Greater(x, -1), merge_repeated=merge_repeated) for x in paths]
    best = slice_axis(b, beam.total, 1, 0, top_paths)
    return [*(path[part] for part in range(3) for path in decoded), best]


def _advanced(b: Builder, beam: _Beam, scores: Value, width: int) -> _Beam:
    """The beam after a step with the logits `scores`, of shape [1, batch, classes].

    The sums are in TensorFlow's order, which decides what is left of a step of huge logits.
    """
    scores = b.Squeeze(scores, [0])
    peak = b.ReduceMax(scores, [1])
    offset = b.Add(peak, b.Log(b.ReduceSum(b.Exp(b.Sub(scores, peak)), [1])))
    blank, emitted = slice_axis(b, scores, 1, -1), b.Sub(slice_axis(b, scores, 1, 0, -1), offset)
    batch, count = dim(b, emitted, 0), dim(b, emitted, 1)
    last = _pick(b, beam.labels, b.Max(b.Sub(beam.length, 1), 0))
    is_last = b.Equal(_column(b, last), iota(b, count))
    # To repeat its last label, a prefix must have ended in a blank.
    before = b.Where(is_last, _column(b, beam.after_blank), _column(b, beam.total))
    children = b.Add(before, _row(b, emitted))

    # A child that is in the beam already adds to that prefix, and is no candidate of its own.
    exists = b.Greater(beam.total, _NEVER)
    continues = b.And(
        b.Equal(beam.shared, _row(b, beam.length)),
        b.Equal(_column(b, b.Sub(beam.length, 1)), _row(b, beam.length)),
    )
    is_child = cast(b, b.And(continues, b.And(_column(b, exists), _row(b, exists))), DType.FLOAT32)
    has_parent = b.Greater(b.ReduceSum(is_child, [2], keepdims=0), 0)
    parent, last = b.ArgMax(is_child, axis=2, keepdims=0), b.Max(last, 0)
    inherited = b.Where(has_parent, _pick(b, _rows(b, children, parent), last), _NEVER)
    is_known = b.MatMul(transposed(b, is_child), cast(b, is_last, DType.FLOAT32))
    children = b.Where(b.Greater(is_known, 0), _NEVER, children)

    held = b.Add(beam.after_label, b.GatherElements(emitted, last, axis=1))
    after_label, after_blank = log_sum(b, held, inherited), b.Sub(b.Add(beam.total, blank), offset)
    kept = log_sum(b, after_label, after_blank)
    follows = b.And(has_parent, b.Less(parent, list(range(width))))
    is_dropped = _dropped_early(b, kept, children, parent, last, follows)
    children = b.Where(_column(b, is_dropped), _NEVER, children)

    candidates = b.Concat(kept, reshape(b, children, batch, b.Mul(count, width)), axis=1)
    total, chosen = b.multi("TopK", 2, candidates, [width], axis=1)
    is_old, child = b.Less(chosen, width), b.Max(b.Sub(chosen, width), 0)
    grown = b.Div(child, count)
    source = b.Where(is_old, chosen, grown)
    label = b.Where(is_old, -1, b.Sub(child, b.Mul(grown, count)))
    length = b.GatherElements(beam.length, source, axis=1)
    labels = _rows(b, beam.labels, source)
    labels = b.ScatterElements(labels, _column(b, length), _column(b, label), axis=2)
    shared = _rows(b, transposed(b, _rows(b, beam.shared, source)), source)
    following = b.GatherElements(labels, shared, axis=2)
    agree = b.And(b.Equal(following, transposed(b, following)), b.Greater(following, -1))
    return _Beam(
        total,
        b.Where(is_old, b.GatherElements(after_blank, source, axis=1), _NEVER),
        b.Where(is_old, b.GatherElements(after_label, source, axis=1), total),
        labels,
        b.Add(shared, int64(b, agree)),
        b.Add(length, int64(b, b.Not(is_old))),
    )


def _dropped_early(
    b: Builder, kept: Value, children: Value, parent: Value, label: Value, follows: Value
) -> Value:
    """The prefixes whose children TensorFlow never tries.

    It offers the beam one child at a time, by prefix and then by label. A prefix that `follows`
    its parent loses its own turn if it has been pushed out when the parent comes to its label.
    """
    width, count = dim(b, kept, 1), dim(b, children, 2)
    bar = _column(b, kept)

    def tally(b: Builder, mask: Value) -> Value:
        return b.ReduceSum(cast(b, mask, DType.FLOAT32), [-1], keepdims=0)

    # For each prefix, and each other one, how many of the other's children push it down in time.
    best = b.multi("TopK", 2, children, vector(b, b.Min(width, count)), axis=2)[0]
    whole = tally(b, b.Greater(b.Unsqueeze(best, [1]), b.Unsqueeze(bar, [3])))
    is_sooner = b.Less(iota(b, count), _column(b, label))
    siblings = tally(b, b.And(b.Greater(_rows(b, children, parent), bar), is_sooner))
    order, turn = iota(b, width), _column(b, parent)
    pushes = b.Where(b.Equal(order, turn), _column(b, siblings), 0)
    pushes = b.Where(b.Less(order, turn), whole, pushes)
    room = b.Sub(cast(b, width, DType.FLOAT32), tally(b, b.Greater(_row(b, kept), bar)))

    def settle(b: Builder, _: Value, was_dropped: Value) -> Step:
        """A dropped prefix neither pushes nor drops another. Each depends on earlier ones only."""
        pushed = b.ReduceSum(b.Where(_row(b, was_dropped), 0, pushes), [2], keepdims=0)
        is_reached = b.And(follows, b.Not(b.GatherElements(was_dropped, parent, axis=1)))
        is_dropped = b.And(is_reached, b.GreaterOrEqual(pushed, room))
        changes = b.ReduceSum(tally(b, b.Xor(is_dropped, was_dropped)), keepdims=0)
        return Step([is_dropped], proceed=b.Greater(changes, 0))

    none = full(b, b.Shape(kept), False, DType.BOOL)
    return b.refine(loop(b, settle, [none], count=width, condition=b.const(True))[0], kept.shape)


def _column(b: Builder, x: Value) -> Value:
    return b.Unsqueeze(x, [2])


def _row(b: Builder, x: Value) -> Value:
    return b.Unsqueeze(x, [1])


def _pick(b: Builder, x: Value, index: Value) -> Value:
    """One element of each prefix's row."""
    return b.Squeeze(b.GatherElements(x, _column(b, index), axis=2), [2])


def _rows(b: Builder, x: Value, prefixes: Value) -> Value:
    return b.GatherElements(x, b.Expand(_column(b, prefixes), b.Shape(x)), axis=1)
