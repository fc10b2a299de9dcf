"""Find the nodes of an attention layer: a MatMul, a Softmax, a MatMul, and those between."""

from __future__ import annotations

from typing import NamedTuple

from tfconv.ir import Node, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.optimizer.fusions.attention.views import VIEW_OPS

_LONGEST_PATH = 14
_BETWEEN = VIEW_OPS | set(ops_with(Trait.ELEMENTWISE))


class Link(NamedTuple):
    """A node, and which of its inputs carries the scores or the weights."""

    node: Node
    position: int

    @property
    def input(self) -> Value:
        return self.node.inputs[self.position]


class Path(NamedTuple):
    scores: Node
    """The product of the queries and the keys."""
    links: list[Link]
    """From there to the product of the weights and the values, which is the last."""
    tail: list[Node]
    """The Reshapes and Transposes after that."""


def find_path(softmax: Node) -> Path | None:
    after = _to_product(softmax.output)
    before = after and _from_product(Link(softmax, 0))
    if not after or not before or not (scores := before[0].input.producer):
        return None
    tail: list[Node] = []
    users = data_users(after[-1].node.output)
    while len(users) == 1 and users[0].op in VIEW_OPS and users[0].graph is softmax.graph:
        tail += users
        users = data_users(users[0].output)
    return Path(scores, before + after, tail)


def data_users(value: Value) -> list[Node]:
    return [user for user in value.users if user.op != "Shape"]


def _is_attention_product(node: Node) -> bool:
    """A MatMul that is no Dense layer."""
    return node.op == "MatMul" and all(
        (x.rank or 0) > (2 if x.is_constant or x.op == "DequantizeLinear" else 1)
        for x in node.inputs
    )


def _from_product(last: Link) -> list[Link] | None:
    """The shortest path that leads from a MatMul to `last`."""
    paths, seen = [[last]], set()
    for path in paths:
        node = path[0].input.producer
        if node is None or node in seen or node.graph is not last.node.graph:
            continue
        seen.add(node)
        if _is_attention_product(node):
            return path
        if node.op in _BETWEEN and len(path) < _LONGEST_PATH:
            positions = [1, 2] if node.op == "Where" else range(len(node.inputs))
            positions = [0] if node.op in VIEW_OPS else positions
            paths += [[Link(node, i), *path] for i in positions if node.inputs[i]]
    return None


def _to_product(weights: Value) -> list[Link] | None:
    paths: list[tuple[Value, list[Link]]] = [(weights, [])]
    seen = set()
    for value, path in paths:
        for node in value.users:
            if node in seen or node.graph is not weights.graph:
                continue
            seen.add(node)
            longer = [*path, Link(node, node.inputs.index(value))]
            if _is_attention_product(node):
                return longer
            if node.op in _BETWEEN and len(longer) < _LONGEST_PATH:
                paths.append((node.output, longer))
    return None
