"""A scan reaches StableHLO as a loop that reads and writes rows at clamped indices.

Make the reads plain, and the writes the Loop's own stacked outputs.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from tfconv.ir import Builder, Dim, Graph, Node, Value
from tfconv.ir.hoisting import Invariants
from tfconv.ir.idioms import flip, shape_of
from tfconv.ir.ops.operands import known_size, listed
from tfconv.ir.rewrite import P, Rules, match

INDICES, ROWS = Rules(), Rules()

_DEEPEST_INDEX = 16


class _Line(NamedTuple):
    """An index that is `first` in the first iteration, and then moves by `step`."""

    first: Any
    step: int

    def lowest(self, count: Any) -> Any:
        return self.first + min(self.step, 0) * (count - 1)

    def minus(self, other: _Line) -> _Line:
        return _Line(self.first - other.first, self.step - other.step)


def _trip_count(body: Graph) -> Dim | None:
    loop = body.owner
    if loop is None or loop.op != "Loop" or loop.inputs[0] is None or not loop.inputs[1].scalar:
        return None
    return known_size(loop.inputs[0]) if body.outputs[0] is body.inputs[1] else None


def _line(b: Builder, index: Value, body: Graph, count: Dim, depth: int = 0) -> _Line | None:
    """What a single index is in each iteration, once the clamps that never act are left out."""
    elements, node = listed(index) or [], index.producer
    if index is body.inputs[0]:
        return _Line(0, 1)
    if len(elements) != 1 or elements[0] is not None:
        return _Line(elements[0], 0) if len(elements) == 1 else None
    if node is None or depth == _DEEPEST_INDEX:
        return None

    def is_at_least(x: _Line, y: _Line) -> bool:
        return b.shapes.proves(x.minus(y).lowest(count) >= 0)

    def of(x: Value) -> _Line | None:
        return _line(b, x, body, count, depth + 1)

    if node.op in ("Cast", "Reshape", "Squeeze", "Unsqueeze"):
        return of(node.inputs[0])
    if wrapped := match(P.Where(P.Less("x", 0), "_", "x"), index):  # As numpy counts from the end.
        line = of(wrapped["x"])
        return line if line and is_at_least(line, _Line(0, 0)) else None
    if node.op not in ("Add", "Max", "Min", "Sub") or len(node.inputs) != 2:
        return None
    if (x := of(node.inputs[0])) is None or (y := of(node.inputs[1])) is None:
        return None
    if node.op in ("Add", "Sub"):
        return x.minus(y if node.op == "Sub" else _Line(0, 0).minus(y))
    for high, low in ((x, y), (y, x)):
        if is_at_least(high, low):
            return high if node.op == "Max" else low
    return None


def _direction(b: Builder, index: Value, body: Graph, rows: Value) -> int | None:
    """1 or -1 if the loop's `index` visits every row once, forwards or backwards."""
    count = _trip_count(body)
    if count is None or not rows.shape or rows.shape[0] != count:
        return None
    line = _line(b, index, body, count)
    return 1 if line == (0, 1) else -1 if line == (count - 1, -1) else None


@INDICES.matching(P.Gather("rows", "index", axis=0))
def read_row(b: Builder, node: Node, rows: Value, index: Value) -> Value | None:
    body = node.graph
    direction = _direction(b, index, body, rows) if index.rank == 0 else None
    if direction is None or body.parent is None:
        return None
    if direction < 0:
        outside = Builder(b.context, body.parent, node.origin)
        if rows not in (invariants := Invariants(outside, body)):
            return None
        rows = flip(outside, invariants.hoist(rows), 0)
    return b.Gather(rows, body.inputs[0], axis=0)


@ROWS.on("Loop")
def stack_rows(b: Builder, loop: Node) -> list[Value] | None:
    """A carried tensor whose every row is written once, and never read, need not be carried."""
    body, count = loop.attrs["body"], len(loop.inputs) - 2
    inner = Builder(b.context, body, loop.origin)
    stacked: dict[int, tuple[Value, int]] = {}
    for k, (old, new) in enumerate(zip(body.inputs[2:], body.outputs[1:], strict=False)):
        write = new.producer
        if not write or write.op != "ScatterND" or write.inputs[0] is not old:
            continue
        _, index, update = write.inputs
        if list(new.users) != [body.sink] or body.outputs.count(new) > 1 or index.shape != (1, 1):
            continue
        direction = _direction(b, index, body, old)
        if direction and all(user is write or user.op == "Shape" for user in old.users):
            stacked[k] = _only_row(inner, update), direction
    if not stacked:
        return None
    for k in stacked:
        for user in [user for user in body.inputs[2 + k].users if user.op == "Shape"]:
            user.set_inputs([loop.inputs[2 + k]])
    kept = [k for k in range(len(loop.outputs)) if k not in stacked]
    carried = [k for k in kept if k < count]
    rows = [row for row, _ in stacked.values()]
    body.outputs = [body.outputs[0], *(body.outputs[1 + k] for k in kept), *rows]
    body.inputs = [*body.inputs[:2], *(body.inputs[2 + k] for k in carried)]
    outputs = {k: Value(loop.outputs[k].dtype, loop.outputs[k].shape) for k in [*kept, *stacked]}
    inputs = [*loop.inputs[:2], *(loop.inputs[2 + k] for k in carried)]
    b.verbatim("Loop", inputs, loop.attrs, list(outputs.values()))
    outputs |= {k: flip(b, outputs[k], 0) for k, (_, direction) in stacked.items() if direction < 0}
    return [outputs[k] for k in range(len(outputs))]


def _only_row(b: Builder, rows: Value) -> Value:
    x = rows.producer.inputs[0] if rows.producer and rows.op in ("Reshape", "Unsqueeze") else None
    return x if x and x.shape == shape_of(rows)[1:] else b.Squeeze(rows, [0])
