"""Keras on JAX multiplies a whole sequence by a cell's input weights before it scans.

ONNX's recurrent ops do that themselves, so move the product into a loop that they can replace.
"""

from __future__ import annotations

from tfconv.ir import Builder, Graph, Node, Value
from tfconv.ir.rewrite import EDITED, Constant, Declined, P, Replacement, Rules, match
from tfconv.optimizer.recurrent.fusion import Fusion
from tfconv.optimizer.recurrent.reversals import flip_axis

RULES = Rules()

_PRODUCT = P.MatMul("x", Constant("weights"))
_PROJECTION = P.Add(_PRODUCT, Constant("bias")) | _PRODUCT


@RULES.on("Loop")
def sink_projection(b: Builder, loop: Node) -> Replacement:
    body = loop.attrs["body"]
    for read in [user for user in body.inputs[0].users if user.op == "Gather"]:
        if read.graph is not body or not (row := _projected_row(b, read)):
            continue
        keeper = Graph()  # Holds the read, in case it must be put back.
        users = list(read.output.users)
        keeper.outputs = [read.output]
        _swap(users, read.output, row)
        try:
            Fusion(b, loop).replacements()
        except Declined:
            _swap(users, row, read.output)
            return None
        finally:
            keeper.outputs = []
        return EDITED
    return None


def _swap(users: list[Node], old: Value, new: Value) -> None:
    for user in users:
        user.set_inputs([new if x is old else x for x in user.inputs])


def _projected_row(b: Builder, read: Node) -> Value | None:
    """What `read` gives, as a product inside the loop."""
    rows, moves = read.inputs[0], list[Node]()
    while (node := rows.producer) and rows.rank == 3 and _keeps_columns(node):
        rows, moves = node.inputs[0], [node, *moves]
    found = match(_PROJECTION, rows) if rows.rank == 3 and rows.graph is not read.graph else None
    if not found or found["weights"].rank != 2 or read.attrs["axis"] != 0:
        return None
    x, bias = found["x"], found.get("bias")
    if bias and bias.rank > 1:
        return None
    for move in moves:
        x = b.apply(move.op, x, *move.inputs[1:], **move.attrs)
    inner = Builder(b.context, read.graph, read.origin)
    row = inner.MatMul(inner.Gather(x, read.inputs[1], axis=0), found["weights"])
    return inner.Add(row, bias) if bias else row


def _keeps_columns(node: Node) -> bool:
    return node.attrs["perm"][2] == 2 if node.op == "Transpose" else flip_axis(node) in (0, 1)
