"""What passes and rules on a source graph work with."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tfconv.config import Options
from tfconv.ir import DType, Graph, Node, Value
from tfconv.ir.rewrite import Stage
from tfconv.readers.model import SourceModel
from tfconv.rewriters.editing import all_nodes


class SourceBuilder:
    """`b.AddV2(x, y)` makes a source node with the name of the node that is being rewritten.

    Nothing is inferred or folded. The result has the first input's dtype, or the one in `gives`.
    """

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name
        self.made: list[Node] = []

    def __getattr__(self, op: str) -> Callable[..., Value]:
        return partial(self.apply, op)

    def apply(self, op: str, /, *inputs: Value, gives: DType | None = None, **attrs: Any) -> Value:
        return self.multi(op, [gives or inputs[0].dtype], *inputs, **attrs)[0]

    def multi(self, op: str, dtypes: list[DType], /, *inputs: Value, **attrs: Any) -> list[Value]:
        """An op with one output for each of `dtypes`."""
        self.made.append(self.graph.add_node(op, inputs, attrs, dtypes, self.name))
        return self.made[-1].outputs

    def simpler(self, node: Node) -> None:
        """Source nodes are neither folded nor shared."""


class SourceStage(Stage):
    """The rewriters' stage. A rule may replace nodes only once the control edges are dropped."""

    def __init__(self, model: SourceModel, options: Options) -> None:
        super().__init__("rewriters", model.graph, model.details)
        self.model, self.options = model, options

    def builder(self, node: Node) -> SourceBuilder:
        return SourceBuilder(node.graph, node.name)

    def ops(self) -> set[str]:
        """Unlike a walk, this copes with the cycles of TensorFlow 1's loops."""
        return {node.op for node in all_nodes(self.graph)}
