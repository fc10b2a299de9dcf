"""Splits TensorFlow.js's fused ops into TensorFlow's own, since TensorFlow cannot run them."""

from __future__ import annotations

from typing import Any

from tfconv.errors import ReadError
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.protos import Message

_FIRST_STEPS = {
    "_FusedConv2D": "Conv2D",
    "_FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "_FusedMatMul": "MatMul",
}
_ACTIVATIONS = frozenset({"Elu", "LeakyRelu", "Relu", "Relu6", "Sigmoid", "Tanh"})
_FLOAT32 = 1


def unfuse(nodes: Message, *, in_function: bool) -> None:
    """The last op of each fused node takes its name."""
    taken = {node.name for node in nodes}
    for node in list(nodes):
        if node.op in _FIRST_STEPS or node.op == "Prelu":
            _Splitter(node, nodes, taken, in_function).split()
        elif node.op == "Identity":  # The converter turns the nodes that it absorbs into these.
            for name in set(node.attr) - {"T", "_output_shapes"}:
                del node.attr[name]


class _Splitter:
    def __init__(self, node: Message, nodes: Message, taken: set[str], in_function: bool) -> None:
        self._node, self._nodes, self._taken, self._in_function = node, nodes, taken, in_function
        self._operands = [tensor for tensor in node.input if not tensor.startswith("^")]
        self._controls = [tensor for tensor in node.input if tensor.startswith("^")]
        if "T" not in node.attr:
            node.attr["T"].type = _FLOAT32

    def split(self) -> None:
        node = self._node
        if node.op == "Prelu":
            y, steps = self._operand(), ["Prelu"]
        else:
            y = self._add(_FIRST_STEPS[node.op], self._operand(), self._operand())
            steps = [step.decode() for step in node.attr["fused_ops"].list.s]
        for step in steps:
            y = self._step(step, y)
        if self._operands:
            raise ValueError(f"the node {node.name!r} has more inputs than its fused ops take")
        last = self._nodes.pop()
        last.name = node.name
        node.CopyFrom(last)

    def _step(self, op: str, x: str) -> str:
        if op == "BiasAdd":
            return self._add(op, x, self._operand())
        if op == "Prelu":  # In the form that Keras gives it.
            slope = self._add("Neg", self._operand())
            negative = self._add("Mul", slope, self._add("Relu", self._add("Neg", x)))
            return self._add("AddV2", self._add("Relu", x), negative)
        if op in _ACTIVATIONS:
            return self._add(op, x)
        if op == "NoOp":  # It stands in the place of a missing bias.
            return x
        raise ReadError(
            f"node {self._node.name!r} has {op!r} fused into it, which TensorFlow.js cannot run "
            "either; convert the model that this one was made from"
        )

    def _operand(self) -> str:
        if not self._operands:
            raise ValueError(f"the node {self._node.name!r} lacks an input of its fused ops")
        return self._operands.pop(0)

    def _add(self, op: str, *inputs: str) -> str:
        """Add a node, with the fused node's attributes that it takes. Returns its result."""
        definition: Any = protos.op_definition(op)
        name = f"{self._node.name}/{op}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        added = self._nodes.add(name=name, op=op, input=[*inputs, *self._controls])
        for parameter in definition.attr:
            key = "leakyrelu_alpha" if parameter.name == "alpha" else parameter.name
            if key in self._node.attr:
                added.attr[parameter.name].CopyFrom(self._node.attr[key])
        return f"{name}:{definition.output_arg[0].name}:0" if self._in_function else name
