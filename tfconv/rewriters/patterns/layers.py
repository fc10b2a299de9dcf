"""Recognize layers that TensorFlow writes as several ops: Dropout and Flatten."""

from __future__ import annotations

from tfconv.ir import Graph, Node, Value, replace
from tfconv.ir.rewrite import P, Pattern, Term, match

_UNIT_UNIFORM = ("RandomUniform", "RandomUniformLike", "StatelessRandomUniformV2")


def _add(x: Term, y: Term) -> Pattern:
    return P.Add(x, y) | P.AddV2(x, y)


# Old versions of tf.random.uniform scale to their range even when that is 0 to 1.
_NOISE = _add(P.Mul("uniform", P.Sub(1, 0) | 1), 0) | "uniform"
_IS_KEPT = P.GreaterEqual(_NOISE, "rate")
_DROPOUT = (
    P.SelectV2(_IS_KEPT, "x", 0)
    | P.Mul("x", P.Cast(_IS_KEPT))
    | P.Mul("x", P.Floor(_add(_NOISE, "keep")))
)
_BATCH_SIZE = P.StridedSlice(P.Shape("x"), 0, 1, 1, shrink_axis_mask=1)
_FLATTEN = P.Reshape("x", P.Pack(_BATCH_SIZE, -1))


def fuse_patterns(graph: Graph) -> None:
    for node in graph.walk():
        if node.op == "Reshape" and (found := match(_FLATTEN, node.output)):
            replace(node.output, _beside(node, "Flatten", found["x"]))
        elif node.op in ("Mul", "SelectV2") and node.is_live:
            _fuse_dropout(node)


def _fuse_dropout(node: Node) -> None:
    for found in _DROPOUT.search(node.output, {}):
        if found["uniform"].op not in _UNIT_UNIFORM:
            continue
        rate = found.get("rate")
        if rate is None:
            one = Value.of(1, node.output.dtype)
            rate = _beside(node, "Sub", one, found["keep"])
        replace(node.output, _beside(node, "Dropout", found["x"], found["uniform"], rate))
        return


def _beside(node: Node, op: str, *inputs: Value) -> Value:
    return node.graph.add_node(op, inputs, {}, [node.output.dtype], node.name).output
