"""Fit a graph to the opset, dtypes and limits of its target.

The graph stays in opset-18 ops while the nodes that the target cannot take are replaced.
Only then is every node adapted to the target's opset.
"""

from __future__ import annotations

from tfconv.ir import Context, Graph
from tfconv.ir.rewrite import Pass
from tfconv.legalizer import portability
from tfconv.legalizer.packing import pack_weights
from tfconv.legalizer.search import Search
from tfconv.legalizer.versions import adapt_to_opset
from tfconv.legalizer.workarounds import WORKAROUNDS
from tfconv.legalizer.workarounds.recurrent import guard_recurrent_nodes
from tfconv.optimizer.simplify import casts

__all__ = ["PASSES", "legalize"]


def legalize(graph: Graph, context: Context) -> None:
    """Edit `graph` in place, or raise UnsupportedModelError with every node that is in the way."""
    graph.prune()
    Search(graph, context).run(PASSES)


def _merge_casts(stage: Search) -> bool:
    """Neighboring type promotions leave Casts back to back."""
    return stage.has_lowered and casts.RULES.sweep(stage)


def _note_narrowing(stage: Search) -> bool:
    """Integers that the model computes are mostly sizes, so only those fed to it get a note."""
    for wide, narrow in stage.target.profile.narrows.items():
        for node in stage.nodes():
            values = [x for x in node.inputs if x and x.dtype is wide and x.graph]
            if any(
                wide.is_float or not (x.producer or (x.graph and x.graph.parent)) for x in values
            ):
                stage.builder(node).note(
                    f"works on {wide}, which {stage.target.name} narrows to {narrow}"
                )
    return False


def _adapt_versions(stage: Search) -> None:
    """All forms are found before any is stored, since some adapters look at a node's neighbors."""
    forms = {node: adapt_to_opset(node, stage.target.opset) for node in stage.nodes()}
    for node, form in forms.items():
        node.op, node.attrs = form.op, form.attrs
        if form.inputs != node.inputs:
            node.set_inputs(form.inputs)


PASSES = [
    Pass("guard recurrent nodes", guard_recurrent_nodes, needs=["GRU", "LSTM", "RNN"]),
    Pass("apply workarounds", WORKAROUNDS.sweep),
    Pass("lower ops", Search.lower_ops),
    Pass("merge casts", _merge_casts, needs=["Cast"]),
    Pass("lower casts", Search.lower_casts),
    Pass("recheck neighbors", Search.recheck),
    Pass("refuse illegal nodes", Search.refuse),
    Pass("choose portable forms", portability.RULES.sweep),
    Pass("note narrowed dtypes", _note_narrowing),
    Pass("pack 4-bit weights", pack_weights, needs=["Cast", "DequantizeLinear", "MatMulInteger"]),
    Pass("adapt to the opset", _adapt_versions),
]
