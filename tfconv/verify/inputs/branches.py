"""Finds out which of the source's branches an input takes, however deep in loops they are."""

from __future__ import annotations

from functools import cached_property, reduce

import numpy as np

from tfconv.ir import DType, Graph, Node, Value
from tfconv.rewriters.editing import copy_into
from tfconv.verify.localize.variants import Variants, run_variant
from tfconv.verify.runtimes.candidate import Candidate
from tfconv.verify.runtimes.source import Feed
from tfconv.verify.source_ops import family


class Branches:
    """No source runtime shows what happens inside a loop, so a converted copy counts the runs."""

    def __init__(self, variants: Variants) -> None:
        self._variants = variants
        nodes = variants.model.graph.walk()
        self.names = list(dict.fromkeys(name for node in nodes for name in _named(node)))

    def taken(self, feed: Feed) -> set[str]:
        """Raises `VariantError` if the copy cannot be built, or stops on this input."""
        (counts,) = run_variant(self._counter, feed)
        return {name for name, count in zip(self.names, counts, strict=True) if count}

    @cached_property
    def _counter(self) -> Candidate:
        source, graph = self._variants.model.graph, Graph()
        inputs = {x: graph.add_input(x.dtype, x.shape, x.name) for x in source.inputs}
        _, copies = copy_into(graph, source.nodes(), inputs)
        graph.outputs = [self._counts(graph, list(copies.values()), self._vector(""))]
        return self._variants.load("branches", graph)

    def _counts(self, graph: Graph, nodes: list[Node], start: Value) -> Value:
        """`start`, plus one for each branch that runs in these nodes."""
        results = []
        for node in nodes:
            if branches := _named(node):
                for name, branch in branches.items():
                    counts = self._counts(branch, branch.nodes(), self._vector(name))
                    branch.outputs = [*branch.outputs, counts]
            elif family(node) == "While" and any(map(_named, node.attrs["body"].walk())):
                body = node.attrs["body"]
                node.attrs["cond"].add_input(DType.FLOAT32, None)
                counts = self._counts(body, body.nodes(), body.add_input(DType.FLOAT32, None))
                body.outputs = [*body.outputs, counts]
                node.set_inputs([*node.inputs, self._vector("")])
            else:
                continue
            results.append(Value(DType.FLOAT32))
            results[-1].graph, results[-1].producer = graph, node
            node.outputs.append(results[-1])
        return reduce(lambda x, y: _sum(graph, x, y), results, start)

    def _vector(self, name: str) -> Value:
        return Value.of(np.equal(self.names, name), DType.FLOAT32)


def _sum(graph: Graph, x: Value, y: Value) -> Value:
    return graph.add_node("AddN", [x, y], {"N": 2}, [DType.FLOAT32], "tfconv/count").output


def _named(node: Node) -> dict[str, Graph]:
    if family(node) == "If":
        sides = ("then", "else")
        return {f"the {x} branch of {node.name!r}": node.attrs[f"{x}_branch"] for x in sides}
    cases = node.subgraphs() if family(node) == "Case" else []
    return {f"branch {number} of {node.name!r}": x for number, x in enumerate(cases)}
