"""Tell apart the states that a loop carries in one matrix, as with `state_is_tuple=False`."""

from __future__ import annotations

from typing import NamedTuple

from tfconv.ir import Value
from tfconv.optimizer.recurrent.algebra import first_column, width_of


class Part(NamedTuple):
    """Some columns of a packed state, as the body reads them and as it leaves them."""

    old: Value
    new: Value
    columns: range


def parts_of(state: Value, update: Value) -> list[Part]:
    """Empty unless `update` joins pieces, and the body cuts `state` at the same columns."""
    if update.op != "Concat" or not width_of(state):
        return []
    cuts, parts, start = _cuts(state), [], 0
    for piece in _pieces(update):
        columns = range(start, start + (width_of(piece) or 0))
        if not columns or columns not in cuts:
            return []
        parts.append(Part(cuts[columns], piece, columns))
        start = columns.stop
    return parts if start == width_of(state) and len(parts) > 1 else []


def _pieces(matrix: Value) -> list[Value]:
    pieces, pending = [], [matrix]
    while pending:
        x = pending.pop()
        if x.producer and x.op == "Concat" and x.producer.attrs["axis"] == 1:
            pending += reversed(x.producer.inputs)
        else:
            pieces.append(x)
    return pieces


def _cuts(matrix: Value) -> dict[range, Value]:
    """The values that are a run of the columns of `matrix`."""
    cuts: dict[range, Value] = {}
    pending = [(matrix, 0)]
    for whole, offset in pending:
        for node in whole.users:
            for value in node.outputs if node.graph is matrix.graph else ():
                first, width = first_column(node, value), width_of(value)
                if first is not None and width:
                    cuts.setdefault(range(offset + first, offset + first + width), value)
                    pending.append((value, offset + first))
    return cuts
