"""Write a graph as a GraphProto, with nodes named after their source nodes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import onnx

from tfconv.ir import DType, Graph, Node, Symbol, Tensor, Value
from tfconv.ir.dims import variables_in
from tfconv.ir.protos import fill_node, fill_tensor, fill_type
from tfconv.ir.schemas import schema_at


class Names:
    """Makes names unique."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = dict.fromkeys(reserved, 0)

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._taken[wanted] += 1
            name = f"{wanted}_{self._taken[wanted]}"
        self._taken[name] = 0
        return name


class GraphWriter:
    """Fills `root`, except for the weights, which it only names and collects."""

    def __init__(
        self, root: onnx.GraphProto, graph: Graph, output_names: Sequence[str], opset: int
    ) -> None:
        self.weights: dict[str, Tensor] = {}
        self.domains: set[str] = set()
        self.node_count = 0
        self._root = root
        self._opset = opset
        self._names = {value: value.name for value in graph.inputs}
        self._value_names = Names([*self._names.values(), *output_names])
        self._node_names = Names(self._names.values())  # tract makes a node of each input.
        variables = variables_in(dim for value in graph.inputs for dim in value.shape or ())
        self._labels = {variable.symbol: variable.name for variable in variables if variable.name}
        self._dim_names = Names(self._labels.values())
        self._write(root, graph, output_names)

    def _write(self, proto: onnx.GraphProto, graph: Graph, output_names: Sequence[str]) -> None:
        for value in graph.inputs:
            self._declare(proto.input.add(name=self._names[value]), value, proto is self._root)
        for value, name in zip(graph.outputs, output_names, strict=True):
            if value.graph is graph:
                self._names.setdefault(value, name)
        for node in graph.nodes():
            self._write_node(proto.node.add(), node)
            schema = schema_at(node.op, self._opset)
            # In a subgraph onnx infers little, since it cannot read the outer constants.
            is_inferred = proto is self._root and schema and schema.infers_types
            for value in node.outputs:
                # onnx takes an Attention's values to be 0 wide if it cannot infer their width.
                is_needed = not is_inferred or any(user.op == "Attention" for user in value.users)
                if is_needed and self._names[value] not in output_names:
                    self._declare(proto.value_info.add(name=self._names[value]), value, False)
        for value, name in zip(graph.outputs, output_names, strict=True):
            if self._name_of(value) != name:
                copy = proto.node.add(name=self._node_names.claim(name))
                fill_node(copy, "Identity", [self._names[value]], [name], {}, None)
            self._declare(proto.output.add(name=name), value, proto is self._root)
        self.node_count += len(proto.node)

    def _write_node(self, proto: onnx.NodeProto, node: Node) -> None:
        name = node.name or node.op
        name = self._node_names.claim(f"{name}/{node.op}" if name in self._node_names else name)
        for index, value in enumerate(node.outputs):
            if value not in self._names:
                self._names[value] = self._value_names.claim(f"{name}:{index}" if index else name)
        inputs = [self._name_of(value) if value else "" for value in node.inputs]
        outputs = [self._names[value] for value in node.outputs]
        fill_node(proto, node.op, inputs, outputs, node.attrs, schema_at(node.op, self._opset))
        proto.name = name
        self.domains.add(proto.domain)
        for key, subgraph in node.attrs.items():
            if isinstance(subgraph, Graph):
                attribute = proto.attribute.add(name=key, type=onnx.AttributeProto.GRAPH)
                attribute.g.name = stem = f"{name}/{key}"
                for value in subgraph.inputs:
                    self._names[value] = self._value_names.claim(f"{stem}/input")
                results = [self._value_names.claim(f"{stem}/output") for _ in subgraph.outputs]
                self._write(attribute.g, subgraph, results)

    def _name_of(self, value: Value) -> str:
        if value not in self._names:
            assert value.tensor, f"{value} is used outside its graph"
            is_weight = value.tensor.is_large and value.dtype is not DType.STRING
            wanted = value.name if value.name and value.tensor.size > 8 else "const"
            name = self._names[value] = self._value_names.claim(wanted)
            if is_weight:
                self.weights[name] = value.tensor
            else:
                fill_tensor(self._root.initializer.add(name=name), value.tensor)
        return self._names[value]

    def _declare(self, proto: onnx.ValueInfoProto, value: Value, is_public: bool) -> None:
        # Runtimes take two dims of one name to be equal, which in a loop need not stay true.
        labels = self._labels if is_public else {}
        for axis, dim in enumerate(value.shape or () if is_public else ()):
            if isinstance(dim, Symbol) and dim not in labels:
                stem = re.sub(r"\W", "_", proto.name.removesuffix(":0"), flags=re.ASCII)
                labels[dim] = self._dim_names.claim(f"{stem}_dim{axis}")
        fill_type(proto.type, value.dtype, value.shape, lambda dim: labels.get(dim, ""))
