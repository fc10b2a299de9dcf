"""What the source graph says about how closely two right runtimes will agree on each value."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import Flag, auto
from functools import cache, reduce
from operator import or_

from tfconv.ir import DType, Graph, Node, Value
from tfconv.ir.dialects import unqualified


class Trait(Flag):
    NONE = 0
    VARIES = auto()
    """It depends on the inputs' values, and not just on their shapes."""
    NOISY = auto()
    """It has rounding errors, from arithmetic in float64 or in the types below."""
    FLOAT32 = auto()
    FLOAT16 = auto()
    BFLOAT16 = auto()
    JUMPY = auto()
    """It follows a discontinuous op on a noisy value, so a rounding error can change it grossly."""
    RANDOM = auto()


FRAGILE = Trait.JUMPY | Trait.RANDOM

_ROUNDED_IN = {
    DType.FLOAT32: Trait.FLOAT32,
    DType.COMPLEX64: Trait.FLOAT32,
    DType.FLOAT16: Trait.FLOAT16,
    DType.BFLOAT16: Trait.BFLOAT16,
}

MOVES = frozenset(
    """identity identityn stopgradient snapshot ensureshape reshape squeeze expanddims transpose
    slice stridedslice split splitv unpack pack concat concatenation tile broadcastto pad reverse
    tensorlistfromtensor tensorlistgetitem cast""".split()
)
"""Ops whose results are some of their operands' elements, in `canonical` spelling."""

_EXACT = MOVES | set("abs neg relu max min maximum minimum gather gathernd select".split())
_BLIND = frozenset("shape shapen size rank zeroslike oneslike".split())
_STEPPED = re.compile(
    r"(round|rint|floor|ceil|sign|(floor|truncate)(div|mod)|mod|atan2|angle|rgbtohsv|cropandresize"
    r"|fakequant.*|quantizeanddequantize|.*nonmaxsuppression.*|.*detectionpostprocess)"
)
_DRAWS = re.compile(r"random(?!get)|truncatednormal|multinomial|shuffle|^stateful|^dropout")


@cache
def canonical(op: str) -> str:
    """One spelling for an op's versions, and for its twin in TFLite."""
    return re.sub(r"_|V\d+$", "", unqualified(op)).lower()


def is_draw(node: Node) -> bool:
    return bool(_DRAWS.search(canonical(node.op)))


def is_discontinuous(node: Node) -> bool:
    """Whether the least change in a float operand can make its result jump."""
    op = canonical(node.op)
    if op in _BLIND or op == "quantize" or node.subgraphs():
        return False
    decides = any(y.users and not y.dtype.is_handle and not _is_inexact(y) for y in node.outputs)
    return (decides or bool(_STEPPED.fullmatch(op))) and any(map(_is_inexact, node.inputs))


def find_traits(graph: Graph) -> dict[Value, Trait]:
    """The traits of the graph's own values, constant outputs included."""
    traits = dict.fromkeys(graph.outputs, Trait.NONE) | dict.fromkeys(graph.inputs, Trait.VARIES)
    for node in graph.nodes():
        inherited = reduce(or_, (traits.get(x, Trait.NONE) for x in node.inputs), Trait.NONE)
        if canonical(node.op) in _BLIND:
            inherited &= FRAGILE
        found = inherited | _own_traits(node, inherited)
        for inner in node.inner_nodes():
            found |= _own_traits(inner, Trait.VARIES | Trait.NOISY)
        traits.update(dict.fromkeys(node.outputs, found))
    return traits


def cut_points(graph: Graph, traits: Mapping[Value, Trait]) -> list[Value]:
    """Where two right runtimes can part ways: draws, and noisy operands of discontinuous ops."""
    points = []
    for node in graph.nodes():
        operands = [x for x in node.inputs if x in traits]
        if is_draw(node):
            # The operands too, or they would be compared only through a distribution.
            points += [x for x in operands if Trait.VARIES in traits[x]] + node.outputs
        elif is_discontinuous(node):
            points += [x for x in operands if _is_inexact(x) and Trait.NOISY in traits[x]]
    return list(dict.fromkeys(points))


def _own_traits(node: Node, operands: Trait) -> Trait:
    if is_draw(node):
        return Trait.RANDOM | Trait.VARIES
    kinds = [_ROUNDED_IN.get(y.dtype, Trait.NONE) for y in node.outputs if _is_inexact(y)]
    rounded = reduce(or_, kinds, Trait.NONE)
    if is_discontinuous(node):
        return rounded | (Trait.JUMPY if Trait.NOISY in operands else Trait.NONE)
    if not kinds or (canonical(node.op) in _EXACT and Trait.NOISY not in operands):
        return Trait.NONE
    # What is computed from constants and sizes is the same on every call, so it must be right.
    return rounded | (Trait.NOISY if Trait.VARIES in operands else Trait.NONE)


def _is_inexact(value: Value | None) -> bool:
    return value is not None and (value.dtype.is_float or value.dtype.is_complex)
