"""Guards for onnxruntime's LSTM, GRU and RNN kernels, which lose NaN and abort on empty inputs."""

from __future__ import annotations

from tfconv.legalizer.search import Search
from tfconv.legalizer.workarounds.recurrent.empty import EmptyGuard
from tfconv.legalizer.workarounds.recurrent.layer import OPS, Layer
from tfconv.legalizer.workarounds.recurrent.nan import NanGuard


def guard_recurrent_nodes(stage: Search) -> bool:
    """Nodes are visited in order, so that a stacked layer can share the guards of the one below."""
    if not stage.target.profile.recurrent_guards:
        return False
    for guard in (NanGuard(), EmptyGuard()):
        for node in stage.graph.walk():
            if node.op in OPS:
                guard.apply(stage.builder(node), Layer(node))
        stage.graph.prune()
    return True
