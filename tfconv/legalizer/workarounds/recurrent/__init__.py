"""Guards for onnxruntime's LSTM, GRU and RNN kernels, which lose NaN and abort on empty inputs."""

from __future__ import annotations

from tfconv.ir import Builder, DType
from tfconv.ir.rewrite import OnnxStage
from tfconv.legalizer.workarounds.recurrent.empty import EmptyGuard
from tfconv.legalizer.workarounds.recurrent.layer import OPS, Layer, time_major
from tfconv.legalizer.workarounds.recurrent.nan import NanGuard
from tfconv.target import Target


def guard_recurrent_nodes(stage: OnnxStage) -> bool:
    """Nodes are visited in order, so that a stacked layer can share the guards of the one below."""
    target = stage.context.target
    assert isinstance(target, Target)
    if not target.profile.recurrent_guards:
        return False
    for node in stage.graph.walk():
        if node.op in OPS and (results := time_major(stage.builder(node), node)):
            Layer(node).replace(stage.builder(node), results)
    for guard in (NanGuard().apply, _keep_lengths, EmptyGuard().apply):
        for node in stage.graph.walk():
            if node.op in OPS:
                b, x = stage.builder(node), node.inputs[0]
                b.shapes.refine(x.graph or b.graph, x, [None] * 3)  # Its rank may be unknown.
                guard(b, Layer(node))
        stage.graph.prune()
    return True


def _keep_lengths(b: Builder, layer: Layer) -> None:
    """OpenVINO ignores `sequence_lens` unless there is a `clip`. This one is onnxruntime's own."""
    if layer.lengths and "clip" not in layer.attrs:
        layer.attrs["clip"] = DType.FLOAT32.highest
        layer.replace(b, layer.emit(b))
