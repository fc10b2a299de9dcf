"""What a loop's body reads in each iteration: rows of sequences, and whether to skip the step."""

from __future__ import annotations

from typing import NamedTuple

from tfconv.ir import DType, Graph, Value
from tfconv.ir.hoisting import Invariants
from tfconv.ir.ops.operands import listed


class Mask(NamedTuple):
    """Which steps are unmasked. Exactly one of the fields is set."""

    kept: Value | None = None
    """A bool for each step and each item of the batch."""
    lengths: Value | None = None
    """The sequence length of each item of the batch."""


class Choice(NamedTuple):
    """A value that is `fresh` at an unmasked step, and `otherwise` at a masked one."""

    fresh: Value
    otherwise: Value | None = None
    mask: Mask | None = None


class Steps:
    def __init__(self, body: Graph, invariants: Invariants) -> None:
        self._iteration = body.inputs[0]
        self._invariants = invariants

    def sequence_of(self, row: Value) -> Value | None:
        """The tensor outside the loop of which `row` is the current row."""
        node = row.producer
        if node is None or node.op != "Gather" or node.attrs["axis"] != 0:
            return None
        rows, index = node.inputs
        is_current = self._is_iteration(index) and rows in self._invariants
        return self._invariants.hoist(rows) if is_current else None

    def choice(self, value: Value) -> Choice:
        if value.producer and value.op == "Where":
            condition, if_true, if_false = value.producer.inputs
            flags = _for_each_row(condition)
            if found := flags and self._mask(flags):
                mask, is_kept = found
                return Choice(*((if_true, if_false) if is_kept else (if_false, if_true)), mask)
        return Choice(value)

    def _mask(self, flags: Value) -> tuple[Mask, bool] | None:
        """The mask, and whether `flags` are true where it keeps a step."""
        if kept := self.sequence_of(flags):
            return Mask(kept=kept), True
        node = flags.producer
        if node is None or node.op not in ("Less", "Greater", "LessOrEqual", "GreaterOrEqual"):
            return None
        iteration, lengths = (
            node.inputs if node.op in ("Less", "GreaterOrEqual") else node.inputs[::-1]
        )
        if not self._is_iteration(iteration) or lengths not in self._invariants:
            return None
        return Mask(lengths=self._invariants.hoist(lengths)), node.op in ("Less", "Greater")

    def _is_iteration(self, value: Value) -> bool:
        if value.producer and value.op == "Cast" and value.dtype is DType.INT32:
            value = value.producer.inputs[0]
        return value is self._iteration


def _for_each_row(condition: Value) -> Value | None:
    """The flags, one for each row, that `condition` repeats along a matrix's columns."""
    node = condition.producer
    if (node and node.op == "Tile" and (listed(node.inputs[1]) or [None])[0] == 1) or (
        node and node.op == "Expand"
    ):
        condition = node.inputs[0]
    if condition.shape is None or condition.shape[1:] != (1,):
        return None
    node = condition.producer
    if node and node.op in ("Reshape", "Unsqueeze") and node.inputs[0].rank == 1:
        return node.inputs[0]
    return condition
