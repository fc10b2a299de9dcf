"""An ONNX model whose weights are not in memory, and its bytes."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any

import onnx

from tfconv.errors import InternalError
from tfconv.ir import Graph, Tensor
from tfconv.ir.schemas import ML_DOMAIN, ML_OPSET
from tfconv.text import valid_utf8
from tfconv.version import __version__
from tfconv.writer.graphs import GraphWriter
from tfconv.writer.weights import Chunks, byte_size

_PROTOBUF_LIMIT = 2**31 - 1
_PAGE = 65536  # So that runtimes can map each weight, on Windows too.
_CACHE_LINE = 64
_FIRST_OPSET_OF_IR_VERSION = {3: 1, 4: 9, 5: 10, 6: 11, 7: 12, 8: 15, 9: 19, 10: 21, 11: 23} | {
    12: 24,
    13: 25,
    14: 28,
}


class OnnxModel:
    """`skeleton` is the whole model but for `weights`, which are computed as they are written."""

    def __init__(
        self,
        graph: Graph,
        output_names: Sequence[str],
        name: str,
        opset: int,
        other_opsets: Mapping[str, int],
    ) -> None:
        self.opset = opset
        self.skeleton = proto = onnx.ModelProto(
            producer_name="tfconv", producer_version=__version__
        )
        proto.ir_version = max(
            v for v, first in _FIRST_OPSET_OF_IR_VERSION.items() if first <= opset
        )
        proto.graph.name = valid_utf8(name)
        writer = GraphWriter(proto.graph, graph, output_names, opset)
        self.weights = writer.weights
        self.node_count = writer.node_count
        self.inputs = list(proto.graph.input)
        self.outputs = list(proto.graph.output)
        versions = {ML_DOMAIN: ML_OPSET, **other_opsets, "": opset}
        for domain in sorted({"", *writer.domains, *other_opsets}):
            proto.opset_import.add(domain=domain, version=versions.get(domain, 1))
        if ML_DOMAIN in writer.domains:
            needed = onnx.helper.OP_SET_ID_VERSION_MAP.get((ML_DOMAIN, versions[ML_DOMAIN]), 0)
            proto.ir_version = max(proto.ir_version, needed)
        if proto.ir_version < 4:  # There, every initializer is an input too.
            proto.graph.input.extend(map(_as_input, [*proto.graph.initializer, *self._headers()]))

    @property
    def needs_external_data(self) -> bool:
        headers = sum(header.ByteSize() + 32 for header in self._headers())
        weights = sum(map(byte_size, self.weights.values()))
        return self.skeleton.ByteSize() + headers + weights > _PROTOBUF_LIMIT

    def check(self) -> None:
        """Run onnx's full checker, to which the weights are shown as inputs."""
        model = onnx.ModelProto()
        model.CopyFrom(self.skeleton)
        if model.ir_version >= 4:
            model.graph.input.extend(map(_as_input, self._headers()))
        try:
            onnx.checker.check_model(model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            raise InternalError(
                f"the converted model fails onnx's checker: {str(error).strip()}\n"
                "if the source runs in its own runtime, that is a fault in tfconv"
            ) from error

    def chunks(self) -> Chunks:
        """The serialized model, piece by piece, with few weights in memory at a time.

        protobuf would need them all at once, so the three fields that enclose them are framed here.
        """
        outer = onnx.ModelProto()
        outer.CopyFrom(self.skeleton)
        outer.ClearField("graph")
        graph = self.skeleton.graph.SerializeToString()
        frames = []
        for header, tensor in zip(self._headers(), self.weights.values(), strict=True):
            size = byte_size(tensor)
            start = header.SerializeToString() + _field(onnx.TensorProto, "raw_data", size)
            frames.append(_field(onnx.GraphProto, "initializer", len(start) + size) + start)
        total = len(graph) + sum(map(len, frames)) + sum(map(byte_size, self.weights.values()))
        head = outer.SerializeToString() + _field(onnx.ModelProto, "graph", total) + graph
        return Chunks(head, zip(frames, self.weights.values(), strict=True))

    def edited(self, proto: onnx.ModelProto) -> OnnxModel:
        """`proto`, which is this model's own after changes, with the weights that it refers to."""
        other = copy(self)
        external = {tensor.name for tensor in proto.graph.initializer if tensor.external_data}
        other.weights = {name: x for name, (_, x) in self._external().items() if name in external}
        other.skeleton = _without_initializers(proto, other.weights) if other.weights else proto
        return other

    def with_external_data(self, location: str) -> onnx.ModelProto:
        """The model, with references to a file at `location` that holds `data_chunks`."""
        external = self._external()
        model = _without_initializers(self.skeleton, external)
        for name, (offset, tensor) in external.items():
            header = model.graph.initializer.add(name=name, data_type=tensor.dtype.value)
            header.dims.extend(tensor.shape)
            header.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": location, "offset": offset, "length": byte_size(tensor)}
            for key, value in place.items():
                header.external_data.add(key=key, value=str(value))
        return model

    def data_chunks(self) -> Chunks:
        padded, end = [], 0
        for offset, tensor in self._external().values():
            padded.append((bytes(offset - end), tensor))
            end = offset + byte_size(tensor)
        return Chunks(b"", padded)

    def _external(self) -> dict[str, tuple[int, Tensor]]:
        """What goes into a data file, and where."""
        stored = {
            tensor.name: Tensor.of(onnx.numpy_helper.to_array(tensor))
            for tensor in self.skeleton.graph.initializer
            if tensor.raw_data and not _may_be_a_parameter(tensor)
        }
        places, end = {}, 0
        for name, tensor in (stored | self.weights).items():
            offset = end + -end % (_PAGE if tensor.is_large else _CACHE_LINE)
            places[name], end = (offset, tensor), offset + byte_size(tensor)
        return places

    def _headers(self) -> list[onnx.TensorProto]:
        return [
            onnx.TensorProto(name=name, data_type=tensor.dtype.value, dims=tensor.shape)
            for name, tensor in self.weights.items()
        ]


def _may_be_a_parameter(tensor: onnx.TensorProto) -> bool:
    """Shape inference must be able to read shapes, axes, pads and scales."""
    is_index = tensor.data_type in (onnx.TensorProto.INT32, onnx.TensorProto.INT64)
    return len(tensor.dims) < 2 and (is_index or math.prod(tensor.dims) <= 10)


def _without_initializers(model: onnx.ModelProto, names: Collection[str]) -> onnx.ModelProto:
    result = onnx.ModelProto()
    result.CopyFrom(model)
    del result.graph.initializer[:]
    result.graph.initializer.extend(x for x in model.graph.initializer if x.name not in names)
    return result


def _as_input(tensor: onnx.TensorProto) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, list(tensor.dims))


def _field(message: Any, name: str, length: int) -> bytes:
    """The tag and the length that start a length-delimited protobuf field."""
    encoded = bytearray([message.DESCRIPTOR.fields_by_name[name].number << 3 | 2])
    while length > 0x7F:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes(encoded) + bytes([length])
