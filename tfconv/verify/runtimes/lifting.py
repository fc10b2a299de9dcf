"""Restates a model of opsets 1 to 6 in opset 7, the oldest that onnxruntime runs in full."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tfconv.verify.outcome import CannotVerify

OLDEST_RUNNABLE_OPSET = 7

_BROADCASTING = "Add And Div Equal Greater Less Mul Or Pow Sub Xor".split()
_OBSOLETE_ATTRIBUTES = ("consumed_inputs", "is_test", "output_sequence", "broadcast")
_END = np.iinfo(np.int64).max

Attrs = dict[str, Any]


def lift(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy of `model` at opset 7, or `model` itself if it is there already."""
    opset = default_opset(model)
    if opset >= OLDEST_RUNNABLE_OPSET:
        return model
    lifted = onnx.ModelProto()
    lifted.CopyFrom(model)
    lifted.ir_version = max(model.ir_version, 4)  # From 4 on, an initializer need not be an input.
    for entry in lifted.opset_import:
        if entry.domain in ("", "ai.onnx"):
            entry.version = OLDEST_RUNNABLE_OPSET
    _Lifter(lifted.graph, opset, count(), {}).run()
    return lifted


def default_opset(model: onnx.ModelProto) -> int:
    versions = (entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    return next(versions, OLDEST_RUNNABLE_OPSET)


class _Lifter:
    """Rewrites one graph in place."""

    def __init__(
        self,
        graph: onnx.GraphProto,
        opset: int,
        numbers: count[int],
        outer_constants: dict[str, onnx.TensorProto],
    ) -> None:
        self.graph = graph
        self.opset = opset
        self.numbers = numbers
        self.constants = outer_constants | {tensor.name: tensor for tensor in graph.initializer}
        self.nodes: list[onnx.NodeProto] = []

    def run(self) -> None:
        weights = {tensor.name for tensor in self.graph.initializer}
        inputs = [value for value in self.graph.input if value.name not in weights]
        for node in self.graph.node:
            self._lift_node(node)
        del self.graph.input[:], self.graph.node[:]
        self.graph.input.extend(inputs)
        self.graph.node.extend(self.nodes)

    def add(self, op: str, *inputs: str, **attrs: Any) -> str:
        output = f"lifted#{next(self.numbers)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attrs))
        return output

    def integers(self, items: Any) -> str:
        name = f"lifted#{next(self.numbers)}"
        self.graph.initializer.append(numpy_helper.from_array(np.array(items, np.int64), name))
        return name

    def constant_integers(self, name: str) -> list[int]:
        if name not in self.constants:
            raise CannotVerify(f"opset {self.opset} is run as 7, where {name!r} must be constant")
        return [int(item) for item in numpy_helper.to_array(self.constants[name]).flat]

    def _lift_node(self, node: onnx.NodeProto) -> None:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _Lifter(attribute.g, self.opset, self.numbers, self.constants).run()
            elif node.op_type == "Constant":
                self.constants[node.output[0]] = attribute.t
        if node.domain not in ("", "ai.onnx"):
            self.nodes.append(node)
            return
        attrs = {attr.name: helper.get_attribute_value(attr) for attr in node.attribute}
        changed_in, restate = _CHANGES.get(node.op_type, (0, None))
        if restate and self.opset < changed_in:
            restate(self, node, attrs)
        kept = [item for item in attrs.items() if item[0] not in _OBSOLETE_ATTRIBUTES]
        attributes = [_attribute(name, value) for name, value in kept]
        del node.attribute[:]
        node.attribute.extend(attributes)
        self.nodes.append(node)


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    is_empty = isinstance(value, list) and not value
    return helper.make_attribute(name, value, None, onnx.AttributeProto.INTS if is_empty else None)


def _become(node: onnx.NodeProto, op: str, *inputs: str) -> None:
    node.op_type = op
    node.input[:] = inputs


def _broadcast(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    """Restate opset 6's broadcasting, with Reshapes that fail a model which relies on numpy's."""
    a, b = node.input
    shape, axis = lifter.add("Shape", a), attrs.pop("axis", None)
    if not attrs.get("broadcast"):
        node.input[1] = lifter.add("Reshape", b, shape)
    elif axis is None:
        _become(node, "Reshape", lifter.add(node.op_type, a, b), shape)
    else:
        _become(node, "Reshape", _aligned_at(lifter, axis, node.op_type, a, b), shape)


def _aligned_at(lifter: _Lifter, axis: int, op: str, a: str, b: str) -> str:
    """`op` with the first axis of `b` at `axis` of `a`. Reversing the axes needs no rank."""
    if axis:
        b = lifter.add("Unsqueeze", b, axes=list(range(axis)))
    result = lifter.add(op, lifter.add("Transpose", a), lifter.add("Transpose", b))
    return lifter.add("Transpose", result)


def _prelu(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    """A vector of slopes runs along the channels."""
    x, slope = node.input
    dims = lifter.constants[slope].dims[:] if slope in lifter.constants else []
    if len(dims) == 1 and dims[0] > 1:
        _become(node, "Identity", _aligned_at(lifter, 1, "PRelu", x, slope))


def _cast(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    attrs["to"] = onnx.TensorProto.DataType.Value(attrs["to"].decode().upper())


def _concat(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    attrs.setdefault("axis", 1)


def _lp_pool(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    attrs["p"] = int(attrs.get("p", 2))


def _pad(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    attrs["pads"] = attrs.pop("paddings")


def _reshape(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    node.input.append(lifter.integers(attrs.pop("shape", [])))


def _selu(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    attrs.setdefault("alpha", 1.6732)
    attrs.setdefault("gamma", 1.0507)


def _split(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    if len(node.input) > 1:
        attrs["split"] = lifter.constant_integers(node.input.pop())


def _tile(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    x, tiles, axis_name = node.input
    (axis,) = lifter.constant_integers(axis_name)
    shape = lifter.add("Shape", x)
    ones = lifter.add("Cast", lifter.add("Equal", shape, shape), to=onnx.TensorProto.INT64)
    before = lifter.add("Slice", ones, starts=[0], ends=[axis])
    rest = lifter.add("Slice", ones, starts=[axis], ends=[_END])
    after = lifter.add("Slice", rest, starts=[1], ends=[_END])
    tiles = lifter.add("Cast", tiles, to=onnx.TensorProto.INT64)
    tiles = lifter.add("Reshape", tiles, lifter.integers([1]))
    _become(node, "Tile", x, lifter.add("Concat", before, tiles, after, axis=0))


def _upsample(lifter: _Lifter, node: onnx.NodeProto, attrs: Attrs) -> None:
    attrs["scales"] = [1.0, 1.0, attrs.pop("height_scale"), attrs.pop("width_scale")]
    if attrs.get("mode") == b"bilinear":
        attrs["mode"] = "linear"


# For each op whose form changed: the opset that changed it, and how to restate the older form.
_CHANGES: dict[str, tuple[int, Callable[[_Lifter, onnx.NodeProto, Attrs], None] | None]] = {
    **dict.fromkeys(_BROADCASTING, (7, _broadcast)),
    "Cast": (6, _cast),
    "Concat": (4, _concat),
    "GlobalLpPool": (2, _lp_pool),
    "LpPool": (2, _lp_pool),
    "Pad": (2, _pad),
    "PRelu": (7, _prelu),
    "Reshape": (5, _reshape),
    "Selu": (6, _selu),
    "Split": (2, _split),
    "Tile": (6, _tile),
    "Upsample": (7, _upsample),
}
