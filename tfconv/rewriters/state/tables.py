"""Leaves every lookup table as a `HashTableV2` node with fixed `keys` and `values`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfconv.errors import Problem, UnsupportedModelError
from tfconv.ir import Node, Tensor, Value
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.rewriters.editing import redirect, rewire


def resolve_tables(nodes: Sequence[Node]) -> None:
    """`nodes` are all of a graph whose handles are local."""
    uses = [n for n in nodes if n.inputs and n.inputs[0] and n.inputs[0].op in op_kinds.TABLES]
    cause, remedy = "changes a table while the model runs", "fill the table before you save it"
    if changes := [node for node in uses if _changes_table(node)]:
        raise UnsupportedModelError([Problem(n.op, n.name, cause, None, remedy) for n in changes])
    for node in uses:
        table = node.inputs[0].producer
        assert table is not None
        table.op = "HashTableV2"
        rewire(table, [])
        if node.op == "LookupTableSizeV2":
            _settle(node, [Tensor.of(np.array(table.attrs["keys"].size, np.int64))])
        elif node.op == "LookupTableExportV2" and table.origin.op != "MutableDenseHashTableV2":
            _settle(node, [table.attrs["keys"], table.attrs["values"]])


def _changes_table(node: Node) -> bool:
    """Whether the node changes a table. Initializing an immutable one again does not."""
    is_repeat = node.op in op_kinds.TABLE_INITIALIZERS and node.inputs[0].op == "HashTableV2"
    return op_kinds.writes_state(node.op) and not is_repeat


def _settle(node: Node, tensors: list[Tensor]) -> None:
    for output, tensor in zip(node.outputs, tensors, strict=True):
        constant = {output: Value.constant(tensor, node.name)}
        for user in list(output.users):
            redirect(user, constant)
