"""Turn Loops over recurrent cells into LSTM, GRU and RNN nodes, by what the cells compute."""

from __future__ import annotations

from tfconv.ir import Builder, Node
from tfconv.ir.rewrite import Declined, OnnxStage, Replacement, Rules
from tfconv.optimizer.recurrent import pairing
from tfconv.optimizer.recurrent.fusion import Fusion

RULES = Rules()


def fuse_recurrent(stage: OnnxStage) -> bool:
    """Rewrite a pruned graph, whose loops are as the handlers made them."""
    if not RULES.sweep(stage):
        return False
    stage.graph.prune()
    pairing.RULES.apply(stage)
    return True


@RULES.on("Loop")
def fuse_loop(b: Builder, loop: Node) -> Replacement:
    try:
        return Fusion(b, loop).replacements() or None
    except Declined as reason:
        raise Declined(f"stays a Loop: {reason}") from reason
