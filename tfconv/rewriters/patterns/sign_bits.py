"""Recognize a test of a float's sign bit, which `keras.ops.argmax` makes on every call."""

from __future__ import annotations

from tfconv.ir import Graph, Value, replace
from tfconv.ir.rewrite import Constant, P, match

_BITS = P.Bitcast("x", name="bits")
_SIGN_BIT = P.Less(P.BitwiseAnd(_BITS, Constant("mask")) | _BITS, 0)


def restate_sign_tests(graph: Graph) -> None:
    """`x + 1/x` is negative where `x` is, and at -0 too."""
    for node in graph.walk():
        if node.op != "Less" or not (found := match(_SIGN_BIT, node.output)):
            continue
        x, word = found["x"], found["bits"].dtype
        if not (x.dtype.is_float and word.is_integer and word.bits == x.dtype.bits):
            continue
        scalars = [node.inputs[1], found.get("mask", node.inputs[1])]
        if word.is_unsigned or any(scalar.rank != 0 for scalar in scalars):
            continue
        if "mask" in found and found["mask"].scalar != word.lowest:
            continue
        add = node.graph.add_node
        inverse = add("Reciprocal", [x], {}, [x.dtype], node.name).output
        signed = add("AddV2", [x, inverse], {}, [x.dtype], node.name).output
        zero = Value.of(0, x.dtype)
        replace(node.output, add("Less", [signed, zero], {}, [node.output.dtype], node.name).output)
