"""Guards for onnxruntime's LSTM, GRU and RNN kernels, which lose NaN and abort on empty inputs."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.rewrite import OnnxStage, Rules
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
    for rule in (time_major, NanGuard().apply, _keep_lengths, EmptyGuard().apply):
        rules = Rules()
        rules.on(*OPS)(rule)
        rules.sweep(stage)
    return True


def _keep_lengths(b: Builder, node: Node) -> list[Value] | None:
    """OpenVINO ignores `sequence_lens` unless there is a `clip`. This one is onnxruntime's own."""
    layer = Layer(node)
    if not layer.lengths or "clip" in layer.attrs:
        return None
    layer.attrs["clip"] = DType.FLOAT32.highest
    return layer.with_known_shapes(b, layer.emit(b))
