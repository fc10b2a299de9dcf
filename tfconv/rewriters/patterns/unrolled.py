"""Roll a chain of LSTMBlockCell nodes up into one BlockLSTM, which becomes one LSTM node."""

from __future__ import annotations

from collections.abc import Hashable

from tfconv.ir import DType, Node, Value
from tfconv.ir.rewrite import P, Replacement, Rules
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()

_CELL, _HIDDEN = 1, 6
"""The positions of the two states among a cell's outputs."""


@RULES.matching(P.LSTMBlockCell(..., cell_clip=lambda clip: clip <= 0))
def roll_up(b: SourceBuilder, node: Node) -> Replacement:
    chain = _chain_from(node)
    count, dtype = len(chain), node.output.dtype
    if count == 1:
        return None
    x = _packed(b, [cell.inputs[0] for cell in chain])
    steps, last, zero = (Value.of(n, DType.INT64) for n in (count, count - 1, 0))
    block = b.multi("BlockLSTM", [dtype] * 7, steps, x, *node.inputs[1:], **node.attrs)
    rows = b.multi("Unpack", [dtype] * count, block[_HIDDEN], axis=0, num=count)
    hidden = {cell.outputs[_HIDDEN]: row for cell, row in zip(chain, rows, strict=True)}
    return hidden | {chain[-1].outputs[_CELL]: b.GatherV2(block[_CELL], last, zero, batch_dims=0)}


def _chain_from(first: Node) -> list[Node]:
    chain, fed_back = [first], _descendants(first) if _successor(first) else set()
    while (following := _successor(chain[-1])) and following.inputs[0].producer not in fed_back:
        chain.append(following)
    return chain


def _successor(cell: Node) -> Node | None:
    """The cell that takes the next step, if nothing else uses this one's gates or cell state."""
    states = [cell.outputs[_CELL], cell.outputs[_HIDDEN]]
    following, *others = [*states[0].users] or [cell]
    if others or following.op != cell.op or following.inputs[1:3] != states:
        return None
    is_alike = _settings(following) == _settings(cell)
    return following if is_alike and not any(map(_has_used_gates, (cell, following))) else None


def _has_used_gates(cell: Node) -> bool:
    return any(y.users for port, y in enumerate(cell.outputs) if port not in (_CELL, _HIDDEN))


def _settings(cell: Node) -> tuple[Hashable, ...]:
    kernel, *peepholes, bias = cell.inputs[3:]
    used = peepholes if cell.attrs["use_peephole"] else []
    return kernel, bias, cell.attrs["forget_bias"], cell.attrs["cell_clip"], *used


def _descendants(root: Node) -> set[Node]:
    found, pending = {root}, [root]
    while pending:
        users = {user for value in pending.pop().outputs for user in value.users} - found
        found |= users
        pending += users
    return found


def _packed(b: SourceBuilder, steps: list[Value]) -> Value:
    source = steps[0].producer
    if source and source.op == "Unpack" and source.outputs == steps and source.attrs["axis"] == 0:
        return source.inputs[0]
    return b.Pack(*steps, axis=0)
