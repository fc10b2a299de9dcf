"""Recognize the small graphs round a random op that ONNX has one op for."""

from __future__ import annotations

from tfconv.ir import Graph, Node
from tfconv.ir.graph import replace
from tfconv.ir.rewrite import Constant, P, match

_SCALED = P.Mul(P.RandomStandardNormal("shape", name="draw"), Constant("scale"), name="scaled")
_NORMAL = P.AddV2(_SCALED, Constant("mean")) | P.Add(_SCALED, Constant("mean"))
_LIKE = {
    "RandomUniform": "RandomUniformLike",
    "RandomStandardNormal": "RandomNormalLike",
    "RandomNormal": "RandomNormalLike",
}


def name_random_patterns(graph: Graph) -> None:
    """Make RandomNormal, RandomNormalLike and RandomUniformLike nodes in a pruned graph."""
    for node in graph.walk():
        if node.op in ("Add", "AddV2"):
            _absorb_mean_and_scale(node)
    for node in graph.walk():
        found = match(P.Shape("x"), node.inputs[0]) if node.op in _LIKE and node.inputs else None
        if found and not found["x"].dtype.is_complex:
            node.op = _LIKE[node.op]
            node.set_inputs([found["x"]])


def _absorb_mean_and_scale(node: Node) -> None:
    found = match(_NORMAL, node.output)
    if not found or any(len(found[name].users) > 1 for name in ("draw", "scaled")):
        return
    draw, mean, scale = found["draw"], found["mean"], found["scale"]
    # ONNX's attributes are float32 scalars, and its scale must be positive.
    if draw.producer and draw.dtype.bits == 32 and mean.rank == scale.rank == 0 < scale.scalar:
        draw.producer.op = "RandomNormal"
        draw.producer.attrs.update(mean=mean.scalar, scale=scale.scalar)
        replace(node.output, draw)
