"""Replace a Loop that only steps through recurrent cells with LSTM, GRU or RNN nodes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfconv.ir import Builder, Node, Value
from tfconv.ir.hoisting import Invariants
from tfconv.ir.idioms import dim, slice_axis, vector
from tfconv.ir.ops.operands import listed
from tfconv.ir.rewrite import Declined
from tfconv.optimizer.queries import is_zero
from tfconv.optimizer.recurrent.algebra import Algebra
from tfconv.optimizer.recurrent.cells import Cell, Recognizer
from tfconv.optimizer.recurrent.packing import parts_of
from tfconv.optimizer.recurrent.steps import Mask, Steps
from tfconv.optimizer.recurrent.timelines import Compacted, Prefixes, Timeline, Unmasked

_FIRST_OPSET = 7


class _Run(NamedTuple):
    """A fused node's outputs for one state: its final value, and its value at every step."""

    final: Value
    starts_at_zero: bool
    rows: Value | None


class Fusion:
    """The attempt to fuse one Loop. A `Declined` message completes "stays a Loop: ..."."""

    def __init__(self, b: Builder, loop: Node) -> None:
        self.b, self.loop, self.body = b, loop, loop.attrs["body"]
        count, condition, *initial = loop.inputs
        if count is None or not condition.scalar or self.body.outputs[0] is not self.body.inputs[1]:
            raise Declined("its number of iterations is not known when it starts")
        self.invariants = Invariants(b, self.body)
        self.steps = Steps(self.body, self.invariants)
        self.initial = dict(zip(self.body.inputs[2:], initial, strict=True))
        self.following = dict(zip(self.initial, self.body.outputs[1:], strict=False))
        self.mask, self.updates = self._updates()
        self.parts = {state: parts_of(state, update) for state, update in self.updates.items()}
        self.starts = dict(self.initial)
        self._unpack_states()
        cells = self._cells()
        self.source = cells[0].source
        self.timeline = self._timeline(count)
        self.runs: dict[Value, _Run] = {}
        for cell in cells:
            self._run(cell)

    def replacements(self) -> dict[Value, Value]:
        """The replacement for each loop output, or for a Gather or Pad of that output."""
        found: dict[Value, Value] = {}
        for state, output in zip(self.initial, self.loop.outputs, strict=False):
            if output.users:
                found[output] = self._final(state)
        first = len(self.initial)
        for row, output in zip(
            self.body.outputs[1 + first :], self.loop.outputs[first:], strict=True
        ):
            if output.users:
                found |= self._stacked(row, output)
        return found

    def _updates(self) -> tuple[Mask | None, dict[Value, Value]]:
        """The mask, and the unmasked next value of each state that obeys it."""
        choices = {state: self.steps.choice(value) for state, value in self.following.items()}
        masked = [state for state, choice in choices.items() if choice.otherwise == state]
        if not masked:
            return None, dict(self.following)
        mask = choices[masked[0]].mask
        return mask, {s: choices[s].fresh for s in masked if choices[s].mask == mask}

    def _unpack_states(self) -> None:
        """Each part of a packed state is a state of its own to the cells."""
        for state, parts in self.parts.items():
            for old, new, columns in parts:
                self.updates.pop(state, None)
                self.updates[old] = new
                whole = self.initial[state]
                self.starts[old] = slice_axis(self.b, whole, 1, columns.start, columns.stop)

    def _cells(self) -> list[Cell]:
        """The cells of the loop body, with each stacked cell after the one that feeds it."""
        recognizer = Recognizer(self.b, Algebra(self.b, self.invariants), self.updates)
        order = {value: i for i, node in enumerate(self.body.nodes()) for value in node.outputs}
        states = sorted(self.updates, key=lambda state: order.get(self.updates[state], -1))
        cells = [cell for state in states if (cell := recognizer.cell(state))]
        if not cells:
            ops = ", ".join(sorted({value.op or "" for value in order}))
            raise Declined(f"its body ({ops}) is no LSTM, GRU or RNN cell that ONNX has")
        return cells

    def _timeline(self, count: Value) -> Timeline:
        b, x = self.b, self.steps.sequence_of(self.source)
        if x is None or x.rank != 3:
            raise Declined("its cell's input is not simply the next row of a sequence")
        if self.mask and not (b.target.has("CumSum") and b.target.has("ScatterElements")):
            raise Declined("a mask needs CumSum and ScatterElements, which the target lacks")
        if self.mask and self.mask.kept:
            return Compacted(b, x, count, self.mask.kept)
        if self.mask and self.mask.lengths:
            return Prefixes(b, x, count, self.mask.lengths)
        return Unmasked(b, x, count)

    def _run(self, cell: Cell) -> None:
        b, timeline = self.b, self.timeline
        below = self.runs.get(cell.source)
        x = timeline.x if cell.source is self.source else below and below.rows
        if x is None:
            raise Declined("one of its cells does not take its input from the one below")
        if b.target.opset < _FIRST_OPSET or not b.target.has(cell.op, x.dtype):
            raise Declined(f"the target has no {cell.op} for {x.dtype}")
        if any(map(_has_nan, [*cell.weights, cell.peepholes])):
            raise Declined("its weights hold NaN, which the fused kernels turn into numbers")
        starts = [self._start(self.starts[state], x) for state in cell.states]
        inputs = [x, *cell.weights, timeline.lengths, *starts, cell.peepholes]
        attrs = cell.attrs | {"direction": "reverse" if timeline.is_backwards else "forward"}
        y, *finals = b.emit(cell.op, inputs, attrs, 1 + len(starts))
        for state, start, final in zip(cell.states, starts, finals, strict=True):
            rows = b.Squeeze(y, [1]) if state is cell.states[0] else None
            self.runs[self.updates[state]] = _Run(b.Squeeze(final, [0]), start is None, rows)

    def _start(self, initial: Value, x: Value) -> Value | None:
        """An initial state as the node takes it. In the loop it may be broadcast over the batch."""
        b = self.b
        return None if is_zero(initial) else b.Expand(initial, vector(b, 1, dim(b, x, 1), 1))

    def _run_of(self, update: Value | None) -> _Run:
        if update not in self.runs:
            raise Declined("it also computes something other than its cells' states")
        return self.runs[update]

    def _final(self, state: Value) -> Value:
        if row := _only_row(self.following[state]):  # A list of one element.
            if not is_zero(self.initial[state]):
                raise Declined("it overwrites a list that was already set")
            return self.b.Unsqueeze(self._last(row, self.initial[state]), [0])
        if parts := self.parts.get(state):
            return self.b.Concat(*(self._final_of_cell(part.old) for part in parts), axis=1)
        return self._final_of_cell(state)

    def _final_of_cell(self, state: Value) -> Value:
        run = self._run_of(self.updates.get(state))
        return self.timeline.final(run.final, self.starts[state], run.starts_at_zero)

    def _last(self, row: Value, without_iterations: Value | None = None) -> Value:
        """The value that `row` has in the last iteration."""
        if self.mask is None:
            run = self._run_of(row)
            if without_iterations is None:
                return run.final
            return self.timeline.final(run.final, without_iterations, run.starts_at_zero)
        state = self._holder(row)
        if state and (without_iterations is None or is_zero(self.initial[state])):
            return self._final(state)
        return self.b.Gather(self._rows(row), -1, axis=0)

    def _holder(self, row: Value) -> Value | None:
        """The state whose next value `row` is."""
        return next((state for state in self.updates if self.following.get(state) is row), None)

    def _stacked(self, row: Value, output: Value) -> dict[Value, Value]:
        if all(_takes_last_row(user, output) for user in output.users):
            return dict.fromkeys((user.output for user in output.users), self._last(row))
        found = {}
        choice = self.steps.choice(row)
        if isinstance(self.timeline, Prefixes) and choice.otherwise and is_zero(choice.otherwise):
            whole = self.timeline.padded(self._sequence(choice.fresh))
            found = {user.output: whole for user in output.users if _pads_to(user, output, whole)}
        return found | {output: self._rows(row)}

    def _rows(self, row: Value) -> Value:
        if self.mask is None:
            return self.timeline.filled(self._sequence(row), None)
        fresh, otherwise, mask = self.steps.choice(row)
        if state := self._holder(row):
            return self.timeline.held(self._sequence(fresh), self.initial[state])
        if mask != self.mask or otherwise is None or otherwise not in self.invariants:
            raise Declined("its outputs are not masked as its states are")
        return self.timeline.filled(self._sequence(fresh), self.invariants.hoist(otherwise))

    def _sequence(self, update: Value) -> Value:
        rows = self._run_of(update).rows
        if rows is None:
            raise Declined("it gives the cell state of every step, which ONNX's LSTM does not")
        return rows


def _has_nan(weights: Value | None) -> bool:
    return bool(weights and weights.tensor and np.isnan(weights.tensor.load()).any())


def _only_row(rows: Value) -> Value | None:
    x = rows.producer.inputs[0] if rows.producer and rows.op in ("Reshape", "Unsqueeze") else None
    return x if x and x.shape is not None and rows.shape == (1, *x.shape) else None


def _takes_last_row(user: Node, rows: Value) -> bool:
    if user.op != "Gather" or user.attrs["axis"] != 0 or not rows.shape:
        return False
    index = user.inputs[1]
    return index.rank == 0 and listed(index) in ([-1], [rows.shape[0] - 1])


def _pads_to(user: Node, rows: Value, whole: Value) -> bool:
    """Whether `user` adds zeros at the end of `rows`, up to the length of `whole`."""
    if user.op != "Pad" or user.attrs or len(user.inputs) != 2 or user.inputs[0] is not rows:
        return False
    pads = listed(user.inputs[1]) or [None] * 6
    is_at_the_end = pads[:3] + pads[4:] == [0] * 5
    return is_at_the_end and (user.output.shape or [None])[0] == (whole.shape or ())[0]
