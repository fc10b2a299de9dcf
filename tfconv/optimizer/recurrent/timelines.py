"""How a loop's iterations map to the steps of a recurrent node, with a mask of any kind or none.

ONNX's `sequence_lens` can only leave out steps at the end. For any other mask the steps that count
are moved to the front, and the results are moved back.
"""

from __future__ import annotations

from tfconv.ir import Builder, DType, Value
from tfconv.ir.dims import is_size
from tfconv.ir.idioms import cast, dim, flatten, int64, iota, shape_of, slice_axis, uncast, vector
from tfconv.ir.ops.operands import known_size, listed
from tfconv.ir.rewrite import P, match
from tfconv.optimizer.queries import is_zero
from tfconv.optimizer.recurrent.reversals import before_flip, before_reversal_within, flipped


class Timeline:
    """A loop's `count` steps through `x`, which is [time, batch, features]."""

    def __init__(self, b: Builder, x: Value, count: Value) -> None:
        self.b = b
        self.iterations = known_size(count)
        self.count = (
            count if self.iterations is not None and is_size(self.iterations) else b.Max(count, 0)
        )
        self.is_whole = x.shape is not None and x.shape[0] == self.iterations
        self.x = x
        """The node's input."""
        self.lengths: Value | None = None
        self.is_backwards = False

    def final(self, state: Value, initial: Value, starts_at_zero: bool) -> Value:
        """`state`, or `initial` where no step was taken.

        A runtime may give zeros there, or the node's own initial state.
        """
        b = self.b
        if starts_at_zero and is_zero(initial):
            return state
        if self.lengths is not None:
            return b.Where(b.Unsqueeze(b.Greater(self.lengths, 0), [1]), state, _plain(b, initial))
        if isinstance(self.iterations, int) and self.iterations > 0:
            return state
        return b.Where(b.Greater(self.count, 0), state, _plain(b, initial))

    def filled(self, y: Value, fill: Value | None) -> Value:
        """A row for each iteration from the node's `y`, which is `fill` at a masked step."""
        raise NotImplementedError

    def held(self, y: Value, initial: Value) -> Value:
        """A row per iteration; a masked step repeats the one before, or `initial`."""
        raise NotImplementedError


class Unmasked(Timeline):
    def __init__(self, b: Builder, x: Value, count: Value) -> None:
        super().__init__(b, x, count)
        if not self.is_whole:
            self.x = slice_axis(b, x, 0, 0, self.count)
        elif original := before_flip(b, x):
            self.x, self.is_backwards = original, True

    def filled(self, y: Value, fill: Value | None) -> Value:
        return self._in_iteration_order(y)

    def _in_iteration_order(self, rows: Value) -> Value:
        return flipped(self.b, rows) if self.is_backwards else rows


class Prefixes(Timeline):
    """A mask that keeps the first `limits` steps of each item, which become `sequence_lens`."""

    def __init__(self, b: Builder, x: Value, count: Value, limits: Value) -> None:
        super().__init__(b, x, count)
        self.limits = flatten(b, limits)
        takes_all = self.is_whole or self._reaches_longest(self.count)
        if takes_all and (original := before_reversal_within(b, self.x, self.limits)):
            self.x, self.is_backwards = original, True
        most = cast(b, dim(b, self.x, 0) if takes_all else self.count, self.limits.dtype)
        lengths = cast(b, b.Max(b.Min(self.limits, most), 0), DType.INT32)
        self.lengths = b.Expand(lengths, vector(b, dim(b, self.x, 1)))

    def padded(self, y: Value) -> Value:
        """A row for each iteration, and then zeros for the rest of `x`."""
        if not self.is_backwards:
            return y
        return self.b.ReverseSequence(y, int64(self.b, self.limits), batch_axis=1, time_axis=0)

    def filled(self, y: Value, fill: Value | None) -> Value:
        b = self.b
        rows = slice_axis(b, self.padded(y), 0, 0, self.count)
        if fill is None or is_zero(fill):
            return rows
        iterations = b.Unsqueeze(iota(b, self.count), [1, 2])
        return b.Where(b.Less(iterations, b.Unsqueeze(int64(b, self.limits), [1])), rows, fill)

    def held(self, y: Value, initial: Value) -> Value:
        b = self.b
        last = b.Unsqueeze(b.Sub(int64(b, self.lengths or self.limits), 1), [1])
        index = b.Min(b.Unsqueeze(iota(b, self.count), [1, 2]), last)
        index = b.Expand(index, vector(b, 1, 1, dim(b, y, 2)))
        return b.Where(b.Less(last, 0), _plain(b, initial), b.GatherElements(self.padded(y), index))

    def _reaches_longest(self, count: Value) -> bool:
        """Whether `count` is surely at least the longest limit, or else the length of `x`."""
        count = uncast(count)
        if self.x.shape and listed(count) == [self.x.shape[0]]:
            return True
        if count.producer and count.op in ("Min", "Max"):
            judge = all if count.op == "Min" else any
            return judge(self._reaches_longest(each) for each in count.producer.inputs)
        longest = match(P.ReduceMax("of") | P.ReduceMax("of", "axes"), count)
        return bool(longest and count.rank == 0 and uncast(longest["of"]) is uncast(self.limits))


class Compacted(Unmasked):
    """An arbitrary mask, whose unmasked steps move to the front. `kept` is [time, batch]."""

    def __init__(self, b: Builder, x: Value, count: Value, kept: Value) -> None:
        super().__init__(b, x, count)
        if not self.is_whole or (
            isinstance(self.iterations, int) and shape_of(kept)[0] != self.iterations
        ):
            kept = slice_axis(b, kept, 0, 0, self.count)
        kept = flipped(b, kept) if self.is_backwards else kept
        kept = b.Unsqueeze(kept, [2]) if kept.rank == 2 else kept
        self.kept = b.Expand(kept, vector(b, dim(b, self.x, 0), dim(b, self.x, 1), 1))
        self._ones = cast(b, self.kept, DType.INT32)
        self.lengths = b.ReduceSum(self._ones, [0, 2], keepdims=0)
        # Kept steps take the slots 0, 1, 2 and so on, and the others -1, -2, -3.
        slots = b.Where(self.kept, self._latest(), b.CumSum(b.Sub(self._ones, 1), 0))
        self.x = b.ScatterElements(self.x, b.Expand(slots, b.Shape(self.x)), self.x, axis=0)

    def filled(self, y: Value, fill: Value | None) -> Value:
        rows = self._spread(y, self._latest())
        return self._in_iteration_order(self.b.Where(self.kept, rows, _plain(self.b, fill or rows)))

    def held(self, y: Value, initial: Value) -> Value:
        b = self.b
        if self.is_backwards:
            slots = b.CumSum(self._ones, 0, exclusive=True)
            has_begun = b.Less(slots, b.Unsqueeze(self.lengths, [1]))
        else:
            slots = self._latest()
            has_begun = b.Greater(slots, -1)
        return self._in_iteration_order(
            b.Where(has_begun, self._spread(y, slots), _plain(b, initial))
        )

    def _latest(self) -> Value:
        """For each step, the slot of the last kept step up to it."""
        return self.b.Sub(self.b.CumSum(self._ones, 0), 1)

    def _spread(self, y: Value, slots: Value) -> Value:
        b = self.b
        return b.GatherElements(y, b.Expand(slots, vector(b, 1, 1, dim(b, y, 2))), axis=0)


def _plain(b: Builder, value: Value) -> Value:
    """Replace a tensor of zeros with a scalar zero, so that its shape need not be computed."""
    return b.const(0, value.dtype) if is_zero(value) else value
