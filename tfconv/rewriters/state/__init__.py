"""The passes that leave a graph without variables, and with fixed tables."""

from __future__ import annotations

from tfconv.config import Options
from tfconv.ir import DType
from tfconv.readers.model import SourceModel
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.rewriters.state.handles import localize_handles
from tfconv.rewriters.state.tables import resolve_tables
from tfconv.rewriters.state.variables import resolve_variables

_PASS_HANDLES_ON = frozenset({"Identity", "IdentityN", *op_kinds.BODY_ATTRIBUTES})


def resolve_state(model: SourceModel, options: Options) -> None:
    """Needs functional control flow, and the control edges, which it leaves for dropping."""
    nodes = model.graph.walk()
    passing = (node for node in nodes if node.op in _PASS_HANDLES_ON)
    if any(
        value.dtype is DType.RESOURCE for node in passing for value in node.outputs + node.inputs
    ):
        localize_handles(model.graph)
        nodes = model.graph.walk()
    resolve_tables(nodes)
    resolve_variables(model, nodes, options)
