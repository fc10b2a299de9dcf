"""Ops that ONNX cannot express, and the `--inputs` that would leave them out of the model."""

from __future__ import annotations

from tfconv.handlers.registry import REFUSED, refused
from tfconv.ir import Graph, Node, Value

refused(
    *"""ParseExample ParseExampleV2 ParseSequenceExample ParseSequenceExampleV2 ParseSingleExample
    ParseSingleSequenceExample ParseTensor DecodeProtoV2 DecodeJSONExample""".split(),
    cause="parses serialized protobuf messages, which ONNX cannot",
)
refused(
    *"""DecodeAndCropJpeg DecodeBase64 DecodeBmp DecodeCSV DecodeCompressed DecodeGif DecodeImage
    DecodeJpeg DecodePaddedRaw DecodePng DecodeRaw DecodeWav DecodeWebP""".split(),
    cause="decodes a file's bytes, which ONNX cannot",
)
refused("ReadFile", cause="reads a file, which an ONNX model cannot")
refused("EagerPyFunc", "PyFunc", "PyFuncStateless", cause="calls Python, which ONNX cannot")


def _is_refused(node: Node) -> bool:
    splits_bytes = node.op == "StringSplit" and node.inputs[1].scalar == b""
    return splits_bytes or node.op in REFUSED


def cut_after_refused_ops(source: Graph) -> str:
    """The remedy for all such ops at once, or an empty string if no cut can be fed."""
    needed = set(source.outputs)
    cuts: list[Value] = []
    for node in reversed(source.nodes()):
        used = [value for value in node.outputs if value in needed]
        if any(map(_is_refused, (node, *node.inner_nodes()))):
            cuts[:0] = used
        elif used:
            needed.update(node.inputs)
    if not cuts or any(value.dtype.is_handle for value in cuts):
        return ""
    names = [value.name for value in source.inputs if value in needed]
    names += [f"{v.producer.name}:{v.producer.outputs.index(v)}" for v in cuts if v.producer]
    return f"do that step beforehand, and cut the model after it: --inputs {','.join(names)!r}"
