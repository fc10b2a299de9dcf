"""Edits a quantized ONNX file, so that the operands of its layers can be read and replaced."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from tfconv.ir import Array
from tfconv.verify.runtimes.candidate import Candidate
from tfconv.verify.runtimes.source import Feed

_READING_INTEGERS = ("DequantizeLinear", "QLinearConv", "QLinearMatMul")
"""Their first two inputs are a quantized tensor and its scale."""


class TappedModel:
    def __init__(self, candidate: Candidate, folder: Path) -> None:
        self._candidate, self._path = candidate, folder / "tapped.onnx"
        self._model = onnx.load(candidate.path, "protobuf", load_external_data=False)
        is_whole = not any(tensor.external_data for tensor in self._model.graph.initializer)
        self.scales = _scales(self._model.graph) if is_whole else {}
        """For each quantized operand that is no constant."""
        self._loaded: dict[str, tuple[set[str], Candidate]] = {}

    def run(self, feed: Feed, fed: Mapping[str, Array]) -> tuple[Feed, Feed]:
        """The operands and the outputs, where the users of each key of `fed` get that array."""
        slot = "cut layers" if fed else "layers"
        if slot not in self._loaded or self._loaded[slot][0] != fed.keys():
            onnx.save(self._edited(fed), self._path)
            self._loaded[slot] = set(fed), self._candidate.edited(slot, self._path)
        extra = {_fed_name(name): array for name, array in fed.items()}
        return self._loaded[slot][1].run_with(feed, extra, list(self.scales))

    def _edited(self, fed: Mapping[str, Array]) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        graph = model.graph
        for node in graph.node:
            node.input[:] = [_fed_name(name) if name in fed else name for name in node.input]
        for name, array in fed.items():
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(_fed_name(name), dtype, None))
        shown = {value.name for value in graph.output}
        graph.output.extend(onnx.ValueInfoProto(name=x) for x in self.scales if x not in shown)
        return model


def _fed_name(name: str) -> str:
    return f"tfconv/fed/{name}"


def _scales(graph: onnx.GraphProto) -> dict[str, float]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    scales = {}
    for node in graph.node:
        if node.op_type in _READING_INTEGERS and node.input[0] not in constants:
            scale = constants.get(node.input[1])
            if scale and scale.data_type and (array := numpy_helper.to_array(scale)).size == 1:
                scales[node.input[0]] = array.item()
    return scales
