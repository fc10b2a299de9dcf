"""Finds what keeps a graph in training mode, and the values that switch that off."""

from __future__ import annotations

import math
from collections.abc import Iterator

from tfconv.ir import DType, Graph, Node, Value
from tfconv.rewriters.editing import BRANCHES, LOOPS

Values = dict[Value, bool | int]

_PASSING = ("Cast", "Identity", "Reshape", "Squeeze")


class Switches:
    """The scalars that a graph's dropout and its training branches depend on."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._nodes = graph, graph.walk()
        self._outer: dict[Value, Value] = {}
        for node in self._nodes:
            for body in node.subgraphs():
                self._outer.update(
                    zip(body.inputs, node.inputs[node.op in BRANCHES :], strict=False)
                )

    def inputs_for_inference(self, *, any_flag: bool = False) -> Values:
        """With `any_flag`, a flag counts even if neither of its branches looks like training."""
        values: Values = {}
        for node in self._nodes:
            if node.op == "Dropout":
                source, is_flipped = self._source(node.inputs[2])
                values[source] = int(is_flipped)
            elif "then_branch" in node.attrs:
                source, is_flipped = self._source(node.inputs[0])
                if_true, if_false = (_trains(node.attrs[f"{x}_branch"]) for x in ("then", "else"))
                if source.dtype is DType.BOOL and if_true != if_false:
                    values[source] = if_false != is_flipped
                elif source.dtype is DType.BOOL and any_flag:
                    values.setdefault(source, False)
        return {x: values[x] for x in self._graph.inputs if x in values and not x.shape}

    def constants_for_inference(self) -> Values:
        """The rate and the scale of each dropout that is always on."""
        values: Values = {}
        for node in self.always_training():
            if node.op == "Dropout":
                source, is_flipped = self._source(node.inputs[2])
                values[source] = int(is_flipped)
                keep, scaling = source.scalar if is_flipped else 1 - source.scalar, node.inputs[0]
                for factor in scaling.producer.inputs if scaling.producer else ():
                    scale = factor.scalar if factor.shape == () else None
                    kept = scale and (1 / scale if scaling.op == "Mul" else scale)
                    if kept and math.isclose(kept, keep, rel_tol=1e-3):
                        values.setdefault(factor, 1)
        return {constant: value for constant, value in values.items() if constant.name}

    def always_training(self) -> list[Node]:
        """The dropouts and batch normalizations that no input can switch to inference."""
        found = []
        for node in _unconditional(self._graph):
            if node.op == "Dropout":
                source, is_flipped = self._source(node.inputs[2])
                found += [node] * (source.scalar not in (None, int(is_flipped)))
            elif _uses_batch_statistics(node):
                found.append(node)
        return found

    def _source(self, value: Value) -> tuple[Value, bool]:
        """The input or constant `x` behind `value`, and whether that is `1 - x` or `not x`."""
        is_flipped = False
        while node := (value := self._outermost(value)).producer:
            if node.op == "LogicalNot" or (
                node.op == "Sub" and self._outermost(node.inputs[0]).scalar == 1
            ):
                value, is_flipped = node.inputs[-1], not is_flipped
            elif node.op in _PASSING:
                value = node.inputs[0]
            else:
                break
        return value, is_flipped

    def _outermost(self, value: Value) -> Value:
        while value in self._outer:
            value = self._outer[value]
        return value


def _unconditional(graph: Graph) -> Iterator[Node]:
    for node in graph.nodes():
        yield node
        if node.op in LOOPS:
            yield from _unconditional(node.attrs["body"])


def _uses_batch_statistics(node: Node) -> bool:
    return node.op.startswith("FusedBatchNorm") and node.attrs.get("is_training", False)


def _trains(branch: Graph) -> bool:
    """A SquaredDifference is the variance of a batch normalization that is not fused."""
    return any(
        "Random" in node.op or node.op == "SquaredDifference" or _uses_batch_statistics(node)
        for node in branch.walk()
    )
