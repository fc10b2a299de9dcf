"""Recognize the functions that JAX expands into arithmetic, so that later passes can fuse them."""

from __future__ import annotations

from tfconv.ir.rewrite import OnnxStage, Rules
from tfconv.optimizer.raising import functions, projections, reductions, scans
from tfconv.optimizer.simplify import identities, reshapes


def run(stage: OnnxStage) -> bool:
    changed = Rules(reductions.RULES, functions.RULES).apply(stage)
    changed |= scans.INDICES.sweep(stage)
    changed |= scans.ROWS.sweep(stage)
    if any(node.op == "Loop" for node in stage.nodes()):  # Cells are recognized without glue.
        changed |= Rules(identities.RULES, reshapes.RULES).apply(stage)
        changed |= projections.RULES.sweep(stage)
    stage.graph.prune()
    return changed
