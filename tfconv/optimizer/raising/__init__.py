"""Raise what JAX lowers to the forms that TensorFlow's handlers give, which later passes know."""

from __future__ import annotations

from tfconv.ir.rewrite import OnnxStage, Rules
from tfconv.optimizer.raising import functions, reductions, scans


def run(stage: OnnxStage) -> bool:
    changed = Rules(reductions.RULES, functions.RULES).apply(stage)
    changed |= scans.INDICES.sweep(stage)
    changed |= scans.ROWS.sweep(stage)
    stage.graph.prune()
    return changed
