"""Decoding the output of a network that was trained with connectionist temporal classification."""

from __future__ import annotations

from tfconv.handlers.common.positions import as_column, length, packed_left
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Value
from tfconv.ir.idioms import dim, int64, iota, pad_axis, slice_axis


@handler("CTCGreedyDecoder")
def ctc_greedy_decoder(
    b: Builder, logits: Value, lengths: Value, *, merge_repeated: bool, blank_index: int = -1
) -> list[Value]:
    logits = b.Transpose(logits, perm=[1, 0, 2])
    best = b.ArgMax(logits, axis=2, keepdims=0)
    blank = b.Add(dim(b, logits, 2), blank_index) if blank_index < 0 else b.const(blank_index)
    running = b.Less(iota(b, dim(b, logits, 1)), as_column(b, int64(b, lengths)))
    emitted = b.And(running, b.Not(b.Equal(best, blank)))
    if merge_repeated:
        previous = slice_axis(b, pad_axis(b, best, 1, 1, 0, -1), 1, 0, -1)
        emitted = b.And(emitted, b.Not(b.Equal(best, previous)))

    cells = b.NonZero(emitted)
    indices, shape = packed_left(b, b.Gather(cells, 0), [length(b, logits)])
    labels = b.GatherND(best, b.Transpose(cells, perm=[1, 0]))
    scores = b.Where(running, b.ReduceMax(logits, [2], keepdims=0), 0)
    return [indices, labels, shape, b.Neg(b.ReduceSum(scores, [1]))]
