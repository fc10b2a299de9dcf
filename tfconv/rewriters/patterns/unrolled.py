"""Roll a chain of LSTMBlockCell nodes up into one BlockLSTM, which becomes one LSTM node."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from tfconv.ir import DType, Node, Value
from tfconv.ir.rewrite import replace_all

_CELL, _HIDDEN = 1, 6
"""The ports of a cell's two states."""


def roll_up_cells(nodes: Sequence[Node]) -> None:
    """`nodes` are those of a pruned graph, each after those it depends on."""
    for node in nodes:
        if node.op == "LSTMBlockCell" and node.is_live and node.attrs["cell_clip"] <= 0:
            chain = _chain_from(node)
            if len(chain) > 1:
                _roll_up(chain)


def _chain_from(first: Node) -> list[Node]:
    chain, fed_back = [first], _descendants(first) if _successor(first) else set()
    while (following := _successor(chain[-1])) and following.inputs[0].producer not in fed_back:
        chain.append(following)
    return chain


def _successor(cell: Node) -> Node | None:
    """The cell that takes the next step, if nothing else looks inside this one."""
    states = [cell.outputs[_CELL], cell.outputs[_HIDDEN]]
    following, *others = [*states[0].users] or [cell]
    if others or following.op != cell.op or following.inputs[1:3] != states:
        return None
    is_alike = _settings(following) == _settings(cell)
    return (
        following if is_alike and not _shows_gates(cell) and not _shows_gates(following) else None
    )


def _shows_gates(cell: Node) -> bool:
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


def _roll_up(chain: list[Node]) -> None:
    first, count = chain[0], len(chain)
    graph, dtype, name = first.graph, first.output.dtype, first.name
    x = _packed([cell.inputs[0] for cell in chain], first)
    inputs = [Value.of(count, DType.INT64), x, *first.inputs[1:]]
    block = graph.add_node("BlockLSTM", inputs, dict(first.attrs), [dtype] * 7, name)
    last_row = [block.outputs[_CELL], Value.of(count - 1, DType.INT64), Value.of(0, DType.INT64)]
    cell = graph.add_node("GatherV2", last_row, {"batch_dims": 0}, [dtype], name)
    attrs = {"axis": 0, "num": count}
    rows = graph.add_node("Unpack", [block.outputs[_HIDDEN]], attrs, [dtype] * count, name)
    hidden = {old.outputs[_HIDDEN]: row for old, row in zip(chain, rows.outputs, strict=True)}
    replace_all(hidden | {chain[-1].outputs[_CELL]: cell.output})


def _packed(steps: list[Value], cell: Node) -> Value:
    source = steps[0].producer
    if source and source.op == "Unpack" and source.outputs == steps and source.attrs["axis"] == 0:
        return source.inputs[0]
    return cell.graph.add_node("Pack", steps, {"axis": 0}, [steps[0].dtype], cell.name).output
